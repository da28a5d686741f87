"""Reproducibility of scores and calls between replicates, laboratories or platforms."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special
lazy from matplotlib.axes import Axes

from gxstats.core import checks
from gxstats.core.alignment import AlignedSamples, align_samples
from gxstats.core.columns import as_table
from gxstats.core.errors import InputError
from gxstats.core.formula import resolve_column
from gxstats.core.non_detects import is_non_detect
from gxstats.core.notes import Note
from gxstats.core.result import Estimate, Result
from gxstats.core.types import Bools, Floats, Values
from gxstats.performance.accuracy.agreement import agreement
from gxstats.performance.estimate_rows import add_missing_columns
from gxstats.performance.inputs import DIRECTION_SIGNS, check_number_list, format_rule
from gxstats.performance.proportions import estimate_proportion
from gxstats.plots.replicates import plot_bland_altman, plot_replicate_scatter
from gxstats.stats.design_matrix import to_finite_numbers
from gxstats.stats.intervals import compute_t_critical, compute_z_critical

MAX_REPLICATES = 100
_Z = compute_z_critical(
    0.95
)  # limits of agreement hold 95% of differences, whatever the confidence level
_BLAND_ALTMAN_TERMS = ("bias", "lower_limit", "upper_limit")
_LABELS = {
    "icc": "ICC, absolute agreement",
    "icc_consistency": "ICC, consistency",
    "within_sd": "SD within a sample",
    "repeatability": "repeatability coefficient",
    "bias": "mean difference",
    "lower_limit": "lower limit of agreement",
    "upper_limit": "upper limit of agreement",
    "proportional_bias": "slope of difference on mean",
}


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Reproducibility(Result):
    """Agreement of repeated measurements. ``scores`` has a column for each of ``names``."""

    names: tuple[str, ...]
    scores: Floats
    thresholds: tuple[float, ...]
    discordant: Bools

    def format_row_label(self, estimate: Estimate) -> str:
        return _LABELS.get(estimate.term) or super().format_row_label(estimate)

    def plot(self, ax: Axes | None = None) -> Axes:
        """The Bland-Altman plot; for three or more replicates, deviations from their mean."""
        means, k = self.scores.mean(axis=1), len(self.names)
        if k > 2:
            deviations = (self.scores - means[:, None]).ravel()
            label = "Replicate minus the sample's mean"
            return plot_bland_altman(
                ax, means.repeat(k), deviations, self.discordant.repeat(k), [], label
            )
        differences, lines = (
            self.scores[:, 1] - self.scores[:, 0],
            [self[term] for term in _BLAND_ALTMAN_TERMS],
        )
        label = f"{self.names[1]} minus {self.names[0]}"
        return plot_bland_altman(ax, means, differences, self.discordant, lines, label)

    def plot_scatter(self, ax: Axes | None = None) -> Axes:
        """The second measurement against the first, with the line of equality."""
        return plot_replicate_scatter(ax, self.scores, self.discordant, self.names, self.thresholds)


def reproducibility(
    first: Values,
    second: Values = None,
    *,
    threshold: Values = None,
    direction: str = "higher",
    conf_level: float = 0.95,
    data: pd.DataFrame | None = None,
) -> Reproducibility:
    r"""How well repeated measurements of the same samples agree.

    Parameters
    ----------
    first, second
        Two scores for each sample, or their names in ``data``. Or ``first`` alone, as a table or a
        list of names, with a column for each replicate.
    threshold
        The cut-off, to compare calls too; or one for each measurement, if it was re-locked.
    direction : {"higher", "lower"}
        Whether a call is positive at or above the cut-off, or at or below it.
    conf_level
        Confidence level.
    data
        A table in which names are looked up.

    Returns
    -------
    Reproducibility
        Terms ``icc``, ``icc_consistency``, ``within_sd`` and ``repeatability``. For two
        measurements also ``bias`` (second minus first), ``lower_limit``, ``upper_limit`` and
        ``proportional_bias``. With ``threshold``, the terms of :func:`agreement`, with ``first``
        as the comparator; for more replicates, ``overall_agreement`` of them all.

    Notes
    -----
    ``icc`` is the two-way, single-measurement coefficient of absolute agreement,
    :math:`(MS_R - MS_E) / (MS_R + (k - 1) MS_E + k (MS_C - MS_E) / n)`, with McGraw and Wong's
    interval, as in R's ``irr::icc(model="twoway", type="agreement")``. Unlike a correlation it
    falls when one platform reads higher. The limits of agreement are :math:`\bar d \pm 1.96 s_d`,
    with exact intervals from the non-central t distribution.

    Examples
    --------
    >>> result = reproducibility([1, 2, 3, 4, 5], [2, 3, 4, 5, 6.5])
    >>> result["bias"].estimate, round(result["icc"].estimate, 3)
    (1.1, 0.815)
    """
    conf_level = checks.check_fraction("conf_level", conf_level)
    checks.check_choice("direction", direction, DIRECTION_SIGNS)
    samples = align_samples(collect_measurements(first, second, data))
    return build_reproducibility(samples, threshold, direction, conf_level)


def build_reproducibility(
    samples: AlignedSamples, threshold: Values, direction: str, conf_level: float
) -> Reproducibility:
    """:func:`reproducibility` of aligned samples, each of whose columns is a replicate."""
    sign, inputs = DIRECTION_SIGNS[direction], list(samples.columns)
    samples = samples.exclude_incomplete(inputs)
    if len(samples.ids) < 3:
        reasons = " ".join(note.message for note in samples.notes)
        raise InputError(f"Three samples with all their measurements are needed. {reasons}".strip())
    filled, non_detect_notes = samples.fill_non_detects(inputs)
    scores = np.column_stack([to_finite_numbers(name, filled.columns[name]) for name in inputs])

    rows, notes = _estimate_variance_components(scores, conf_level), samples.notes
    notes += non_detect_notes
    details = [f"{len(scores):,} samples, measured as {', '.join(inputs)}"]
    if len(inputs) == 2:
        rows += _estimate_limits_of_agreement(scores, conf_level)
        details.append("differences: {1} minus {0}".format(*inputs))
    if any(math.isnan(row.conf_low) for row in rows):
        message = "The scores, or their differences, do not vary, so some intervals are undefined."
        notes += (Note("undefined_estimate", message),)

    cuts = _check_thresholds(threshold, len(inputs))
    discordant: Bools = np.zeros(len(scores), dtype=bool)
    if cuts:
        calls = sign * scores >= sign * np.array(cuts)
        if non_detect_notes and direction == "lower":  # even if the threshold is the last cycle
            calls &= ~np.column_stack([samples.columns[name].map(is_non_detect) for name in inputs])
        discordant = np.ptp(calls.astype(np.int8), axis=1) > 0
        call_rows, call_notes = _estimate_call_agreement(calls, discordant, conf_level)
        rows, notes = rows + call_rows, notes + call_notes
        rules = (format_rule(name, direction, cut) for name, cut in zip(inputs, cuts, strict=True))
        details.append(f"positive calls: {'; '.join(rules)}")
    return Reproducibility(
        title="Reproducibility",
        details=tuple(details),
        estimates=add_missing_columns(rows, numbers=["count", "n"]),
        notes=notes,
        names=tuple(inputs),
        scores=scores,
        thresholds=cuts,
        discordant=discordant,
    )


def collect_measurements(
    first: Values, second: Values, data: pd.DataFrame | None
) -> dict[str, Values]:
    if second is not None:
        columns = [resolve_column(first, data), resolve_column(second, data)]
    elif data is not None and isinstance(first, list | tuple):
        columns = [resolve_column(name, data) for name in first]
    elif isinstance(first, pd.DataFrame) or np.ndim(np.asarray(first, dtype=object)) == 2:
        columns = [column for _, column in as_table("first", first).items()]
    else:
        columns = [first]
    if not 2 <= len(columns) <= MAX_REPLICATES:
        raise InputError(
            f"Give 2 to {MAX_REPLICATES} measurements of each sample, not {len(columns):,}: two "
            "columns, or a table with samples in rows and replicates in columns."
        )
    names: list = [getattr(column, "name", None) for column in columns]
    if len({name for name in names if isinstance(name, str)}) < len(columns):
        numbered = [f"replicate {j + 1}" for j in range(len(columns))]
        names = ["first", "second"] if len(columns) == 2 else numbered
    return dict(zip(names, columns, strict=True))


def _check_thresholds(threshold: Values, k: int) -> tuple[float, ...]:
    if threshold is None:
        return ()
    cuts = tuple(check_number_list("threshold", threshold, checks.check_real))
    if len(cuts) not in (1, k):
        raise InputError(f"Give one threshold, or one for each of the {k} measurements.")
    return cuts * (k // len(cuts))


def _estimate_variance_components(scores: Floats, conf_level: float) -> list[Estimate]:
    (n, k), upper_probability = scores.shape, (1 + conf_level) / 2
    centred = scores - scores.mean()
    row_means, column_means = centred.mean(axis=1), centred.mean(axis=0)
    df, tolerance = (n - 1) * (k - 1), (1e-14 * np.abs(scores).max()) ** 2
    mean_squares = np.array([
        k * (row_means @ row_means) / (n - 1),
        n * (column_means @ column_means) / (k - 1),
        np.sum((centred - row_means[:, None] - column_means) ** 2) / df,
    ])  # fmt: skip
    ms_rows, ms_columns, ms_error = np.where(mean_squares > tolerance * n, mean_squares, 0)

    def compute_satterthwaite_df(a: float, b: float) -> float:
        return (a * ms_columns + b * ms_error) ** 2 / (
            (a * ms_columns) ** 2 / (k - 1) + (b * ms_error) ** 2 / df
        )

    def compute_absolute_icc(f: float) -> float:
        return (f * ms_rows - ms_error) / (
            f * ms_rows + (k - 1) * ms_error + k * (ms_columns - ms_error) / n
        )

    def compute_consistency_icc(f: float) -> float:
        return (f * ms_rows - ms_error) / (f * ms_rows + (k - 1) * ms_error)

    def compute_f_factors(df: float) -> tuple[float, float]:
        return 1 / special.fdtri(n - 1, df, upper_probability), special.fdtri(
            df, n - 1, upper_probability
        )

    with np.errstate(divide="ignore", invalid="ignore"):
        odds = max(compute_absolute_icc(1), 0) / (1 - compute_absolute_icc(1)) * k / n
        within, within_df = np.sqrt((ms_columns + (n - 1) * ms_error) / n), n * (k - 1)
        sd_factors = np.sqrt(
            within_df / special.chdtri(within_df, [1 - upper_probability, upper_probability])
        )
        estimates = {
            "icc": [
                compute_absolute_icc(f)
                for f in (1, *compute_f_factors(compute_satterthwaite_df(odds, 1 + odds * (n - 1))))
            ],
            "icc_consistency": [compute_consistency_icc(f) for f in (1, *compute_f_factors(df))],
            "within_sd": [within, *within * sd_factors],
            "repeatability": _Z * math.sqrt(2) * np.array([within, *within * sd_factors]),
        }
    methods = ("two-way, single", "two-way, single", "chi-square", "2.77 SD")
    return [
        _build_row(term, *values, conf_level=conf_level, method=method)
        for (term, values), method in zip(estimates.items(), methods, strict=True)
    ]


def _estimate_limits_of_agreement(scores: Floats, conf_level: float) -> list[Estimate]:
    n, upper_probability = len(scores), (1 + conf_level) / 2
    differences, means = scores[:, 1] - scores[:, 0], scores.mean(axis=1)
    bias, sd = differences.mean(), differences.std(ddof=1)
    sd *= sd > 1e-14 * np.abs(scores).max()
    margin = compute_t_critical(conf_level, n - 1) * sd / math.sqrt(n)
    inner_margin, outer_margin = (
        special.nctdtrit(n - 1, _Z * math.sqrt(n), [1 - upper_probability, upper_probability])
        * sd
        / math.sqrt(n)
    )

    x, y = means - means.mean(), (differences - bias) * (sd > 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        slope = (x @ y) / (x @ x)
        slope_margin = compute_t_critical(conf_level, n - 2) * np.sqrt(
            np.sum((y - slope * x) ** 2) / (n - 2) / (x @ x)
        )
    estimates = [
        ("bias", bias, bias - margin, bias + margin, "t"),
        (
            "lower_limit",
            bias - _Z * sd,
            bias - outer_margin,
            bias - inner_margin,
            "Bland-Altman, exact",
        ),
        (
            "upper_limit",
            bias + _Z * sd,
            bias + inner_margin,
            bias + outer_margin,
            "Bland-Altman, exact",
        ),
        ("proportional_bias", slope, slope - slope_margin, slope + slope_margin, "least squares"),
    ]
    return [_build_row(*row[:4], conf_level=conf_level, method=row[4]) for row in estimates]


def _build_row(
    term: str, estimate: float, low: float, high: float, *, conf_level: float, method: str
) -> Estimate:
    """Build a row; a zero-width interval understates uncertainty and is replaced by NaN."""
    limits = (float(low), float(high)) if high > low else (math.nan, math.nan)
    return Estimate(term, float(estimate), math.nan, *limits, conf_level, method=method)


def _estimate_call_agreement(
    calls: Bools, discordant: Bools, conf_level: float
) -> tuple[list[Estimate], tuple[Note, ...]]:
    is_constant = calls[:, 0].all() or not calls[:, 0].any()
    if is_constant or calls.shape[1] > 2:
        agreeing = int(np.count_nonzero(~discordant))
        message = (
            "The first measurement gives every sample the same call, so agreement says little. "
            "Include samples on both sides of the cut-off."
        )
        row = estimate_proportion("overall_agreement", agreeing, len(calls), "wilson", conf_level)
        return [row], (Note("one_call_only", message),) if is_constant else ()
    neither, second_only, first_only, both = np.bincount(calls @ [2, 1], minlength=4).tolist()
    result = agreement(
        both_pos=both,
        new_pos_only=second_only,
        comparator_pos_only=first_only,
        both_neg=neither,
        conf_level=conf_level,
    )
    kept_columns = ("count", "n")
    rows = [
        replace(row, extra={c: row.extra[c] for c in kept_columns if c in row.extra})
        for row in result.estimates
    ]
    return rows, result.notes

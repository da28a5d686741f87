"""Ordered risk groups, such as low, medium and high."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from gxstats.core import checks, text
from gxstats.core.alignment import LabelledSamples, align_with_outcome
from gxstats.core.columns import parse_scores
from gxstats.core.errors import InputError, format_truncated_list
from gxstats.core.formula import resolve_column, resolve_truth_and_score
from gxstats.core.labels import encode_labels, normalize_label
from gxstats.core.notes import Note, deduplicate_notes
from gxstats.core.result import Estimate, Result
from gxstats.core.types import Bools, Ints, Label, Values
from gxstats.performance.accuracy.derived_measures import estimate_likelihood_ratio
from gxstats.performance.estimate_rows import (
    add_missing_columns,
    build_interval_row,
    build_undefined_notes,
)
from gxstats.performance.inputs import (
    DIRECTION_SIGNS,
    check_number_list,
    encode_patients,
    format_input_name,
    format_patient_details,
)
from gxstats.performance.predictive_values import compute_posterior
from gxstats.performance.proportions import estimate_effective_size, estimate_proportion
from gxstats.plots.forest import plot_forest
from gxstats.stats.intervals import METHODS, compute_normal_p_value
from gxstats.stats.two_proportions import TwoProportions, compute_z_statistic

_MAX_GROUPS = 30


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class RiskGroups(Result):
    """The terms ``likelihood_ratio`` and ``risk`` for each ``group``, and ``trend``."""

    groups: tuple[Label, ...]
    classes: tuple[Label, Label]
    counts: Ints

    def format_row_label(self, estimate: Estimate) -> str:
        label = text.format_term(estimate.term)
        return label if estimate.term == "trend" else f"{label}, {estimate.extra['group']}"

    def table(self) -> pd.DataFrame:
        """The groups, from the lowest risk up, against the classes."""
        return pd.DataFrame(
            self.counts, index=list(self.groups), columns=list(self.classes), copy=True
        )

    def plot(self, ax: Axes | None = None) -> Axes:
        """Each group's likelihood ratio."""
        rows = self.estimates[: len(self.groups)]
        labels = [
            f"{g} (n = {n:,})" for g, n in zip(self.groups, self.counts.sum(axis=1), strict=True)
        ]
        return plot_forest(labels, rows, ax=ax, xlabel="Likelihood ratio", reference=1, log=True)


def risk_groups(
    truth: Values,
    group: Values = None,
    *,
    data: pd.DataFrame | None = None,
    positive: Label | None = None,
    negative: Label | None = None,
    order: Sequence[Label] | None = None,
    cuts: Sequence[float] | None = None,
    labels: Sequence[Label] | None = None,
    direction: str = "higher",
    prevalence: float | None = None,
    patient: Values = None,
    method: str = "wilson",
    lr_method: str = "score",
    conf_level: float = 0.95,
) -> RiskGroups:
    r"""The likelihood ratio and the risk in each of several ordered groups.

    Parameters
    ----------
    truth, group
        Each sample's class, and its group or, with ``cuts``, its score.
    order
        The groups, from the lowest risk to the highest. Optional for numbers and ordered
        categories.
    cuts, labels
        Cut-offs for a score, and names for the groups from the lowest risk up. A score at a
        cut-off is in the riskier group.
    direction
        Whether ``higher`` or ``lower`` values mean more risk.
    prevalence
        Gives the risks in a population with this prevalence, not in the sample.
    data, positive, negative, patient, method, lr_method, conf_level
        As in :func:`accuracy`.

    Notes
    -----
    A group's likelihood ratio is :math:`P(g \mid \text{case}) / P(g \mid \text{control})`.
    ``trend`` is the Cochran-Armitage test with equally spaced groups, as in R's
    ``prop.trend.test``, whose statistic is the square of this one.

    Examples
    --------
    >>> groups = risk_groups([0, 0, 0, 0, 1, 1, 1, 1], [1, 2, 3, 6, 4, 5, 7, 8], cuts=[3.5, 6.5])
    >>> groups.tidy()["estimate"][:3].tolist()
    [0.0, 2.0, inf]
    """
    checks.check_choice("method", method, METHODS)
    checks.check_choice("direction", direction, DIRECTION_SIGNS)
    conf_level = checks.check_fraction("conf_level", conf_level)
    prevalence = None if prevalence is None else checks.check_fraction("prevalence", prevalence)
    truth, group, name = resolve_truth_and_score(truth, group, data)
    key = format_input_name("group" if cuts is None else "score", name)
    inputs = {key: group, "patient": resolve_column(patient, data)}
    samples = align_with_outcome(truth, inputs, positive=positive, negative=negative)
    return build_risk_groups(
        samples,
        key,
        name,
        order=order,
        cuts=cuts,
        labels=labels,
        direction=direction,
        prevalence=prevalence,
        method=method,
        lr_method=lr_method,
        conf_level=conf_level,
    )


def build_risk_groups(
    samples: LabelledSamples,
    key: str,
    name: str,
    *,
    order: Sequence[Label] | None = None,
    cuts: Sequence[float] | None,
    labels: Sequence[Label] | None = None,
    direction: str,
    prevalence: float | None,
    method: str,
    lr_method: str = "score",
    conf_level: float,
) -> RiskGroups:
    """:func:`risk_groups` of the column ``key`` of aligned samples."""
    notes, details = samples.notes, [samples.describe()]
    if cuts is None:
        if labels is not None:
            raise InputError("labels= names the groups that cuts= makes. Otherwise use order=.")
        codes, groups, label_notes = _encode_ordered_groups(samples.columns[key], order, direction)
        notes += label_notes
    else:
        if order is not None:
            raise InputError("With cuts=, name the groups with labels=, not order=.")
        scores, score_notes = parse_scores(name, samples.columns[key], direction)
        notes += score_notes
        codes, ranges = _bin_scores(scores, cuts, direction, name)
        groups = ranges if labels is None else list(labels)
        if len(set(groups)) != len(groups) or len(groups) != len(ranges):
            raise InputError(f"These cuts make {len(ranges)} groups, which need a label each.")
        details += [f"{g}: {r}" for g, r in zip(groups, ranges, strict=True) if g != r]
    if not 2 <= len(groups) <= _MAX_GROUPS:
        raise InputError(
            f"Give 2 to {_MAX_GROUPS} groups, not {len(groups):,}. For a score, give cuts=."
        )

    is_positive, patients = samples.is_positive, encode_patients(samples)
    ratios, risks = [], []
    for code, label in enumerate(groups):
        in_group = codes == code
        proportions = TwoProportions(
            *_compute_effective_counts(in_group, is_positive, patients),
            *_compute_effective_counts(in_group, ~is_positive, patients),
        )
        ratio = estimate_likelihood_ratio("likelihood_ratio", proportions, lr_method, conf_level)
        if prevalence is None:
            size = _compute_effective_counts(is_positive, in_group, patients)[1]
            risk = estimate_proportion(
                "risk",
                int(is_positive[in_group].sum()),
                int(in_group.sum()),
                method,
                conf_level,
                size,
            )
        else:
            posterior_risk, *limits = compute_posterior(
                prevalence, [ratio.estimate, ratio.conf_low, ratio.conf_high]
            ).tolist()
            risk = build_interval_row(
                "risk", posterior_risk, (limits[0], limits[1]), conf_level, ratio.method
            )
        ratios.append(ratio.with_extra(group=label))
        risks.append(risk.with_extra(group=label))
    trend = _run_trend_test(is_positive, codes, patients)
    prevalence_text = (
        "this sample's prevalence"
        if prevalence is None
        else f"the prevalence {text.format_percent(prevalence)}"
    )
    return RiskGroups(
        title=f"Risk groups of {name}",
        details=(*details, *format_patient_details(patients), f"risks hold at {prevalence_text}"),
        estimates=add_missing_columns(
            [*ratios, *risks, trend], labels=["group"], numbers=["count", "n"]
        ),
        notes=deduplicate_notes(notes, build_undefined_notes(ratios + risks)),
        groups=tuple(groups),
        classes=(samples.classes.positive, samples.classes.negative),
        counts=np.bincount(2 * codes + ~is_positive, minlength=2 * len(groups)).reshape(-1, 2),
    )


def _encode_ordered_groups(
    values: pd.Series, order: Sequence[Label] | None, direction: str
) -> tuple[Ints, list[Label], tuple[Note, ...]]:
    coded_labels = encode_labels("the groups", values)
    if order is None:
        if isinstance(values.dtype, pd.CategoricalDtype) and values.cat.ordered:
            order = values.cat.categories.tolist()
        elif pd.api.types.is_numeric_dtype(values):
            order = sorted(coded_labels.levels)
        else:
            raise InputError(
                "Give order=, from the lowest risk up: the groups are "
                f"{coded_labels.format_counts()}."
            )
        order = order[:: int(DIRECTION_SIGNS[direction])]
    rank = {normalize_label(label): position for position, label in enumerate(order)}
    if len(rank) < len(order):
        raise InputError(f"order= names a group twice: {format_truncated_list(order, 12)}.")
    if unlisted := [level for level in coded_labels.levels if normalize_label(level) not in rank]:
        raise InputError(
            f"order= lacks {format_truncated_list(unlisted)}. It must name every group."
        )
    ranks = np.array([rank[normalize_label(level)] for level in coded_labels.levels])
    return ranks[coded_labels.codes], list(order), coded_labels.notes


def _bin_scores(
    scores: np.ndarray, cuts: Sequence[float], direction: str, name: str
) -> tuple[Ints, list[Label]]:
    sign = DIRECTION_SIGNS[direction]
    oriented_cuts = np.unique(sign * np.array(check_number_list("cut", cuts, checks.check_real)))
    cut_texts = [text.format_exact(sign * cut + 0.0) for cut in oriented_cuts]
    strict_operator, last_operator, inclusive_operator = (
        ("<", ">=", "<=") if sign > 0 else (">", "<=", ">=")
    )
    between = [
        f"{a} {inclusive_operator} {name} {strict_operator} {b}"
        for a, b in itertools.pairwise(cut_texts)
    ]
    ranges: list[Label] = [
        f"{name} {strict_operator} {cut_texts[0]}",
        *between,
        f"{name} {last_operator} {cut_texts[-1]}",
    ]
    return oriented_cuts.searchsorted(sign * scores, "right"), ranges


def _compute_effective_counts(
    in_numerator: Bools, in_denominator: Bools, patients: Ints | None
) -> tuple[float, float]:
    """Return the numerator and denominator, scaled to the effective sample size."""
    values = in_numerator[in_denominator].astype(float)
    size = estimate_effective_size(values, None if patients is None else patients[in_denominator])
    return float(values.sum()) * (size / max(len(values), 1)), size


def _run_trend_test(is_positive: Bools, codes: Ints, patients: Ints | None) -> Estimate:
    products = (is_positive - is_positive.mean()) * (codes - codes.mean())
    variance = float(is_positive.var() * codes.var()) / estimate_effective_size(products, patients)
    z = compute_z_statistic(float(products.mean()), variance)
    return Estimate(
        "trend",
        math.nan,
        statistic=z,
        p_value=float(compute_normal_p_value(z)),
        method="Cochran-Armitage",
    )

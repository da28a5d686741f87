"""Comparison of two ROC curves."""

import dataclasses
import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special
lazy from matplotlib.axes import Axes

from gxstats.core.alignment import AlignedSamples, label_samples
from gxstats.core.errors import InputError
from gxstats.core.notes import Note, deduplicate_notes
from gxstats.core.result import Estimate
from gxstats.core.types import Floats, Ints
from gxstats.performance.comparison import venkatraman
from gxstats.performance.comparison.result import (
    Comparison,
    ComparisonOptions,
    build_overlap_notes,
    match_patients,
    match_sample_indices,
)
from gxstats.performance.inputs import ScoredSamples, encode_patients, format_patient_details
from gxstats.performance.proportions import build_zero_width_notes
from gxstats.performance.roc import bootstrap
from gxstats.performance.roc.bootstrap import BootstrapConfig, Statistic
from gxstats.performance.roc.curve_result import TOO_FEW_PATIENTS_NOTE
from gxstats.performance.roc.curve_statistics import compute_area
from gxstats.performance.roc.partial_auc import AxisRange, estimate_partial_auc
from gxstats.performance.roc.result import Roc, build_roc
from gxstats.stats.auc import compute_delong_variance
from gxstats.stats.intervals import combine_tail_probabilities, compute_t_critical
from gxstats.stats.two_proportions import divide

METHODS = ("delong", "bootstrap", "venkatraman")
ZERO_VARIANCE_NOTE = Note(
    "zero_variance",
    "The difference has no estimated variance, as happens in very small or perfectly separated "
    "samples, so its interval and test are undefined.",
)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class CurveComparison(Comparison):
    """Two curves compared. ``curves`` holds them, on the samples that the comparison used."""

    curves: tuple[Roc, Roc]

    def plot(self, ax: Axes | None = None) -> Axes:
        """Both curves."""
        (a, b), names = self.curves, self.options.names
        return b.plot(a.plot(ax, band=False, label=names[0]), band=False, label=names[1])


@dataclass(frozen=True)
class Difference:
    """A difference with a t reference distribution on ``df`` degrees of freedom (inf: normal)."""

    estimate: float
    std_error: float
    df: float
    method: str
    limits: tuple[float, float] | None = None

    def to_estimate(self, term: str, options: ComparisonOptions) -> Estimate:
        is_zero = self.estimate == self.std_error == 0
        std_error = self.std_error or (0.0 if is_zero else math.nan)
        z = 0.0 if is_zero else self.estimate / std_error
        half_width = compute_t_critical(options.conf_level, self.df) * std_error
        low, high = self.estimate - half_width, self.estimate + half_width
        if self.limits and std_error > 0:
            low, high = self.limits
        lower_tail, upper_tail = special.stdtr(self.df, [z, -z])
        p_value = (
            1.0
            if is_zero
            else float(combine_tail_probabilities(lower_tail, upper_tail, options.alternative))
        )
        return Estimate(
            term,
            self.estimate,
            self.std_error,
            float(low),
            float(high),
            options.conf_level,
            z,
            p_value,
            self.method,
            {"df": self.df},
        )

    def run_non_inferiority_test(
        self, measure: str, difference_row: Estimate, options: ComparisonOptions, margin: float
    ) -> Estimate:
        z = (self.estimate + margin) / (self.std_error or math.nan)
        test_row = options.build_non_inferiority_row(measure, difference_row, z, self.method)
        return dataclasses.replace(test_row, p_value=float(special.stdtr(self.df, -z)))


def compare_curves(
    a: Roc,
    b: Roc,
    options: ComparisonOptions,
    method: str,
    span: AxisRange | None,
    draws: BootstrapConfig,
) -> CurveComparison:
    notes = deduplicate_notes(a.samples.notes, b.samples.notes)
    if options.paired:
        a, b, exclusion_notes = _restrict_to_shared_samples(a, b)
        notes += exclusion_notes
        details = [a.samples.describe(), *format_patient_details(a.marker.patients)]
    else:
        notes += build_overlap_notes(a.samples, b.samples)
        details = [
            f"{name}: {r.samples.describe()}" for name, r in zip(options.names, (a, b), strict=True)
        ]
    named_curves = list(zip(options.names, (a, b), strict=True))
    details.append(
        "; ".join(f"{name}: {r.direction} values mean positive" for name, r in named_curves)
    )

    measure, statistic = ("partial_auc", span.compute_area) if span else ("auc", compute_area)
    rows = [
        _estimate_area(r, span, options.conf_level).with_extra(test=name)
        for name, r in named_curves
    ]
    estimate = round(rows[0].estimate - rows[1].estimate, 15)
    if method == "bootstrap":
        difference = _bootstrap_difference(a.marker, b.marker, estimate, statistic, options, draws)
        details.append(draws.describe() + (f"; raw areas over {span}" if span else ""))
    else:
        difference = _estimate_delong_difference(a, b, estimate, paired=options.paired)
    rows.append(difference.to_estimate(f"{measure}_difference", options))
    if options.margin is not None:
        rows.append(difference.run_non_inferiority_test(measure, rows[-1], options, options.margin))
    if method == "venkatraman":
        rows.append(_run_venkatraman_test(a.marker, b.marker, options, draws))
        details.append(f"whole curves: {draws.count:,} permutations, seed {draws.seed}")

    if math.isnan(difference.std_error):
        notes += (TOO_FEW_PATIENTS_NOTE,)
    elif any(math.isnan(row.p_value) for row in rows[2:]):
        notes += (ZERO_VARIANCE_NOTE,)
    return CurveComparison(
        title=f"Comparison of two ROC curves, {'paired' if options.paired else 'unpaired'}",
        details=(*details, *options.format_details()),
        estimates=[
            dataclasses.replace(e, extra={"test": "", "df": math.nan, **e.extra}) for e in rows
        ],
        notes=deduplicate_notes(notes, build_zero_width_notes(rows)),
        options=options,
        curves=(a, b),
    )


def _estimate_area(curve: Roc, span: AxisRange | None, conf_level: float) -> Estimate:
    if span:
        return estimate_partial_auc(
            curve.marker, span, "likelihood", conf_level, curve.draws
        ).estimates[0]
    if curve.conf_level != conf_level:
        curve = build_roc(curve.marker, curve.method, conf_level, curve.draws)
    return curve["auc"]


def _restrict_to_shared_samples(a: Roc, b: Roc) -> tuple[Roc, Roc, tuple[Note, ...]]:
    indices_a, indices_b, notes = match_sample_indices(a.samples, b.samples)
    patients = match_patients(a.marker.patients, b.marker.patients, indices_a, indices_b)
    if patients is None and not notes and (indices_a == indices_b).all():
        return a, b, ()
    ids = a.samples.ids[indices_a]
    values = {"outcome": a.samples.is_positive[indices_a], "patient": patients}
    columns = {name: pd.Series(v, ids) for name, v in values.items() if v is not None}
    samples = label_samples(AlignedSamples(ids, a.samples.has_ids, columns, ()), a.samples.classes)

    def restrict_curve(curve: Roc, indices: Ints) -> Roc:
        scores = curve.marker.scores[indices]
        marker = ScoredSamples(
            samples, curve.name, curve.direction, scores, encode_patients(samples)
        )
        return build_roc(marker, curve.method, curve.conf_level, curve.draws)

    return restrict_curve(a, indices_a), restrict_curve(b, indices_b), notes


def _estimate_delong_difference(a: Roc, b: Roc, estimate: float, *, paired: bool) -> Difference:
    if paired:
        differences = a.marker.placements - b.marker.placements
        variance = compute_delong_variance(a.samples.is_positive, differences, a.marker.patients)
        return Difference(estimate, math.sqrt(variance), math.inf, "DeLong, paired")
    variance = a.variance + b.variance
    sizes = [sum(r.marker.effective_sizes) for r in (a, b)]
    welch_denominator = divide(a.variance**2, sizes[0] - 1) + divide(b.variance**2, sizes[1] - 1)
    df = divide(variance**2, welch_denominator) if variance else math.inf
    return Difference(estimate, math.sqrt(variance), df, "DeLong, unpaired")


def _bootstrap_difference(
    a: ScoredSamples,
    b: ScoredSamples,
    estimate: float,
    statistic: Statistic,
    options: ComparisonOptions,
    draws: BootstrapConfig,
) -> Difference:
    if min(a.min_class_patients, b.min_class_patients) < 2:
        return Difference(estimate, math.nan, math.inf, "bootstrap")
    differences: Floats
    if options.paired:
        is_positive = a.samples.is_positive
        units = bootstrap.SamplingUnits(is_positive, a.patients, a.scores, b.scores)
        first, second = (
            bootstrap.WeightedCurveBuilder(is_positive, m.scores, units) for m in (a, b)
        )
        blocks = units.iter_resample_weights(draws.count, draws.make_rng())
        differences = np.concatenate([statistic(first(w)) - statistic(second(w)) for w in blocks])
    else:
        differences = bootstrap.compute_replicates(
            a, statistic, draws
        ) - bootstrap.compute_replicates(b, statistic, draws, 1)
    limits = bootstrap.compute_percentile_limits(differences, options.conf_level)
    return Difference(
        estimate, round(float(differences.std(ddof=1)), 15), math.inf, "bootstrap", limits
    )


def _run_venkatraman_test(
    a: ScoredSamples, b: ScoredSamples, options: ComparisonOptions, draws: BootstrapConfig
) -> Estimate:
    if a.patients is not None or b.patients is not None:
        raise InputError(
            "Venkatraman's test needs one sample per patient. Use 'delong' or 'bootstrap'."
        )
    if options.alternative != "two.sided":
        raise InputError("Venkatraman's test is two-sided only: omit alternative=.")
    if options.paired:
        distance, p_value = venkatraman.run_paired_test(
            a.samples.is_positive, a.scores, b.scores, draws
        )
    else:
        distance, p_value = venkatraman.run_unpaired_test(a.curve, b.curve, draws)
    return Estimate(
        "venkatraman", math.nan, statistic=distance, p_value=p_value, method="Venkatraman"
    )

"""Apparent and out-of-bag performance of a decision rule that was selected on the same samples."""

import dataclasses
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from matplotlib.axes import Axes

from gxstats.core import checks, text
from gxstats.core.notes import Note, deduplicate_notes
from gxstats.core.result import Estimate, Result
from gxstats.core.types import Bools, Floats
from gxstats.performance.estimate_rows import build_interval_row
from gxstats.performance.inputs import ScoredSamples
from gxstats.performance.roc import bootstrap
from gxstats.performance.roc.band_limits import compute_critical_value
from gxstats.performance.roc.bootstrap import BootstrapConfig
from gxstats.performance.roc_counts import RocCounts
from gxstats.performance.thresholds.confidence_limits import compute_bootstrap_limits
from gxstats.performance.thresholds.criteria import (
    Criterion,
    compute_cost_odds,
    select_resample_thresholds,
    select_threshold,
)
from gxstats.performance.thresholds.decision_region import Region
from gxstats.plots import thresholds as plots
from gxstats.stats.intervals import find_deviance_lower_limit
from gxstats.stats.two_proportions import UNDEFINED_LIMITS, Limits, divide

_DEFAULT_DRAW_BUDGET = 20_000_000  # samples times resamples

#: Maps a batch of resampled curves to each rule's thresholds and its call at each score level.
type Rules = Callable[[RocCounts], Iterable[tuple[Floats, Bools]]]

OPTIMISM_NOTE = Note(
    "threshold_chosen_on_data",
    "The rule was chosen on these samples, so its apparent performance is optimistic. The "
    "out-of-bag figures come from samples that had no part in the choice.",
)
NO_OUT_OF_BAG_NOTE = Note(
    "threshold_chosen_on_data",
    "The rule was chosen on these samples, so its apparent performance is optimistic. There is no "
    "out-of-bag estimate, which needs resamples and at least two patients in each class.",
)


@dataclass(frozen=True)
class Costs:
    prior: float
    cost_fn: float
    cost_fp: float

    @classmethod
    def from_arguments(cls, prior: float, cost_fn: float, cost_fp: float) -> Costs:
        return cls(
            checks.check_fraction("prior", prior),
            checks.check_positive("cost_fn", cost_fn),
            checks.check_positive("cost_fp", cost_fp),
        )

    @property
    def odds(self) -> float:
        return compute_cost_odds(self.prior, self.cost_fn, self.cost_fp)

    def compute_expected_cost(self, sensitivity: Any, specificity: Any) -> Any:
        fn_probability, fp_probability = (
            self.prior * (1 - sensitivity),
            (1 - self.prior) * (1 - specificity),
        )
        return self.cost_fn * fn_probability + self.cost_fp * fp_probability

    def describe(self) -> str:
        return f"a false negative costs {self.cost_fn:g}, a false positive {self.cost_fp:g}"


@dataclass(frozen=True)
class DecisionRule:
    """A fitted rule on the oriented scale (higher is positive), with likelihood-ratio limits."""

    threshold: float
    region: Region
    notes: tuple[Note, ...]
    likelihood_limits: Limits | None = None


@dataclass(frozen=True)
class OutOfBagPerformance:
    """Thresholds refitted in each resample, and their rates on the out-of-bag samples."""

    thresholds: Floats
    sensitivity: float
    specificity: float


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class ThresholdResult(Result):
    """A rule for calling a score positive, with its performance.

    Attributes
    ----------
    threshold
        Positive means ``score >= threshold``, or ``<=`` where the direction is lower. It is NaN
        where the region is not such a cut.
    region
        The scores that are called positive. ``str(region)`` gives the rule, and
        ``region.contains(scores)`` applies it.
    """

    threshold: float
    region: Region
    marker: ScoredSamples
    costs: Costs

    def format_row_label(self, estimate: Estimate) -> str:
        return format_rule_row_label(estimate)

    def format_row_value(self, estimate: Estimate, digits: int = 4) -> str:
        if estimate.term == "threshold":
            return self.marker.format_cutoff(estimate.estimate)
        return super().format_row_value(estimate, digits)

    def format_rule(self) -> str:
        """The rule, with its cut-offs rounded as far as changes none of these samples' calls."""
        return self.region.format_rule(self.marker.format_cutoff)

    def plot(self, ax: Axes | None = None) -> Axes:
        """The expected cost of every cut, with the region that is called positive."""
        curve = self.marker.curve
        return plots.plot_cost_by_threshold(
            ax,
            self.marker.to_user_scale(curve.levels),
            self.costs.compute_expected_cost(curve.sensitivity, curve.specificity)[:-1],
            self.costs.compute_expected_cost(np.array([0, 1]), np.array([1, 0])).min(),
            self.region.intervals,
            self.marker.name,
        )

    def plot_scores(self, ax: Axes | None = None) -> Axes:
        """The scores of each class, with a line at each cut."""
        return self.marker.plot(ax, self.region.cuts)


def format_rule_row_label(estimate: Estimate) -> str:
    if estimate.term == "threshold":
        return "threshold"
    return text.format_term(estimate.term.removesuffix("_oob")) + (
        ", out of bag" if estimate.method.startswith("out-of-bag") else ", apparent"
    )


def resolve_bootstrap_config(
    marker: ScoredSamples, n_boot: int | None, seed: int
) -> BootstrapConfig | None:
    if n_boot is None:
        n_boot = min(max(_DEFAULT_DRAW_BUDGET // len(marker.scores), 50), 1000)
    draws = (
        BootstrapConfig.from_arguments(n_boot, seed)
        if checks.check_integer("n_boot", n_boot)
        else None
    )
    return draws if marker.min_class_patients > 1 else None


def make_rule_fitter(criteria: Sequence[Criterion]) -> Rules:
    def fit_rules(curves: RocCounts) -> Iterable[tuple[Floats, Bools]]:
        for criterion in criteria:
            thresholds = select_resample_thresholds(curves, criterion)
            yield thresholds, curves.levels >= thresholds[:, None]

    return fit_rules


def evaluate_out_of_bag(
    marker: ScoredSamples, fit_rules: Rules, draws: BootstrapConfig
) -> list[OutOfBagPerformance]:
    units, build_curves = bootstrap.prepare_resampling(marker)
    thresholds, n_correct, n_evaluated = [], [], np.zeros(2)
    for weights in units.iter_resample_weights(draws.count, draws.make_rng()):
        oob_curves = build_curves(weights == 0)
        block_thresholds, calls = zip(*fit_rules(build_curves(weights)), strict=True)
        thresholds.append(block_thresholds)
        n_correct.append([_count_correct_calls(oob_curves, called) for called in calls])
        n_evaluated += oob_curves.n_positive.sum(), oob_curves.n_negative.sum()
    return [
        OutOfBagPerformance(
            values, *map(divide, counts.tolist(), n_evaluated.tolist(), strict=True)
        )
        for values, counts in zip(np.hstack(thresholds), np.sum(n_correct, axis=0), strict=True)
    ]


def build_rule_fields(
    marker: ScoredSamples,
    rule: DecisionRule,
    costs: Costs,
    resampled: OutOfBagPerformance | None,
    conf_level: float,
) -> dict[str, Any]:
    """Return the constructor arguments that all threshold results share."""
    curve, region = marker.curve, rule.region
    threshold_row = _build_threshold_row(marker, rule, resampled, conf_level)
    counts = _count_correct_calls(curve, region.contains(curve.levels))
    apparent = [
        _build_apparent_row(
            term, x, n.item(), size, conf_level, is_single_cut=len(region.cuts) <= 1
        )
        for term, x, n, size in zip(
            ("sensitivity", "specificity"),
            counts,
            (curve.n_positive, curve.n_negative),
            marker.effective_sizes,
            strict=True,
        )
    ]
    if marker.weights is not None:  # sums of weights are not counts of samples
        apparent = [dataclasses.replace(row, extra={}) for row in apparent]
    rates = (
        UNDEFINED_LIMITS if resampled is None else (resampled.sensitivity, resampled.specificity)
    )
    rows = [
        threshold_row,
        *apparent,
        Estimate(
            "expected_cost",
            costs.compute_expected_cost(*(e.estimate for e in apparent)),
            method="apparent",
        ),
        Estimate("sensitivity_oob", rates[0], method="out-of-bag"),
        Estimate("specificity_oob", rates[1], method="out-of-bag"),
        Estimate("expected_cost_oob", costs.compute_expected_cost(*rates), method="out-of-bag"),
    ]
    return {
        "threshold": threshold_row.estimate,
        "region": region.to_user_scale(marker.sign, marker.name),
        "marker": marker,
        "costs": costs,
        "estimates": [add_rule_columns(row, costs) for row in rows],
        "notes": deduplicate_notes(
            marker.samples.notes, [OPTIMISM_NOTE if resampled else NO_OUT_OF_BAG_NOTE], rule.notes
        ),
    }


def add_rule_columns(row: Estimate, costs: Costs) -> Estimate:
    extra = {"prior": costs.prior, "count": math.nan, "n": math.nan} | dict(row.extra)
    return dataclasses.replace(row, extra=extra)


def fit_empirical_rule(
    curve: RocCounts, criterion: Criterion, compute_limits: Callable[[int], Limits]
) -> DecisionRule:
    """Select the optimal cut by ``criterion``; ``compute_limits`` maps its index to limits."""
    optima, threshold = np.flatnonzero(criterion(curve)), select_threshold(curve, criterion)
    region = Region(()) if optima[0] == len(curve.levels) else Region.from_threshold(threshold)
    message = f"{len(optima):,} cuts are equally good. The most sensitive one is given."
    notes = (Note("tied_optima", message),) if len(optima) > 1 else ()
    return DecisionRule(threshold, region, notes, compute_limits(optima[0]))


def _build_threshold_row(
    marker: ScoredSamples,
    rule: DecisionRule,
    resampled: OutOfBagPerformance | None,
    conf_level: float,
) -> Estimate:
    threshold = marker.to_user_scale(rule.threshold)
    if resampled is None or (math.isnan(threshold) and not rule.likelihood_limits):
        return build_interval_row("threshold", threshold, UNDEFINED_LIMITS, conf_level, "")
    # A constant empirical rule has no threshold, but still has confidence limits.
    bootstrap_limits = compute_bootstrap_limits(marker, resampled.thresholds, conf_level)
    lows, highs = zip(bootstrap_limits, rule.likelihood_limits or bootstrap_limits, strict=True)
    limits = np.array([np.nanmin([rule.threshold, *lows]), np.nanmax([rule.threshold, *highs])])
    low, high = np.sort(marker.to_user_scale(limits)).tolist()
    method = (
        "bootstrap + likelihood ratio"
        if rule.likelihood_limits
        else "expanded percentile bootstrap"
    )
    return Estimate("threshold", threshold, math.nan, low, high, conf_level, method=method)


def _count_correct_calls(curves: RocCounts, called: Bools) -> tuple[float, float]:
    true_positives = min(np.vdot(curves.cases, called), curves.n_positive.sum())
    true_negatives = curves.n_negative.sum() - np.vdot(curves.controls, called)
    return true_positives.item(), true_negatives.item()


def _build_apparent_row(
    term: str, x: float, n: float, size: float, conf_level: float, *, is_single_cut: bool
) -> Estimate:
    """Use limits that are simultaneous over all cuts, and so valid for a data-selected cut."""
    limits, method = UNDEFINED_LIMITS, "apparent"
    if is_single_cut:
        max_deviance = compute_critical_value((size, size), conf_level, simultaneous=True)
        low, mirrored = find_deviance_lower_limit(
            np.array([x, n - x]) / n * size, size, max_deviance
        )
        limits, method = (low, 1 - mirrored), "apparent; limits for any cut"
    return build_interval_row(term, x / n, limits, conf_level, method).with_extra(count=x, n=n)

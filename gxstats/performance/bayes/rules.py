"""Bayes' rule under each density model: its region, and its posterior probabilities."""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from scipy import special
lazy from scipy.optimize import isotonic_regression

from gxstats.core import text
from gxstats.core.errors import InputError
from gxstats.core.notes import Note
from gxstats.core.types import Bools, Floats
from gxstats.performance.bayes import density_models
from gxstats.performance.inputs import ScoredSamples
from gxstats.performance.roc_counts import RocCounts
from gxstats.performance.thresholds import evaluation
from gxstats.performance.thresholds.confidence_limits import compute_slope_limits
from gxstats.performance.thresholds.criteria import make_min_cost_criterion
from gxstats.performance.thresholds.decision_region import Region
from gxstats.performance.thresholds.evaluation import Costs, DecisionRule

DENSITIES = {
    "empirical": "empirical (least expected cost on the ROC hull)",
    "normal": "normal, with a pooled variance",
    "normal_unequal": "normal, with a variance for each class",
    "kde": "Gaussian kernel estimates",
    "logistic": "logistic regression",
}
#: Fewer than one in a million of a normal class lie beyond this many standard deviations.
_NEGLIGIBLE_TAIL_Z = 4.75


class EmpiricalBayes:
    """The likelihood ratio is the slope of the ROC curve's convex hull."""

    def __init__(self, marker: ScoredSamples) -> None:
        self.marker, self.curve = marker, marker.curve

    def fit_rule(self, costs: Costs, conf_level: float) -> DecisionRule:
        rule = evaluation.fit_empirical_rule(
            self.curve,
            make_min_cost_criterion(costs.odds),
            lambda cut: compute_slope_limits(self.marker, cut, costs.odds, conf_level),
        )
        notes = list(rule.notes)
        for kind, weight, size in (
            ("positive", costs.odds, self.curve.n_negative),
            ("negative", 1 / costs.odds, self.curve.n_positive),
        ):
            if weight > size:
                message = (
                    f"At the prior {costs.prior:g} a false {kind} rate of 1 in {weight:,.0f} "
                    f"outweighs all else, and {text.format_count(round(float(size)), 'sample')} "
                    "cannot show so small a rate. The cut rests on the most extreme of them."
                )
                notes.append(Note("prior_beyond_data", message))
        threshold = rule.threshold if rule.region.kind == "above" else math.nan
        return dataclasses.replace(rule, threshold=threshold, notes=tuple(notes))

    def make_rule_fitter(
        self, costs: Sequence[Costs], thresholds: Sequence[float]
    ) -> evaluation.Rules:
        return evaluation.make_rule_fitter(
            [make_min_cost_criterion(prior_costs.odds) for prior_costs in costs]
        )

    def compute_log_ratio(self, scores: Floats) -> Floats:
        curve = self.curve
        sizes = curve.cases + curve.controls
        risk = isotonic_regression(curve.cases / sizes, weights=sizes).x
        level = curve.thresholds[1:-1].searchsorted(scores, "right")
        return special.logit(risk[level]) - math.log(curve.n_positive / curve.n_negative)


class ModelBayes:
    """The likelihood ratio comes from a fitted model."""

    def __init__(self, marker: ScoredSamples, density: str) -> None:
        self.marker, self.density, full_curve = marker, density, marker.curve
        _check_density_inputs(marker, density)
        self.fit: Callable[[RocCounts], density_models.LogRatio]
        if density == "kde":
            self.fit = density_models.KernelModel(full_curve)
        elif density == "logistic":
            self.fit = density_models.LogisticModel(full_curve)
        else:
            self.fit = functools.partial(
                density_models.fit_normal_model, full_curve=full_curve, pooled=density == "normal"
            )
        self.fitted = self.fit(full_curve.to_batch())

    def fit_rule(self, costs: Costs, conf_level: float) -> DecisionRule:
        curve, notes = self.marker.curve, []
        model_region = self.fitted.find_region(math.log(costs.odds))
        rounded_intervals = (map(curve.round_threshold, pair) for pair in model_region.intervals)
        region = Region(tuple((low, high) for low, high in rounded_intervals))
        if self.density == "normal_unequal" and len(region.cuts) == 2:
            region = self._drop_remote_cut(region)
        if self.density == "logistic" and density_models.is_separated(curve):
            message = "The classes do not overlap, so the logistic fit has Firth's penalty."
            notes.append(Note("separation", message))
        if any(not curve.levels[0] <= cut <= curve.levels[-1] for cut in region.cuts):
            message = (
                f"At the prior {costs.prior:g} a cut lies beyond the observed scores, so it rests "
                "on the model alone."
            )
            notes.append(Note("threshold_extrapolated", message))
        return DecisionRule(
            region.cuts[0] if region.kind == "above" else math.nan, region, tuple(notes)
        )

    def make_rule_fitter(
        self, costs: Sequence[Costs], thresholds: Sequence[float]
    ) -> evaluation.Rules:
        def fit_resamples(curves: RocCounts) -> Iterable[tuple[Floats, Bools]]:
            fits = self.fit(curves)
            ratios = fits.evaluate(curves.levels)
            for prior_costs, threshold in zip(costs, thresholds, strict=True):
                level = math.log(prior_costs.odds)
                yield fits.find_upcrossing(level, threshold), ratios >= level

        return fit_resamples

    def compute_log_ratio(self, scores: Floats) -> Floats:
        return self.fitted.evaluate(np.clip(scores, -1e100, 1e100))[0]

    def _drop_remote_cut(self, region: Region) -> Region:
        """Drop the unequal-variance model's second cut if it is beyond all plausible scores."""
        curve = self.marker.curve
        lowest, highest = curve.levels[0], curve.levels[-1]
        for counts in (curve.cases, curve.controls):
            mean, sum_of_squares = density_models.compute_moments(counts, curve.levels)
            tail_width = _NEGLIGIBLE_TAIL_Z * math.sqrt(sum_of_squares / (counts.sum() - 1))
            lowest, highest = min(lowest, mean - tail_width), max(highest, mean + tail_width)
        if sum(lowest <= cut <= highest for cut in region.cuts) != 1:
            return region
        [(low, high)] = [(a, b) for a, b in region.intervals if a <= highest and b >= lowest]
        return Region(
            ((low if low >= lowest else -math.inf, high if high <= highest else math.inf),)
        )


def _check_density_inputs(marker: ScoredSamples, density: str) -> None:
    curve, advice = marker.curve, "Use density='empirical', which needs only their order."
    if not np.isfinite(curve.levels[[0, -1]]).all():
        sample = marker.samples.ids[np.isinf(marker.scores)][0]
        raise InputError(
            f"The density {density!r} needs finite scores, but sample {sample}'s is infinite. "
            + advice
        )
    varies = [np.count_nonzero(counts) > 1 for counts in (curve.cases, curve.controls)]
    has_enough_variation = {"logistic": len(curve.levels) > 1, "normal": any(varies)}.get(
        density, all(varies)
    )
    if not has_enough_variation:
        raise InputError(f"The density {density!r} needs scores that vary within a class. {advice}")

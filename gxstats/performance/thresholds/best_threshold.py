"""The best cut of a score, by a criterion on its ROC curve."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gxstats.core import checks
from gxstats.core.errors import InputError
from gxstats.core.types import Ints, Label, Values
from gxstats.performance.inputs import ScoredSamples, align_scores
from gxstats.performance.roc.axes import ROC_AXES
from gxstats.performance.roc.coordinates import tabulate_coordinates
from gxstats.performance.thresholds import criteria, evaluation
from gxstats.performance.thresholds.confidence_limits import (
    compute_quantile_limits,
    compute_slope_limits,
)
from gxstats.performance.thresholds.evaluation import Costs, DecisionRule, ThresholdResult
from gxstats.stats.two_proportions import Limits

_METHODS = {
    "youden": ("the greatest Youden index", criteria.make_min_cost_criterion),
    "closest_topleft": (
        "the point closest to the top-left corner",
        criteria.make_top_left_criterion,
    ),
}
_CONSTRAINED_CRITERIA = {
    "sensitivity": criteria.make_min_sensitivity_criterion,
    "specificity": criteria.make_min_specificity_criterion,
}


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class BestThreshold(ThresholdResult):
    """The best cut by a criterion."""

    best_cuts: Ints

    def optima(self) -> pd.DataFrame:
        """Every cut that is equally good, with its rates and counts. The first was chosen."""
        curve = self.marker.curve
        thresholds = [curve.round_threshold(t) for t in curve.get_threshold(self.best_cuts)]
        user_thresholds = self.marker.to_user_scale(np.array(thresholds))
        table = tabulate_coordinates(self.marker, "threshold", user_thresholds, interpolate=False)
        return table.drop(columns="interpolated")


def best_threshold(
    truth: Values,
    score: Values = None,
    *,
    method: str | None = None,
    min_sensitivity: float | None = None,
    min_specificity: float | None = None,
    prior: float = 0.5,
    cost_fn: float = 1,
    cost_fp: float = 1,
    data: pd.DataFrame | None = None,
    positive: Label | None = None,
    negative: Label | None = None,
    direction: str = "higher",
    patient: Values = None,
    conf_level: float = 0.95,
    n_boot: int | None = None,
    seed: int = 0,
) -> BestThreshold:
    r"""The best cut of a score, with its apparent and its out-of-bag performance.

    Parameters
    ----------
    truth, score, data, positive, negative, direction, patient, conf_level
        As in :func:`roc`.
    method
        ``youden``, the default, or ``closest_topleft``.
    min_sensitivity, min_specificity
        In place of a method: the best cut among those with at least this value.
    prior, cost_fn, cost_fp
        These weight the two methods, and set the expected cost.
    n_boot, seed
        As in :func:`bayes_threshold`.

    Notes
    -----
    With :math:`r = (1 - \pi) c_{FP} / (\pi c_{FN})`, which is 1 by default, ``youden`` maximises
    :math:`Se + r\,Sp` and ``closest_topleft`` minimises :math:`(1 - Se)^2 + r (1 - Sp)^2`. The
    threshold is the midpoint of two neighbouring scores. Of equally good cuts the most sensitive is
    taken, with a note, and :meth:`BestThreshold.optima` lists them all.

    The R counterparts are ``pROC::coords(x = "best")`` and ``cutpointr``.

    Examples
    --------
    >>> best = best_threshold([0, 0, 0, 0, 1, 1, 1, 1], [1, 2, 3, 6, 4, 5, 7, 8])
    >>> str(best.region), best["specificity"].estimate
    ('score >= 3.5', 0.75)
    """
    costs = Costs.from_arguments(prior, cost_fn, cost_fp)
    conf_level = checks.check_fraction("conf_level", conf_level)
    minimums = {"sensitivity": min_sensitivity, "specificity": min_specificity}
    constraints = {
        constrained_rate: minimum
        for constrained_rate, minimum in minimums.items()
        if minimum is not None
    }
    if len(constraints) + (method is not None) > 1:
        raise InputError("Give only one of method=, min_sensitivity= and min_specificity=.")
    marker = align_scores(
        truth,
        score,
        data=data,
        positive=positive,
        negative=negative,
        direction=direction,
        patient=patient,
    )
    constraint = next(iter(constraints.items()), None)
    return fit_best_threshold(
        marker, costs, conf_level, method=method, constraint=constraint, n_boot=n_boot, seed=seed
    )


def fit_best_threshold(
    marker: ScoredSamples,
    costs: Costs,
    conf_level: float,
    *,
    method: str | None = None,
    constraint: tuple[str, float] | None = None,
    n_boot: int | None = None,
    seed: int,
) -> BestThreshold:
    """:func:`best_threshold` of aligned scores. ``constraint`` is a rate and its minimum."""
    draws = evaluation.resolve_bootstrap_config(marker, n_boot, seed)
    if constraint:
        description, criterion, rule = _fit_constrained_rule(marker, *constraint, conf_level)
    else:
        description, criterion, rule = _fit_weighted_rule(
            marker, method or "youden", costs.odds, conf_level
        )
    resampled = (
        evaluation.evaluate_out_of_bag(marker, evaluation.make_rule_fitter([criterion]), draws)[0]
        if draws
        else None
    )
    fields = evaluation.build_rule_fields(marker, rule, costs, resampled, conf_level)
    return BestThreshold(
        title="Best threshold",
        details=(
            *marker.format_details(),
            f"criterion: {description}",
            f"prior {costs.prior:g}; {costs.describe()}",
            *([draws.describe()] if draws else []),
            f"called positive: {fields['region'].format_rule(marker.format_cutoff)}",
        ),
        best_cuts=np.flatnonzero(criterion(marker.curve)),
        **fields,
    )


def _fit_constrained_rule(
    marker: ScoredSamples, constrained_rate: str, minimum: float, conf_level: float
) -> tuple[str, criteria.Criterion, DecisionRule]:
    minimum = checks.check_fraction(f"min_{constrained_rate}", minimum, inclusive=True)
    criterion = _CONSTRAINED_CRITERIA[constrained_rate](minimum)
    axis = ROC_AXES[constrained_rate]
    limits = compute_quantile_limits(marker, axis, minimum, conf_level)
    description = f"the best {axis.free_name} with a {axis.name} of at least {minimum:g}"
    return (
        description,
        criterion,
        evaluation.fit_empirical_rule(marker.curve, criterion, lambda _: limits),
    )


def _fit_weighted_rule(
    marker: ScoredSamples, method: str, weight: float, conf_level: float
) -> tuple[str, criteria.Criterion, DecisionRule]:
    description, make_criterion = _METHODS[checks.check_choice("method", method, _METHODS)]
    curve, criterion = marker.curve, make_criterion(weight)

    def compute_limits(cut: int) -> Limits:
        slope = weight
        if method == "closest_topleft":  # slope of the distance contour; 0.5 keeps it finite
            fpf = (curve.n_negative - curve.tn[cut] + 0.5) / curve.n_negative
            slope *= fpf / ((curve.fn[cut] + 0.5) / curve.n_positive)
        return compute_slope_limits(marker, cut, slope, conf_level)

    description += "" if weight == 1 else ", weighted by prior and costs"
    return description, criterion, evaluation.fit_empirical_rule(curve, criterion, compute_limits)

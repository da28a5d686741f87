"""Bayes thresholds: the cut-off that minimizes expected cost under a given prior."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special
lazy from matplotlib.axes import Axes

from gxstats.core import checks, text
from gxstats.core.columns import as_column, as_numbers
from gxstats.core.notes import Note, deduplicate_notes
from gxstats.core.result import Estimate, Result
from gxstats.core.types import Label, Values
from gxstats.performance.bayes.rules import DENSITIES, EmpiricalBayes, ModelBayes
from gxstats.performance.estimate_rows import build_interval_row
from gxstats.performance.inputs import ScoredSamples, check_number_list
from gxstats.performance.predictive_values import compute_ppv_npv
from gxstats.performance.survival_inputs import align_scores_at_horizon
from gxstats.performance.thresholds import evaluation
from gxstats.performance.thresholds.decision_region import Region
from gxstats.performance.thresholds.evaluation import Costs, ThresholdResult
from gxstats.plots import thresholds as plots
from gxstats.plots.roc import select_spaced_indices

_OUT_OF_BAG_DETAIL = "sensitivity and specificity are out of bag, with apparent values in brackets"
_DEFAULT_PRIORS = (0.001, 0.01, 0.05, 0.1, 0.25, 0.5, 0.75)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class BayesThreshold(ThresholdResult):
    """Bayes' rule under one prior."""

    model: EmpiricalBayes | ModelBayes

    @property
    def prior(self) -> float:
        return self.costs.prior

    def posterior(self, scores: Values) -> Values:
        """The probability of the positive class at each score, under this result's prior.

        With the ``empirical`` density it is a step function, which reaches 0 or 1 where only one
        class was seen.
        """
        values = as_numbers("scores", as_column("scores", scores if np.ndim(scores) else [scores]))
        log_odds = self.model.compute_log_ratio(self.marker.sign * values) + special.logit(
            self.prior
        )
        risks = np.where(np.isnan(values), np.nan, special.expit(log_odds))
        if isinstance(scores, pd.Series):
            return pd.Series(risks, index=scores.index, name="posterior")
        return risks if np.ndim(scores) else float(risks[0])

    def plot_posterior(self, ax: Axes | None = None) -> Axes:
        """The posterior probability against the score. Plot several priors on the same axes."""
        scores = self.marker.to_user_scale(self.marker.curve.levels)
        scores = np.sort(scores[np.isfinite(scores)])
        grid = np.interp(np.linspace(0, len(scores) - 1, 1000), np.arange(len(scores)), scores)
        decision_probability = self.costs.cost_fp / (self.costs.cost_fp + self.costs.cost_fn)
        label = f"prior {self.prior:g}"
        return plots.plot_posterior_curve(
            ax, grid, self.posterior(grid), decision_probability, self.marker.name, label
        )


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class BayesThresholds(Result):
    """Bayes' rule under several priors. ``results`` has a :class:`BayesThreshold` for each."""

    results: tuple[BayesThreshold, ...]

    def format_row_label(self, estimate: Estimate) -> str:
        return f"prior {estimate.extra['prior']:g}: {evaluation.format_rule_row_label(estimate)}"

    def table(self) -> pd.DataFrame:
        """One row for each prior."""
        return pd.DataFrame(
            {
                "prior": result.prior,
                "rule": str(result.region),
                "threshold": result.threshold,
                "conf_low": result["threshold"].conf_low,
                "conf_high": result["threshold"].conf_high,
            }
            | {row.term: row.estimate for row in result.estimates[1:]}
            for result in self.results
        )

    def display(self, digits: int = 4, most: int | None = None) -> pd.DataFrame:
        """One row of text for each prior, with the apparent rates in brackets."""

        def format_row(result: BayesThreshold) -> dict[str, str]:
            def format_with_apparent(term: str) -> str:
                out_of_bag, apparent = (result[name].estimate for name in (f"{term}_oob", term))
                if math.isnan(out_of_bag):
                    return f"{text.format_number(apparent, digits - 1)}, apparent"
                return (
                    f"{text.format_number(out_of_bag, digits - 1)} "
                    f"({text.format_number(apparent, digits - 1)})"
                )

            def format_with_interval(row: Estimate) -> str:
                value, limits = (
                    text.format_number(row.estimate, digits - 1),
                    row.interval_text(digits - 1),
                )
                return f"{value} ({limits})" if limits else value

            cut = result["threshold"]
            return {
                "prior": f"{result.prior:g}",
                "called positive": result.format_rule(),
                f"{text.format_percent(cut.conf_level)} CI": cut.interval_text(digits),
                "sensitivity": format_with_apparent("sensitivity"),
                "specificity": format_with_apparent("specificity"),
                "PPV": format_with_interval(result["ppv"]),
                "NPV": format_with_interval(result["npv"]),
            }

        return pd.DataFrame([format_row(result) for result in self.results])

    def _format_omitted_row_count(self) -> str:
        return ""

    def plot(self, ax: Axes | None = None) -> Axes:
        """The threshold and its interval against the prior."""
        marker = self.results[0].marker
        scores = marker.to_user_scale(
            marker.scores[select_spaced_indices(len(marker.scores), 100_000)]
        )
        table = self.table().assign(kind=[result.region.kind for result in self.results])
        return plots.plot_threshold_by_prior(ax, table, scores[np.isfinite(scores)], marker.name)

    def plot_rates(self, ax: Axes | None = None) -> Axes:
        """Sensitivity and specificity against the prior, out of bag and apparent."""
        return plots.plot_rates_by_prior(ax, self.table())


def bayes_threshold(
    truth: Values,
    score: Values = None,
    *,
    prior: float,
    horizon: float | None = None,
    data: pd.DataFrame | None = None,
    positive: Label | None = None,
    negative: Label | None = None,
    direction: str = "higher",
    cost_fn: float = 1,
    cost_fp: float = 1,
    density: str = "empirical",
    patient: Values = None,
    conf_level: float = 0.95,
    n_boot: int | None = None,
    seed: int = 0,
) -> BayesThreshold:
    r"""The rule with the least expected cost, in a population with this prior.

    Parameters
    ----------
    truth, score, horizon, data, positive, negative, direction, patient, conf_level
        As in :func:`roc`.
    prior
        The prevalence where the test will be used. The sample prevalence is not used. With a
        ``horizon``, it is the risk of an event by then.
    cost_fn, cost_fp
        The costs of a false negative and of a false positive.
    density
        The model for the scores of each class. ``empirical`` assumes only that the risk rises with
        the score. ``normal`` pools the variance, ``normal_unequal`` does not, ``kde`` takes
        Gaussian kernels, and ``logistic`` a log-likelihood ratio that is linear in the score.
    n_boot, seed
        The bootstrap for the threshold's interval and for out-of-bag performance. The default is
        1,000 resamples, falling to 50 between 20,000 and 400,000 samples; 0 skips it.

    Returns
    -------
    BayesThreshold
        With the terms ``threshold``; ``sensitivity``, ``specificity`` and ``expected_cost``, which
        are apparent; the same three ending in ``_oob``; and ``ppv`` and ``npv`` at the prior.

    Notes
    -----
    Bayes' rule calls positive where :math:`f_1(s)\,\pi\,c_{FN} \ge f_0(s)\,(1 - \pi)\,c_{FP}`. For
    normal classes with one variance that is
    :math:`s \ge \frac{\mu_0 + \mu_1}{2} + \frac{\sigma^2}{\mu_1 - \mu_0}
    \log\frac{(1 - \pi) c_{FP}}{\pi c_{FN}}`.

    The positive region can be empty or contain every score; with a density model it can also be
    two-sided or reversed. Then ``threshold`` is NaN, and ``region`` is the rule.

    The second cut of ``normal_unequal`` is dropped where it lies beyond every score and all but a
    millionth of both fitted classes.

    The interval for an ``empirical`` threshold joins the bootstrap's with every cut that a
    likelihood-ratio test does not reject; it is open-ended where the data cannot bound the cut. A
    density model's interval assumes that the model is correct.

    ``empirical`` is ``pROC::coords(x = "best", best.weights = c(cost, prior))``.

    Examples
    --------
    >>> truth, score = [0, 0, 0, 0, 1, 1, 1, 1], [1, 2, 3, 6, 4, 5, 7, 8]
    >>> [bayes_threshold(truth, score, prior=prior).threshold for prior in (0.1, 0.5)]
    [6.5, 3.5]
    """
    return bayes_thresholds(
        truth,
        score,
        priors=[checks.check_fraction("prior", prior)],
        horizon=horizon,
        data=data,
        positive=positive,
        negative=negative,
        direction=direction,
        cost_fn=cost_fn,
        cost_fp=cost_fp,
        density=density,
        patient=patient,
        conf_level=conf_level,
        n_boot=n_boot,
        seed=seed,
    ).results[0]


def bayes_thresholds(
    truth: Values,
    score: Values = None,
    *,
    priors: Sequence[float] = _DEFAULT_PRIORS,
    horizon: float | None = None,
    data: pd.DataFrame | None = None,
    positive: Label | None = None,
    negative: Label | None = None,
    direction: str = "higher",
    cost_fn: float = 1,
    cost_fp: float = 1,
    density: str = "empirical",
    patient: Values = None,
    conf_level: float = 0.95,
    n_boot: int | None = None,
    seed: int = 0,
) -> BayesThresholds:
    """Bayes' rule for one score under several priors, from screening to confirmation.

    The arguments are those of :func:`bayes_threshold`. All the priors share one set of resamples,
    and each gets the result that it would get alone.

    Examples
    --------
    >>> truth, score = [0, 0, 0, 0, 1, 1, 1, 1], [1, 2, 3, 6, 4, 5, 7, 8]
    >>> bayes_thresholds(truth, score, priors=[0.1, 0.5]).table()["rule"].tolist()
    ['score >= 6.5', 'score >= 3.5']
    """
    costs = [
        Costs.from_arguments(p, cost_fn, cost_fp)
        for p in check_number_list("prior", priors, checks.check_fraction)
    ]
    checks.check_choice("density", density, DENSITIES)
    conf_level = checks.check_fraction("conf_level", conf_level)
    marker = align_scores_at_horizon(
        truth,
        score,
        horizon=horizon,
        data=data,
        positive=positive,
        negative=negative,
        direction=direction,
        patient=patient,
    )
    return fit_bayes_thresholds(marker, costs, density, conf_level, n_boot=n_boot, seed=seed)


def fit_bayes_thresholds(
    marker: ScoredSamples,
    costs: Sequence[Costs],
    density: str,
    conf_level: float,
    *,
    n_boot: int | None = None,
    seed: int,
) -> BayesThresholds:
    """:func:`bayes_thresholds` of aligned scores, with the ``costs`` at each prior."""
    draws = evaluation.resolve_bootstrap_config(marker, n_boot, seed)
    model = EmpiricalBayes(marker) if density == "empirical" else ModelBayes(marker, density)
    rules = [model.fit_rule(prior_costs, conf_level) for prior_costs in costs]
    resampled: Sequence[evaluation.OutOfBagPerformance | None] = [None] * len(costs)
    if draws:
        resampled = evaluation.evaluate_out_of_bag(
            marker, model.make_rule_fitter(costs, [rule.threshold for rule in rules]), draws
        )
    details = (
        *marker.format_details(),
        f"densities: {DENSITIES[density]}",
        costs[0].describe(),
        *([draws.describe()] if draws else []),
    )

    results = []
    for prior_costs, rule, oob in zip(costs, rules, resampled, strict=True):
        fields = evaluation.build_rule_fields(marker, rule, prior_costs, oob, conf_level)
        fields["estimates"] += _build_predictive_rows(
            fields["estimates"], prior_costs, resampled=bool(oob)
        )
        rule_text = fields["region"].format_rule(marker.format_cutoff)
        fields["notes"] += tuple(_build_region_notes(rule.region, rule_text, prior_costs.prior))
        rule_detail = f"called positive at the prior {prior_costs.prior:g}: {rule_text}"
        results.append(
            BayesThreshold(
                title="Bayes threshold", details=(*details, rule_detail), model=model, **fields
            )
        )
    return BayesThresholds(
        title="Bayes thresholds across priors",
        details=(
            *details,
            *([_OUT_OF_BAG_DETAIL] if draws else []),
        ),
        estimates=[row for result in results for row in result.estimates],
        notes=deduplicate_notes(*(result.notes for result in results)),
        results=tuple(results),
    )


def _build_predictive_rows(
    rows: Sequence[Estimate], costs: Costs, *, resampled: bool
) -> list[Estimate]:
    """Estimate PPV and NPV at the prior; each is NaN if no sample received that call.

    Both are increasing in sensitivity and specificity, so the limits of those rates give theirs.
    """
    by_term = {row.term: row for row in rows}
    sensitivity, specificity = (
        np.array([row.estimate, by_term[f"{row.term}_oob"].estimate, row.conf_low, row.conf_high])
        for row in (by_term["sensitivity"], by_term["specificity"])
    )
    method = "out-of-bag, at the prior" if resampled else "apparent, at the prior"
    result = []
    for term, values in zip(
        ("ppv", "npv"), compute_ppv_npv(sensitivity, 1 - specificity, costs.prior), strict=True
    ):
        apparent, out_of_bag, low, high = values.tolist()
        estimate = out_of_bag if resampled and not math.isnan(apparent) else apparent
        limits = (np.minimum(low, estimate), np.maximum(high, estimate))
        row = build_interval_row(term, estimate, limits, by_term["threshold"].conf_level, method)
        result.append(evaluation.add_rule_columns(row, costs))
    return result


def _build_region_notes(oriented_region: Region, rule_text: str, prior: float) -> list[Note]:
    prefix = f"At the prior {prior:g}"
    if oriented_region.kind in ("everything", "nothing"):
        subjects = "everybody" if oriented_region.kind == "everything" else "nobody"
        message = (
            f"{prefix} it costs least to call {subjects} positive: the score changes no decision."
        )
        return [Note("no_useful_threshold", message)]
    if oriented_region.kind == "below":
        message = f"{prefix} the region, {rule_text}, runs against the score's declared direction."
        return [Note("region_reversed", message)]
    if oriented_region.kind != "above":
        return [
            Note(
                "region_not_one_cut",
                f"{prefix} the region is not one cut, so no threshold is given.",
            )
        ]
    return []

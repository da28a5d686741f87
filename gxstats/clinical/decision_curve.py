"""Decision curves: the net benefit of acting on a test."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from gxstats.clinical.probabilities import to_probabilities
from gxstats.clinical.survival.predicted_risks import estimate_horizon_net_benefit
from gxstats.core import checks, text
from gxstats.core.alignment import LabelledSamples, align_with_outcome
from gxstats.core.errors import InputError
from gxstats.core.formula import resolve_truth_and_scores
from gxstats.core.notes import Note
from gxstats.core.result import Estimate, Result
from gxstats.core.survival_outcome import SurvivalSamples, align_with_survival, is_horizon_analysis
from gxstats.core.types import Bools, Floats, Label, Values
from gxstats.performance.survival_inputs import build_horizon_notes, format_horizon_details
from gxstats.plots.risks import plot_decision_curves
from gxstats.stats.censoring import HorizonWeights
from gxstats.stats.intervals import compute_proportion_limits

DEFAULT_THRESHOLDS = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5)
MAX_THRESHOLDS = 10_000


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class DecisionCurve(Result):
    """Net benefit. ``curves`` has a row for each of ``models``, over the thresholds of ``grid``."""

    models: tuple[str, ...]
    prevalence: float
    grid: Floats
    curves: Floats

    def format_row_label(self, estimate: Estimate) -> str:
        model = f"{estimate.extra['model']}: " if len(self.models) > 1 else ""
        return f"{model}net benefit at {text.format_percent(estimate.extra['threshold'])}"

    def display(self, digits: int = 4, most: int | None = None) -> pd.DataFrame:
        """The rows as text, beside treating everybody."""
        rows = self.estimates[:most]
        table = super().display(digits, most).drop(columns="method")
        table["treat all"] = [text.format_number(row.extra["treat_all"], digits) for row in rows]
        avoided = [f"{100 * row.extra['interventions_avoided'] + 0.0:z.1f}" for row in rows]
        return table.assign(**{"interventions avoided per 100": avoided})

    def plot(self, ax: Axes | None = None) -> Axes:
        """Net benefit against the threshold, with treating all and treating none."""
        curves = dict(zip(self.models, self.curves, strict=True))
        return plot_decision_curves(
            ax, self.grid, curves, _compute_treat_all_benefit(self.prevalence, self.grid)
        )


def decision_curve(
    truth: Values,
    risk: Values = None,
    *,
    horizon: float | None = None,
    positive: Label | None = None,
    negative: Label | None = None,
    thresholds: Values = None,
    prevalence: float | None = None,
    harm: float = 0,
    conf_level: float = 0.95,
    data: pd.DataFrame | None = None,
) -> DecisionCurve:
    r"""Net benefit of treating those whose risk reaches a threshold.

    Parameters
    ----------
    truth, horizon, positive, negative, conf_level, data
        As for :func:`calibration`.
    risk
        Predicted probabilities, or 0/1 calls. A table or a dict gives several curves, on the
        patients who have all of them.
    thresholds
        Risks at which treatment becomes worthwhile. By default 5%, and 10% to 50% in tens.
    prevalence
        The prevalence where the test will be used. Needed for case-control samples; the default
        is the sample's own.
    harm
        The cost of the test itself, in true positives per patient.

    Returns
    -------
    DecisionCurve
        Term ``net_benefit``, with columns ``model``, ``threshold``, ``treat_all`` and
        ``interventions_avoided`` (per patient, against treating all).

    Notes
    -----
    With :math:`\pi` the prevalence and treatment when ``risk >= t``, net benefit is
    :math:`\pi\,TPF - (1 - \pi)\,FPF\,t/(1 - t) - \text{harm}`, as in R's ``dcurves::dca``. The
    interval joins the Wilson limits of the two terms by the method of variance estimates recovery.
    With a ``horizon``, the true positives are the treated patients times their Kaplan-Meier risk.

    Examples
    --------
    >>> result = decision_curve([0, 0, 1, 1], [0.1, 0.6, 0.7, 0.9], thresholds=[0.5])
    >>> result["net_benefit"].estimate
    0.25
    """
    conf_level = checks.check_fraction("conf_level", conf_level)
    harm = checks.check_fraction("harm", harm, inclusive=True)
    stated_prevalence = (
        None if prevalence is None else checks.check_fraction("prevalence", prevalence)
    )
    truth, risks = resolve_truth_and_scores(truth, risk, data)
    inputs = {f"risk {name!r}": values for name, values in risks.items()}
    class_options = {"positive": positive, "negative": negative, "prevalence": prevalence}
    samples = (
        align_with_survival(truth, inputs)
        if is_horizon_analysis(truth, horizon, **class_options)
        else align_with_outcome(truth, inputs, positive=positive, negative=negative)
    )
    keys = dict(zip(risks, inputs, strict=True))
    return build_decision_curve(
        samples,
        keys,
        stated_prevalence,
        conf_level,
        thresholds=thresholds,
        harm=harm,
        horizon=horizon,
    )


def build_decision_curve(
    samples: LabelledSamples | SurvivalSamples,
    keys: dict[str, str],
    stated_prevalence: float | None,
    conf_level: float,
    *,
    thresholds: Values = None,
    harm: float = 0,
    horizon: float | None = None,
) -> DecisionCurve:
    """:func:`decision_curve` of aligned, complete samples. ``keys`` has each model's column."""
    cuts = _check_thresholds(DEFAULT_THRESHOLDS if thresholds is None else thresholds)
    notes = samples.notes
    estimate: Callable[..., Any]
    if isinstance(samples, SurvivalSamples):
        outcome, horizon = samples.outcome, samples.outcome.check_horizon(horizon)
        status = HorizonWeights.from_follow_up(outcome.follow_up, horizon)
        estimate = partial(estimate_horizon_net_benefit, outcome.follow_up, horizon=horizon)
        prevalence, details = status.risk, format_horizon_details(outcome, horizon, status)
        basis, method = f"overall risk {100 * prevalence:.3g}%", "Kaplan-Meier, MOVER"
        notes += build_horizon_notes(status)
    else:
        y = samples.is_positive
        estimate = partial(_estimate_net_benefit, y, stated_prevalence=stated_prevalence)
        prevalence, details = stated_prevalence or float(y.mean()), (samples.describe(),)
        source = "as stated" if stated_prevalence else "the sample's own, which suits a cohort only"
        basis, method = f"prevalence {100 * prevalence:.3g}%, {source}", "Wilson, MOVER"

    is_range = thresholds is not None and len(cuts) > 1
    grid = np.linspace(cuts.min() if is_range else cuts.min() / 50, cuts.max(), 201)
    rows, curves = [], []
    for name, key in keys.items():
        values = to_probabilities(name, samples.columns[key])
        benefit, low, high = estimate(values, np.append(cuts, grid), conf_level=conf_level)
        curves.append(benefit[len(cuts) :] - harm)
        for t, *limits in zip(cuts.tolist(), benefit - harm, low - harm, high - harm, strict=False):
            rows.append(_build_row(name, t, prevalence, conf_level, method, *map(float, limits)))
    if any(math.isnan(row.estimate) for row in rows):
        message = (
            "Net benefit is undefined at the thresholds where no treated patient is followed to "
            "the horizon."
        )
        notes += (Note("undefined_estimate", message),)
    return DecisionCurve(
        title="Decision curve",
        details=(
            *details,
            f"treat when risk >= threshold; {basis}"
            + (f"; harm of testing {harm:g}" if harm else ""),
        ),
        estimates=rows,
        notes=notes,
        models=tuple(keys),
        prevalence=prevalence,
        grid=grid,
        curves=np.array(curves),
    )


def _check_thresholds(thresholds: Values) -> Floats:
    values = np.atleast_1d(thresholds).tolist()
    if not 0 < len(values) <= MAX_THRESHOLDS:
        raise InputError(f"Give 1 to {MAX_THRESHOLDS:,} thresholds, not {len(values):,}.")
    return np.array([checks.check_fraction("Each threshold", value) for value in values])


def _compute_treat_all_benefit(prevalence: float, threshold: Floats) -> Floats:
    return prevalence - (1 - prevalence) * threshold / (1 - threshold)


def _estimate_net_benefit(
    y: Bools, risk: Floats, thresholds: Floats, stated_prevalence: float | None, conf_level: float
) -> tuple[Floats, Floats, Floats]:
    """Return net benefit and its limits. In a cohort, the TP and FP counts are correlated."""
    classes = np.sort(risk[y]), np.sort(risk[~y])
    tp, fp = (len(risks) - np.searchsorted(risks, thresholds) for risks in classes)
    odds = thresholds / (1 - thresholds)
    if stated_prevalence is None:
        sizes, tp_weight, fp_weight = (len(y), len(y)), 1.0, odds
        correlation = np.sqrt(tp * fp / ((len(y) - tp) * (len(y) - fp)))
    else:
        sizes, tp_weight, fp_weight = (
            (len(classes[0]), len(classes[1])),
            stated_prevalence,
            (1 - stated_prevalence) * odds,
        )
        correlation = np.zeros(len(odds))
    tp_term, fp_term = tp_weight * tp / sizes[0], fp_weight * fp / sizes[1]
    tp_low, tp_high = tp_weight * np.array(
        compute_proportion_limits(tp, sizes[0], "wilson", conf_level)
    )
    fp_low, fp_high = fp_weight * np.array(
        compute_proportion_limits(fp, sizes[1], "wilson", conf_level)
    )

    def combine_margins(a: Floats, b: Floats) -> Floats:
        return np.sqrt(a**2 + b**2 + 2 * correlation * a * b)

    benefit = tp_term - fp_term
    lower_margin, upper_margin = (
        combine_margins(tp_term - tp_low, fp_high - fp_term),
        combine_margins(tp_high - tp_term, fp_term - fp_low),
    )
    return benefit, benefit - lower_margin, benefit + upper_margin


def _build_row(
    model: str, threshold: float, prevalence: float, conf_level: float, method: str,
    benefit: float, low: float, high: float,
) -> Estimate:  # fmt: skip
    treat_all = float(_compute_treat_all_benefit(prevalence, np.array(threshold)))
    extra = {
        "model": model,
        "threshold": threshold,
        "treat_all": treat_all,
        "interventions_avoided": (benefit - treat_all) * (1 - threshold) / threshold,
    }
    return Estimate(
        "net_benefit", benefit, math.nan, low, high, conf_level, method=method, extra=extra
    )

"""Cox regression, with its check of proportional hazards."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from gxstats.clinical.survival.absolute_risk import BaselineHazard, estimate_baseline_hazards
from gxstats.clinical.survival.partial_likelihood import TIES, PartialLikelihood
from gxstats.core import checks, text
from gxstats.core.alignment import AlignedSamples, align_samples
from gxstats.core.errors import InputError, create_unknown_name_error, format_truncated_list
from gxstats.core.follow_up import FollowUp
from gxstats.core.formula import resolve_column
from gxstats.core.labels import EncodedLabels, encode_labels
from gxstats.core.notes import Note
from gxstats.core.result import Estimate, Result
from gxstats.core.survival_outcome import align_follow_up, resolve_event_and_predictor
from gxstats.core.types import Floats, Ints, Label, Values
from gxstats.performance.estimate_rows import add_missing_columns, plot_ratios
from gxstats.plots.survival import plot_schoenfeld_residuals
from gxstats.stats.design_matrix import (
    DesignMatrix,
    build_design_matrix,
    build_fit_notes,
    collect_covariates,
    to_finite_numbers,
)
from gxstats.stats.likelihood import LikelihoodFit, build_chi_square_row, run_likelihood_ratio_test
from gxstats.stats.lowess import smooth_lowess

NO_EVENTS_NOTE = Note(
    "no_events", "No patient had the event, so there is no test and no hazard ratio."
)
_TEST_LABELS = {
    "likelihood_ratio": "likelihood-ratio test",
    "wald": "Wald test",
    "score": "score test",
}


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Cox(Result):
    """A Cox model. ``coef`` and ``std_error`` are log hazard ratios, in the order of ``labels``."""

    n: int
    n_events: int
    labels: tuple[str, ...]
    coef: Floats
    std_error: Floats
    loglik: float
    loglik_null: float
    event_times: Floats
    scaled_residuals: Floats
    conf_level: float
    sources: tuple[str, ...]
    strata: EncodedLabels | None
    #: One for each stratum; empty if a coefficient is infinite.
    baselines: tuple[BaselineHazard, ...]
    #: For each categorical covariate: its levels, and a row of indicators for each level.
    factors: Mapping[str, tuple[EncodedLabels, Floats]] = field(default_factory=dict)

    @property
    def hazard_ratios(self) -> list[Estimate]:
        return [row for row in self.estimates if row.term == "hazard_ratio"]

    def residuals(self) -> pd.DataFrame:
        """Scaled Schoenfeld residuals, a row per event, as the ``y`` of R's ``cox.zph``."""
        time = pd.Index(self.event_times, name="time")
        return pd.DataFrame(self.scaled_residuals, time, list(self.labels))

    def baseline_hazard(self) -> pd.DataFrame:
        """The cumulative hazard at each event time, for covariates of 0 and reference levels.

        This is R's ``basehaz(centered=FALSE)``. A stratified model has a column ``stratum``.
        """
        tables = []
        for baseline in self._require_baselines():
            times = np.unique(baseline.event_times)
            hazard = baseline.compute_cumulative_hazard(times, np.zeros(len(self.labels)))
            tables.append(pd.DataFrame({"time": times, "cumulative_hazard": hazard}))
        if self.strata is not None:
            levels = self.strata.levels
            tables = [t.assign(stratum=level) for t, level in zip(tables, levels, strict=True)]
        return pd.concat(tables, ignore_index=True)

    def predict_risk(
        self, covariates: Values, *, horizon: float, strata: Values = None
    ) -> pd.DataFrame:
        """The risk of an event by ``horizon``, a row for each patient of ``covariates``.

        Parameters
        ----------
        covariates
            A table or a dict with the model's covariates, by name.
        horizon
            A time within follow-up.
        strata
            For a stratified model: each patient's stratum, or its column in ``covariates``.

        Returns
        -------
        DataFrame
            ``risk``, ``std_error``, ``conf_low`` and ``conf_high``, as from R's ``survfit`` with
            log-log limits. They are NaN for a patient with a missing covariate.
        """
        horizon, baselines = checks.check_positive("horizon", horizon), self._require_baselines()
        if (strata is None) != (self.strata is None):
            raise InputError("Give strata= if and only if the model is stratified.")
        table = covariates if isinstance(covariates, pd.DataFrame) else None
        columns = table if table is not None else covariates
        if not hasattr(columns, "keys") or isinstance(columns, pd.Series):
            columns = {self.sources[0]: covariates}
        columns = {str(name): values for name, values in columns.items()}
        for name in dict.fromkeys(self.sources):
            if name not in columns:
                raise create_unknown_name_error("column", name, columns)
        inputs = {f"covariate {name}": columns[name] for name in dict.fromkeys(self.sources)}
        samples = align_samples(inputs | {"strata": resolve_column(strata, table)})
        values = np.hstack(
            [
                self._encode(n, samples.columns[f"covariate {n}"])
                for n in dict.fromkeys(self.sources)
            ]
        )
        codes = (
            np.zeros(len(values))
            if self.strata is None
            else _find_level_codes("strata", samples.columns["strata"], self.strata)
        )
        result = np.full((len(values), 4), np.nan)
        for code, baseline in enumerate(baselines):
            rows = codes == code
            if rows.any() and horizon > baseline.last_time:
                scope = (
                    "" if self.strata is None else f" in the stratum {self.strata.levels[code]!r}"
                )
                raise InputError(
                    f"The horizon {horizon:g} is beyond follow-up, which ends at "
                    f"{baseline.last_time:g}{scope}. Give an earlier horizon."
                )
            result[rows] = baseline.estimate_risk(horizon, values[rows], self.conf_level).T
        return pd.DataFrame(result, samples.ids, ["risk", "std_error", "conf_low", "conf_high"])

    def _encode(self, name: str, column: pd.Series) -> Floats:
        if name not in self.factors:
            return to_finite_numbers(name, column)[:, None]
        levels, indicators = self.factors[name]
        codes = _find_level_codes(name, column, levels)
        return np.where(codes[:, None] < 0, np.nan, indicators[codes])

    def _require_baselines(self) -> tuple[BaselineHazard, ...]:
        if not self.baselines:
            raise InputError("The model has an infinite coefficient, so it gives no absolute risk.")
        return self.baselines

    def format_row_label(self, estimate: Estimate) -> str:
        if estimate.term in _TEST_LABELS:
            return _TEST_LABELS[estimate.term]
        return f"{text.format_term(estimate.term)}, {estimate.extra['covariate'] or 'all together'}"

    def plot(self, ax: Axes | None = None) -> Axes:
        """The hazard ratios as a forest plot."""
        return plot_ratios(ax, self.labels, self.hazard_ratios, "Hazard ratio")

    def plot_residuals(self, ax: Axes | None = None, *, covariate: str | None = None) -> Axes:
        """A coefficient (the first by default) over time: flat under proportional hazards."""
        covariate = self.labels[0] if covariate is None else covariate
        if covariate not in self.labels:
            raise create_unknown_name_error("coefficient", covariate, self.labels)
        column = self.labels.index(covariate)
        if math.isnan(self.coef[column]):
            raise InputError(f"{covariate!r} has no estimate, and so no residuals to plot.")
        residuals = self.scaled_residuals[:, column]
        trend = smooth_lowess(self.event_times, residuals)
        coef = self.coef[column]
        return plot_schoenfeld_residuals(ax, self.event_times, residuals, trend, coef, covariate)


def cox(
    time: Values,
    event: Values = None,
    covariates: Values = None,
    *,
    strata: Values = None,
    event_value: Label | None = None,
    reference: Mapping[str, Label] | None = None,
    ties: str = "efron",
    conf_level: float = 0.95,
    data: pd.DataFrame | None = None,
) -> Cox:
    r"""Fit Cox's proportional-hazards model, and check its assumption.

    Parameters
    ----------
    time, event, event_value
        As for :func:`kaplan_meier`.
    covariates
        A column, a table, a dict of columns, or names in ``data``. Numbers enter as they are;
        labels as indicators against their first level.
    strata
        Each patient's stratum, such as the site. Each stratum has a baseline hazard of its own.
    reference
        The level to compare with, by covariate. Naming one for numbers makes them labels.
    ties : {"efron", "breslow"}
        The approximation for tied event times.
    conf_level, data
        As for :func:`kaplan_meier`.

    Returns
    -------
    Cox
        Terms ``hazard_ratio`` (a row per coefficient, with ``std_error`` on the log scale),
        ``likelihood_ratio``, ``wald``, ``score``, and ``proportional_hazards`` for each
        covariate and, last, for all together. ``predict_risk()`` gives absolute risks.

    Notes
    -----
    The hazard is :math:`h_0(t) \exp(x'\beta)`, fitted as by R's ``coxph``. The check is that of
    ``cox.zph``: a score test of :math:`\beta(t) = \beta + \theta (1 - S(t-))`. Where the partial
    likelihood has no maximum, as when a group has no events, the hazard ratio is undefined and its
    interval is the open-ended one of the profile likelihood.

    Examples
    --------
    >>> fit = cox([2, 4, 5, 7, 3, 6, 8, 9], [1, 1, 1, 0, 1, 0, 1, 0], [1, 1, 1, 1, 0, 0, 0, 0])
    >>> round(fit["hazard_ratio"].estimate, 3)
    3.596
    """
    event, covariates = resolve_event_and_predictor(time, event, covariates)
    columns = collect_covariates(covariates, data)
    if not columns:
        raise InputError("Give at least one covariate. For one group, use kaplan_meier().")
    inputs = columns if strata is None else {**columns, "strata": strata}
    samples = align_follow_up(time, event, inputs, event_value=event_value, data=data)
    design, labels = build_design_matrix(samples, columns, reference), encode_strata(samples)
    notes = (*samples.notes, *(labels.notes if labels else ()))
    result = fit_cox(samples.outcome.follow_up, design, ties, conf_level, notes, labels)[0]
    factors = {}
    for name, key in zip(design.names, columns, strict=True):
        values = design.values[:, np.array(design.sources) == name]
        if name not in design.labels or not values.any():
            levels = encode_labels(name, samples.columns[key])
            factors[name] = levels, values[np.unique(levels.codes, return_index=True)[1]]
    return replace(result, factors=factors)


def encode_strata(samples: AlignedSamples) -> EncodedLabels | None:
    """The column ``strata`` of complete samples, if they have one."""
    if "strata" not in samples.columns:
        return None
    labels = encode_labels("strata", samples.columns["strata"])
    if (is_blank := labels.codes < 0).any():
        raise InputError(
            f"strata is blank for sample {format_truncated_list(samples.ids[is_blank])}. "
            "Mark missing values as None or NaN."
        )
    if len(labels.levels) == len(labels.codes) > 1:
        raise InputError(
            "strata has a different value for every patient, so no two are compared. Check that "
            "it is a grouping such as the site, and not a score or an id."
        )
    return labels


def _find_level_codes(name: str, column: pd.Series, fitted: EncodedLabels) -> Ints:
    """Each value's code among the levels that the model was fitted on; -1 is missing."""
    labels = encode_labels(name, column)
    codes = [fitted.find_code(level) for level in labels.levels]
    if None in codes:
        raise create_unknown_name_error(
            f"level of {name} called", labels.levels[codes.index(None)], fitted.levels
        )
    return np.array([*codes, -1])[labels.codes]


def fit_cox(
    follow_up: FollowUp,
    columns: DesignMatrix,
    ties: str,
    conf_level: float,
    notes: tuple[Note, ...] = (),
    strata: EncodedLabels | None = None,
) -> tuple[Cox, LikelihoodFit]:
    conf_level = checks.check_fraction("conf_level", conf_level)
    checks.check_choice("ties", ties, TIES)
    model = PartialLikelihood(follow_up, columns.values, ties, strata.codes if strata else None)
    fit = model.fit()
    ratios = [
        fit.estimate_ratio(column, "hazard_ratio", conf_level).with_extra(covariate=label)
        for column, label in enumerate(columns.labels)
    ]
    wald = (
        math.nan if fit.infinite.any() else float(fit.parameters @ fit.information @ fit.parameters)
    )
    tests = [
        run_likelihood_ratio_test("likelihood_ratio", fit, None),
        build_chi_square_row("wald", wald, fit.rank, "Wald"),
        build_chi_square_row("score", fit.score_statistic, fit.rank, "score"),
    ]
    ph_rows, ph_notes = _check_proportional_hazards(model, fit, columns)
    n_events = follow_up.n_events
    notes += (
        build_fit_notes(fit, columns, "hazard ratio", n_events) if n_events else (NO_EVENTS_NOTE,)
    )
    event_times, residuals = model.compute_scaled_residuals(fit)
    stratification = f"; {len(strata.levels):,} strata" if strata and len(strata.levels) > 1 else ""
    result = Cox(
        title="Cox proportional-hazards model",
        details=(f"{follow_up.describe()}; ties by {ties.capitalize()}'s method{stratification}",),
        estimates=add_missing_columns(
            ratios + tests + ph_rows, labels=["covariate"], numbers=["df"]
        ),
        notes=notes + ph_notes,
        n=len(follow_up),
        n_events=n_events,
        labels=columns.labels,
        coef=fit.coef,
        std_error=fit.std_error,
        loglik=fit.loglik,
        loglik_null=fit.loglik_at_zero,
        event_times=event_times,
        scaled_residuals=residuals,
        conf_level=conf_level,
        sources=columns.sources,
        strata=strata,
        baselines=() if fit.infinite.any() else tuple(estimate_baseline_hazards(model, fit)),
    )
    return result, fit


def _check_proportional_hazards(
    model: PartialLikelihood, fit: LikelihoodFit, columns: DesignMatrix
) -> tuple[list[Estimate], tuple[Note, ...]]:
    sources, names = np.array(columns.sources), [*columns.names, None]
    terms = [sources == name for name in columns.names] + [np.ones(len(sources), dtype=bool)]
    tests = (
        [(math.nan, 0)] * len(terms)
        if fit.infinite.any()
        else model.run_proportional_hazards_tests(fit, terms)
    )
    rows = [
        build_chi_square_row("proportional_hazards", *test, "Schoenfeld score test", covariate=name)
        for name, test in zip(names, tests, strict=True)
    ]
    notes = tuple(
        Note(
            "hazards_not_proportional",
            f"The effect of {row.extra['covariate']} seems to change with time (p = "
            f"{text.format_p_value(row.p_value)}): read its hazard ratio as an average over "
            "follow-up.",
        )
        for row in rows[:-1]
        if row.p_value < 0.05
    )
    if fit.rank and math.isnan(rows[-1].p_value):
        message = "The events are too few, or too one-sided, to check proportional hazards."
        notes += (Note("undefined_test", message),)
    return (rows if len(rows) > 2 else rows[:1]), notes

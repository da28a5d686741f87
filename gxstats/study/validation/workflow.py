"""The validation workflow: prepare the data, run the analyses, and evaluate the plan."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import pandas as pd

from gxstats.core.errors import InputError
from gxstats.core.notes import deduplicate_notes
from gxstats.core.types import Label, Values
from gxstats.study.artifacts.provenance import Provenance
from gxstats.study.plan.schema import resolve_plan
from gxstats.study.validation.binary.analyses import BinaryAnalyses, run_binary_analyses
from gxstats.study.validation.columns import resolve_roles
from gxstats.study.validation.config import (
    INPUT_NAMES,
    OPTION_NAMES,
    ValidationConfig,
    ValidationInputs,
)
from gxstats.study.validation.preparation import prepare_data
from gxstats.study.validation.result import Validation
from gxstats.study.validation.settings import resolve_settings
from gxstats.study.validation.verdict import evaluate_criteria
lazy from gxstats.study.validation.survival.analyses import SurvivalAnalyses, run_survival_analyses


def validate(
    truth: Values = None,
    score: Values = None,
    *,
    data: pd.DataFrame | None = None,
    positive: Label | None = None,
    negative: Label | None = None,
    threshold: Any = None,
    direction: Any = None,
    positive_call: Label | None = None,
    no_call: Label | None = None,
    model: Any = None,
    expression: Values = None,
    gene_map: Any = None,
    covariates: Values = None,
    tp: int | None = None,
    fn: int | None = None,
    fp: int | None = None,
    tn: int | None = None,
    plan: Any = None,
    agreement: bool = False,
    holdout: bool = False,
    sampling: str | None = None,
    prevalence: Any = None,
    prior: Any = None,
    cost_fn: float | None = None,
    cost_fp: float | None = None,
    density: str = "empirical",
    probability: bool = False,
    margin: float | None = None,
    curve_details: bool = False,
    where: str | Sequence[str] | None = None,
    patient: Values = None,
    cohort: Values = None,
    site: Values = None,
    by: Values = None,
    describe: Values = None,
    time: Values = None,
    event: Values = None,
    event_value: Label | None = None,
    competing: Label | Sequence[Label] | None = None,
    horizon: float | None = None,
    time_unit: str | None = None,
    times: Values = None,
    adjust: Values = None,
    treatment: Values = None,
    treated: Label | None = None,
    repeat: Values = None,
    repeat_expression: Values = None,
    interval_method: str | None = None,
    conf_level: float | None = None,
    seed: int = 0,
) -> Validation:
    """Validate a locked model, a score or a binary test, and judge it against a plan.

    Give ``truth`` with ``score``; or ``truth`` with ``model`` and ``expression``; or four counts.
    ``truth`` is two classes, or a :class:`SurvivalOutcome` with ``horizon``.
    Each further input adds its analysis. With ``data``, any column can be given by name.

    Parameters
    ----------
    truth, score, data, positive, negative
        The true classes and one score or several, as for :func:`roc`. The first score, or the
        model, is the test being validated; the others are compared with it. A column of 0 and 1,
        or of the two class labels, is taken as calls unless it has a cut-off.
    threshold
        The cut-off of the first test; several give risk groups, and the first of them makes the
        calls. A mapping gives each test's, by name. Without one, a cut-off is chosen on these data
        and marked exploratory.
    direction
        ``"higher"`` (the default) or ``"lower"`` scores are positive; a mapping gives each test's.
    positive_call, no_call
        The positive label of calls that are spelt otherwise than the classes; and the label that
        stands for no result, such as ``"invalid"``, among calls or scores.
    model, expression, gene_map
        A locked model or its path, the matrix to score, and a map from the matrix's gene ids to
        the model's.
    covariates
        A table with the clinical covariates that the model was developed with; by default
        ``data``. A sample that lacks one, or has a level that the model has not seen, is a no-call.
    tp, fn, fp, tn
        Counts, in place of all the above.
    plan
        A plan, its path, or a mapping laid out as the file is. It fills in the options that are
        not given; one that differs from it is listed as a deviation.
    agreement
        ``truth`` is another test, and no reference standard: report percent agreement.
    holdout
        The samples were split off the development study, and are no independent cohort.
    sampling, prevalence
        Predictive values are given only at stated prevalences, or for ``sampling="cohort"``.
    prior, cost_fn, cost_fp, density
        One prior or several, for :func:`bayes_thresholds`.
    probability
        The scores are probabilities: add :func:`calibration` and :func:`decision_curve`. A model
        that has probabilities gets its calibration anyway, and its decision curve at the first
        ``prevalence`` or for ``sampling="cohort"``.
    margin
        Test whether the first test is no worse than each other by this much: see :func:`compare`.
    curve_details
        Add the partial AUC, each rate where the other is 90%, the binormal curve, the cut-off
        closest to the corner, precision-recall (at a known prevalence) and a table of all scores.
    where
        Conditions on ``data``, ``"COLUMN=VALUE"`` or ``"COLUMN!=VALUE"``, that select samples.
        They narrow the plan's analysis population.
    patient
        Links the samples of one person, so that intervals allow for it. By default patients are
        inferred from ``data``, barcodes and replicate profiles; False turns that off.
    cohort, site, by
        Groupings, each analysed alone and then pooled; ``by`` takes several columns, and splits a
        measurement at its median.
    describe
        Columns for the table of characteristics; by default, the suitable ones of ``data``.
    time, event, event_value, times
        Follow-up, and any further times at which to estimate survival. Without ``truth`` it is the
        outcome; with two classes it adds :func:`survival` by call and :func:`concordance`.
    horizon, time_unit
        For time to event: the time at which risks and accuracy are judged, and the unit of all
        times. By default they are the plan's or the model's. Positive then means high risk.
    competing
        The values of ``event`` that mark competing events. Risks are then cumulative incidences,
        and the measures that would treat these events as censoring are omitted.
    adjust
        Standard factors, for :func:`added_value` and the adjusted hazard ratio.
    treatment, treated
        The treatment arm, for :func:`treatment_interaction` on survival, or else on ``truth``.
    repeat, repeat_expression
        Repeat measurements of the score, or a second matrix of the same samples, for
        :func:`reproducibility`.
    interval_method
        The interval for proportions, as in :func:`proportion`: by default the plan's, or Wilson's.
        The criteria always use the plan's, and another one here is listed as a deviation.
    conf_level, seed
        The level of all intervals but the criteria's: by default 0.95, or ``1 - 2 * alpha`` under
        a plan. The seed of all resampling.

    Returns
    -------
    Validation
        With ``verdict``, ``report(path)`` and ``save(directory)``.

    Notes
    -----
    A criterion is met if its one-sided lower limit, exact and at 97.5% unless the plan says
    otherwise, exceeds the goal (for the Brier score and the low group's risk, if the upper
    limit is below it); the verdict is "met" only if all are. A sample with no call or no
    score counts as an error. A choice that the plan did not fix is a deviation; if it could change
    the conclusion, the verdict is "not evaluable". So it is for samples shared with the model's
    development set, and for a class that cannot be separated from site.

    Examples
    --------
    >>> plan = {"acceptance": {"sensitivity": 0.75, "specificity": 0.8}}
    >>> result = validate(tp=45, fn=5, fp=10, tn=90, plan=plan)
    >>> result.verdict, result["sensitivity"].estimate
    ('met', 0.9)
    """
    arguments = locals()
    inputs = ValidationInputs(**{name: arguments[name] for name in INPUT_NAMES})
    config = ValidationConfig(**{name: arguments[name] for name in OPTION_NAMES})
    return run_validation(inputs, config)


def run_validation(inputs: ValidationInputs, config: ValidationConfig) -> Validation:
    """The workflow behind :func:`validate`, ``gxstats validate`` and ``gxstats verify``."""
    plan = resolve_plan(inputs.plan)
    settings = resolve_settings(config, plan)
    options = dataclasses.asdict(settings)
    options |= {"threshold": config.threshold, "direction": config.direction}
    if config.has_counts:
        _check_no_sample_inputs(inputs, config)
        data, provenance = None, Provenance("validate", config.counts | options)
    else:
        data, provenance = prepare_data(inputs, config, plan)
        provenance = dataclasses.replace(provenance, options={**options, **provenance.options})

    analyses: BinaryAnalyses | SurvivalAnalyses
    if data is not None and data.endpoint is not None:
        analyses = run_survival_analyses(data, settings, config)
    else:
        analyses = run_binary_analyses(data, settings, config)
    verdict = evaluate_criteria(plan.acceptance, analyses.create_evaluator(plan)) if plan else None
    notes = analyses.collect_notes()
    return analyses.result_type(
        title="Validation" + (f": acceptance criteria {verdict.verdict}" if verdict else ""),
        details=(
            *(verdict.format_lines() if verdict else ()),
            *([data.samples.describe()] if data else ()),
            *analyses.format_call_rules(),
        ),
        estimates=analyses.build_headline_rows(),
        notes=deduplicate_notes(*notes.values()),
        provenance=provenance,
        findings=analyses.tests,
        comparisons=analyses.comparisons,
        analyses=analyses.others,
        judgement=verdict,
        plan=plan,
        settings=settings,
        data=data,
        notes_by_section=notes,
    )


def _check_no_sample_inputs(inputs: ValidationInputs, config: ValidationConfig) -> None:
    values = [inputs.truth, inputs.data, inputs.model, inputs.expression, inputs.repeat_expression]
    values += [
        inputs.covariates,
        config.score,
        config.threshold,
        config.direction,
        config.horizon,
        config.where or None,
    ]
    has_columns = any(resolve_roles(config, inputs.data).values())
    if has_columns or any(value is not None for value in values):
        raise InputError("Give either the four counts or the samples' data, not both.")

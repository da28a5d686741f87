"""Hazard ratios of the groups and of the score: plain, adjusted and stratified."""

import dataclasses
import math

import numpy as np
import pandas as pd

from gxstats.clinical.survival.cox import Cox, fit_cox
from gxstats.clinical.survival.partial_likelihood import PartialLikelihood
from gxstats.core.alignment import AlignedSamples
from gxstats.core.errors import InputError
from gxstats.core.follow_up import FollowUp
from gxstats.core.labels import EncodedLabels, encode_labels
from gxstats.core.notes import Note, deduplicate_notes
from gxstats.core.result import Estimate, Result
from gxstats.core.splits import assign_stratified_folds
from gxstats.core.types import Bools, Floats
from gxstats.stats.concordance import count_pairs
from gxstats.stats.design_matrix import (
    DesignMatrix,
    build_design_matrix,
    build_indicators,
    build_single_column,
    collect_covariates,
)
from gxstats.stats.likelihood import run_likelihood_ratio_test
from gxstats.study.validation.settings import Settings
from gxstats.study.validation.survival.cohort import PredictedCohort, SurvivalData

UNADJUSTED, ADJUSTED, STRATIFIED = "unadjusted", "adjusted", "stratified"
GROUP_COVARIATE = "predicted risk group"
FOLD_COUNT, REPEAT_COUNT = 5, 10


def list_strata_names(data: SurvivalData) -> list[str]:
    return [str(name) for role in ("cohort", "site") for name in data.get_columns(role)]


def analyze_hazard_ratios(
    cohort: PredictedCohort,
    standardized: Floats | None,
    data: SurvivalData,
    settings: Settings,
    *,
    is_exploratory: bool,
) -> dict[str, Result]:
    """``standardized`` is the score in standard deviations, NaN where ``cohort`` has none."""
    analyses: dict[str, Result] = {}
    rows, notes = [], []
    for kind, (mask, covariates, strata) in _prepare_models(cohort, data).items():
        patients = cohort.take_rows(mask)
        follow_up = patients.outcome.follow_up
        predictors = {"hazard_ratio": _build_group_contrasts(patients, cohort.groups)}
        if standardized is not None:
            label = f"{cohort.name}, per SD"
            predictors["hazard_ratio_per_sd"] = build_single_column(label, standardized[mask])
        models = {}
        for term, columns in predictors.items():
            design = columns if covariates is None else covariates + columns
            models[term] = model = fit_cox(
                follow_up, design, "efron", settings.conf_level, (), strata
            )[0]
            rows += [
                patients.label_cause_specific(row, "Cox").with_extra(model=kind)
                for row in _select_own_rows(model, term, columns)
            ]
            notes += [note.with_prefix(f"{kind.capitalize()} model: ") for note in model.notes]
        if excluded_count := int((cohort.has_score & ~mask).sum()):
            message = f"The {kind} models leave out {excluded_count:,} with a missing value."
            notes.append(Note("samples_left_out", message))
        if covariates is not None:
            # The claim rests on the groups if a cut-off was fixed, and otherwise on the score.
            score_term = list(predictors)[-1]
            analyses["cox_adjusted"] = models[score_term if is_exploratory else "hazard_ratio"]
            analyses["added_value"] = _estimate_added_value(
                follow_up, covariates, predictors[score_term], settings.seed
            )
    result = Result(title="Hazard ratios", estimates=rows, notes=deduplicate_notes(notes))
    return {"hazard_ratios": result, **analyses}


def _prepare_models(
    cohort: PredictedCohort, data: SurvivalData
) -> dict[str, tuple[Bools, DesignMatrix | None, EncodedLabels | None]]:
    """For each kind of model: its patients, and their covariates and strata."""
    models: dict[str, tuple[Bools, DesignMatrix | None, EncodedLabels | None]]
    models = {UNADJUSTED: (cohort.has_score, None, None)}
    if "adjust" in data.columns:
        mask = _select_complete(cohort, data.columns["adjust"])
        inputs = collect_covariates(data.columns["adjust"][mask], None)
        samples = AlignedSamples(cohort.ids[mask], True, inputs, ())
        models[ADJUSTED] = mask, build_design_matrix(samples, inputs), None
    if list_strata_names(data):
        table = pd.concat([data.get_columns(role) for role in ("cohort", "site")], axis=1)
        mask = _select_complete(cohort, table)
        codes = [encode_labels(str(name), column).codes for name, column in table[mask].items()]
        levels, strata = np.unique(np.column_stack(codes), axis=0, return_inverse=True)
        models[STRATIFIED] = mask, None, EncodedLabels(strata, tuple(range(len(levels))), ())
    return models


def _select_complete(cohort: PredictedCohort, table: pd.DataFrame) -> Bools:
    mask = cohort.has_score & table.notna().all(axis=1).to_numpy()
    if not mask.any():
        names = ", ".join(map(str, table.columns))
        raise InputError(f"No patient has both a result and a value for each of: {names}.")
    return mask


def _build_group_contrasts(patients: PredictedCohort, all_groups: np.ndarray) -> DesignMatrix:
    """Indicators against the lowest group. All models of a cohort have the same ones."""
    codes = np.unique(all_groups[all_groups >= 0])
    levels = tuple(patients.labels[code] for code in codes)
    columns = build_indicators(
        GROUP_COVARIATE, EncodedLabels(codes.searchsorted(patients.groups), levels, ()), 0
    )
    return dataclasses.replace(columns, labels=levels[1:] or levels)


def _select_own_rows(model: Cox, term: str, columns: DesignMatrix) -> list[Estimate]:
    """The hazard ratios of ``columns``, the model's last, with their test of proportionality."""
    checks = [row for row in model.estimates if row.term == "proportional_hazards"]
    check = next(row for row in checks if row.extra["covariate"] == columns.names[0])
    extra = {"n": model.n, "events": model.n_events, "proportional_hazards_p": check.p_value}
    return [
        dataclasses.replace(
            row, term=term, extra={"group": label if term == "hazard_ratio" else None, **extra}
        )
        for label, row in zip(
            columns.labels, model.hazard_ratios[-len(columns.labels) :], strict=True
        )
    ]


def _estimate_added_value(
    follow_up: FollowUp, covariates: DesignMatrix, score: DesignMatrix, seed: int
) -> Result:
    """The likelihood-ratio test of ``score``, and the cross-validated concordance that it adds."""
    designs = covariates.values, (covariates + score).values
    reduced, full = (PartialLikelihood(follow_up, values, "efron").fit() for values in designs)
    counts = {"n": len(follow_up), "events": follow_up.n_events}
    base, combined = _cross_validate_concordance(follow_up, designs, seed)
    values = {"concordance_base": base, "concordance_full": combined}
    values["concordance_gain"] = combined - base
    rows = [Estimate(t, v, method="cross-validated", extra=counts) for t, v in values.items()]
    rows.append(run_likelihood_ratio_test("likelihood_ratio", full, reduced, **counts))
    return Result(title="Added value", estimates=rows)


def _cross_validate_concordance(
    follow_up: FollowUp, designs: tuple[Floats, Floats], seed: int
) -> Floats:
    """The concordance of each design's Cox model, over the pairs within held-out folds."""
    if follow_up.n_events < 2 * FOLD_COUNT:
        return np.full(2, math.nan)
    rng, totals, pair_count = np.random.default_rng(seed), np.zeros(2), 0.0
    for _ in range(REPEAT_COUNT):
        folds = assign_stratified_folds(follow_up.event, FOLD_COUNT, rng)
        for is_test in folds == np.arange(FOLD_COUNT)[:, None]:
            for index, values in enumerate(designs):
                model = PartialLikelihood(follow_up[~is_test], values[~is_test], "efron")
                scores = values[is_test] @ (model.fit().parameters / model.scale)
                pairs = count_pairs(follow_up[is_test], scores)
                totals[index] += pairs.concordant.sum() + pairs.tied.sum() / 2
            pair_count += pairs.comparable.sum()
    return totals / (pair_count or math.nan)

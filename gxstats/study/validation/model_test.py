"""A locked model as the index test: its scores, calls and no-call reasons."""

from typing import Any

import numpy as np
import pandas as pd

from gxstats.core.errors import InputError, format_truncated_list
from gxstats.core.labels import is_same_label
from gxstats.core.notes import Note
from gxstats.core.types import NO_CALL, Bools, Label, Values
from gxstats.io.attributes import get_notes
from gxstats.study.groups import split_by_level
from gxstats.study.validation.index_tests import MODEL_TEST_NAME, IndexTest
lazy from gxstats.models.locked import LockedModel

_ABSENT_REASON = "not found in expression"


def resolve_positive_class(model: LockedModel | None, positive: Label | None) -> Label | None:
    if model is None:
        return positive
    if positive is not None and not is_same_label(positive, model.classes.positive):
        raise InputError(
            f"The model's positive class is {model.classes.positive!r}, not {positive!r}. "
            "Leave positive out, and spell the outcome's classes as the model does."
        )
    return model.classes.positive


def predict_batch(
    model: LockedModel, expression: pd.DataFrame, gene_map: Any, covariates: Values, prefix: str
) -> tuple[pd.DataFrame, list[Note]]:
    """A model's predictions, with ``prefix`` before each note and any error message."""
    try:
        predictions = model.predict(expression, gene_map=gene_map, covariates=covariates)
    except InputError as error:
        raise InputError(f"{prefix}{error}") from error
    return predictions, [note.with_prefix(prefix) for note in get_notes(predictions)]


def build_model_test(
    model: LockedModel,
    expression: pd.DataFrame,
    gene_map: Any,
    *,
    covariates: pd.DataFrame | None,
    thresholds: tuple[float, ...],
    cohort: pd.Series | None,
    is_absent: Bools,
) -> tuple[IndexTest, list[Note]]:
    """Score the aligned ``expression``. The rows of ``is_absent`` are no-calls.

    A prognostic model's call is positive in every risk group but the lowest.
    """
    _check_thresholds(model, thresholds)
    size = len(expression)
    # Cohorts are scored separately, so that the scale check applies to each.
    batches = {"": np.ones(size, dtype=bool)} if cohort is None else split_by_level(cohort)
    scores, calls = np.full(size, np.nan), np.full(size, NO_CALL)
    risks = None if model.horizon is None else np.full(size, np.nan)
    reasons = np.full(size, None, dtype=object)
    reasons[is_absent] = _ABSENT_REASON
    notes = list(get_notes(expression))
    for name, in_cohort in batches.items():
        if not (members := in_cohort & ~is_absent).any():
            continue
        batch = expression if members.all() else expression[members]
        predictions, batch_notes = predict_batch(
            model,
            batch,
            gene_map,
            None if covariates is None else covariates[members],
            name and f"Cohort {name}: ",
        )
        call = predictions["call"].astype(object)
        scores[members] = predictions["score"]
        calls[members] = np.where(call.isna(), NO_CALL, call.ne(model.call_labels[0]))
        reasons[members] = predictions["no_call_reason"]
        if risks is not None:
            risks[members] = predictions["risk"]
        notes += batch_notes
    cuts = tuple(dict.fromkeys((*model.thresholds, *thresholds)))
    test = IndexTest(
        MODEL_TEST_NAME, scores, calls, cuts=cuts, no_call_reasons=pd.Series(reasons), risks=risks
    )
    return test, notes


def _check_thresholds(model: LockedModel, thresholds: tuple[float, ...]) -> None:
    """Further cut-offs may divide a classifier's scores, but not a prognostic model's groups."""
    is_binary, locked = model.outcome_kind == "binary", set(model.thresholds)
    if not thresholds or locked == set(thresholds) or (is_binary and locked < set(thresholds)):
        return
    raise InputError(
        f"The model's cut-off is locked at {model.format_thresholds()}, not "
        f"{format_truncated_list(map(float, thresholds))}. To move it, make a new model with "
        "relock (gxstats relock)."
        + " For risk groups, list the locked cut-off with the others."
        * is_binary
    )

"""Samples of the planned population that a validation does not analyse."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gxstats.core.alignment import AlignedSamples
from gxstats.core.columns import as_table
from gxstats.core.labels import Classes, normalize_label
from gxstats.core.patients import find_patient_ids
from gxstats.core.survival_outcome import NO_FOLLOW_UP_REASON
from gxstats.core.types import Bools, Values
from gxstats.study.plan.schema import Plan
from gxstats.study.validation.columns import InputColumns
from gxstats.study.validation.population import Population


@dataclass(frozen=True)
class UnplannedExclusion:
    """Samples excluded without the plan's entry ``key``, with upper bounds on the class counts.

    For time to event, samples of known outcome are given by their ``endpoint_rows`` instead.
    """

    key: str
    description: str
    case_count: int
    control_count: int
    is_class_known: bool = True
    endpoint_rows: tuple[int, ...] = ()


@dataclass(frozen=True, eq=False)
class FilteredSamples:
    """The outcomes of the new samples that the plan includes and ``where`` excludes."""

    outcomes: pd.Series
    conditions: str

    @classmethod
    def from_population(cls, population: Population, columns: InputColumns) -> FilteredSamples:
        """``columns`` are unfiltered. Excluding development samples is no deviation."""
        outcomes = population.get_unplanned_exclusions(columns.truth)
        is_development = match_development_set(columns, outcomes.index)
        suffix = " (besides development samples)" if is_development.any() else ""
        return cls(outcomes[~is_development], population.added_filter + suffix)

    def count_by_class(
        self, classes: Classes, *, negative_is_rest: bool
    ) -> Iterator[UnplannedExclusion]:
        keys = [key for key in map(normalize_label, self.outcomes.dropna()) if key]
        case_count = keys.count(normalize_label(classes.positive))
        control_count = keys.count(normalize_label(classes.negative))
        if negative_is_rest:
            control_count = len(keys) - case_count
        if count := case_count + control_count:
            description = self._describe(count)
            yield UnplannedExclusion("design.where", description, case_count, control_count)

    def list_endpoint_rows(self) -> Iterator[UnplannedExclusion]:
        """For time to event, where ``outcomes`` are row numbers."""
        if rows := tuple(self.outcomes.dropna().astype(int)):
            description = self._describe(len(rows))
            yield UnplannedExclusion("design.where", description, 0, 0, endpoint_rows=rows)

    def _describe(self, count: int) -> str:
        return f"left out {count:,} not meeting {self.conditions}"


def count_incomplete_samples(
    samples: AlignedSamples, columns: InputColumns, plan: Plan
) -> Iterator[UnplannedExclusion]:
    """The samples that alignment excluded for a missing patient id or outcome."""
    for group in samples.left_out:
        count = group.count
        lacks_outcome = group.reason.endswith((" outcome", NO_FOLLOW_UP_REASON))
        if group.reason.startswith("with no value for patient"):
            key = "design.patient"
        elif lacks_outcome and not plan.acceptance.missing_outcomes:
            key = "acceptance.missing_outcomes"
            if group.reason == "not found in outcome":
                # The matrix may hold the development samples too, and they need no outcome.
                ids = find_absent_ids(columns.expression, columns.truth)
                count -= int(_match_rows(columns, ids, columns.expression).sum())
        else:
            continue
        if count:
            description = f"left out {count:,} {group.reason}"
            yield UnplannedExclusion(key, description, count, count, is_class_known=False)


def find_absent_ids(reference: Values, values: Values) -> pd.Index:
    """The ids of ``reference`` that ``values`` lacks; none if alignment will refuse the ids."""
    if not all(isinstance(each, pd.Series | pd.DataFrame) for each in (reference, values)):
        return pd.Index([])
    is_absent = ~reference.index.isin(values.index)
    if is_absent.all() or reference.index.has_duplicates or values.index.has_duplicates:
        return pd.Index([])
    return reference.index[is_absent]


def match_development_set(columns: InputColumns, ids: pd.Index) -> Bools:
    """Which of ``ids`` match the model's development set, by id, profile or patient."""
    if columns.model is None or ids.empty or ids.has_duplicates:
        return np.zeros(len(ids), dtype=bool)
    table, expression = columns.table, columns.expression
    if table is not None and not isinstance(expression, pd.DataFrame):
        expression = as_table("expression", expression)
        expression = expression.set_axis(table.index) if len(expression) == len(table) else None
    patient_columns = columns.roles["planned_patient"] or columns.roles["patient"]
    declared = next(iter(patient_columns.values()), None)
    patient = (
        declared.reindex(ids) if isinstance(declared, pd.Series) else find_patient_ids(table, ids)
    )
    return _match_rows(columns, ids, expression, patient)


def _match_rows(
    columns: InputColumns,
    ids: pd.Index,
    expression: pd.DataFrame | None,
    patient: pd.Series | None = None,
) -> Bools:
    if columns.model is None or expression is None or ids.empty:
        return np.zeros(len(ids), dtype=bool)
    rows = expression[expression.index.isin(ids) & ~expression.index.duplicated()].reindex(ids)
    shared = columns.model.match_training_samples(rows, columns.gene_map, patient)
    return ids.isin(shared.index)

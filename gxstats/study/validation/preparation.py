"""From a validation's arguments to its data: select the population, then align once."""

import dataclasses
import re
from typing import Any

import numpy as np
import pandas as pd

from gxstats.core.alignment import AlignedSamples, LabelledSamples, align_with_outcome
from gxstats.core.columns import as_column, as_table
from gxstats.core.errors import InputError
from gxstats.core.labels import REST, Classes, normalize_label
from gxstats.core.notes import Note, create_id_note, deduplicate_notes
from gxstats.core.survival_outcome import SurvivalSamples, align_with_survival
from gxstats.core.text import format_count
from gxstats.core.types import Bools, Values
from gxstats.io.attributes import get_notes
from gxstats.io.clinical_names import is_clinical_name
from gxstats.study.artifacts.provenance import Provenance
from gxstats.study.design_checks import create_overlap_notes
from gxstats.study.groups import is_continuous
from gxstats.study.plan.schema import Plan, hash_gene_map
from gxstats.study.validation.columns import (
    InputColumns,
    add_implied_columns,
    check_roles,
    format_column_key,
    resolve_columns,
)
from gxstats.study.validation.config import ValidationConfig, ValidationInputs
from gxstats.study.validation.data import Choices, ValidationData
from gxstats.study.validation.endpoint import Endpoint
from gxstats.study.validation.exclusions import (
    FilteredSamples,
    count_incomplete_samples,
    find_absent_ids,
    match_development_set,
)
from gxstats.study.validation.index_tests import IndexTest, read_index_tests
from gxstats.study.validation.model_test import (
    build_model_test,
    predict_batch,
    resolve_positive_class,
)
from gxstats.study.validation.patient_links import PatientLinks, resolve_patients
from gxstats.study.validation.population import select_population
from gxstats.study.validation.settings import as_list

# "recurrence_score" and "response_class" are made of clinical words, but may name a test.
_SCORE_NAME = re.compile(r"score|risk|index|class|label|call|pred", re.IGNORECASE)
# For time to event, a column of calls holds 1 for high risk and 0 for low risk.
_RISK_CALLS = Classes(1, 0)


def prepare_data(
    inputs: ValidationInputs, config: ValidationConfig, plan: Plan | None
) -> tuple[ValidationData[Any], Provenance]:
    """The aligned data, and the fingerprints of the values that it was made from."""
    defaults = plan or Plan()
    columns = resolve_columns(inputs, config, defaults)
    config = config.fill_labels(defaults.test, has_model=inputs.model is not None)

    population = select_population(inputs.data, defaults.design.where or (), as_list(config.where))
    filtered = FilteredSamples.from_population(population, columns)
    columns = add_implied_columns(columns.filter_rows(population), config, defaults)
    check_roles(columns, config)
    columns, repeat_notes = _add_repeat_scores(columns)
    columns, absent_ids = _add_absent_samples(columns)

    samples = _align_columns(columns, config)
    is_absent = samples.ids.isin(absent_ids)
    tables = _split_by_role(samples, columns)
    patients, unlinks_patients = resolve_patients(
        config.patient, plan, samples, tables, columns.table, is_absent, columns.model
    )
    data = _build_data(samples, tables, patients, is_absent, columns, config, defaults)

    if isinstance(samples, LabelledSamples):
        exclusions = filtered.count_by_class(
            samples.classes, negative_is_rest=config.negative == REST
        )
    else:
        exclusions = filtered.list_endpoint_rows()
    model, gene_map = columns.model, columns.gene_map
    patient_name = next(iter(columns.roles["patient"]), None)
    choices = Choices(
        outcome=columns.outcome_name,
        planned_filter=population.planned_filter,
        other_score_count=_count_other_scores(data.tests[0], columns, defaults.test.threshold),
        has_other_classes=not columns.endpoint
        and _count_labels(columns.truth, filtered.outcomes) > 2,
        no_call=config.no_call,
        gene_map_hash=hash_gene_map(gene_map, model.genes)
        if model and gene_map is not None
        else None,
        declared_patient="none" if config.patient is False else patient_name,
        unlinks_patients=unlinks_patients,
        exclusions=(*exclusions, *count_incomplete_samples(samples, columns, defaults)),
    )
    notes = deduplicate_notes(data.notes, get_notes(columns.table), repeat_notes)
    origin = dataclasses.replace(
        _fingerprint_samples(samples, columns.endpoint), left_out=population.count_exclusions()
    )
    return dataclasses.replace(data, notes=notes, choices=choices), origin


def _add_repeat_scores(columns: InputColumns) -> tuple[InputColumns, list[Note]]:
    if columns.model is None or columns.repeat_expression is None:
        return columns, []
    matrix = as_table("repeat_expression", columns.repeat_expression)
    predictions, notes = predict_batch(
        columns.model,
        matrix,
        columns.gene_map,
        columns.roles["covariate"] or None,
        "Repeat measurement: ",
    )
    repeats = columns.roles["repeat"] | {"repeat": predictions["score"]}
    return columns.with_roles(repeat=repeats), notes


def _add_absent_samples(columns: InputColumns) -> tuple[InputColumns, pd.Index]:
    """Give the first test an empty row, and so a no-call, for each new sample that it lacks."""

    def append_rows(values: Values, ids: pd.Index) -> Values:
        return values if ids.empty else values.reindex(values.index.append(ids))

    if columns.model is None:
        name, values = next(iter(columns.scores.items()))
        ids = find_absent_ids(columns.truth, values)
        scores = columns.scores | {name: append_rows(values, ids)}
        return dataclasses.replace(columns, scores=scores), ids
    ids = find_absent_ids(columns.truth, columns.expression)
    ids = ids[~match_development_set(columns, ids)]
    return dataclasses.replace(columns, expression=append_rows(columns.expression, ids)), ids


def _align_columns(
    columns: InputColumns, config: ValidationConfig
) -> LabelledSamples | SurvivalSamples:
    """The workflow's one alignment. A sample with no outcome or no patient id is excluded."""
    inputs = {
        format_column_key(role, name): values
        for role, group in {"score": columns.scores, **columns.roles}.items()
        for name, values in group.items()
    }
    tables = {"expression": columns.expression} if columns.model else {}
    options: dict[str, Any] = {
        "tables": tables,
        "may_be_missing": [key for key in inputs if not key.startswith("patient")],
        "may_lack_ids": list(tables | inputs)[1:],
    }
    if endpoint := columns.endpoint:
        samples = align_with_survival(
            endpoint.select_outcome(columns.truth), tables | inputs, **options
        )
        # The column "outcome" then indexes the endpoint, and not its filtered subset.
        positions = samples.columns["outcome"].to_numpy().astype(np.intp)
        rows = pd.Series(np.asarray(columns.truth)[positions].astype(np.intp), samples.ids)
        return dataclasses.replace(samples, columns={**samples.columns, "outcome": rows})
    positive = resolve_positive_class(columns.model, config.positive)
    return align_with_outcome(
        columns.truth, tables | inputs, positive=positive, negative=config.negative, **options
    )


def _split_by_role(samples: AlignedSamples, columns: InputColumns) -> dict[str, pd.DataFrame]:
    return {
        role: pd.DataFrame(
            {name: samples.columns[format_column_key(role, name)].array for name in group},
            samples.ids,
        )
        for role, group in columns.roles.items()
        if group
    }


def _build_data(
    samples: LabelledSamples | SurvivalSamples,
    tables: dict[str, pd.DataFrame],
    patients: PatientLinks,
    is_absent: Bools,
    columns: InputColumns,
    config: ValidationConfig,
    plan: Plan,
) -> ValidationData[Any]:
    """Read the index tests from the aligned columns, and run the model if there is one."""
    model, notes = columns.model, list(patients.notes)
    tables = {role: table for role, table in tables.items() if role != "patient"}
    if patients.groups is not None:
        tables["patient"] = patients.groups.to_frame()
    if is_absent.any():
        source = "expression" if model else next(iter(columns.scores))
        count = format_count(int(is_absent.sum()), "sample")
        statement = f"Counted {count} not found in {source} as no-calls"
        notes.append(create_id_note("absent_as_no_calls", statement, samples.ids[is_absent]))
    scores = {name: samples.columns[format_column_key("score", name)] for name in columns.scores}
    classes = samples.classes if isinstance(samples, LabelledSamples) else _RISK_CALLS
    tests, model_thresholds = read_index_tests(
        scores, classes, config, plan.test, has_model=model is not None
    )
    shared_count = None
    if model is not None:
        expression = samples.columns["expression"]
        cohort = tables["cohort"].iloc[:, 0] if "cohort" in tables else None
        test, model_notes = build_model_test(
            model,
            expression,
            columns.gene_map,
            covariates=tables.get("covariate"),
            thresholds=model_thresholds,
            cohort=cohort,
            is_absent=is_absent,
        )
        _check_both_classes_are_scored(test, samples)
        tests, notes = (test, *tests), notes + model_notes
        if model.record.fingerprints:
            shared = model.match_training_samples(expression, columns.gene_map, patients.ids)
            shared_count = len(shared)
            notes = [*create_overlap_notes(shared), *get_notes(shared), *notes]
    if endpoint := columns.endpoint:
        is_competing = endpoint.is_competing[samples.columns["outcome"]]
        tables["competing"] = pd.DataFrame({"competing": is_competing}, samples.ids)
    samples = dataclasses.replace(samples, columns={})
    return ValidationData(
        samples, tests, tables, model, shared_count, tuple(notes), endpoint=endpoint
    )


def _check_both_classes_are_scored(
    test: IndexTest, samples: LabelledSamples | SurvivalSamples
) -> None:
    """Raise with the model's reasons if a class, or an event status, has no valid sample."""
    assert test.scores is not None
    assert test.no_call_reasons is not None
    strata = samples.outcome.get_strata()
    for code, label in reversed(list(enumerate(samples.outcome.stratum_labels))):
        if (in_class := strata == code).any() and pd.isna(test.scores[in_class]).all():
            counts = test.no_call_reasons[in_class].value_counts()
            reasons = "; ".join(f"{reason} ({count:,})" for reason, count in counts.items())
            raise InputError(
                f"The model scores no sample of the class {label!r}: {reasons}. Give the genes "
                "and any covariates in the units of the training data."
            )


def _fingerprint_samples(
    samples: LabelledSamples | SurvivalSamples, endpoint: Endpoint | None
) -> Provenance:
    columns = {k: v for k, v in samples.columns.items() if k not in ("expression", "data_row")}
    options: dict[str, Any]
    if isinstance(samples, LabelledSamples):
        options = {"positive": samples.classes.positive}
    else:
        assert endpoint is not None
        outcome = samples.outcome
        status = outcome.event + 2 * endpoint.is_competing[columns["outcome"]]
        columns["outcome"] = pd.Series(status, samples.ids)
        columns["time"] = pd.Series(outcome.time, samples.ids)
        options = {"horizon": endpoint.horizon, "time_unit": outcome.time_unit}
        options["competing"] = endpoint.competing
    return Provenance.from_values(
        "validate",
        options,
        samples=pd.concat(columns, axis=1),
        expression=samples.columns.get("expression"),
    )


def _count_labels(*columns: Values) -> int:
    labels = (label for c in columns for label in as_column("outcome", c).dropna().unique())
    return len(set(map(normalize_label, labels)) - {""})


def _count_other_scores(test: IndexTest, inputs: InputColumns, threshold: float | None) -> int:
    """The table's unused columns of the same kind as ``test``: measurements, or its labels.

    A clinical variable is no test, nor is a measurement that the planned ``threshold`` does not
    split.
    """
    if inputs.table is None or test.name not in inputs.table.columns:
        return 0
    used = {*inputs.outcome_columns, *inputs.scores}
    used = used.union(*(group for role, group in inputs.roles.items() if role != "describe"))
    columns = [
        column
        for name, column in inputs.table.items()
        if name not in used and (_SCORE_NAME.search(str(name)) or not is_clinical_name(str(name)))
    ]
    if test.scores is not None:
        return sum(
            threshold is None or bool(column.min() <= threshold <= column.max())
            for column in filter(is_continuous, columns)
        )
    positive_key = normalize_label(test.positive_call)
    return sum(
        positive_key in map(normalize_label, column.dropna().unique())
        for column in columns
        if 2 <= column.nunique() <= 3
    )

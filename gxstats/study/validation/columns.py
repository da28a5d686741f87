"""The per-sample inputs of a validation, looked up by name and role but not yet aligned."""

import dataclasses
import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gxstats.core.columns import as_column, find_column, normalize_name
from gxstats.core.errors import InputError
from gxstats.core.formula import resolve_column, resolve_truth_and_scores
from gxstats.core.types import Values
from gxstats.study.characteristics import select_describable_columns
from gxstats.study.design_checks import is_site_column
from gxstats.study.plan.schema import Plan
from gxstats.study.validation.config import ValidationConfig, ValidationInputs
from gxstats.study.validation.endpoint import Endpoint, resolve_endpoint
from gxstats.study.validation.population import Population, is_id_column
lazy from gxstats.models.locked import LockedModel, load_model

type Columns = dict[str, Values]

#: The arguments that take columns. Their order is part of the samples' fingerprint.
ROLES = (
    "patient",
    "cohort",
    "site",
    "by",
    "describe",
    "time",
    "event",
    "adjust",
    "treatment",
    "repeat",
)
_MAX_SCORE_COUNT = 10


@dataclass(frozen=True, kw_only=True, eq=False)
class InputColumns:
    """The outcome, the tests' inputs and the columns of each role.

    Beside ``ROLES``, ``roles`` has ``planned_patient`` and ``planned_site`` (the columns that the
    plan names), ``named_as_site`` (detected by name), ``covariate`` (the model's) and ``data_row``
    (the row in ``table``). For time to event, ``truth`` holds row numbers of ``endpoint``.
    """

    truth: Values
    scores: Columns
    roles: Mapping[str, Columns]
    table: pd.DataFrame | None
    model: LockedModel | None
    expression: Values
    repeat_expression: Values
    gene_map: Any
    endpoint: Endpoint | None = None

    @property
    def outcome_name(self) -> str | None:
        name = getattr(self.truth, "name", None)
        return name if isinstance(name, str) else None

    @property
    def outcome_columns(self) -> set[Any]:
        """The names of the columns that hold the outcome."""
        if self.endpoint is None:
            return {getattr(self.truth, "name", None)}
        return {self.endpoint.time_name, self.endpoint.event_name}

    def with_roles(self, **roles: Columns) -> InputColumns:
        return dataclasses.replace(self, roles={**self.roles, **roles})

    def filter_rows(self, population: Population) -> InputColumns:
        def filter_columns(columns: Columns) -> Columns:
            return {name: population.filter_rows(values) for name, values in columns.items()}

        return dataclasses.replace(
            self,
            table=population.filter_rows(self.table),
            truth=population.filter_rows(self.truth),
            expression=population.filter_rows(self.expression),
            repeat_expression=population.filter_rows(self.repeat_expression),
            scores=filter_columns(self.scores),
            roles={role: filter_columns(columns) for role, columns in self.roles.items()},
        )


def resolve_roles(config: ValidationConfig, table: pd.DataFrame | None) -> dict[str, Columns]:
    arguments = {role: getattr(config, role) for role in ROLES}
    if config.patient is False:
        arguments["patient"] = None
    return {role: _resolve_role(role, values, table) for role, values in arguments.items()}


def resolve_columns(inputs: ValidationInputs, config: ValidationConfig, plan: Plan) -> InputColumns:
    """Load the model, and look up the columns that the arguments name."""
    roles, model = resolve_roles(config, inputs.data), _resolve_model(inputs)
    if endpoint := resolve_endpoint(inputs, config, plan.design, model):
        inputs = dataclasses.replace(inputs, truth=endpoint.get_row_numbers())
        roles["time"], roles["event"] = {}, {}
    truth, scores = _resolve_outcome_and_scores(inputs, config.score, plan)
    for name in (endpoint.time_name, endpoint.event_name) if endpoint else ():
        if name in scores or name in roles["adjust"]:
            raise InputError(f"{name} is the outcome, so it cannot also be a score or a covariate.")
    if len(scores) > _MAX_SCORE_COUNT:
        raise InputError(
            f"A validation takes at most {_MAX_SCORE_COUNT} scores, not {len(scores):,}. To screen "
            "many markers, use marker_table()."
        )
    _check_no_id_columns(roles, inputs.data)
    roles["planned_patient"] = _find_columns(inputs.data, [plan.design.patient])
    roles["covariate"] = _resolve_model_covariates(model, inputs)
    return InputColumns(
        truth=truth,
        scores=scores,
        roles=roles,
        table=inputs.data,
        model=model,
        expression=inputs.expression,
        repeat_expression=inputs.repeat_expression,
        gene_map=inputs.gene_map,
        endpoint=endpoint,
    )


def add_implied_columns(
    columns: InputColumns, config: ValidationConfig, plan: Plan
) -> InputColumns:
    """Add the columns that the plan names, the site columns and the default ones to describe."""
    roles, table = dict(columns.roles), columns.table
    if config.patient is None:
        roles["patient"] = roles["planned_patient"]
    if plan.design.site:
        roles["planned_site"] = _find_columns(table, [plan.design.site])
        roles["site"] = roles["site"] or roles["planned_site"]
    roles["by"] = _find_columns(table, plan.analysis.subgroups) | roles["by"]
    roles["adjust"] = _find_columns(table, plan.analysis.adjust) | roles["adjust"]
    analyzed = columns.outcome_columns | {getattr(v, "name", None) for v in columns.scores.values()}
    if not roles["describe"] and table is not None:
        used = analyzed.union(*(roles[role] for role in ("patient", "time", "event", "repeat")))
        unused = table.drop(columns=[name for name in table.columns if name in used])
        roles["describe"] = {str(name): unused[name] for name in select_describable_columns(unused)}
    candidates = {**({} if table is None else table), **roles["describe"], **roles["by"]}
    roles["named_as_site"] = {
        name: values
        for name, values in candidates.items()
        if is_site_column(name) and name not in analyzed
    }
    if table is not None:
        roles["data_row"] = {"data_row": pd.Series(np.arange(len(table)), index=table.index)}
    for role in ("cohort", "site", "by", "adjust", "treatment"):
        roles["describe"] = roles["describe"] | roles[role]
    return columns.with_roles(**roles)


def check_roles(columns: InputColumns, config: ValidationConfig) -> None:
    roles = columns.roles
    for role in ("patient", "cohort", "site", "time", "event", "treatment"):
        if len(roles[role]) > 1:
            raise InputError(f"{role} takes one column, not {len(roles[role])}.")
    if bool(roles["time"]) != bool(roles["event"]):
        raise InputError("Survival needs both time= and event= (--time and --event).")
    for option, role in (("event_value", "event"), ("times", "time"), ("treated", "treatment")):
        is_present = roles[role] or (columns.endpoint and role != "treatment")
        if getattr(config, option) is not None and not is_present:
            raise InputError(f"{option}= goes with {role}= (--{role}), which is missing.")


def format_column_key(role: str, name: str) -> str:
    """A column's unique key among the aligned samples, which messages also show."""
    return role if name == role else f"{role} {name!r}"


def _resolve_role(role: str, values: Values, table: pd.DataFrame | None) -> Columns:
    """One column or several, given as values or as names in ``table``."""
    if isinstance(values, list | tuple) and values and isinstance(values[0], pd.Series):
        values = {column.name or f"{role} {n}": column for n, column in enumerate(values, 1)}
    if values is None or (isinstance(values, list | tuple | dict) and not values):
        return {}
    if _is_name_list(values, table):
        return {str(column.name): column for column in (resolve_column(v, table) for v in values)}
    if isinstance(values, str | pd.DataFrame | dict):
        return resolve_truth_and_scores(None, values, table)[1]
    name = getattr(values, "name", None)
    return {name if isinstance(name, str) else role: values}


def _is_name_list(values: Values, table: pd.DataFrame | None) -> bool:
    """Whether a list holds column names, and not a label for each sample."""
    if table is None or not isinstance(values, list | tuple) or set(map(type, values)) != {str}:
        return False
    return len(values) != len(table) or all(value in table.columns for value in values)


def _find_columns(table: pd.DataFrame | None, names: Collection[Any]) -> Columns:
    """Those of the plan's ``names`` that are set and that ``table`` has."""
    available = set() if table is None else {normalize_name(name) for name in table.columns}
    columns = (find_column(table, n) for n in names if n and normalize_name(n) in available)
    return {str(column.name): column for column in columns}


def _resolve_model(inputs: ValidationInputs) -> LockedModel | None:
    model = inputs.model
    if (model is None) != (inputs.expression is None):
        raise InputError("A model and an expression matrix go together: give both.")
    if model is None:
        if inputs.gene_map is not None or inputs.repeat_expression is not None:
            raise InputError("A gene map, or a repeat matrix, needs a model.")
        return None
    if not isinstance(model, LockedModel | str | os.PathLike):
        raise InputError(
            f"model must be a locked model or its path, not a {type(model).__name__}. Use "
            "develop(...).model, or a fitted method's lock()."
        )
    return model if isinstance(model, LockedModel) else load_model(os.fspath(model))


def _resolve_model_covariates(model: LockedModel | None, inputs: ValidationInputs) -> Columns:
    if model and (covariate_model := model.record.covariates):
        table = inputs.data if inputs.covariates is None else inputs.covariates
        return covariate_model.select_inputs(table)
    if inputs.covariates is not None:
        raise InputError(
            "covariates= is for a model that was developed with covariates. To test what a score "
            "adds to clinical factors, use adjust= (--adjust)."
        )
    return {}


def _resolve_outcome_and_scores(
    inputs: ValidationInputs, score: Values, plan: Plan
) -> tuple[Values, Columns]:
    truth, data, has_model = inputs.truth, inputs.data, inputs.model is not None
    is_formula = isinstance(truth, str) and "~" in truth
    if score is None and not is_formula:
        if has_model:
            return resolve_column(truth, data), {}
        if plan.test.score is None or data is None:
            raise InputError(
                "There is nothing to validate. Give a score (--score), a model with its "
                "expression matrix (--model, --expression), or the counts tp, fn, fp and tn."
            )
        score = plan.test.score
    is_column = isinstance(score, np.ndarray | list | tuple | pd.Series) and data is None
    if plan.test.score and not has_model and is_column and getattr(score, "name", None) is None:
        score = {plan.test.score: score}
    truth, scores = resolve_truth_and_scores(truth, score, data)
    if data is not None and (name := getattr(truth, "name", None)) in scores:
        raise InputError(f"{name} is the outcome, so it cannot also be a score.")
    return truth, scores


def _check_no_id_columns(roles: Mapping[str, Columns], data: pd.DataFrame | None) -> None:
    """Refuse to tabulate an id column, because the report would list its values."""
    for role in ("cohort", "site", "by", "describe", "adjust", "treatment"):
        for name, values in roles[role].items():
            if name in roles["patient"] or is_id_column(as_column(name, values).rename(name), data):
                raise InputError(
                    f"{role}= (--{role}) names {name!r}, which holds sample or patient ids, and a "
                    "report lists no ids. Use patient= (--patient) to link samples, and "
                    "--patient-rows for results by sample."
                )

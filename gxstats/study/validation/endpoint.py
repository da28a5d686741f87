"""The time-to-event endpoint of a validation: its follow-up, horizon and competing events."""

import dataclasses
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gxstats.core.alignment import align_samples
from gxstats.core.columns import as_column
from gxstats.core.errors import InputError
from gxstats.core.follow_up import check_missing_times
from gxstats.core.formula import resolve_column
from gxstats.core.labels import encode_labels, is_same_label
from gxstats.core.notes import Note
from gxstats.core.survival_outcome import SurvivalOutcome
from gxstats.core.types import Bools, Ints, Label, Values
from gxstats.study.plan.schema import Design
from gxstats.study.validation.config import ValidationConfig, ValidationInputs
from gxstats.study.validation.settings import as_list
lazy from gxstats.models.locked import LockedModel

_CLASS_OPTIONS = ("positive", "negative", "agreement", "curve_details")
_MAX_FOLLOW_UP = {"year": 60, "month": 720}


@dataclass(frozen=True, kw_only=True, eq=False)
class Endpoint:
    """The follow-up of all supplied samples, before filtering and alignment.

    In ``outcome`` a competing event is no event; ``is_competing`` marks it. The column names are
    None where they are unknown. ``status_count`` is the number of codes in the event column.
    """

    outcome: SurvivalOutcome
    is_competing: Bools
    horizon: float | None = None
    competing: tuple[Label, ...] = ()
    event_value: Label | None = None
    time_name: str | None = None
    event_name: str | None = None
    status_count: int = 2

    def get_row_numbers(self) -> Values:
        """Each sample's row, or NaN without follow-up: the column that stands for the outcome."""
        rows = np.where(np.isnan(self.outcome.time), np.nan, np.arange(len(self.outcome)))
        return rows if self.outcome.ids is None else pd.Series(rows, self.outcome.ids)

    def select_outcome(self, row_numbers: Values) -> SurvivalOutcome:
        """The outcome of a subset of ``get_row_numbers()``, with its ids."""
        source, numbers = self.outcome, np.asarray(row_numbers, dtype=float)
        rows: Ints = np.nan_to_num(numbers).astype(np.intp)
        time = np.where(np.isnan(numbers), np.nan, source.time[rows])
        ids = row_numbers.index if isinstance(row_numbers, pd.Series) else None
        outcome = SurvivalOutcome.from_arrays(time, source.event[rows], source.time_unit, ids)
        # The alignment of the subset counts its own incomplete samples.
        outcome.notes = tuple(note for note in source.notes if note.code != "samples_left_out")
        return outcome


def resolve_endpoint(
    inputs: ValidationInputs, config: ValidationConfig, design: Design, model: LockedModel | None
) -> Endpoint | None:
    """The endpoint if the outcome is time to event; arguments override the plan's ``design``."""
    time, event = config.time, config.event
    if inputs.truth is None and inputs.data is not None:
        time, event = (
            design.time if time is None else time,
            design.event if event is None else event,
        )
    if isinstance(inputs.truth, SurvivalOutcome):
        endpoint = _wrap_outcome(inputs.truth, inputs.data, config, design)
    elif inputs.truth is None and not (time is None and event is None):
        endpoint = _read_columns(time, event, inputs.data, config, design)
    else:
        if config.horizon is not None or config.time_unit or as_list(config.competing):
            raise InputError(
                "horizon, time_unit and competing apply to a time-to-event outcome. Leave out the "
                "classes (--outcome), and give time= and event= (--time, --event) or a "
                "SurvivalOutcome."
            )
        return None
    if model is not None and model.outcome_kind != "survival":
        raise InputError(
            "The model is a classifier of two classes: name their column (--outcome). With it, "
            "time= and event= (--time, --event) add survival by call."
        )
    for name in _CLASS_OPTIONS:
        if getattr(config, name) not in (None, False):
            raise InputError(f"{name} applies to two classes, not to time to event. Leave it out.")
    return _resolve_time_scale(endpoint, config, design, model)


def _wrap_outcome(
    outcome: SurvivalOutcome, table: pd.DataFrame | None, config: ValidationConfig, design: Design
) -> Endpoint:
    if any(value is not None for value in (config.time, config.event, config.event_value)):
        raise InputError(
            "A SurvivalOutcome holds the follow-up: leave out time, event, event_value."
        )
    if as_list(config.competing):
        raise InputError(
            "A SurvivalOutcome does not keep the cause of censoring. For competing events, give "
            "time=, event= and event_value= in its place."
        )
    return Endpoint(
        outcome=outcome,
        is_competing=np.zeros(len(outcome), dtype=bool),
        time_name=_find_equal_column(table, outcome, outcome.time, design.time),
        event_name=_find_equal_column(table, outcome, outcome.event, design.event),
    )


def _find_equal_column(
    table: pd.DataFrame | None, outcome: SurvivalOutcome, values: np.ndarray, planned: str | None
) -> str | None:
    """A column of ``table`` with ``values`` for each complete sample, preferably ``planned``."""
    if table is None or len(table) != len(outcome):
        return None
    is_complete = ~np.isnan(outcome.time)
    columns = table.select_dtypes(["number", "bool"]).items()
    for name, column in sorted(columns, key=lambda item: item[0] != planned):
        if np.array_equal(
            column.to_numpy(float, na_value=np.nan)[is_complete], values[is_complete]
        ):
            return str(name)
    return None


def _read_columns(
    time: Values,
    event: Values,
    table: pd.DataFrame | None,
    config: ValidationConfig,
    design: Design,
) -> Endpoint:
    if time is None or event is None:
        raise InputError("Survival needs both time= and event= (--time and --event).")
    time, event = resolve_column(time, table), resolve_column(event, table)
    event_value = design.event_value if config.event_value is None else config.event_value
    competing = tuple(as_list(config.competing) or design.competing or ())
    labels = encode_labels("event", as_column("event", event))
    for label in competing:
        if is_same_label(label, 1 if event_value is None else event_value):
            raise InputError(f"{label!r} is the event of interest, so it cannot also be competing.")
        # The plan precedes the data, so it may name an event that no patient had.
        if labels.find_code(label) is None and as_list(config.competing):
            raise InputError(
                f"The competing event {label!r} does not occur in event, which has "
                f"{labels.format_counts()}."
            )
    status, is_competing = event, np.zeros(0, dtype=bool)
    if competing:
        samples = align_samples({"time": time, "event": event})
        check_missing_times(samples)
        time, status = samples.columns["time"], samples.columns["event"].astype(object)
        codes = [value for value in status.dropna().unique() if _is_any_label(value, competing)]
        is_competing = status.isin(codes).to_numpy()
        others = status[~is_competing].dropna().unique()
        event_label = 1 if event_value is None else event_value
        censoring = next((v for v in others if not is_same_label(v, event_label)), 0)
        status = status.mask(is_competing, censoring)
        if not samples.has_ids:
            time, status = time.to_numpy(), status.to_numpy()
    outcome = SurvivalOutcome(time, status, event_value=event_value)
    return Endpoint(
        outcome=outcome,
        is_competing=is_competing if competing else np.zeros(len(outcome), dtype=bool),
        competing=competing,
        event_value=event_value,
        time_name=_get_name(time),
        event_name=_get_name(event),
        status_count=len(labels.levels),
    )


def _is_any_label(value: Label, labels: tuple[Label, ...]) -> bool:
    return any(is_same_label(value, label) for label in labels)


def _get_name(values: Values) -> str | None:
    name = getattr(values, "name", None)
    return name if isinstance(name, str) else None


def is_same_unit(first: str, second: str) -> bool:
    """Whether two time units differ at most in letter case and a plural s."""
    return _normalize_unit(first) == _normalize_unit(second)


def _normalize_unit(unit: str) -> str:
    return unit.strip().casefold().removesuffix("s")


def _resolve_time_scale(
    endpoint: Endpoint, config: ValidationConfig, design: Design, model: LockedModel | None
) -> Endpoint:
    """Set the horizon and the unit: the arguments', or else the plan's, or else the model's."""
    source, notes = endpoint.outcome, endpoint.outcome.notes
    if (
        source.time_unit
        and config.time_unit
        and not is_same_unit(source.time_unit, config.time_unit)
    ):
        raise InputError(
            f"time_unit is {config.time_unit!r}, but the SurvivalOutcome is in {source.time_unit}."
        )
    unit = source.time_unit or config.time_unit or design.time_unit
    horizon = design.horizon if config.horizon is None else config.horizon
    if model is not None:
        is_stated = bool(source.time_unit or config.time_unit)
        notes += () if is_stated and model.time_unit else _create_unit_notes(model)
        _check_model_time_scale(model, horizon, unit, float(np.nanmax(source.time)))
        unit, horizon = unit or model.time_unit, model.horizon if horizon is None else horizon
    outcome = SurvivalOutcome.from_arrays(source.time, source.event, unit, source.ids)
    outcome.notes = notes
    return dataclasses.replace(endpoint, outcome=outcome, horizon=horizon)


def _check_model_time_scale(
    model: LockedModel, horizon: float | None, unit: str | None, last_time: float
) -> None:
    if model.time_unit and unit and not is_same_unit(model.time_unit, unit):
        raise InputError(
            f"The model was developed with times in {model.time_unit}, but these are in {unit}. "
            f"Convert the follow-up times and the horizon to {model.time_unit}."
        )
    if model.time_unit and last_time > _MAX_FOLLOW_UP.get(_normalize_unit(model.time_unit), np.inf):
        raise InputError(
            f"The model was developed with times in {model.time_unit}, but follow-up here reaches "
            f"{last_time:g}, so it is in another unit. Convert it to {model.time_unit}."
        )
    if None not in (model.horizon, horizon) and horizon != model.horizon:
        raise InputError(
            f"The model predicts the risk by the horizon {model.horizon:g}, not {horizon}. Leave "
            "horizon out; times= (--at-time) adds survival at other times."
        )


def _create_unit_notes(model: LockedModel) -> tuple[Note, ...]:
    """For a model with a horizon, if its time unit or that of the data is not stated."""
    if model.horizon is None:
        return ()
    message = "The model does not record its time unit. These times are assumed to be in the same."
    if model.time_unit:
        message = (
            f"The follow-up times are assumed to be in {model.time_unit}, as in development. "
            "Confirm it with time_unit= (--time-unit)."
        )
    return (Note("time_unit_assumed", message),)

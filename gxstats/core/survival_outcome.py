"""The time-to-event outcome, and its alignment with other inputs."""

import copy
from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from types import MappingProxyType
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from gxstats.core import checks
from gxstats.core.alignment import AlignedSamples, align_samples, left_join_column
from gxstats.core.errors import InputError
from gxstats.core.follow_up import FollowUp, select_complete_follow_up
from gxstats.core.formula import resolve_column
from gxstats.core.notes import Note, deduplicate_notes
from gxstats.core.outcomes import Outcome, OutcomeKind
from gxstats.core.text import format_count, format_duration
from gxstats.core.types import Bools, Floats, Ints, Label, Values

NO_FOLLOW_UP_REASON = "with no follow-up time or no event status"


class SurvivalOutcome(Outcome):
    """Right-censored time to an event, passed wherever ``y`` or ``truth`` goes.

    Parameters
    ----------
    time, event
        Length of follow-up, and whether it ended in the event. Series keep their sample ids, by
        which they are matched with each other and with other inputs. A time of 0 is valid. A
        sample that lacks either value is excluded from each analysis, and counted in a note.
    event_value
        The value of ``event`` that marks an event; every other value is censoring. Needed unless
        ``event`` is 0/1 or boolean, and always for a column named as a censoring flag (``CNSR``).
    time_unit
        The unit of ``time``, such as ``"years"``, for printing. Nothing is converted.

    Attributes
    ----------
    time, event
        Arrays of floats and of Booleans. ``time`` is NaN for an incomplete sample.
    ids
        The sample ids, or None if the inputs had none.

    Examples
    --------
    >>> SurvivalOutcome([2, 4.5, 7], ["dead", "alive", "dead"], event_value="dead")
    SurvivalOutcome(3 patients, 2 events, follow-up to 7)
    """

    kind: ClassVar[OutcomeKind] = "survival"
    counted_patients: ClassVar[str] = "with an event"
    limiting_noun: ClassVar[str] = "events"
    fold_requirement: ClassVar[str] = "an event"
    pair_requirement: ClassVar[str] = "a comparable pair of patients (of one site, if any is given)"

    time: Floats
    event: Bools
    time_unit: str | None
    ids: pd.Index | None
    notes: tuple[Note, ...]
    #: Each sample's site code, if training forms its risk sets within sites: see ``with_sites``.
    sites: Ints | None = None
    #: The time at which trained methods predict a risk: see ``with_horizon``.
    horizon: float | None = None
    #: The names of ``time`` and ``event``, where these were named Series.
    column_names: tuple[Hashable, ...] = ()
    #: Their pandas ``attrs``, which hold the notes and the patient columns of their file.
    attrs: Mapping[Hashable, object] = MappingProxyType({})

    def __init__(
        self,
        time: Values,
        event: Values,
        *,
        event_value: Label | None = None,
        time_unit: str | None = None,
    ) -> None:
        if time is None or event is None:
            raise InputError("SurvivalOutcome needs a time and an event status for each patient.")
        if not (time_unit is None or isinstance(time_unit, str)):
            raise InputError(f"time_unit must be text such as 'years', not {time_unit!r}.")
        samples = align_samples({"time": time, "event": event})
        follow_up, _ = select_complete_follow_up(samples, event_value)
        is_complete = np.all([values.notna() for values in samples.columns.values()], axis=0)
        times, events = np.full(len(is_complete), np.nan), np.zeros(len(is_complete), dtype=bool)
        times[is_complete], events[is_complete] = follow_up.time, follow_up.event
        times.flags.writeable = events.flags.writeable = False
        self.time, self.event, self.time_unit = times, events, time_unit
        self.ids = samples.ids if samples.has_ids else None
        self.notes = (*follow_up.notes, *samples.notes)
        self.column_names = tuple(c.name for c in (time, event) if isinstance(c, pd.Series))
        self.attrs = getattr(event, "attrs", {}) | getattr(time, "attrs", {})

    @classmethod
    def from_arrays(
        cls, time: Floats, event: Bools, time_unit: str | None = None, ids: pd.Index | None = None
    ) -> Self:
        """Wrap arrays that are already validated, without a check or a copy."""
        outcome = cls.__new__(cls)
        outcome.time, outcome.event, outcome.time_unit = time, event, time_unit
        outcome.ids, outcome.notes = ids, ()
        return outcome

    def __len__(self) -> int:
        return len(self.time)

    def __repr__(self) -> str:
        return f"SurvivalOutcome({self.describe()})"

    @property
    def n_events(self) -> int:
        return int(np.count_nonzero(self.event))

    @cached_property
    def follow_up(self) -> FollowUp:
        """The distinct times and each patient's index into them. No sample may be incomplete."""
        return FollowUp.from_times(self.time, self.event)

    @property
    def stratum_labels(self) -> tuple[Label, ...]:
        return "censored", "event"

    def take_rows(self, rows: Ints | Bools | slice) -> Self:
        """The outcome of ``rows``, without ids: aligned data are matched by position."""
        outcome = self.from_arrays(self.time[rows], self.event[rows], self.time_unit)
        outcome.sites = None if self.sites is None else self.sites[rows]
        outcome.horizon = self.horizon
        return outcome

    def permute_rows(self, rows: Ints) -> Self:
        return self.take_rows(rows).with_sites(self.sites)

    def with_horizon(self, horizon: float | None) -> Self:
        """The same outcome, with a checked ``horizon`` for training and resampling, or none."""
        outcome = copy.copy(self)
        outcome.horizon = None if horizon is None else float(self.check_horizon(horizon))
        return outcome

    def with_sites(self, sites: Ints | None) -> Self:
        """The same outcome, with a baseline hazard for each site in training."""
        outcome = copy.copy(self)
        outcome.sites = sites
        return outcome

    def get_strata(self) -> Ints:
        return self.event.astype(np.intp)

    @property
    def limiting_strata(self) -> tuple[int, ...]:
        """The patients with an event limit the folds, and censored patients do not."""
        return (1,)

    def describe_count(self, label: Label, count: str) -> str:
        return f"the event occurs in {count}"

    def check_training_size(self, rows: Ints, patients: Ints | None, minimum: int) -> None:
        _, event_count = self.find_smallest_stratum(rows, patients)
        if event_count < minimum:
            raise InputError(
                f"The method needs {minimum} patients with an event or more to train on, but has "
                f"{event_count}."
            )

    def check_time_limit(self, name: str, time: float) -> float:
        """Accept a positive time that is not beyond the last follow-up."""
        time, last_time = checks.check_positive(name, time), np.nanmax(self.time)
        if time > last_time:
            raise InputError(
                f"{name} is {self.format_time(time)}, which is beyond follow-up: it ends at "
                f"{self.format_time(last_time)}. Give an earlier time, in the unit of the "
                "follow-up times."
            )
        return time

    def check_horizon(self, horizon: float | None) -> float:
        """Accept a horizon with an event at or before it and an event-free patient at it."""
        if horizon is None:
            raise InputError(
                "A time-to-event outcome needs horizon= (--horizon): the time at which patients "
                f"with the event are compared with those without. The data have {self.describe()}."
            )
        horizon = checks.check_positive("horizon", horizon)
        if not np.where(self.event, self.time > horizon, self.time >= horizon).any():
            raise InputError(
                f"The horizon {self.format_time(horizon)} is beyond follow-up, which ends at "
                f"{self.format_time(np.nanmax(self.time))}: no patient is known to be event-free "
                "then. Give an earlier horizon, in the unit of the follow-up times."
            )
        if not (self.event & (self.time <= horizon)).any():
            evidence = (
                f"the first is at {self.format_time(self.time[self.event].min())}. Give a later "
                "horizon, in the unit of the follow-up times."
                if self.event.any()
                else "every patient is censored. Check event_value= (--event-value)."
            )
            raise InputError(
                f"No event occurs by the horizon {self.format_time(horizon)}: {evidence}"
            )
        return horizon

    def format_time(self, time: float) -> str:
        """A time with its unit, such as ``5 years``."""
        return format_duration(time, self.time_unit)

    def describe(self) -> str:
        return (
            f"{format_count(int(np.isfinite(self.time).sum()), 'patient')}, "
            f"{format_count(self.n_events, 'event')}, "
            f"follow-up to {self.format_time(np.nanmax(self.time))}"
        )


def require_survival(outcome: Outcome) -> SurvivalOutcome:
    """``outcome`` itself, at the entry to code that is defined for time to event only."""
    if not isinstance(outcome, SurvivalOutcome):
        raise InputError(f"This analysis needs a SurvivalOutcome, not a {outcome.kind} outcome.")
    return outcome


@dataclass(frozen=True)
class SurvivalSamples(AlignedSamples):
    """Aligned samples with complete follow-up."""

    outcome: SurvivalOutcome
    outcome_notes: tuple[Note, ...]

    @classmethod
    def from_follow_up(cls, follow_up: FollowUp, samples: AlignedSamples) -> SurvivalSamples:
        outcome = SurvivalOutcome.from_arrays(follow_up.time, follow_up.event)
        outcome.follow_up = follow_up
        return cls(**vars(samples), outcome=outcome, outcome_notes=follow_up.notes)

    @property
    def notes(self) -> tuple[Note, ...]:
        return deduplicate_notes(self.outcome_notes, super().notes)

    def add_notes(self, notes: tuple[Note, ...]) -> SurvivalSamples:
        return replace(self, outcome_notes=(*self.outcome_notes, *notes))

    def take_rows(self, rows: Ints) -> SurvivalSamples:
        columns = {name: values.iloc[rows] for name, values in self.columns.items()}
        return replace(
            self, ids=self.ids[rows], columns=columns, outcome=self.outcome.take_rows(rows)
        )

    def describe(self) -> str:
        return self.outcome.describe()


def align_with_survival(
    outcome: SurvivalOutcome,
    inputs: Mapping[str, Values],
    *,
    tables: Collection[str] = (),
    may_be_missing: Collection[str] = (),
    may_lack_ids: Collection[str] = (),
) -> SurvivalSamples:
    """The counterpart of ``align_with_outcome`` for time to event, with the same exclusions.

    The column ``"outcome"`` of the result holds each sample's row number in ``outcome``.
    """
    rows: Values = np.where(np.isnan(outcome.time), np.nan, np.arange(len(outcome)))
    if outcome.ids is not None:
        rows = pd.Series(rows, index=outcome.ids)
    inputs = {
        n: left_join_column(rows, n, v) if n in may_lack_ids else v for n, v in inputs.items()
    }
    # A matrix goes first, so that the order of a table of outcomes cannot change the folds.
    ordered = {name: inputs[name] for name in tables} | {"outcome": rows} | dict(inputs)
    samples = align_samples(ordered, tables=tables)
    is_missing = samples.columns["outcome"].isna().to_numpy()
    samples = samples.exclude_rows(is_missing, NO_FOLLOW_UP_REASON)
    exempt = {"outcome", *tables, *may_be_missing}
    samples = samples.exclude_incomplete([name for name in samples.columns if name not in exempt])
    if samples.ids.empty:
        reasons = " ".join(note.message for note in samples.notes)
        raise InputError(f"No patient has all the values that are needed. {reasons}")
    aligned = outcome.take_rows(samples.columns["outcome"].to_numpy().astype(np.intp))
    return SurvivalSamples(**vars(samples), outcome=aligned, outcome_notes=outcome.notes)


def align_follow_up(
    time: Values,
    event: Values,
    other_inputs: Mapping[str, Values],
    *,
    event_value: Label | None,
    data: pd.DataFrame | None,
    may_be_missing: Collection[str] = (),
) -> SurvivalSamples:
    """Align two columns of follow-up, or a ``SurvivalOutcome`` as ``time``, with other inputs."""
    is_outcome = isinstance(time, SurvivalOutcome)
    if is_outcome and not (event is None and event_value is None):
        raise InputError("A SurvivalOutcome holds the events: leave out event and event_value=.")
    inputs = ({} if is_outcome else {"time": time, "event": event}) | dict(other_inputs)
    for name, values in inputs.items():
        if values is None:
            raise InputError(f"{name} is missing: give a value for each patient.")
    inputs = {name: resolve_column(values, data) for name, values in inputs.items()}
    if is_outcome:
        return align_with_survival(time, inputs, may_be_missing=may_be_missing)
    return SurvivalSamples.from_follow_up(
        *select_complete_follow_up(align_samples(inputs), event_value, may_be_missing)
    )


def resolve_event_and_predictor(
    time: Values, event: Values, predictor: Values
) -> tuple[Values, Values]:
    """After a ``SurvivalOutcome``, the second positional argument is the predictor."""
    is_shifted = isinstance(time, SurvivalOutcome) and predictor is None
    return (None, event) if is_shifted else (event, predictor)


def is_horizon_analysis(truth: Values, horizon: float | None, **class_options: object) -> bool:
    """Whether ``truth`` is time to event. Arguments for the other kind of outcome are refused."""
    if not isinstance(truth, SurvivalOutcome):
        if horizon is not None:
            raise InputError(
                "horizon= applies to time to event: pass SurvivalOutcome(time, event) as the "
                "outcome, or leave it out."
            )
        return False
    for name, value in class_options.items():
        if value is not None:
            raise InputError(f"{name}= applies to class labels, not to a SurvivalOutcome.")
    return True

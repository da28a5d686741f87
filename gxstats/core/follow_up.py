"""Follow-up times and event indicators: checked, coded and counted."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gxstats.core.alignment import AlignedSamples
from gxstats.core.errors import InputError, format_truncated_list
from gxstats.core.labels import EncodedLabels, encode_labels, normalize_label
from gxstats.core.notes import Note
from gxstats.core.text import format_count
from gxstats.core.types import Bools, Floats, Ints, Label

# Times this close, relative to their size, differ by rounding alone and count as tied.
_TIE_TOLERANCE = 1e-10
# In a column with such a name, 1 may mark censoring (CDISC's CNSR) or the event.
_CENSORING_NAME = re.compile(
    r"cnsr|[cz]ens(?!us|e(?![a-z]))|alive|living|survived|survivor", re.IGNORECASE
)
# Beside other censoring codes, any other text may be a second spelling of the event.
_CENSORING_CODE = re.compile(
    r"^-?\d+$|^no[ nt]|\b(?:no|ned|awd|ltfu?|lfu)\b|alive|living|censor|lost|withdr|drop|free"
    r"|ongoing|complet|end of|moved|emigr|transfer|admin|follow"
)
_MAX_STATUS_CODES = 10


@dataclass(frozen=True)
class FollowUp:
    """Each patient's index into the distinct ``times``, and their event indicator."""

    times: Floats
    time_index: Ints
    event: Bools
    notes: tuple[Note, ...] = ()

    @classmethod
    def from_times(cls, time: Floats, event: Bools, notes: tuple[Note, ...] = ()) -> FollowUp:
        times, time_index = np.unique(time, return_inverse=True)
        is_new = np.diff(times, prepend=-1.0) > _TIE_TOLERANCE * times
        return cls(times[is_new], (np.cumsum(is_new) - 1)[time_index], event, notes)

    def __len__(self) -> int:
        return len(self.event)

    def __getitem__(self, rows: Bools | Ints) -> FollowUp:
        return FollowUp(self.times, self.time_index[rows], self.event[rows])

    @property
    def time(self) -> Floats:
        """Each patient's follow-up time."""
        return self.times[self.time_index]

    @property
    def n_events(self) -> int:
        return int(np.count_nonzero(self.event))

    def describe(self) -> str:
        return f"{format_count(len(self), 'patient')}, {format_count(self.n_events, 'event')}"

    def split_strata(self, strata: Ints | None) -> list[tuple[Ints, FollowUp]]:
        """The rows and the follow-up of each stratum, in the order of their codes."""
        if strata is None:
            return [(np.arange(len(self)), self)]
        order, time = np.argsort(strata, kind="stable"), self.time
        return [
            (rows, FollowUp.from_times(time[rows], self.event[rows]))
            for rows in np.split(order, np.flatnonzero(np.diff(strata[order])) + 1)
        ]

    def count_by_time(self) -> tuple[Ints, Ints, Ints]:
        """How many are at risk, have the event and are censored at each of ``times``."""
        n_exits = np.bincount(self.time_index, minlength=len(self.times))
        events = np.bincount(self.time_index[self.event], minlength=len(self.times))
        return np.cumsum(n_exits[::-1])[::-1], events, n_exits - events


def select_complete_follow_up(
    samples: AlignedSamples, event_value: Label | None, may_be_missing: Collection[str] = ()
) -> tuple[FollowUp, AlignedSamples]:
    """Drop the incomplete patients from aligned samples, and read the others' follow-up."""
    samples = drop_incomplete_follow_up(samples, may_be_missing)
    return read_follow_up(samples, event_value), samples


def drop_incomplete_follow_up(
    samples: AlignedSamples, may_be_missing: Collection[str] = ()
) -> AlignedSamples:
    check_missing_times(samples)
    samples = samples.exclude_incomplete([n for n in samples.columns if n not in may_be_missing])
    if samples.ids.empty:
        reasons = " ".join(note.message for note in samples.notes)
        raise InputError(f"No patient has all the values that are needed. {reasons}".strip())
    return samples


def check_missing_times(samples: AlignedSamples) -> None:
    """Refuse a time column that is filled for one event status and largely empty for another.

    Leaving out the incomplete patients would then select on the outcome.
    """
    is_missing = samples.columns["time"].isna().to_numpy()
    if not is_missing.any():
        return
    labels = encode_labels("event", samples.columns["event"])
    timed_codes = set(np.unique(labels.codes[~is_missing])) - {-1}
    for code, status in enumerate(labels.levels[:_MAX_STATUS_CODES]):
        members = labels.codes == code
        others = ~members & (labels.codes >= 0)
        if not others.any() or is_missing[others].all():
            continue
        missing_count, size = int(is_missing[members].sum()), int(members.sum())
        # A rare third code, such as "unknown", may have no times.
        is_whole_group = missing_count == size and len(timed_codes) == 1
        excess = missing_count / size - is_missing[others].mean()
        if is_whole_group or (missing_count >= max(5, len(members) / 10) and excess > 0.5):
            share = "all" if missing_count == size else f"{missing_count:,} of"
            raise InputError(
                f"time is missing for {share} the patients whose event is {status!r} ({size:,}). "
                "If the censored patients, or those with an event, are left out, survival is "
                "biased. Give one column with the time of the event or of the last follow-up: "
                "combine days_to_death with days_to_last_follow_up, for example."
            )


def read_follow_up(samples: AlignedSamples, event_value: Label | None) -> FollowUp:
    """The columns ``time`` and ``event`` of complete samples."""
    time = read_times(samples)
    return FollowUp.from_times(time, *_encode_events(samples.columns["event"], event_value))


def read_times(samples: AlignedSamples) -> Floats:
    time = samples.get_numbers("time")
    if (is_invalid := ~np.isfinite(time) | (time < 0)).any():
        raise InputError(
            f"A follow-up time must be finite and not negative, but sample "
            f"{samples.ids[is_invalid][0]} has {time[is_invalid][0]:g}. "
            "Correct it, or leave it empty."
        )
    return time


def encode_status(column: pd.Series) -> EncodedLabels:
    """The labels of a complete status column, which must have few values and no blank."""
    labels = encode_labels("event", column)
    if (labels.codes < 0).any():
        raise InputError(
            f"event is blank for sample {format_truncated_list(column.index[labels.codes < 0])}. "
            "Mark missing values as None or NaN."
        )
    if len(labels.levels) > _MAX_STATUS_CODES:
        raise InputError(
            f"event must hold status codes, but it has {len(labels.levels):,} values: "
            f"{labels.format_counts()}. Check that it is the right column."
        )
    return labels


def _encode_events(column: pd.Series, event_value: Label | None) -> tuple[Bools, tuple[Note, ...]]:
    labels = encode_status(column)
    is_censoring_flag = bool(_CENSORING_NAME.search(str(column.name)))
    if event_value is None:
        if is_censoring_flag:
            raise InputError(
                f"The column {column.name!r} is named as a censoring flag, so 1 may mean censored. "
                f"Say which value is the event, with event_value= (--event-value): it has "
                f"{labels.format_counts()}. In CDISC's CNSR the event is 0."
            )
        if not {normalize_label(level) for level in labels.levels} <= {"0", "1"}:
            raise InputError(
                "Say which value is the event, with event_value= (--event-value): event has "
                f"{labels.format_counts()}."
            )
        event_value = 1
    code = labels.find_code(event_value)
    if code is None and len(labels.levels) > 1:
        raise InputError(
            f"The event value {event_value!r} does not occur in event, which has "
            f"{labels.format_counts()}."
        )
    notes = labels.notes
    if len(labels.levels) > 2:
        censored = [level for index, level in enumerate(labels.levels) if index != code]
        unclear = [
            level for level in censored if not _CENSORING_CODE.search(normalize_label(level))
        ]
        if unclear and not is_censoring_flag:
            raise InputError(
                f"event has {labels.format_counts()}, and it is not clear that "
                f"{format_truncated_list(unclear)} means censored. Recode it as 1 for the event "
                "of interest and 0 for censoring."
            )
        message = (
            f"The event is {event_value!r}; {format_truncated_list(censored, _MAX_STATUS_CODES)} "
            "all count as censored. If one of them is a competing event, 1 - survival overstates "
            "the risk."
        )
        notes += (Note("several_censoring_codes", message),)
    return labels.codes == (-1 if code is None else code), notes

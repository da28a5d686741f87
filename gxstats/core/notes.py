"""Caveats that are attached to a result."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from gxstats.core.errors import format_truncated_list


@dataclass(frozen=True)
class Note:
    """A caveat on a result.

    Attributes
    ----------
    code
        A stable name for the kind of caveat, such as ``samples_left_out``.
    message
        What happened, in a sentence or two.
    redacted_message
        The message without its sample or patient ids, for reports. None if it has no ids.
    """

    code: str
    message: str
    redacted_message: str | None = field(default=None, repr=False)

    def __str__(self) -> str:
        return self.message

    def with_prefix(self, prefix: str) -> Note:
        redacted = self.redacted_message and prefix + self.redacted_message
        return Note(self.code, prefix + self.message, redacted)

    def redact(self) -> Note:
        return Note(self.code, self.redacted_message or self.message)


def create_id_note(code: str, statement: str, ids: Iterable[object], advice: str = "") -> Note:
    """A note that lists sample or patient ids on the console, and omits them from reports.

    >>> note = create_id_note("samples_not_scored", "No score for 1 sample", ["S7"])
    >>> note.message, note.redact().message
    ("No score for 1 sample ('S7').", 'No score for 1 sample.')
    """
    ending = f". {advice}".rstrip()
    return Note(code, f"{statement} ({format_truncated_list(ids, 3)}){ending}", statement + ending)


def redact_notes(notes: Iterable[Note]) -> tuple[Note, ...]:
    return tuple(note.redact() for note in notes)


def deduplicate_notes(*groups: Iterable[Note]) -> tuple[Note, ...]:
    """Concatenate the groups of notes, keeping the first occurrence of each."""
    return tuple(dict.fromkeys(note for group in groups for note in group))

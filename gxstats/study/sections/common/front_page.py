"""Parts of page one that all reports share."""

from collections.abc import Collection, Sequence

from gxstats.core.notes import Note
from gxstats.core.text import format_count
from gxstats.reporting.document import Block, Heading, Mark, Notes, Text
from gxstats.study.artifacts.provenance import Provenance

_MAX_NOTES = 6

# Substrings of the codes of notes that can invalidate the result, by decreasing severity.
_SEVERE_CODE_PARTS = [
    "shared",
    "confound",
    "ids_repeated",
    "below_half",
    "scale",
    "shift",
    "holdout",
]
_SEVERE_CODE_PARTS += ["labels_conflict", "patients_inferred"]
_SEVERE_CODE_PARTS += ["reference_standard", "exploratory", "no_call", "left_out"]


def select_major_notes(notes: Sequence[Note], minor: Collection[Note] = ()) -> list[Block]:
    """List the most severe notes, and count the others, which include all of ``minor``."""
    shown = sorted((note for note in notes if note not in minor), key=_get_severity_rank)[
        :_MAX_NOTES
    ]
    if not shown:
        return []
    if omitted_count := len(notes) - len(shown):
        message = (
            f"The sections have {format_count(omitted_count, 'further note')}, beside the numbers "
            "concerned."
        )
        shown.append(Note("further_notes", message))
    return [Heading("Read with the result"), Notes(shown)]


def format_short_hash(digest: str) -> Mark:
    return Mark(digest[:16], "code")


def describe_inputs(origin: Provenance, roles: Sequence[str]) -> Text:
    """The inputs in these roles, each with a prefix of its hash."""
    inputs = {role: source for role, source in origin.describe_inputs().items() if role in roles}
    return tuple(
        (
            "; " if position else "",
            f"{source['file'] or role} ",
            format_short_hash(str(source["sha256"])),
        )
        for position, (role, source) in enumerate(inputs.items())
    )


def _get_severity_rank(note: Note) -> int:
    return next(
        (rank for rank, word in enumerate(_SEVERE_CODE_PARTS) if word in note.code),
        len(_SEVERE_CODE_PARTS),
    )

"""The assignment of a validation's notes to the sections of its report."""

from collections.abc import Collection, Sequence

from gxstats.core.notes import Note, deduplicate_notes
from gxstats.core.result import Result

HOLDOUT_NOTE = Note(
    "holdout",
    "These samples are a hold-out from the development study, not an independent cohort. "
    "They share its patients' source and laboratory, so performance elsewhere may be lower.",
)


def assign_section(
    result: Result | None, section: str, name: str, exclude: Collection[Note] = ()
) -> list[tuple[str, Note]]:
    notes = () if result is None else [note for note in result.notes if note not in exclude]
    return [(section, n.with_prefix(f"{name}: " if name else "")) for n in notes]


def group_by_section(section_notes: Sequence[tuple[str, Note]]) -> dict[str, tuple[Note, ...]]:
    sections = dict.fromkeys(section for section, _ in section_notes)
    return {
        s: deduplicate_notes(note for section, note in section_notes if section == s)
        for s in sections
    }

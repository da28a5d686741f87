"""Automatic checks of a study's design."""

import re

import pandas as pd

from gxstats.core.notes import Note, create_id_note
from gxstats.core.text import format_count

_SITE_WORDS = {"site", "hospital", "centre", "center", "clinic", "institution", "institute"}
_SITE_WORDS |= {"batch", "plate", "lab", "laboratory", "platform", "scanner", "series"}
# The site of a relapse follows from the outcome, and says nothing of where a sample was measured.
_EVENT_WORDS = {"relapse", "recurrence", "metastasis", "progression"}


def is_site_column(column_name: object) -> bool:
    """Whether a column's name says that it holds a site or a batch.

    >>> [is_site_column(name) for name in ("Hospital", "scanBatch2", "label", "relapse_site")]
    [True, True, False, False]
    """
    words = set(split_words(column_name))
    return bool(_SITE_WORDS & (words - {"site"} if words & _EVENT_WORDS else words))


def split_words(column_name: object) -> list[str]:
    return [word.casefold() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+", str(column_name))]


def create_overlap_notes(matches: pd.DataFrame) -> tuple[Note, ...]:
    """A note on samples that match a model's development set, by id, profile or patient."""
    if matches.empty:
        return ()
    criteria = {"same_id": "id", "same_profile": "expression profile", "same_patient": "patient"}
    counts = ", ".join(
        f"{n:,} by {name}" for key, name in criteria.items() if (n := matches[key].sum())
    )
    count = format_count(len(matches), "sample")
    statement = f"The model's development set matches {count}: {counts}"
    advice = "The estimates are optimistic; exclude these samples."
    if not matches.same_profile.any():
        advice += " If the ids are equal only by coincidence, give this cohort ids of its own."
    return (create_id_note("shared_samples", statement, matches.index, advice),)

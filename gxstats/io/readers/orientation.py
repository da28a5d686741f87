"""Inference of whether genes or samples are in rows. The matrix dimensions are not used."""

from collections.abc import Collection
from dataclasses import dataclass

from gxstats.core.notes import Note
from gxstats.io import column_names
from gxstats.io.readers.formats import GENES_IN_ROWS, SAMPLES_IN_ROWS


@dataclass(frozen=True)
class ExpectedIds:
    """The ids that the caller expects."""

    samples: Collection[str] = ()
    genes: Collection[str] = ()


def infer_orientation(
    name: str,
    id_column_name: str,
    row_ids: list[str],
    column_ids: list[str],
    expected_ids: ExpectedIds,
) -> tuple[str, list[Note]]:
    """The orientation, and a note unless the header declares genes in rows."""

    def choose_by_counts(
        row_matches: int, column_matches: int, if_in_rows: str, otherwise: str
    ) -> str | None:
        # Numbers may serve as ids on both axes, so require a fivefold difference.
        if row_matches > 5 * column_matches:
            return if_in_rows
        return otherwise if column_matches > 5 * row_matches else None

    def count_matches(expected: Collection[str]) -> tuple[int, int]:
        return sum(i in expected for i in row_ids), sum(i in expected for i in column_ids)

    def attach_note(code: str, orientation: str, reason: str) -> tuple[str, list[Note]]:
        description = "genes in rows" if orientation == GENES_IN_ROWS else "samples in rows"
        return orientation, [Note(code, f"{name} was read with {description}, {reason}.")]

    has_gene_header = (
        column_names.normalize_column_name(id_column_name) in column_names.GENE_ID_NAMES
    )
    rules = {
        "based on the axis that has the sample table's ids": lambda: choose_by_counts(
            *count_matches(expected_ids.samples), SAMPLES_IN_ROWS, GENES_IN_ROWS
        ),
        "based on the axis that has the model's genes": lambda: choose_by_counts(
            *count_matches(expected_ids.genes), GENES_IN_ROWS, SAMPLES_IN_ROWS
        ),
        "based on its header": lambda: GENES_IN_ROWS if has_gene_header else None,
        "based on the format of the ids": lambda: choose_by_counts(
            column_names.count_gene_ids(row_ids) + column_names.count_sample_ids(column_ids),
            column_names.count_gene_ids(column_ids) + column_names.count_sample_ids(row_ids),
            GENES_IN_ROWS,
            SAMPLES_IN_ROWS,
        ),
    }
    for reason, rule in rules.items():
        if orientation := rule():
            if orientation == GENES_IN_ROWS and has_gene_header:
                return orientation, []
            return attach_note("orientation", orientation, reason)

    hint = "If that is wrong, set orientation= (--orientation)"
    if column_names.normalize_column_name(id_column_name) in (
        *column_names.SAMPLE_ID_NAMES,
        *column_names.PATIENT_ID_NAMES,
    ) and not _is_generic_id_name(id_column_name):
        reason = f"since its ids are headed {id_column_name!r}. {hint}"
        return attach_note("orientation_assumed", SAMPLES_IN_ROWS, reason)
    return attach_note("orientation_assumed", GENES_IN_ROWS, f"which is the default. {hint}")


def _is_generic_id_name(id_column_name: str) -> bool:
    return column_names.normalize_column_name(id_column_name) in ("id", "name")

"""The role of each column of a matrix: ids, values or annotation."""

import dataclasses
import itertools
import re
from collections.abc import Iterable
from dataclasses import dataclass

from gxstats.core.errors import InputError, format_truncated_list
from gxstats.core.non_detects import is_non_detect
from gxstats.io import column_names
from gxstats.io.clinical_names import is_gene_or_clinical_name
from gxstats.io.readers import cells
from gxstats.io.readers.orientation import ExpectedIds
from gxstats.io.readers.rows import sample_evenly
from gxstats.io.readers.table import Table

_CATEGORY_CODE = re.compile(r"-?\d([.,]0*)?")


@dataclass(frozen=True)
class ColumnKinds:
    """The indices of the text columns and of the empty columns."""

    text: frozenset[int] = frozenset()
    empty: frozenset[int] = frozenset()


def classify_columns(table: Table, expected_ids: ExpectedIds) -> ColumnKinds:
    # Three rows identify most numeric columns. The others are classified from 50 rows, or from
    # all rows if those 50 are inconclusive.
    body = table.body
    sampled_columns = zip(
        *(table.get_fields(row) for row in sample_evenly(range(len(body)), 3)), strict=True
    )
    candidates = [
        column
        for column, fields in enumerate(sampled_columns)
        if not all(cells.is_number(cells.normalize_cell(field)) for field in fields)
    ]
    text_columns, empty_columns = set(), set()
    sampled_table = dataclasses.replace(
        table, body=body.take_rows(sample_evenly(range(len(body)), 50))
    )
    for sample in (sampled_table, table):
        undecided = []
        for column, column_cells in zip(candidates, sample.get_columns(candidates), strict=True):
            text_count, number_count = (
                sum(map(cells.is_text, column_cells)),
                sum(map(cells.is_number, column_cells)),
            )
            if text_count > 4 * number_count and table.header[column] not in expected_ids.samples:
                text_columns.add(column)
            elif not number_count:
                undecided.append(column)
                if sample is table and not any(column_cells):
                    empty_columns.add(column)
        candidates = undecided
    return ColumnKinds(frozenset(text_columns), frozenset(empty_columns))


def find_id_column(table: Table, kinds: ColumnKinds) -> int:
    """The first column, unless it holds row numbers or values and another holds ids."""
    header = table.header
    used = [j for j in range(len(header)) if header[j] or j not in kinds.empty] or [0]
    first = used[0]
    named_id_columns = [
        j
        for j in used
        if column_names.normalize_column_name(header[j])
        in (*column_names.GENE_ID_NAMES, *column_names.SAMPLE_ID_NAMES)
    ]
    is_description = column_names.normalize_column_name(header[first]) in (
        "description",
        "desc",
        "genetitle",
    )
    if first in named_id_columns or (
        first in kinds.text and not (is_description and named_id_columns)
    ):
        return first
    others = named_id_columns or sorted(kinds.text)
    if not others or column_names.is_id_name(header[first]):
        return first
    [first_cells] = table.get_columns([first])
    are_ids = not header[first] or (all(map(str.isdigit, first_cells)) and others[0] < used[-1])
    return first if are_ids and not column_names.is_row_number_sequence(first_cells) else others[0]


def read_row_ids(table: Table, column: int) -> list[str]:
    [ids] = table.get_columns([column])
    keys = [column_names.normalize_column_name(name) for name in table.header[:2]]
    if keys == ["hugosymbol", "entrezgeneid"] and "" in ids:
        [entrez] = table.get_columns([1])
        return [symbol or number for symbol, number in zip(ids, entrez, strict=True)]
    name = table.header[column]
    numbers = list(itertools.filterfalse(is_non_detect, ids))
    are_values = all(map(cells.is_number, numbers)) and not all(map(str.isalnum, numbers))
    if are_values and name and not column_names.is_id_name(name):
        raise InputError(
            f"{table.name} has no column of ids: its first column, {name!r}, holds values such "
            f"as {format_truncated_list(ids[:3])}. Add one."
        )
    return ids


def find_value_columns(
    table: Table,
    kinds: ColumnKinds,
    id_column: int,
    expected_ids: ExpectedIds,
    *,
    genes_in_rows: bool,
) -> list[int]:
    annotation_names, expected_names = (
        (column_names.GENE_ANNOTATION_NAMES, expected_ids.samples)
        if genes_in_rows
        else (column_names.SAMPLE_ANNOTATION_NAMES, expected_ids.genes)
    )

    def is_value_column(column: int, name: str) -> bool:
        if column == id_column or column in kinds.text:
            return False
        if not name:
            return column > id_column and column not in kinds.empty
        if column == 0 and column_names.is_row_number_sequence(table.get_columns([0])[0]):
            return False
        is_annotation = column_names.normalize_column_name(name) in annotation_names
        if name in expected_names or not is_annotation:
            return True
        return is_gene_or_clinical_name(name) and is_continuous(table.get_columns([column])[0])

    columns = [j for j, name in enumerate(table.header) if is_value_column(j, name)]
    if not columns:
        raise InputError(
            f"{table.name} has no column of expression values. Its columns are "
            f"{format_truncated_list(table.header)}, and {table.body.format_location(0)} holds "
            f"{format_truncated_list(table.body.get_cells(0))}."
        )
    return columns


def is_continuous(values: Iterable[str]) -> bool:
    """Whether ``values`` are measurements, as opposed to labels or one-digit category codes.

    >>> is_continuous(["7.25", "8"]), is_continuous(["1", "2.0", "-9", "NA"])
    (True, False)
    """
    return any(cells.is_number(value) and not _CATEGORY_CODE.fullmatch(value) for value in values)


def get_column_ids(table: Table, columns: list[int]) -> list[str]:
    ids = [table.header[j] for j in columns]
    if "" in ids:
        raise InputError(
            f"Column {columns[ids.index('')] + 1:,} of {table.name} has values but no name. "
            "Name it, or move the header to the right if it starts above the ids."
        )
    return ids


def read_descriptions(
    table: Table, kinds: ColumnKinds, others: list[int], ids: list[str]
) -> dict[str, str]:
    """Each gene's symbol and description, or else its first two columns of other text."""
    keys = {column_names.normalize_column_name(table.header[j]): j for j in others}
    columns = [keys[key] for key in column_names.DESCRIPTION_NAMES if key in keys] or [
        j
        for key, j in keys.items()
        if j in kinds.text and key not in column_names.GENE_ANNOTATION_NAMES
    ]
    descriptions: dict[str, str] = {}
    for gene, *texts in zip(ids, *table.get_columns(columns[:2]), strict=True):
        if parts := [text for text in texts if text != gene and not cells.is_missing(text)]:
            descriptions.setdefault(gene, ": ".join(dict.fromkeys(parts)))
    return descriptions

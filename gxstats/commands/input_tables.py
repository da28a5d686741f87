"""The input files of a command: the filtered sample table, the matrices and the gene map."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from gxstats.core.alignment import Exclusion
from gxstats.core.columns import find_column
from gxstats.core.errors import InputError, format_truncated_list
from gxstats.core.notes import deduplicate_notes
from gxstats.io.attributes import get_notes
from gxstats.io.hashing import hash_file
from gxstats.io.readers.expression import read_expression
from gxstats.io.readers.rows import read_rows
from gxstats.io.readers.samples import create_repeated_patient_notes, read_samples
from gxstats.io.readers.table import find_table
from gxstats.study.artifacts.provenance import InputFile, Provenance
from gxstats.study.validation.population import (
    describe_conditions,
    match_conditions,
    redact_condition,
)
lazy from gxstats.models.locked import LockedModel

#: The keyword arguments of ``InputTables.read``.
READING_OPTIONS = (
    *("id", "where", "sheet", "expression_sheet"),
    *("decimal", "orientation", "strand", "last_cycle"),
)


@dataclass(frozen=True)
class InputTables:
    """The rows of the sample table that match ``where``, and any expression matrices."""

    samples: pd.DataFrame
    expression: pd.DataFrame | None
    repeat_expression: pd.DataFrame | None
    provenance: Provenance
    unfiltered_samples: pd.DataFrame

    @classmethod
    def read(
        cls,
        files: Mapping[str, Path],
        *,
        id: str | None = None,
        where: Sequence[str] = (),
        sheet: str | None = None,
        expression_sheet: str | None = None,
        decimal: str | None = None,
        orientation: str | None = None,
        strand: str = "unstranded",
        last_cycle: float | None = None,
    ) -> InputTables:
        """Read the files in the roles ``samples``, ``expression`` and ``repeat_expression``.

        Files in other roles are only hashed. ``sheet`` is that of any workbook, unless the matrix
        has an ``expression_sheet`` of its own.
        """
        table = read_samples(
            files["samples"],
            id=id,
            sheet=sheet,
            decimal=decimal,
            expression=files.get("expression"),
        )
        is_selected = match_conditions(table, where)
        excluded, notes, matrices = table.index[~is_selected], get_notes(table), {}
        for role in sorted(files.keys() & {"expression", "repeat_expression"}):
            matrix = read_expression(
                files[role],
                samples=table.index,
                sheet=expression_sheet or sheet,
                decimal=decimal,
                orientation=orientation,
                strand=strand,
                last_cycle=last_cycle,
            )
            notes += get_notes(matrix)
            matrices[role] = matrix[~matrix.index.isin(excluded)] if len(excluded) else matrix
        reason = f"not meeting {describe_conditions(table, where)}"
        left_out = (Exclusion(reason, len(excluded), ""),) if len(excluded) else ()
        provenance = Provenance(
            "", files=hash_input_files(files), notes=notes, left_out=left_out, from_files=True
        )
        return cls(
            table[is_selected],
            matrices.get("expression"),
            matrices.get("repeat_expression"),
            provenance,
            table,
        )

    def get_column(self, name: str | None) -> pd.Series | None:
        """The column of that name. A name is only looked up, never evaluated."""
        return None if name is None else find_column(self.samples, name)

    def build_provenance(
        self,
        analysis: str,
        options: Mapping[str, Any],
        command: str | None = None,
        *,
        unlinked: bool = False,
    ) -> Provenance:
        """``unlinked`` adds a note on repeated patient ids, for a run that does not group them."""
        notes = deduplicate_notes(
            self.provenance.notes, create_repeated_patient_notes(self.samples) if unlinked else ()
        )
        provenance = dataclasses.replace(
            self.provenance, analysis=analysis, options=options, command=command, notes=notes
        )
        return provenance.redact_filter(
            lambda text: redact_condition(self.unfiltered_samples, text)
        )


def read_gene_map(path: Path) -> pd.Series:
    """A table of two columns, the data's gene id and the model's, with or without a header."""
    table = find_table(read_rows(path))
    if len(table.header) != 2:
        raise InputError(
            f"A gene map has two columns, the data's gene id and then the model's, but {path} has "
            f"{len(table.header):,}: {format_truncated_list(table.header)}."
        )
    # A header read as a pair matches no gene, whereas a pair read as a header would be lost.
    pairs = [tuple(table.header)] if table.has_header else []
    pairs += zip(*table.get_columns([0, 1]), strict=True)
    targets = [target.strip() or None for _, target in pairs]
    return pd.Series(targets, index=[source.strip() for source, _ in pairs], dtype=object)


def read_model_input(
    model: LockedModel, expression: Path, gene_map: Path | None, **reading: Any
) -> tuple[pd.DataFrame, pd.Series | None]:
    """The matrix to score with ``model``, and the gene map if there is one."""
    mapping = None if gene_map is None else read_gene_map(gene_map)
    genes = model.record.required_genes if mapping is None else mapping.index
    return read_expression(expression, genes=genes, **reading), mapping


def hash_input_files(files: Mapping[str, Path]) -> dict[str, InputFile]:
    return {role: InputFile(Path(path).absolute(), hash_file(path)) for role, path in files.items()}

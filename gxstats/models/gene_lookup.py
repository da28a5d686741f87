"""Lookup of a model's genes in new data, by id."""

import re
from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd

from gxstats.core.columns import as_matrix, normalize_name
from gxstats.core.errors import InputError, format_truncated_list
from gxstats.core.text import format_count
from gxstats.core.types import Floats
from gxstats.io.attributes import get_merged_genes
from gxstats.preprocessing.expression import reject_infinite_values

type GeneMap = Mapping[str, str] | pd.Series | pd.DataFrame


def is_positional_index(genes: pd.Index) -> bool:
    """Whether ``genes`` is the default RangeIndex of an array rather than gene ids."""
    return genes.dtype.kind in "iu" and genes.equals(pd.RangeIndex(len(genes)))


def select_merged_genes(table: object, genes: Sequence[str]) -> dict[str, int]:
    """The row count of each of ``genes`` that the reader merged from several rows."""
    row_counts = get_merged_genes(table)
    return {gene: row_counts[gene] for gene in genes if gene in row_counts}


def parse_gene_map(gene_map: GeneMap) -> dict[str, list[str]]:
    """Map each of the data's ids to a list of model genes, which may be empty."""
    if isinstance(gene_map, pd.DataFrame) and gene_map.shape[1] == 2:
        pairs = gene_map.convert_dtypes()  # Entrez ids with gaps are floats
        gene_map = pairs.iloc[:, 1].set_axis(pd.Index(pairs.iloc[:, 0]))
    if not isinstance(gene_map, Mapping | pd.Series):
        raise InputError(
            "gene_map must map the data's gene ids to the model's, as a dict, a Series or "
            "a DataFrame of two columns."
        )
    targets: dict[str, list[str]] = {}
    for source_id, target in gene_map.items():
        targets.setdefault(str(source_id), []).extend([] if pd.isna(target) else [str(target)])
    return targets


class GeneLookup:
    """A table's columns under the model's ids. Ids that map to one gene are averaged.

    An unmapped id maps to itself, unless other ids map to it: probe 2099 of an array is
    unrelated to the Entrez gene 2099.
    """

    def __init__(self, table: pd.DataFrame, gene_map: GeneMap | None = None) -> None:
        self.table = table
        ids = [str(gene) for gene in table.columns.tolist()]
        mapped_genes = {} if gene_map is None else parse_gene_map(gene_map)
        map_targets = {
            gene for source_id in mapped_genes.keys() & ids for gene in mapped_genes[source_id]
        }
        self.columns: dict[str, list[int]] = {}
        for position, source_id in enumerate(ids):
            for gene in dict.fromkeys(
                mapped_genes.get(source_id, () if source_id in map_targets else (source_id,))
            ):
                self.columns.setdefault(gene, []).append(position)
        self.ids = ids
        self._optional_values: dict[tuple[str, ...], Floats] = {}

    def has_genes(self, genes: Sequence[str]) -> bool:
        return all(gene in self.columns for gene in genes)

    def select_gene_map(self, genes: Collection[str]) -> dict[str, list[str]] | None:
        """The model genes of each id that supplies one of ``genes``; None if no id is renamed."""
        selected: dict[str, list[str]] = {}
        for gene in sorted(genes):
            for column in self.columns[gene]:
                selected.setdefault(self.ids[column], []).append(gene)
        return selected if any(targets != [key] for key, targets in selected.items()) else None

    def read_values(self, genes: Sequence[str]) -> Floats:
        if not self.has_genes(genes):
            raise self._create_missing_genes_error(genes)
        values = self._read_columns(genes)
        reject_infinite_values(values, self.table.index, pd.Index(genes))
        return values

    def read_optional(self, genes: Sequence[str]) -> Floats:
        """The values of genes that the table may lack; NaN if absent, repeated or not numeric."""
        key = tuple(genes)
        if key not in self._optional_values:
            dtypes, values = (
                self.table.dtypes.tolist(),
                np.full((len(self.table), len(key)), np.nan),
            )
            usable = [
                position
                for position, gene in enumerate(genes)
                if (columns := self.columns.get(gene))
                and len({self.ids[column] for column in columns}) == len(columns)
                and all(pd.api.types.is_numeric_dtype(dtypes[column]) for column in columns)
            ]
            values[:, usable] = self._read_columns([genes[position] for position in usable])
            self._optional_values[key] = np.where(np.isinf(values), np.nan, values)
        return self._optional_values[key]

    def check_merged_genes(self, genes: Sequence[str], training_counts: Mapping[str, int]) -> None:
        """Refuse a gene that the reader merged from more rows than it had in the training data."""
        row_counts = get_merged_genes(self.table)
        for gene in genes if row_counts else ():
            is_own_id = [self.ids[column] for column in self.columns.get(gene, ())] == [gene]
            if is_own_id and row_counts.get(gene, 1) > training_counts.get(gene, 1):
                raise _create_repeated_gene_error(gene, row_counts[gene])

    def _read_columns(self, genes: Sequence[str]) -> Floats:
        values = self._read_matrix([self.columns[gene][0] for gene in genes])
        for position, gene in enumerate(genes):
            if len(columns := self.columns[gene]) == 1:
                continue
            if len({self.ids[column] for column in columns}) < len(columns):
                raise _create_repeated_gene_error(gene, len(columns))
            values[:, position] = pd.DataFrame(self._read_matrix(columns)).mean(axis=1)
        return values

    def _read_matrix(self, columns: list[int]) -> Floats:
        return np.array(as_matrix(self.table.iloc[:, columns]), order="C")

    def _create_missing_genes_error(self, genes: Sequence[str]) -> InputError:
        absent = [gene for gene in genes if gene not in self.columns]
        by_key = {normalize_name(source_id): source_id for source_id in self.ids}
        case_variants = [
            by_key[normalize_name(gene)] for gene in absent if normalize_name(gene) in by_key
        ]
        dates = [
            source_id
            for source_id in self.ids
            if re.fullmatch(r"\d\d?-(Mar|Sep|Oct|Dec)", source_id)
        ]
        if self.table.index.astype(str).isin(absent).any():
            hint = "They are in the rows: transpose the matrix, so that samples are rows."
        elif case_variants:
            variants = format_truncated_list(case_variants)
            hint = f"The data spell them in another letter case: {variants}."
        elif dates and any(re.match(r"MARC|SEP|OCT|DEC", gene) for gene in absent):
            hint = (
                f"The data have {format_truncated_list(dates, 3)}: a spreadsheet may have turned "
                "names into dates."
            )
        elif len(absent) == len(genes):
            hint = (
                f"The data's ids are like {format_truncated_list(self.ids, 3)}. For another "
                "platform, give a map from these ids to the model's with gene_map= (--gene-map)."
            )
        else:
            hint = (
                "A model cannot score without all of its genes. For a platform that lacks some, "
                "see model.bridge_platform (`gxstats bridge`)."
            )
        return InputError(
            f"The model needs {format_count(len(genes), 'gene')}, but the data lack "
            f"{len(absent):,}: {format_truncated_list(absent)}. {hint}"
        )


def _create_repeated_gene_error(gene: str, count: int) -> InputError:
    return InputError(
        f"The model needs the gene {gene!r}, which the data have {count} times, more often than "
        "the training data. Keep only the measurement that the model was trained on."
    )

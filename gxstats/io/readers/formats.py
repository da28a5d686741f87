"""Format detection, and the parsers of the formats that extend a plain table."""

import dataclasses
import itertools
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from gxstats.core.columns import normalize_name
from gxstats.core.errors import InputError, format_truncated_list
from gxstats.core.notes import Note
from gxstats.core.text import format_count
from gxstats.io.attributes import DeclaredScale
from gxstats.io.column_names import normalize_column_name
from gxstats.io.paths import PathLike
from gxstats.io.readers.cells import normalize_cell
from gxstats.io.readers.rows import Rows, read_rows
from gxstats.io.readers.table import Table, find_table, trim_empty_columns

GENES_IN_ROWS, SAMPLES_IN_ROWS = "genes_in_rows", "samples_in_rows"
STRANDS = ("unstranded", "forward", "reverse")

FORMAT_TITLES = {
    "table": "plain table",
    "geo_series_matrix": "GEO series matrix",
    "gct_1.2": "GCT 1.2",
    "gct_1.3": "GCT 1.3",
    "res": "RES",
    "cls": "CLS class labels",
    "featurecounts": "featureCounts",
    "htseq": "htseq-count",
    "star_reads_per_gene": "STAR reads per gene",
    "quantification": "quantification of one sample",
    "abundance": "TPM or FPKM of one sample",
    "cbioportal_expression": "cBioPortal expression",
    "cbioportal_clinical": "cBioPortal clinical data",
    "xena_browser_download": "UCSC Xena download",
    "r_write_table": "R's write.table",
    "r_write_csv": "R's write.csv",
}

_FORMAT_SCALES: dict[str, DeclaredScale] = {
    "featurecounts": "counts",
    "htseq": "counts",
    "star_reads_per_gene": "counts",
    "quantification": "counts",
    "abundance": "unlogged",
}

_FEATURECOUNTS_COLUMNS = ["geneid", "chr", "start", "end", "strand", "length"]
#: Quantifier output has several measures of one sample, which must not be read as samples.
#: Maps the columns that identify such a file to the names of its count column.
_COUNT_COLUMNS = {
    ("effectivelength", "tpm"): ("numreads", "expectedcount"),  # Salmon, RSEM
    ("efflength", "tpm"): ("estcounts",),  # kallisto, eXpress
    ("eeln", "tpm"): ("ecount",),  # piscem
}
#: The same for quantifiers without counts: StringTie, Cufflinks and Ballgown's tables.
_ABUNDANCE_COLUMNS = {
    ("coverage", "fpkm", "tpm"): "tpm",
    ("fpkm", "fpkmconflo"): "fpkm",
    ("tname", "cov", "fpkm"): "fpkm",
}
#: The Connectivity Map's code for a missing value or annotation.
GCT_MISSING_VALUE = -666
_GCT_MISSING = re.compile(rf"{GCT_MISSING_VALUE}(\.0*)?")
_GDC_STRANDS = ["unstranded", "strandedfirst", "strandedsecond"]


@dataclass(frozen=True)
class Source:
    """A file's table and the layout that its format defines. A None field must be inferred."""

    format: str
    table: Table
    orientation: str | None = None
    id_column: int | None = None
    value_columns: list[int] | None = None
    #: Whether the file is named for its sample; with several value columns, these are strands.
    is_single_sample: bool = False
    #: Sample annotation in the file: the cells of each column by name, with the ids first.
    sample_columns: Mapping[str, list[str]] = field(default_factory=dict)

    @property
    def scale(self) -> DeclaredScale | None:
        return _FORMAT_SCALES.get(self.format)


def open_source(path: PathLike, sheet: str | int | None = None) -> Source:
    try:
        rows = read_rows(path, sheet)
    except MemoryError:
        raise InputError(
            f"{path} is within the limits on size, but does not fit in the available memory. "
            "Keep only the samples or genes that you need."
        ) from None
    readers: tuple[Callable[[Rows], Source | None], ...] = (
        _parse_geo,
        _parse_gct,
        _parse_res,
        _parse_cls,
        _parse_star,
    )
    source = next(filter(None, (reader(rows) for reader in readers)), None)
    return source or _detect_format_from_header(find_table(rows), rows)


def _parse_geo(rows: Rows) -> Source | None:
    if not rows.lines[0].lower().startswith(("!series_", "!sample_")):
        return None
    marker_rows = {
        rows.get_first_cell(i).lower(): i for i, line in enumerate(rows.lines) if line[0] == "!"
    }
    begin, end = (
        marker_rows.get("!series_matrix_table_begin"),
        marker_rows.get("!series_matrix_table_end"),
    )
    if begin is None or end is None or end <= begin + 1:
        raise InputError(
            f"The series matrix {rows.name} is cut off: it has no table between "
            "!series_matrix_table_begin and !series_matrix_table_end. Download it again."
        )
    if end < len(rows) - 1:
        raise InputError(
            "The series matrix has content after its end marker, in "
            f"{rows.format_location(end + 1)}."
        )
    table = trim_empty_columns(Table(rows.get_cells(begin + 1), rows[begin + 2 : end]))
    columns = _parse_geo_characteristics(rows[:begin], table.header[1:])
    values = list(range(1, len(table.header)))
    return Source("geo_series_matrix", table, GENES_IN_ROWS, 0, values, sample_columns=columns)


def _parse_geo_characteristics(rows: Rows, ids: list[str]) -> dict[str, list[str]]:
    """Parse the ``!Sample_`` lines. Keys may differ within a line, so each cell is parsed."""
    columns = {"sample": ids}
    for row in range(len(rows)):
        field = re.fullmatch(
            r"!sample_(title|source_name|characteristics|platform_id)(?:_ch1|(_ch\d))?",
            rows.get_first_cell(row).lower(),
        )
        if not field:
            continue
        cells = Table(["", *ids], rows).get_fields(row)[1:]
        for position, cell in enumerate(map(normalize_cell, cells)):
            key, colon, value = cell.partition(":")
            if not (colon and field[1] == "characteristics"):
                key, value = field[1], cell
            key = key.strip() + (field[2] or "")
            if value := value.strip():
                column = columns.setdefault(
                    "sample_ch1" if key == "sample" else key, [""] * len(ids)
                )
                column[position] = "; ".join(filter(None, [column[position], value]))
    return columns


def _parse_gct(rows: Rows) -> Source | None:
    version = rows.get_first_cell(0).replace(",", ".")
    if version not in ("#1.2", "#1.3"):
        return None
    sizes = _parse_integers(rows.get_cells(1))
    if len(sizes) not in (2, 4) or len(rows) < 3:
        raise InputError(
            f"The GCT file {rows.name} must give its numbers of genes and samples in its second "
            "line, and the column names in its third."
        )
    n_genes, n_samples, n_annotation_columns, n_annotation_rows = (*sizes, 1, 0)[:4]
    full_table = trim_empty_columns(Table(rows.get_cells(2), rows[3:]))
    table = dataclasses.replace(full_table, body=full_table.body[n_annotation_rows:])
    first = 1 + n_annotation_columns
    _check_count(rows, "sample", n_samples, len(table.header) - first)
    _check_count(rows, "gene", n_genes, len(table.body))

    annotation_rows = [
        list(map(normalize_cell, full_table.get_fields(row)))
        for row in range(len(full_table.body[:n_annotation_rows]))
    ]
    columns = {"sample": table.header[first:]}
    for name, *cells in annotation_rows:
        annotations = [
            "" if _GCT_MISSING.fullmatch(cell) else cell for cell in cells[n_annotation_columns:]
        ]
        columns["sample_annotation" if name == "sample" else name] = annotations
    values = list(range(first, len(table.header)))
    return Source(f"gct_{version[1:]}", table, GENES_IN_ROWS, 0, values, sample_columns=columns)


def _parse_res(rows: Rows) -> Source | None:
    if [normalize_column_name(cell) for cell in rows.get_cells(0, 2)] != [
        "description",
        "accession",
    ]:
        return None
    header = rows.get_cells(0)
    if any(header[3::2]):
        return None
    # The line of sample descriptions may be empty, and then it is not among the rows.
    counts = {row: _parse_integers(rows.get_cells(row)) for row in (1, 2)}
    row = max((row for row, numbers in counts.items() if len(numbers) == 1), default=None)
    if row is None:
        raise InputError(f"The RES file {rows.name} lacks its third line, the number of genes.")
    while not header[-1]:
        header.pop()
    table = Table([*header, ""], rows[row + 1 :])
    _check_count(rows, "gene", counts[row][0], len(table.body))
    return Source("res", table, GENES_IN_ROWS, 1, list(range(2, len(header), 2)))


def _parse_cls(rows: Rows) -> Source | None:
    def split_tokens(lines: list[str]) -> list[str]:
        return " ".join(lines).replace(rows.separator, " ").replace('"', "").split()

    sizes = _parse_integers(split_tokens([rows.lines[0][:100]]))
    if len(sizes) != 3 or not rows.get_first_cell(1).startswith("#"):
        return None
    classes, codes = (
        split_tokens([rows.lines[1].replace("#", "", 1)]),
        split_tokens(rows.lines[2:]),
    )
    _check_count(rows, "sample", sizes[0], len(codes))
    _check_count(rows, "class name", sizes[1], len(classes))
    unique_codes = list(dict.fromkeys(codes))
    by_number = {str(number): name for number, name in enumerate(classes)}
    by_key = {normalize_name(name): name for name in classes}
    if set(unique_codes) <= set(classes):
        class_by_code = {name: name for name in classes}
    elif len(by_key) == len(classes) and set(map(normalize_name, unique_codes)) <= set(by_key):
        class_by_code = {code: by_key[normalize_name(code)] for code in unique_codes}
    elif set(unique_codes) <= set(by_number):
        class_by_code = by_number
    elif len(unique_codes) == len(classes) and _can_match_by_order(unique_codes, classes):
        class_by_code = dict(zip(unique_codes, classes, strict=True))
    else:
        raise InputError(
            f"In {rows.name}, it is unclear how the labels {format_truncated_list(unique_codes)} "
            f"stand for the classes {format_truncated_list(classes)}. Write the class names "
            "themselves in the third line."
        )
    labels = [normalize_cell(class_by_code[code]) for code in codes]
    notes = []
    if class_by_code is by_number and unique_codes != sorted(unique_codes, key=int):
        message = (
            f"In {rows.name}, code 0 was read as {classes[0]!r}, although the first label is "
            f"{unique_codes[0]}. Some programs give the first class name to the first label: "
            "check it."
        )
        notes.append(Note("class_codes", message))
    elif class_by_code is not by_number and any(
        normalize_name(c) != normalize_name(class_by_code[c]) for c in unique_codes
    ):
        pairs = ", ".join(f"{code!r} as {class_by_code[code]!r}" for code in unique_codes)
        message = f"In {rows.name}, labels were matched to classes in order: {pairs}."
        notes.append(Note("class_codes", message))
    return Source("cls", Table([], rows[:0], notes=tuple(notes)), sample_columns={"class": labels})


def _can_match_by_order(labels: list[str], classes: list[str]) -> bool:
    """Whether nothing contradicts the CLS rule that the first label is the first class."""
    if "".join(labels).isdigit():
        return labels == sorted(labels)
    for label, assigned in zip(
        map(normalize_name, labels), map(normalize_name, classes), strict=True
    ):
        # "T" or "Tumour" resembles "tumor", and must not become "normal".
        prefix_lengths = {
            name: sum(name.startswith(prefix) for prefix in itertools.accumulate(label))
            for name in map(normalize_name, classes)
        }
        if prefix_lengths[assigned] < max(prefix_lengths.values()):
            return False
    return True


def _parse_star(rows: Rows) -> Source | None:
    if rows.get_first_cell(0) != "N_unmapped" or len(rows.get_cells(0)) < 4:
        return None
    table = Table(["", *STRANDS], rows, has_header=False)
    return Source("star_reads_per_gene", table, GENES_IN_ROWS, 0, [1, 2, 3], is_single_sample=True)


def _detect_format_from_header(table: Table, rows: Rows) -> Source:
    """Detect the formats that are plain tables, from their column names."""
    keys = [normalize_column_name(name) for name in table.header[:20]]
    last = len(table.header) - 1
    if not table.has_header:
        is_htseq = rows.get_first_cell(-1).startswith("__")
        if is_htseq or last == 1:
            values = [last] if last <= 3 and not _is_count_column(table, last - 1) else None
            format_name = "htseq" if is_htseq else "table"
            return Source(
                format_name, table, GENES_IN_ROWS, 0, values, is_single_sample=bool(values)
            )
    if keys[:6] == _FEATURECOUNTS_COLUMNS:
        return Source("featurecounts", table, GENES_IN_ROWS, 0)
    if set(_GDC_STRANDS) <= set(keys):
        values = [keys.index(name) for name in _GDC_STRANDS]
        return Source("star_reads_per_gene", table, GENES_IN_ROWS, 0, values, is_single_sample=True)
    for marker_keys, count_keys in _COUNT_COLUMNS.items():
        if set(marker_keys) <= set(keys) and (
            values := [keys.index(c) for c in count_keys if c in keys]
        ):
            ids = keys.index("targetid") if "targetid" in keys else 0
            return Source(
                "quantification", table, GENES_IN_ROWS, ids, values[:1], is_single_sample=True
            )
    for required_keys, measure in _ABUNDANCE_COLUMNS.items():
        if set(required_keys) <= set(keys):
            ids, values = keys.index("tname") if "tname" in keys else 0, [keys.index(measure)]
            return Source("abundance", table, GENES_IN_ROWS, ids, values, is_single_sample=True)
    if keys[0] in ("hugosymbol", "entrezgeneid"):
        return Source("cbioportal_expression", table, GENES_IN_ROWS)
    if keys[:2] == ["sample", "samples"]:
        return Source("xena_browser_download", table, SAMPLES_IN_ROWS, 0)
    if "patientid" in keys and rows.get_first_cell(0).startswith("#"):
        return Source("cbioportal_clinical", table)
    if table.has_header and not keys[0]:
        is_csv = rows.separator in ",;" and not table.has_short_header
        return Source("r_write_csv" if is_csv else "r_write_table", table)
    return Source("table", table)


def _is_count_column(table: Table, column: int) -> bool:
    return column > 0 and "".join(table.body.get_cells(0)[column : column + 1]).isdigit()


def _parse_integers(cells: list[str]) -> list[int]:
    """The non-empty cells as integers, or an empty list if one is not an integer."""
    non_empty = [cell for cell in cells if cell]
    return list(map(int, non_empty)) if all(re.fullmatch(r"\d{1,12}", c) for c in non_empty) else []


def _check_count(rows: Rows, unit: str, declared_count: int, source: int) -> None:
    if declared_count != source:
        raise InputError(
            f"{rows.name} says that it has {format_count(declared_count, unit)}, but has "
            f"{max(source, 0):,}. If it was cut off, copy it again; if it was edited, correct the "
            "number at its top."
        )

"""Which samples come from one patient: by a column, by barcode, or by near-identical profiles."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from gxstats.core.columns import as_matrix, as_table
from gxstats.core.labels import normalize_label
from gxstats.core.notes import Note, create_id_note
from gxstats.core.replicates import find_replicate_pairs
from gxstats.core.text import format_count
from gxstats.core.types import Ints, Values

# Column names are matched in lower case, without punctuation.
_PERSON = "(patient|subject|donor|participant|individual|person|proband|volunteer|animal|mouse)s?"
_ID = "(ids?|identifier|uu?id|no|nr|num|number|code|barcode|name|key)"
_ID_COLUMN = re.compile(
    rf".*{_PERSON}(study|unique|anon|submitter)?{_ID}|id{_PERSON}"
    rf"|(pt|pat|u?subj?|indiv|ind|cases?){_ID}|.*cases?\d*(submitter|case)id|bcrpatient"
    rf"|(.*patient)?mrn{_ID}?|(medical|health)record{_ID}|(redcap)?recordid|nhs{_ID}"
)
# These can also hold a flag or a category: patient = yes or no, donor = living or deceased.
_PERSON_COLUMN = re.compile(rf"{_PERSON}|subj")
_ID_VALUE = re.compile(r"[a-z][\W_]*\d|\d\d|^[^\W\dynft]$")
# These can also hold a study, a site or a diagnosis, which have many samples for each value.
_AMBIGUOUS_COLUMN = re.compile(
    rf"case|pid|eid|id|barcode|submitterid|(study|record|hospital|chart){_ID}"
)
_MAX_MEAN_GROUP_SIZE = 5
_BARCODE = re.compile(
    r"(?<![A-Z])(TCGA[-._][A-Z\d]{2}[-._][A-Z\d]{4}|TARGET[-._]\d\d[-._][A-Z\d]{6}"
    r"|GTEX[-._][A-Z\d]{4,5}(?=[-._]\d{4}|$))(?![A-Z\d])"
)
_PLACEHOLDER = re.compile(r"[\W_]*(n/?a|nan|none|null|unk(nown)?|missing|not[\W_]*[a-z]+)?[\W_]*")
_BY_PROFILES = "by near-identical expression profiles"
_OPT_OUT_ADVICE = "To turn this off, pass patient=False (--no-patient)."


def infer_patients(
    table: pd.DataFrame | None,
    ids: pd.Index | None,
    expression: Values,
    *,
    patient: pd.Series | None = None,
    classes: Values = None,
) -> tuple[pd.Series | None, tuple[Note, ...]]:
    """The patient of each sample, and a note for each source that linked samples.

    Samples are linked by a patient column of ``table``, by TCGA, TARGET or GTEx barcodes, and by
    near-identical rows of ``expression``. Links are transitive. A declared ``patient`` replaces
    the columns and barcodes, so that only profiles add links to it. With ``classes``, in the order
    of ``ids``, near-identical profiles that have different classes get a note of their own.

    The result is indexed by ``ids`` (by default the index of ``table``, or of ``expression``), to
    which the other inputs are matched by id. It has no missing values. It is None if no samples
    are linked, other than by ``patient``.

    >>> table = pd.DataFrame({"Donor ID": ["A", "A", "B", None]}, index=["S1", "S2", "S3", "S4"])
    >>> patients, notes = infer_patients(table, None, None)
    >>> patients.tolist(), notes[0].code
    (['A', 'A', 'B', 'sample S4'], 'patients_inferred')
    """
    matrix = None if expression is None else as_table("expression", expression)
    if ids is None:
        ids = next((frame.index for frame in (table, matrix) if frame is not None), pd.Index([]))
    ids = ids if isinstance(ids, pd.Index) else pd.Index(ids)
    if patient is None:
        sources = list(_find_id_sources(table, ids))
    else:
        sources = [("", _select_rows(patient, ids))]

    links = [(f"by {source}", _find_equal_label_pairs(labels)) for source, labels in sources]
    if matrix is not None:
        links.append((_BY_PROFILES, _find_profile_pairs(matrix, ids)))
    groups: Ints = np.arange(len(ids))
    pairs, notes = np.empty((0, 2), dtype=np.intp), []
    for link_index, (link_source, new_pairs) in enumerate(links):
        is_new = groups[new_pairs[:, 0]] != groups[new_pairs[:, 1]]
        if not is_new.any():
            continue
        pairs = np.vstack([pairs, new_pairs])
        groups = _label_components(pairs, len(ids))
        if patient is None or link_index > 0:
            notes.append(_describe_links(link_source, new_pairs[is_new], ids))
        if link_source == _BY_PROFILES and classes is not None:
            notes += _describe_conflicts(new_pairs[is_new], np.asarray(classes), ids)
    if not notes:
        return None, ()
    return _assign_group_names(groups, [labels for _, labels in sources], ids), tuple(notes)


def find_patient_ids(table: pd.DataFrame | None, ids: pd.Index) -> pd.Series | None:
    """The patient ids in a column or in barcodes, even if none repeats; missing where unknown.

    Unlike the groups of :func:`infer_patients`, these can be compared between cohorts.
    """
    return next((labels for _, labels in _find_id_sources(table, ids)), None)


def select_patient_columns(table: pd.DataFrame) -> pd.DataFrame:
    """The columns of ``table`` that hold patient ids or barcodes."""
    is_selected = [
        _extract_barcodes(column) is not None or _parse_patient_column(column) is not None
        for _, column in table.items()
    ]
    return table.loc[:, np.array(is_selected, dtype=bool)]


def _find_id_sources(table: pd.DataFrame | None, ids: pd.Index) -> Iterator[tuple[str, pd.Series]]:
    """A description and the patient ids, of each column that has any; barcodes come first."""
    columns = [
        ("the sample ids", ids.get_level_values(level).to_series(index=ids))
        for level in range(ids.nlevels)
    ]
    if table is not None:
        if table.index.name not in (None, ids.name):
            columns.append(("the row ids", _select_rows(table.index.to_series(), ids)))
        columns += [(f"the column {n!r}", c) for n, c in _select_rows(table, ids).items()]
    for source, column in columns:
        if (barcodes := _extract_barcodes(column)) is not None:
            yield f"the barcodes in {source}", barcodes
    for source, column in columns:
        if (labels := _parse_patient_column(column)) is not None:
            yield source, labels


def _select_rows[T: (pd.Series, pd.DataFrame)](values: T, ids: pd.Index) -> T:
    return values if values.index.equals(ids) else values.reindex(ids)


def _extract_barcodes(column: pd.Series) -> pd.Series | None:
    """The patient part of each barcode, or None if the column has no barcode."""
    if column.dtype.kind != "O" or not _BARCODE.search(" ".join(map(str, column.tolist())).upper()):
        return None
    matches = (_BARCODE.search(str(value).upper()) for value in column.tolist())
    patients = [match and re.sub("[._]", "-", match[1]) for match in matches]
    return pd.Series(patients, index=column.index, dtype=object, name="patient")


def _parse_patient_column(column: pd.Series) -> pd.Series | None:
    """The column without placeholders, or None if its name or values are not of patient ids."""
    # GEO appends the channel to a name, and pandas a suffix to a merged or repeated one.
    name = re.sub(r"[\W_]+", "", re.sub(r"([:._]ch\d|[._][xy\d])$", "", str(column.name).lower()))
    if not any(p.fullmatch(name) for p in (_ID_COLUMN, _PERSON_COLUMN, _AMBIGUOUS_COLUMN)):
        return None
    labels = column.astype(object)
    labels = labels.mask([bool(_PLACEHOLDER.fullmatch(normalize_label(label))) for label in labels])
    keys = {normalize_label(label) for label in labels.dropna()}
    if _ID_COLUMN.fullmatch(name):
        has_patient_ids = bool(keys)
    elif _PERSON_COLUMN.fullmatch(name):
        has_patient_ids = len(keys) > 2 or any(map(_ID_VALUE.search, keys))
    else:
        has_patient_ids = 2 < len(keys) < labels.count() <= _MAX_MEAN_GROUP_SIZE * len(keys)
    return labels if has_patient_ids else None


def _find_equal_label_pairs(labels: pd.Series) -> Ints:
    """Pairs of the first row that has a label and each later one. A blank links nothing."""
    first_row: dict[str, int] = {}
    pairs = [
        (first_row[key], row)
        for row, label in enumerate(labels.tolist())
        if not pd.isna(label) and (key := normalize_label(label))
        if first_row.setdefault(key, row) != row
    ]
    return np.array(pairs, dtype=np.intp).reshape(-1, 2)


def _find_profile_pairs(matrix: pd.DataFrame, ids: pd.Index) -> Ints:
    if not all(map(pd.api.types.is_numeric_dtype, matrix.dtypes.unique())):
        matrix = matrix.apply(pd.to_numeric, errors="coerce")
    if matrix.index.equals(ids):
        return find_replicate_pairs(as_matrix(matrix))
    row_indices = ids.get_indexer(matrix.index)
    return row_indices[row_indices >= 0][find_replicate_pairs(as_matrix(matrix[row_indices >= 0]))]


def _label_components(pairs: Ints, sample_count: int) -> Ints:
    graph = coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(sample_count, sample_count))
    return connected_components(graph, directed=False)[1]


def _describe_links(link_source: str, pairs: Ints, ids: pd.Index) -> Note:
    rows, groups = np.unique(pairs), _label_components(pairs, len(ids))
    patient_count = len(np.unique(groups[rows]))
    statement = (
        f"Grouped {len(rows):,} samples as {format_count(patient_count, 'patient')}, {link_source}"
    )
    advice = f"A patient's samples do not count as independent. {_OPT_OUT_ADVICE}"
    examples = ids[rows[np.argsort(groups[rows], kind="stable")]]
    return create_id_note("patients_inferred", statement, examples, advice)


def _describe_conflicts(pairs: Ints, classes: Values, ids: pd.Index) -> list[Note]:
    rows = pd.unique(pairs[classes[pairs[:, 0]] != classes[pairs[:, 1]]].ravel())
    if not len(rows):
        return []
    statement = f"{len(rows):,} samples have a near-identical profile in the other class"
    advice = "They keep their labels and are held out together. Check for a labelling error."
    return [create_id_note("replicate_labels_conflict", statement, ids[rows], advice)]


def _assign_group_names(groups: Ints, sources: list[pd.Series], ids: pd.Index) -> pd.Series:
    """Each group's first patient id, or else the id of its first sample; unique to the group."""
    names: dict[int, str] = {}
    used_keys = {""}
    fallbacks = [f"sample {sample}" for sample in ids], [f"row {row}" for row in range(len(ids))]
    for labels in (*(source.tolist() for source in sources), *fallbacks):
        for group, label in zip(groups.tolist(), labels, strict=True):
            if (
                group not in names
                and not pd.isna(label)
                and normalize_label(label) not in used_keys
            ):
                names[group] = label.strip() if isinstance(label, str) else normalize_label(label)
                used_keys.add(normalize_label(label))
    return pd.Series([names[group] for group in groups.tolist()], index=ids, name="patient")

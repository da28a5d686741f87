"""Which columns of a training matrix are genes. An outcome or a clinical column never is."""

import fnmatch
import math
import re
from collections.abc import Hashable, Iterable, Iterator

import numpy as np
import pandas as pd
from scipy import special

from gxstats.core.columns import as_matrix
from gxstats.core.errors import InputError, create_unknown_name_error, format_truncated_list
from gxstats.core.follow_up import FollowUp
from gxstats.core.patients import select_patient_columns
from gxstats.core.text import format_count
from gxstats.core.types import Bools, Floats, Ints
from gxstats.io.attributes import get_declared_scale
from gxstats.io.clinical_names import classify_names

type GeneSelector = str | Iterable[Hashable] | None

_BLOCK_CELLS = 2_000_000
_MAX_EXPECTED_CHANCE_MATCHES = 0.01
# A strong gene can order a few times perfectly, so only a linear copy is refused on less evidence.
_MAX_EXPECTED_ORDER_MATCHES = 1e-10
_MIN_TIME_CORRELATION = 0.9999
# Values with one decimal place are integers a tenth of the time.
_MAX_INTEGER_FRACTION = 0.15
_MIN_SAMPLES_FOR_INTEGER_CHECK = 10
# In 2 + 2 samples, a third of all two-valued genes are constant within each class.
_MIN_SAMPLES_FOR_OUTCOME_CHECK = 6
_MIN_GENES_FOR_TYPE_CHECK = 5
_MAX_CODE_LEVELS = 6
_ROWS_TO_COMPARE = 20
_GENE_SELECTION_HINT = (
    "Clinical columns are covariates, not genes. Name the gene columns with genes= (--genes): "
    "a list of names, a range such as 'FIRST:LAST', or a pattern such as 'ENSG*'. To use a "
    "clinical column as a predictor, pass it as covariates= (--covariate)."
)


def select_gene_columns(
    X: pd.DataFrame, genes: GeneSelector, table: pd.DataFrame | None, outcome_name: object
) -> pd.DataFrame:
    """The columns of ``X`` that ``genes`` selects; an error if any of them is clinical.

    A column that ``genes`` lists by its exact name is accepted as a gene. One that it selects by
    a range or a pattern is still checked. ``table`` is the sample table, if there is one.
    """
    is_listed = np.zeros(X.shape[1], dtype=bool)
    if genes is not None:
        is_selected, is_listed = _match_selectors(X.columns, genes)
        if not is_selected.all():
            X, is_listed = X.loc[:, is_selected], is_listed[is_selected]
    if is_listed.all():
        return X

    is_shared = _find_shared_columns(X, table)
    is_flat_table = 2 * is_shared.sum() > X.shape[1]
    is_clinical = _find_clinical_columns(X, is_shared & ~is_flat_table, outcome_name) & ~is_listed
    names = format_truncated_list(X.columns[is_clinical])
    if is_flat_table and genes is None:
        such_as = f", such as {names}" if names else ""
        raise InputError(
            "The expression matrix and the sample table have the same columns, so any clinical "
            f"column would be learnt as a gene{such_as}. {_GENE_SELECTION_HINT}"
        )
    if names:
        raise InputError(
            f"The expression matrix has {format_count(int(is_clinical.sum()), 'column')} of "
            f"outcomes, clinical data or ids: {names}. {_GENE_SELECTION_HINT} If such a column is "
            f"a gene, list its exact name: genes=['*', {str(X.columns[is_clinical][0])!r}]."
        )
    return X


def check_outcome_is_not_a_column(X: pd.DataFrame, is_positive: Bools, levels: Ints) -> None:
    """Raise if a column of ``X`` is a recoding of the outcome, whose labels are coded ``levels``.

    A recoding is constant within each label and has no value in both classes. A measured gene
    varies within a class, however well it separates them.
    """
    is_numeric = _find_numeric_columns(X)
    values = as_matrix(X if is_numeric.all() else X.loc[:, is_numeric])
    is_match, is_binary = np.zeros((2, X.shape[1]), dtype=bool)
    indices, width = np.flatnonzero(is_numeric), max(1, _BLOCK_CELLS // len(X))
    for start in range(0, len(indices), width):
        block, columns = values[:, start : start + width], indices[start : start + width]
        is_match[columns] = _find_recodings(block, is_positive, levels)
        lowest, highest = np.fmin.reduce(block), np.fmax.reduce(block)
        is_binary[columns] = (lowest < highest) & ~((block > lowest) & (block < highest)).any(0)
    for index in np.flatnonzero(~is_numeric):
        codes = pd.factorize(X.iloc[:, index])[0][:, None]
        is_match[index] = _find_recodings(np.where(codes < 0, np.nan, codes), is_positive, levels)[
            0
        ]
    if not is_match.any() or len(X) < _MIN_SAMPLES_FOR_OUTCOME_CHECK:
        return
    # In a very small cohort, one of many genes with counts of 0 and 1 can match by chance.
    labeling_count = math.comb(len(X), int(is_positive.sum()))
    if 2 * int((is_binary & ~is_match).sum()) / labeling_count < _MAX_EXPECTED_CHANCE_MATCHES:
        raise InputError(
            "The expression matrix holds the outcome: "
            f"{format_truncated_list(X.columns[is_match])} is constant within each class and "
            "differs between them, so a model would simply read the classes from it. Remove it, "
            "or select the other columns with genes= (--genes)."
        )


def check_time_is_not_a_column(X: pd.DataFrame, follow_up: FollowUp) -> None:
    """Raise if a column of ``X`` is the follow-up time: in any unit, transformed or rounded."""
    if names := find_time_columns(X, follow_up):
        raise InputError(
            f"The expression matrix holds the follow-up time: {format_truncated_list(names)} "
            "orders the samples as their times do, so a model would simply read the times from "
            "it. Remove it, or select the other columns with genes= (--genes)."
        )


def find_time_columns(table: pd.DataFrame, follow_up: FollowUp) -> list[Hashable]:
    """The numeric columns that are monotone in time, where chance cannot explain that.

    Missing values are skipped, and a column may be monotone among the events alone, as a time to
    death is that is filled with a constant for censored patients.
    """
    is_numeric = _find_numeric_columns(table)
    values = as_matrix(table if is_numeric.all() else table.loc[:, is_numeric])
    order, matches = np.argsort(follow_up.time_index), set()
    for rows in (order, order[follow_up.event[order]]):
        for index in _find_monotone_columns(values, rows, follow_up.time_index[rows]):
            observed = rows[~np.isnan(values[rows, index])]
            column, time = values[observed, index], follow_up.time[observed]
            expected_matches = 4 * values.shape[1] * _compute_order_probability(column, time)
            if expected_matches < _MAX_EXPECTED_ORDER_MATCHES or (
                expected_matches < _MAX_EXPECTED_CHANCE_MATCHES
                and abs(np.corrcoef(column, time)[0, 1]) > _MIN_TIME_CORRELATION
            ):
                matches.add(index)
    return table.columns[is_numeric][sorted(matches)].tolist()


def _find_monotone_columns(values: Floats, rows: Ints, sorted_times: Ints) -> Iterator[int]:
    """The columns that vary among ``rows``, and are monotone in their times."""
    # A few rows eliminate almost all genes, except those that are mostly zero.
    step, width = 1 + len(rows) // _ROWS_TO_COMPARE, max(1, _BLOCK_CELLS // len(rows))
    candidates = np.flatnonzero(_is_monotone(values[rows[::step]], sorted_times[::step]))
    for start in range(0, len(candidates), width):
        columns = candidates[start : start + width]
        block = values[np.ix_(rows, columns)]
        is_varying = np.fmin.reduce(block) < np.fmax.reduce(block)
        yield from columns[is_varying][_is_monotone(block[:, is_varying], sorted_times)]


def _compute_order_probability(column: Floats, time: Floats) -> float:
    """The hypergeometric probability of the table of values by times, if they are independent."""
    *margins, cells = (
        special.gammaln(np.unique(values, axis=-1, return_counts=True)[1] + 1).sum()
        for values in (column, time, np.array([column, time]))
    )
    return math.exp(sum(margins) - cells - math.lgamma(len(column) + 1))


def _is_monotone(values: Floats, sorted_times: Ints) -> Bools:
    """Whether each column never decreases, or never increases, from one time to a later one."""
    starts = np.flatnonzero(np.diff(sorted_times, prepend=-1))
    lowest, highest = np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)
    decreases = (lowest[1:] < np.fmax.accumulate(highest)[:-1]).any(axis=0)
    increases = (highest[1:] > np.fmin.accumulate(lowest)[:-1]).any(axis=0)
    return ~(decreases & increases)


def _find_recodings(values: Floats, is_positive: Bools, levels: Ints) -> Bools:
    """Whether each column is constant within each level, with no value in both classes."""
    # A column that is mostly missing could match on a few samples by chance.
    is_match = np.ones(values.shape[1], dtype=bool)
    codes: list[list[Floats]] = [[], []]
    for label in (False, True):
        in_class = is_positive == label
        is_match &= 2 * np.count_nonzero(~np.isnan(values[in_class]), axis=0) > in_class.sum()
        for level in np.unique(levels[in_class]):
            rows = values[in_class & (levels == level)]
            codes[label].append(np.fmin.reduce(rows))
            is_match &= ~(np.fmax.reduce(rows) > codes[label][-1])
    for negative_code in codes[False]:
        is_match &= (np.array(codes[True]) != negative_code).all(axis=0)
    # With one sample for each level, every column would be constant within levels.
    return is_match & (2 * len(np.unique(levels)) <= len(levels))


def _match_selectors(columns: pd.Index, genes: str | Iterable[Hashable]) -> tuple[Bools, Bools]:
    """Which columns are selected, and which of those by their exact names."""
    if not isinstance(genes, Iterable):
        raise InputError(f"genes must be a list of column names or a pattern, not {genes!r}.")
    names = [str(name) for name in columns.tolist()]
    indices = {name: index for index, name in enumerate(names)}
    selectors = [genes] if isinstance(genes, str) else [str(selector) for selector in genes]
    selectors = [part for s in selectors for part in ([s] if s in indices else s.split(","))]
    is_selected, listed = np.zeros(len(names), dtype=bool), set()
    for selector in selectors:
        selector = selector if selector in indices else selector.strip()
        first, _, last = selector.partition(":")
        if selector in indices:
            listed.add(selector)
        elif first in indices and last in indices:
            start, stop = sorted((indices[first], indices[last]))
            is_selected[start : stop + 1] = True
        else:
            pattern = re.compile(fnmatch.translate(selector))
            matches = np.array([bool(pattern.match(name)) for name in names], dtype=bool)
            if not matches.any():
                raise create_unknown_name_error(
                    "gene column", last if first in indices else first, names
                )
            is_selected |= matches
    is_listed = np.array([name in listed for name in names], dtype=bool)
    if not selectors:
        raise InputError("genes is empty. List at least one column of the expression matrix.")
    return is_selected | is_listed, is_listed


def _find_numeric_columns(X: pd.DataFrame) -> Bools:
    return _match_dtype_kinds(X, "fiub")


def _match_dtype_kinds(X: pd.DataFrame, kinds: str) -> Bools:
    codes, dtypes = pd.factorize(X.dtypes)
    return np.array([dtype.kind in kinds for dtype in dtypes], dtype=bool)[codes]


def _find_shared_columns(X: pd.DataFrame, table: pd.DataFrame | None) -> Bools:
    """Columns that ``table`` has too, with the same values: a gene Kras is not a genotype Kras."""
    if table is None:
        return np.zeros(X.shape[1], dtype=bool)
    names = X.columns.drop_duplicates(keep=False)
    names = names[names.isin(table.columns.drop_duplicates(keep=False))]
    ids = X.index.drop_duplicates(keep=False)
    ids = ids[ids.isin(table.index.drop_duplicates(keep=False))][:_ROWS_TO_COMPARE]
    if ids.empty or names.empty:
        return np.zeros(X.shape[1], dtype=bool)
    left, right = (frame.loc[ids, names].to_numpy(dtype=object) for frame in (X, table))
    left, right = np.where(pd.isna(left), "", left), np.where(pd.isna(right), "", right)
    return X.columns.isin(names[(left == right).all(axis=0)])


def _find_clinical_columns(X: pd.DataFrame, is_shared: Bools, outcome_name: object) -> Bools:
    """Columns that are clinical by name, by type, or by being in the sample table."""
    names = [str(name) for name in X.columns.tolist()]
    is_clinical, is_gene_like, is_ambiguous = classify_names(names)
    is_clinical |= X.columns.isin(select_patient_columns(X.loc[:, ~is_gene_like]).columns)
    if isinstance(outcome_name, str):
        is_clinical |= np.array(names) == outcome_name
    is_suspect = ~is_gene_like | is_ambiguous
    is_clinical |= _find_type_outliers(X, is_suspect)
    return is_clinical | (is_suspect & is_shared)


def _find_type_outliers(X: pd.DataFrame, is_suspect: Bools) -> Bools:
    """Columns of another type than the genes: text, flags, dates, or integers among fractions."""
    is_outlier, is_numeric = np.zeros(X.shape[1], dtype=bool), _find_numeric_columns(X)
    reference_columns = np.flatnonzero(is_numeric)
    if len(reference_columns) < _MIN_GENES_FOR_TYPE_CHECK:
        return is_outlier
    # Where few names have digits or capitals, such a name is no evidence against a column.
    is_suspect = is_suspect & (2 * is_suspect.sum() < X.shape[1])
    is_flag = _match_dtype_kinds(X, "b")
    if 2 * is_flag.sum() < X.shape[1]:
        is_outlier |= is_flag
    for index in np.flatnonzero(~is_numeric & is_suspect):
        column = X.iloc[:, index].dropna()
        is_outlier[index] = len(column) > 0 and (
            column.dtype.kind in "mM"
            or isinstance(column.dtype, pd.CategoricalDtype)
            or pd.to_numeric(column, errors="coerce").isna().all()
        )
    if len(X) < _MIN_SAMPLES_FOR_INTEGER_CHECK or get_declared_scale(X) == "counts":
        return is_outlier

    reference = as_matrix(X.iloc[:, reference_columns[:: len(reference_columns) // 500 + 1]])
    # The median, because the columns that are sought are among the reference columns.
    integer_fractions = np.mean(reference == np.round(reference), axis=0)
    if np.median(integer_fractions) >= _MAX_INTEGER_FRACTION:
        return is_outlier
    has_few_integers = np.mean((integer_fractions > 0) & (integer_fractions < 1)) < 0.05
    indices = np.flatnonzero(is_numeric & (is_suspect | has_few_integers))
    first_rows = as_matrix(X.iloc[:_MIN_SAMPLES_FOR_INTEGER_CHECK].iloc[:, indices])
    for index in indices[~(first_rows > np.floor(first_rows)).any(axis=0)]:
        values = X.iloc[:, index].dropna().to_numpy(dtype=np.float64)
        level_count = len(np.unique(values))
        # Under a gene's name, only a short code is taken for clinical.
        is_code = level_count <= _MAX_CODE_LEVELS and 2 * len(values) > len(X)
        is_integer = level_count > 1 and (values == values.round()).all()
        is_outlier[index] |= is_integer and (is_suspect[index] or is_code)
    return is_outlier

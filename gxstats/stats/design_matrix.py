"""Conversion of covariate columns to a regression design matrix."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gxstats.core.alignment import AlignedSamples
from gxstats.core.columns import as_numbers
from gxstats.core.errors import InputError, create_unknown_name_error, format_truncated_list
from gxstats.core.formula import resolve_truth_and_scores
from gxstats.core.labels import EncodedLabels, encode_labels
from gxstats.core.notes import Note
from gxstats.core.types import Floats, Label, Values
from gxstats.stats.likelihood import LikelihoodFit

MAX_LEVELS = 50
MAX_COLUMNS = 200
KEY_PREFIX = "covariate "


@dataclass(frozen=True)
class DesignMatrix:
    """Numeric columns, each with a label and the name of the covariate that it comes from."""

    values: Floats
    labels: tuple[str, ...]
    sources: tuple[str, ...]
    notes: tuple[Note, ...] = ()

    def __add__(self, other: DesignMatrix) -> DesignMatrix:
        return DesignMatrix(
            np.hstack([self.values, other.values]),
            self.labels + other.labels,
            self.sources + other.sources,
            self.notes + other.notes,
        )

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.sources))


def build_single_column(label: str, values: Values) -> DesignMatrix:
    return DesignMatrix(np.asarray(values, dtype=float)[:, None], (label,), (label,))


def collect_covariates(
    covariates: Values, data: pd.DataFrame | None, default_name: str = "x"
) -> dict[str, Values]:
    """Return the covariates under prefixed keys, which cannot collide with other inputs."""
    if covariates is None or (isinstance(covariates, list | tuple) and not covariates):
        return {}
    if isinstance(covariates, np.ndarray) and covariates.ndim == 2:
        covariates = {f"x{j + 1}": column for j, column in enumerate(covariates.T)}
    elif isinstance(covariates, list | tuple) and isinstance(covariates[0], pd.Series):
        covariates = pd.concat(covariates, axis=1)
    columns = resolve_truth_and_scores(None, covariates, data)[1]
    if list(columns) == ["score"] and not hasattr(covariates, "keys") and data is None:
        columns = {default_name: columns["score"]}
    _check_column_count(len(columns))
    return {KEY_PREFIX + name: values for name, values in columns.items()}


def build_design_matrix(
    samples: AlignedSamples, keys: Iterable[str], reference: Mapping[str, Label] | None = None
) -> DesignMatrix:
    """Keep numeric covariates, and dummy-code categorical ones against their reference level."""
    names = [key.removeprefix(KEY_PREFIX) for key in keys]
    if not isinstance(reference, Mapping | None):
        raise InputError("reference must map covariates to levels, as in {'grade': 'low'}.")
    reference = reference or {}
    for name in reference.keys() - set(names):
        raise create_unknown_name_error("covariate", name, names)
    result = DesignMatrix(np.empty((len(samples.ids), 0)), (), ())
    for name in names:
        column = samples.columns[KEY_PREFIX + name]
        if name in reference or is_categorical(column):
            labels = encode_sorted_labels(name, column)
            baseline = find_level(labels, reference[name], name) if name in reference else 0
            result += build_indicators(name, labels, baseline)
        else:
            result += build_single_column(name, to_finite_numbers(name, column))
    _check_column_count(len(result.labels))
    return result


def to_finite_numbers(name: str, column: pd.Series) -> Floats:
    values = as_numbers(name, column)
    if (infinite := np.isinf(values)).any():
        raise InputError(
            f"{name} is infinite for sample {format_truncated_list(column.index[infinite])}. "
            "Correct it, or leave it empty if it is missing."
        )
    return values


def encode_sorted_labels(name: str, column: pd.Series) -> EncodedLabels:
    """Labels in the order of their categories, or else sorted, as R orders a factor."""
    labels = encode_labels(name, column)
    if len(labels.levels) > MAX_LEVELS:
        raise InputError(
            f"{name} has {len(labels.levels):,} different labels "
            f"({format_truncated_list(labels.levels, 3)}), but the limit is {MAX_LEVELS}. Is it a "
            "score or an id, and not a grouping?"
        )
    if (labels.codes < 0).any():
        raise InputError(
            f"{name} is blank for sample {format_truncated_list(column.index[labels.codes < 0])}. "
            "Mark missing values as None or NaN."
        )
    if isinstance(column.dtype, pd.CategoricalDtype):
        category_codes = [labels.find_code(category) for category in column.cat.categories]
        order = [code for code in dict.fromkeys(category_codes) if code is not None]
    else:
        keys = [(1, v.casefold()) if isinstance(v, str) else (0, v) for v in labels.levels]
        order = sorted(range(len(keys)), key=keys.__getitem__)
    levels = tuple(labels.levels[code] for code in order)
    return EncodedLabels(np.argsort(order)[labels.codes], levels, labels.notes)


def find_level(labels: EncodedLabels, level: Label, name: str) -> int:
    code = labels.find_code(level)
    if code is None:
        raise InputError(
            f"The reference {level!r} does not occur in {name}, which has {labels.format_counts()}."
        )
    return code


def build_indicators(name: str, labels: EncodedLabels, baseline: int) -> DesignMatrix:
    other_codes = [code for code in range(len(labels.levels)) if code != baseline]
    if not other_codes:
        return build_single_column(name, np.zeros(len(labels.codes)))
    return DesignMatrix(
        (labels.codes[:, None] == other_codes).astype(float),
        tuple(
            f"{name}: {labels.levels[code]} vs {labels.levels[baseline]}" for code in other_codes
        ),
        (name,) * len(other_codes),
        labels.notes,
    )


def build_fit_notes(
    fit: LikelihoodFit, columns: DesignMatrix, ratio_name: str, n_events: int
) -> tuple[Note, ...]:
    """Return diagnostic notes for a fit whose last coefficients correspond to ``columns``."""
    labels, first_index = np.array(columns.labels), len(fit.parameters) - len(columns.labels)
    notes = list(columns.notes)
    if aliased := labels[fit.aliased[first_index:]].tolist():
        message = (
            f"There is no {ratio_name} for {format_truncated_list(aliased)}: it does not vary "
            "among the patients compared, or the other covariates determine it."
        )
        notes.append(Note("aliased_covariate", message))
    if infinite := labels[fit.infinite[first_index:]].tolist():
        message = (
            f"There is no finite {ratio_name} for {format_truncated_list(infinite)}: it separates "
            "the outcomes completely, as when one group has no events. Its interval is open at "
            "one end."
        )
        notes.append(Note("no_finite_estimate", message))
    if len(labels) > 1 and n_events < 5 * len(labels):
        message = (
            f"The model has {len(labels)} coefficients for only {n_events:,} events, so its "
            f"{ratio_name}s may be exaggerated and its intervals too narrow."
        )
        notes.append(Note("few_events", message))
    return tuple(notes)


def is_categorical(column: pd.Series) -> bool:
    """Treat mostly numeric text as numeric, so that a non-numeric entry raises an error."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return True
    if pd.api.types.is_numeric_dtype(column) or column.dtype.kind in "mM":
        return False
    is_number = pd.to_numeric(pd.Series(column.unique()), errors="coerce").notna()
    return not (is_number.all() or (len(is_number) > 10 and is_number.mean() > 0.5))


def _check_column_count(count: int) -> None:
    if count > MAX_COLUMNS:
        raise InputError(
            f"The model would have {count:,} coefficients, but the limit is {MAX_COLUMNS}. To "
            "build a classifier from many genes, use develop()."
        )

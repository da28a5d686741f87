"""Clinical covariates: their parsing and checks, and the encoding that a training set learns."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from gxstats.core.alignment import AlignedSamples
from gxstats.core.columns import as_column, as_numbers, normalize_name
from gxstats.core.errors import InputError
from gxstats.core.labels import encode_labels, normalize_label
from gxstats.core.notes import Note
from gxstats.core.outcomes import Outcome
from gxstats.core.patients import select_patient_columns
from gxstats.core.record import Record, Vector
from gxstats.core.types import Bools, Floats, Ints, Label, Values
from gxstats.io.clinical_names import is_follow_up_name
from gxstats.stats import design_matrix
from gxstats.stats.firth import center_columns, compute_whitening

# A number is out of range beyond this many training SDs, or twice the largest in training.
_MIN_RANGE_SDS = 10
_MIN_SAMPLES_PER_COEFFICIENT = 5
# A residual sum of squares below this fraction of the total is rounding error.
_ROUNDING_TOLERANCE = 1e-10
_ID_NAME = re.compile(r"(^|[\W_])(id|identifier|barcode|mrn)$|^(sample|patient|subject)(id)?$")


class CovariateFailure(StrEnum):
    """The values of ``no_call_reason`` for a covariate that cannot be encoded."""

    MISSING = "a missing covariate"
    UNSEEN_LEVEL = "a covariate level that did not occur in training"
    OUT_OF_RANGE = "a covariate far outside the training range"


@dataclass(frozen=True)
class CovariateColumn:
    """``values`` are numbers or, if there are ``levels``, indices into them. NaN is missing."""

    name: str
    values: Floats
    levels: tuple[Label, ...] | None = None

    def take_rows(self, rows: Ints) -> CovariateColumn:
        return replace(self, values=self.values[rows])


class NumericCovariate(Record):
    """A number that enters as it is. The limits derive from the SD, not from a patient's value."""

    kind: Literal["numeric"] = "numeric"
    name: str
    mean: float
    max_deviation: float = Field(ge=0)

    @classmethod
    def fit(cls, column: CovariateColumn) -> NumericCovariate:
        deviations = center_columns(column.values)
        sd, mean = float(deviations.std()), float(column.values[0] - deviations[0])
        sd_count = max(_MIN_RANGE_SDS, 2 * math.ceil(np.abs(deviations).max() / (sd or 1)))
        return cls(name=column.name, mean=mean, max_deviation=float(f"{sd_count * sd:.2g}"))

    @property
    def terms(self) -> list[str]:
        return [self.name]

    @property
    def means(self) -> Floats:
        return np.array([self.mean])

    def parse(self, values: pd.Series) -> CovariateColumn:
        return CovariateColumn(self.name, as_numbers(f"The covariate {self.name}", values))

    def encode(self, column: CovariateColumn) -> tuple[Floats, dict[CovariateFailure, Bools]]:
        is_out_of_range = np.abs(column.values - self.mean) > self.max_deviation
        return column.values[:, None], {CovariateFailure.OUT_OF_RANGE: is_out_of_range}

    def describe(self) -> str:
        return self.name

    def build_example(self) -> Floats:
        """The encoded value of an artificial sample."""
        return np.array([float(f"{self.mean:.2g}")])


class CategoricalCovariate(Record):
    """An indicator for each level but the first. ``means`` are their training frequencies."""

    kind: Literal["categorical"] = "categorical"
    name: str
    levels: list[Label]
    means: Vector

    @model_validator(mode="after")
    def _check_lengths(self) -> Self:
        if len(self.means) != len(self.levels) - 1:
            raise ValueError(f"{self.name} needs one mean for each level but the first")
        return self

    @classmethod
    def fit(cls, column: CovariateColumn) -> CategoricalCovariate:
        assert column.levels is not None
        codes, counts = np.unique(column.values.astype(np.intp), return_counts=True)
        levels = [column.levels[code] for code in codes]
        return cls(name=column.name, levels=levels, means=counts[1:] / counts.sum())

    @property
    def terms(self) -> list[str]:
        return [f"{self.name}: {level} vs {self.levels[0]}" for level in self.levels[1:]]

    def parse(self, values: pd.Series) -> CovariateColumn:
        labels = encode_labels(self.name, values)
        codes = np.where(labels.codes < 0, np.nan, labels.codes)
        return CovariateColumn(self.name, codes, labels.levels)

    def encode(self, column: CovariateColumn) -> tuple[Floats, dict[CovariateFailure, Bools]]:
        indices = {normalize_label(level): index for index, level in enumerate(self.levels)}
        lookup = [*(indices.get(normalize_label(level), -1) for level in column.levels or ()), -1]
        codes = np.array(lookup)[np.nan_to_num(column.values, nan=-1).astype(np.intp)]
        indicators = 1.0 * (codes[:, None] == np.arange(1, len(self.levels)))
        return indicators, {CovariateFailure.UNSEEN_LEVEL: codes < 0}

    def describe(self) -> str:
        return f"{self.name} ({', '.join(map(str, self.levels))})"

    def build_example(self) -> Floats:
        return 1.0 * (np.arange(len(self.means)) == 0)


Covariate = Annotated[NumericCovariate | CategoricalCovariate, Field(discriminator="kind")]


class EncodedCovariates(NamedTuple):
    """A covariate that cannot be encoded has its training mean in ``design``."""

    design: Floats
    failures: dict[tuple[CovariateFailure, str], Bools]  # by reason and covariate name

    @property
    def is_invalid(self) -> Bools:
        return np.any(list(self.failures.values()), axis=0)


def encode_covariates(
    encodings: Sequence[Covariate], columns: Sequence[CovariateColumn]
) -> EncodedCovariates:
    """Build the design matrix of ``columns``, each with its own encoding."""
    blocks = []
    failures: dict[tuple[CovariateFailure, str], Bools] = {}
    for encoding, column in zip(encodings, columns, strict=True):
        (block, masks), is_missing = encoding.encode(column), np.isnan(column.values)
        masks = {reason: mask & ~is_missing for reason, mask in masks.items()}
        masks[CovariateFailure.MISSING] = is_missing
        blocks.append(np.where(np.any([*masks.values()], axis=0)[:, None], encoding.means, block))
        failures |= {(reason, encoding.name): mask for reason, mask in masks.items()}
    return EncodedCovariates(np.hstack(blocks), failures)


@dataclass(frozen=True)
class Covariates:
    """The complete covariates of some aligned samples."""

    columns: tuple[CovariateColumn, ...]
    notes: tuple[Note, ...] = ()

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def fit_encodings(self, rows: Ints) -> list[Covariate]:
        return [
            (CategoricalCovariate if column.levels else NumericCovariate).fit(
                column.take_rows(rows)
            )
            for column in self.columns
        ]

    def encode_rows(self, encodings: Sequence[Covariate], rows: Ints) -> EncodedCovariates:
        return encode_covariates(encodings, [column.take_rows(rows) for column in self.columns])

    def build_design(self) -> Floats:
        """The design matrix of all the samples, with the encodings that they all give."""
        rows = np.arange(len(self.columns[0].values))
        return self.encode_rows(self.fit_encodings(rows), rows).design


@dataclass(frozen=True)
class CovariateAdjustment:
    """The least-squares regression of each gene on the covariates, in one training set.

    It does not use the outcome. By the Frisch-Waugh-Lovell theorem, the association of a residual
    with the outcome orders the genes as their covariate-adjusted t statistics do.
    """

    slopes: Floats  # a row for each design column, and a column for each gene

    @classmethod
    def fit_apply(
        cls, values: Floats, design: Floats, is_training: Bools
    ) -> tuple[CovariateAdjustment, Floats]:
        """Fit to the rows ``is_training``, and adjust all rows. Each gene keeps its mean."""
        centered, training = center_columns(design[is_training]), values[is_training]
        transform, origin = compute_whitening(centered), training[0].copy()
        training -= origin  # makes a constant gene exactly zero
        projections = (centered @ transform).T @ training
        slopes, means = transform @ projections, training.mean(axis=0)
        adjusted = (design[is_training].mean(axis=0) - design) @ slopes
        adjusted += values
        totals = np.einsum("ij,ij->j", training, training) - len(training) * means**2
        is_explained = totals - (projections**2).sum(axis=0) < _ROUNDING_TOLERANCE * totals
        adjusted[:, is_explained] = (origin + means)[is_explained]
        return cls(slopes), adjusted


def collect_covariate_inputs(covariates: Values) -> dict[str, Values]:
    """The ``covariates`` argument as inputs for alignment, with blank text as missing."""
    names = [covariates] if isinstance(covariates, str) else covariates
    if isinstance(names, list | tuple) and set(map(type, names)) == {str}:
        raise InputError(
            f"covariates must hold values, not the text {names[0]!r}. Pass the columns of the "
            f"sample table, as in covariates=samples[[{names[0]!r}]]."
        )
    if isinstance(names, list | tuple) and set(map(type, names)) == {pd.Series}:
        covariates = pd.concat(names, axis=1)
    if isinstance(covariates, pd.DataFrame) and covariates.columns.has_duplicates:
        name = covariates.columns[covariates.columns.duplicated()][0]
        raise InputError(f"The covariate {name!r} is given more than once. Give it once.")
    inputs = design_matrix.collect_covariates(covariates, None, "x1")
    return {key: _mask_blank_text(key, values) for key, values in inputs.items()}


def build_covariates(
    samples: AlignedSamples, keys: Mapping[str, object], outcome: Outcome, outcome_name: object
) -> Covariates | None:
    """Parse and check the aligned inputs ``keys``, which have no missing values."""
    columns = []
    notes: list[Note] = []
    for key in keys:
        name, values = key.removeprefix(design_matrix.KEY_PREFIX), samples.columns[key]
        _check_is_not_id(name, values, samples)
        if pd.api.types.is_bool_dtype(values) or design_matrix.is_categorical(values):
            labels = design_matrix.encode_sorted_labels(name, values)
            columns.append(CovariateColumn(name, labels.codes.astype(float), labels.levels))
            notes += labels.notes
        else:
            numbers = design_matrix.to_finite_numbers(f"The covariate {name}", values)
            columns.append(CovariateColumn(name, numbers))
        _check_is_predictor(columns[-1], outcome, outcome_name)
    if not columns:
        return None
    if len({normalize_name(column.name) for column in columns}) < len(columns):
        raise InputError("Two covariates have the same name, apart from letter case. Rename one.")
    notes += _check_design(Covariates(tuple(columns)).build_design(), outcome)
    return Covariates(tuple(columns), tuple(notes))


def _mask_blank_text(key: str, values: Values) -> Values:
    column = as_column(key, values)
    if pd.api.types.is_numeric_dtype(column):
        return values
    masked = column.mask(encode_labels(key, column).codes < 0)
    return masked if isinstance(values, pd.Series) else masked.array


def _check_is_not_id(name: str, values: pd.Series, samples: AlignedSamples) -> None:
    has_many_values = 2 * values.nunique() > len(values)
    is_id = has_many_values and (
        design_matrix.is_categorical(values)
        or bool(_ID_NAME.search(normalize_name(name)))
        or (samples.has_ids and values.tolist() == samples.ids.tolist())
    )
    if is_id or select_patient_columns(values.to_frame(name)).shape[1]:
        raise InputError(
            f"The covariate {name} looks like an id: it has {values.nunique():,} different values "
            f"in {len(values):,} samples, and new patients would have others. Remove it; pass "
            "patient ids as patient= (--patient)."
        )


def _check_is_predictor(column: CovariateColumn, outcome: Outcome, outcome_name: object) -> None:
    value_count = len(np.unique(column.values))
    if value_count < 2:
        raise InputError(
            f"The covariate {column.name} has the same value in all {len(outcome):,} samples, so "
            "it has no coefficient. Remove it."
        )
    pair_count = np.unique([column.values, outcome.get_strata()], axis=1).shape[1]
    # A measurement with many values may separate the classes; a recoding has few values.
    is_recoding = pair_count == value_count and (
        column.levels is not None or value_count == len(outcome.stratum_labels)
    )
    is_recoding &= bool(np.ptp(outcome.get_strata()))  # follow-up may have no censoring
    if is_recoding or column.name == outcome_name:
        raise InputError(
            f"The covariate {column.name} is the outcome or a recoding of it: each of its "
            f"{value_count:,} values occurs with one outcome only. Remove it."
        )
    if is_follow_up_name(column.name):
        raise InputError(
            f"The covariate {column.name} is named as a follow-up time or event, which is unknown "
            "when a new patient is tested and may reveal the outcome. Remove it, or rename it if "
            "it is measured at baseline."
        )


def _check_design(design: Floats, outcome: Outcome) -> list[Note]:
    """Refuse more coefficients than the samples can estimate, and note a weak design."""
    notes, (sample_count, column_count) = [], design.shape
    if 2 * (column_count + 1) > sample_count:
        raise InputError(
            f"The covariates have {column_count:,} coefficients, too many for {sample_count:,} "
            "samples. Use fewer covariates, or merge rare levels."
        )
    if compute_whitening(center_columns(design)).shape[1] < column_count:
        message = (
            "Some covariates are linear combinations of others, so their separate coefficients "
            "are arbitrary. Remove the redundant ones."
        )
        notes.append(Note("aliased_covariate", message))
    label, count = outcome.find_smallest_stratum(slice(None), None)
    if count < _MIN_SAMPLES_PER_COEFFICIENT * column_count:
        message = (
            f"The covariates have {column_count:,} unpenalised coefficients for {count:,} samples "
            f"of {label}, so they may be overfitted. Use fewer covariates, or merge rare levels."
        )
        notes.append(Note("few_events", message))
    return notes

"""The covariate part of a locked model, and the covariates of new samples."""

from typing import Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from gxstats.core.alignment import align_samples
from gxstats.core.columns import as_column, normalize_name
from gxstats.core.errors import InputError, format_truncated_list
from gxstats.core.record import Record, Rows, Vector
from gxstats.core.types import Floats, Values
from gxstats.models.scorers import Scorer
from gxstats.preprocessing.covariates import (
    Covariate,
    EncodedCovariates,
    collect_covariate_inputs,
    encode_covariates,
)
from gxstats.stats.design_matrix import KEY_PREFIX


class CovariateModel(Record):
    """The score is ``intercept + gene_score_weight * gene score + coefficients @ terms``.

    With ``gene_slopes`` (terms by genes), the gene score is that of the genes' values less
    ``(terms - their training means) @ gene_slopes``. A linear rule has all three folded into its
    own weights and ``coefficients``, so that its score is one weighted sum.
    """

    encodings: list[Covariate] = Field(min_length=1)
    coefficients: Vector
    intercept: float = 0.0
    gene_score_weight: float = 1.0
    gene_slopes: Rows | None = None

    @model_validator(mode="after")
    def _check_lengths(self) -> Self:
        slopes = self.coefficients if self.gene_slopes is None else self.gene_slopes
        if not len(self.terms) == len(self.coefficients) == len(slopes):
            raise ValueError("its covariates and their coefficients have inconsistent lengths")
        return self

    @property
    def names(self) -> list[str]:
        return [encoding.name for encoding in self.encodings]

    @property
    def terms(self) -> list[str]:
        return [term for encoding in self.encodings for term in encoding.terms]

    @property
    def means(self) -> Floats:
        return np.concatenate([encoding.means for encoding in self.encodings])

    @property
    def is_additive(self) -> bool:
        """Whether the rule's score enters as it is."""
        return (self.intercept, self.gene_score_weight) == (0, 1) and self.gene_slopes is None

    def adjust_genes(self, values: Floats, design: Floats) -> Floats:
        if self.gene_slopes is not None:
            for deviations, slopes in zip((design - self.means).T, self.gene_slopes, strict=True):
                values = values - deviations[:, None] * slopes
        return values

    def score(self, rule: Scorer, values: Floats, design: Floats) -> Floats:
        """Score row by row and without BLAS, so that a score does not depend on its batch."""
        scores = self.gene_score_weight * rule.score(self.adjust_genes(values, design))
        for column, coefficient in zip(design.T, self.coefficients, strict=True):
            scores = scores + coefficient * column
        return scores + self.intercept

    def select_inputs(self, covariates: Values) -> dict[str, Values]:
        """The model's covariates, found by name in any letter case. Others are ignored."""
        expected = {normalize_name(name) for name in self.names}
        if isinstance(covariates, pd.DataFrame):
            available = list(covariates.columns)
            covariates = covariates.loc[:, [normalize_name(c) in expected for c in available]]
            inputs = collect_covariate_inputs(covariates)
        else:
            inputs = collect_covariate_inputs(covariates)
            available = [key.removeprefix(KEY_PREFIX) for key in inputs]
        by_name = {normalize_name(key.removeprefix(KEY_PREFIX)): v for key, v in inputs.items()}
        if absent := [name for name in self.names if normalize_name(name) not in by_name]:
            evidence = (
                f"The table has no column {format_truncated_list(absent)}; it has "
                f"{format_truncated_list(available)}. "
            )
            raise InputError(
                f"The model needs the covariates {', '.join(self.names)}. "
                f"{evidence if available else ''}Pass a table with these columns as covariates= "
                "(on the command line, as the sample table; for predict, --samples)."
            )
        return {
            name: inputs.get(KEY_PREFIX + name, by_name[normalize_name(name)])
            for name in self.names
        }

    def encode_samples(self, covariates: Values, ids: pd.Index, has_ids: bool) -> EncodedCovariates:
        """Encode the covariates of the samples ``ids``; a sample that they lack has none."""
        rows = pd.Series(np.arange(len(ids)), index=ids)
        columns = []
        for encoding, values in zip(
            self.encodings, self.select_inputs(covariates).values(), strict=True
        ):
            aligned = align_samples({"X": rows if has_ids else rows.array, "covariates": values})
            matched = as_column(encoding.name, aligned.columns["covariates"])
            columns.append(
                encoding.parse(matched if len(matched) == len(ids) else matched.reindex(ids))
            )
        return encode_covariates(self.encodings, columns)

"""Transforms: each is fitted to training samples, then applied to each sample separately."""

import math
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from gxstats.core.errors import InputError
from gxstats.core.record import Record, Vector
from gxstats.core.types import Floats, Ints


class Transform(Record):
    #: A gene's new value depends on the sample's other genes, so a model needs them all.
    needs_whole_sample: ClassVar[bool] = False
    #: The fields that ``fit`` fills with a value for each gene.
    per_gene: ClassVar[tuple[str, ...]] = ()

    @property
    def requires_fit(self) -> bool:
        return bool(self.per_gene)

    def fit(self, x: Floats) -> Self:
        return self

    def apply(self, x: Floats) -> Floats:
        """A new array; ``x`` is left as it is."""
        raise NotImplementedError

    def describe(self) -> str:
        raise NotImplementedError

    def select_genes(self, genes: Ints) -> Self:
        return self.model_copy(update={name: getattr(self, name)[genes] for name in self.per_gene})


class Clip(Transform):
    step: Literal["clip"] = "clip"
    floor: float | None = None
    ceiling: float | None = None

    def apply(self, x: Floats) -> Floats:
        low = -math.inf if self.floor is None else self.floor
        return np.clip(x, low, math.inf if self.ceiling is None else self.ceiling)

    def describe(self) -> str:
        limits = {"floor": self.floor, "ceiling": self.ceiling}
        return " and ".join(f"{name} at {v:g}" for name, v in limits.items() if v is not None)


class Log(Transform):
    step: Literal["log"] = "log"
    base: float = Field(default=2, gt=1)
    offset: float = 0

    def apply(self, x: Floats) -> Floats:
        shifted = np.add(x, self.offset, order="C")
        if (shifted <= 0).any():
            raise InputError(
                f"{self.describe()} is undefined for the value {np.nanmin(x):g}. Put a floor "
                "before it, with gx.step('clip', floor=...), or give it an offset."
            )
        np.log2(shifted, out=shifted)
        shifted /= math.log2(self.base)
        return shifted

    def describe(self) -> str:
        return f"log{self.base:g}" + (f"(x + {self.offset:g})" if self.offset else "")


class Impute(Transform):
    per_gene: ClassVar[tuple[str, ...]] = ("medians",)

    step: Literal["impute"] = "impute"
    medians: Vector | None = None

    def fit(self, x: Floats) -> Self:
        genes = x.T.copy()
        genes.sort(axis=1)  # missing values go last
        observed_counts, gene_indices = len(x) - np.isnan(x).sum(axis=0), np.arange(len(genes))
        medians = (
            genes[gene_indices, (observed_counts - 1) // 2]
            + genes[gene_indices, observed_counts // 2]
        ) / 2
        return self.model_copy(update={"medians": np.nan_to_num(medians)})

    def apply(self, x: Floats) -> Floats:
        assert self.medians is not None
        return np.where(np.isnan(x), self.medians, x)

    def describe(self) -> str:
        return "missing values replaced by the gene's training median"


class Scale(Transform):
    per_gene: ClassVar[tuple[str, ...]] = ("means", "deviations")

    step: Literal["scale"] = "scale"
    means: Vector | None = None
    deviations: Vector | None = None

    def fit(self, x: Floats) -> Self:
        deviations = np.where(np.ptp(x, axis=0) > 0, x.std(axis=0, ddof=1), 1)
        return self.model_copy(update={"means": x.mean(axis=0), "deviations": deviations})

    def apply(self, x: Floats) -> Floats:
        assert self.means is not None
        assert self.deviations is not None
        return (x - self.means) / self.deviations

    def describe(self) -> str:
        return "each gene scaled to the training mean 0 and standard deviation 1"


class Quantile(Transform):
    """Tied values get the reference at their average rank, as in limma's ``normalizeQuantiles``."""

    needs_whole_sample: ClassVar[bool] = True

    step: Literal["quantile"] = "quantile"
    reference: Vector | None = None

    @property
    def requires_fit(self) -> bool:
        return True

    def fit(self, x: Floats) -> Self:
        return self.model_copy(update={"reference": np.sort(x, axis=1).mean(axis=0)})

    def apply(self, x: Floats) -> Floats:
        assert self.reference is not None
        result = np.empty(x.shape)
        for sample, target in zip(x, result, strict=True):
            target[:] = np.interp(
                compute_midranks(sample), np.arange(1, len(sample) + 1), self.reference
            )
        return result

    def describe(self) -> str:
        return "quantile normalisation to the training samples' mean distribution"


def compute_midranks(values: Floats) -> Floats:
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - (counts - 1) / 2)[inverse]

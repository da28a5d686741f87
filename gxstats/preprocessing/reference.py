"""Normalisation of each sample to its own mean over a panel of reference genes."""

from collections.abc import Sequence
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, field_validator

from gxstats.core.errors import InputError, format_truncated_list
from gxstats.core.record import Vector
from gxstats.core.text import format_count
from gxstats.core.types import Bools, Floats, Ints
from gxstats.preprocessing.steps import Transform

PanelScale = Literal["logged", "unlogged", "ct"]


class ReferenceGenes(Transform):
    """A sample's ``level`` is its mean log value over the panel. Its values become

    - ``"logged"``: ``max(x - level, limit)``;
    - ``"ct"``: ``min(x - level, limit)``;
    - ``"unlogged"``: ``log2(max(x / 2**level, limit) + prior)``.

    ``limit`` and ``prior`` are relative to the level, so a factor common to a sample's genes
    cancels exactly. ``in_panel`` is 1 for a reference gene, and ``panel_means`` is its training
    mean relative to the level, with which the other reference genes replace an unmeasured one.
    ``PanelSelector`` fits the step; it is separate because scoring must not load numba.
    """

    needs_whole_sample: ClassVar[bool] = True
    per_gene: ClassVar[tuple[str, ...]] = ("in_panel", "panel_means")

    step: Literal["reference_genes"] = "reference_genes"
    genes: list[str] | None = Field(default=None, min_length=1)
    scale: PanelScale | None = None
    detection_limit: float | None = None
    in_panel: Vector | None = None
    panel_means: Vector | None = None
    limit: float | None = None
    prior: float = Field(default=1, gt=0)

    @field_validator("genes", mode="before")
    @classmethod
    def _parse_genes(cls, genes: Any) -> Any:
        """The command line joins ids with "+", and parses a lone Entrez id as a number."""
        if isinstance(genes, str | int):
            return str(genes).split("+")
        return [str(gene) for gene in genes] if pd.api.types.is_list_like(genes) else genes

    @property
    def panel_columns(self) -> Ints:
        assert self.in_panel is not None
        return np.flatnonzero(self.in_panel > 0)

    def locate_genes(self, gene_ids: pd.Index) -> Self:
        """The step with ``genes``, if it names any, marked among these columns."""
        if self.genes is None:
            return self
        ids = gene_ids.astype(str)
        if absent := [gene for gene in self.genes if gene not in ids]:
            raise InputError(
                f"The data lack {format_count(len(absent), 'reference gene')}: "
                f"{format_truncated_list(absent)}. Their gene ids look like "
                f"{format_truncated_list(ids, 3)}. Correct genes=, or omit it to have the panel "
                "chosen in each training set."
            )
        return self.model_copy(update={"in_panel": ids.isin(self.genes).astype(float)})

    def apply(self, x: Floats) -> Floats:
        panel = x.take(self.panel_columns, axis=1)
        return self.normalize_in_place(np.array(x, dtype=np.float64, order="C"), panel)

    def normalize_in_place(self, x: Floats, panel: Floats) -> Floats:
        """Normalise any columns ``x``, given the same samples' values of ``panel_columns``."""
        assert self.panel_means is not None
        panel_means = self.panel_means[self.panel_columns]
        levels = compute_levels(convert_to_logs(panel, self.scale), panel_means)[:, None]
        if self.scale == "unlogged":
            x *= np.exp2(-levels)
            np.maximum(x, self.limit or 0.0, out=x)
            x += self.prior
            return np.log2(x, out=x)
        x -= levels
        if self.limit is not None:
            (np.minimum if self.scale == "ct" else np.maximum)(x, self.limit, out=x)
        return x

    def is_panel_missing(self, x: Floats) -> Bools:
        """The samples in which most reference genes are missing or, if unlogged, zero."""
        panel = convert_to_logs(x.take(self.panel_columns, axis=1), self.scale)
        return 2 * np.isnan(panel).sum(axis=1) > panel.shape[1]

    def describe(self) -> str:
        panel = "reference genes chosen in training"
        if self.in_panel is not None or self.genes:
            panel = format_count(len(self.genes or self.panel_columns), "reference gene")
        if self.scale == "unlogged":
            ratio = f"value / the sample's geometric mean over {panel}"
            if self.panel_means is None:
                return f"log2({ratio} + a prior)"
            ratio = f"max({ratio}, {self.limit:.6g})" if self.limit else ratio
            return f"log2({ratio} + {self.prior:.6g})"
        text = f"the sample's mean over {panel} subtracted"
        bound = "ceiling" if self.scale == "ct" else "floor"
        return text if self.limit is None else f"{text}, then a {bound} at {self.limit:.6g}"


def convert_to_logs(x: Floats, scale: PanelScale | None) -> Floats:
    """Log values; NaN for an unlogged value that is not positive."""
    if scale != "unlogged":
        return x
    return np.log2(x, out=np.full(x.shape, np.nan, x.dtype), where=x > 0)


def compute_levels(panel: Floats, panel_means: Floats) -> Floats:
    """Each row's mean deviation from ``panel_means`` over its measured genes; 0 without any."""
    deviations = np.subtract(panel, panel_means, order="C")
    is_missing = np.isnan(deviations)
    deviations[is_missing] = 0
    return deviations.sum(axis=1) / np.maximum(panel.shape[1] - is_missing.sum(axis=1), 1)


def find_required_columns(steps: Sequence[Transform], columns: Ints) -> Ints | None:
    """``columns`` and the panel's, sorted; None where a step needs every column."""
    for step in steps:
        if isinstance(step, ReferenceGenes):
            columns = np.concatenate([columns, step.panel_columns])
        elif step.needs_whole_sample:
            return None
    return np.unique(columns)

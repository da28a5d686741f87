"""The comparison result and its options, and sample matching for paired comparisons."""

import math
from dataclasses import dataclass

import numpy as np
lazy from matplotlib.axes import Axes

from gxstats.core import text
from gxstats.core.alignment import AlignedSamples, LabelledSamples
from gxstats.core.errors import InputError, format_truncated_list
from gxstats.core.labels import is_same_label
from gxstats.core.notes import Note, create_id_note
from gxstats.core.result import Estimate, Result
from gxstats.core.types import Ints
from gxstats.plots.forest import plot_forest
from gxstats.stats.intervals import compute_normal_p_value


@dataclass(frozen=True)
class ComparisonOptions:
    """Options common to comparisons of ROC curves and of binary tests."""

    names: tuple[str, str]
    paired: bool
    margin: float | None
    alternative: str
    conf_level: float

    def format_details(self) -> list[str]:
        first, second = self.names
        lines = [f"differences are {first} minus {second}"]
        if self.alternative != "two.sided":
            lines.append(
                f"p-values are one-sided: that {first} is {self.alternative} than {second}"
            )
        if self.margin is not None:
            level = text.format_percent(round((1 - self.conf_level) / 2, 10))
            lines.append(
                f"non-inferiority of {first}: margin {self.margin:g}, one-sided level {level}"
            )
        return lines

    def build_non_inferiority_row(
        self, measure: str, difference: Estimate, z: float, method: str
    ) -> Estimate:
        return Estimate(
            f"{measure}_non_inferiority",
            difference.estimate,
            conf_low=difference.conf_low,
            conf_high=difference.conf_high,
            conf_level=difference.conf_level,
            statistic=z,
            p_value=float(compute_normal_p_value(z, "greater")),
            method=method,
        )


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Comparison(Result):
    """Two tests compared. The column ``test`` names the one that a row describes, if only one."""

    options: ComparisonOptions

    @property
    def non_inferior(self) -> bool | None:
        """Whether every non-inferiority test succeeded; None without a margin."""
        if self.options.margin is None:
            return None
        return all(
            self._is_non_inferior(e) for e in self.estimates if e.term.endswith("non_inferiority")
        )

    def format_row_label(self, estimate: Estimate) -> str:
        if estimate.term.endswith("_non_inferiority"):
            measure = text.format_term(estimate.term.removesuffix("_non_inferiority"))
            verdict = "shown" if self._is_non_inferior(estimate) else "not shown"
            return f"{measure} non-inferiority: {verdict}"
        label = text.format_term(estimate.term).replace("venkatraman", "whole curves")
        return f"{label}, {estimate.extra['test']}" if estimate.extra["test"] else label

    def plot_differences(self, ax: Axes | None = None) -> Axes:
        """The differences with their intervals, and the margin if there is one."""
        rows = [row for row in self.estimates if row.term.endswith("_difference")]
        labels = [text.format_term(row.term.removesuffix("_difference")) for row in rows]
        magnitudes = [
            abs(v) for row in rows for v in (row.conf_low, row.conf_high) if math.isfinite(v)
        ]
        axis_limit = 1.15 * max([0.01, self.options.margin or 0, *magnitudes])
        xlabel = " minus ".join(self.options.names)
        if self.options.margin is not None:
            xlabel += f" (dotted: the margin, {self.options.margin:g})"
        ax = plot_forest(
            labels,
            rows,
            ax=ax,
            xlabel=xlabel,
            reference=0,
            limits=(-axis_limit, axis_limit),
            digits=3,
        )
        if self.options.margin is not None:
            n_tested = sum(row.term.endswith("non_inferiority") for row in self.estimates)
            ax.vlines(-self.options.margin, -0.5, n_tested - 0.5, color="black", linestyle=":")
        return ax

    def plot(self, ax: Axes | None = None) -> Axes:
        """The differences with their intervals."""
        return self.plot_differences(ax)

    def _is_non_inferior(self, row: Estimate) -> bool:
        return row.p_value < (1 - self.options.conf_level) / 2


def match_sample_indices(
    a: LabelledSamples, b: LabelledSamples
) -> tuple[Ints, Ints, tuple[Note, ...]]:
    """Return the indices of the shared samples in ``a`` and in ``b``, and exclusion notes."""
    indices_a, indices_b = find_shared_indices(a, b)
    differs = a.is_positive[indices_a] != b.is_positive[indices_b]
    if differs.any():
        raise InputError(
            "Paired results need the same outcomes, but these differ for "
            f"{format_truncated_list(a.ids[indices_a[differs]])}. "
            "If the samples are from different patients, pass paired=False."
        )
    if len(np.unique(a.is_positive[indices_a])) < 2:
        raise InputError(
            f"The two results share {text.format_count(len(indices_a), 'sample')}, which is not "
            f"enough for two classes: one has {format_truncated_list(a.ids, 3)}; "
            f"the other has {format_truncated_list(b.ids, 3)}. "
            "If they are from different patients, pass paired=False."
        )
    return indices_a, indices_b, build_unmatched_notes(a, b, indices_a, indices_b)


def find_shared_indices(a: AlignedSamples, b: AlignedSamples) -> tuple[Ints, Ints]:
    if a.ids.equals(b.ids) and (a.has_ids or _count_input_samples(a) == _count_input_samples(b)):
        return np.arange(len(a.ids)), np.arange(len(a.ids))
    _require_matchable(a, b)
    matches = b.ids.get_indexer(a.ids)
    return np.flatnonzero(matches >= 0), matches[matches >= 0]


def build_unmatched_notes(
    a: AlignedSamples, b: AlignedSamples, indices_a: Ints, indices_b: Ints
) -> tuple[Note, ...]:
    unmatched_ids = a.ids.delete(indices_a).append(b.ids.delete(indices_b))
    statement = f"The comparison has {len(indices_a):,} samples"
    note = Note(
        "samples_left_out",
        f"{statement}: only one result has {format_truncated_list(unmatched_ids, 3)}.",
        f"{statement}, without the {len(unmatched_ids):,} that only one result has.",
    )
    return (note,) if len(unmatched_ids) else ()


def match_patients(a: Ints | None, b: Ints | None, indices_a: Ints, indices_b: Ints) -> Ints | None:
    """Return the patient codes of the shared samples, from whichever result has them."""
    if a is None:
        return None if b is None else b[indices_b]
    if b is not None:
        first, second = a[indices_a], b[indices_b]
        pairs = np.unique(np.column_stack([first, second]), axis=0)
        if not len(pairs) == len(np.unique(first)) == len(np.unique(second)):
            raise InputError("The two results group the samples into different patients.")
    return a[indices_a]


def require_same_positive(a: LabelledSamples | None, b: LabelledSamples | None) -> None:
    if a and b and is_same_label(a.classes.positive, b.classes.negative):
        raise InputError(
            f"The class {a.classes.positive!r} is positive in one result and negative in the other."
        )


def build_overlap_notes(a: AlignedSamples | None, b: AlignedSamples | None) -> tuple[Note, ...]:
    """Return a note if unpaired results share sample ids, unless the ids are integers."""
    if a is None or b is None or a.ids.dtype.kind in "iu":
        return ()
    shared = a.ids.intersection(b.ids)
    statement = f"The two results share {text.format_count(len(shared), 'sample id')}"
    advice = "If these are the same patients, the comparison should be paired."
    return (create_id_note("samples_shared", statement, shared, advice),) if len(shared) else ()


def _count_input_samples(samples: AlignedSamples) -> int:
    return len(samples.ids) + sum(group.count for group in samples.left_out)


def _require_matchable(a: AlignedSamples, b: AlignedSamples) -> None:
    has_text_ids = [s.has_ids and s.ids.dtype.kind not in "iu" for s in (a, b)]
    if a.has_ids != b.has_ids and any(has_text_ids):
        raise InputError("Only one of the two results has sample ids: give both as indexed Series.")
    if not (a.has_ids and b.has_ids) and _count_input_samples(a) != _count_input_samples(b):
        raise InputError(
            f"One result has {_count_input_samples(a):,} samples and the other "
            f"{_count_input_samples(b):,}. Without ids "
            "they are paired by position, so they must be equally long."
        )
    if a.ids.has_duplicates or b.ids.has_duplicates:
        raise InputError("Samples cannot be paired by an index that repeats. Give each its own id.")

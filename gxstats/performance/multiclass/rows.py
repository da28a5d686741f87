"""Result rows that may belong to one class, and the notes on those that are undefined."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from gxstats.core import text
from gxstats.core.errors import format_truncated_list
from gxstats.core.notes import Note
from gxstats.core.result import Estimate, Result
from gxstats.core.types import Label
from gxstats.performance.multiclass.inputs import MulticlassSamples
from gxstats.stats.beta_limits import compute_beta_limits


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class MulticlassResult(Result):
    """The column ``class`` of :meth:`tidy` is empty in the rows that describe all classes."""

    classes: tuple[Label, ...]

    def format_row_label(self, estimate: Estimate) -> str:
        return _format_label(estimate)

    def tidy(self) -> pd.DataFrame:
        """One row for each estimate."""
        labels = pd.Series([row.extra["class"] for row in self.estimates], dtype=object)
        return super().tidy().assign(**{"class": labels})  # integer labels stay integers

    def confint(self) -> pd.DataFrame:
        """The confidence limits, indexed by term, with the class of each row."""
        return self.tidy().set_index("term")[["conf_low", "conf_high", "class"]]


def build_beta_row(
    term: str,
    estimate: float,
    variance: float,
    extremes: tuple[float, float],
    bounds: tuple[float, float],
    conf_level: float,
) -> Estimate:
    low, high = compute_beta_limits(estimate, variance, extremes, bounds, conf_level)
    return Estimate(
        term, estimate, math.sqrt(variance), low, high, conf_level, method="adjusted beta"
    )


def build_undefined_row_notes(
    rows: Sequence[Estimate], samples: MulticlassSamples, reasons: Sequence[str] = ()
) -> tuple[Note, ...]:
    """``reasons`` are the causes of undefined estimates other than a class with no samples."""
    sizes = zip(samples.classes, samples.class_sizes, strict=True)
    if empty := [label for label, size in sizes if not size]:
        reasons = [f"no sample is of class {format_truncated_list(empty)}", *reasons]
    notes = []
    if labels := [_format_label(row) for row in rows if math.isnan(row.estimate)]:
        reason = " and ".join(reasons) or "a row or a column of the table is empty"
        message = f"Undefined, because {reason}: {'; '.join(labels)}."
        notes.append(Note("undefined_estimate", message))
    defined = [row for row in rows if not math.isnan(row.estimate)]
    if labels := [_format_label(row) for row in defined if math.isnan(row.conf_low)]:
        message = f"No interval, because a class has only one patient: {'; '.join(labels)}."
        notes.append(Note("undefined_interval", message))
    return tuple(notes)


def _format_label(row: Estimate) -> str:
    term = "AUC against the rest" if row.term == "auc_one_vs_rest" else text.format_term(row.term)
    return term if row.extra["class"] is None else f"{term}, {row.extra['class']}"

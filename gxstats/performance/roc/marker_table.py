"""The AUCs of many markers at once."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from gxstats.core import checks, text
from gxstats.core.alignment import LabelledSamples, align_with_outcome
from gxstats.core.columns import as_matrix, parse_scores
from gxstats.core.errors import InputError, create_unknown_name_error, format_truncated_list
from gxstats.core.formula import resolve_column, resolve_truth_and_scores
from gxstats.core.notes import Note
from gxstats.core.result import TIDY_COLUMNS, Estimate, Result
from gxstats.core.types import Label, Values
from gxstats.performance.inputs import DIRECTION_SIGNS
from gxstats.performance.roc.auc_estimates import ANALYTIC_METHODS, compute_analytic_limits
from gxstats.plots.forest import plot_forest
from gxstats.stats.mann_whitney import MANN_WHITNEY_TESTS, compute_column_aucs
from gxstats.stats.multiplicity import ADJUSTMENTS, adjust_p


class LazyEstimateRows(Sequence[Estimate]):
    """A sequence of estimates, built on access from the rows of a tidy table."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.frame = frame

    def __len__(self) -> int:
        return len(self.frame)

    def __getitem__(self, index: Any) -> Any:
        if not isinstance(index, slice):
            return self._to_estimates(self.frame.iloc[[index]])[0]
        return self._to_estimates(self.frame.iloc[index])

    def __iter__(self) -> Any:
        return iter(self._to_estimates(self.frame))

    @staticmethod
    def _to_estimates(frame: pd.DataFrame) -> list[Estimate]:
        return [
            Estimate(**{name: row.pop(name) for name in TIDY_COLUMNS}, extra=row)
            for row in frame.to_dict("records")
        ]


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class MarkerTable(Result):
    """A row ``auc`` for each marker, from the greatest area down."""

    estimates: LazyEstimateRows

    def tidy(self) -> pd.DataFrame:
        """One row for each marker."""
        return self.estimates.frame.copy()

    def confint(self) -> pd.DataFrame:
        """The confidence limits, indexed by marker."""
        return self.estimates.frame.set_index("marker")[["conf_low", "conf_high"]]

    def format_row_label(self, estimate: Estimate) -> str:
        suffix = " (lower is positive)" if estimate.extra["direction"] == "lower" else ""
        return f"{estimate.extra['marker']}{suffix}"

    def display(self, digits: int = 4, most: int | None = None) -> pd.DataFrame:
        """The rows as text for a reader."""
        table = super().display(digits, most).drop(columns=["method", "statistic"], errors="ignore")
        table["adjusted p"] = self.estimates.frame["p_adjusted"][:most].map(text.format_p_value)
        return table.rename(columns={"estimate": "AUC"})

    def plot(self, ax: Axes | None = None, *, most: int = 20) -> Axes:
        """The first markers' areas and intervals."""
        rows = self.estimates[: checks.check_integer("most", most, minimum=1)]
        labels = [self.format_row_label(row) for row in rows]
        xlabel = f"AUC, with {text.format_percent(rows[0].conf_level)} interval"
        limits = (min([0.45, *(np.fmin(row.conf_low, row.estimate) - 0.02 for row in rows)]), 1.0)
        return plot_forest(labels, rows, ax=ax, xlabel=xlabel, reference=0.5, limits=limits)


def marker_table(
    truth: Values,
    scores: Values = None,
    *,
    data: pd.DataFrame | None = None,
    positive: Label | None = None,
    negative: Label | None = None,
    direction: str | Mapping[str, str] = "higher",
    method: str | None = None,
    test: str = "auto",
    p_adjust: str = "bh",
    conf_level: float = 0.95,
) -> MarkerTable:
    """The AUC of each of many markers, with Mann-Whitney p-values adjusted for their number.

    Parameters
    ----------
    truth, scores
        Each sample's class, and a table with a column for each marker; or column names, or
        ``"outcome ~ a + b"``, with ``data``. There must be one sample per patient.
    data, positive, negative, test, conf_level
        As in :func:`roc`.
    direction
        ``higher`` or ``lower`` for all; or a mapping from markers to these, in which the markers
        not named are ``higher``. The direction is never inferred from the data.
    method
        As in :func:`roc`, but not the bootstrap.
    p_adjust
        ``bh`` (Benjamini-Hochberg), ``by``, ``holm``, ``bonferroni`` or ``none``.

    Notes
    -----
    A missing value excludes the sample for that marker only. The intervals are not adjusted for
    multiplicity: the largest of many AUCs is biased upwards, and needs independent validation.
    The R counterparts are ``pROC::roc`` in a loop, and ``p.adjust``.

    Examples
    --------
    >>> scores = {"a": [1, 2, 3, 6, 4, 5, 7, 8], "b": [1, 5, 2, 7, 3, 4, 8, 6]}
    >>> marker_table([0, 0, 0, 0, 1, 1, 1, 1], scores).tidy()["estimate"].tolist()
    [0.875, 0.6875]
    """
    method = checks.check_choice("method", "outer" if method is None else method, ANALYTIC_METHODS)
    checks.check_choice("test", test, MANN_WHITNEY_TESTS)
    checks.check_choice("p_adjust", p_adjust, ADJUSTMENTS)
    conf_level = checks.check_fraction("conf_level", conf_level)
    if isinstance(scores, pd.DataFrame) or (isinstance(scores, np.ndarray) and scores.ndim == 2):
        inputs = {"scores": scores}
        samples = align_with_outcome(
            resolve_column(truth, data), inputs, positive=positive, negative=negative, tables=inputs
        )
        table = samples.columns["scores"]
    else:
        truth, named_scores = resolve_truth_and_scores(truth, scores, data)
        inputs = {f"the score {name}": values for name, values in named_scores.items()}
        samples = align_with_outcome(
            truth, inputs, positive=positive, negative=negative, may_be_missing=inputs
        )
        table = pd.DataFrame({name: samples.columns[f"the score {name}"] for name in named_scores})
    if table.empty:
        raise InputError("There are no markers: the table of scores has no columns.")
    return build_marker_table(samples, table, direction, conf_level, method, test, p_adjust)


def build_marker_table(
    samples: LabelledSamples,
    table: pd.DataFrame,
    direction: str | Mapping[str, str],
    conf_level: float,
    method: str = "outer",
    test: str = "auto",
    p_adjust: str = "bh",
) -> MarkerTable:
    """:func:`marker_table` of a ``table`` whose rows are the aligned ``samples``."""
    directions = _resolve_directions(direction, table.columns)
    table = table.copy(deep=False)
    for index in np.flatnonzero([dtype.kind == "O" for dtype in table.dtypes]):
        name = f"the score {table.columns[index]}"
        values, score_notes = parse_scores(name, table.iloc[:, index], directions[index])
        table.isetitem(index, values)
        samples = samples.add_notes(score_notes)
    column_aucs = compute_column_aucs(samples.is_positive, as_matrix(table))
    column_aucs = dataclasses.replace(
        column_aucs, auc=np.where(directions == "lower", 1 - column_aucs.auc, column_aucs.auc)
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        sizes = (column_aucs.n_positive, column_aucs.n_negative)
        low, high = compute_analytic_limits(
            method, column_aucs.auc, column_aucs.variance, sizes, conf_level
        )
    p_values = column_aucs.compute_p_values(test)
    tidy_values = (
        "auc",
        column_aucs.auc,
        np.sqrt(column_aucs.variance),
        low,
        high,
        conf_level,
        column_aucs.u,
        p_values,
        ANALYTIC_METHODS[method],
    )
    frame = pd.DataFrame(dict(zip(TIDY_COLUMNS, tidy_values, strict=True))).assign(
        marker=table.columns,
        direction=directions,
        p_adjusted=adjust_p(p_values, p_adjust),
        n_positive=column_aucs.n_positive.astype(int),
        n_negative=column_aucs.n_negative.astype(int),
    )
    frame = frame.sort_values("estimate", ascending=False, kind="stable", ignore_index=True)
    return MarkerTable(
        title=f"AUC of {text.format_count(len(frame), 'marker')}",
        details=(
            samples.describe(),
            "higher values mean positive, unless stated",
            f"intervals: {ANALYTIC_METHODS[method]}; Mann-Whitney tests; "
            f"adjustment: {ADJUSTMENTS[p_adjust]}",
        ),
        estimates=LazyEstimateRows(frame),
        notes=(*samples.notes, *_build_notes(frame, len(samples.ids))),
    )


def _resolve_directions(direction: str | Mapping[str, str], markers: pd.Index) -> np.ndarray:
    if not isinstance(direction, Mapping):
        return np.array(
            [checks.check_choice("direction", direction, DIRECTION_SIGNS)] * len(markers),
            dtype=object,
        )
    for marker, value in direction.items():
        if marker not in markers:
            raise create_unknown_name_error("marker", marker, markers)
        checks.check_choice("direction", value, DIRECTION_SIGNS)
    return np.array([direction.get(marker, "higher") for marker in markers], dtype=object)


def _build_notes(frame: pd.DataFrame, n: int) -> list[Note]:
    notes = []
    for code, prefix, is_affected in (
        (
            "missing_values",
            "Samples without a value were left out of",
            frame["n_positive"] + frame["n_negative"] < n,
        ),
        (
            "undefined_estimate",
            "Too few samples, or no variation, for a test or an interval of",
            frame["p_value"].isna() | frame["conf_low"].isna(),
        ),
        (
            "interval_collapsed",
            "The interval has no width, and understates the uncertainty, for",
            frame["conf_low"] == frame["conf_high"],
        ),
    ):
        if is_affected.any():
            notes.append(
                Note(code, f"{prefix} {format_truncated_list(frame['marker'][is_affected])}.")
            )
    if len(frame) > 1:
        message = (
            "The best of several areas is optimistic, and its interval does not allow for that."
        )
        notes.append(Note("best_of_many", message))
    return notes

"""Helpers that build, complete, annotate and plot the estimate rows of a result."""

import dataclasses
import math
from collections.abc import Iterable, Sequence

lazy from matplotlib.axes import Axes

from gxstats.core import text
from gxstats.core.notes import Note
from gxstats.core.result import Estimate
from gxstats.plots.forest import plot_forest
from gxstats.stats.two_proportions import UNDEFINED_LIMITS, Limits

#: Codes of notes about single rows; derived results do not inherit them.
ROW_NOTE_CODES = ("undefined_estimate", "undefined_interval", "interval_collapsed")


def build_interval_row(
    term: str, estimate: float, limits: Limits, conf_level: float, method: str
) -> Estimate:
    low, high = UNDEFINED_LIMITS if math.isnan(estimate) else limits
    return Estimate(
        term,
        estimate,
        conf_low=float(low),
        conf_high=float(high),
        conf_level=conf_level,
        method=method,
    )


def add_missing_columns(
    rows: Iterable[Estimate], *, labels: Iterable[str] = (), numbers: Iterable[str] = ()
) -> list[Estimate]:
    """Add missing columns (None for ``labels``, NaN for ``numbers``) so the schema is fixed."""
    defaults = dict.fromkeys(labels) | dict.fromkeys(numbers, math.nan)
    return [dataclasses.replace(row, extra=defaults | dict(row.extra)) for row in rows]


def build_undefined_notes(rows: Sequence[Estimate]) -> tuple[Note, ...]:
    def format_terms(selected: list[Estimate]) -> str:
        return ", ".join(dict.fromkeys(text.format_term(row.term) for row in selected))

    notes = []
    if undefined := [row for row in rows if math.isnan(row.estimate)]:
        terms = format_terms(undefined)
        message = f"Undefined, because a row or a column of the table is empty: {terms}."
        notes.append(Note("undefined_estimate", message))
    if no_interval := [
        row for row in rows if math.isnan(row.conf_low) and not math.isnan(row.estimate)
    ]:
        message = (
            f"No interval by this method, because a cell is empty: {format_terms(no_interval)}."
        )
        notes.append(Note("undefined_interval", message))
    return tuple(notes)


def plot_proportions(ax: Axes | None, rows: Sequence[Estimate]) -> Axes:
    labels = [f"{text.format_term(e.term)}  {e.extra['count']:,}/{e.extra['n']:,}" for e in rows]
    xlabel = f"Proportion, with {text.format_percent(rows[0].conf_level)} interval"
    return plot_forest(labels, rows, ax=ax, xlabel=xlabel, limits=(0, 1))


def plot_ratios(
    ax: Axes | None, labels: Sequence[str], rows: Sequence[Estimate], xlabel: str
) -> Axes:
    return plot_forest(labels, rows, ax=ax, xlabel=xlabel, reference=1, log=True)

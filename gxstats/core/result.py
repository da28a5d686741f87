"""The result object: computed once, frozen, and with the same presentation methods everywhere."""

import dataclasses
import html
import math
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from gxstats.core import text
from gxstats.core.errors import create_unknown_name_error
from gxstats.core.notes import Note

_NUMBER_COLUMNS = "estimate std_error conf_low conf_high conf_level statistic p_value".split()  # noqa: SIM905
TIDY_COLUMNS = ("term", *_NUMBER_COLUMNS, "method")
_MAX_PRINTED_ROWS = 30
_LINE_WIDTH = 96


@dataclass(frozen=True)
class Estimate:
    """One row of a result. ``extra`` holds the result's own columns, such as ``n``."""

    term: str
    estimate: float
    std_error: float = math.nan
    conf_low: float = math.nan
    conf_high: float = math.nan
    conf_level: float = math.nan
    statistic: float = math.nan
    p_value: float = math.nan
    method: str = ""
    extra: Mapping[str, Any] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in TIDY_COLUMNS} | dict(self.extra)

    def with_extra(self, **columns: Any) -> Estimate:
        return dataclasses.replace(self, extra={**self.extra, **columns})

    def interval_text(self, digits: int = 4) -> str:
        if math.isnan(self.conf_low) and math.isnan(self.conf_high):
            return ""
        return (
            f"{text.format_number(self.conf_low, digits)} to "
            f"{text.format_number(self.conf_high, digits)}"
        )


def build_tidy_frame(estimates: Sequence[Estimate]) -> pd.DataFrame:
    """Rows as a table that starts with the columns common to all results."""
    rows = [estimate.to_dict() for estimate in estimates]
    frame = pd.DataFrame(rows, columns=None if rows else TIDY_COLUMNS)
    return frame.astype(dict.fromkeys(_NUMBER_COLUMNS, float))


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Result:
    """The base class of every analysis result.

    ``result["auc"]`` is the first row with that term, with the fields of :meth:`tidy`.

    Attributes
    ----------
    title
        The name of the analysis.
    details
        Lines that describe the classes and samples analysed.
    estimates
        The rows.
    notes
        Caveats, each with a stable code.
    """

    title: str
    details: tuple[str, ...] = ()
    estimates: Sequence[Estimate] = ()
    notes: tuple[Note, ...] = ()

    def __post_init__(self) -> None:
        for name, value in list(vars(self).items()):
            if isinstance(value, np.ndarray):
                frozen = value.view()
                frozen.flags.writeable = False
                object.__setattr__(self, name, frozen)
        if isinstance(self.estimates, list):
            object.__setattr__(self, "estimates", tuple(self.estimates))

    def __getitem__(self, term: str) -> Estimate:
        for estimate in self.estimates:
            if estimate.term == term:
                return estimate
        raise create_unknown_name_error("term", term, dict.fromkeys(e.term for e in self.estimates))

    def tidy(self) -> pd.DataFrame:
        """One row for each estimate."""
        return build_tidy_frame(self.estimates)

    def confint(self) -> pd.DataFrame:
        """The confidence limits, indexed by term."""
        return self.tidy().set_index("term")[["conf_low", "conf_high"]]

    def format_row_label(self, estimate: Estimate) -> str:
        """A row's printed label. Results with repeated terms override this to distinguish them."""
        return text.format_term(estimate.term)

    def format_row_value(self, estimate: Estimate, digits: int = 4) -> str:
        """A row's estimate in print. A cut-off is exact, since rounding could change its calls."""
        if estimate.term == "threshold":
            return text.format_exact(estimate.estimate)
        if math.isnan(estimate.estimate) and not math.isnan(estimate.p_value):
            return ""  # a test, with nothing to estimate
        return text.format_number(estimate.estimate, digits)

    def display(self, digits: int = 4, most: int | None = None) -> pd.DataFrame:
        """The rows as text for a reader, without the columns that would be empty."""
        rows = self.estimates[:most]
        levels = {e.conf_level for e in rows if e.interval_text()}
        level = text.format_percent(next(iter(levels))) if len(levels) == 1 else ""

        def format_cells(e: Estimate) -> dict[str, str]:
            interval = e.interval_text(digits)
            if interval and not level:
                interval += f" ({text.format_percent(e.conf_level)})"
            has_fraction = pd.notna(e.extra.get("count")) and pd.notna(e.extra.get("n"))
            return {
                "": self.format_row_label(e),
                "count": f"{e.extra['count']:,.0f}/{e.extra['n']:,.0f}" if has_fraction else "",
                "estimate": self.format_row_value(e, digits),
                f"{level} CI".strip(): interval,
                "statistic": ""
                if math.isnan(e.statistic)
                else text.format_number(e.statistic, digits),
                "p-value": "" if math.isnan(e.p_value) else text.format_p_value(e.p_value),
                "method": e.method,
            }

        table = pd.DataFrame([format_cells(e) for e in rows])
        return table.loc[:, (table != "").any()]

    def summary(self) -> str:
        """The result as it prints."""
        blocks = [
            f"    {self.title}",
            "\n".join(_wrap_line(line) for line in self.details),
            _format_columns(self.display(most=_MAX_PRINTED_ROWS)),
            self._format_omitted_row_count(),
            "\n".join(_wrap_line(f"Note: {note}") for note in self.notes),
        ]
        return "\n\n".join(block for block in blocks if block)

    def _format_omitted_row_count(self) -> str:
        omitted_count = len(self.estimates) - _MAX_PRINTED_ROWS
        return (
            f"... and {text.format_count(omitted_count, 'more row')} in tidy()"
            if omitted_count > 0
            else ""
        )

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        def format_paragraph(lines: Sequence[str]) -> str:
            return f"<p>{'<br>'.join(html.escape(line) for line in lines if line)}</p>"

        table = self.display(most=_MAX_PRINTED_ROWS).to_html(index=False, border=0)
        footer = [self._format_omitted_row_count(), *(f"Note: {note}" for note in self.notes)]
        heading = f"<strong>{html.escape(self.title)}</strong>"
        return (
            f"<div>{heading}{format_paragraph(self.details)}{table}{format_paragraph(footer)}</div>"
        )


def _wrap_line(line: str) -> str:
    return textwrap.fill(line, _LINE_WIDTH, subsequent_indent="  ", break_on_hyphens=False)


def _format_columns(table: pd.DataFrame) -> str:
    """Text cells in aligned columns: text left-aligned, numbers right-aligned."""
    padded = []
    for name, column in table.items():
        cells = [str(name), *column]
        pad = str.ljust if name in ("", "method") else str.rjust
        padded.append([pad(cell, max(map(len, cells))) for cell in cells])
    return "\n".join("  ".join(line).rstrip() for line in zip(*padded, strict=True))

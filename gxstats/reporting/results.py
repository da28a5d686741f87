"""Any result as part of a report."""

import functools
import itertools
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from gxstats.core.errors import InputError
from gxstats.core.result import Result
from gxstats.reporting.document import (
    Block,
    Document,
    Draw,
    Figure,
    Notes,
    Paragraph,
    Section,
    Table,
    Text,
)
from gxstats.reporting.output import write_report
from gxstats.reporting.page import DirectoryPath

_MAX_ROWS = 200


@runtime_checkable
class Documented(Protocol):
    """A result that lays out a report of its own."""

    def document(self) -> Document: ...

    def list_input_paths(self) -> list[Path]: ...


def report(
    *results: Result,
    path: DirectoryPath,
    templates: DirectoryPath | None = None,
    overwrite: bool = False,
) -> Path:
    """Write any results to one self-contained document.

    Each result gets a section with its details, table, plot and notes. A development or a
    validation appears as its whole report.

    Parameters
    ----------
    *results
        The results, in order.
    path
        The file to write: HTML, or PDF if the name ends in ``.pdf`` (extra ``pdf``).
    templates
        A directory whose templates replace the built-in ones of the same name; it may hold a
        ``logo.svg``, ``logo.png`` or ``logo.jpg``.
    overwrite
        Whether to replace an existing file that is not an unedited gxstats report.

    Returns
    -------
    pathlib.Path
        The file written. If writing fails, an earlier file of that name is left as it was.

    Examples
    --------
    >>> import tempfile, gxstats as gx
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     gx.report(gx.proportion(8, 10), path=f"{directory}/rate.html").name
    'rate.html'
    """
    if not results:
        raise InputError("Give at least one result to report.")
    for result in results:
        if not isinstance(result, Result):
            raise InputError(f"report() takes gxstats results, not a {type(result).__name__}.")
    documents = []
    for has_document, run in itertools.groupby(
        results, lambda result: isinstance(result, Documented)
    ):
        group = list(run)
        documents += [r.document() for r in group if isinstance(r, Documented)]
        documents += [] if has_document else [_build_collection_document(group)]
    inputs = [path for r in results if isinstance(r, Documented) for path in r.list_input_paths()]
    return write_report(documents, path, templates, overwrite=overwrite, inputs=inputs)


def build_result_table(name: str, caption: Text, result: Result, footnote: Text = "") -> Table:
    """A result's rows as they print, with its tidy table as the data."""
    if len(result.estimates) > _MAX_ROWS:
        footnote = (f"The first {_MAX_ROWS} of {len(result.estimates):,} rows. ", footnote)
    cells = result.display(digits=3, most=_MAX_ROWS)
    return Table.from_frame(name, caption, cells, result.tidy(), footnote)


def build_result_blocks(name: str, result: Result) -> list[Block]:
    """A result's details, table, plot and notes."""
    details = join_sentences(result.details)
    blocks: list[Block] = [Paragraph(details)] if details else []
    if result.estimates:
        blocks.append(build_result_table(name, f"{result.title}.", result))
    if plot := getattr(result, "plot", None):
        alt = f"Plot: {result.title}. {details}"
        blocks.append(
            Figure(
                f"{name}_plot",
                f"{result.title}.",
                functools.partial(_draw_with_fitted_height, plot),
                alt,
                (5.6, 4.0),
            )
        )
    return [*blocks, Notes(result.notes)]


def join_sentences(lines: tuple[str, ...]) -> str:
    """Lines of detail as running text. They may start with a user's name, which keeps its case."""
    return "; ".join(line.rstrip(".") for line in lines) + "." if lines else ""


def _draw_with_fitted_height(plot: Draw, ax: Any) -> None:
    """Draw ``plot``; if its y-axis is inverted (a list of rows), fit the height to the rows."""
    plot(ax)
    if ax.yaxis_inverted():
        ax.figure.set_figheight(min(0.8 + 0.28 * len(ax.get_yticks()), 8))


def _build_collection_document(results: list[Result]) -> Document:
    sections = [
        Section(f"section_{number}", result.title, build_result_blocks(f"result_{number}", result))
        for number, result in enumerate(results, 1)
    ]
    title = results[0].title if len(results) == 1 else "Results"
    return Document("Statistical report", title, [], sections)

"""The document model. Blocks hold formatted text and data; templates only lay them out."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import pandas as pd
lazy from matplotlib.axes import Axes

from gxstats.core.notes import Note, redact_notes


@dataclass(frozen=True)
class Ref:
    """A link to the section with this key, or to the table or figure with this name."""

    key: str


@dataclass(frozen=True)
class Mark:
    """Inline text with a style."""

    text: str
    style: Literal["code", "strong", "missing", "met", "failed"]


type Text = str | Ref | Mark | tuple[Text, ...]
type Draw = Callable[[Axes], object]

#: Prefix that indents a cell under a subheading.
INDENT = "\u00a0" * 3


@dataclass(frozen=True)
class Paragraph:
    text: Text


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Facts:
    """Labels and their values. A value of None prints as "not supplied"."""

    items: Sequence[tuple[str, Text | None]]


@dataclass(frozen=True)
class Notes:
    """Caveats, without the sample and patient ids that they have on the console."""

    notes: Sequence[Note]

    def __post_init__(self) -> None:
        object.__setattr__(self, "notes", redact_notes(self.notes))


@dataclass(frozen=True)
class Banner:
    """The main result, at the top of page one."""

    title: str
    text: Text
    tone: Literal["met", "failed", "neutral"] = "neutral"


@dataclass(frozen=True)
class Headline:
    """A row of headline estimates, each a label, a value and a line or two of detail."""

    items: Sequence[tuple[str, str, str]]


@dataclass(frozen=True, eq=False)
class Data:
    """Numbers for ``results.json`` that no table shows."""

    name: str
    data: pd.DataFrame


@dataclass(frozen=True, eq=False)
class Table:
    """A numbered table, and the unrounded ``data`` behind it.

    A row of one cell is a subheading. ``align`` has ``l`` or ``r`` for each column; columns
    beyond it are right-aligned, except the first.
    """

    name: str
    caption: Text
    header: Sequence[str]
    rows: Sequence[Sequence[Text]]
    data: pd.DataFrame | None
    align: str = ""
    footnote: Text = ""

    @classmethod
    def from_frame(
        cls,
        name: str,
        caption: Text,
        cells: pd.DataFrame,
        data: pd.DataFrame | None,
        footnote: Text = "",
    ) -> Table:
        """A table from a frame of text, with non-numeric columns left-aligned."""
        rows = [[str(cell) for cell in row] for row in cells.itertuples(index=False)]
        is_text_column = [
            position == 0 or not all(_is_numeric_text(row[position]) for row in rows)
            for position in range(cells.shape[1])
        ]
        header = [str(column)[:1].upper() + str(column)[1:] for column in cells.columns]
        header = [{"P-value": "p-value"}.get(label, label) for label in header]
        align = "".join("l" if is_text else "r" for is_text in is_text_column)
        return cls(name, caption, header, rows, data, align, footnote)

    def side(self, column: int) -> str:
        """The column's alignment. Users' copies of ``blocks.html`` call this by name."""
        return self.align[column] if column < len(self.align) else "r" if column else "l"


@dataclass(frozen=True, eq=False)
class Figure:
    """A numbered figure of ``size`` inches. Several ``draw`` functions give panels side by side."""

    name: str
    caption: Text
    draw: Draw | tuple[Draw, ...]
    alt: str
    size: tuple[float, float] = (6.4, 3.6)


@dataclass(frozen=True, eq=False)
class Flow:
    """A flow diagram: boxes, each with the exclusions that follow it, then the final groups."""

    name: str
    caption: Text
    steps: Sequence[tuple[Text, Sequence[Text]]]
    ends: Sequence[Text]
    data: pd.DataFrame


type Block = Paragraph | Heading | Facts | Notes | Banner | Headline | Data | Table | Figure | Flow


@dataclass(frozen=True)
class Section:
    key: str
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Document:
    """A report. ``front`` is page one, under the title; the contents follow it."""

    kind: str
    title: str
    front: Sequence[Block]
    sections: Sequence[Section]
    notes: Sequence[Note] = ()
    verdict: str | None = None
    provenance: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        object.__setattr__(self, "notes", redact_notes(self.notes))

    def iterate_blocks(self) -> Iterator[Block]:
        yield from self.front
        for section in self.sections:
            yield from section.blocks

    def collect_tables(self) -> dict[str, pd.DataFrame]:
        """The unrounded data of the report, by table name."""
        return {
            block.name: block.data
            for block in self.iterate_blocks()
            if isinstance(block, Data | Table | Flow) and block.data is not None
        }


def _is_numeric_text(cell: str) -> bool:
    words = cell.replace("to", "").replace("undefined", "").replace("Inf", "").replace("e", "")
    return not any(character.isalpha() for character in words)

"""The locked model in full, so that a reader could score a sample by hand."""

from collections.abc import Sequence

import pandas as pd

from gxstats.reporting.document import Block, Facts, Mark, Paragraph, Section, Table, Text
lazy from gxstats.models.locked import LockedModel

# A model of more than _MAX_ROWS rows is shown by its first _EXCERPT_ROWS.
_MAX_ROWS, _EXCERPT_ROWS = 50, 20
_MAX_EXAMPLE_ROWS = 10
_MAX_COLUMNS = 8


def build_model_section(model: LockedModel, diagnostics: Sequence[Block] = ()) -> Section:
    """``diagnostics`` go between the model's description and its coefficients."""
    facts: list[tuple[str, Text | None]] = [
        (heading[:1].upper() + heading[1:], sentence) for heading, sentence in model.describe()
    ]
    example, conclusion = model.worked_example()
    coefficients = model.table()
    row_count = _MAX_ROWS if len(coefficients) <= _MAX_ROWS else _EXCERPT_ROWS
    covariate_tables = []
    if model.covariates:
        caption, terms = "Coefficients of the covariates.", model.covariate_table()
        covariate_tables = [_build_truncated_table("model_covariates", caption, terms, _MAX_ROWS)]
    blocks: list[Block] = [
        Facts([*facts, ("Hash", Mark(model.hash, "code"))]),
        *diagnostics,
        _build_truncated_table("model", "Model coefficients.", coefficients, row_count),
        *covariate_tables,
        _build_truncated_table(
            "worked_example",
            "A worked example, on an artificial sample.",
            example,
            _MAX_EXAMPLE_ROWS,
        ),
        Paragraph(conclusion),
    ]
    return Section("model", "The model", blocks)


def _build_truncated_table(name: str, caption: str, frame: pd.DataFrame, max_rows: int) -> Table:
    data = frame.reset_index(drop=frame.index.name is None)
    shown = data.iloc[:max_rows, :_MAX_COLUMNS]
    cells = (
        shown.astype(object).map(_format_cell).rename(columns=lambda c: str(c).replace("_", " "))
    )
    numbers = shown.select_dtypes(float).stack().dropna()
    is_rounded = any(float(_format_cell(number)) != number for number in numbers)
    footnote = "Rounded to six significant digits. " * is_rounded
    if shown.shape != data.shape:
        footnote += f"This is an excerpt from a table of {len(data):,} rows. "
    footnote += f"The full table is in the dossier, as tables/{name}.csv." * bool(footnote)
    return Table.from_frame(name, caption, cells.loc[:, (cells != "").any()], data, footnote)


def _format_cell(value: object) -> str:
    if pd.isna(value):
        return ""
    return f"{value + 0.0:.6g}" if isinstance(value, float) else str(value)

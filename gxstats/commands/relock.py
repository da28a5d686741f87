"""Re-locking a model with another cut-off, from files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gxstats.commands.input_tables import read_model_input
from gxstats.core.errors import InputError
from gxstats.core.result import Result
from gxstats.core.text import format_number
from gxstats.io.attributes import get_notes
from gxstats.io.overwriting import check_output, write_output
from gxstats.models.locked import load_model


def relock_files(
    model: Path,
    output: Path,
    *,
    threshold: float | Sequence[float],
    expression: Path | None = None,
    gene_map: Path | None = None,
    overwrite: bool = False,
    **reading: Any,
) -> Result:
    """Save a new model with this cut-off. ``reading`` is for :func:`read_expression`."""
    if gene_map is not None and expression is None:
        raise InputError("--gene-map requires --expression, the samples of the new platform.")
    old = load_model(model)
    check_output(
        output,
        overwrite=overwrite,
        inputs=[model, expression, gene_map],
        is_replaceable=lambda path: _is_relocked_model(path, old.hash, threshold),
    )
    table = mapping = None
    if expression is not None:
        table, mapping = read_model_input(old, expression, gene_map, **reading)
    new = old.relock(threshold, expression=table, gene_map=mapping)
    bridging_details = []
    if table is not None and not new.covariates:
        scores = new.predict(table, gene_map=mapping)["score"].dropna()
        bridging_details = [
            f"bridging samples: scores from {format_number(scores.min())} to "
            f"{format_number(scores.max())}; {(scores >= new.thresholds[-1]).sum():,} of "
            f"{len(scores):,} reach the {'highest ' * (len(new.thresholds) > 1)}cut-off"
        ]
    write_output(output, new.to_json(), overwrite=overwrite)
    return Result(
        title="Model re-locked",
        details=(
            f"before: cut-off {old.format_thresholds()}; hash {old.hash}",
            f"now: cut-off {new.format_thresholds()}; hash {new.hash}",
            *bridging_details,
            f"written to {output}. This is a new model, which needs its own plan and validation.",
        ),
        notes=get_notes(table),
    )


def _is_relocked_model(path: Path, parent_hash: str, threshold: float | Sequence[float]) -> bool:
    """Whether this re-lock may have written ``path``. The content is compared before writing."""
    try:
        record = load_model(path).record
    except InputError:
        return False
    return record.relocked_from == parent_hash and np.array_equal(
        record.decision.cutoffs, np.ravel(threshold)
    )

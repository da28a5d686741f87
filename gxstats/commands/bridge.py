"""Bridging a model to another platform, from files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gxstats.commands.input_tables import read_gene_map
from gxstats.core.errors import InputError
from gxstats.core.notes import deduplicate_notes
from gxstats.core.result import Result
from gxstats.io.attributes import get_notes
from gxstats.io.overwriting import check_output, write_output
from gxstats.io.readers.expression import read_expression
from gxstats.models.locked import load_model


def bridge_files(
    model: Path,
    expression: Path,
    output: Path,
    *,
    paired_expression: Path | None = None,
    method: str = "standardize",
    gene_map: Path | None = None,
    scale: str | None = None,
    reference_genes: Sequence[str] = (),
    overwrite: bool = False,
    **reading: Any,
) -> Result:
    """Save the bridged model. ``reading`` is for :func:`read_expression`, and for both matrices."""
    parent = load_model(model)
    check_output(
        output,
        overwrite=overwrite,
        inputs=[model, expression, paired_expression, gene_map],
        is_replaceable=lambda path: _is_bridged_model(path, parent.hash),
    )
    mapping = None if gene_map is None else read_gene_map(gene_map)
    genes = parent.record.required_genes
    table = read_expression(
        expression, genes=genes if mapping is None else mapping.index, **reading
    )
    paired = None
    if paired_expression is not None:
        paired = read_expression(paired_expression, genes=genes, **reading)
    bridged = parent.bridge_platform(
        table,
        paired_expression=paired,
        method=method,
        gene_map=mapping,
        scale=scale,
        reference_genes=reference_genes or None,
    )
    call_details = []
    if not bridged.covariates:  # the bridging samples come without covariates
        counts = bridged.predict(table)["call"].fillna("no call").value_counts()
        calls = ", ".join(f"{call} ({count:,})" for call, count in counts.items())
        call_details = [f"calls on these samples: {calls}"]
    write_output(output, bridged.to_json(), overwrite=overwrite)
    description = dict(bridged.describe())
    return Result(
        title="Model bridged",
        details=(
            f"bridged: {description['Bridged']}",
            f"preprocessing: {description['Preprocessing']}",
            *call_details,
            f"hash: {bridged.hash}",
            f"written to {output}. This is a new model: plan its validation, on other samples.",
        ),
        notes=deduplicate_notes(get_notes(table, paired), bridged.notes),
    )


def _is_bridged_model(path: Path, parent_hash: str) -> bool:
    """Whether this command may have written ``path``. The content is compared before writing."""
    try:
        bridge = load_model(path).record.bridge
    except InputError:
        return False
    return bridge is not None and bridge.parent_hash == parent_hash

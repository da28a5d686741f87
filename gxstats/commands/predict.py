"""Prediction from files."""

import hashlib
from pathlib import Path
from typing import Any

from gxstats.commands.input_tables import read_model_input
from gxstats.core.errors import InputError
from gxstats.core.result import Result
from gxstats.core.text import format_count
from gxstats.io.attributes import get_notes
from gxstats.io.hashing import hash_file
from gxstats.io.overwriting import check_output
from gxstats.io.paths import as_path
from gxstats.io.readers.samples import read_samples
from gxstats.io.writing import encode_content, format_csv, write_file, write_files
from gxstats.models.decisions import RiskGroupDecision
from gxstats.models.locked import load_model


def predict_files(
    model: Path,
    expression: Path,
    output: Path,
    *,
    samples: Path | None = None,
    id: str | None = None,
    gene_map: Path | None = None,
    prevalence: float | None = None,
    overwrite: bool = False,
    **reading: Any,
) -> Result:
    """Write :meth:`LockedModel.predict` as CSV. ``reading`` is for :func:`read_expression`."""
    if output.suffix.lower() in (".xlsx", ".xls", ".gz"):
        raise InputError(f"The scores are written as plain CSV. Name the file {output.stem}.csv.")
    output = as_path(output)
    check_output(
        output,
        overwrite=overwrite,
        inputs=[model, expression, samples, gene_map],
        is_replaceable=_is_unedited_predictions,
        reason="and is not an unedited file of gxstats predictions",
    )
    locked = load_model(model)
    calibration = locked.get_calibration(prevalence)
    table, mapping = read_model_input(locked, expression, gene_map, **reading)
    covariates = (
        None if samples is None else read_samples(samples, id=id, decimal=reading.get("decimal"))
    )
    predicted = locked.predict(
        table, covariates=covariates, gene_map=mapping, prevalence=prevalence
    )
    _write_predictions(output, encode_content(format_csv(predicted.rename_axis("sample"))))

    counts = predicted["call"].fillna("no call").value_counts()
    probability_lines = []
    if calibration:
        source = "the model's default; set it with --prevalence" if prevalence is None else "stated"
        probability_lines.append(
            f"probability: of {locked.classes.positive}, at a prevalence of "
            f"{calibration.format_prevalence()} ({source})"
        )
    if isinstance(decision := locked.record.decision, RiskGroupDecision) and decision.risk:
        probability_lines.append(f"risk: of an event by {decision.format_horizon()}")
    return Result(
        title=f"Predictions for {format_count(len(predicted), 'sample')}",
        details=(
            f"model: {locked.name}; hash {locked.hash[:16]}",
            "calls: " + ", ".join(f"{call} ({count:,})" for call, count in counts.items()),
            *probability_lines,
            f"written to {output}",
        ),
        notes=get_notes(table, covariates, predicted),
    )


def _get_checksum_path(path: Path) -> Path:
    """CSV has no comments, so the checksum is in a hidden file beside the predictions."""
    resolved = path.resolve()
    return resolved.with_name(f".{resolved.name}.gxstats")


def _is_unedited_predictions(path: Path) -> bool:
    checksum_path = _get_checksum_path(path)
    return checksum_path.is_file() and checksum_path.read_bytes() == hash_file(path).encode()


def _write_predictions(path: Path, content: bytes) -> None:
    if path.exists() and not path.is_file():  # such as /dev/stdout
        write_file(path, content)
        return
    checksum_path = _get_checksum_path(path)
    checksum = hashlib.sha256(content).hexdigest()
    write_files(checksum_path.parent, {path.resolve().name: content, checksum_path.name: checksum})

"""Rendering a document to its output files."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from gxstats.core.errors import InputError
from gxstats.io.overwriting import write_output
from gxstats.io.paths import as_path
from gxstats.io.writing import encode_content, format_csv
from gxstats.reporting.checksum import add_checksum, is_unedited_report
from gxstats.reporting.document import Document
from gxstats.reporting.page import DirectoryPath, list_template_files, render_html
from gxstats.reporting.pdf import render_pdf
from gxstats.reporting.strict_json import encode_json, to_strict_json

FORMAT_VERSION = 1


def build_results_record(document: Document) -> dict[str, Any]:
    """The content of ``results.json``, without its time stamp."""
    verdict = {} if document.verdict is None else {"verdict": document.verdict}
    return to_strict_json(
        {
            "format_version": FORMAT_VERSION,
            **verdict,
            "tables": document.collect_tables(),
            "notes": [{"code": note.code, "message": note.message} for note in document.notes],
            "provenance": document.provenance,
        }
    )


def render_dossier_files(
    document: Document, created: str, *, pdf: bool = False, templates: DirectoryPath | None = None
) -> dict[str, bytes]:
    """The report, ``results.json`` and the tables, by file name."""
    record = build_results_record(document)
    record["provenance"]["created"] = created
    page = render_html([document], created, templates)
    files = {"report.html": add_checksum(encode_content(page)), "results.json": encode_json(record)}
    if pdf:
        files["report.pdf"] = add_checksum(render_pdf(page))
    for name, table in document.collect_tables().items():
        files[f"tables/{name}.csv"] = format_csv(table, index=False).encode()
    return files


def write_report(
    documents: Sequence[Document],
    path: DirectoryPath,
    templates: DirectoryPath | None,
    *,
    overwrite: bool = False,
    inputs: Iterable[Path] = (),
) -> Path:
    """Write one file, as HTML or PDF according to its name."""
    path = as_path(path)
    if path.suffix.lower() not in (".html", ".htm", ".pdf"):
        raise InputError(f"The name of a report must end in .html or .pdf, unlike {path}.")
    page = render_html(documents, format_current_time(), templates)
    report = render_pdf(page) if path.suffix.lower() == ".pdf" else encode_content(page)
    return write_output(
        path,
        add_checksum(report),
        overwrite=overwrite,
        inputs=[*inputs, *list_template_files(templates)],
        is_replaceable=is_unedited_report,
        reason="and is not an unedited gxstats report",
    )


def format_current_time() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")

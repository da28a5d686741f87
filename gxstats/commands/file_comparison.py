"""Comparison of a dossier's files with regenerated ones, up to floating-point rounding."""

import base64
import csv
import io
import math
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

from gxstats.commands.record_comparison import is_same_value
from gxstats.commands.releases import is_before
from gxstats.core.errors import InputError
from gxstats.core.notes import Note
from gxstats.io.paths import PathLike
from gxstats.io.spreadsheet_text import escape_formula
from gxstats.reporting.checksum import remove_checksum
from gxstats.reporting.figures import describe_figure_renderer
from gxstats.reporting.pdf import describe_pdf_renderer, render_pdf
from gxstats.study.artifacts.dossier import Study, render_study_files
from gxstats.study.artifacts.manifest import MANIFEST, Manifest, ProvenanceRecord

_FLOAT_PATTERN = re.compile(r"(-?\d+\.\d+(?:e[-+]\d+)?|-?\de-\d+)")
_FIGURE_PATTERN = re.compile(r"(?<=data:image/svg\+xml;base64,)[A-Za-z0-9+/=]+")
_CONTENT_PATTERN = re.compile(r"<!-- content -->(.*)<!-- /content -->", re.DOTALL)
# matplotlib derives these ids from unrounded coordinates.
_SVG_ID_PATTERN = re.compile(r'(?<=[#"])(?:[pmh]|image|C\d+_\d+_)[0-9a-f]{10}\b')
_SVG_LABEL_PATTERN = re.compile(r">([^<>]+)</(?:text|tspan)>")
_COORDINATE_TOLERANCE = 1e-4  # points


def compare_regenerated_files(
    directory: Path,
    manifest: Manifest,
    provenance: ProvenanceRecord,
    study: Study,
    templates: PathLike | None,
) -> tuple[list[str], list[Note]]:
    """The problems and notes for a dossier of this release. Its JSON is compared elsewhere."""
    if (output := provenance.output) is None:
        return ["results.json lacks provenance.output, which this release records."], []
    regenerated = render_study_files(
        study,
        output.model_copy(update={"pdf_renderer": None}),
        provenance.created,
        templates,
        environment={"versions": provenance.versions, "platform": provenance.platform},
    )
    # On another processor a model's last digits, and so its hash, may differ.
    new_hash, recorded_hash = study.document().provenance["model_hash"], provenance.model_hash
    if new_hash and recorded_hash:
        for length in (len(new_hash), 16):
            regenerated["report.html"] = regenerated["report.html"].replace(
                new_hash[:length].encode(), recorded_hash[:length].encode()
            )
    expected_names = {*regenerated, *(["report.pdf"] if output.pdf_renderer else [])}
    stored = {n: (directory / n).read_bytes() for n in expected_names if (directory / n).is_file()}

    skipped = []
    if content_only := output.custom_templates and templates is None:
        skipped.append("the report's custom header, footer and styles (pass --templates)")
    if not (same_renderer := output.figure_renderer == describe_figure_renderer()):
        skipped.append(f"the figures' coordinates (drawn with {output.figure_renderer})")
    is_equal = {
        name: is_same_text(stored[name].decode(errors="replace"), content.decode())
        for name, content in regenerated.items()
        if name in stored and name.endswith(".csv")
    }
    if page := stored.get("report.html"):
        is_equal["report.html"] = is_same_report(
            page,
            regenerated["report.html"],
            content_only=content_only,
            compare_coordinates=same_renderer,
        )
    if "report.pdf" in stored and not _is_pdf_renderer_installed(output.pdf_renderer):
        skipped.append(f"report.pdf (written with {output.pdf_renderer})")
    elif "report.pdf" in stored:
        pdf = render_pdf(remove_checksum(page or b"").decode(errors="replace"))
        is_equal["report.pdf"] = remove_checksum(stored["report.pdf"]) == pdf

    problems = _compare_names(directory, manifest, expected_names)
    for name in sorted(name for name, equal in is_equal.items() if not equal):
        needs_templates = content_only and name == "report.html"
        advice = " If custom templates change its content, pass --templates." * needs_templates
        problems.append(f"The output {directory / name} differs from the regenerated one.{advice}")
    message = f"Checked by hash only: {'; '.join(skipped)}."
    return problems, [Note("not_regenerated", message)] if skipped else []


def compare_older_files(
    directory: Path, manifest: Manifest, recorded: dict[str, Any], provenance: ProvenanceRecord
) -> tuple[list[str], list[Note]]:
    """The problems and notes for an older release's files, which must agree with its results."""
    tables = {f"tables/{name}.csv": rows for name, rows in recorded["tables"].items()}
    expected_names = {"report.html", "results.json", *tables}
    expected_names |= {"report.pdf", "sample_rows.csv"} & manifest.outputs.keys()
    expected_names |= {"model.json"} if provenance.analysis == "develop" else set()
    problems = _compare_names(directory, manifest, expected_names)
    texts = {
        name: (directory / name).read_bytes().decode(errors="replace")
        for name in manifest.outputs
        if name in ("report.html", *tables) and (directory / name).is_file()
    }
    problems += [
        f"The output {directory / name} differs from its table in results.json."
        for name, rows in tables.items()
        if name in texts and not _is_same_table(texts[name], rows)
    ]
    release, page = provenance.release, texts.get("report.html", "")
    has_0_2_format = provenance.output is not None or "gxstats-sha256" in page
    named_releases = set(re.findall(r'(?:content="|>)gxstats (\d[\w.+]*)[",]', page))
    if has_0_2_format == is_before(release, "0.2.0") or named_releases - {release}:
        problems.append(
            f"results.json names gxstats {release}, but that release did not write it and "
            "report.html."
        )
    message = (
        "Notes, checklists and what only this release reports were not compared. The report and "
        f"any sample rows were checked by hash only, since gxstats {release} wrote them."
    )
    return problems, [Note("other_release", message)]


def _compare_names(directory: Path, manifest: Manifest, expected: Collection[str]) -> list[str]:
    return [
        f"The output {directory / name} is missing from {MANIFEST}."
        if name in expected
        else f"The file {directory / name} is in {MANIFEST}, but is no output of this analysis."
        for name in sorted(manifest.outputs.keys() ^ expected)
    ]


def _is_pdf_renderer_installed(renderer: str | None) -> bool:
    try:
        return describe_pdf_renderer() == renderer
    except InputError:
        return False


def _is_same_table(text: str, rows: list[dict[str, Any]]) -> bool:
    try:
        header, *lines = csv.reader(io.StringIO(text, newline=""))
    except ValueError, csv.Error:
        return False
    return len(lines) == len(rows) and all(
        len(line) == len(row) == len(header)
        and all(map(_is_same_cell, header, row, strict=True))
        and all(map(_is_same_cell, line, row.values(), strict=True))
        for line, row in zip(lines, rows, strict=True)
    )


def _is_same_cell(cell: str, value: Any) -> bool:
    if value is None:
        return cell == ""
    if value in ("Inf", "-Inf"):
        return cell.lower() == value.lower()
    return cell == str(escape_formula(value))


def is_same_text(stored: str, regenerated: str, *, abs_tol: float = 0.0) -> bool:
    stored_parts, new_parts = _FLOAT_PATTERN.split(stored), _FLOAT_PATTERN.split(regenerated)
    if stored_parts[::2] != new_parts[::2]:
        return False
    numbers = zip(map(float, stored_parts[1::2]), map(float, new_parts[1::2]), strict=True)
    return all(is_same_value(a, b) or math.isclose(a, b, abs_tol=abs_tol) for a, b in numbers)


def is_same_report(
    stored: bytes, regenerated: bytes, *, content_only: bool, compare_coordinates: bool
) -> bool:
    """Compare two HTML reports.

    ``content_only`` skips the styles, header and footer. Without ``compare_coordinates``, only
    the labels of figures are compared.
    """
    pages = [remove_checksum(page).decode(errors="replace") for page in (stored, regenerated)]
    if content_only:
        pages = ["".join(_CONTENT_PATTERN.findall(page)) for page in pages]
    if not is_same_text(*(_FIGURE_PATTERN.sub("", page) for page in pages)):
        return False
    try:
        figures = [_decode_figures(page, compare_coordinates) for page in pages]
    except ValueError:
        return False
    return is_same_text(*figures, abs_tol=_COORDINATE_TOLERANCE)


def _decode_figures(page: str, with_coordinates: bool) -> str:
    svg = "".join(base64.b64decode(data).decode() for data in _FIGURE_PATTERN.findall(page))
    if with_coordinates:
        return _SVG_ID_PATTERN.sub("", svg)
    # The number of tick labels depends on the font metrics.
    labels = _SVG_LABEL_PATTERN.findall(svg)
    return "\n".join(label for label in labels if any(map(str.isalpha, label)))

"""A study saved as a dossier: its report, its results, and the hashes that verify them."""

import dataclasses
import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pandas as pd

from gxstats.core.notes import deduplicate_notes
from gxstats.core.result import Result
from gxstats.io import writing
from gxstats.io.paths import as_path
from gxstats.reporting.document import Block, Document, Section
from gxstats.reporting.figures import describe_figure_renderer
from gxstats.reporting.output import format_current_time, render_dossier_files, write_report
from gxstats.reporting.page import DirectoryPath
from gxstats.reporting.pdf import describe_pdf_renderer
from gxstats.study.artifacts.destination import Destination
from gxstats.study.artifacts.manifest import MANIFEST, Location, Manifest, OutputRecord
from gxstats.study.artifacts.provenance import Provenance
from gxstats.study.sections.common.provenance import (
    build_provenance_record,
    build_provenance_section,
)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Study(Result):
    """A result with a report of its own."""

    provenance: Provenance

    def document(self) -> Document:
        """The content of the report, before rendering."""
        raise NotImplementedError

    def build_attachments(self) -> Mapping[str, str]:
        """Additional files of the dossier, by name."""
        return {}

    def sample_rows(self) -> pd.DataFrame:
        """A row for each sample. It is saved only with ``patient_rows=True``."""
        raise NotImplementedError

    def list_input_paths(self) -> list[Path]:
        """The files that the study was read from."""
        return [file.path for file in self.provenance.files.values()]

    def report(
        self,
        path: DirectoryPath,
        *,
        templates: DirectoryPath | None = None,
        overwrite: bool = False,
    ) -> Path:
        """Write the report as one file: HTML, or PDF if the name ends in ``.pdf``.

        An existing file other than an unedited gxstats report is replaced only with ``overwrite``.
        """
        inputs = self.list_input_paths()
        return write_report([self.document()], path, templates, overwrite=overwrite, inputs=inputs)

    def save(
        self,
        directory: DirectoryPath,
        *,
        pdf: bool = False,
        templates: DirectoryPath | None = None,
        patient_rows: bool = False,
        overwrite: bool = False,
    ) -> Path:
        """Write the dossier: ``report.html``, ``results.json``, ``tables/`` and ``manifest.json``.

        All files are replaced together or not at all. ``pdf`` adds ``report.pdf``, and
        ``patient_rows`` adds ``sample_rows.csv``. ``templates`` is a directory of custom
        templates or a logo. Only ``overwrite`` replaces another model, another kind of dossier,
        or a file that gxstats did not write or that was edited.
        """
        directory = as_path(directory)
        destination = Destination(directory, pdf, templates, patient_rows, overwrite)
        destination.check_before_rendering(self.provenance.analysis, self.list_input_paths())
        output = OutputRecord(
            patient_rows=patient_rows,
            custom_templates=templates is not None,
            figure_renderer=describe_figure_renderer(),
            pdf_renderer=describe_pdf_renderer() if pdf else None,
        )
        files = render_study_files(self, output, format_current_time(), templates)
        files[MANIFEST] = self._build_manifest(directory, files).model_dump_json(indent=1).encode()
        return destination.write_files(files, self.list_input_paths())

    def replace_provenance(self, provenance: Provenance) -> Self:
        """A copy with this provenance, and with its notes appended."""
        return dataclasses.replace(
            self, provenance=provenance, notes=deduplicate_notes(self.notes, provenance.notes)
        )

    def assemble_document(
        self,
        kind: str,
        title: str,
        front: Sequence[Block],
        sections: Sequence[Section],
        *,
        seed: int | None = None,
        model_hash: str | None = None,
        verdict: str | None = None,
    ) -> Document:
        """A document of these parts, with the provenance as its last section."""
        record = build_provenance_record(self.provenance, seed, model_hash)
        all_sections = [*sections, build_provenance_section(record)]
        return Document(kind, title, front, all_sections, self.notes, verdict, record)

    def _build_manifest(self, directory: Path, files: Mapping[str, bytes]) -> Manifest:
        return Manifest(
            analysis=self.provenance.analysis,
            inputs={
                role: _locate_input(file.path, directory)
                for role, file in self.provenance.files.items()
            },
            outputs={name: hashlib.sha256(content).hexdigest() for name, content in files.items()},
        )


def render_study_files(
    study: Study,
    output: OutputRecord,
    created: str,
    templates: DirectoryPath | None,
    environment: Mapping[str, Any] | None = None,
) -> dict[str, bytes]:
    """Every file of a dossier except the manifest, by name.

    ``environment`` replaces the provenance's ``versions`` and ``platform`` with recorded ones.
    """
    origin = dataclasses.replace(study.provenance, environment=environment or {})
    document = dataclasses.replace(study, provenance=origin).document()
    provenance = {**document.provenance, "output": output.model_dump()}
    document = dataclasses.replace(document, provenance=provenance)
    has_pdf = output.pdf_renderer is not None
    files = render_dossier_files(document, created, pdf=has_pdf, templates=templates)
    files |= {name: text.encode() for name, text in study.build_attachments().items()}
    if output.patient_rows:
        files["sample_rows.csv"] = writing.format_csv(study.sample_rows()).encode()
    return files


def _locate_input(path: Path, directory: Path) -> Location:
    path, directory = path.resolve(), directory.resolve()
    relative = os.path.relpath(path, directory) if path.drive == directory.drive else path
    return Location(relative=Path(relative).as_posix(), absolute=path.as_posix())

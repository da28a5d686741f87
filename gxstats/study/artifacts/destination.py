"""A dossier's output directory, and which of its existing files a run may replace."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from gxstats.core.errors import InputError
from gxstats.core.version import __version__
from gxstats.io import writing
from gxstats.io.hashing import hash_file
from gxstats.io.overwriting import check_output, create_overwrite_error
from gxstats.reporting.checksum import is_unedited_report
from gxstats.reporting.page import DirectoryPath, check_templates, list_template_files
from gxstats.reporting.pdf import import_pdf_engine
from gxstats.study.artifacts.manifest import MANIFEST, Manifest, read_manifest, read_results
from gxstats.study.validation.population import ROW_REFERENCE_PATTERN

MODEL_FILE = "model.json"
_OTHER_MODEL_REASON = "and is not the model of this run"


@dataclass(frozen=True)
class Destination:
    """The arguments of ``Study.save``."""

    directory: Path
    pdf: bool = False
    templates: DirectoryPath | None = None
    patient_rows: bool = False
    overwrite: bool = False

    def check_before_analysis(self, analysis: str, files: Mapping[str, Path], command: str) -> None:
        """Raise the errors that saving would raise, as far as they are known without the result."""
        inputs = list(files.values())
        self.check_before_rendering(analysis, inputs)
        # The tables are not known yet, so any table of the earlier run may be written again.
        manifest = self._read_manifest()
        names = [name for name in manifest.outputs if name != MODEL_FILE] if manifest else []
        if analysis in ("develop", "validate"):
            names += ["tables/performance.csv", "tables/flow.csv"]
        self._check_files(dict.fromkeys(names), inputs)
        if analysis == "develop":
            check_output(
                self.directory / MODEL_FILE,
                overwrite=self.overwrite,
                inputs=inputs,
                is_replaceable=lambda _: self._is_repeated_run(files, command),
                reason=_OTHER_MODEL_REASON,
            )

    def check_before_rendering(self, analysis: str, inputs: Sequence[Path]) -> None:
        writing.check_output_directory(self.directory)
        check_templates(self.templates)
        if self.pdf:
            import_pdf_engine()
        manifest = self._read_manifest()
        if manifest and manifest.analysis != analysis and not self.overwrite:
            raise create_overwrite_error(
                f"{self.directory} holds the report of `gxstats {manifest.analysis}`."
            )
        names = ["report.html", "results.json", MANIFEST]
        names += ["report.pdf"] * self.pdf + ["sample_rows.csv"] * self.patient_rows
        self._check_files(dict.fromkeys(names), inputs)

    def write_files(self, files: Mapping[str, bytes], inputs: Sequence[Path]) -> Path:
        """Write ``files``, and remove the earlier run's other unedited files, except its model."""
        self._check_files(files, inputs)
        input_paths = {path.resolve() for path in inputs}
        stale_names = [
            name
            for name in self._list_unedited_outputs()
            if name != MODEL_FILE and (self.directory / name).resolve() not in input_paths
        ]
        return writing.write_files(self.directory, files, remove=stale_names)

    def _check_files(self, files: Mapping[str, bytes | None], inputs: Sequence[Path]) -> None:
        replaceable = {self.directory / name for name in self._list_unedited_outputs()}
        replaceable.discard(self.directory / MODEL_FILE)
        if self._read_manifest():
            replaceable.add(self.directory / MANIFEST)
        for name, content in files.items():
            check_output(
                self.directory / name,
                content,
                overwrite=self.overwrite,
                inputs=[*inputs, *list_template_files(self.templates)],
                is_replaceable=lambda path: path in replaceable or is_unedited_report(path),
                reason=_OTHER_MODEL_REASON
                if name == MODEL_FILE
                else "and was edited, or was not written by gxstats",
            )

    def _read_manifest(self) -> Manifest | None:
        """The earlier run's manifest; None if it is absent, damaged or another program's."""
        try:
            return read_manifest(self.directory)
        except InputError:
            return None

    def _list_unedited_outputs(self) -> list[str]:
        manifest = self._read_manifest()
        return [
            name
            for name, digest in (manifest.outputs if manifest else {}).items()
            if (self.directory / name).is_file() and hash_file(self.directory / name) == digest
        ]

    def _is_repeated_run(self, files: Mapping[str, Path], command: str) -> bool:
        """Whether this release wrote the existing model, from the same command and inputs."""
        if not {MODEL_FILE, "results.json"} <= set(self._list_unedited_outputs()):
            return False
        _, provenance = read_results(self.directory)
        recorded_hashes = {role: source.sha256 for role, source in provenance.inputs.items()}
        return (
            _is_same_command(provenance.command or "", command)
            and provenance.release == __version__
            and recorded_hashes
            == {r: hash_file(path) for r, path in files.items() if path.exists()}
        )


def _is_same_command(recorded: str, command: str) -> bool:
    """A redacted id matches any value here; the models are compared when the dossier is saved."""
    prefixes = [re.split(ROW_REFERENCE_PATTERN, word) for word in shlex.split(recorded)]
    words = shlex.split(command)
    return len(words) == len(prefixes) and all(
        word.startswith(prefix) if reference else word == prefix
        for word, (prefix, *reference) in zip(words, prefixes, strict=True)
    )

"""Checking a saved dossier: its hashes, and its files against those of a new run."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pydantic

from gxstats.commands.file_comparison import compare_older_files, compare_regenerated_files
from gxstats.commands.record_comparison import (
    is_same_value,
    iterate_value_pairs,
    replace_model_hash,
    select_comparable_fields,
    select_cross_release_fields,
)
from gxstats.commands.releases import find_changes, parse_release, restore_options
from gxstats.core.errors import InputError
from gxstats.core.notes import Note
from gxstats.core.result import Estimate, Result
from gxstats.core.text import format_count
from gxstats.io.hashing import hash_file
from gxstats.io.paths import PathLike, as_path, list_files
from gxstats.reporting.output import build_results_record
from gxstats.study.artifacts.dossier import Study
from gxstats.study.artifacts.manifest import (
    MANIFEST,
    Location,
    Manifest,
    ProvenanceRecord,
    read_manifest,
    read_results,
)
lazy from gxstats.commands.develop import develop_files
lazy from gxstats.commands.size import size_files
lazy from gxstats.commands.validate import validate_files
lazy from gxstats.models.locked import LockedModel, load_model
lazy from gxstats.qualification.runner import run_qualification

_MAX_PRINTED_LINES = 20


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Verification(Result):
    """The outcome of :func:`verify`.

    Attributes
    ----------
    problems
        A line for each file or value that is not as recorded.
    changed_values
        For an older release's dossier, a line for each value that this release deliberately
        computes differently. These were not checked.
    """

    problems: tuple[str, ...]
    changed_values: tuple[str, ...] = ()

    @property
    def passed(self) -> bool:
        return not self.problems

    def __bool__(self) -> bool:
        return self.passed


def verify(
    directory: PathLike,
    *,
    inputs: PathLike | None = None,
    against: Study | None = None,
    templates: PathLike | None = None,
) -> Verification:
    """Check a dossier's hashes, run its analysis again, and compare every output.

    An edited, added, missing or unlisted file fails, even if the manifest was updated to match.
    Numbers must agree to a relative 1e-9. Nothing is written, and nothing in the dossier is
    evaluated or run as a command.

    Parameters
    ----------
    directory
        A directory written by ``gxstats develop``, ``gxstats validate`` or a result's ``save``.
    inputs
        The new directory of the input files, which keep their recorded names and any
        subdirectories. By default their recorded paths are tried: first relative to the dossier,
        then absolute.
    against
        A new run of the analysis. A dossier saved from values in memory holds no copy of them, so
        it cannot pass without this.
    templates
        The custom templates that the report was written with. Without them, the report's content
        is compared, but not its header, footer or styles.

    Returns
    -------
    Verification
        With ``passed`` and ``problems``; terms ``files_checked``, ``values_compared`` and
        ``problems``.

    Examples
    --------
    >>> import tempfile, gxstats as gx
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     _ = gx.validate(tp=45, fn=5, fp=10, tn=90).save(directory)
    ...     gx.verify(directory, against=gx.validate(tp=45, fn=5, fp=10, tn=90)).passed
    True
    """
    directory = as_path(directory)
    if not ((directory / MANIFEST).is_file() or (directory / "results.json").is_file()):
        raise InputError(f"{directory} is not a dossier: it has no results.json and no {MANIFEST}.")
    if against is not None and not isinstance(against, Study):
        raise InputError("against= takes the result of develop() or validate().")
    verifier = _Verifier(directory)
    try:
        manifest = read_manifest(directory)
        verifier.check_outputs(manifest)
        recorded, provenance = read_results(directory)
        files = verifier.check_inputs(manifest, provenance, inputs)
        verifier.report_unlisted_files(manifest, [*files.values(), templates])
        study = (
            _rerun_analysis(provenance, recorded, files, directory) if against is None else against
        )
        verifier.compare_study(study, recorded, provenance, manifest, templates)
    except InputError as error:
        verifier.problems.append(f"The analysis could not be run again. {error}")
    return verifier.build_result()


class _Verifier:
    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.problems: list[str] = []
        self.changed_values: list[str] = []
        self.notes: list[Note] = []
        self.file_count = self.value_count = 0

    def check_hash(self, path: Path, digest: str, kind: str) -> None:
        self.file_count += 1
        if not (path.is_file() or path.is_dir()):
            self.problems.append(f"The {kind} {path} is missing.")
        elif hash_file(path) != digest:
            self.problems.append(f"The {kind} {path} has changed since the dossier was written.")

    def check_outputs(self, manifest: Manifest) -> None:
        for name in dict.fromkeys(["report.html", "results.json", *manifest.outputs]):
            self.check_hash(self.directory / name, manifest.outputs.get(name, ""), "output")

    def check_inputs(
        self, manifest: Manifest, provenance: ProvenanceRecord, input_directory: PathLike | None
    ) -> dict[str, Path]:
        files = {}
        for role, source in provenance.inputs.items():
            if source.file is None:
                continue
            candidates = self._list_candidate_paths(
                source.file, manifest.inputs.get(role), input_directory
            )
            files[role] = next(
                (candidate for candidate in candidates if candidate.exists()), candidates[0]
            )
            self.check_hash(files[role], source.sha256, f"{role.replace('_', ' ')} file")
        if not all(path.is_file() or path.is_dir() for path in files.values()):
            raise InputError(
                "If the inputs have moved, pass their directory as inputs= (--inputs)."
            )
        return files

    def _list_candidate_paths(
        self, name: str, location: Location | None, input_directory: PathLike | None
    ) -> list[Path]:
        """The possible paths of an input. If none exists, the first is reported as missing."""
        if input_directory is None and location:
            return [(self.directory / location.relative).resolve(), Path(location.absolute)]
        root, name = Path(input_directory or self.directory), Path(name).name
        parts = Path(location.absolute).parts[1:] if location else (name,)
        candidates = [root.joinpath(*parts[start:]) for start in range(len(parts))]
        return [candidate for candidate in candidates if candidate.exists()] or [root / name]

    def report_unlisted_files(
        self, manifest: Manifest, check_inputs: list[PathLike | None]
    ) -> None:
        excluded = {as_path(path).resolve() for path in check_inputs if path is not None}
        for path in _list_files(self.directory, excluded):
            if path.relative_to(self.directory).as_posix() not in {MANIFEST, *manifest.outputs}:
                self.problems.append(f"The file {path} is not listed in {MANIFEST}.")

    def compare_study(
        self,
        study: Study,
        recorded: dict[str, Any],
        provenance: ProvenanceRecord,
        manifest: Manifest,
        templates: PathLike | None,
    ) -> None:
        recomputed = build_results_record(study.document())
        recorded_versions, current_versions = (
            provenance.versions,
            recomputed["provenance"]["versions"],
        )
        if version_changes := [
            f"{k} {recorded_versions.get(k)} to {v}"
            for k, v in current_versions.items()
            if recorded_versions.get(k) != v
        ]:
            self.notes.append(
                Note("other_versions", f"Versions differ: {', '.join(version_changes)}.")
            )
        release = provenance.release
        is_older = parse_release(release) < parse_release(current_versions["gxstats"])
        if not is_older and release != current_versions["gxstats"]:
            raise InputError(f"It was written by gxstats {release}. Verify it with that release.")
        if manifest.analysis != provenance.analysis or set(manifest.inputs) - {*provenance.inputs}:
            self.problems.append(f"{MANIFEST} does not describe the analysis in results.json.")

        old, new = select_comparable_fields(recorded), select_comparable_fields(recomputed)
        if model_text := study.build_attachments().get("model.json"):
            stored = load_model(self.directory / "model.json")
            if stored.hash != provenance.model_hash:
                self.problems.append("model.json is not the model that results.json records.")
            migrated = LockedModel.from_record(stored.record)  # in the current format version
            old, new = (
                replace_model_hash(old, migrated.to_json()),
                replace_model_hash(new, model_text),
            )
        if is_older:
            self._compare_older_values(old, new, release)
            problems, notes = compare_older_files(self.directory, manifest, recorded, provenance)
        else:
            self._compare_values(old, new)
            if old["provenance"]["inputs"] != new["provenance"]["inputs"]:
                return  # against= is a run on other data, so its files would all differ
            problems, notes = compare_regenerated_files(
                self.directory, manifest, provenance, study, templates
            )
        self.problems += problems
        self.notes += notes

    def _compare_values(self, old: Any, new: Any, changed_pattern: str = "(?!)") -> None:
        for path, before, after in iterate_value_pairs(old, new, ""):
            self.value_count += 1
            if is_same_value(before, after):
                continue
            difference = f"{path}: recorded {before!r}, obtained {after!r}"
            if re.fullmatch(changed_pattern, path):
                self.changed_values.append(f"{difference}.")
            else:
                file_name = "model.json" if path.startswith("model") else "results.json"
                self.problems.append(f"{difference} ({file_name}).")

    def _compare_older_values(self, old: Any, new: Any, release: str) -> None:
        changes = find_changes(release, old, new)
        pattern = "|".join(change.path_pattern for change in changes) or "(?!)"
        self._compare_values(*select_cross_release_fields(old, new), pattern)
        paths = [line.partition(": recorded ")[0] for line in self.changed_values]
        for change in changes:
            if count := sum(bool(re.fullmatch(change.path_pattern, path)) for path in paths):
                message = (
                    f"Since {change.release}, {change.description}. Not checked for that reason: "
                    f"{format_count(count, 'value')}, which gxstats {release} can check."
                )
                self.notes.append(Note("computed_differently", message))

    def build_result(self) -> Verification:
        problems = tuple(self.problems)
        details = [f"dossier: {self.directory}", *problems[:_MAX_PRINTED_LINES]]
        if omitted_count := len(problems[_MAX_PRINTED_LINES:]):
            details.append(f"... and {format_count(omitted_count, 'more problem')}")
        details += [
            f"computed differently: {line}" for line in self.changed_values[:_MAX_PRINTED_LINES]
        ]
        if omitted_count := len(self.changed_values[_MAX_PRINTED_LINES:]):
            details.append(
                f"... and {format_count(omitted_count, 'more value')} computed differently"
            )
        counts = {
            "files_checked": self.file_count,
            "values_compared": self.value_count,
            "problems": len(problems),
        }
        return Verification(
            title="Verification FAILED" if problems else "Verification passed",
            details=tuple(details),
            estimates=[Estimate(term, count) for term, count in counts.items()],
            notes=tuple(self.notes),
            problems=problems,
            changed_values=tuple(self.changed_values),
        )


def _list_files(directory: Path, excluded: set[Path]) -> Iterator[Path]:
    """The files under ``directory``, except hidden ones, ``excluded`` paths and nested dossiers."""
    yield from (path for path in list_files(directory) if path.resolve() not in excluded)
    for child in sorted(directory.iterdir()):
        if not child.is_dir() or child.is_symlink() or child.name.startswith("."):
            continue
        is_dossier = child.name != "tables" and (child / MANIFEST).is_file()
        if not is_dossier and child.resolve() not in excluded:
            yield from _list_files(child, excluded)


def _get_analysis(name: str) -> Callable[..., Study]:
    """The only functions that a dossier can name. A dictionary would import all four."""
    match name:
        case "develop":
            return develop_files
        case "validate":
            return validate_files
        case "size":
            return size_files
        case "qualify":
            return run_qualification
    raise InputError(f"There is no analysis {name!r}.")


def _rerun_analysis(
    provenance: ProvenanceRecord, recorded: dict[str, Any], files: dict[str, Path], directory: Path
) -> Study:
    if not provenance.from_files:
        raise InputError(
            "It was run on values in memory, which the dossier does not hold. Repeat the call in "
            "Python, and pass its result as gx.verify(directory, against=result)."
        )
    run = pydantic.validate_call(_get_analysis(provenance.analysis))
    try:
        options = restore_options(provenance, recorded, directory)
        return run(files, **{**options, "command": provenance.command})
    except pydantic.ValidationError as error:
        keys = dict.fromkeys(str(detail["loc"][0]) for detail in error.errors())
        raise InputError(f"The recorded options are damaged: {', '.join(keys)}.") from error
    except (TypeError, AttributeError) as error:
        raise InputError(f"The recorded options do not fit the analysis: {error}.") from error

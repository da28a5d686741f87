"""A dossier's metadata: ``manifest.json``, and the provenance in ``results.json``.

The manifest has the input paths, so that the results do not depend on them, and the output hashes.
"""

import json
from pathlib import Path
from typing import Annotated, Any

import pydantic

from gxstats.core.errors import InputError
from gxstats.io.decoding import read_text
from gxstats.reporting.output import FORMAT_VERSION

MANIFEST = "manifest.json"

_OutputName = Annotated[str, pydantic.StringConstraints(pattern=r"^(tables/)?\w[\w.-]*$")]


class Location(pydantic.BaseModel, extra="forbid", frozen=True):
    relative: str
    absolute: str


class Manifest(pydantic.BaseModel, extra="forbid", frozen=True):
    analysis: str
    inputs: dict[str, Location]
    outputs: dict[_OutputName, str]


class RecordedInput(pydantic.BaseModel):
    file: str | None
    sha256: str


class OutputRecord(pydantic.BaseModel, frozen=True):
    """How ``verify`` must regenerate the files. ``pdf_renderer`` is None without a PDF."""

    patient_rows: bool
    custom_templates: bool
    figure_renderer: str
    pdf_renderer: str | None


class ProvenanceRecord(pydantic.BaseModel):
    analysis: str
    command: str | None
    from_files: bool
    options: dict[str, Any]
    inputs: dict[str, RecordedInput]
    model_hash: str | None = None
    versions: dict[str, str]
    platform: str
    created: str
    output: OutputRecord | None = None

    @property
    def release(self) -> str:
        return self.versions.get("gxstats", "")


def read_results(directory: Path) -> tuple[dict[str, Any], ProvenanceRecord]:
    path = directory / "results.json"
    text = read_text(path)
    try:
        recorded = json.loads(text)
        version = recorded["format_version"]
        if version == FORMAT_VERSION:
            pydantic.TypeAdapter(dict[str, list[dict[str, Any]]]).validate_python(
                recorded["tables"]
            )
            pydantic.TypeAdapter(list[dict[str, str]]).validate_python(recorded["notes"])
            return recorded, ProvenanceRecord.model_validate(recorded["provenance"])
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise InputError(f"{path} is damaged.") from error
    raise InputError(f"{path} has format {version!r}; this gxstats reads format {FORMAT_VERSION}.")


def read_manifest(directory: Path) -> Manifest:
    try:
        return Manifest.model_validate_json(read_text(directory / MANIFEST))
    except pydantic.ValidationError as error:
        raise InputError(
            f"{directory / MANIFEST} is damaged, or was not written by gxstats."
        ) from error

"""Where a study's inputs came from, and the options with which it can be run again."""

import dataclasses
import hashlib
import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gxstats.core.alignment import Exclusion
from gxstats.core.notes import Note
from gxstats.core.survival_outcome import SurvivalOutcome
from gxstats.core.types import Values


@dataclass(frozen=True)
class InputFile:
    path: Path
    sha256: str


@dataclass(frozen=True)
class Provenance:
    """The inputs of a study: ``files`` by role, or ``fingerprints`` of values held in memory.

    ``notes`` and ``left_out`` are the notes and exclusions from reading. ``environment``
    has the recorded ``versions`` and ``platform`` when ``verify`` regenerates a report.
    """

    analysis: str
    options: Mapping[str, Any] = field(default_factory=dict)
    files: Mapping[str, InputFile] = field(default_factory=dict)
    fingerprints: Mapping[str, str] = field(default_factory=dict)
    command: str | None = None
    notes: tuple[Note, ...] = ()
    left_out: tuple[Exclusion, ...] = ()
    from_files: bool = False
    environment: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def from_values(cls, analysis: str, options: Mapping[str, Any], **inputs: Values) -> Provenance:
        present_inputs = {role: values for role, values in inputs.items() if values is not None}
        return cls(
            analysis,
            options,
            fingerprints={r: _compute_fingerprint(v) for r, v in present_inputs.items()},
        )

    def redact_filter(self, redact: Callable[[str], str | None]) -> Provenance:
        """Replace each ``where`` condition, in the options and the command, by its redaction."""

        def redact_options(options: Mapping[str, Any]) -> dict[str, Any]:
            redacted = dict(options)
            if conditions := options.get("where"):
                condition_list = [conditions] if isinstance(conditions, str) else conditions
                redacted["where"] = [redact(condition) or condition for condition in condition_list]
            if "reading" in options:
                redacted["reading"] = redact_options(options["reading"])
            return redacted

        words = shlex.split(self.command or "")
        for index in range(1, len(words)):
            if words[index - 1] == "--where":
                words[index] = redact(words[index]) or words[index]
        command = self.command and shlex.join(words)
        return dataclasses.replace(self, options=redact_options(self.options), command=command)

    def describe_inputs(self) -> dict[str, dict[str, str | None]]:
        """The name and hash of each input, by role."""
        in_memory = {role: (None, digest) for role, digest in self.fingerprints.items()}
        on_disk = {role: (file.path.name, file.sha256) for role, file in self.files.items()}
        return {
            role: {"file": name, "sha256": digest}
            for role, (name, digest) in {**on_disk, **in_memory}.items()
        }


def drop_unset_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that are set: not None, False or empty. A number is set even if it is 0."""
    return {
        name: value
        for name, value in options.items()
        if value is not None
        and value is not False
        and not (isinstance(value, list | tuple) and not value)
    }


def _compute_fingerprint(values: Values) -> str:
    if isinstance(values, SurvivalOutcome):
        values = pd.DataFrame({"time": values.time, "event": 1.0 * values.event}, values.ids)
    table = pd.DataFrame(values, copy=False)
    digest = hashlib.sha256(repr(table.columns.tolist()).encode())
    digest.update(pd.util.hash_pandas_object(table.index).to_numpy())
    if all(isinstance(dtype, np.dtype) and dtype.kind in "fiub" for dtype in set(table.dtypes)):
        numbers = table.to_numpy()
        block_size = max(1, 1_000_000 // max(numbers.shape[1], 1))
        for start in range(0, len(numbers), block_size):
            digest.update(
                np.ascontiguousarray(numbers[start : start + block_size], dtype="<f8").data
            )
    else:
        digest.update(pd.util.hash_pandas_object(table, index=False).to_numpy())
    return digest.hexdigest()

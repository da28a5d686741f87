"""What differs between releases, for verifying a dossier that an older one wrote."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gxstats.core.errors import InputError
from gxstats.io.decoding import read_text
from gxstats.study.artifacts.manifest import ProvenanceRecord
lazy from gxstats.commands.option_syntax import parse_method
lazy from gxstats.core.labels import Classes
lazy from gxstats.training.binding import build_method_specs
lazy from gxstats.training.method_spec import MethodSpec

type Record = dict[str, Any]

_DEFAULT_METHOD_OF_0_1 = "t+dlda"
# The steps that preprocess="auto" stood for in 0.1.0, by the scale that its model records.
_STEPS_OF_0_1 = {
    "counts": ["expressed", "cpm:prior_count=1,library_size=1e6"],
    "intensities with negatives": ["clip:floor=20", "log"],
    "intensities": ["clip:floor=0", "log:offset=1"],
    "logged": [],
}


@dataclass(frozen=True)
class Change:
    """A deliberate change in ``release`` to the values whose path matches ``path_pattern``.

    ``is_triggered(recorded, recomputed)`` takes its evidence from the recomputed record, which an
    edit of the dossier's results cannot alter.
    """

    release: str
    description: str
    path_pattern: str
    is_triggered: Callable[[Record, Record], bool]


def _has_note(record: Record, code: str, pattern: str = "") -> bool:
    return any(n["code"] == code and re.search(pattern, n["message"]) for n in record["notes"])


def _has_flow_row(record: Record, pattern: str) -> bool:
    return any(re.search(pattern, row["description"]) for row in record["tables"].get("flow", []))


def _is_voided_by_new_rule(recorded: Record, recomputed: Record) -> bool:
    """Whether only new rules void the verdict, and the recorded one matches its limits."""
    is_voided_by_old_rule = any(
        row["voids"] and row["key"] in _VOIDING_KEYS_OF_0_1
        for row in recomputed["tables"].get("deviations", [])
    )
    if recomputed.get("verdict") != "not evaluable" or is_voided_by_old_rule:
        return False
    rows = recorded["tables"].get("criteria", [])
    try:
        statuses = ["met" if row["conf_low"] > row["goal"] else "not met" for row in rows]
    except KeyError, TypeError:
        return False
    verdict = "not met" if "not met" in statuses else "met"
    return [row.get("status") for row in rows] == statuses and recorded.get("verdict") == verdict


def _has_arcsine_interval(recomputed: Record) -> bool:
    tables = recomputed["tables"]
    return "folds" in tables and any(row["method"] == "arcsine" for row in tables["performance"])


def _is_pilot_size(recomputed: Record) -> bool:
    options = recomputed["provenance"]["options"]
    return options.get("calculation") in ("training", "learning_curve") and "columns" in options


_VOIDING_KEYS_OF_0_1 = (
    "test.model_hash",
    "test.threshold",
    "test.direction",
    "samples",
    "design.reference_standard",
)
_NEW_NO_CALL_PATTERN = "No call: (too few|values on another scale|a value outside|an expression)"
# The values that depend on a validation's samples, unlike the model and the plan.
_SAMPLE_RESULTS = r"verdict|tables\.(?!model\b|worked_example|plan\b).*"
_TRAINING_RESULTS = rf"{_SAMPLE_RESULTS}|tables\.(model|worked_example).*|model\..*"

CHANGES = (
    Change(
        "0.2.0",
        "a choice that the plan did not fix, or a confounded site, gives no verdict",
        r"verdict|tables\.criteria\[[^]]*\]\.status",
        _is_voided_by_new_rule,
    ),
    Change(
        "0.2.0",
        "columns that identify individuals are not summarised",
        r"tables\.(cohort_)?characteristics\.[^[,]+",
        lambda recorded, recomputed: True,
    ),
    Change(
        "0.2.0",
        "samples that are absent from the matrix count as no-calls",
        rf"(?!tables\.auc|tables\.performance\[\d+ auc)(?:{_SAMPLE_RESULTS})",
        lambda _, recomputed: _has_flow_row(recomputed, "No call: not found in expression"),
    ),
    Change(
        "0.2.0",
        "a sample that fails the validity check gets no score",
        _SAMPLE_RESULTS,
        lambda _, recomputed: _has_flow_row(recomputed, _NEW_NO_CALL_PATTERN),
    ),
    Change(
        "0.2.0",
        "a sample with no usable measurement is excluded from training",
        _TRAINING_RESULTS,
        lambda _, recomputed: _has_flow_row(recomputed, "with no usable measurement"),
    ),
    Change(
        "0.2.0",
        "the counts of a repeated gene are summed",
        _TRAINING_RESULTS,
        lambda _, recomputed: _has_note(recomputed, "genes_repeated", "summed"),
    ),
    Change(
        "0.2.0",
        "a pilot's matrix is normalised to reference genes",
        r"tables\..*",
        lambda _, recomputed: _is_pilot_size(recomputed),
    ),
    Change(
        "0.2.0",
        "resampled performance has arcsine confidence limits",
        r"tables\.(performance|sites|comparison)\[\d+ \w+(?<!_difference)\]"
        r"\.(conf_low|conf_high|method|n_effective)",
        lambda _, recomputed: _has_arcsine_interval(recomputed),
    ),
    Change(
        "0.2.0",
        "the band of a learning curve is based on the arcsine interval",
        r"tables\.learning_curve\[\d+ (auc|plateau)\]\.(conf_low|conf_high)",
        lambda _, recomputed: "learning_curve" in recomputed["tables"],
    ),
)


def parse_release(release: str) -> tuple[int, ...]:
    """A sort key, in which a development version precedes its release.

    >>> parse_release("0.1.0") < parse_release("0.2.0.dev0") < parse_release("0.2.0")
    True
    """
    match = re.fullmatch(r"(\d{1,9})\.(\d{1,9})(?:\.(\d{1,9}))?(\D.*)?", release)
    if match is None:
        raise InputError(f"The recorded gxstats version {release!r} is not a version number.")
    return (*(int(part or 0) for part in match.groups()[:3]), match[4] is None)


def is_before(release: str, later_release: str) -> bool:
    """Whether ``release`` precedes ``later_release`` and its development versions."""
    return parse_release(release)[:3] < parse_release(later_release)[:3]


def find_changes(release: str, recorded: Record, recomputed: Record) -> list[Change]:
    return [
        change
        for change in CHANGES
        if is_before(release, change.release) and change.is_triggered(recorded, recomputed)
    ]


def restore_options(
    provenance: ProvenanceRecord, recorded: Record, directory: Path
) -> dict[str, Any]:
    """The recorded options, with the defaults of the dossier's release made explicit."""
    options = dict(provenance.options)
    if not is_before(provenance.release, "0.2.0"):
        return options
    if provenance.analysis == "validate":
        options = {"conf_level": 0.95, "interval_method": "wilson", **options}
        options["no_patient"] = not options.get("patient")
    if provenance.analysis == "develop":
        scale = _read_scale(directory / "model.json")
        methods = [
            method
            if method.partition(":")[0].strip()
            else f"{_DEFAULT_METHOD_OF_0_1}{method.strip()}"
            for method in options.get("methods") or [""]
        ]
        specs = [_build_method_spec(method) for method in methods]
        options |= {
            "no_patient": True,
            "preprocess": [*_STEPS_OF_0_1[scale], "impute"],
            "methods": [
                _restore_pair_steps(method, spec, scale)
                for method, spec in zip(methods, specs, strict=True)
            ],
            # Explicit steps would otherwise give the defaults of a slow method.
            "subsamples": 30 if all(spec.is_quick for spec in specs) else 10,
        }
        options.setdefault("permutations", 99 if "permutation" in recorded["tables"] else 0)
    return options


def _read_scale(model_path: Path) -> str:
    try:
        scale = json.loads(read_text(model_path))["model"]["reference"]["scale"]
        _STEPS_OF_0_1[scale]
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(f"{model_path} records no scale of release 0.1.0.") from error
    return str(scale)


def _build_method_spec(method: str) -> MethodSpec:
    return build_method_specs(parse_method(method), Classes(1, 0))[0]


def _restore_pair_steps(method: str, spec: MethodSpec, scale: str) -> str:
    """In 0.1.0, top scoring pairs used untransformed values."""
    if spec.preprocess != "auto" or not spec.algorithm.votes_by_pairs:
        return method
    steps = "expressed+impute" if scale == "counts" else "impute"
    return f"{method}{',' if ':' in method else ':'}preprocess={steps}"

"""Comparison of two results.json records, value by value."""

import json
import math
from collections.abc import Iterator, Mapping
from typing import Any

_RELATIVE_TOLERANCE = 1e-9  # another processor may order its sums differently
_ABSOLUTE_TOLERANCE = 1e-11  # for a sum that is zero except for rounding error
_SCORING_FIELDS = ("decision", "genes", "rule", "preprocessing", "inputs")
# Tables in which a release may add or omit rows, with the column that rows are matched by.
_ROW_KEYS = {
    "plan": "key",
    "deviations": "key",
    "characteristics": "characteristic",
    "cohort_characteristics": "characteristic",
}


def select_comparable_fields(record: Mapping[str, Any]) -> dict[str, Any]:
    """The fields that must be equal across runs and machines."""
    provenance = record["provenance"]
    settings = {key: provenance.get(key) for key in ("seed", "model_hash", "options")}
    in_memory = {r: s["sha256"] for r, s in provenance["inputs"].items() if s["file"] is None}
    return {**record, "provenance": {**settings, "inputs": in_memory}}


def replace_model_hash(record: dict[str, Any], model_text: str) -> dict[str, Any]:
    """The record with the model's content instead of its hash, which rounding error changes."""
    provenance = {**record["provenance"], "model_hash": None}
    return {**record, "provenance": provenance, "model": json.loads(model_text)["model"]}


def select_cross_release_fields(old: dict[str, Any], new: dict[str, Any]) -> tuple[Any, Any]:
    """Both records without what a release may reword, and the new one without what it adds."""

    def remove_prose(record: dict[str, Any]) -> dict[str, Any]:
        tables = {
            name: _group_rows(rows, _ROW_KEYS[name]) if name in _ROW_KEYS else rows
            for name, rows in record["tables"].items()
            if not name.startswith("checklist")
        }
        model = {
            key: value for key, value in record.get("model", {}).items() if key in _SCORING_FIELDS
        }
        provenance = {**record["provenance"], "options": None}  # the new run records defaults
        return {**record, "tables": tables, "notes": [], "model": model, "provenance": provenance}

    old, new = remove_prose(old), remove_prose(new)
    headline = {"performance": new["tables"].get("performance")}  # every release has this table
    tables = _restrict_to_keys(new["tables"], old["tables"])
    return old, {**new, "tables": headline | tables if headline["performance"] else tables}


def _group_rows(rows: list[dict[str, Any]], key_column: str) -> dict[str, list[dict[str, Any]]]:
    groups: dict[str, list[dict[str, Any]]] = {}
    for row in rows:
        groups.setdefault(str(row.get(key_column)), []).append(row)
    return groups


def _restrict_to_keys(new: Any, old: Any) -> Any:
    """The tables and columns of ``new`` that ``old`` has too."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {key: _restrict_to_keys(value, old[key]) for key, value in new.items() if key in old}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return list(map(_restrict_to_keys, new, old, strict=True))
    return new


def iterate_value_pairs(before: Any, after: Any, path: str) -> Iterator[tuple[str, Any, Any]]:
    """The path of each scalar value, and that value in each record."""
    if isinstance(before, dict) and isinstance(after, dict):
        for key in {**before, **after}:
            child_path = f"{path}.{key}".lstrip(".")
            if key in before and key in after:
                yield from iterate_value_pairs(before[key], after[key], child_path)
            else:
                yield (
                    (child_path, "present", "absent")
                    if key in before
                    else (child_path, "absent", "present")
                )
    elif isinstance(before, list) and isinstance(after, list):
        if len(before) != len(after):
            yield f"{path}, number of rows", len(before), len(after)
        for row_number, (old, new) in enumerate(zip(before, after, strict=False), 1):
            term = f" {new['term']}" if isinstance(new, dict) and "term" in new else ""
            yield from iterate_value_pairs(old, new, f"{path}[{row_number}{term}]")
    else:
        yield path, before, after


def is_same_value(before: Any, after: Any) -> bool:
    if isinstance(before, float) and isinstance(after, float):
        return math.isclose(before, after, rel_tol=_RELATIVE_TOLERANCE, abs_tol=_ABSOLUTE_TOLERANCE)
    return bool(before == after)

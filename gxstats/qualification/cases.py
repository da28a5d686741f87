"""Reference cases: reading them, running them and comparing the results.

A case of kind ``k`` in ``topic.json`` is computed by ``compute_k`` in this package's module
``topic``. That function takes the case and returns the keys of its ``expected``.
"""

import importlib
import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gxstats.core.columns import to_python_scalar

#: The cases that come with the package.
REFERENCE_DIRECTORY = Path(__file__).with_name("reference")

#: The topic and kind of each analysis that gxstats does not have.
NOT_IMPLEMENTED = {
    ("multiclass", kind) for kind in ("lda", "dlda", "shrunken_centroids", "penalized_multinomial")
}


@dataclass(frozen=True)
class Case:
    topic: str
    id: str
    kind: str
    status: str
    inputs: Mapping[str, Any]
    options: Mapping[str, Any]
    expected: Mapping[str, Any]
    source: Mapping[str, Any]
    tolerance: Mapping[str, Any]
    datasets: Mapping[str, Any]  # all of the topic's, by name
    directory: Path

    def load_data(self, input_name: str = "dataset") -> pd.DataFrame:
        """The data set that this input names."""
        dataset = self.datasets[self.inputs[input_name]]
        if "file" in dataset:
            return pd.read_csv(self.directory / dataset["file"], index_col=0)
        return pd.DataFrame(dataset.get("columns") or dataset["matrix"])


@dataclass(frozen=True)
class Comparison:
    """One expected value beside the one obtained."""

    field: str
    expected: Any
    obtained: Any
    allowed: float

    @property
    def passed(self) -> bool:
        if isinstance(self.expected, str | bool) or not isinstance(self.obtained, int | float):
            return bool(self.obtained == self.expected)
        if math.isnan(self.expected):
            return math.isnan(self.obtained)
        return self.obtained == self.expected or abs(self.obtained - self.expected) <= self.allowed


def read_cases(path: Path) -> list[Case]:
    content = json.loads(path.read_text(encoding="utf-8"))
    copied = ("id", "kind", "status", "inputs", "options", "expected", "source", "tolerance")
    return [
        Case(
            topic=path.stem,
            datasets=content.get("datasets", {}),
            directory=path.parent,
            **{key: case[key] for key in copied},
        )
        for case in content["cases"]
    ]


def run_case(case: Case) -> list[Comparison]:
    """Compute the case and compare every expected value with the obtained one."""
    obtained = getattr(
        importlib.import_module(f"{__package__}.{case.topic}"), f"compute_{case.kind}"
    )(case)
    field_tolerances = case.tolerance.get("fields", {})
    return [
        comparison
        for key, expected in case.expected.items()
        for comparison in _compare(
            key, expected, obtained[key], field_tolerances.get(key, case.tolerance)
        )
    ]


def _compare(
    field: str, expected: Any, obtained: Any, tolerance: Mapping[str, float]
) -> Iterator[Comparison]:
    if isinstance(expected, dict):
        for key, value in expected.items():
            yield from _compare(f"{field}.{key}", value, obtained[key], tolerance)
    elif isinstance(expected, list):
        if isinstance(obtained, pd.Series | pd.DataFrame):
            obtained = np.asarray(obtained)
        if len(obtained) != len(expected):
            yield Comparison(f"length of {field}", len(expected), len(obtained), 0)
        else:
            for index, pair in enumerate(zip(expected, obtained, strict=True)):
                yield from _compare(f"{field}[{index}]", *pair, tolerance)
    else:
        expected = {None: math.nan, "Inf": math.inf, "-Inf": -math.inf}.get(expected, expected)
        is_finite = not isinstance(expected, str) and math.isfinite(expected)
        allowed = tolerance["abs"] + tolerance["rel"] * abs(expected) if is_finite else 0
        yield Comparison(field, expected, to_python_scalar(obtained), allowed)

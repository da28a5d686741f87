"""The arguments of a validation, shared by Python, the command line and ``verify``."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from gxstats.core.types import Label, Values
from gxstats.study.plan.schema import PlannedTest


@dataclass(frozen=True, kw_only=True, eq=False)
class ValidationInputs:
    """The arguments of :func:`validate` that the command line reads from files."""

    truth: Values = None
    data: pd.DataFrame | None = None
    model: Any = None
    expression: Values = None
    gene_map: Any = None
    covariates: Values = None
    plan: Any = None
    repeat_expression: Values = None


@dataclass(frozen=True, kw_only=True, eq=False)
class ValidationConfig:
    """The other arguments of :func:`validate`. ``results.json`` records them by field name."""

    score: Values = None
    positive: Label | None = None
    negative: Label | None = None
    threshold: Any = None
    direction: Any = None
    positive_call: Label | None = None
    no_call: Label | None = None
    tp: int | None = None
    fn: int | None = None
    fp: int | None = None
    tn: int | None = None
    agreement: bool = False
    holdout: bool = False
    sampling: str | None = None
    prevalence: Any = None
    prior: Any = None
    cost_fn: float | None = None
    cost_fp: float | None = None
    density: str = "empirical"
    probability: bool = False
    margin: float | None = None
    curve_details: bool = False
    where: str | Sequence[str] | None = None
    patient: Values = None
    cohort: Values = None
    site: Values = None
    by: Values = None
    describe: Values = None
    time: Values = None
    event: Values = None
    event_value: Label | None = None
    competing: Label | Sequence[Label] | None = None
    horizon: float | None = None
    time_unit: str | None = None
    times: Values = None
    adjust: Values = None
    treatment: Values = None
    treated: Label | None = None
    repeat: Values = None
    interval_method: str | None = None
    conf_level: float | None = None
    seed: int = 0

    @property
    def counts(self) -> dict[str, int | None]:
        return {"tp": self.tp, "fn": self.fn, "fp": self.fp, "tn": self.tn}

    @property
    def has_counts(self) -> bool:
        return any(count is not None for count in self.counts.values())

    def fill_labels(self, planned: PlannedTest, *, has_model: bool) -> ValidationConfig:
        """A copy with the plan's value for each unset label. A model has its own positive class."""
        names = ["negative", "positive_call", "no_call", *([] if has_model else ["positive"])]
        labels = {name: getattr(planned, name) for name in names if getattr(self, name) is None}
        return dataclasses.replace(self, **labels)


INPUT_NAMES = tuple(field.name for field in dataclasses.fields(ValidationInputs))
OPTION_NAMES = tuple(field.name for field in dataclasses.fields(ValidationConfig))

"""How a locked model turns a score into a call: one record for each kind of outcome."""

from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from gxstats.core.labels import is_same_label
from gxstats.core.outcomes import OutcomeKind
from gxstats.core.record import Record
from gxstats.core.text import format_duration, format_exact
from gxstats.core.types import Floats, Ints, Label
from gxstats.models.risk import RiskCalibration, RiskGroups


class Threshold(Record):
    """Two classes: the call is ``positive`` if the score is at or above ``threshold``."""

    outcome_kind: ClassVar[OutcomeKind] = "binary"
    call_noun: ClassVar[str] = "class"
    plural_call_noun: ClassVar[str] = "classes"

    kind: Literal["threshold"] = "threshold"
    positive: Label
    negative: Label
    threshold: float
    source: str

    @model_validator(mode="after")
    def _check_classes(self) -> Self:
        if is_same_label(self.positive, self.negative):
            raise ValueError("its positive and negative class are the same")
        return self

    @property
    def labels(self) -> tuple[Label, ...]:
        """The possible calls, from the lowest scores."""
        return self.negative, self.positive

    @property
    def cutoffs(self) -> list[float]:
        return [self.threshold]

    def assign_calls(self, scores: Floats) -> Ints:
        """Each score's index into ``labels``."""
        return (scores >= self.threshold).astype(np.intp)

    def describe_calls(self) -> str:
        cutoff = format_exact(self.threshold)
        return f"{self.positive} if score ≥ {cutoff}, otherwise {self.negative}"


class RiskGroupDecision(RiskGroups):
    """Time to event: the call is a risk group, and ``risk`` gives the risk at a horizon."""

    outcome_kind: ClassVar[OutcomeKind] = "survival"
    call_noun: ClassVar[str] = "risk group"
    plural_call_noun: ClassVar[str] = "risk groups"

    kind: Literal["risk_groups"] = "risk_groups"
    source: str
    time_unit: str | None = None
    risk: RiskCalibration | None = None

    def assign_calls(self, scores: Floats) -> Ints:
        """Each score's index into ``labels``."""
        return self.assign_groups(scores)

    def describe_calls(self) -> str:
        lowest, *others = self.labels
        conditions = [
            f"{label} if score ≥ {cutoff:.6g}"
            for label, cutoff in zip(others, self.cutoffs, strict=True)
        ]
        return f"the risk group: {', otherwise '.join([*conditions[::-1], lowest])}"

    def format_horizon(self) -> str:
        """The horizon with its unit, such as ``5 years``. The model must have a ``risk``."""
        assert self.risk is not None
        return format_horizon(self.risk.horizon, self.time_unit)


def format_horizon(horizon: float, time_unit: str | None) -> str:
    """The horizon as it follows "by": ``5 years``, or ``time 5`` if the unit is not known."""
    return format_duration(horizon, time_unit) if time_unit else f"time {horizon:g}"


#: A new kind joins this union without a new format version.
Decision = Annotated[Threshold | RiskGroupDecision, Field(discriminator="kind")]

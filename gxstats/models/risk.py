"""The locked maps from a prognostic score to a risk group and to the risk at a horizon."""

import itertools
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from gxstats.core.record import Record
from gxstats.core.types import Floats, Ints

# Keeps the exponential finite. A risk is exactly 0 or 1 long before this.
_MAX_LOG_HAZARD_RATIO = 600.0
_GROUP_LABELS = {2: ("low", "high"), 3: ("low", "intermediate", "high")}


class RiskGroups(Record):
    """Increasing ``cutoffs``. A score at a cut-off belongs to the group above it."""

    cutoffs: list[float] = Field(min_length=1)

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if any(low > high for low, high in itertools.pairwise(self.cutoffs)):
            raise ValueError("cutoffs must be in increasing order")
        return self

    @property
    def labels(self) -> tuple[str, ...]:
        """The name of each group, from the lowest risk."""
        count = len(self.cutoffs) + 1
        return _GROUP_LABELS.get(count) or tuple(f"group {n}" for n in range(1, count + 1))

    def assign_groups(self, scores: Floats) -> Ints:
        """Each score's index into ``labels``."""
        return np.searchsorted(self.cutoffs, scores, side="right")


class RiskCalibration(Record):
    """The risk by ``horizon`` is ``1 - baseline_survival ** exp(slope * (score - center))``."""

    horizon: float = Field(gt=0)
    slope: float = Field(gt=0)
    center: float
    baseline_survival: float = Field(gt=0, le=1)

    def compute_risks(self, scores: Floats) -> Floats:
        log_ratio = np.minimum(self.slope * (scores - self.center), _MAX_LOG_HAZARD_RATIO)
        return 0.0 - np.expm1(np.log(self.baseline_survival) * np.exp(log_ratio))

    def format_formula(self) -> str:
        offset = f"{'+' if self.center < 0 else '−'} {abs(self.center):.6g}"
        return f"1 − {self.baseline_survival:.6g} ^ exp({self.slope:.6g} × (score {offset}))"

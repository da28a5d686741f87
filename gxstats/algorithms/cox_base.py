"""What the algorithms for time to event share: linear scores, and a slope from held-out scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from gxstats.algorithms.base import Algorithm
from gxstats.algorithms.cox_solver import fit_cox_slopes
from gxstats.algorithms.decision_rule import Setting
from gxstats.core.outcomes import Outcome
from gxstats.core.types import Floats
from gxstats.stats.risk_sets import RiskSets


@dataclass(frozen=True, kw_only=True)
class CoxAlgorithm(Algorithm):
    """Its score is a log hazard ratio against the mean of the training samples."""

    tuning_template: ClassVar[str] = (
        "the largest held-out partial likelihood of {setting_count:,} settings in "
        "{fold_count}-fold inner cross-validation"
    )
    #: Patients with an event: every inner training set then has two.
    min_per_class: ClassVar[int] = 3

    def calibrate_path(
        self, settings: Sequence[Setting], scores: Floats, outcome: Outcome
    ) -> tuple[Sequence[Setting], Floats]:
        """A slope from the training samples would be inflated by the selection of the genes."""
        if not self.needs_calibration:
            return settings, scores
        slopes = fit_cox_slopes(scores, RiskSets.from_outcome(outcome))
        pairs = zip(settings, slopes.tolist(), strict=True)
        return [{**setting, "slope": slope} for setting, slope in pairs], scores * slopes

"""The locked map from a model's score to the probability of its positive class."""

import numpy as np
from pydantic import Field
from scipy import special

from gxstats.core.record import Record
from gxstats.core.text import format_percent
from gxstats.core.types import Floats

# Beyond about 37, a probability rounds to exactly 1 and its logit is infinite.
_MAX_LOG_ODDS = 30.0


class ScoreCalibration(Record):
    """At ``prevalence``, the log odds of the positive class are ``intercept + slope * score``."""

    intercept: float
    slope: float = Field(gt=0)
    prevalence: float = Field(gt=0, lt=1)

    def with_prevalence(self, prevalence: float) -> ScoreCalibration:
        """The same likelihood ratios at another prevalence, by Bayes' rule."""
        shift = float(special.logit(prevalence) - special.logit(self.prevalence))
        return ScoreCalibration(
            intercept=self.intercept + shift, slope=self.slope, prevalence=prevalence
        )

    def compute_probabilities(self, scores: Floats) -> Floats:
        log_odds = self.intercept + self.slope * scores
        return special.expit(np.clip(log_odds, -_MAX_LOG_ODDS, _MAX_LOG_ODDS))

    def compute_threshold(self, probability: float) -> float:
        """The score that has this probability."""
        return (float(special.logit(probability)) - self.intercept) / self.slope

    def format_formula(self) -> str:
        return f"1 / (1 + exp(−({self.intercept:z.6g} + {self.slope:.6g} × score)))"

    def format_prevalence(self) -> str:
        return format_percent(float(f"{self.prevalence:.3g}"))

"""Calibration of a trained method: a logistic fit to its inner held-out scores."""

import numpy as np
from scipy import special
lazy from scipy import optimize

from gxstats.core.aggregation import compute_patient_weights
from gxstats.core.types import Bools, Floats, Ints
from gxstats.models.calibration import ScoreCalibration
from gxstats.models.locked import LockedModel
from gxstats.stats.firth import fit_firth
from gxstats.training.tuning import TrainedMethod, standardize_scores

# In log odds per SD of the scores. It is positive, so that probabilities keep the order of scores.
_MIN_SLOPE = 0.01


def calibrate_model(model: LockedModel, trained: TrainedMethod) -> LockedModel:
    """Add probabilities at the method's prior. An untuned method is cross-validated first."""
    if model.outcome_kind != "binary":  # a prognostic model's risks are part of its training
        return model
    spec, is_positive = trained.spec, trained.is_positive
    tuning = trained.tuning or trained.cross_validate()
    scores = tuning.calibration_scores
    prior = float(is_positive.mean()) if spec.prior == "sample" else spec.prior
    prevalence = (spec.cutoff and spec.cutoff.prior) or prior
    calibration = fit_calibration(scores, is_positive, trained.patients).with_prevalence(prevalence)
    return LockedModel.from_record(model.record.model_copy(update={"calibration": calibration}))


class LazyCalibratedModel:
    """Calibrates on first use if that costs a cross-validation, which resampling must not pay."""

    def __init__(self, model: LockedModel, trained: TrainedMethod) -> None:
        self._model = model
        self._pending: TrainedMethod | None = trained
        if trained.tuning:  # the inner scores exist, and the training matrix can be released
            self.get_model()

    def get_model(self) -> LockedModel:
        if trained := self._pending:
            self._model, self._pending = calibrate_model(self._model, trained), None
        return self._model

    def __getstate__(self) -> dict[str, object]:
        """A pickle must not contain the training matrix."""
        return {"_model": self.get_model(), "_pending": None}


def fit_calibration(scores: Floats, is_positive: Bools, patients: Ints) -> ScoreCalibration:
    """Firth's slope, which is finite under separation, and the intercept of maximum likelihood.

    Each patient has a total weight of 1. The result is at the weighted share of positives.
    """
    weights = compute_patient_weights(patients)
    standardized, sd = standardize_scores(scores)
    [(_, firth_slope)] = fit_firth(is_positive, standardized[:, None], weights[None])
    slope = max(float(firth_slope), _MIN_SLOPE)

    # Firth's intercept is biased towards a probability of 0.5, so it is refitted.
    prevalence, offsets = float(np.average(is_positive, weights=weights)), slope * standardized
    bound = np.abs(offsets).max() + abs(special.logit(prevalence)) + 1
    intercept = optimize.brentq(
        lambda value: weights @ (is_positive - special.expit(value + offsets)), -bound, bound
    )
    return ScoreCalibration(
        intercept=float(intercept - slope * scores.mean() / sd),
        slope=slope / sd,
        prevalence=prevalence,
    )

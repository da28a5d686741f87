"""The combination of a gene score with covariates, and the model of the covariates alone."""

import dataclasses
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from gxstats.algorithms.cox_solver import fit_cox_coefficients
from gxstats.algorithms.decision_rule import (
    FittedRule,
    Prior,
    compute_prior_log_odds,
    count_classes,
)
from gxstats.algorithms.folds import CachedMatrix, Folds
from gxstats.core.outcomes import Outcome, require_binary
from gxstats.core.survival_outcome import SurvivalOutcome
from gxstats.core.types import NO_CALL, Bools, Floats, Ints
from gxstats.models.covariates import CovariateModel
from gxstats.models.risk import RiskCalibration, RiskGroups
from gxstats.models.scorers import LinearScorer, Scorer
from gxstats.preprocessing.covariates import Covariate, CovariateAdjustment, Covariates
from gxstats.stats.firth import fit_firth
from gxstats.stats.risk_sets import RiskSets, compute_site_offsets, get_sites
from gxstats.training.cutoffs import Cutoff
from gxstats.training.risk import fit_risk_calibration, fit_risk_groups

#: The threshold of a score that includes covariates, which is a log odds at the method's prior,
#: or a log hazard ratio against the mean of the training samples.
LOG_ODDS_THRESHOLD = 0.0


@dataclass(frozen=True)
class CovariateDesign:
    """The covariates of one training set, with the encodings that its rows give."""

    encodings: list[Covariate]
    values: Floats
    outcome: Outcome

    @classmethod
    def from_rows(cls, covariates: Covariates, rows: Ints, target: Outcome) -> CovariateDesign:
        """``target`` is the outcome of ``rows``."""
        encodings = covariates.fit_encodings(rows)
        return cls(encodings, covariates.encode_rows(encodings, rows).design, target)

    def fit_coefficients(self, gene_scores: Floats, weights: Floats, prior: Prior) -> Floats:
        """Return the intercept, gene score weight and covariate coefficients per row of weights.

        The gene score's weight is at least 0: noise in held-out scores must not reverse a rule.
        """
        fits = self._fit_regression(np.column_stack([gene_scores, self.values]), weights, prior)
        if (is_reversed := fits[:, 1] < 0).any():
            without_genes = self._fit_regression(self.values, weights[is_reversed], prior)
            fits[is_reversed] = np.insert(without_genes, 1, 0.0, axis=1)
        return fits

    def _fit_regression(self, columns: Floats, weights: Floats, prior: Prior) -> Floats:
        if isinstance(self.outcome, SurvivalOutcome):
            return fit_cox_coefficients(columns, RiskSets.from_outcome(self.outcome), weights > 0)
        is_positive = require_binary(self.outcome).is_positive
        fits, counts = fit_firth(is_positive, columns, weights), count_classes(is_positive)
        fits[:, 0] += compute_prior_log_odds(prior, *counts)
        fits[:, 0] -= compute_prior_log_odds("sample", *counts)
        return fits


def adjust_folds(folds: Folds, design: Floats) -> Iterator[tuple[Folds, CovariateAdjustment]]:
    """Yield each training set with a matrix of its own, adjusted by the regression on its rows.

    A regression that included the held-out rows would bias their scores along the covariates.
    """
    values, rows = folds.matrix.values[folds.rows], np.arange(len(folds.rows))
    for index in range(folds.count):
        is_training = folds.fold != index
        filled = (
            values
            if folds.fills is None
            else np.where(np.isnan(values), folds.fills[index], values)
        )
        if (sites := get_sites(folds.outcome)) is None:
            adjustment, adjusted = CovariateAdjustment.fit_apply(filled, design, is_training)
        else:  # slopes across sites would carry the genes' batch effects into the covariates
            offsets = compute_site_offsets(design[is_training], sites[is_training], sites)
            adjustment, adjusted = CovariateAdjustment.fit_apply(
                filled, design - offsets, is_training
            )
            adjusted -= offsets @ adjustment.slopes
        eligible = None if folds.eligible is None else folds.eligible[[index]]
        fold = np.where(is_training, -1, 0)
        yield Folds(CachedMatrix(adjusted), rows, folds.outcome, fold, 1, eligible), adjustment


@dataclass(frozen=True)
class Combination:
    """The regression of the outcome on the covariates and on inner held-out gene scores."""

    design: CovariateDesign
    gene_scores: Floats
    fold: Ints
    prior: Prior

    @cached_property
    def held_out_scores(self) -> Floats:
        """Each row's combined score, with coefficients that were fitted without its fold."""
        weights = 1.0 * (self.fold != np.arange(self.fold.max() + 1)[:, None])
        fits = self.design.fit_coefficients(self.gene_scores, weights, self.prior)[self.fold]
        terms = np.column_stack([np.ones(len(fits)), self.gene_scores, self.design.values])
        return (fits * terms).sum(axis=1)

    def combine_rule(
        self, fit: FittedRule, adjustment: CovariateAdjustment | None
    ) -> tuple[FittedRule, CovariateModel]:
        """Add the covariates to a rule that was fitted to genes with this ``adjustment``."""
        all_rows = np.ones((1, len(self.fold)))
        [fitted] = self.design.fit_coefficients(self.gene_scores, all_rows, self.prior)
        intercept, weight, coefficients = float(fitted[0]), float(fitted[1]), fitted[2:]
        if weight == 0:
            setting = {**fit.setting, **({"n_genes": 0} if "n_genes" in fit.setting else {})}
            fit = FittedRule(fit.genes[:0], _build_empty_scorer(), setting)
        slopes = None if adjustment is None else adjustment.slopes[:, fit.genes]
        if not isinstance(rule := fit.scorer, LinearScorer):
            if getattr(rule, "no_call_below", 0):  # the gene score alone no longer makes the call
                fit = dataclasses.replace(
                    fit, scorer=rule.model_copy(update={"no_call_below": 0.0})
                )
            return fit, CovariateModel(
                encodings=self.design.encodings,
                coefficients=coefficients,
                intercept=intercept,
                gene_score_weight=weight,
                gene_slopes=slopes,
            )
        weights, intercept = weight * rule.weights, intercept + weight * rule.intercept
        if slopes is not None:
            coefficients = coefficients - slopes @ weights
            intercept += float(self.design.values.mean(axis=0) @ slopes @ weights)
        return (
            dataclasses.replace(fit, scorer=LinearScorer(weights=weights, intercept=intercept)),
            CovariateModel(encodings=self.design.encodings, coefficients=coefficients),
        )


@dataclass(frozen=True)
class TrainedCovariates:
    """A covariate model that is bound to the covariates of a cohort."""

    model: CovariateModel
    covariates: Covariates

    def score_rows(self, rule: Scorer, values: Floats, rows: Ints) -> tuple[Floats, Bools]:
        """Return the scores, and whether each row gets no call because of its covariates."""
        encoded = self.covariates.encode_rows(self.model.encodings, rows)
        return self.model.score(rule, values, encoded.design), encoded.is_invalid


@dataclass(frozen=True)
class CovariateLearner:
    """The covariates without any gene: the reference for the added value of the genes."""

    covariates: Covariates
    prior: Prior = 0.5
    cutoff: Cutoff | None = None
    name: str = "covariates only"
    min_per_class: int = 1

    def train(
        self, rows: Ints, outcome: Outcome, patients: Ints | None, seed: np.random.SeedSequence
    ) -> TrainedCovariateLearner:
        design = CovariateDesign.from_rows(self.covariates, rows, outcome.take_rows(rows))
        [fitted] = design.fit_coefficients(np.zeros(len(rows)), np.ones((1, len(rows))), self.prior)
        model = CovariateModel(
            encodings=design.encodings, coefficients=fitted[2:], intercept=float(fitted[0])
        )
        covariates, threshold = TrainedCovariates(model, self.covariates), LOG_ODDS_THRESHOLD
        # There are few coefficients, so the training scores serve in place of held-out ones.
        scores = model.score(_build_empty_scorer(), np.empty((len(rows), 0)), design.values)
        if isinstance(design.outcome, SurvivalOutcome):
            patients = rows if patients is None else patients[rows]
            return TrainedCovariateLearner(
                self.name,
                covariates,
                threshold,
                risk_groups=fit_risk_groups(scores),
                risk_calibration=fit_risk_calibration(scores, design.outcome, patients),
            )
        if self.cutoff:
            is_positive = require_binary(design.outcome).is_positive
            threshold = self.cutoff.select_threshold(is_positive, scores)
        return TrainedCovariateLearner(self.name, covariates, threshold)


@dataclass(frozen=True)
class TrainedCovariateLearner:
    name: str
    covariates: TrainedCovariates
    threshold: float
    genes: Ints | None = None
    panels: Mapping[int, TrainedCovariateLearner] = field(default_factory=dict)
    risk_groups: RiskGroups | None = None
    risk_calibration: RiskCalibration | None = None

    def predict(self, rows: Ints) -> tuple[Floats, Ints]:
        no_genes = np.empty((len(rows), 0))
        scores, is_no_call = self.covariates.score_rows(_build_empty_scorer(), no_genes, rows)
        groups = self.risk_groups
        calls = groups.assign_groups(scores) if groups else scores >= self.threshold
        return scores, np.where(is_no_call, NO_CALL, calls)


def _build_empty_scorer() -> LinearScorer:
    return LinearScorer(weights=np.empty(0), intercept=0.0)

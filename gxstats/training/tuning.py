"""Training: tune on inner folds, select or combine settings, and refit on all the training rows."""

import copy
import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from gxstats.algorithms.base import Algorithm, TunedSetting, list_panel_sizes
from gxstats.algorithms.decision_rule import FittedRule, Setting
from gxstats.core.errors import InputError
from gxstats.core.outcomes import Outcome, require_binary
from gxstats.core.scale import ValueScale
from gxstats.core.splits import assign_stratified_folds
from gxstats.core.types import NO_CALL, Bools, Floats, Ints
from gxstats.core.workers import limit_native_threads
from gxstats.measures.tasks import get_task
from gxstats.models.risk import RiskCalibration, RiskGroups
from gxstats.preprocessing.automatic import resolve_steps
from gxstats.preprocessing.covariates import Covariates
from gxstats.preprocessing.expression import Expression
from gxstats.preprocessing.pipeline import Pipeline, Step
from gxstats.preprocessing.reference import find_required_columns
from gxstats.preprocessing.steps import Impute, Transform
from gxstats.stats.risk_sets import compute_site_offsets, get_sites
from gxstats.training.covariates import (
    LOG_ODDS_THRESHOLD,
    Combination,
    CovariateDesign,
    TrainedCovariates,
    adjust_folds,
)
from gxstats.training.method_spec import MethodSpec, format_joint_name
from gxstats.training.preparation import PreparedMatrix, TrainingData
from gxstats.training.risk import fit_risk_calibration, fit_risk_groups

# Scores that vary less than this, relative to their size, differ only by rounding error.
_MIN_RELATIVE_SD = 1e-10
# Each fold's setting is selected on two or more other folds, hence two patients per class.
_MIN_CROSS_FITTING_FOLDS = 3


def standardize_scores(scores: Floats) -> tuple[Floats, float]:
    """Return the z-scores and the SD; for constant scores, zeros and 1."""
    sd = float(scores.std())
    if sd <= _MIN_RELATIVE_SD * max(1.0, np.abs(scores).max()):
        return np.zeros(len(scores)), 1.0
    return (scores - scores.mean()) / sd, sd


@dataclass(frozen=True)
class Tuning:
    """The inner held-out scores of an algorithm's settings, and the rule that they select."""

    algorithm: Algorithm
    outcome: Outcome
    settings: Sequence[Setting]
    path_scores: Floats  # a column for each setting
    n_folds: int
    fold: Ints  # the inner fold of each training row
    #: With covariates, it builds their combination with a column of held-out gene scores.
    combine: Callable[[Floats], Combination] | None = None
    #: With risk sets within sites, the final model's training scores: see ``_match_site_means``.
    fitted_scores: Floats | None = None

    @cached_property
    def errors(self) -> Floats:
        """The inner curve: the loss of each setting."""
        return self._compute_losses(self.path_scores, self.algorithm.threshold)

    @cached_property
    def selected(self) -> TunedSetting:
        return self.algorithm.select_setting(
            self.settings, self.path_scores, self.outcome, self.errors
        )

    @cached_property
    def cross_fitted_scores(self) -> Floats:
        """Each fold's held-out gene scores under the setting that the other folds select.

        ``selected.scores`` are optimistic, because their labels selected the setting. The scale of
        a score can depend on its setting, so each is matched to the mean and SD of those scores.
        """
        selected = self.selected.scores
        if len(self.settings) < 2 or self.n_folds < _MIN_CROSS_FITTING_FOLDS:
            return self._match_site_means(selected)
        standardized = np.empty(len(self.fold))
        for fold_index in range(self.n_folds):
            is_held_out = self.fold == fold_index
            rows = np.flatnonzero(~is_held_out)
            other_folds = dataclasses.replace(
                self,
                outcome=self.outcome.take_rows(rows),
                path_scores=self.path_scores[rows],
                fold=self.fold[rows],
            )
            scores = self.path_scores @ other_folds.selected.shares
            standardized[is_held_out] = standardize_scores(scores)[0][is_held_out]
        return self._match_site_means(selected.mean() + selected.std() * standardized)

    @cached_property
    def combination(self) -> Combination | None:
        return self.combine(self.cross_fitted_scores) if self.combine else None

    @property
    def scores(self) -> Floats:
        """The inner held-out scores of the selected rule, with any covariates."""
        scores = self.combination.held_out_scores if self.combination else self.selected.scores
        return self._match_site_means(scores)

    @property
    def calibration_scores(self) -> Floats:
        """Held-out scores whose own outcomes selected no setting, to fit probabilities or risks."""
        return self.scores if self.combination else self.cross_fitted_scores

    @property
    def threshold(self) -> float:
        """The default threshold of ``scores``."""
        return LOG_ODDS_THRESHOLD if self.combine else self.algorithm.threshold

    @property
    def error(self) -> float:
        """The loss of the selected rule. It is optimistic, as it has been minimized."""
        return float(self._compute_losses(self.scores[:, None], self.threshold)[0])

    def limit_genes(self, max_genes: int) -> Tuning:
        """Return the tuning over the settings with at most ``max_genes`` genes."""
        count = sum(setting["n_genes"] <= max_genes for setting in self.settings)
        return dataclasses.replace(
            self, settings=self.settings[:count], path_scores=self.path_scores[:, :count]
        )

    def _match_site_means(self, scores: Floats) -> Floats:
        """Tuning removes the sites' offsets from the scores, but the final model has them."""
        if self.fitted_scores is None or (sites := get_sites(self.outcome)) is None:
            return scores
        return scores + compute_site_offsets(self.fitted_scores - scores, sites, sites)

    def _compute_losses(self, scores: Floats, threshold: float) -> Floats:
        return get_task(self.outcome).compute_path_loss(self.outcome, scores, threshold)


@dataclass(frozen=True)
class TrainedMethod:
    spec: MethodSpec
    expression: Expression
    prepared: PreparedMatrix
    rows: Ints
    outcome: Outcome  # of ``rows``
    scale: ValueScale
    steps: tuple[Step, ...]
    learnt_steps: list[Transform]
    tuning: Tuning | None
    fit: FittedRule
    threshold: float
    patients: Ints  # of ``rows``
    #: Runs the inner cross-validation, which a method with nothing to tune skips in training.
    cross_validate: Callable[[], Tuning]
    panels: Mapping[int, TrainedMethod] = field(default_factory=dict)
    covariates: TrainedCovariates | None = None

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def is_positive(self) -> Bools:
        return require_binary(self.outcome).is_positive

    @cached_property
    def risk_groups(self) -> RiskGroups | None:
        if not (self.tuning and self.spec.risk_quantiles):
            return None
        return fit_risk_groups(self.tuning.scores, self.spec.risk_quantiles)

    @cached_property
    def risk_calibration(self) -> RiskCalibration | None:
        if not (self.tuning and get_task(self.outcome).has_horizon):
            return None
        return fit_risk_calibration(self.tuning.calibration_scores, self.outcome, self.patients)

    @property
    def columns(self) -> Ints:
        """The genes in use, as columns of ``expression``."""
        return self.prepared.columns[self.fit.genes]

    @property
    def genes(self) -> Ints:
        return self.expression.positions[self.columns]

    @cached_property
    def input_columns(self) -> Ints:
        """The columns of the prepared matrix that the steps need to process the genes in use."""
        steps = [*self.prepared.fixed_steps, *self.learnt_steps]
        columns = find_required_columns(steps, self.fit.genes)
        return np.arange(len(self.prepared.columns)) if columns is None else columns

    @cached_property
    def learnt(self) -> Pipeline:
        """The learnt steps, for a matrix of ``input_columns``."""
        steps = [step.select_genes(self.input_columns) for step in self.learnt_steps]
        return Pipeline.from_steps(steps, np.searchsorted(self.input_columns, self.fit.genes))

    def preprocess_rows(self, rows: Ints) -> Floats:
        """The processed values of the genes in use."""
        inputs = self.prepared.matrix.values[np.ix_(rows, self.input_columns)]
        return self.learnt.apply(inputs, np.searchsorted(self.input_columns, self.fit.genes))

    def predict(self, rows: Ints) -> tuple[Floats, Ints]:
        scorer, values = self.fit.scorer, self.preprocess_rows(rows)
        if self.covariates:
            scores, is_no_call = self.covariates.score_rows(scorer, values, rows)
        else:
            scores = scorer.score(values)
            is_no_call = scorer.is_no_call(scores)
        if self.expression.has_missing and len(self.columns):
            is_no_call |= np.isnan(self.expression.values[np.ix_(rows, self.columns)]).all(axis=1)
        groups = self.risk_groups
        calls = groups.assign_groups(scores) if groups else scores >= self.threshold
        return scores, np.where(is_no_call, NO_CALL, calls)


class TunedLearner:
    """One or more methods bound to a matrix. Each training set selects the best of them."""

    def __init__(
        self,
        specs: Sequence[MethodSpec],
        expression: Expression,
        prepared: dict[str, PreparedMatrix] | None = None,
        covariates: Covariates | None = None,
    ) -> None:
        self.specs, self.expression, self.covariates = specs, expression, covariates
        self.name = format_joint_name(specs)
        if len({len(spec.risk_quantiles) for spec in specs}) > 1:
            raise InputError("The methods of a list must have equally many risk_quantiles.")
        self.min_per_class = max(spec.algorithm.min_per_class for spec in specs)
        n_genes = len(expression.genes)
        self._settings = [spec.algorithm.list_settings(n_genes) for spec in specs]
        self._panel_sizes: list[int] = []
        self._prepared = {} if prepared is None else prepared
        for spec_index, spec in enumerate(specs):
            if (spec.n_genes or 0) > n_genes:
                raise InputError(
                    f"n_genes is {spec.n_genes:,}, but the data have {n_genes:,} genes."
                )
            self._prepare_matrix(spec_index, slice(None))  # validates before any fit

    def split_by_method(self) -> dict[str, TunedLearner]:
        """Return one learner per method name, sharing the prepared matrices."""
        return {
            r.name: TunedLearner([r], self.expression, self._prepared, self.covariates)
            for r in self.specs
        }

    def without_covariates(self) -> TunedLearner:
        return TunedLearner(self.specs, self.expression, self._prepared)

    def list_gene_limits(self) -> list[int]:
        """Return round panel sizes up to the largest; none unless one method tunes its size."""
        sizes = {setting.get("n_genes", 0) for setting in self._settings[0]}
        if len(self.specs) > 1 or len(sizes) < 2:
            return []
        return [size for size in list_panel_sizes(max(sizes)) if size >= min(sizes)]

    def copy_with_panels(self) -> TunedLearner:
        """Return a learner whose fits have ``panels``. They reuse the inner held-out scores."""
        learner = copy.copy(self)
        learner._panel_sizes = self.list_gene_limits()[:-1]
        return learner

    def train(
        self, rows: Ints, outcome: Outcome, patients: Ints | None, seed: np.random.SeedSequence
    ) -> TrainedMethod:
        if patients is None:  # copies of a row, as in a bootstrap, are one patient
            patients = np.arange(len(outcome))
        outcome.check_training_size(rows, patients, self.min_per_class)
        target, scale = outcome.take_rows(rows), self.expression.ranges.infer_scale(rows)

        # Methods with the same steps share one matrix, and only one is in memory at a time.
        get_data = functools.lru_cache(maxsize=1)(lambda prepared: TrainingData(prepared, rows))
        pipelines = [
            self._prepare_matrix(spec_index, rows) for spec_index in range(len(self.specs))
        ]
        design = (
            CovariateDesign.from_rows(self.covariates, rows, target) if self.covariates else None
        )
        best_spec_index, tuning = 0, None
        has_choice = len(self.specs) > 1 or len(self._settings[0]) > 1
        if design or has_choice or self.specs[0].needs_held_out_scores:
            tunings = [
                self._tune_method(
                    spec_index, get_data(prepared), target, patients[rows], seed, design
                )
                for spec_index, (_, prepared) in enumerate(pipelines)
            ]
            if len(tunings) > 1:
                best_spec_index = int(np.argmin([candidate.error for candidate in tunings]))
            tuning = tunings[best_spec_index]

        spec, (steps, prepared) = self.specs[best_spec_index], pipelines[best_spec_index]
        no_fold = np.full(len(rows), -1)
        data = get_data(prepared)
        [(folds, learnt)] = data.generate_folds(target, no_fold, 1, spec.algorithm)
        adjustment = None
        if design and not spec.algorithm.compares_genes:
            [(folds, adjustment)] = adjust_folds(folds, design.values)
        panel_tunings = [tuning.limit_genes(size) for size in self._panel_sizes if tuning]
        settings = [
            tuning.selected.setting if tuning else self._settings[best_spec_index][0],
            *(panel_tuning.selected.setting for panel_tuning in panel_tunings),
        ]

        cross_validate = functools.partial(
            self._cross_validate, best_spec_index, rows, target, patients[rows]
        )

        def build_trained(tuning: Tuning | None, fit: FittedRule) -> TrainedMethod:
            covariates = None
            if self.covariates and tuning and tuning.combination:
                fit, covariate_model = tuning.combination.combine_rule(fit, adjustment)
                covariates = TrainedCovariates(covariate_model, self.covariates)
            fit = dataclasses.replace(fit, genes=data.columns[fit.genes])
            threshold = tuning.threshold if tuning else spec.algorithm.threshold
            if spec.cutoff and tuning:
                threshold = spec.cutoff.select_threshold(folds.is_positive, tuning.scores)
            trained = TrainedMethod(
                spec,
                self.expression,
                prepared,
                rows,
                target,
                scale,
                steps,
                learnt,
                tuning,
                fit,
                threshold,
                patients[rows],
                cross_validate,
                covariates=covariates,
            )
            if tuning is None or get_sites(target) is None:
                return trained
            tuning = dataclasses.replace(tuning, fitted_scores=trained.predict(rows)[0])
            return dataclasses.replace(trained, tuning=tuning)

        fits = spec.algorithm.fit_settings(folds, settings)
        trained, *panels = map(build_trained, [tuning, *panel_tunings], fits, strict=True)
        return dataclasses.replace(
            trained, panels=dict(zip(self._panel_sizes, panels, strict=True))
        )

    def _cross_validate(
        self, spec_index: int, rows: Ints, target: Outcome, patients: Ints
    ) -> Tuning:
        data = TrainingData(self._prepare_matrix(spec_index, rows)[1], rows)
        seed = np.random.SeedSequence(0)  # a method with nothing to tune has one hash for all seeds
        with limit_native_threads():
            return self._tune_method(spec_index, data, target, patients, seed)

    def _tune_method(
        self,
        spec_index: int,
        data: TrainingData,
        target: Outcome,
        patients: Ints,
        seed: np.random.SeedSequence,
        design: CovariateDesign | None = None,
    ) -> Tuning:
        _, smallest_count = target.find_smallest_stratum(slice(None), patients)
        fold_count = min(smallest_count, *(spec.inner_folds for spec in self.specs))
        fold = assign_stratified_folds(
            target.get_strata(), fold_count, np.random.default_rng(seed), patients
        )
        algorithm, settings = self.specs[spec_index].algorithm, self._settings[spec_index]
        groups = (folds for folds, _ in data.generate_folds(target, fold, fold_count, algorithm))
        # A pair rule compares genes within a sample, which adjusting each gene would undo.
        if design and not algorithm.compares_genes:
            groups = (each for folds in groups for each, _ in adjust_folds(folds, design.values))
        parts = [(folds.tested, algorithm.score_held_out(folds, settings)) for folds in groups]
        width = min(part.shape[1] for _, part in parts)
        scores = np.empty((len(target), width))
        for held_out_rows, part in parts:
            scores[held_out_rows] = part[:, :width]
        calibrated, scores = algorithm.calibrate_path(settings[:width], scores, target)
        prior = self.specs[spec_index].prior
        combine = functools.partial(Combination, design, fold=fold, prior=prior) if design else None
        return Tuning(algorithm, target, calibrated, scores, fold_count, fold, combine)

    def _prepare_matrix(
        self, spec_index: int, rows: Ints | slice
    ) -> tuple[tuple[Step, ...], PreparedMatrix]:
        spec = self.specs[spec_index]
        steps = resolve_steps(
            spec.preprocess,
            self.expression.ranges,
            rows,
            order_only=spec.algorithm.votes_by_pairs,
        )
        if spec.preprocess == "auto" and self.expression.has_missing:
            steps += (Impute(),)
        keep_all = spec.algorithm.compares_genes  # its ranks run over every gene
        key = f"{steps!r} {keep_all}"  # methods with the same steps share one matrix
        if key not in self._prepared:
            self._prepared[key] = PreparedMatrix(self.expression, steps, keep_all=keep_all)
        return steps, self._prepared[key]

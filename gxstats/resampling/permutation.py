"""The permutation test of a whole method."""

import dataclasses
import itertools
import math
from dataclasses import dataclass

import numpy as np
lazy from matplotlib.axes import Axes

from gxstats.core import checks
from gxstats.core.errors import InputError
from gxstats.core.predictions import OutOfFoldPredictions
from gxstats.core.result import Estimate, Result
from gxstats.core.sample_metadata import SampleMetadata
from gxstats.core.split_plan import SplitPlan
from gxstats.core.survival_outcome import SurvivalOutcome
from gxstats.core.text import format_p_value, format_term
from gxstats.core.types import Floats, Ints, Label, Values
from gxstats.core.workers import annotate_errors, limit_native_threads, run_tasks
from gxstats.measures.measure import Measure
from gxstats.measures.optimism import compute_corrected_value
from gxstats.measures.registry import MEASURES
from gxstats.measures.tasks import get_task
from gxstats.plots.resampling import plot_null_distribution
from gxstats.resampling import loop
from gxstats.resampling.cohort import Cohort, build_cohort, resolve_positive_class
from gxstats.resampling.risk_groups import CrossValidatedCurves, HeldOutGroups, build_log_rank_row
from gxstats.resampling.schemes import Scheme, kfold
from gxstats.resampling.splitters import as_scheme
from gxstats.training.binding import bind_method
from gxstats.training.covariates import CovariateLearner
from gxstats.training.gene_columns import GeneSelector
from gxstats.training.learner import Learner

_TIE_TOLERANCE = 1e-10
# Larger strata mix patients of different risk; smaller ones leave too little to permute.
_MIN_RISK_STRATUM_SIZE = 5


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class PermutationTest(Result):
    """The result of :func:`permutation_test`.

    Attributes
    ----------
    null
        The measure under each permutation.
    methods_text
        What was done, for a methods section.
    """

    null: Floats
    seed: int
    methods_text: str
    curves: CrossValidatedCurves | None = None

    @property
    def p_value(self) -> float:
        return self.estimates[0].p_value

    def format_row_label(self, estimate: Estimate) -> str:
        is_measure = estimate is self.estimates[0]
        return super().format_row_label(estimate) if is_measure else "log-rank z of the risk groups"

    def risk_groups(self) -> CrossValidatedCurves:
        """For time to event, the cross-validated Kaplan-Meier curves, with their p-value."""
        if self.curves is None:
            raise InputError("Risk groups need a SurvivalOutcome, but this test is of classes.")
        return self.curves

    def plot(self, ax: Axes | None = None) -> Axes:
        """The values under permutation, with the observed one marked."""
        row = self.estimates[0]
        label = f"observed, p = {format_p_value(row.p_value)}"
        measure = MEASURES[row.term]
        return plot_null_distribution(
            ax, self.null, row.estimate, measure.label, measure.bounds, label
        )


def permutation_test(
    method: object,
    X: Values,
    y: Values,
    *,
    positive: Label | None = None,
    negative: Label | None = None,
    n_permutations: int = 999,
    measure: str | None = None,
    scheme: object = None,
    patient: Values = None,
    site: Values = None,
    genes: GeneSelector = None,
    covariates: Values = None,
    horizon: float | None = None,
    seed: int = 0,
    n_jobs: int = 1,
) -> PermutationTest:
    """Test whether a method does better than it would if the classes were unrelated to expression.

    The classes are shuffled, and the whole resampling, with selection and tuning, is run again.
    For time to event, each time moves with its event status, and a second row, ``log_rank``, tests
    the separation of the cross-validated risk groups; ``risk_groups()`` has their curves.

    Parameters
    ----------
    method, X, y, positive, negative, genes, horizon, seed, n_jobs
        As in :func:`resample`.
    n_permutations
        How many shuffles. The smallest possible p-value is ``1 / (n_permutations + 1)``.
    measure
        ``"auc"`` (the default), ``"balanced_error"`` or ``"error"``. For time to event,
        ``"concordance"`` (the default), ``"auc"`` or ``"brier"``.
    scheme
        One pass of 10-fold cross-validation by default. The observed value uses the same scheme
        as the shuffled ones, which makes the test exact.
    patient
        As in :func:`resample`. Classes are shuffled among whole patients. A patient with samples
        of both classes has them shuffled among those samples.
    site
        Classes are shuffled within sites, so that a site effect alone is not significant.
    covariates
        As in :func:`resample`. Classes are shuffled among patients whom the covariates alone give
        a similar risk, so the test is of what the genes add. It is exact if the covariates have
        a few combinations of five or more patients each, and otherwise approximate.

    Notes
    -----
    If :math:`b` of :math:`B` permutations do at least as well as the real classes, the one-sided
    p-value is :math:`(b + 1)/(B + 1)`; it is never 0. It says that there is signal, not that
    there is enough to be useful.

    Examples
    --------
    >>> import gxstats as gx
    >>> data = gx.datasets.simulate(15, 15, n_genes=100, effect=2)
    >>> X, y = data.expression, data.samples["class"]
    >>> gx.permutation_test("t+nmc", X, y, positive="case", n_permutations=19).p_value
    0.05
    """
    positive = resolve_positive_class([method], positive)
    cohort = build_cohort(
        X,
        y,
        positive=positive,
        negative=negative,
        patient=patient,
        site=site,
        genes=genes,
        covariates=covariates,
        horizon=horizon,
    )
    return permute_learner(
        bind_method(method, cohort.X, cohort.outcome, cohort.covariates),
        cohort,
        n_permutations=n_permutations,
        measure=measure,
        scheme=scheme,
        seed=seed,
        n_jobs=n_jobs,
    )


def permute_learner(
    learner: Learner,
    cohort: Cohort,
    *,
    n_permutations: int = 999,
    measure: str | None = None,
    scheme: object = None,
    seed: int = 0,
    n_jobs: int = 1,
) -> PermutationTest:
    """:func:`permutation_test` for aligned samples."""
    n_permutations = checks.check_resample_count("n_permutations", n_permutations)
    root_seed, metadata = loop.Seed(checks.check_integer("seed", seed)), cohort.metadata
    risks = None
    if cohort.covariates:
        covariate_model = loop.train_on_all(
            CovariateLearner(cohort.covariates), metadata, root_seed
        )
        risks, _ = covariate_model.predict(np.arange(metadata.n_samples))
    task = get_task(metadata.outcome)
    measure = task.discrimination.name if measure is None else measure
    context = _PermutationContext(
        learner,
        metadata,
        as_scheme(scheme, kfold(repeats=1)),
        task.get_measure(measure, lambda m: m.supports_permutation),
        Shuffler.from_metadata(metadata, risks),
        root_seed,
    )
    with limit_native_threads():
        observed, split_plan, groups = context.evaluate(metadata, root_seed)
    permutation_numbers = range(1, n_permutations + 1)
    null, null_log_ranks = np.transpose(
        run_tasks(
            _evaluate_permutation, context, permutation_numbers, n_jobs=n_jobs, label="Permutations"
        )
    )

    extreme_count = _count_extreme(context.measure.sign * null, context.measure.sign * observed)
    scope = f"among {metadata.unit_name}s" + (
        " of the same site" if metadata.sites is not None else ""
    )
    if cohort.covariates:
        scope += " with a similar risk by the covariates alone"
    if metadata.is_paired:
        scope += " (within the patient, for one who has both classes)"
    details = (*cohort.describe_samples(), f"{split_plan.description}; seed {root_seed.entropy}")
    rows = [_build_row(Estimate(measure, observed), extreme_count, null)]
    curves, subject, log_rank_text = None, "classes", ""
    if groups:
        statistic = groups.compute_log_rank()
        count = _count_extreme(null_log_ranks, statistic)
        rows.append(_build_row(build_log_rank_row(statistic), count, null_log_ranks))
        final = loop.train_on_all(learner, metadata, root_seed)
        curves = CrossValidatedCurves.from_groups(groups, final, details, rows[-1])
        subject, log_rank_text = "outcomes", f" {curves.methods_text}"
    return PermutationTest(
        title=f"Permutation test of {learner.name}",
        details=(
            *details,
            f"{extreme_count:,} of {n_permutations:,} permutations {scope} did at least as well; "
            f"their mean {format_term(measure)} was {null.mean():.3f}",
        ),
        estimates=rows,
        curves=curves,
        notes=(*cohort.notes, *(note for note in split_plan.notes if note.code != "no_interval")),
        null=null,
        seed=root_seed.entropy,
        methods_text=(
            f"The {subject} were permuted {n_permutations:,} times {scope}, and each time the "
            f"{format_term(measure)} of the whole method was estimated again by "
            f"{split_plan.description}. The p-value is one-sided and counts the real {subject} as "
            f"one of the permutations.{log_rank_text}"
        ),
    )


def _count_extreme(null: Floats, observed: float) -> int:
    return int(np.count_nonzero(null - observed >= -_TIE_TOLERANCE))


def _build_row(row: Estimate, extreme_count: int, null: Floats) -> Estimate:
    return dataclasses.replace(
        row,
        p_value=(extreme_count + 1) / (len(null) + 1),
        method="permutation, one-sided",
        extra={"n_permutations": len(null), "null_mean": float(null.mean())},
    )


@dataclass(frozen=True)
class Shuffler:
    """Exchanges classes between the slots of each block.

    A patient of one class is one slot, in the block of the patients seen at the same sites. Each
    sample of a patient with both classes is a slot, in a block for that patient and site.
    With ``risks``, the covariates' score of each sample, blocks are divided into strata of risk.
    """

    slot_of_sample: Ints
    first_sample: Ints
    block: Ints

    @classmethod
    def from_metadata(cls, metadata: SampleMetadata, risks: Floats | None = None) -> Shuffler:
        n, units = metadata.n_samples, metadata.units
        patient = units.patient[units.of_sample]
        site = np.zeros(n, dtype=np.intp) if metadata.sites is None else metadata.sites
        has_both = (np.bincount(units.patient) > 1)[patient]
        is_seen_at_site = np.zeros((metadata.n_patients, site.max() + 1), dtype=bool)
        is_seen_at_site[patient, site] = True
        site_set = np.unique(is_seen_at_site, axis=0, return_inverse=True)[1]

        block = np.where(has_both, n * (1 + patient) + site, site_set[patient])
        slot = np.where(has_both, n + np.arange(n), patient)
        _, first, slot = np.unique(slot, return_index=True, return_inverse=True)
        outcome, block = metadata.outcome, block[first]
        strata, varied = outcome.get_strata()[first], "of both classes"
        if isinstance(outcome, SurvivalOutcome):
            strata += 2 * outcome.follow_up.time_index[first]
            varied = "with different outcomes"
        if not _has_mixed_block(block, strata):
            raise InputError(
                f"No site has patients {varied}, so there is nothing to permute within "
                "sites: these data cannot tell the outcome from the sites."
            )
        if risks is not None:
            block = _stratify_by_risk(block, np.bincount(slot, risks) / np.bincount(slot))
            if not _has_mixed_block(block, strata):
                raise InputError(
                    "The covariates alone separate the classes, so there is nothing to permute "
                    "among patients of similar risk, and nothing for the genes to add."
                )
        return cls(slot, first, block)

    def shuffle(self, rng: np.random.Generator) -> Ints:
        """For each sample, the row whose outcome it takes."""
        random_order = np.lexsort((rng.random(len(self.block)), self.block))
        shuffled = np.empty_like(self.first_sample)
        shuffled[np.argsort(self.block, kind="stable")] = self.first_sample[random_order]
        return shuffled[self.slot_of_sample]


def _has_mixed_block(block: Ints, strata: Ints) -> bool:
    return np.unique([block, strata], axis=1).shape[1] > len(np.unique(block))


def _stratify_by_risk(block: Ints, risks: Floats) -> Ints:
    """Divide each block into runs of neighboring ``risks``. Equal risks share a stratum."""
    order = np.lexsort((risks, block))
    strata, start = np.zeros(len(block), dtype=np.intp), 0
    for index, (previous, current) in enumerate(itertools.pairwise(order), 1):
        is_full = index - start >= _MIN_RISK_STRATUM_SIZE and risks[current] > risks[previous]
        if is_full or block[current] != block[previous]:
            start = index
        strata[current] = start
    return strata


@dataclass(frozen=True)
class _PermutationContext:
    learner: Learner
    metadata: SampleMetadata
    scheme: Scheme
    measure: Measure
    shuffler: Shuffler
    seed: loop.Seed

    def evaluate(
        self, metadata: SampleMetadata, seed: loop.Seed
    ) -> tuple[float, SplitPlan, HeldOutGroups | None]:
        """The estimate that :func:`resample` gives for this outcome, and any risk groups."""
        split_plan = loop.generate_splits(self.scheme, [self.learner], metadata, seed)
        folds = [
            loop.run_split(self.learner, metadata, split, number, seed)
            for number, split in enumerate(split_plan.splits)
        ]
        task = get_task(metadata.outcome)
        predictions = OutOfFoldPredictions.from_folds(split_plan.splits, folds)
        out_of_fold = apparent = task.aggregate_predictions(predictions, metadata)
        if split_plan.correction:
            final = loop.train_on_all(self.learner, metadata, seed)
            apparent = task.aggregate_predictions(
                loop.predict_training_samples(final, metadata), metadata
            )
        value = compute_corrected_value(self.measure, split_plan.correction, out_of_fold, apparent)
        if math.isnan(value):
            raise InputError(
                f"The {self.measure.label} is undefined under {split_plan.description}, because no "
                f"test set holds {metadata.outcome.pair_requirement}. Use gx.kfold(), or another "
                "measure."
            )
        if isinstance(metadata.outcome, SurvivalOutcome):
            return value, split_plan, HeldOutGroups.from_predictions(predictions, metadata)
        return value, split_plan, None


def _evaluate_permutation(context: _PermutationContext, number: int) -> tuple[float, float]:
    """The measure and the log-rank statistic, which is NaN for classes."""
    seed = context.seed.spawn_child(loop.PERMUTATIONS, number)
    rows = context.shuffler.shuffle(seed.create_generator())
    outcome = context.metadata.outcome.permute_rows(rows)
    if isinstance(outcome, SurvivalOutcome) and not context.measure.needs_horizon:
        outcome = outcome.with_horizon(None)  # calibrating the risks would be most of the work
    with annotate_errors(f"permutation {number}"):
        value, _, groups = context.evaluate(
            dataclasses.replace(context.metadata, outcome=outcome), seed
        )
    return value, groups.compute_log_rank() if groups else math.nan

"""Resampled performance of one method."""

import dataclasses
import math

import numpy as np

from gxstats.core import checks
from gxstats.core.errors import InputError
from gxstats.core.notes import Note, deduplicate_notes
from gxstats.core.predictions import OutOfFoldPredictions
from gxstats.core.result import Estimate
from gxstats.core.split_plan import SplitPlan
from gxstats.core.text import format_count
from gxstats.core.types import Label, Values
from gxstats.measures import intervals
from gxstats.measures.measure import Measure
from gxstats.measures.optimism import compute_corrected_value
from gxstats.measures.registry import CALL_RATE
from gxstats.measures.summary import PredictionSummary
from gxstats.measures.tasks import get_task
from gxstats.resampling.cohort import Cohort, build_cohort, resolve_positive_class
from gxstats.resampling.loop import (
    Seed,
    generate_splits,
    predict_training_samples,
    run_splits,
    train_on_all,
)
from gxstats.resampling.results import Resampling
from gxstats.resampling.schemes import kfold
from gxstats.resampling.splitters import as_scheme
from gxstats.resampling.survival_results import SurvivalResampling
from gxstats.training.binding import bind_method
from gxstats.training.gene_columns import GeneSelector
from gxstats.training.learner import Learner, TrainedLearner

_RESULT_TYPES = {"binary": Resampling, "survival": SurvivalResampling}


def resample(
    method: object,
    X: Values,
    y: Values,
    *,
    positive: Label | None = None,
    negative: Label | None = None,
    scheme: object = None,
    patient: Values = None,
    site: Values = None,
    genes: GeneSelector = None,
    covariates: Values = None,
    horizon: float | None = None,
    interval: str = "arcsine",
    conf_level: float = 0.95,
    seed: int = 0,
    n_jobs: int = 1,
) -> Resampling:
    """Estimate how well a method, trained on all of these samples, will do on new patients.

    The whole method (preprocessing, gene selection, tuning, cut-off) is trained afresh on each
    training set and judged on the patients held out of it.

    Parameters
    ----------
    method
        A name, a :func:`method`, any scikit-learn classifier, or None for the default. Given a
        list, the best of it is chosen inside each training set, and the estimate is that of the
        whole procedure.
    X, y
        Expression, with samples in rows, and each sample's class or a :class:`SurvivalOutcome`.
        Pandas inputs are matched by id.
    positive, negative
        The classes. ``positive`` may be left out only for 0/1 and boolean outcomes.
    scheme
        :func:`kfold` (the default: 10 folds, 10 repeats), :func:`holdout`, :func:`monte_carlo`,
        :func:`leave_one_out`, :func:`bootstrap`, :func:`leave_one_site_out`, or a scikit-learn
        splitter.
    patient
        Each sample's patient. A patient's samples stay on one side of every inner and outer
        split, and share the weight of one observation. By default patients are inferred, with a
        note: from TCGA barcodes, from near-identical profiles, and from a patient column of the
        table that :func:`read_samples` read ``y`` from. False treats all samples as independent.
    site
        Each sample's site or batch. For time to event, sites are strata: models are trained, and
        patients compared, within them.
    genes
        The gene columns of ``X``: names, ranges such as ``"A1BG:ZZZ3"`` or patterns such as
        ``"ENSG*"``. By default all columns; a clinical column or the outcome among them is an
        error.
    covariates
        Clinical columns (a DataFrame or a Series) that enter the score beside the genes. They are
        encoded in each training set, and are never normalised or dropped. Genes are ranked by what
        they add to them. A sample that lacks one is left out, with a note. Only gxstats methods
        take covariates.
    horizon
        For time to event, the time at which the AUC and the Brier score are estimated.
    interval
        ``"arcsine"``, also named ``"score"``, is the one whose coverage was simulated. For
        comparison with other work there are ``"corrected_t"`` (Nadeau and Bengio's), ``"ledell"``
        (for the AUC, as in R's ``cvAUC::ci.cvAUC``) and ``"quantile"`` (of the splits' values).
    conf_level
        The level of the intervals.
    seed, n_jobs
        The same seed gives the same numbers with any number of workers; -1 uses every core.

    Returns
    -------
    Resampling
        AUC, balanced error, error, sensitivity, specificity, predictive values, MCC and call
        rate, each beside its apparent value; and tables by fold, sample and gene. For time to
        event: ``concordance`` (Harrell's) and, with a ``horizon``, ``auc`` and ``brier``.

    Notes
    -----
    The AUC is the mean of the folds' AUCs; scores of different models are never pooled. The other
    measures average each patient's held-out calls first. A no-call counts as an error.

    The default interval is normal on Anscombe's arcsine scale. Its variance is that of an
    independent test set of the same patients, times :math:`(2K - 1)/(K - 1)` for :math:`K` folds,
    and times up to 1.5 for models of few genes. The better limit has a further factor of 1.5.
    Repeats add no patients, and so do not increase ``n_effective``.

    Examples
    --------
    >>> import gxstats as gx
    >>> data = gx.datasets.simulate(30, 30, n_genes=200, effect=1.5)
    >>> result = gx.resample("t+nmc", data.expression, data.samples["class"], positive="case")
    >>> result["auc"].conf_low > 0.7
    True
    """
    cohort = build_cohort(
        X,
        y,
        positive=resolve_positive_class([method], positive),
        negative=negative,
        patient=patient,
        site=site,
        genes=genes,
        covariates=covariates,
        horizon=horizon,
    )
    return resample_learner(
        bind_method(method, cohort.X, cohort.outcome, cohort.covariates),
        cohort,
        scheme=scheme,
        interval=interval,
        conf_level=conf_level,
        seed=seed,
        n_jobs=n_jobs,
    )


def resample_learner(
    learner: Learner,
    cohort: Cohort,
    *,
    scheme: object = None,
    interval: str = "arcsine",
    conf_level: float = 0.95,
    seed: int = 0,
    n_jobs: int = 1,
    final: TrainedLearner | None = None,
) -> Resampling:
    """:func:`resample` for aligned samples. ``final`` is the fit to all of them, if it exists."""
    checks.check_choice("interval", interval, intervals.INTERVAL_METHODS)
    conf_level, root_seed = (
        checks.check_fraction("conf_level", conf_level),
        Seed(checks.check_integer("seed", seed)),
    )
    metadata = cohort.metadata
    split_plan = generate_splits(as_scheme(scheme, kfold()), [learner], metadata, root_seed)
    if interval not in intervals.DEFAULT_METHODS and len(split_plan.splits) < 2:
        raise InputError(f"interval={interval!r} needs several splits; a hold-out has one.")
    (predictions,) = run_splits(
        [learner], metadata, split_plan.splits, root_seed, n_jobs=n_jobs, label="Resampling"
    )
    final = train_on_all(learner, metadata, root_seed) if final is None else final
    return build_resampling_result(
        learner.name, cohort, split_plan, predictions, final, interval, conf_level, root_seed
    )


def build_resampling_result(
    name: str,
    cohort: Cohort,
    split_plan: SplitPlan,
    predictions: OutOfFoldPredictions,
    final: TrainedLearner,
    interval: str,
    conf_level: float,
    seed: Seed,
) -> Resampling:
    metadata, selection_inflation = (
        cohort.metadata,
        intervals.compute_selection_inflation(predictions, cohort.X.shape[1]),
    )
    split_plan = dataclasses.replace(split_plan, selection_inflation=selection_inflation)
    task = get_task(metadata.outcome)
    summary = task.aggregate_predictions(predictions, metadata)
    apparent = task.aggregate_predictions(predict_training_samples(final, metadata), metadata)
    rows = {}
    for measure in task.measures + (task.no_call_measures if summary.has_no_calls else ()):
        value = compute_corrected_value(measure, split_plan.correction, summary, apparent)
        row = intervals.estimate_interval(measure, value, summary, split_plan, interval, conf_level)
        rows[measure] = row.with_extra(apparent=measure.compute_value(apparent))
    return _RESULT_TYPES[task.kind](
        title=f"Resampled performance of {name}",
        details=(*cohort.describe_samples(), f"{split_plan.description}; seed {seed.entropy}"),
        estimates=list(rows.values()),
        notes=deduplicate_notes(
            cohort.notes,
            split_plan.notes,
            intervals.get_interval_notes(interval),
            *(_create_ranking_notes(summary, measure) for measure in rows if measure.uses_pairs),
            _create_call_notes(summary, rows),
        ),
        name=name,
        seed=seed.entropy,
        final=final,
        conf_level=conf_level,
        sample_ids=cohort.ids,
        gene_ids=cohort.X.columns,
        metadata=metadata,
        split_plan=split_plan,
        out_of_fold=predictions,
        prediction_summary=summary,
    )


def _create_ranking_notes(summary: PredictionSummary, measure: Measure) -> list[Note]:
    n_defined = int(np.count_nonzero(~np.isnan(measure.compute_split_values(summary))))
    n_undefined = summary.predictions.n_splits - n_defined
    requirement = summary.metadata.outcome.pair_requirement
    if measure.needs_horizon:
        requirement += ", of whom only one has the event by the horizon"
    if not n_defined:
        message = (
            f"The {measure.label} is not estimable, because no test set holds {requirement}, and "
            "pooling the scores of different models would bias it. Stratified folds (gx.kfold) "
            "give one."
        )
        return [Note("undefined_estimate", message)]
    message = (
        f"The {measure.label} is the mean over {format_count(n_defined, 'split')}: in the other "
        f"{n_undefined:,}, the test set does not hold {requirement}."
    )
    return [Note("folds_without_auc", message)] if n_undefined else []


def _create_call_notes(summary: PredictionSummary, rows: dict[Measure, Estimate]) -> list[Note]:
    notes = []
    if summary.has_no_calls:
        message = (
            f"{1 - rows[CALL_RATE].estimate:.1%} of the held-out samples had no call. They count "
            "as errors, except in the predictive values, the MCC and the balanced error of calls."
        )
        notes.append(Note("no_calls", message))
    if undefined := [m.label for m in rows if m.uses_calls and math.isnan(rows[m].estimate)]:
        message = (
            f"Undefined, because a class was never held out or never called: "
            f"{', '.join(undefined)}."
        )
        notes.append(Note("undefined_estimate", message))
    return notes

"""Learning curves: would more patients help, and how many are needed?"""

from collections.abc import Mapping, Sequence
from typing import Any

from gxstats.core import checks
from gxstats.core.predictions import OutOfFoldPredictions
from gxstats.core.types import Label, Values
from gxstats.design.forecast import LearningTrace
from gxstats.design.learning_results import LearningCurve, LearningCurves
from gxstats.design.subsamples import draw_subsamples
from gxstats.measures.tasks import get_task
from gxstats.resampling import loop
from gxstats.resampling.cohort import Cohort, build_cohort, resolve_positive_class
from gxstats.resampling.comparison import label_methods
from gxstats.training.binding import bind_method
from gxstats.training.gene_columns import GeneSelector
from gxstats.training.learner import Learner


def learning_curve(
    method: object,
    X: Values,
    y: Values,
    *,
    positive: Label | None = None,
    negative: Label | None = None,
    measure: str | None = None,
    sizes: int | Sequence[int] = 8,
    subsamples: int = 30,
    patient: Values = None,
    site: Values = None,
    genes: GeneSelector = None,
    covariates: Values = None,
    horizon: float | None = None,
    conf_level: float = 0.95,
    seed: int = 0,
    n_jobs: int = 1,
) -> Any:
    """Estimate performance against the number of training patients, and forecast it.

    Parameters
    ----------
    method
        As in :func:`resample`. A dictionary of methods by label gives a curve for each, on the
        same subsamples and on one plot.
    X, y, positive, negative, patient, site, genes, covariates, horizon, conf_level, seed, n_jobs
        As in :func:`resample`. Sizes count patients, with the classes or events in their present
        shares.
    measure
        The measure that is printed and plotted: any term of :func:`resample`; by default the AUC,
        or the concordance for time to event. The result can forecast the others without refitting.
    sizes
        How many training sizes, evenly spaced up to 90% of the patients; or a list of them.
    subsamples
        How many stratified training sets of each size. Each is tested on all other patients.

    Returns
    -------
    LearningCurve
        The forecast at the present size and at twice it, the gain from doubling and the plateau;
        with ``predict(n)``, ``required_n(auc=...)`` and ``plot()``.

    Notes
    -----
    The whole method is refitted on each subsample. The loss (the error, or one minus a measure
    that should be high) is fitted by weighted least squares as :math:`a + b n^{-c}`, with
    :math:`a, b \\ge 0` and :math:`0.1 \\le c \\le 2`.

    The band is for the mean performance of models trained on ``n`` new patients. It has three
    variance components: the interval of :func:`resample`, without its factor for models of few
    genes; the change from the largest size, from a bootstrap of the patients' held-out losses; and
    a term for the true curve not being a power law, which was calibrated by simulation and grows
    with the extrapolation.

    Where that default measure does not significantly exceed 0.5 at the largest size, the status is
    ``"no signal"``, and the gain, the plateau and any required size are undefined. Where the gain
    from doubling is below 0.005, it is ``"flat"``, and no size beyond the present one is given.

    Examples
    --------
    >>> import gxstats as gx
    >>> data = gx.datasets.simulate(30, 30, n_genes=200, effect=0)
    >>> curve = gx.learning_curve("t+nmc", data.expression, data.samples["class"], positive="case")
    >>> curve.required_n(auc=0.8).status
    'no signal'
    """
    is_mapping = isinstance(method, Mapping)
    methods = label_methods(method) if isinstance(method, Mapping) else {"": method}
    positive = resolve_positive_class(list(methods.values()), positive)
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
    learners = {
        label: bind_method(each, cohort.X, cohort.outcome, cohort.covariates)
        for label, each in methods.items()
    }
    curves = _compute_curves(learners, cohort, measure, sizes, subsamples, conf_level, seed, n_jobs)
    if not is_mapping:
        return curves[0]
    return LearningCurves.from_curves(dict(zip(methods, curves, strict=True)))


def compute_learning_curve(
    learner: Learner,
    cohort: Cohort,
    *,
    measure: str | None = None,
    sizes: int | Sequence[int] = 8,
    subsamples: int = 30,
    conf_level: float = 0.95,
    seed: int = 0,
    n_jobs: int = 1,
) -> LearningCurve:
    """:func:`learning_curve` for aligned samples."""
    return _compute_curves(
        {"": learner}, cohort, measure, sizes, subsamples, conf_level, seed, n_jobs
    )[0]


def _compute_curves(
    learners: Mapping[str, Learner],
    cohort: Cohort,
    measure: str | None,
    sizes: int | Sequence[int],
    subsamples: int,
    conf_level: float,
    seed: int,
    n_jobs: int,
) -> list[LearningCurve]:
    task = get_task(cohort.metadata.outcome)
    selected_measure = task.discrimination if measure is None else task.get_measure(measure)
    conf_level = checks.check_fraction("conf_level", conf_level)
    root_seed, metadata = loop.Seed(checks.check_integer("seed", seed)), cohort.metadata
    min_per_class = max(learner.min_per_class for learner in learners.values())
    rng = root_seed.spawn_child(loop.SPLITS).create_generator()
    with metadata.explain_split_errors():
        subsample_plan = draw_subsamples(metadata, min_per_class, sizes, subsamples, rng)
    predictions_by_learner = loop.run_splits(
        list(learners.values()),
        metadata,
        subsample_plan.splits,
        root_seed,
        n_jobs=n_jobs,
        label="Learning curve",
    )

    def build_trace(predictions: OutOfFoldPredictions) -> LearningTrace:
        size_index = predictions.split // subsample_plan.per_size
        summaries = [
            task.aggregate_predictions(predictions.select_rows(size_index == i), metadata)
            for i in range(len(subsample_plan.sizes))
        ]
        return LearningTrace(
            metadata, subsample_plan.sizes, subsample_plan.per_size, summaries, root_seed
        )

    return [
        LearningCurve.from_trace(
            label or learner.name, build_trace(predictions), selected_measure, conf_level, cohort
        )
        for (label, learner), predictions in zip(
            learners.items(), predictions_by_learner, strict=True
        )
    ]

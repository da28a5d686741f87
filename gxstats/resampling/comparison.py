"""Several methods on the same splits, and their paired differences."""

import dataclasses
import itertools
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from gxstats.core import checks
from gxstats.core.errors import InputError, format_truncated_list
from gxstats.core.notes import Note, deduplicate_notes
from gxstats.core.result import Estimate, Result, build_tidy_frame
from gxstats.core.split_plan import SplitPlan
from gxstats.core.survival_outcome import SurvivalOutcome
from gxstats.core.text import format_p_value, format_term
from gxstats.core.types import Bools, Floats, Label, Values
from gxstats.measures.arcsine import ARCSINE
from gxstats.measures.measure import Measure
from gxstats.measures.registry import MEASURES
from gxstats.measures.tasks import get_task
from gxstats.plots.resampling import plot_methods
from gxstats.resampling import loop
from gxstats.resampling.cohort import Cohort, build_cohort, resolve_positive_class
from gxstats.resampling.differences import compute_fold_error, estimate_paired_difference
from gxstats.resampling.estimate import build_resampling_result
from gxstats.resampling.results import Resampling
from gxstats.resampling.schemes import kfold
from gxstats.resampling.splitters import as_scheme
from gxstats.stats.multiplicity import adjust_p
from gxstats.training.binding import bind_method, get_method_name
from gxstats.training.gene_columns import GeneSelector
from gxstats.training.learner import Learner

_SELECTION_BIAS_NOTE = Note(
    "best_of_several",
    "The best of several estimates is optimistically biased by its selection. For an unbiased "
    "estimate, give the whole list to gx.resample or gx.develop, which choose inside each fold.",
)
_NO_VARIANCE_NOTE = Note(
    "undefined_estimate",
    "Where a difference is the same in every fold, its variance cannot be estimated, so it has "
    "no interval and no p-value.",
)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class MethodComparison(Result):
    """The result of :func:`compare_methods`: a row for each method, then their differences.

    Attributes
    ----------
    best
        The method with the best estimate; of tied ones, the first.
    reference
        The method that the differences are taken from.
    results
        Each method's :func:`resample` result.
    methods_text
        What was done, for a methods section.
    """

    measure: str
    best: str
    reference: str
    results: Mapping[str, Resampling]
    pairs: tuple[Estimate, ...]
    methods_text: str

    def format_row_label(self, estimate: Estimate) -> str:
        name = estimate.extra["name"]
        if estimate.term != self.measure:
            return f"{name} minus {self.reference}"
        return f"{name} *" if estimate.extra["similar_to_best"] else name

    def display(self, digits: int = 4, most: int | None = None) -> pd.DataFrame:
        table = super().display(digits, most).drop(columns="statistic", errors="ignore")
        if "p-value" in table:
            adjusted = [row.extra["p_adjusted"] for row in self.estimates[:most]]
            cells = ["" if math.isnan(p) else format_p_value(p) for p in adjusted]
            table.insert(list(table).index("p-value") + 1, "adjusted", cells)
        return table

    def table(self) -> pd.DataFrame:
        """A row for each method, best first, with its difference from the reference."""
        rows = self.tidy().set_index("name")
        is_method, limits = rows["term"] == self.measure, ["conf_low", "conf_high"]
        method_rows = rows.loc[is_method, ["estimate", *limits, "fold_se", "similar_to_best"]]
        differences = rows.loc[~is_method, ["estimate", *limits, "p_value", "p_adjusted"]]
        names = ["difference", "difference_low", "difference_high", "p_value", "p_adjusted"]
        return method_rows.astype({"similar_to_best": bool}).join(
            differences.set_axis(names, axis=1)
        )

    def differences(self) -> pd.DataFrame:
        """Every pair of methods: ``name`` minus ``versus``."""
        return build_tidy_frame(self.pairs)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Each estimate with its interval, and the range that Lai's rule calls similar."""
        rows = self.estimates[: len(self.results)]
        best = rows[0].estimate
        similar_range = best, best - MEASURES[self.measure].sign * rows[0].extra["fold_se"]
        labels = [self.format_row_label(row) for row in rows]
        return plot_methods(ax, labels, rows, similar_range, format_term(self.measure))


def compare_methods(
    methods: Sequence[object] | Mapping[str, object],
    X: Values,
    y: Values,
    *,
    positive: Label | None = None,
    negative: Label | None = None,
    measure: str | None = None,
    reference: str | None = None,
    scheme: object = None,
    patient: Values = None,
    site: Values = None,
    genes: GeneSelector = None,
    covariates: Values = None,
    horizon: float | None = None,
    conf_level: float = 0.95,
    seed: int = 0,
    n_jobs: int = 1,
) -> MethodComparison:
    """Resample several methods on the same splits, and test their paired differences.

    Parameters
    ----------
    methods
        A list of methods, or a dictionary of them by label.
    X, y, positive, negative, scheme, patient, site, genes, covariates, horizon
        As in :func:`resample`.
    conf_level, seed, n_jobs
        As in :func:`resample`.
    measure
        ``"balanced_error"`` (the default), ``"error"``, ``"auc"``, ``"sensitivity"`` or
        ``"specificity"``. For time to event, ``"concordance"`` (the default), ``"auc"`` or
        ``"brier"``.
    reference
        The label of the method that the others are compared with; by default, the best.

    Notes
    -----
    Folds share training samples, so their differences are not independent. Over :math:`J` splits
    with standard deviation :math:`s`, the standard error is Nadeau and Bengio's,
    :math:`s \\sqrt{1/K + n_{test}/n_{train}}`, where :math:`K` is the number of splits in one
    pass over the samples: repeats do not reduce it. For a hold-out or leave-one-out, the paired
    differences are those of patients. ``p_adjusted`` is Holm's adjustment over the comparisons
    with a stated reference, or else over all pairs, since the best was selected from the data.

    A star marks Lai's rule of thumb: a method is similar to the best if it lies within one
    standard error over folds of it. That is a much weaker test than the corrected one.

    Examples
    --------
    >>> import gxstats as gx
    >>> data = gx.datasets.simulate(30, 30, n_genes=200)
    >>> X, y = data.expression, data.samples["class"]
    >>> methods = {"one gene": gx.method("t+nmc", n_genes=1), "tuned": "t+nmc"}
    >>> gx.compare_methods(methods, X, y, positive="case").best
    'tuned'
    """
    by_label = label_methods(methods, y)
    positive = resolve_positive_class(list(by_label.values()), positive)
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
    return compare_learners(
        {
            label: bind_method(method, cohort.X, cohort.outcome, cohort.covariates)
            for label, method in by_label.items()
        },
        cohort,
        measure=measure,
        reference=reference,
        scheme=scheme,
        conf_level=conf_level,
        seed=seed,
        n_jobs=n_jobs,
    )


def label_methods(
    methods: Sequence[object] | Mapping[str, object], y: Values = None
) -> dict[str, object]:
    """Two or more methods by label. In a list, those of the same name are numbered."""
    if not isinstance(methods, Mapping | list | tuple) or len(methods) < 2:
        raise InputError("Give at least two methods, as a list or as a dictionary by label.")
    if isinstance(methods, Mapping):
        labels, methods = [str(label) for label in methods], list(methods.values())
    else:
        outcome = y if isinstance(y, SurvivalOutcome) else None
        labels = [get_method_name(method, outcome) for method in methods]
    label_counts = Counter(labels)
    return {
        f"{label} ({number})" if label_counts[label] > 1 else label: method
        for number, (label, method) in enumerate(zip(labels, methods, strict=True), 1)
    }


def compare_learners(
    learners: Mapping[str, Learner],
    cohort: Cohort,
    *,
    measure: str | None = None,
    reference: str | None = None,
    scheme: object = None,
    conf_level: float = 0.95,
    seed: int = 0,
    n_jobs: int = 1,
) -> MethodComparison:
    """:func:`compare_methods` for aligned samples."""
    task = get_task(cohort.outcome)
    measure = task.comparison_measure.name if measure is None else measure
    selected_measure = task.get_measure(measure, lambda m: m.supports_comparison)
    if reference is not None:
        checks.check_choice("reference", reference, learners)
    conf_level = checks.check_fraction("conf_level", conf_level)
    root_seed, metadata, learner_list = (
        loop.Seed(checks.check_integer("seed", seed)),
        cohort.metadata,
        [*learners.values()],
    )
    split_plan = loop.generate_splits(as_scheme(scheme, kfold()), learner_list, metadata, root_seed)
    task.check_is_estimable(selected_measure, split_plan, metadata)
    predictions_by_learner = loop.run_splits(
        learner_list, metadata, split_plan.splits, root_seed, n_jobs=n_jobs, label="Comparing"
    )
    results = {}
    for (label, learner), predictions in zip(learners.items(), predictions_by_learner, strict=True):
        final = loop.train_on_all(learner, metadata, root_seed)
        results[label] = build_resampling_result(
            label, cohort, split_plan, predictions, final, ARCSINE, conf_level, root_seed
        )
    return _build_comparison(results, cohort, split_plan, selected_measure, reference)


def mark_similar_to_best(errors: Floats, fold_errors: Floats) -> Bools:
    """Lai's rule: an error below the least error plus that method's deviation is similar to it."""
    best = np.argmin(errors)
    return (errors < errors[best] + fold_errors[best]) | (errors == errors[best])


def _build_comparison(
    results: dict[str, Resampling],
    cohort: Cohort,
    split_plan: SplitPlan,
    measure: Measure,
    stated_reference: str | None,
) -> MethodComparison:
    losses = {label: -measure.sign * r[measure.name].estimate for label, r in results.items()}
    if undefined := [label for label, loss in losses.items() if math.isnan(loss)]:
        raise InputError(
            f"These splits leave the {measure.name} of {format_truncated_list(undefined)} "
            "undefined."
        )
    ranked = sorted(results, key=losses.__getitem__)
    reference = ranked[0] if stated_reference is None else stated_reference

    fold_errors = np.array([compute_fold_error(results[label], measure) for label in ranked])
    similar = mark_similar_to_best(np.array([losses[label] for label in ranked]), fold_errors)
    method_rows = [
        dataclasses.replace(
            results[label][measure.name],
            extra=_build_extra_columns(label, fold_se=error, similar_to_best=bool(is_similar)),
        )
        for label, error, is_similar in zip(ranked, fold_errors, similar, strict=True)
    ]
    order = [reference, *(label for label in ranked if label != reference)]
    pairs = _estimate_pairwise_differences(results, order, measure)
    if stated_reference is not None:
        pairs[: len(order) - 1] = _add_adjusted_p_values(pairs[: len(order) - 1])
    versus_reference = pairs[: len(order) - 1]

    first = results[reference]
    lacks_variance = any(math.isnan(row.p_value) for row in versus_reference)
    return MethodComparison(
        title=f"Comparison of {len(results)} methods by {measure.label}",
        details=(*first.details, "* similar to the best by Lai's one-deviation rule"),
        estimates=method_rows + versus_reference,
        notes=deduplicate_notes(
            cohort.notes,
            split_plan.notes,
            _collect_method_notes(results, {*cohort.notes, *split_plan.notes}),
            [_SELECTION_BIAS_NOTE],
            [_NO_VARIANCE_NOTE] if lacks_variance else [],
        ),
        measure=measure.name,
        best=ranked[0],
        reference=reference,
        results=results,
        pairs=tuple(pairs),
        methods_text=(
            f"{len(results)} methods were compared by {measure.label} on the same splits, "
            f"from {split_plan.description}. Paired differences have {pairs[0].method} intervals, "
            "and their p-values were adjusted by Holm's method."
        ),
    )


def _build_extra_columns(name: str, **values: object) -> dict[str, object]:
    defaults = {
        "versus": None,
        "fold_se": math.nan,
        "similar_to_best": None,
        "p_adjusted": math.nan,
    }
    return {"name": name, **defaults, **values}


def _estimate_pairwise_differences(
    results: dict[str, Resampling], order: list[str], measure: Measure
) -> list[Estimate]:
    return _add_adjusted_p_values(
        [
            estimate_paired_difference(results[name], results[versus], measure).with_extra(
                **_build_extra_columns(name, versus=versus)
            )
            for versus, name in itertools.combinations(order, 2)
        ]
    )


def _add_adjusted_p_values(rows: list[Estimate]) -> list[Estimate]:
    adjusted = adjust_p(np.array([row.p_value for row in rows]), "holm")
    return [row.with_extra(p_adjusted=float(p)) for row, p in zip(rows, adjusted, strict=True)]


def _collect_method_notes(results: dict[str, Resampling], shared_notes: set[Note]) -> list[Note]:
    return [
        Note(note.code, f"{label}: {note.message}")
        for label, result in results.items()
        for note in result.notes
        if note not in shared_notes and note.code == "no_calls"
    ]

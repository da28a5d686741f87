"""Covariates only, genes only and both, on the same splits: do the genes add to the covariates?"""

import dataclasses
import math
from collections.abc import Mapping
from dataclasses import dataclass

from gxstats.core.result import Estimate, Result
from gxstats.core.text import format_number, format_percent
from gxstats.measures.arcsine import ARCSINE
from gxstats.measures.registry import MEASURES
from gxstats.measures.tasks import get_task
from gxstats.resampling import loop
from gxstats.resampling.cohort import Cohort
from gxstats.resampling.differences import estimate_paired_difference
from gxstats.resampling.estimate import build_resampling_result
from gxstats.resampling.results import Resampling
from gxstats.training.learner import Learner

COVARIATES_ONLY, GENES_ONLY, BOTH = "covariates only", "genes only", "both"
_COVARIATE_MODELS = {"binary": "Firth's logistic regression", "survival": "Cox regression"}
_MEASURE_COUNT = 2


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class CovariateComparison(Result):
    """The rows are each model's estimates, then the paired differences of ``"both"`` from the rest.

    Attributes
    ----------
    results
        The result of :func:`resample` for ``"covariates only"``, ``"genes only"`` and ``"both"``.
    added_value
        The difference in ``measure`` of ``"both"`` from ``"covariates only"``.
    """

    results: Mapping[str, Resampling]
    measure: str
    added_value: Estimate
    methods_text: str

    @property
    def has_added_value(self) -> bool:
        """Whether the whole interval of ``added_value`` favors the model with genes."""
        sign, row = MEASURES[self.measure].sign, self.added_value
        return bool(sign * row.conf_low > 0 and sign * row.conf_high > 0)

    @property
    def verdict(self) -> str:
        if self.has_added_value:
            return "The genes add to the covariates"
        return "The genes are not shown to add to the covariates"

    def format_evidence(self) -> str:
        without, both = (self.results[name][self.measure] for name in (COVARIATES_ONLY, BOTH))
        row, interval = self.added_value, "no interval"
        if not math.isnan(row.conf_low):
            interval = (
                f"{format_percent(row.conf_level)} CI {row.conf_low:z.3f} to {row.conf_high:z.3f}"
            )
        return (
            f"On the same held-out samples, the {MEASURES[self.measure].label} is "
            f"{format_number(without.estimate, 3)} with the covariates alone and "
            f"{format_number(both.estimate, 3)} with the genes as well, a difference of "
            f"{row.estimate:z.3f} ({interval})."
        )

    def format_row_label(self, estimate: Estimate) -> str:
        name, versus = estimate.extra["name"], estimate.extra["versus"]
        label = MEASURES[estimate.term.removesuffix("_difference")].label
        return f"{label}: {name} minus {versus}" if versus else f"{label}: {name}"


def compare_with_covariates(
    both: Resampling, covariates_only: Learner, genes_only: Learner, cohort: Cohort, n_jobs: int
) -> CovariateComparison:
    """Resample the two reduced models on the splits of ``both``."""
    metadata, seed, split_plan = cohort.metadata, loop.Seed(both.seed), both.split_plan
    learners = {COVARIATES_ONLY: covariates_only, GENES_ONLY: genes_only}
    predictions = loop.run_splits(
        [*learners.values()], metadata, split_plan.splits, seed, n_jobs=n_jobs, label="Added value"
    )
    results = {}
    for (name, learner), out_of_fold in zip(learners.items(), predictions, strict=True):
        final = loop.train_on_all(learner, metadata, seed)
        results[name] = build_resampling_result(
            name, cohort, split_plan, out_of_fold, final, ARCSINE, both.conf_level, seed
        )
    results[BOTH] = both

    # The first defined measure decides: leave-one-out, for example, has no AUC.
    measures = [
        measure
        for measure in get_task(metadata.outcome).measures
        if measure.supports_comparison and not math.isnan(both[measure.name].estimate)
    ][:_MEASURE_COUNT]
    rows = [
        dataclasses.replace(result[measure.name], extra={"name": name, "versus": None})
        for measure in measures
        for name, result in results.items()
    ]
    differences = [
        estimate_paired_difference(both, results[name], measure).with_extra(name=BOTH, versus=name)
        for measure in measures
        for name in learners
    ]
    return CovariateComparison(
        title="Covariates only, genes only and both",
        details=both.details,
        estimates=rows + differences,
        results=results,
        measure=measures[0].name,
        added_value=differences[0],
        methods_text=(
            f"The covariates alone (by {_COVARIATE_MODELS[metadata.outcome.kind]}), the genes "
            "alone and both together were assessed on the same splits. The genes were taken to "
            f"add to the covariates if the {differences[0].method} interval of the paired "
            f"difference in {measures[0].label} lay wholly in their favour."
        ),
    )

"""The result of resampling one method: estimates, tables and plots."""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from gxstats.core import checks, text
from gxstats.core.aggregation import compute_group_means
from gxstats.core.errors import InputError
from gxstats.core.notes import Note
from gxstats.core.predictions import OutOfFoldPredictions
from gxstats.core.result import Estimate, Result
from gxstats.core.sample_metadata import SampleMetadata
from gxstats.core.split_plan import SplitPlan
from gxstats.core.types import NO_CALL, Ints
from gxstats.measures.arcsine import ARCSINE, BETTER_LIMIT_INFLATION
from gxstats.measures.registry import MEASURES
from gxstats.measures.summary import PredictionSummary
from gxstats.measures.tasks import TaskSpec, get_task
from gxstats.performance.predictive_values import estimate_predictive_values
from gxstats.plots import resampling as plots
from gxstats.resampling.prevalence import apply_resampled_limits
from gxstats.resampling.risk_groups import CrossValidatedCurves, HeldOutGroups
from gxstats.resampling.sites import estimate_by_site
from gxstats.resampling.stability import compute_selection_frequency, compute_stability_index
from gxstats.stats.two_proportions import TwoProportions
from gxstats.training.learner import TrainedLearner

_NO_CALLS_AS_ERRORS_NOTE = Note(
    "no_calls",
    "A sample without a call counts here as a wrong call, so these predictive values are lower "
    "than those among the calls made.",
)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Resampling(Result):
    """The result of :func:`resample`.

    ``tidy()`` adds the columns ``n_effective`` and ``apparent``: the final model's performance on
    its own training samples, which shows overfitting and estimates nothing.

    Attributes
    ----------
    name, seed
        The method and the seed.
    final
        The method trained on all samples: the model whose performance is estimated.
    """

    name: str
    seed: int
    final: TrainedLearner
    conf_level: float
    sample_ids: pd.Index
    gene_ids: pd.Index
    metadata: SampleMetadata
    split_plan: SplitPlan
    out_of_fold: OutOfFoldPredictions
    prediction_summary: PredictionSummary

    @property
    def task(self) -> TaskSpec:
        return get_task(self.metadata.outcome)

    @property
    def scheme(self) -> str:
        """How the samples were split, in words."""
        return self.split_plan.description

    @property
    def stability(self) -> float:
        """Nogueira's index of the folds' gene sets: 1 if identical, 0 if no more alike than chance.

        Training sets overlap, so this is higher than it would be between independent studies. It
        is NaN for a method that uses every gene or does not say which.
        """
        selection = compute_selection_frequency(self.out_of_fold.genes, len(self.gene_ids))
        return (
            math.nan
            if selection is None
            else compute_stability_index(selection[0], self.out_of_fold.n_splits)
        )

    @property
    def methods_text(self) -> str:
        """What was done, for a methods section."""
        sentences = [
            f"Performance was estimated by {self.scheme}, with every step of the method repeated "
            "in each training set.",
            "The AUC is the mean over test sets; a sample without a call counts as an error.",
        ]
        if self.metadata.n_patients < len(self.sample_ids):
            sentences.append("Each patient's samples were kept together and shared one weight.")
        if self.metadata.is_paired:
            sentences.append("The AUC compares samples of different patients only.")
        if any(row.method == ARCSINE for row in self.estimates):
            sentences.append(self._describe_interval())
        return " ".join(sentences)

    def _describe_interval(self) -> str:
        return (
            f"{self._describe_inflation()} The AUC's variance also includes that of comparing "
            "pairs only within test sets."
        )

    def _describe_inflation(self) -> str:
        plan = self.split_plan
        return (
            "Confidence intervals are normal on the arcsine scale (Anscombe 1948). The variance is "
            f"that of an independent test set of these {self.metadata.unit_name}s, multiplied by "
            f"{plan.compute_inflation(self.metadata):.2f} for the overlap of the training sets "
            f"(Nadeau and Bengio 2003) and by {plan.selection_inflation:.2f} for gene selection. "
            f"For the limit on the better side it is multiplied by a further "
            f"{BETTER_LIMIT_INFLATION:g}, because the final model has more training data."
        )

    def format_row_label(self, estimate: Estimate) -> str:
        label = text.format_term(estimate.term)
        if not MEASURES[estimate.term].is_predictive_value:
            return label
        return f"{label} at prevalence {100 * self.metadata.units.stratum.mean():.3g}%"

    def display(self, digits: int = 4, most: int | None = None) -> pd.DataFrame:
        table = super().display(digits, most)
        apparent = [text.format_number(e.extra["apparent"], digits) for e in self.estimates[:most]]
        table.insert(len(table.columns) - ("method" in table), "apparent", apparent)
        return table

    def at_prevalence(self, prevalence: float | Sequence[float]) -> Result:
        """Predictive values and the error rate where this share of patients is positive.

        They follow from the sensitivity and the specificity, so a no-call counts as a wrong call.
        """
        inflation = self.split_plan.compute_interval_inflation(self.metadata)
        positives, negatives = (
            self.task.get_measure(term).compute_effective_size(self.prediction_summary, inflation)
            for term in ("sensitivity", "specificity")
        )
        tpf, fpf = self["sensitivity"].estimate, 1 - self["specificity"].estimate
        rates = TwoProportions(tpf * positives, positives, fpf * negatives, negatives)
        result = estimate_predictive_values(rates, prevalence, "score", self.conf_level, self)
        if self.split_plan.interval == "resampled":
            result = apply_resampled_limits(result, self["sensitivity"], self["specificity"])
        rows = result.estimates
        if not self.split_plan.interval:
            rows = [Estimate(row.term, row.estimate, extra=row.extra) for row in rows]
        notes = tuple(_NO_CALLS_AS_ERRORS_NOTE if n.code == "no_calls" else n for n in result.notes)
        return dataclasses.replace(result, estimates=rows, notes=notes)

    def by_site(self) -> Result:
        """The held-out performance at each site."""
        if self.metadata.sites is None:
            raise InputError("No sites were given: pass site= (--site).")
        result = estimate_by_site(self.out_of_fold, self.split_plan, self.metadata, self.conf_level)
        return dataclasses.replace(result, details=self.details)

    def risk_groups(self) -> CrossValidatedCurves:
        """For time to event, Kaplan-Meier curves by each patient's held-out risk group.

        The p-value of their log-rank statistic needs :func:`permutation_test`.
        """
        groups = HeldOutGroups.from_predictions(self.out_of_fold, self.metadata)
        return CrossValidatedCurves.from_groups(groups, self.final, self.details)

    def folds(self) -> pd.DataFrame:
        """A row for each split: its sizes, its model and its performance."""
        splits = self.split_plan.splits
        return pd.DataFrame(
            {
                "repeat": [split.repeat for split in splits],
                "fold": [split.fold for split in splits],
                "n_train": [len(split.train) for split in splits],
                "n_test": [len(split.test) for split in splits],
                "n_genes": [math.nan if g is None else len(g) for g in self.out_of_fold.genes],
                "chosen": self.out_of_fold.method_names,
                **{
                    m.name: m.compute_split_values(self.prediction_summary)
                    for m in self.task.measures
                },
            }
        )

    def predictions(self) -> pd.DataFrame:
        """Every held-out prediction. Scores of different splits come from different models."""
        out_of_fold = self.out_of_fold
        table = self.folds().iloc[out_of_fold.split, :2].reset_index(drop=True)
        table["sample"] = self.sample_ids[out_of_fold.row]
        table["class"] = self._decode_labels(self.metadata.outcome.get_strata()[out_of_fold.row])
        return table.assign(score=out_of_fold.score, call=self._decode_labels(out_of_fold.call))

    def samples(self) -> pd.DataFrame:
        """A row for each sample: its mean score and error rate when held out."""
        out_of_fold, n, strata = (
            self.out_of_fold,
            len(self.sample_ids),
            self.metadata.outcome.get_strata(),
        )

        def average_by_sample(values: np.ndarray) -> np.ndarray:
            return compute_group_means(out_of_fold.row, 1.0 * values, np.ones(len(values)), n)

        columns = {
            "class": self._decode_labels(strata),
            "times_held_out": np.bincount(out_of_fold.row, minlength=n),
            "mean_score": average_by_sample(out_of_fold.score),
            "error_rate": average_by_sample(out_of_fold.call != strata[out_of_fold.row]),
            "no_call_rate": average_by_sample(out_of_fold.call == NO_CALL),
        }
        return pd.DataFrame(columns, index=self.sample_ids)

    def genes(self) -> pd.DataFrame:
        """Each gene that was ever selected, most frequent first, if the method says which."""
        n = len(self.gene_ids)
        selection = compute_selection_frequency(self.out_of_fold.genes, n)
        frequency, mean_rank = selection or (np.zeros(n), np.zeros(n))
        in_final = np.isin(np.arange(n), [] if self.final.genes is None else self.final.genes)
        table = pd.DataFrame(
            {"frequency": frequency, "mean_rank": mean_rank, "in_final_model": in_final},
            index=self.gene_ids.rename("gene"),
        )[(frequency > 0) | in_final]
        return table.sort_values(["frequency", "mean_rank"], ascending=[False, True])

    def choices(self) -> pd.Series:
        """The share of the training sets in which each of several methods was chosen."""
        chosen = pd.Series(self.out_of_fold.method_names, name="method")
        return chosen.value_counts(normalize=True).rename("share")

    def plot(self, ax: Axes | None = None) -> Axes:
        """The main estimates with their intervals, beside the apparent values."""
        rows = [self[m.name] for m in self.task.select_available(self.task.plotted_measures)]
        return plots.plot_estimates(ax, rows, self.task.plotted_bounds)

    def plot_folds(self, ax: Axes | None = None) -> Axes:
        """The spread of the main measures over the splits."""
        values = {
            m.label: m.compute_split_values(self.prediction_summary)
            for m in self.task.select_available(self.task.plotted_measures)
        }
        return plots.plot_split_distribution(ax, values, self.task.plotted_bounds)

    def plot_genes(self, ax: Axes | None = None, *, top: int = 20) -> Axes:
        """The selection frequency of the genes chosen most often."""
        table = self.genes().head(checks.check_integer("top", top, minimum=1))
        if table.empty:
            raise InputError(f"{self.name} does not say which genes it uses.")
        return plots.plot_gene_frequency(ax, table)

    def plot_samples(self, ax: Axes | None = None) -> Axes:
        """How often each sample was misclassified when held out, by class."""
        return self._plot_sample_rates(ax, "error_rate")

    def _plot_sample_rates(self, ax: Axes | None, column: str) -> Axes:
        rates, outcome = self.samples()[column].to_numpy(), self.metadata.outcome
        by_class = [
            (label, rates[outcome.get_strata() == code])
            for code, label in enumerate(outcome.stratum_labels)
        ]
        return plots.plot_sample_errors(ax, by_class)

    def _decode_labels(self, calls: Ints) -> np.ndarray:
        return np.array([*self.metadata.outcome.stratum_labels, None], dtype=object)[calls]

"""Plots of a trained method: its tuning curve, and its genes in the training samples."""

from dataclasses import dataclass

import pandas as pd
lazy from matplotlib.axes import Axes

from gxstats.core import checks
from gxstats.core.errors import InputError
from gxstats.core.outcomes import BinaryOutcome, OutcomeKind
from gxstats.core.types import Ints
from gxstats.models.locked import LockedModel
from gxstats.models.scorers import NeighbourScorer, PairVoteScorer
from gxstats.plots import models
from gxstats.selection.averaged_lda import AveragedLda
from gxstats.selection.averaged_ridge import AveragedRidge
from gxstats.training.tuning import TrainedMethod

_MAX_PLOTTED_GENES = 30
#: The column of the tuning curve that holds ``TaskSpec.compute_path_loss``.
_LOSS_COLUMNS: dict[OutcomeKind, str] = {"binary": "balanced_error", "survival": "deviance"}
_AXIS_LABELS = {
    "n_genes": "Number of genes",
    "k": "Number of neighbours",
    "shrinkage": "Shrinkage of the correlations",
    "cost": "Cost C",
    "penalty": "Ridge penalty",
    "penalty_share": "Penalty, as a share of the largest",
    "shrinkage_share": "Shrinkage, as a share of the largest",
}


@dataclass(frozen=True)
class TrainingDiagnostics:
    """The plots' data. It holds training values, so it is not stored in the locked model."""

    model: LockedModel
    tuning: pd.DataFrame
    leading_genes: pd.DataFrame
    groups: Ints  # each training sample's class or risk group
    loss_column: str

    @classmethod
    def from_trained(cls, trained: TrainedMethod, model: LockedModel) -> TrainingDiagnostics:
        outcome = trained.outcome
        loss_column = _LOSS_COLUMNS[outcome.kind]
        tuning = pd.DataFrame({loss_column: [], "chosen": []})
        if curve := trained.tuning:
            shares = curve.selected.shares
            settings = pd.DataFrame(list(curve.settings)).drop(columns="slope", errors="ignore")
            tuning = settings.assign(**{loss_column: curve.errors, "chosen": shares > 0})
            if isinstance(trained.spec.algorithm, AveragedLda | AveragedRidge):
                tuning["share"] = shares
        values = trained.preprocess_rows(trained.rows)[:, :_MAX_PLOTTED_GENES].copy()
        top_gene_values = pd.DataFrame(values, columns=model.genes[:_MAX_PLOTTED_GENES])
        groups = (
            outcome.get_strata()
            if isinstance(outcome, BinaryOutcome)
            else model.record.decision.assign_calls(trained.predict(trained.rows)[0])
        )
        return cls(model, tuning, top_gene_values, groups, loss_column)

    @property
    def kinds(self) -> list[str]:
        """The plot kinds that are available for this model; the first is the default."""
        is_available = {
            "pair": isinstance(self.model.record.rule, PairVoteScorer),
            "tuning": len(self.tuning) > 1,
            "heatmap": bool(self.model.genes),
            "weights": True,
        }
        return [kind for kind, available in is_available.items() if available]

    def plot(self, ax: Axes | None = None, kind: str | None = None) -> Axes:
        kind = checks.check_choice(
            "kind of plot", kind or self.kinds[0], ("pair", "tuning", "heatmap", "weights")
        )
        if kind not in self.kinds:
            raise InputError(f"This model has no {kind} plot; it has {', '.join(self.kinds)}.")
        if kind == "pair":
            return models.plot_gene_pair(
                self.leading_genes.iloc[:, :2], self.groups == 1, self.model.classes, ax
            )
        if kind == "heatmap":
            decision, gene_count = self.model.record.decision, len(self.model.genes)
            return models.plot_heatmap(
                self.leading_genes, gene_count, self.groups, decision.labels, decision.call_noun, ax
            )
        if kind == "weights":
            return self.model.plot(ax)
        settings = self.tuning.drop(columns=[self.loss_column, "chosen", "share"], errors="ignore")
        hyperparameters = [name for name, values in settings.items() if values.nunique() > 1]
        counts_pairs = hyperparameters == ["k"] and not isinstance(
            self.model.record.rule, NeighbourScorer
        )
        xlabel = "Number of pairs" if counts_pairs else _AXIS_LABELS[hyperparameters[0]]
        return models.plot_tuning_curve(self.tuning, hyperparameters, self.loss_column, xlabel, ax)

"""The decision rule interface: fit a scorer to given genes, and score every ranking prefix."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

import numpy as np

from gxstats.algorithms.folds import Folds, TrainingSet
from gxstats.core.notes import Note
from gxstats.core.types import Bools, Floats, Ints
from gxstats.models.scorers import Scorer

#: The probability of the positive class, or its share of the training samples.
type Prior = float | Literal["sample"]

#: Hyperparameter values, such as ``{"n_genes": 12}``.
type Setting = Mapping[str, Any]


@dataclass(frozen=True)
class FittedRule:
    """A fitted rule: its genes, best first, and their scorer.

    ``columns`` has extra statistics per gene or pair, and ``setting`` the hyperparameters used.
    """

    genes: Ints
    scorer: Scorer
    setting: Setting = field(default_factory=dict)
    columns: Mapping[str, Floats] = field(default_factory=dict)
    notes: tuple[Note, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Rule:
    """A rule's fields are its options. It defines ``fit``, and one of the two ways to score."""

    label: ClassVar[str]
    threshold: ClassVar[float] = 0.0
    gives_log_odds: ClassVar[bool] = False
    min_per_class: ClassVar[int] = 2

    prior: Prior = 0.5

    @property
    def is_linear(self) -> bool:
        """Whether the score is linear in the genes."""
        return True

    def list_gene_counts(self, max_genes: int) -> Ints:
        """Return the candidate gene counts, up to ``max_genes``."""
        return np.arange(1, max_genes + 1)

    def get_max_genes(self, is_positive: Bools) -> float:
        """Return the maximum number of genes that the rule can be fitted to."""
        return math.inf

    def list_variants(self) -> list[Setting]:
        """Return the settings that are tuned jointly with the gene count, simplest first."""
        return [{}]

    def fit(self, x: Floats, is_positive: Bools) -> Scorer:
        raise NotImplementedError

    def score_prefixes(self, x: Floats, is_positive: Bools, x_test: Floats, sizes: Ints) -> Floats:
        """Score ``x_test`` on each gene prefix of ``x``: a column for each size and variant."""
        raise NotImplementedError

    def score_held_out(self, folds: Folds, orders: Ints, sizes: Ints) -> Floats:
        """Return each held-out row's prefix scores, from its training set's gene ranking."""

        def score_set(training_set: TrainingSet) -> Floats:
            genes = orders[training_set.index]
            x, x_test = (
                training_set.get_training_values(genes),
                training_set.get_held_out_values(genes),
            )
            return self.score_prefixes(x, training_set.is_positive, x_test, sizes)

        return folds.collect_held_out_scores(score_set)


def compute_prior_log_odds(prior: Prior, n_negative: Any, n_positive: Any) -> Any:
    if prior == "sample":
        return np.log(n_positive / n_negative)
    return math.log(prior / (1 - prior)) + 0.0 * n_positive


def count_classes(is_positive: Bools) -> tuple[int, int]:
    n_positive = int(np.count_nonzero(is_positive))
    return len(is_positive) - n_positive, n_positive


def compute_sample_weights(prior: Prior, is_positive: Bools) -> Floats:
    """Weights that average 1 and give the positive class the share ``prior``."""
    if prior == "sample":
        return np.ones(len(is_positive))
    prevalence = is_positive.mean()
    return np.where(is_positive, prior / prevalence, (1 - prior) / (1 - prevalence))

"""The interface for tuning: an algorithm scores a list of hyperparameter settings per fold."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from gxstats.algorithms.decision_rule import FittedRule, Setting
from gxstats.algorithms.folds import Folds
from gxstats.core.outcomes import Outcome
from gxstats.core.types import Floats, Ints
from gxstats.models.scorers import LinearScorer


class TunedSetting(NamedTuple):
    """The ``setting`` to refit, each candidate's share in it, and its inner held-out scores."""

    setting: Setting
    shares: Floats
    scores: Floats


@dataclass(frozen=True, kw_only=True)
class Algorithm:
    """A selector combined with a rule, or a method with embedded gene selection."""

    label: ClassVar[str]
    #: The description of ``select_setting`` that a locked model stores.
    tuning_template: ClassVar[str] = (
        "the least balanced error of {setting_count:,} settings in {fold_count}-fold inner "
        "cross-validation; of tied settings, the middle one"
    )
    threshold: ClassVar[float] = 0.0
    gives_log_odds: ClassVar[bool] = False
    min_per_class: ClassVar[int] = 2
    #: The limit under ``max_genes="auto"``, where the algorithm takes one.
    default_max_genes: ClassVar[int] = 200
    #: It compares genes within a sample, so they must not be scaled one by one.
    compares_genes: ClassVar[bool] = False
    #: It sorts the matrix once for all training sets, so imputation cannot differ between them.
    uses_ranks: ClassVar[bool] = False

    def list_settings(self, n_genes: int) -> list[Setting]:
        """Return the candidate settings for a matrix of ``n_genes`` genes, simplest first."""
        raise NotImplementedError

    def score_held_out(self, folds: Folds, settings: Sequence[Setting]) -> Floats:
        """Score the held-out rows: one column for each leading setting that can be fitted."""
        raise NotImplementedError

    def calibrate_path(
        self, settings: Sequence[Setting], scores: Floats, outcome: Outcome
    ) -> tuple[Sequence[Setting], Floats]:
        """Rescale each column of held-out scores, and record its scale in its setting."""
        return settings, scores

    def select_setting(
        self, settings: Sequence[Setting], scores: Floats, outcome: Outcome, errors: Floats
    ) -> TunedSetting:
        """Select or combine ``settings``, given a column of held-out scores and an error each."""
        tied = np.flatnonzero(errors == errors.min())
        best = int(tied[(len(tied) - 1) // 2])
        return TunedSetting(settings[best], 1.0 * (np.arange(len(errors)) == best), scores[:, best])

    def fit(self, folds: Folds, setting: Setting) -> FittedRule:
        """Fit one setting to a single training set."""
        raise NotImplementedError

    def fit_settings(self, folds: Folds, settings: Sequence[Setting]) -> list[FittedRule]:
        """Fit each setting to a single training set. An override can share work among them."""
        return [self.fit(folds, setting) for setting in settings]

    @property
    def needs_calibration(self) -> bool:
        """Whether even a single setting needs held-out scores, for ``calibrate_path``."""
        return False

    @property
    def votes_by_pairs(self) -> bool:
        """Whether its calls depend only on the order of the genes within a sample."""
        return False

    @property
    def is_linear(self) -> bool:
        """Whether its score is linear in the genes. Any other responds to their variances too."""
        return not self.votes_by_pairs


def list_panel_sizes(max_genes: int) -> list[int]:
    """Return 1, 2, 5, 10, 20, 50 and so on below ``max_genes``, and then ``max_genes``."""
    sizes = (digit * 10**power for power in range(len(str(max_genes))) for digit in (1, 2, 5))
    return [*(size for size in sizes if size < max_genes), max_genes]


def build_sparse_fit(
    genes: Ints, weights: Floats, intercept: float, importance: Floats, setting: Setting
) -> FittedRule:
    """Build a linear fit without the zero-weight genes, ordered by absolute ``importance``."""
    order = np.argsort(-np.abs(importance), kind="stable")
    order = order[weights[order] != 0]
    return FittedRule(
        genes[order], LinearScorer(weights=weights[order], intercept=intercept), setting
    )

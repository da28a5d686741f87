"""Top scoring pairs: one pair, or k disjoint pairs combined."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from gxstats.algorithms.base import Algorithm
from gxstats.algorithms.decision_rule import FittedRule, Setting
from gxstats.algorithms.folds import Folds, TrainingSet
from gxstats.core.errors import InputError
from gxstats.core.notes import Note
from gxstats.core.types import Floats, Ints
from gxstats.models.scorers import LinearScorer, PairVoteScorer
from gxstats.selection.pair_search import Pairs, search_pairs

_MAX_PAIRS = 15


@dataclass(frozen=True, kw_only=True)
class TopPair(Algorithm):
    label: ClassVar[str] = "top scoring pair"
    compares_genes: ClassVar[bool] = True
    uses_ranks: ClassVar[bool] = True
    strict: ClassVar[bool] = True

    @property
    def votes_by_pairs(self) -> bool:
        return True

    @property
    def threshold(self) -> float:  # type: ignore[override]
        return PairVoteScorer.threshold if self.votes_by_pairs else LinearScorer.threshold

    def list_settings(self, n_genes: int) -> list[Setting]:
        return [{"k": 1}]

    def score_held_out(self, folds: Folds, settings: Sequence[Setting]) -> Floats:
        searches = search_pairs(folds, settings[-1]["k"], strict=self.strict)

        def score_set(training_set: TrainingSet) -> Floats:
            pairs = searches[training_set.index].selected
            x_test = training_set.get_held_out_values(_flatten_pairs(pairs))
            ks = [s["k"] for s in settings if s["k"] <= len(pairs.score)] or [len(pairs.score)]
            return np.column_stack(
                [self._build_scorer(pairs, k).score(x_test[:, : 2 * k]) for k in ks]
            )

        return folds.collect_held_out_scores(score_set)

    def fit(self, folds: Folds, setting: Setting) -> FittedRule:
        [search] = search_pairs(folds, setting["k"], strict=self.strict)
        pairs, notes = search.selected, []
        if len(pairs.score) < setting["k"]:
            raise InputError(
                f"k is {setting['k']}, but the genes make only {len(pairs.score)} pairs."
            )
        if search.n_tied > setting["k"]:
            message = (
                f"{search.n_tied:,} pairs share the top score of {pairs.score[0]:.3g}. They were "
                "ranked by how far the two genes' ranks differ between the classes, then by id."
            )
            notes.append(Note("tied_pairs", message))
        rows_per_pair = 1 if self.votes_by_pairs else 2
        columns = {
            "pair_score": pairs.score.repeat(rows_per_pair),
            "rank_score": pairs.rank_score.repeat(rows_per_pair),
        }
        return FittedRule(
            _flatten_pairs(pairs),
            self._build_scorer(pairs, setting["k"]),
            setting,
            columns,
            tuple(notes),
        )

    def _build_scorer(self, pairs: Pairs, k: int) -> PairVoteScorer | LinearScorer:
        return _build_vote_scorer(pairs, np.ones(k))


@dataclass(frozen=True, kw_only=True)
class TopPairs(TopPair):
    label: ClassVar[str] = "k top scoring pairs"
    strict: ClassVar[bool] = False

    k: int | None = None
    combine: Literal["majority", "weighted", "mean_difference"] = "majority"

    def __post_init__(self) -> None:
        if self.combine == "majority" and self.k is not None and self.k % 2 == 0:
            raise InputError(f"A majority needs an odd number of pairs, not k={self.k}.")

    @property
    def votes_by_pairs(self) -> bool:
        return self.combine != "mean_difference"

    def list_settings(self, n_genes: int) -> list[Setting]:
        if self.k is not None:
            return [{"k": self.k}]
        return [{"k": k} for k in range(1, min(_MAX_PAIRS, max(n_genes // 2, 1)) + 1, 2)]

    def _build_scorer(self, pairs: Pairs, k: int) -> PairVoteScorer | LinearScorer:
        if self.combine == "mean_difference":
            return LinearScorer(weights=np.tile([-1 / k, 1 / k], k), intercept=0.0)
        is_weighted = self.combine == "weighted" and pairs.score[0] > 0
        return _build_vote_scorer(pairs, pairs.score[:k] if is_weighted else np.ones(k))


def _flatten_pairs(pairs: Pairs) -> Ints:
    return np.column_stack([pairs.lower, pairs.higher]).ravel()


def _build_vote_scorer(pairs: Pairs, weights: Floats) -> PairVoteScorer:
    k = len(weights)
    return PairVoteScorer(
        lower=list(range(0, 2 * k, 2)),
        higher=list(range(1, 2 * k, 2)),
        weights=weights,
        vote_if_equal=pairs.vote_if_equal[:k],
    )

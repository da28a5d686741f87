"""The out-of-fold predictions that the fold loop produces and the measures consume."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gxstats.core.split_plan import Split
from gxstats.core.types import Floats, Ints


class FoldPredictions(NamedTuple):
    """One trained model's predictions for its test rows.

    For time to event, ``call`` is the risk group, and ``risk`` the risk at the horizon, if any.
    """

    score: Floats
    call: Ints
    genes: Ints | None
    method_names: str
    panels: Mapping[int, FoldPredictions] = {}
    risk: Floats | None = None


@dataclass(frozen=True)
class OutOfFoldPredictions:
    """The concatenated predictions of all splits, and each split's genes and method.

    ``panels`` has the predictions under each smaller ``max_genes``, if the learner fitted those.
    """

    split: Ints
    row: Ints
    score: Floats
    call: Ints
    genes: tuple[Ints | None, ...]
    method_names: tuple[str, ...]
    panels: Mapping[int, OutOfFoldPredictions] = field(default_factory=dict)
    risk: Floats | None = None

    @classmethod
    def from_folds(
        cls, splits: Sequence[Split], folds: Sequence[FoldPredictions]
    ) -> OutOfFoldPredictions:
        scores, calls, genes, method_names, panels, risks = zip(*folds, strict=True)
        return cls(
            split=np.repeat(np.arange(len(splits)), [len(split.test) for split in splits]),
            row=np.concatenate([split.test for split in splits]),
            score=np.concatenate(scores),
            call=np.concatenate(calls),
            genes=genes,
            method_names=method_names,
            panels={
                size: cls.from_folds(splits, [panel[size] for panel in panels])
                for size in panels[0]
            },
            risk=None if risks[0] is None else np.concatenate(risks),
        )

    @property
    def n_splits(self) -> int:
        return len(self.method_names)

    def select_rows(self, selection: np.ndarray) -> OutOfFoldPredictions:
        columns = (self.split, self.row, self.score, self.call)
        split, row, score, call = (column[selection] for column in columns)
        risk = None if self.risk is None else self.risk[selection]
        return OutOfFoldPredictions(
            split, row, score, call, self.genes, self.method_names, risk=risk
        )

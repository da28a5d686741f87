"""A method's validated parameters, which do not depend on the data."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from gxstats.algorithms.base import Algorithm
from gxstats.algorithms.decision_rule import Prior
from gxstats.core.errors import InputError
from gxstats.core.types import Label
from gxstats.preprocessing.pipeline import Step
from gxstats.preprocessing.steps import Scale
from gxstats.training.cutoffs import Cutoff


@dataclass(frozen=True)
class MethodSpec:
    name: str
    algorithm: Algorithm
    preprocess: Literal["auto"] | tuple[Step, ...]
    n_genes: int | None = None
    prior: Prior = 0.5
    cutoff: Cutoff | None = None
    inner_folds: int = 10
    positive: Label | None = None
    is_quick: bool = False
    #: For time to event, the quantiles of the inner held-out scores that separate the risk groups.
    risk_quantiles: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        if self.algorithm.compares_genes and any(isinstance(s, Scale) for s in self.preprocess):
            raise InputError(
                f"{self.name} compares genes within a sample, which scaling each gene would "
                "undo. Remove 'scale' from preprocess."
            )

    @property
    def needs_held_out_scores(self) -> bool:
        """Whether training runs the inner folds even for a single setting."""
        return bool(self.cutoff or self.risk_quantiles) or self.algorithm.needs_calibration


def format_joint_name(specs: Sequence[MethodSpec]) -> str:
    names = [spec.name for spec in specs]
    return names[0] if len(names) == 1 else f"best of {', '.join(names)}"

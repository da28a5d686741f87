"""The scores that a rule calls positive."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gxstats.core import text
from gxstats.core.types import Values


@dataclass(frozen=True)
class Region:
    """Closed score intervals in ascending order. If there are none, no sample is positive."""

    intervals: tuple[tuple[float, float], ...]
    name: str = "score"

    @classmethod
    def from_threshold(cls, threshold: float) -> Region:
        return cls(((threshold, math.inf),))

    @property
    def kind(self) -> str:
        """One of above, below, between, outside, several, everything and nothing."""
        is_open = [(low == -math.inf, high == math.inf) for low, high in self.intervals]
        kinds = {
            (): "nothing",
            ((True, True),): "everything",
            ((False, True),): "above",
            ((True, False),): "below",
            ((False, False),): "between",
            ((True, False), (False, True)): "outside",
        }
        return kinds.get(tuple(is_open), "several")

    @property
    def cuts(self) -> tuple[float, ...]:
        """The scores at which the call changes."""
        return tuple(end for pair in self.intervals for end in pair if math.isfinite(end))

    def contains(self, scores: Values) -> Values:
        """Whether each score is called positive. A missing score is not."""
        values = np.asarray(scores, dtype=float)
        inside = np.zeros(values.shape, dtype=bool)
        for low, high in self.intervals:
            inside |= (low <= values) & (values <= high)
        return inside if inside.ndim else bool(inside)

    def to_user_scale(self, sign: float, name: str) -> Region:
        signed_intervals = (
            sorted((sign * low + 0.0, sign * high + 0.0)) for low, high in self.intervals
        )
        return Region(tuple(sorted((low, high) for low, high in signed_intervals)), name)

    def __str__(self) -> str:
        return self.format_rule(text.format_exact)

    def format_rule(self, format_cutoff: Callable[[float], str]) -> str:
        def format_interval(low: float, high: float) -> str:
            if low == -math.inf:
                return (
                    "every score" if high == math.inf else f"{self.name} <= {format_cutoff(high)}"
                )
            if high == math.inf:
                return f"{self.name} >= {format_cutoff(low)}"
            return f"{format_cutoff(low)} <= {self.name} <= {format_cutoff(high)}"

        return " or ".join(format_interval(*pair) for pair in self.intervals) or "no score"

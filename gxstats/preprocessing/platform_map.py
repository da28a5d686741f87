"""The step of a bridged model that maps another platform's values to the training scale."""

from typing import ClassVar, Literal

import numpy as np

from gxstats.core.record import Vector
from gxstats.core.types import Floats
from gxstats.preprocessing.steps import Transform

_MAX_EXPONENT = 100  # keeps the power of an impossible value finite


class PlatformMap(Transform):
    """``y = offset + slope * x`` for each gene; ``2**y - 1`` if the rule takes unlogged values."""

    per_gene: ClassVar[tuple[str, ...]] = ("offsets", "slopes")

    step: Literal["platform_map"] = "platform_map"
    offsets: Vector
    slopes: Vector
    exponentiate: bool = False

    def apply(self, x: Floats) -> Floats:
        mapped = self.offsets + self.slopes * x
        return np.exp2(np.minimum(mapped, _MAX_EXPONENT)) - 1 if self.exponentiate else mapped

    def describe(self) -> str:
        formula = "bridge offset + bridge slope × value"
        formula = f"2^({formula}) − 1" if self.exponentiate else formula
        return f"each gene mapped to the training scale as {formula}"

"""The axis of a ROC curve that an analysis holds fixed."""

from dataclasses import dataclass

from gxstats.performance.roc_counts import RocCounts


@dataclass(frozen=True)
class RocAxis:
    """The rate ``name`` is fixed, and the rate ``free_name`` is estimated.

    The kernels fix specificity. Fixing sensitivity is the same problem with the classes swapped.
    """

    name: str
    free_name: str
    swaps_classes: bool

    def orient_curve(self, curve: RocCounts) -> RocCounts:
        """The curve whose specificity is the fixed rate."""
        return curve.swap_classes() if self.swaps_classes else curve

    def orient_pair[T](self, pair: tuple[T, T]) -> tuple[T, T]:
        """Convert (cases, controls) to (free, fixed), or back."""
        return (pair[1], pair[0]) if self.swaps_classes else pair


SENSITIVITY_AXIS = RocAxis("sensitivity", "specificity", swaps_classes=True)
SPECIFICITY_AXIS = RocAxis("specificity", "sensitivity", swaps_classes=False)
ROC_AXES = {axis.name: axis for axis in (SENSITIVITY_AXIS, SPECIFICITY_AXIS)}

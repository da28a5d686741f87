"""ROC curves, their areas, coordinates and bands."""

lazy from gxstats.performance.roc.result import Roc

__all__ = ["Roc"]

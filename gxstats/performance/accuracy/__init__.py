"""Accuracy and agreement of calls."""

lazy from gxstats.performance.accuracy.result import Accuracy

__all__ = ["Accuracy"]

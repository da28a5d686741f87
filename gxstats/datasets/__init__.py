"""Example data: two real studies, and a simulator with known parameters."""

from gxstats.datasets.bundled import chiaretti, golub
from gxstats.datasets.simulation import simulate

__all__ = ["chiaretti", "golub", "simulate"]

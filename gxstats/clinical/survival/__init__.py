"""Time to event: Kaplan-Meier curves, the log-rank test, Cox models and competing risks."""

lazy from gxstats.clinical.survival.result import Survival

__all__ = ["Survival"]

"""Bayes thresholds at stated priors and costs."""

lazy from gxstats.performance.bayes.result import BayesThreshold, BayesThresholds

__all__ = ["BayesThreshold", "BayesThresholds"]

"""Rules for a model's cut-off, which is chosen on the inner folds' held-out scores."""

import sys
from dataclasses import dataclass

import numpy as np

from gxstats.core import checks
from gxstats.core.errors import InputError
from gxstats.core.types import Bools, Floats
from gxstats.performance.thresholds import criteria


@dataclass(frozen=True, repr=False)
class Cutoff:
    sensitivity: float | None
    specificity: float | None
    prior: float | None
    cost_fn: float
    cost_fp: float

    def select_threshold(self, is_positive: Bools, scores: Floats) -> float:
        if self.sensitivity is not None:
            threshold = criteria.find_threshold_for_sensitivity(
                is_positive, scores, self.sensitivity
            )
        elif self.specificity is not None:
            threshold = criteria.find_threshold_for_specificity(
                is_positive, scores, self.specificity
            )
        else:
            assert self.prior is not None
            threshold = criteria.find_bayes_threshold(
                is_positive, scores, self.prior, self.cost_fn, self.cost_fp
            )
        # An infinite threshold (all calls equal) is valid, but JSON has no infinity.
        return float(np.clip(threshold, -sys.float_info.max, sys.float_info.max))

    def __repr__(self) -> str:
        if self.sensitivity is not None:
            return f"sensitivity at least {self.sensitivity:g}"
        if self.specificity is not None:
            return f"specificity at least {self.specificity:g}"
        ratio = self.cost_fn / self.cost_fp
        costs = "" if ratio == 1 else f", a miss costing {ratio:g} false alarms"
        return f"Bayes' rule at prior {self.prior:g}{costs}"


def cutoff(
    *,
    sensitivity: float | None = None,
    specificity: float | None = None,
    prior: float | None = None,
    cost_fn: float = 1,
    cost_fp: float = 1,
) -> Cutoff:
    """A rule for the cut-off, for ``gx.method(cutoff=...)``.

    The cut-off is chosen on the held-out scores of the inner folds and locked with the model, so
    resampling assesses it like any other part of the method. A minimum sensitivity is thus met
    on those scores; new patients give about that value, not always at least that.

    Parameters
    ----------
    sensitivity, specificity
        The minimum value, with the other as high as possible.
    prior, cost_fn, cost_fp
        Or: the threshold of minimum expected cost at this prevalence and these costs of a false
        negative and a false positive.

    Examples
    --------
    >>> cutoff(prior=0.1, cost_fn=5)
    Bayes' rule at prior 0.1, a miss costing 5 false alarms
    """
    if sum(value is not None for value in (sensitivity, specificity, prior)) != 1:
        raise InputError("A cut-off rule takes exactly one of sensitivity, specificity and prior.")
    if prior is None and cost_fn != cost_fp:
        raise InputError("cost_fn and cost_fp require prior, not sensitivity or specificity.")
    return Cutoff(
        None
        if sensitivity is None
        else checks.check_fraction("sensitivity", sensitivity, inclusive=True),
        None
        if specificity is None
        else checks.check_fraction("specificity", specificity, inclusive=True),
        None if prior is None else checks.check_fraction("prior", prior),
        checks.check_positive("cost_fn", cost_fn),
        checks.check_positive("cost_fp", cost_fp),
    )

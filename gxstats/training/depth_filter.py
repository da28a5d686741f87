"""A gene filter for nonlinear rules, which can learn sequencing depth from the counting noise.

Normalisation equalises means, but a shallow library stays noisier. The square root of a count
divided by the depth d has a counting variance of 1 / 4d in every gene, so on that scale the
depths alone give the difference in variance between the classes.
"""

import dataclasses

import numpy as np
from scipy import special

from gxstats.algorithms.folds import Folds
from gxstats.algorithms.moments import Moments, compute_fold_moments
from gxstats.core.errors import InputError
from gxstats.core.types import Bools, Floats, Ints
from gxstats.preprocessing.panel import PanelSelector
from gxstats.stats.multiplicity import adjust_p

# The largest difference in counting variance, as a fraction of a gene's variance. A rule that
# used 50 genes at this limit optimally would reach an AUC of 0.57.
_MAX_NOISE_FRACTION = 0.05
# For the association of depth with the class, and for any gene's difference of means.
_ALPHA = 0.01
# Once there is real signal, a few false discoveries cost less than missing the weaker genes.
_MAX_FDR = 0.25
# Much smaller, so that a chance association in a permutation or a subsample raises no error.
_REFUSAL_ALPHA = 1e-6
_MIN_GENES = 2


class DepthNoiseFilter:
    """The filter for one training set: ``rows`` and ``columns`` of the selector's matrix."""

    def __init__(self, selector: PanelSelector, x: Floats, rows: Ints, columns: Ints) -> None:
        self._x, self._rows, self._columns = x, rows, columns
        self._is_unlogged = selector.step.scale == "unlogged"
        self._levels, self._log_depths = selector.estimate_depths(rows)

    def restrict_folds(self, folds: Folds, *, keep_partners: bool) -> Folds:
        """``folds`` without the genes whose counting noise would reveal the class.

        A set is unchanged unless its depths differ between the classes. It then keeps the genes
        whose counting noise is negligible, and those whose means differ significantly and by more
        than that noise. ``keep_partners`` adds a gene to pair with each of the latter.
        """
        if np.isnan(self._log_depths).any():
            return folds
        depth_columns = np.column_stack([self._log_depths, np.exp2(-self._log_depths) / 4])
        depth_moments = _compute_moments(depth_columns, folds)
        depth_p_values = _compute_p_values(depth_moments)[:, 0]
        if not (depth_p_values < _ALPHA).any():
            return folds

        moments = _compute_moments(self._compute_square_roots(), folds)
        shape = moments.difference.shape
        eligible = np.ones(shape, bool) if folds.eligible is None else folds.eligible.copy()
        noise, signal = np.abs(depth_moments.difference[:, [1]]), moments.difference**2
        variance = moments.var_pooled + signal / 4
        p_values = np.where(eligible, _compute_p_values(moments), np.nan)

        for index in np.flatnonzero(depth_p_values < _ALPHA):
            candidates = np.flatnonzero(eligible[index])
            is_differential = _find_discoveries(p_values[index]) & (signal[index] >= noise[index])
            eligible[index] &= noise[index] <= _MAX_NOISE_FRACTION * variance[index]
            eligible[index] |= is_differential
            if not eligible[index].any() and depth_p_values[index] < _REFUSAL_ALPHA:
                raise self._create_confounding_error(depth_moments.difference[index, 0])
            if keep_partners:
                partners = _find_partners(moments.midpoint[index], candidates, is_differential)
                eligible[index, partners] = True
            if eligible[index].sum() < _MIN_GENES:
                order = np.argsort(-variance[index, candidates], kind="stable")
                eligible[index, candidates[order[:_MIN_GENES]]] = True
        return dataclasses.replace(folds, eligible=eligible)

    def _compute_square_roots(self) -> Floats:
        """The roots of the values relative to the level; a missing one is the gene's mean."""
        x, levels = self._x[np.ix_(self._rows, self._columns)], self._levels[:, None]
        roots = np.sqrt(np.maximum(x, 0) / 2**levels if self._is_unlogged else np.exp2(x - levels))
        is_missing = np.isnan(roots)
        means = np.nansum(roots, axis=0) / np.maximum(len(roots) - is_missing.sum(axis=0), 1)
        return np.where(is_missing, means, roots)

    def _create_confounding_error(self, log_depth_ratio: float) -> InputError:
        deeper_class = "positive" if log_depth_ratio > 0 else "negative"
        assumption = "" if self._is_unlogged else " (if the values are log2; else give the counts)"
        return InputError(
            f"The {deeper_class} class was sequenced {2 ** abs(log_depth_ratio):.1f} times as deep "
            f"as the other{assumption}, and no gene varies or differs enough to outweigh its "
            "counting noise, so this nonlinear rule would learn the depth. Use a linear rule, such "
            "as 't+dlda', or downsample the libraries to one depth."
        )


def _compute_moments(values: Floats, folds: Folds) -> Moments:
    rows = np.arange(len(values))
    return compute_fold_moments(values, rows, folds.is_positive, folds.fold, folds.count)


def _compute_p_values(moments: Moments) -> Floats:
    """Two-sided p-values of Welch's test, since the variances differ between the classes."""
    negative = np.maximum(moments.var_negative / moments.n_negative, 1e-24)
    positive = np.maximum(moments.var_positive / moments.n_positive, 1e-24)
    df = (negative + positive) ** 2 / (
        negative**2 / np.maximum(moments.n_negative - 1, 1)
        + positive**2 / np.maximum(moments.n_positive - 1, 1)
    )
    return 2 * special.stdtr(df, -np.abs(moments.difference) / np.sqrt(negative + positive))


def _find_discoveries(p_values: Floats) -> Bools:
    """The genes within ``_MAX_FDR``, provided that some gene is significant at ``_ALPHA``."""
    adjusted = adjust_p(p_values)
    return (adjusted <= _MAX_FDR) & (adjusted < _ALPHA).any()


def _find_partners(midpoints: Floats, candidates: Ints, is_differential: Bools) -> Ints:
    """For each differential gene, the other candidate that lies next above its class midpoint."""
    others = candidates[~is_differential[candidates]]
    if not len(others):
        return others
    others = others[np.argsort(midpoints[others], kind="stable")]
    indices = np.searchsorted(midpoints[others], midpoints[is_differential])
    return others[np.minimum(indices, len(others) - 1)]

"""The default method for time to event: an average of ridge scores on nested gene panels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.linalg import lapack

from gxstats.algorithms.base import TunedSetting, list_panel_sizes
from gxstats.algorithms.cox_base import CoxAlgorithm
from gxstats.algorithms.cox_scores import EXPECTED, RESIDUAL, compute_null_terms
from gxstats.algorithms.cox_solver import fit_cox_slopes
from gxstats.algorithms.decision_rule import FittedRule, Setting
from gxstats.algorithms.folds import Folds
from gxstats.core.jit import jit
from gxstats.core.outcomes import Outcome
from gxstats.core.types import Bools, Floats, Ints
from gxstats.models.scorers import LinearScorer
from gxstats.selection.selector import select_top_k
from gxstats.stats.risk_sets import RiskSets

#: Ridge penalties per expected event, before the addition of half the genes per sample. The first
#: ranks the genes.
PENALTIES = (8.0, 0.1)
# Added to the deviance of every setting but the largest panel with the first penalty. With weak
# signal that setting is the best on average, and others beat it in the inner folds by chance.
_DEVIANCE_MARGIN = 16.0
# A setting's share falls linearly to 0 at this deviance above the minimum.
_MAX_EXCESS_DEVIANCE = 8.0


@dataclass(frozen=True, kw_only=True)
class AveragedRidge(CoxAlgorithm):
    """Fits ridge to all genes, truncates its weights to panels, and averages those that do well.

    The ridge is one Newton step from 0 on Cox's partial likelihood, with the expected events as
    weights. Its target is linear in the martingale residuals, so all inner training sets share one
    Gram matrix, and with it the genes' scales, which do not depend on the outcome.
    """

    label: ClassVar[str] = "average of ridge Cox scores on the genes with the largest weights"
    tuning_template: ClassVar[str] = (
        "an average, weighted by held-out partial likelihood, of the best of {setting_count:,} "
        "settings in {fold_count}-fold inner cross-validation, which favours the largest panel "
        "unless another is clearly better"
    )
    default_max_genes: ClassVar[int] = 1000

    n_genes: int | None = None
    max_genes: int | None = None

    @property
    def needs_calibration(self) -> bool:
        return True

    def list_settings(self, n_genes: int) -> list[Setting]:
        limit = min(n_genes, self.max_genes or n_genes)
        sizes = [self.n_genes] if self.n_genes else list_panel_sizes(limit)
        return [{"n_genes": size, "penalty": value} for size in sizes for value in PENALTIES]

    def score_held_out(self, folds: Folds, settings: Sequence[Setting]) -> Floats:
        sizes = np.array([setting["n_genes"] for setting in settings[:: len(PENALTIES)]])
        design, held_out = _get_design(folds), folds.tested
        orders, weights = _fit_ridge_path(design, folds, int(sizes[-1]))
        return _score_prefixes(
            design.values, held_out, folds.fold[held_out], orders, weights, sizes
        ).reshape(len(held_out), -1)

    def select_setting(
        self, settings: Sequence[Setting], scores: Floats, outcome: Outcome, errors: Floats
    ) -> TunedSetting:
        risk_sets = RiskSets.from_outcome(outcome)
        deviances = errors * risk_sets.event.sum() + _DEVIANCE_MARGIN
        deviances[-len(PENALTIES)] -= _DEVIANCE_MARGIN
        shares = np.maximum(1 - (deviances - deviances.min()) / _MAX_EXCESS_DEVIANCE, 0)
        shares /= shares.sum()
        average = scores @ shares
        [slope] = fit_cox_slopes(average[:, None], risk_sets)
        factors = slope * shares * [setting["slope"] for setting in settings]
        sizes = np.array([setting["n_genes"] for setting in settings[:: len(PENALTIES)]])
        setting = {"sizes": sizes, "factors": factors.reshape(len(sizes), -1)}
        return TunedSetting(setting, shares, slope * average)

    def fit(self, folds: Folds, setting: Setting) -> FittedRule:
        return self.fit_settings(folds, [setting])[0]

    def fit_settings(self, folds: Folds, settings: Sequence[Setting]) -> list[FittedRule]:
        design, max_genes = _get_design(folds), max(int(each["sizes"][-1]) for each in settings)
        [genes], [ridge_weights] = _fit_ridge_path(design, folds, max_genes)
        fits = []
        for setting in settings:
            factors = (np.arange(len(genes))[:, None] < setting["sizes"]) @ setting["factors"]
            weights = (factors * ridge_weights).sum(axis=1)
            used = np.arange(len(genes)) if self.n_genes else np.flatnonzero(weights)
            weights = weights[used] * design.inverse_scales[genes[used]]
            intercept = -float(weights @ design.means[genes[used]])
            scorer = LinearScorer(weights=weights, intercept=intercept)
            fits.append(FittedRule(genes[used], scorer, {"n_genes": len(used)}))
        return fits


@dataclass(frozen=True)
class _Design:
    """All rows of the folds, centered within sites and scaled. It does not depend on the times."""

    values: Floats
    means: Floats
    inverse_scales: Floats
    is_eligible: Bools
    gram: Floats | None  # of the rows, if they are fewer than the genes


def _get_design(folds: Folds) -> _Design:
    """The final fit reuses the design of the inner folds, unless their filters differ."""
    x, risk_sets = folds.matrix.values, folds.risk_sets
    is_eligible = np.ones(x.shape[1], bool) if folds.eligible is None else folds.eligible.any(0)
    design = folds.cache.pop(_Design, None)
    if design is None or not np.array_equal(design.is_eligible, is_eligible):
        del design  # as large as the data
        fills = np.empty(0) if folds.fills is None else np.median(folds.fills, axis=0)
        values, means, inverse_scales = _standardize(
            x, folds.rows, risk_sets.order, risk_sets.site_bounds, fills, is_eligible
        )
        gram = values @ values.T if values.shape[1] > len(values) else None
        design = _Design(values, means, inverse_scales, is_eligible, gram)
    if folds.count > 1:
        folds.cache[_Design] = design
    return design


def _fit_ridge_path(design: _Design, folds: Folds, max_genes: int) -> tuple[Ints, Floats]:
    """Return each training set's top genes, and their weights: sets by genes by penalties."""
    weights = _solve_ridge(design, folds)
    strength = np.abs(weights[:, 0])
    if folds.eligible is not None:
        strength[~folds.eligible] = -1
    orders = select_top_k(strength, min(max_genes, folds.n_genes))
    return orders, weights[np.arange(folds.count)[:, None], :, orders]


def _solve_ridge(design: _Design, folds: Folds) -> Floats:
    """Return the weights of all genes: training sets by penalties by genes.

    They solve (Z'EZ + penalty sum(E) I) w = Z'r, for the expected events E and the martingale
    residuals r. Z is centered within each site with the weights E, as a baseline hazard would.
    """
    centered, gram = design.values, design.gram
    gene_count = np.count_nonzero(design.inverse_scales)
    solutions = np.zeros((folds.count, len(PENALTIES), min(centered.shape)))
    for training_set in folds:
        risk_sets = training_set.risk_sets
        rows, bounds, terms = risk_sets.order, risk_sets.site_bounds, compute_null_terms(risk_sets)
        expected, residuals = terms[:, EXPECTED].copy(), terms[:, RESIDUAL]
        roots = np.sqrt(expected)
        if gram is None:
            weighted = _center_and_weight(centered, rows, bounds, expected)
            system, target = weighted.T @ weighted, residuals @ centered[rows]
        else:
            half = _center_and_weight(gram, rows, bounds, expected)
            system = _center_and_weight(np.ascontiguousarray(half.T), rows, bounds, expected)
            target = residuals / np.where(roots > 0, roots, 1)
        for index, penalty in enumerate(PENALTIES):
            matrix = system.copy()
            matrix.flat[:: len(matrix) + 1] += (
                penalty + gene_count / len(rows) / 2
            ) * expected.sum()
            solution = lapack.dposv(matrix.T, target, lower=True, overwrite_a=True)[1]
            if gram is None:
                solutions[training_set.index, index] = solution
            else:
                solutions[training_set.index, index, rows] = solution * roots
    if gram is None:
        return solutions
    return (solutions.reshape(-1, len(gram)) @ centered).reshape(*solutions.shape[:2], -1)


@jit
def _center_and_weight(x: Floats, rows: Ints, site_bounds: Ints, weights: Floats) -> Floats:
    """Subtract from ``x[rows]`` each site's weighted mean, and multiply by the weights' roots."""
    result = np.zeros((len(rows), x.shape[1]))
    for site in range(len(site_bounds) - 1):
        start, stop = site_bounds[site], site_bounds[site + 1]
        means, total = np.zeros(x.shape[1]), weights[start:stop].sum()
        if total == 0:
            continue
        for i in range(start, stop):
            source, share = x[rows[i]], weights[i] / total
            for g in range(len(means)):
                means[g] += share * source[g]
        for i in range(start, stop):
            source, target, root = x[rows[i]], result[i], np.sqrt(weights[i])
            for g in range(len(means)):
                target[g] = root * (source[g] - means[g])
    return result


@jit
def _standardize(
    x: Floats, rows: Ints, order: Ints, site_bounds: Ints, fills: Floats, is_eligible: Bools
) -> tuple[Floats, Floats, Floats]:
    """Return ``x[rows]`` centered within sites and scaled, the means, and the scales' inverses.

    A gene's scale is its SD within sites plus the median SD, which damps the genes that vary only
    by noise, times a common factor that makes the mean variance 1. A constant gene becomes 0.
    """
    n, p = len(rows), x.shape[1]
    result, offsets = np.empty((n, p)), np.zeros((len(site_bounds) - 1, p))
    means, squares, origin = np.zeros(p), np.zeros(p), np.empty(p)
    for site in range(len(offsets)):
        start, stop, offset = site_bounds[site], site_bounds[site + 1], offsets[site]
        for i in range(start, stop):
            source, target = x[rows[order[i]]], result[order[i]]
            if fills.size:
                for g in range(p):
                    target[g] = fills[g] if np.isnan(source[g]) else source[g]
                source = target
            if i == start:
                for g in range(p):
                    origin[g] = source[g]  # makes a constant gene exactly zero
            for g in range(p):
                value = source[g] - origin[g]
                offset[g] += value
                squares[g] += value * value
        for g in range(p):
            offset[g] /= stop - start
            squares[g] -= (stop - start) * offset[g] ** 2
            offset[g] += origin[g]
            means[g] += offset[g] * (stop - start) / n
    sds, inverse_scales = np.sqrt(np.maximum(squares, 0) / n), np.zeros(p)
    is_used = is_eligible & (sds > 0)
    if is_used.any():
        damped = sds[is_used] + np.median(sds[is_used])
        inverse_scales[is_used] = 1 / (damped * np.sqrt(np.mean((sds[is_used] / damped) ** 2)))
    for site in range(len(offsets)):
        offset = offsets[site]
        for i in order[site_bounds[site] : site_bounds[site + 1]]:
            target = result[i]
            source = target if fills.size else x[rows[i]]
            for g in range(p):
                target[g] = (source[g] - offset[g]) * inverse_scales[g]
    return result, means, inverse_scales


@jit
def _score_prefixes(
    x: Floats, rows: Ints, set_indices: Ints, orders: Ints, weights: Floats, sizes: Ints
) -> Floats:
    """Return the scores of each row in its training set: rows by sizes by penalties."""
    scores = np.empty((len(rows), len(sizes), weights.shape[2]))
    for i in range(len(rows)):
        values, genes, set_weights = x[rows[i]], orders[set_indices[i]], weights[set_indices[i]]
        for penalty in range(weights.shape[2]):
            total, start = 0.0, 0
            for size_index in range(len(sizes)):
                stop = min(sizes[size_index], len(genes))
                for k in range(start, stop):
                    total += values[np.uint64(genes[k])] * set_weights[k, penalty]
                scores[i, size_index, penalty], start = total, stop
    return scores

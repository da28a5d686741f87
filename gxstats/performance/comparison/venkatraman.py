"""Permutation tests that two ROC curves are the same at every point."""

import numpy as np

from gxstats.core.types import Bools, Floats
from gxstats.performance.roc.bootstrap import BootstrapConfig
from gxstats.performance.roc_counts import RocCounts

_BLOCK_CELLS = 1 << 16


def run_paired_test(
    is_positive: Bools, a: Floats, b: Floats, draws: BootstrapConfig
) -> tuple[float, float]:
    """Run Venkatraman and Begg's test, which randomly swaps each sample's two ranks.

    Return the statistic and p-value. Ties are broken at random, identically for both scores and
    independently of the row order.
    """
    rng, n = draws.make_rng(), len(a)
    order = np.lexsort([a, b, is_positive])[rng.permutation(n)]
    is_positive = is_positive[order]
    ranks = np.array([scores[order].argsort(kind="stable").argsort() for scores in (a, b)])

    def compute_distance(pair: np.ndarray) -> Floats:
        first, second = is_positive[pair.argsort(axis=-1)].cumsum(axis=-1)
        return 2.0 * np.abs(first - second).sum(axis=-1)

    observed, permuted, block_size = float(compute_distance(ranks)), [], max(1, _BLOCK_CELLS // n)
    for start in range(0, draws.count, block_size):
        shape = (min(block_size, draws.count - start), n)
        swapped = np.where(rng.random(shape) < 0.5, ranks[:, None], ranks[::-1, None])
        permuted.append(compute_distance(swapped + rng.random(shape)))
    return observed, _compute_p_value(observed, np.concatenate(permuted))


def run_unpaired_test(a: RocCounts, b: RocCounts, draws: BootstrapConfig) -> tuple[float, float]:
    """Run Venkatraman's test, which permutes samples between studies within each class.

    Return the statistic and p-value. Scores are converted to quantiles of a mixture with the pooled
    case fraction, which removes each study's scale and prevalence. Ties are broken at random.
    """
    rng = draws.make_rng()
    cases, controls = a.n_positive + b.n_positive, a.n_negative + b.n_negative
    case_fraction = cases / (cases + controls)
    studies = [_order_classes_by_score(curve, rng) for curve in (a, b)]
    observed = _integrate_error_difference(studies[0], studies[1], case_fraction)

    quantiles = [_compute_error_curve(study, case_fraction)[0] for study in studies]
    order = np.concatenate([(q[:-1] + q[1:]) / 2 for q in quantiles]).argsort()
    pooled = np.concatenate(studies)[order]
    in_first = order < len(studies[0])
    permuted = np.empty(draws.count)
    for draw in range(draws.count):
        for members in (pooled, ~pooled):
            in_first[members] = rng.permutation(in_first[members])
        permuted[draw] = _integrate_error_difference(
            pooled[in_first], pooled[~in_first], case_fraction
        )
    return observed, _compute_p_value(observed, permuted)


def _order_classes_by_score(curve: RocCounts, rng: np.random.Generator) -> Bools:
    """Return the case indicator in ascending order of score, with ties broken at random."""
    levels = np.arange(len(curve.levels))
    level = np.concatenate([np.repeat(levels, counts) for counts in (curve.cases, curve.controls)])
    return (level + rng.random(len(level))).argsort() < curve.n_positive


def _compute_error_curve(is_case: Bools, case_fraction: float) -> tuple[Floats, Floats]:
    """Return the mixture's cumulative probability and its error rate at each cut."""
    fn = np.concatenate([[0], is_case.cumsum()])
    tn = np.arange(len(fn)) - fn
    fn_mass, tn_mass = case_fraction * fn / fn[-1], (1 - case_fraction) * tn / tn[-1]
    return fn_mass + tn_mass, fn_mass + (1 - case_fraction) - tn_mass


def _integrate_error_difference(a: Bools, b: Bools, case_fraction: float) -> float:
    first, second = _compute_error_curve(a, case_fraction), _compute_error_curve(b, case_fraction)
    grid = np.sort(np.concatenate([first[0], second[0]]))
    return float(np.trapezoid(np.abs(np.interp(grid, *first) - np.interp(grid, *second)), grid))


def _compute_p_value(observed: float, permuted: Floats) -> float:
    return (1 + np.count_nonzero(permuted >= observed - 1e-12)) / (1 + len(permuted))

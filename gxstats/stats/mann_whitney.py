"""The Mann-Whitney test, and the AUC of every column of a matrix at once."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from gxstats.core.errors import InputError
from gxstats.core.types import Bools, Floats, Ints
from gxstats.stats.intervals import combine_tail_probabilities

MANN_WHITNEY_TESTS = {
    "auto": "exact in small samples without ties, otherwise normal",
    "exact": "exact",
    "normal": "normal",
    "normal_cc": "normal, continuity-corrected",
}
_EXACT_SIZE_LIMIT = 50  # samples in each class, as in R
_MAX_EXACT_PAIRS = 40_000
_BLOCK_CELLS = 1 << 16


@dataclass(frozen=True)
class ColumnAuc:
    """One value for each column. ``ties`` is the sum of t³ - t over groups of t equal scores."""

    auc: Floats
    variance: Floats
    n_positive: Floats
    n_negative: Floats
    ties: Floats

    @property
    def u(self) -> Floats:
        return np.round(2 * self.auc * self.n_positive * self.n_negative) / 2

    def is_exact(self, method: str) -> Bools:
        is_small = np.maximum(self.n_positive, self.n_negative) < _EXACT_SIZE_LIMIT
        use_exact = is_small & (self.ties == 0) if method == "auto" else method == "exact"
        return use_exact & ~np.isnan(self.auc)

    def compute_p_values(self, method: str = "auto", alternative: str = "two.sided") -> Floats:
        correction = 0 if method == "normal" else 0.5
        lower_tail = special.ndtr(self._compute_z(correction))
        upper_tail = special.ndtr(-self._compute_z(-correction))
        exact, u = self.is_exact(method), self.u
        if (self.ties[exact] > 0).any():
            raise InputError("The exact Mann-Whitney test needs untied scores: use 'normal_cc'.")
        for m, n in set(zip(self.n_positive[exact], self.n_negative[exact], strict=True)):
            has_sizes = exact & (self.n_positive == m) & (self.n_negative == n)
            cdf = _compute_null_cdf(int(min(m, n)), int(max(m, n)))
            lower_tail[has_sizes] = cdf[u[has_sizes].astype(int)]
            upper_tail[has_sizes] = cdf[(m * n - u[has_sizes]).astype(int)]
        return combine_tail_probabilities(lower_tail, upper_tail, alternative)

    def _compute_z(self, shift: float) -> Floats:
        pairs, total = self.n_positive * self.n_negative, self.n_positive + self.n_negative
        with np.errstate(divide="ignore", invalid="ignore"):
            tie_factor = 1 - self.ties / (total**3 - total)
            std_error = np.sqrt(
                pairs * (total + 1) / 12 * np.where(tie_factor > 1e-12, tie_factor, np.nan)
            )
            return (self.u - pairs / 2 + shift) / std_error


def compute_tie_term(scores: Floats) -> float:
    ordered = np.sort(scores)
    repeats = np.concatenate([[False], ordered[1:] == ordered[:-1], [False]])
    del ordered
    edges = np.flatnonzero(repeats[1:] != repeats[:-1])
    sizes = edges[1::2] - edges[::2] + 1.0
    return float(sizes @ (sizes**2 - 1))


def compute_column_aucs(is_positive: Bools, matrix: Floats) -> ColumnAuc:
    """AUC and DeLong's variance for each column, leaving out its missing values."""
    width = max(1, _BLOCK_CELLS // len(matrix))
    fields = np.empty((5, matrix.shape[1]))
    for start in range(0, matrix.shape[1], width):
        block = np.ascontiguousarray(matrix[:, start : start + width].T)
        with np.errstate(divide="ignore", invalid="ignore"):
            fields[:, start : start + width] = _compute_block_aucs(is_positive, block)
    return ColumnAuc(*fields)


def _compute_block_aucs(is_positive: Bools, markers: Floats) -> tuple[Any, ...]:
    """Return the fields of ``ColumnAuc``; ``markers`` has one row per marker."""
    order = np.argsort(markers, axis=1)
    ordered = np.sort(markers, axis=1)
    cases = is_positive[order]
    present = ~np.isnan(ordered)
    cases, controls = cases & present, ~cases & present
    m, n = cases.sum(axis=1), controls.sum(axis=1)
    cases_below = np.cumsum(cases, axis=1, dtype=np.int32).astype(float)
    controls_below = np.arange(1, markers.shape[1] + 1) - cases_below

    ties = np.zeros(len(markers))
    repeats = ordered[:, 1:] == ordered[:, :-1]
    if len(tied := np.flatnonzero(repeats.any(axis=1))):
        sizes, starts = _find_runs(repeats[tied])
        for below, members in ((cases_below, cases), (controls_below, controls)):
            cumulative = below[tied].ravel()
            before = cumulative[starts] - members[tied].ravel()[starts]
            midranks = (before + cumulative[starts + sizes - 1]) / 2
            below[tied] = np.repeat(midranks, sizes).reshape(len(tied), -1)
        ties[tied] = np.bincount(starts // markers.shape[1], sizes * (sizes**2 - 1.0))

    u = np.einsum("ij,ij->i", controls_below, cases)
    scaled_variance = _sum_squared_deviations(controls_below, cases, u / m) * m / (m - 1)
    scaled_variance += _sum_squared_deviations(cases_below, controls, m - u / n) * n / (n - 1)
    return u / (m * n), scaled_variance / (1.0 * m * n) ** 2, m, n, ties


def _find_runs(repeats: Bools) -> tuple[Ints, Ints]:
    """The length and flat start of every run of equal values."""
    is_start = np.pad(~repeats, ((0, 0), (1, 0)), constant_values=True)
    starts = np.flatnonzero(is_start)
    return np.diff(starts, append=is_start.size), starts


def _sum_squared_deviations(values: Floats, members: Bools, means: Floats) -> Floats:
    centred = (values - means[:, None]) * members
    return np.einsum("ij,ij->i", centred, centred)


@functools.lru_cache(maxsize=256)
def _compute_null_cdf(m: int, n: int) -> Floats:
    """Compute P(U <= u) from the Gaussian binomial coefficient, in exact integer arithmetic."""
    if m * n > _MAX_EXACT_PAIRS:
        raise InputError(
            f"The exact Mann-Whitney test is limited to {_MAX_EXACT_PAIRS:,} case-control pairs, "
            f"and there are {m * n:,}. At that size 'normal_cc' is accurate."
        )
    frequencies = np.zeros(m * n + 1, dtype=object)
    frequencies[0] = 1
    for i in range(1, m + 1):
        coefficients = frequencies[: i * n + 1]
        coefficients[n + i :] = coefficients[n + i :] - coefficients[: -(n + i)]
        for offset in range(i):
            coefficients[offset::i] = np.cumsum(coefficients[offset::i])
    return (np.cumsum(frequencies) / frequencies.sum()).astype(float)

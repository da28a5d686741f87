"""Tests of homogeneity of proportions, and of confounding between site and class."""

import math

import numpy as np
import pandas as pd

from gxstats.core.labels import encode_labels
from gxstats.core.notes import Note
from gxstats.core.types import Bools, Ints

_MAX_PERMUTATIONS = 9999
_MAX_CELLS = 1_000_000
_SIGNIFICANCE_LEVEL = 0.01


def run_homogeneity_test(counts: Ints, sizes: Ints) -> tuple[float, float]:
    """Return Cramér's V and a p-value for equality of ``counts / sizes`` across groups.

    The chi-square statistic is compared with random tables that have the same margins, because
    groups are often too small for the asymptotic distribution. Both are NaN if a margin is
    constant.
    """
    counts, sizes = counts[sizes > 0], sizes[sizes > 0]
    n, total = int(sizes.sum()), int(counts.sum())
    if len(sizes) < 2 or total in (0, n):
        return math.nan, math.nan
    pooled_rate = total / n
    n_permutations = min(_MAX_PERMUTATIONS, max(_MAX_CELLS // len(sizes), 199))
    permuted_counts = np.random.default_rng(0).multivariate_hypergeometric(
        sizes, total, n_permutations
    )
    statistics = ((np.vstack([counts, permuted_counts]) - sizes * pooled_rate) ** 2 / sizes).sum(
        axis=1
    )
    cramers_v = math.sqrt(statistics[0] / (n * pooled_rate * (1 - pooled_rate)))
    return cramers_v, float(np.mean(statistics >= statistics[0] * (1 - 1e-9)))


def build_confounding_notes(
    is_positive: Bools, site: pd.Series, name: str, *, min_cramers_v: float = 0.3
) -> tuple[Note, ...]:
    """Return a note if site is associated with class: V >= ``min_cramers_v`` and p < 0.01."""
    codes = encode_labels(name, site).codes
    sizes = np.bincount(codes[codes >= 0])
    cases = np.bincount(codes[(codes >= 0) & is_positive], minlength=len(sizes))
    cramers_v, p_value = run_homogeneity_test(cases, sizes)
    if not (cramers_v >= min_cramers_v and p_value < _SIGNIFICANCE_LEVEL):
        return ()
    rates = cases / sizes
    if np.isin(rates, (0, 1)).all():
        finding = f"{name} alone determines the class, as none of its {len(sizes)} levels has both."
    else:
        finding = (
            f"the positive class makes up {rates.min():.0%} to {rates.max():.0%} of its levels "
            f"(Cramér's V {cramers_v:.2f})."
        )
    message = (
        f"Class is confounded with {name}: {finding} A test that responds only to {name} would "
        "look accurate on these samples."
    )
    return (Note("class_confounded", message),)

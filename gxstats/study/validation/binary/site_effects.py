"""Whether a test's response to class can be separated from a response to site."""

import functools
from collections.abc import Iterator

import numpy as np
import pandas as pd
lazy from scipy.stats import hypergeom

from gxstats.core.labels import encode_labels
from gxstats.core.types import Bools, Floats
from gxstats.stats.confounding import build_confounding_notes

#: With fewer within-site pairs, one or two samples are the only evidence against a site effect.
MIN_PAIR_COUNT = 3


class SiteTable:
    """The class counts at each site. Samples with no site are ignored."""

    def __init__(self, site: pd.Series, is_positive: Bools) -> None:
        self.codes = encode_labels(str(site.name), site).codes
        self.is_positive = is_positive
        self.sizes = np.bincount(self.codes[self.codes >= 0])
        self.case_counts = self._count_by_site(is_positive)
        #: The number of disjoint pairs of a case and a control from one site.
        self.pair_count = int(np.minimum(self.case_counts, self.sizes - self.case_counts).sum())
        has_both_classes = 0 < self.case_counts.sum() < self.sizes.sum()
        is_exact = not self.pair_count and 2 * len(self.sizes) <= self.sizes.sum()
        self.is_confounded = bool(
            has_both_classes and (is_exact or build_confounding_notes(is_positive, site, ""))
        )

    def compute_site_scores(self) -> Floats:
        """The best score that depends on site alone: the site's fraction of cases."""
        return np.append(self.case_counts / self.sizes, self.is_positive.mean())[self.codes]

    def compute_stratified_p_value(self, is_called_positive: Bools) -> float:
        """The one-sided exact test of no association between call and class within sites."""
        true_positive_count = self._count_by_site(is_called_positive & self.is_positive).sum()
        distribution = functools.reduce(np.convolve, self._iterate_pmfs(is_called_positive))
        return float(distribution[true_positive_count:].sum())

    def _iterate_pmfs(self, is_called_positive: Bools) -> Iterator[Floats]:
        call_counts = self._count_by_site(is_called_positive)
        for size, cases, calls in zip(self.sizes, self.case_counts, call_counts, strict=True):
            yield hypergeom.pmf(np.arange(min(cases, calls) + 1), size, cases, calls)

    def _count_by_site(self, mask: Bools) -> np.ndarray:
        return np.bincount(self.codes[(self.codes >= 0) & mask], minlength=len(self.sizes))

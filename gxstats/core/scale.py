"""Inference of the scale of expression values."""

from typing import Literal

import numpy as np

from gxstats.core.types import Floats, Ints

ValueScale = Literal["counts", "intensities with negatives", "intensities", "logged", "ct"]

#: A sample's maximum is at least this where the data are not logged.
UNLOGGED_PEAK = 100
#: A table with fewer genes is a set of separate markers, unless it holds counts or Ct values.
MIN_PROFILE_GENES = 10
# Averaging the rows of a repeated gene leaves some non-integers among counts.
_MAX_NON_INTEGER_FRACTION = 0.25
# No logarithm of a count exceeds this, and no qPCR run has more cycles than _MAX_CT.
_MAX_LOG_COUNT, _MAX_CT = 30, 55
_MIN_CT, _MIN_MEAN_CT = 5, 18
# A sample's maximum over the mean of its positive values; about 6 for log2(TPM + 1).
_MAX_LOGGED_PEAK_RATIO = 15
_MIN_LOG_RATIO_NEGATIVE_FRACTION = 0.25


class SampleRanges:
    """Per-sample summaries, from which the scale of any training set is inferred separately.

    ``declared_scale`` is what a reader recorded. pandas keeps it through ``np.log2(X + 1)``, so
    it is ignored where the values are impossible on that scale.
    """

    def __init__(self, x: Floats, declared_scale: str | None = None) -> None:
        self.declared_scale, self.gene_count = declared_scale, x.shape[1]
        self.minima, self.maxima = np.fmin.reduce(x, axis=1), np.fmax.reduce(x, axis=1)
        summaries = np.reshape([_summarize_sample(sample) for sample in x], (len(x), 4))
        self.non_integer_fraction, self.negative_fraction, self.positive_mean = summaries.T[:3]
        self.minimum_counts = summaries[:, 3]

    def infer_scale(self, rows: Ints | slice = slice(None)) -> ValueScale:
        minima, maxima, mean = self.minima[rows], self.maxima[rows], self.positive_mean[rows]
        has_negatives = bool((minima < 0).any())
        is_integer = (
            not has_negatives and self.non_integer_fraction[rows].max() <= _MAX_NON_INTEGER_FRACTION
        )
        is_unlogged = (maxima >= UNLOGGED_PEAK).mean() >= 0.5 or (
            not has_negatives
            and ((maxima > _MAX_CT) | (maxima > _MAX_LOGGED_PEAK_RATIO * mean)).mean() > 0.25
        )
        unlogged: ValueScale = "intensities with negatives" if has_negatives else "intensities"
        can_be_unlogged = is_unlogged or is_integer or (maxima > _MAX_LOG_COUNT).any()
        can_be_ct = not (is_unlogged or has_negatives) and (mean >= 2 * _MIN_CT).mean() > 0.5

        match self.declared_scale:
            case "counts" if can_be_unlogged and not has_negatives:
                return "counts"
            case "unlogged" if can_be_unlogged and (is_unlogged or not has_negatives):
                return unlogged
            case "logged" if not is_unlogged:
                return "logged"
            case "ct" if can_be_ct:
                return "ct"
        if can_be_ct and (minima < _MIN_CT).mean() < 0.1 and (mean >= _MIN_MEAN_CT).mean() > 0.5:
            return "ct"
        if is_integer and (is_unlogged or self.gene_count >= MIN_PROFILE_GENES):
            return "counts"
        return unlogged if is_unlogged else "logged"

    def has_log_ratios(self, rows: Ints | slice = slice(None)) -> bool:
        """Whether so many values are negative that they are relative to a reference already."""
        return bool(self.negative_fraction[rows].mean() >= _MIN_LOG_RATIO_NEGATIVE_FRACTION)


def _summarize_sample(values: Floats) -> tuple[float, float, float, float]:
    """The non-integer and negative fractions, the positive mean, and the count of the minimum."""
    positive_count = max(int(np.count_nonzero(values > 0)), 1)
    return (
        np.count_nonzero(values > np.floor(values)) / positive_count,
        np.count_nonzero(values < 0) / max(len(values), 1),
        np.fmax(values, 0).sum() / positive_count,
        float(np.count_nonzero(values == np.fmin.reduce(values))),
    )

"""P-values adjusted for many tests."""

import numpy as np

from gxstats.core.types import Floats

ADJUSTMENTS = {
    "bh": "Benjamini-Hochberg",
    "by": "Benjamini-Yekutieli",
    "holm": "Holm",
    "bonferroni": "Bonferroni",
    "none": "none",
}


def adjust_p(p_values: Floats, method: str = "bh") -> Floats:
    """Adjust p-values as R's ``p.adjust`` does. NaN is preserved and not counted as a test.

    statsmodels is not used: it takes a second to import and does not handle NaN.
    """
    adjusted = np.array(p_values, dtype=float)
    n = np.count_nonzero(~np.isnan(adjusted))
    order = np.argsort(adjusted)[:n]
    ranked, rank = adjusted[order], np.arange(1, n + 1)
    if method in ("bh", "by"):
        dependence = (1 / rank).sum() if method == "by" else 1
        ranked = np.minimum.accumulate((ranked * n * dependence / rank)[::-1])[::-1]
    elif method == "holm":
        ranked = np.maximum.accumulate(ranked * rank[::-1])
    elif method == "bonferroni":
        ranked = ranked * n
    adjusted[order] = np.minimum(ranked, 1)
    return adjusted

"""Resampled performance under smaller limits on the gene count, from the fits of one resampling."""

from gxstats.measures.arcsine import ARCSINE
from gxstats.resampling.cohort import Cohort
from gxstats.resampling.estimate import build_resampling_result
from gxstats.resampling.loop import Seed
from gxstats.resampling.results import Resampling


def estimate_panels(resampling: Resampling, cohort: Cohort) -> dict[int, Resampling]:
    """Return the result for each smaller ``max_genes`` that the learner fitted, on the same splits.

    Each training set tuned every panel on its own inner folds, so the estimates are nested.
    """
    return {
        max_genes: build_resampling_result(
            f"{resampling.name} (max_genes={max_genes})",
            cohort,
            resampling.split_plan,
            predictions,
            resampling.final.panels[max_genes],
            ARCSINE,
            resampling.conf_level,
            Seed(resampling.seed),
        )
        for max_genes, predictions in resampling.out_of_fold.panels.items()
    }

"""Held-out performance, site by site."""

import dataclasses
from dataclasses import dataclass

import numpy as np
lazy from matplotlib.axes import Axes

from gxstats.core import checks
from gxstats.core.notes import Note
from gxstats.core.predictions import OutOfFoldPredictions
from gxstats.core.result import Estimate, Result
from gxstats.core.sample_metadata import SampleMetadata
from gxstats.core.split_plan import SplitPlan
from gxstats.core.text import format_term
from gxstats.measures.arcsine import ARCSINE
from gxstats.measures.intervals import estimate_interval
from gxstats.measures.tasks import get_task
from gxstats.plots.forest import plot_forest


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class SitePerformance(Result):
    """The main measures at each site; column ``site``."""

    default_measure: str

    def format_row_label(self, estimate: Estimate) -> str:
        return f"{estimate.extra['site']}: {format_term(estimate.term)}"

    def plot(self, ax: Axes | None = None, *, measure: str | None = None) -> Axes:
        """One measure at each site, as a forest plot."""
        measure = self.default_measure if measure is None else measure
        checks.check_choice("measure", measure, dict.fromkeys(row.term for row in self.estimates))
        rows = [row for row in self.estimates if row.term == measure]
        sites = [row.extra["site"] for row in rows]
        return plot_forest(sites, rows, ax=ax, xlabel=format_term(measure), limits=(0, 1))


def estimate_by_site(
    predictions: OutOfFoldPredictions,
    split_plan: SplitPlan,
    metadata: SampleMetadata,
    conf_level: float,
) -> SitePerformance:
    """A site that is held out once, and whole, is an ordinary test set."""
    assert metadata.sites is not None
    task, rows = get_task(metadata.outcome), []
    for code, site in enumerate(metadata.site_names):
        site_predictions = predictions.select_rows(metadata.sites[predictions.row] == code)
        summary = task.aggregate_predictions(site_predictions, metadata)
        is_test_set = len(np.unique(site_predictions.split)) == 1
        site_plan = (
            dataclasses.replace(split_plan, interval="test_set") if is_test_set else split_plan
        )
        for measure in task.select_available(task.site_measures):
            value = measure.compute_value(summary)
            if not measure.uses_pairs or is_test_set:
                row = estimate_interval(measure, value, summary, site_plan, ARCSINE, conf_level)
            else:  # too few pairs share a site and a fold for the calibrated interval
                row = measure.build_estimate(value)
            rows.append(row.with_extra(site=site))
    is_undefined = any(np.isnan(row.estimate) for row in rows)
    requirement = metadata.outcome.pair_requirement
    message = f"A measure is undefined at a site whose test sets do not hold {requirement}."
    return SitePerformance(
        title="Held-out performance by site",
        estimates=rows,
        default_measure=task.comparison_measure.name,
        notes=(Note("undefined_estimate", message),) if is_undefined else (),
    )

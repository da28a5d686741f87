"""The section of a development report that shows performance against panel size."""

import functools
from collections.abc import Mapping

import pandas as pd

from gxstats.core.text import format_count, format_percent
from gxstats.models.locked import LockedModel
from gxstats.plots.resampling import plot_panel_sizes
from gxstats.reporting.document import Figure, Paragraph, Section, Table
from gxstats.resampling.results import Resampling
from gxstats.study.sections.common.formatting import (
    capitalize_first,
    format_value,
    format_with_interval,
    join_words,
)

_MAX_PLOTTED_MEASURES = 2


def build_panel_section(panels: Mapping[int, Resampling], model: LockedModel) -> Section:
    """``panels`` has the result for each ``max_genes``; the last is that of ``model``."""
    text = (
        "Each row is the whole method under a limit on the number of genes, tuned within each "
        "training set and tested on the same held-out samples. The last row is the locked model's. "
        "To lock a smaller panel, run again with max_genes= (--max-genes). Choose the limit by "
        "what the assay can measure: the best row is optimistic, having been selected."
    )
    if extra_count := len(model.record.required_genes) - len(model.genes):
        text += (
            " The counts exclude the genes for normalisation, of which the locked model needs "
            f"{format_count(extra_count, 'more gene')}."
        )
    largest = panels[max(panels)]
    task = largest.task
    measures = [task.comparison_measure, task.discrimination, *task.headline_measures]
    terms = [measure.name for measure in dict.fromkeys(task.select_available(measures))]
    plotted_terms, other_terms = terms[:_MAX_PLOTTED_MEASURES], terms[_MAX_PLOTTED_MEASURES:]
    gene_counts = {limit: result.folds()["n_genes"].median() for limit, result in panels.items()}
    rows = [
        [
            f"{limit:,}",
            f"{gene_counts[limit]:,g}",
            *(format_with_interval(result[term]) for term in plotted_terms),
            *(format_value(result[term]) for term in other_terms),
        ]
        for limit, result in panels.items()
    ]
    data = pd.concat(
        result.tidy().assign(max_genes=limit, median_n_genes=gene_counts[limit])
        for limit, result in panels.items()
    )
    labels = [largest.format_row_label(largest[term]) for term in terms]
    intervals = f"with {format_percent(largest.conf_level)} confidence intervals"
    table = Table(
        "panel_sizes",
        f"Resampled performance by the maximum number of genes, {intervals}.",
        ["Maximum genes", "Median used", *map(capitalize_first, labels)],
        rows,
        data.reset_index(drop=True),
        "r",
    )
    plots = tuple(
        functools.partial(
            plot_panel_sizes, estimates={limit: result[term] for limit, result in panels.items()}
        )
        for term in plotted_terms
    )
    plotted_labels = join_words(labels[:_MAX_PLOTTED_MEASURES])
    caption = f"Resampled {plotted_labels} against panel size, {intervals}."
    figure = Figure("panel_sizes_plot", caption, plots, f"Line plots. {caption}", (6.4, 2.6))
    return Section("panel_size", "Would fewer genes do?", [Paragraph(text), table, figure])

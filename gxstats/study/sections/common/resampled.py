"""The sections of a development report that show resampling results."""

import functools
from collections.abc import Collection, Sequence
from typing import Any

import pandas as pd

from gxstats.core.notes import Note
from gxstats.core.text import format_count, format_number, format_p_value, format_term
from gxstats.design.forecast import STATUS_NOTE_CODES
from gxstats.design.learning_results import LearningCurve
from gxstats.reporting.document import Block, Data, Figure, Notes, Paragraph, Section
from gxstats.reporting.results import build_result_table
from gxstats.resampling.comparison import MethodComparison
from gxstats.resampling.permutation import PermutationTest
from gxstats.resampling.results import Resampling
from gxstats.study.sections.common.formatting import capitalize_first, join_words
from gxstats.training.diagnostics import TrainingDiagnostics

_MAX_PLOTTED_GENES = 20
_COMPARISON_TABLE_NOTE_CODES = ("no_calls", "undefined_estimate")
_LOSS_DEFINITIONS = {
    "deviance": " The deviance is per event, and relative to a model without genes, which has 0."
}
_MODEL_FIGURES = {
    "pair": (
        "The top pair in the development samples. A sample above the diagonal votes positive.",
        "Scatter plot of the two genes of the top pair, by class, with the diagonal.",
    ),
    "tuning": (
        "The tuning curve on all samples. Its minimum is optimistic, having been selected, and "
        "is not an estimate of performance.",
        "Inner {loss} against the hyperparameter, with the selected settings marked.",
    ),
    "heatmap": (
        "The top-ranked genes in the development samples. They were selected on these same "
        "samples, so the heat map would show a contrast even in noise.",
        "Heat map of the standardised values of the top-ranked genes, with the samples by {group}.",
    ),
}


def build_sites_section(sites: Any, site_count: int) -> Section:
    caption = f"Held-out {format_term(sites.default_measure)} at each site."
    size = (6.4, 1 + 0.3 * site_count)
    blocks: list[Block] = [
        build_result_table("sites", "Held-out performance at each site.", sites),
        Figure("sites_plot", caption, sites.plot, f"Forest plot. {caption}", size),
        Notes(sites.notes),
    ]
    return Section("subgroups", "Sites", blocks)


def build_model_figures(diagnostics: TrainingDiagnostics) -> list[Block]:
    sizes = {"pair": (4.4, 4.2), "heatmap": (6.4, 1.2 + 0.15 * diagnostics.leading_genes.shape[1])}
    figures: list[Block] = [
        Figure(
            kind,
            caption + (_LOSS_DEFINITIONS.get(diagnostics.loss_column, "") * (kind == "tuning")),
            functools.partial(diagnostics.plot, kind=kind),
            alt.format(
                loss=format_term(diagnostics.loss_column),
                group=diagnostics.model.record.decision.call_noun,
            ),
            sizes.get(kind, (6.4, 3.0)),
        )
        for kind, (caption, alt) in _MODEL_FIGURES.items()
        if kind in diagnostics.kinds
    ]
    return [*figures, Data("tuning", diagnostics.tuning)] if len(diagnostics.tuning) else figures


def build_performance_section(
    resampling: Resampling,
    excluded_notes: Collection[Note],
    footnote: str,
    extra_blocks: Sequence[Block] = (),
) -> Section:
    footnote = (
        "Apparent values are the final model's on its own training samples: they show "
        f"overfitting and estimate nothing. {footnote}"
    )
    labels = [m.label for m in resampling.task.select_available(resampling.task.plotted_measures)]
    blocks: list[Block] = [
        build_result_table(
            "performance", f"Performance by {resampling.scheme}.", resampling, footnote
        ),
        Notes([note for note in resampling.notes if note not in excluded_notes]),
        Figure(
            "performance_plot",
            "Resampled estimates with their intervals, beside the apparent values.",
            resampling.plot,
            f"Interval plot of {join_words(labels)}, with the apparent values.",
            (6.4, 1.1 + 0.3 * len(labels)),
        ),
        *extra_blocks,
        Data("folds", resampling.folds()),
    ]
    return Section("accuracy", "Resampled performance", blocks)


def build_comparison_section(comparison: MethodComparison, resampling: Resampling) -> Section:
    frequencies = resampling.choices().reindex(list(comparison.results), fill_value=0.0)
    chosen = ", ".join(f"{name} in {frequency:.0%}" for name, frequency in frequencies.items())
    footnote = "* Within one standard error over folds of the best: Lai's rule of thumb."
    blocks: list[Block] = [
        Paragraph(
            "The estimate above is that of the whole procedure, in which each training set made "
            f"its own choice: {chosen}. Below, each method is assessed alone on the same splits. "
            "The best of those estimates is optimistic, owing to selection bias."
        ),
        build_result_table("comparison", f"{comparison.title}.", comparison, footnote),
        Notes([note for note in comparison.notes if note.code in _COMPARISON_TABLE_NOTE_CODES]),
        Figure(
            "comparison_plot",
            "Each method alone. The shaded range is similar to the best by Lai's rule.",
            comparison.plot,
            f"Interval plot of each method's {resampling.task.comparison_measure.label}.",
            (6.4, 1.3 + 0.3 * len(frequencies)),
        ),
        Data("choices", frequencies.reset_index()),
    ]
    return Section("comparison_of_methods", "Methods compared", blocks)


def build_stability_section(resampling: Resampling) -> Section:
    genes, sizes = resampling.genes(), resampling.folds()["n_genes"]
    summary = {
        "stability": resampling.stability,
        "n_selected": int((genes["frequency"] > 0).sum()),
        "n_in_half": int((genes["frequency"] >= 0.5).sum()),
        "median_n_genes": sizes.median(),
    }
    size_range = (
        f"{format_count(int(sizes.min()), 'gene')} each"
        if sizes.min() == sizes.max()
        else f"{sizes.min():,.0f} to {sizes.max():,.0f} genes (median {sizes.median():g})"
    )
    text = (
        f"The {len(sizes):,} training sets used {size_range}. In all they selected "
        f"{format_count(int(summary['n_selected']), 'gene')}, "
        f"{summary['n_in_half']:,} of them at least half the time. Nogueira's stability index is "
        f"{format_number(resampling.stability, 2)}, where 1 means the same genes every time and 0 "
        "no more agreement than chance. The training sets overlap, so an independent study would "
        "agree less."
    )
    figure = Figure(
        "stability_plot",
        "The genes selected most often.",
        functools.partial(resampling.plot_genes, top=_MAX_PLOTTED_GENES),
        "Bar chart of the proportion of training sets that selected each gene.",
        (6.4, 1.1 + 0.18 * min(len(genes), _MAX_PLOTTED_GENES)),
    )
    data = [Data("genes", genes.reset_index()), Data("stability", pd.DataFrame([summary]))]
    return Section("stability_of_genes", "Stability of the genes", [Paragraph(text), figure, *data])


def build_permutation_section(
    test: PermutationTest | None, notes: Sequence[Note], has_covariates: bool
) -> Section:
    blocks: list[Block]
    if test:
        row = test.estimates[0]
        label, permuted = format_term(row.term), "classes" if test.curves is None else "outcomes"
        scope = (
            " among patients of similar risk by the covariates, so that the genes could add nothing"
            if has_covariates
            else ""
        )
        blocks = [
            Paragraph(
                f"With the {permuted} permuted{scope}, the whole method had a mean {label} of "
                f"{format_number(row.extra['null_mean'], 3)}. With the true {permuted}, and the "
                f"same single pass of cross-validation, it had {format_number(row.estimate, 3)} "
                f"(one-sided p = {format_p_value(test.p_value)}; {len(test.null):,} permutations)."
            ),
            Figure(
                "permutation_plot",
                f"The cross-validated {label} under permuted {permuted}, and under the true ones.",
                test.plot,
                f"Histogram of the {label} under permutation, with the observed {label} marked.",
                (6.4, 2.6),
            ),
            Data("permutation", test.tidy()),
        ]
    elif reasons := [note for note in notes if note.code == "no_permutation_test"]:
        blocks = [Notes(reasons)]
    else:
        blocks = [Paragraph("None was run. Ask for one with permutations= (--permutations).")]
    return Section("permutation_test", "Permutation test", blocks)


def build_learning_curve_section(curve: LearningCurve) -> Section:
    label = curve.forecast.measure.label
    blocks: list[Block] = [
        Figure(
            "learning_curve_plot",
            f"{capitalize_first(label)} against the number of training patients: the subsamples' "
            "means, the fitted curve and its band. Beyond the present size it is a forecast.",
            curve.plot,
            f"Learning curve of the {label}, with a confidence band.",
            (6.4, 3.2),
        ),
        build_result_table("learning_curve", "What more patients would bring.", curve),
        Notes([note for note in curve.notes if note.code in STATUS_NOTE_CODES]),
        Data("learning_curve_points", curve.points().reset_index()),
    ]
    return Section("size", "Would more patients help?", blocks)

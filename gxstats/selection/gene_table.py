"""The table of genes: each one's association with the outcome, and its test."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special
lazy from matplotlib.axes import Axes

from gxstats.algorithms.cox_scores import compute_cox_scores
from gxstats.clinical.survival.partial_likelihood import TIES, PartialLikelihood
from gxstats.core import checks
from gxstats.core.alignment import align_with_outcome
from gxstats.core.errors import InputError
from gxstats.core.labels import Classes
from gxstats.core.notes import Note, deduplicate_notes
from gxstats.core.result import Estimate, Result
from gxstats.core.survival_outcome import SurvivalOutcome, align_with_survival, is_horizon_analysis
from gxstats.core.text import format_count
from gxstats.core.types import Bools, Floats, Label, Values
from gxstats.io.attributes import get_gene_descriptions, get_notes
from gxstats.performance.multiclass.inputs import (
    MulticlassSamples,
    align_with_classes,
    check_class_labels,
    is_multiclass,
    reject_binary_options,
)
from gxstats.plots.models import plot_volcano
from gxstats.preprocessing.automatic import resolve_steps
from gxstats.preprocessing.covariates import (
    CovariateAdjustment,
    Covariates,
    build_covariates,
    collect_covariate_inputs,
)
from gxstats.preprocessing.expression import Expression
from gxstats.preprocessing.filters import Filter
from gxstats.preprocessing.panel import PanelSelector
from gxstats.preprocessing.pipeline import Step, parse_preprocess_argument
from gxstats.preprocessing.reference import ReferenceGenes
from gxstats.selection.variance_prior import VariancePrior
from gxstats.stats import anova
from gxstats.stats.firth import center_columns, compute_whitening
from gxstats.stats.likelihood import invert_information
from gxstats.stats.mann_whitney import compute_column_aucs
from gxstats.stats.multiplicity import adjust_p
from gxstats.stats.risk_sets import RiskSets

# Genes per evaluation of the likelihood, whose information matrix has every pair of them.
_BLOCK_SIZE = 32
_ONE_STEP_DESCRIPTION = (
    "estimate: score / information, a one-step log hazard ratio; gx.cox gives the exact one"
)
_TESTS = {
    "moderated_t": "moderated t",
    "t": "Student's t",
    "welch": "Welch's t",
    "wilcoxon": "Wilcoxon rank sum",
}
_MULTICLASS_TESTS = {
    "moderated_f": "moderated F",
    "f": "F",
    "welch": "Welch's F",
    "kruskal": "Kruskal-Wallis",
}
_RANGE_LABEL = "Highest class mean less lowest"


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class GeneTable(Result):
    """A row for each gene, by p-value. ``variance_prior`` is that of the moderated test."""

    classes: Classes | tuple[Label, ...] | None  # a tuple if several; None for time to event
    variance_prior: VariancePrior | None

    def format_row_label(self, estimate: Estimate) -> str:
        return estimate.term

    def plot(self, ax: Axes | None = None) -> Axes:
        """A volcano plot, with the genes marked whose false discovery rate is 5% or less."""
        label = "One-step log hazard ratio per unit"
        if isinstance(self.classes, tuple):
            label = _RANGE_LABEL
        elif self.classes:
            label = f"Difference of means, {self.classes.positive} less {self.classes.negative}"
        return plot_volcano(self.tidy(), label, ax)


def gene_table(
    X: Values,
    y: Values,
    *,
    positive: Label | None = None,
    negative: Label | None = None,
    levels: Sequence[Label] | None = None,
    covariates: Values = None,
    method: str | None = None,
    exact: bool | None = None,
    ties: str | None = None,
    preprocess: Any = "auto",
    conf_level: float = 0.95,
) -> GeneTable:
    """Test each gene for a difference between classes, or for an effect on time to event.

    The table describes these samples. Choosing genes from it and then cross-validating on the same
    samples causes selection bias: let :func:`method` choose them inside the folds.

    Parameters
    ----------
    X, y, positive, negative
        Samples by genes, and the classes or a :class:`SurvivalOutcome`.
    levels
        With several classes: all of them, if one looks like a typo or a missing value.
    covariates
        Clinical columns to adjust for, as in :func:`resample`. The estimate is then the class's
        coefficient in each gene's linear model, as limma's ``lmFit`` gives it; ``auc`` stays
        unadjusted. It needs ``"moderated_t"`` or ``"t"``. For time to event, the test is that of
        adding the gene to the Cox model of the covariates.
    method
        ``"moderated_t"`` (the default, as limma's ``eBayes``), ``"t"``, ``"welch"`` or
        ``"wilcoxon"``. For three or more classes, ``"moderated_f"`` (the default), ``"f"``,
        ``"welch"`` or ``"kruskal"``, without covariates. For time to event, ``"cox_score"``.
    exact
        For ``"wilcoxon"``, as in R's ``wilcox.test``: None is exact for small untied samples.
    ties
        For ``"cox_score"``: ``"efron"`` (the default) or ``"breslow"``.
    preprocess
        As in :func:`method`, but a gene's missing values are left out and not imputed.
    conf_level
        Of the interval for each difference, unadjusted. ``"wilcoxon"`` and ``"cox_score"`` give
        none.

    Returns
    -------
    GeneTable
        The estimate is the positive class's mean less the negative's. Further columns:
        ``fold_change`` (2 to that power, which assumes log2 values), ``auc``, ``p_adjusted``
        (Benjamini and Hochberg's false discovery rate), ``df``, ``n`` and ``description``.
        For time to event it is the one-step log hazard ratio per unit, ``score`` divided by
        ``information``, which approximates :func:`cox` for small effects; ``statistic`` is z.
        For several classes it is the mean of ``highest_class`` less that of ``lowest_class``, with
        no interval; the test has ``df_between`` and ``df`` degrees of freedom.

    Examples
    --------
    >>> import gxstats as gx
    >>> data = gx.datasets.golub()
    >>> table = gx.gene_table(data.expression, data.samples["class"], positive="AML").tidy()
    >>> table.loc[0, "term"]
    'M27891_at'
    """
    conf_level = checks.check_fraction("conf_level", conf_level)
    covariate_inputs = collect_covariate_inputs(covariates)
    inputs = {"X": X} | covariate_inputs
    samples: Any
    has_several_classes = is_multiclass(y, positive, negative, levels=levels)
    if is_horizon_analysis(y, None, positive=positive, negative=negative, exact=exact):
        method = checks.check_choice("method", method or "cox_score", ["cox_score"])
        ties = checks.check_choice("ties", ties or "efron", TIES)
        samples = align_with_survival(y, inputs, tables=["X"])
        samples.outcome.check_training_size(np.arange(len(samples.outcome)), None, 1)
    elif ties is not None or method == "cox_score":
        raise InputError("ties= and method='cox_score' need a SurvivalOutcome as y.")
    elif has_several_classes:
        samples = align_with_classes(y, inputs, levels, tables=["X"])
        if levels is None:
            check_class_labels(samples)
        reject_binary_options(
            covariates=bool(covariate_inputs),
            exact=exact is not None,
            method=method in _TESTS.keys() - _MULTICLASS_TESTS,
        )
        method = checks.check_choice("method", method or "moderated_f", _MULTICLASS_TESTS)
    else:
        method = checks.check_choice("method", method or "moderated_t", _TESTS)
        if covariate_inputs and method not in ("moderated_t", "t"):
            raise InputError(
                f"method={method!r} cannot adjust for covariates. Use 'moderated_t' or 't'."
            )
        samples = align_with_outcome(y, inputs, positive=positive, negative=negative, tables=["X"])
    adjusters = None
    if covariate_inputs:
        name = getattr(y, "name", None)
        adjusters = build_covariates(samples, covariate_inputs, samples.outcome, name)
    expression = Expression.from_table(samples.columns["X"])
    steps = resolve_steps(parse_preprocess_argument(preprocess), expression.ranges)
    values, kept = _preprocess(expression, steps)
    genes, descriptions = expression.genes[kept], get_gene_descriptions(X)

    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        if ties:
            tests = _test_hazards(values, samples.outcome, ties, adjusters)
        elif has_several_classes:
            tests = _test_several_classes(values, samples, method)
        else:
            tests = _test_differences(values, samples.is_positive, method, exact, adjusters)
        unique_df, inverse = np.unique(tests.df, return_inverse=True)
        margin = special.stdtrit(unique_df, (1 + conf_level) / 2)[inverse] * tests.std_error
    extras = tests.columns | {
        "description": np.array([descriptions.get(g, "") for g in genes], dtype=object)
    }

    order = np.argsort(tests.p_value, kind="stable")
    common = (
        genes.astype(str),
        tests.estimate,
        tests.std_error,
        tests.estimate - margin,
        tests.estimate + margin,
        np.full(len(genes), conf_level),
        tests.statistic,
        tests.p_value,
    )
    rows = zip(*(column[order].tolist() for column in common), strict=True)
    extra_rows = zip(*(column[order].tolist() for column in extras.values()), strict=True)
    estimates = [
        Estimate(*row, method=tests.label, extra=dict(zip(extras, extra_row, strict=True)))  # type: ignore[misc]
        for row, extra_row in zip(rows, extra_rows, strict=True)
    ]
    notes = list(adjusters.notes) if adjusters else []
    if untested := int(np.isnan(tests.p_value).sum()):
        message = f"No test for {format_count(untested, 'gene')} with no spread or too few values."
        notes.append(Note("undefined_estimate", message))
    return GeneTable(
        title=f"{'Effects on the hazard' if ties else 'Differences in expression'}, gene by gene",
        details=(
            samples.describe(),
            f"preprocessing: {'; '.join(step.describe() for step in steps) or 'none'}",
            *([_ONE_STEP_DESCRIPTION] if ties else []),
            *([f"estimate: {_RANGE_LABEL.lower()}"] if has_several_classes else []),
            *([f"adjusted for: {', '.join(adjusters.names)}"] if adjusters else []),
            f"{(extras['p_adjusted'] <= 0.05).sum():,} of {format_count(len(genes), 'gene')} "
            f"{'are prognostic' if ties else 'differ'} at a false discovery rate of 5%",
        ),
        estimates=estimates,
        notes=deduplicate_notes(get_notes(X, y), samples.notes, expression.notes, notes),
        classes=None if ties else samples.classes,
        variance_prior=tests.variance_prior,
    )


@dataclass(frozen=True)
class _GeneTests:
    """One test for each gene. ``columns`` are the further columns of the table."""

    label: str
    estimate: Floats
    std_error: Floats
    df: Floats
    statistic: Floats
    p_value: Floats
    columns: dict[str, np.ndarray]
    variance_prior: VariancePrior | None = None


def _test_differences(
    values: Floats,
    is_positive: Bools,
    method: str,
    exact: bool | None,
    covariates: Covariates | None,
) -> _GeneTests:
    ranks = compute_column_aucs(is_positive, values)
    difference, std_error, df, prior = _estimate_difference(values, is_positive, method, covariates)
    statistic = difference / std_error
    p_value = 2 * special.stdtr(df, -np.abs(statistic))
    if method == "wilcoxon":
        std_error = df = np.full(len(difference), np.nan)
        statistic = ranks.u
        p_value = ranks.compute_p_values({None: "auto", True: "exact", False: "normal_cc"}[exact])
    columns = {
        "fold_change": 2**difference,
        "auc": ranks.auc,
        "p_adjusted": adjust_p(p_value),
        "df": df,
        "n": (ranks.n_positive + ranks.n_negative).astype(int),
    }
    return _GeneTests(_TESTS[method], difference, std_error, df, statistic, p_value, columns, prior)


def _test_several_classes(values: Floats, samples: MulticlassSamples, method: str) -> _GeneTests:
    codes = np.unique(samples.codes)

    def summarize_classes(matrix: Floats) -> Floats:
        summaries = [_summarize_genes(matrix[samples.codes == code]) for code in codes]
        return np.stack(summaries, axis=1)

    counts, means, squares = summarize_classes(values)
    n, class_count = counts.sum(axis=0), (counts > 0).sum(axis=0)
    df_between, df = (np.where(d > 0, d, np.nan) for d in (class_count - 1, n - class_count))
    undefined, prior = np.full(len(n), np.nan), None
    if method == "kruskal":
        _, rank_means, rank_squares = summarize_classes(pd.DataFrame(values).rank().to_numpy())
        between = anova.compute_between_squares(counts, rank_means)
        statistic, df = (n - 1) * between / (between + rank_squares.sum(axis=0)), undefined
        p_value = special.chdtrc(df_between, statistic)
    else:
        if method == "welch":
            statistic, df = anova.compute_welch_f(counts, means, squares)
        else:
            variance = squares.sum(axis=0) / df
            if method == "moderated_f":
                prior = VariancePrior.fit(variance, df)
                variance, df = prior.compute_posterior(variance, df), df + prior.df
            between = anova.compute_between_squares(counts, means) / df_between
            statistic = between / np.where(variance > 0, variance, np.nan)
        p_value = anova.compute_f_p_value(statistic, df_between, df)
    difference = np.fmax.reduce(means) - np.fmin.reduce(means) + 0 * df_between
    labels = np.array([samples.classes[code] for code in codes], dtype=object)
    highest, lowest = (
        np.where(difference > 0, labels[np.nan_to_num(m, nan=-np.inf).argmax(axis=0)], None)
        for m in (means, -means)
    )
    columns = {
        "fold_change": 2**difference,
        "highest_class": highest,
        "lowest_class": lowest,
        "p_adjusted": adjust_p(p_value),
        "df_between": df_between,
        "df": df,
        "n": n.astype(int),
    }
    label = _MULTICLASS_TESTS[method]
    return _GeneTests(label, difference, undefined, undefined, statistic, p_value, columns, prior)


def _test_hazards(
    values: Floats, outcome: SurvivalOutcome, ties: str, covariates: Covariates | None
) -> _GeneTests:
    risk_sets, all_rows = RiskSets.from_outcome(outcome), np.arange(len(values))
    design = covariates.build_design() if covariates else None
    score, information = np.zeros((2, values.shape[1]))
    for rows, genes in _group_by_missing_samples(values):
        if not outcome.event[rows].any():
            continue
        block = values if len(genes) == values.shape[1] else values.take(genes, axis=1)
        if design is None:
            scores = compute_cox_scores(block, all_rows, [risk_sets.select_rows(rows)], ties=ties)
            score[genes], information[genes] = scores.score[0], scores.information[0]
        else:
            score[genes], information[genes] = _compute_adjusted_scores(
                block[rows], design[rows], outcome.take_rows(rows), ties
            )
    is_measured = ~np.isnan(values)
    std_error = 1 / np.sqrt(np.where(information > 0, information, np.nan))
    z, estimate = score * std_error, score * std_error**2
    p_value = 2 * special.ndtr(-np.abs(z))
    columns = {
        "p_adjusted": adjust_p(p_value),
        "score": score,
        "information": information,
        "n": is_measured.sum(axis=0),
        "events": is_measured[outcome.event].sum(axis=0),
    }
    label = f"Cox score test, {ties.capitalize()} ties"
    # No interval: far from 0, the one-step estimate can be far from the maximum likelihood one.
    undefined = np.full(len(z), np.nan)
    return _GeneTests(label, estimate, undefined, undefined, z, p_value, columns)


def _compute_adjusted_scores(
    values: Floats, design: Floats, outcome: SurvivalOutcome, ties: str
) -> Floats:
    """Return each gene's score and efficient information at the fit of the covariates alone."""
    fit = PartialLikelihood(outcome.follow_up, design, ties).fit()
    design, parameters = design[:, ~fit.aliased], fit.parameters[~fit.aliased]
    results, k = np.empty((2, values.shape[1])), len(parameters)
    for start in range(0, values.shape[1], _BLOCK_SIZE):
        genes = slice(start, start + _BLOCK_SIZE)
        columns = np.column_stack([design, values[:, genes]])
        likelihood = PartialLikelihood(outcome.follow_up, columns, ties)
        _, score, information = likelihood(np.pad(parameters, (0, columns.shape[1] - k)))
        cross, marginal = information[:k, k:], information.diagonal()[k:]
        efficient = marginal - (invert_information(information[:k, :k]) @ cross * cross).sum(axis=0)
        efficient[efficient <= 1e-10 * marginal + 1e-11] = 0  # the covariates explain the gene
        results[:, genes] = score[k:] * likelihood.scale[k:], efficient * likelihood.scale[k:] ** 2
    return results


def _preprocess(expression: Expression, steps: tuple[Step, ...]) -> tuple[Floats, Bools]:
    x = expression.values
    kept, all_rows = np.ones(x.shape[1], dtype=bool), np.arange(len(x))
    for step in steps:
        if isinstance(step, Filter):
            kept &= step.compute_masks(step.summarize_samples(x), all_rows, np.full(len(x), -1), 1)[
                0
            ]
        elif isinstance(step, ReferenceGenes):
            selector = PanelSelector(step.locate_genes(expression.genes), x)
            fitted, is_quantified = selector.fit_panel(all_rows)
            x, kept = fitted.apply(x), kept if is_quantified is None else kept & is_quantified
        else:
            x = step.fit(x).apply(x)
    return x if kept.all() else x[:, kept], kept


def _estimate_difference(
    values: Floats, is_positive: Bools, method: str, covariates: Covariates | None
) -> tuple[Floats, Floats, Floats, VariancePrior | None]:
    """The difference of means, its standard error and degrees of freedom, and any prior."""
    (n0, mean0, squares0), (n1, mean1, squares1) = (
        _summarize_genes(values[members]) for members in (~is_positive, is_positive)
    )
    fit = mean1 - mean0, 1 / n0 + 1 / n1, squares0 + squares1, n0 + n1 - 2.0
    if covariates:
        fit = _fit_linear_models(values, is_positive, covariates.build_design())
    difference, unscaled_variance, squares, df = fit
    df, prior = np.where(df > 0, df, np.nan), None
    variance = squares / df
    if method == "moderated_t":
        prior = VariancePrior.fit(variance, df)
        variance, df = (
            prior.compute_posterior(variance, df),
            np.minimum(df + prior.df, np.nansum(df)),
        )
    squared_error = variance * unscaled_variance
    if method == "welch":
        part0, part1 = squares0 / (n0 - 1) / n0, squares1 / (n1 - 1) / n1
        squared_error = part0 + part1
        df = squared_error**2 / (part0**2 / (n0 - 1) + part1**2 / (n1 - 1))
    return difference, np.sqrt(np.where(squared_error > 0, squared_error, np.nan)), df, prior


def _fit_linear_models(
    values: Floats, is_positive: Bools, design: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    """Return each gene's class coefficient, its unscaled variance, the residual squares and df.

    Genes with the same missing samples share one fit.
    """
    results = np.full((4, values.shape[1]), np.nan)
    for rows, genes in _group_by_missing_samples(values):
        if not rows.any():
            continue
        columns = np.column_stack([is_positive[rows].astype(float), values[np.ix_(rows, genes)]])
        _, adjusted = CovariateAdjustment.fit_apply(
            columns, design[rows], np.ones(rows.sum(), bool)
        )
        residuals = center_columns(adjusted)
        outcome, residuals = residuals[:, 0], residuals[:, 1:]
        coefficients = outcome @ residuals / (outcome @ outcome)
        squares = ((residuals - np.outer(outcome, coefficients)) ** 2).sum(axis=0)
        results[0, genes], results[1, genes] = coefficients, 1 / (outcome @ outcome)
        rank = compute_whitening(center_columns(design[rows])).shape[1]
        results[2, genes], results[3, genes] = squares, rows.sum() - rank - 2
    return results[0], results[1], results[2], results[3]


def _group_by_missing_samples(values: Floats) -> Iterator[tuple[Bools, list[int]]]:
    """Yield each distinct mask of measured samples, with the genes that have it."""
    is_measured, genes_by_pattern = ~np.isnan(values), defaultdict(list)
    for gene, pattern in enumerate(np.packbits(is_measured, axis=0).T):
        genes_by_pattern[pattern.tobytes()].append(gene)
    return ((is_measured[:, genes[0]], genes) for genes in genes_by_pattern.values())


def _summarize_genes(values: Floats) -> tuple[Floats, Floats, Floats]:
    """Return each gene's count, mean and sum of squares, ignoring NaN. Overwrites ``values``."""
    n, origin = (~np.isnan(values)).sum(axis=0), np.fmin.reduce(values)
    values -= origin  # makes a constant gene exactly zero
    mean = np.nansum(values, axis=0) / n
    values -= mean
    return n, origin + mean, np.nansum(values**2, axis=0)

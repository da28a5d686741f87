"""The incremental value of a score over standard clinical factors."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from gxstats.core import checks
from gxstats.core.alignment import LabelledSamples, align_with_outcome
from gxstats.core.errors import InputError, format_truncated_list
from gxstats.core.formula import resolve_truth_and_scores
from gxstats.core.notes import Note
from gxstats.core.result import Estimate, Result
from gxstats.core.splits import assign_stratified_folds
from gxstats.core.types import Bools, Floats, Label, Values
from gxstats.performance.estimate_rows import add_missing_columns, plot_ratios
from gxstats.stats.auc import compute_auc
from gxstats.stats.design_matrix import build_design_matrix, build_fit_notes, collect_covariates
from gxstats.stats.likelihood import run_likelihood_ratio_test, scale_to_unit_range
from gxstats.stats.logistic import fit_logistic

_FOLDS = 5
_LABELS = {
    "likelihood_ratio": "test of added value",
    "auc_base": "AUC without",
    "auc_full": "AUC with",
    "auc_gain": "gain in AUC",
}


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class AddedValue(Result):
    """Two nested logistic models, compared."""

    added: str
    loglik_base: float
    loglik_full: float

    def format_row_label(self, estimate: Estimate) -> str:
        if estimate.term == "odds_ratio":
            return f"odds ratio, {estimate.extra['covariate']}"
        names_score = estimate.term in ("auc_base", "auc_full")
        return _LABELS[estimate.term] + (f" {self.added}" if names_score else "")

    def plot(self, ax: Axes | None = None) -> Axes:
        """The odds ratios of the full model, as a forest plot."""
        rows = [row for row in self.estimates if row.term == "odds_ratio"]
        labels = [row.extra["covariate"] for row in rows]
        return plot_ratios(ax, labels, rows, "Adjusted odds ratio (per unit, for numbers)")


def added_value(
    truth: Values,
    score: Values = None,
    *,
    base: Values = None,
    positive: Label | None = None,
    negative: Label | None = None,
    seed: int = 0,
    conf_level: float = 0.95,
    data: pd.DataFrame | None = None,
) -> AddedValue:
    r"""Test whether a score improves on a model of the standard factors.

    Parameters
    ----------
    truth, positive, negative, conf_level, data
        As for :func:`calibration`.
    score
        The new score or call, or several to be tested together.
    base
        The standard factors, given as the covariates of :func:`cox` are.
    seed
        Seeds the folds of the cross-validated AUCs.

    Returns
    -------
    AddedValue
        Terms ``likelihood_ratio``, ``odds_ratio`` (the scores' first), ``auc_base``, ``auc_full``
        and ``auc_gain``.

    Notes
    -----
    The test is :math:`2(\ell_\text{full} - \ell_\text{base})` for two logistic models on the same
    patients, as in R's ``anova(base, full, test="LRT")``. It is valid only if the score was fixed
    before these outcomes were seen. The apparent AUC of a larger model is optimistic, so both
    AUCs are fold means of 5-fold cross-validation. They show the size of the gain, and have no
    interval or test of their own.

    Examples
    --------
    >>> truth = [0, 0, 0, 1, 0, 1, 1, 0, 1, 1]
    >>> age = [50, 61, 47, 70, 66, 52, 58, 55, 63, 49]
    >>> result = added_value(truth, [1, 2, 3, 4, 5, 6, 7, 8, 9, 10], base={"age": age})
    >>> result["likelihood_ratio"].extra["df"]
    1
    """
    conf_level = checks.check_fraction("conf_level", conf_level)
    seed = checks.check_integer("seed", seed)
    truth, scores = resolve_truth_and_scores(truth, score, data)
    base_inputs, score_inputs = collect_predictors(scores, base, data)
    samples = align_with_outcome(
        truth, base_inputs | score_inputs, positive=positive, negative=negative
    )
    return fit_added_value(samples, base_inputs, score_inputs, conf_level, seed)


def collect_predictors(
    scores: dict[str, Values], base: Values, data: pd.DataFrame | None = None
) -> tuple[dict[str, Values], dict[str, Values]]:
    """The base model's columns and the scores, under their keys in the aligned samples."""
    score_inputs = collect_covariates(scores, None)
    base_inputs = collect_covariates(base, data, default_name="base")
    if duplicates := [
        name for name, key in zip(scores, score_inputs, strict=True) if key in base_inputs
    ]:
        raise InputError(
            f"{format_truncated_list(duplicates)} is both a score and in base. Leave it out of "
            "one of them."
        )
    return base_inputs, score_inputs


def fit_added_value(
    samples: LabelledSamples,
    base_inputs: dict[str, Values],
    score_inputs: dict[str, Values],
    conf_level: float,
    seed: int,
) -> AddedValue:
    """:func:`added_value` of aligned, complete samples."""
    rng = np.random.default_rng(checks.check_seed(seed))
    samples, non_detect_notes = samples.fill_non_detects(score_inputs)
    samples = samples.add_notes(non_detect_notes)
    y, base_design, score_design = (
        samples.is_positive,
        build_design_matrix(samples, base_inputs),
        build_design_matrix(samples, score_inputs),
    )
    columns = base_design + score_design
    reduced, full = fit_logistic(y, base_design.values), fit_logistic(y, columns.values)

    ratios = [
        full.estimate_ratio(1 + column, "odds_ratio", conf_level).with_extra(covariate=label)
        for column, label in enumerate(columns.labels)
    ]
    ratios = ratios[len(base_design.labels) :] + ratios[: len(base_design.labels)]
    minority_size = min(samples.n_positive, samples.n_negative)
    auc_rows, notes = _cross_validate_aucs(
        y, base_design.values, columns.values, minority_size, rng
    )
    rows = [run_likelihood_ratio_test("likelihood_ratio", full, reduced), *ratios, *auc_rows]
    names = ", ".join(score_design.names)
    return AddedValue(
        title=f"Added value of {names}",
        details=(
            samples.describe(),
            f"base model: {', '.join(base_design.names) or 'intercept only'}",
        ),
        estimates=add_missing_columns(rows, labels=["covariate"], numbers=["df"]),
        notes=samples.notes + build_fit_notes(full, columns, "odds ratio", minority_size) + notes,
        added=names,
        loglik_base=reduced.loglik,
        loglik_full=full.loglik,
    )


def _cross_validate_aucs(
    y: Bools, base: Floats, full: Floats, minority_size: int, rng: np.random.Generator
) -> tuple[list[Estimate], tuple[Note, ...]]:
    terms = ("auc_base", "auc_full", "auc_gain")
    if minority_size < _FOLDS:
        message = f"Cross-validated AUCs need {_FOLDS} patients in each class, so are undefined."
        return [Estimate(term, math.nan) for term in terms], (Note("undefined_estimate", message),)
    repeats = 4 if len(y) < 1000 else 1  # split variance matters in small studies only
    folds = [assign_stratified_folds(y, _FOLDS, rng) for _ in range(repeats)]
    held_out = [fold == k for fold in folds for k in range(_FOLDS)]
    auc_base, auc_full = (
        float(
            np.mean(
                [
                    _compute_held_out_auc(y, scale_to_unit_range(columns)[0], rows)
                    for rows in held_out
                ]
            )
        )
        for columns in (base, full)
    )
    values = zip(terms, (auc_base, auc_full, auc_full - auc_base), strict=True)
    return [Estimate(term, value, method="cross-validated") for term, value in values], ()


def _compute_held_out_auc(y: Bools, columns: Floats, held_out: Bools) -> float:
    fit = fit_logistic(y[~held_out], columns[~held_out])
    return compute_auc(y[held_out], columns[held_out] @ (fit.parameters / fit.scale)[1:])

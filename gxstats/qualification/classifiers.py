"""Gene statistics, classifiers and normalisation."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

import gxstats as gx
from gxstats.algorithms.folds import CachedMatrix, Folds
from gxstats.algorithms.shrunken_centroids import ShrunkenCentroids
from gxstats.core.labels import Classes
from gxstats.core.outcomes import BinaryOutcome
from gxstats.models.scorers import LinearScorer
from gxstats.preprocessing.counts import Cpm
from gxstats.preprocessing.steps import Quantile
from gxstats.qualification.cases import Case
from gxstats.qualification.error_estimates import (
    compute_bootstrap_632_formula as compute_bootstrap_632_formula,
)
from gxstats.qualification.error_estimates import (
    compute_bootstrap_632_predictions as compute_bootstrap_632_predictions,
)
from gxstats.qualification.error_estimates import compute_cv_auc as compute_cv_auc
from gxstats.selection.pair_search import search_pairs
from gxstats.stats.multiplicity import adjust_p
from gxstats.training.estimator import Method

CaseResult = dict[str, Any]


def _load_samples(case: Case) -> tuple[pd.DataFrame, pd.Series, pd.Series]:
    """Expression, labels and folds."""
    data = case.load_data()
    data = data.loc[case.inputs.get("samples", data.index)]
    X = data.drop(columns=["y", "fold"])
    return X if case.inputs["genes"] == "all" else X[case.inputs["genes"]], data["y"], data["fold"]


def _split_holdout(case: Case) -> tuple[pd.DataFrame, pd.Series, pd.DataFrame]:
    """Training expression and labels, and test expression."""
    X, y, fold = _load_samples(case)
    is_test = "holdout_fold_" + fold.astype(str) == case.inputs["scheme"]
    return X[~is_test], y[~is_test], X[is_test]


def _build_method(name: str, **options: Any) -> Method:
    return gx.method(name, preprocess="none", **options)


def _fit_folds(case: Case, build_method: Callable[[], Method]) -> tuple[list[Method], pd.Series]:
    """Each fold's model, and every sample's held-out score minus the cut-off."""
    X, y, fold = _load_samples(case)
    fits, scores = [], pd.Series(np.nan, index=X.index)
    for k in sorted(fold.unique()):
        fits.append(build_method().fit(X[fold != k], y[fold != k]))
        scores[fold == k] = fits[-1].decision_function(X[fold == k])
    return fits, scores


def _get_coefficients(fit: Method, genes: pd.Index) -> tuple[pd.Series, float]:
    rule = fit.lock().record.rule
    assert isinstance(rule, LinearScorer)
    return pd.Series(rule.weights, index=fit.genes_).reindex(genes, fill_value=0.0), rule.intercept


def _build_single_set(X: pd.DataFrame, y: pd.Series) -> Folds:
    outcome = BinaryOutcome(y.to_numpy() == 1, Classes(1, 0))
    return Folds(CachedMatrix(X.to_numpy()), np.arange(len(X)), outcome, np.full(len(X), -1), 1)


def _test_genes(case: Case, method: str, exact: bool | None = None) -> CaseResult:
    X, y, _ = _load_samples(case)
    result = gx.gene_table(X, y, method=method, exact=exact, preprocess="none")
    table = result.tidy().set_index("term").loc[X.columns]
    values = {name: table[name] for name in ("statistic", "df", "p_value")}
    values |= {"p_bh": table["p_adjusted"], "u": table["statistic"], "log_fc": table["estimate"]}
    if prior := result.variance_prior:
        values |= {"df_prior": prior.df, "s2_prior": prior.variance}
    return values


def compute_gene_t(case: Case) -> CaseResult:
    return _test_genes(case, {"pooled": "t", "welch": "welch"}[case.options["method"]])


def compute_gene_wilcoxon(case: Case) -> CaseResult:
    return _test_genes(case, "wilcoxon", False if case.options["method"] == "normal_cc" else None)


def compute_moderated_t(case: Case) -> CaseResult:
    return _test_genes(case, "moderated_t")


def compute_p_adjust(case: Case) -> CaseResult:
    return {"adjusted": adjust_p(np.array(case.inputs["p"], dtype=float))}


def compute_lda(case: Case) -> CaseResult:
    prior = case.options["prior"][1] if case.options["prior"] else "sample"
    _, log_odds = _fit_folds(case, lambda: _build_method(f"all+{case.kind}", prior=prior))
    return {"posterior_1": expit(log_odds)}


compute_qda = compute_lda


def compute_select_then_lda(case: Case) -> CaseResult:
    fits, log_odds = _fit_folds(
        case, lambda: _build_method("welch+lda", n_genes=case.options["n_genes"], prior="sample")
    )
    return {
        "selected_by_fold": [fit.genes_ for fit in fits],
        "posterior_1": expit(log_odds),
        "n_errors": ((log_odds > 0) != _load_samples(case)[1]).sum(),
    }


def compute_knn(case: Case) -> CaseResult:
    _, margins = _fit_folds(case, lambda: _build_method("all+knn", prior="sample", **case.options))
    return {"vote_1": 0.5 + margins}


def compute_linear_svm(case: Case) -> CaseResult:
    X, y, test = _split_holdout(case)
    fit = _build_method("all+svm", prior="sample", cost=case.options["cost"]).fit(X, y)
    weights, intercept = _get_coefficients(fit, X.columns)
    return {
        "weights": weights,
        "intercept": intercept,
        "decision_test": fit.decision_function(test),
    }


def compute_svm_rfe(case: Case) -> CaseResult:
    X, y, _ = _split_holdout(case)
    method = _build_method(
        "svm_rfe+svm", n_genes=X.shape[1], prior="sample", cost=case.options["cost"]
    )
    return {"ranking": method.fit(X, y).genes_}


def compute_penalized_logistic(case: Case) -> CaseResult:
    X, y, test = _split_holdout(case)
    options = {name: case.options[name] for name in ("alpha", "standardize")}
    fit = _build_method(
        "elastic_net", prior="sample", penalty=case.options["lambda"], **options
    ).fit(X, y)
    weights, intercept = _get_coefficients(fit, X.columns)
    return {
        "intercept": intercept,
        "coef": weights,
        "n_nonzero": len(fit.genes_),
        "probability_test": expit(fit.decision_function(test)),
    }


def compute_shrunken_centroids(case: Case) -> CaseResult:
    X, y, test = _split_holdout(case)
    fit = _build_method("pam", prior="sample", shrinkage=case.options["threshold"]).fit(X, y)
    shrunken = ShrunkenCentroids(_build_single_set(X, y).get_single_set())
    negative, positive = shrunken.compute_centroids(case.options["threshold"])
    return {
        "n_genes": len(fit.genes_),
        "posterior_1_test": expit(fit.decision_function(test)),
        "centroid_0": negative,
        "centroid_1": positive,
        "sd_plus_s0": shrunken.deviation,
    }


def compute_tsp(case: Case) -> CaseResult:
    X, y, _ = _split_holdout(case)
    fit = _build_method("tsp").fit(X, y)
    tied = search_pairs(_build_single_set(X, y), 1, strict=True)[0].tied
    other_tied_pairs = np.column_stack([X.columns[tied.higher], X.columns[tied.lower]])[1:]
    return {
        "score": fit.tidy()["pair_score"].item(),
        "pairs": [fit.genes_[::-1], *other_tied_pairs],
        "rank_score": tied.rank_score,
    }


def compute_ktsp(case: Case) -> CaseResult:
    X, y, test = _split_holdout(case)
    fit = _build_method("ktsp", k=case.options["k"]).fit(X, y)
    return {
        "pairs": np.reshape(fit.genes_, (-1, 2))[:, ::-1],
        "score": fit.tidy()["pair_score"],
        "predicted_test": fit.predict(test),
    }


def compute_liknon(case: Case) -> CaseResult:
    X, y, _ = _split_holdout(case)
    fit = _build_method("liknon", prior="sample", cost=case.options["cost"]).fit(X, y)
    weights = _get_coefficients(fit, X.columns)[0]
    hinge = np.maximum(1 - (2 * y - 1) * fit.decision_function(X), 0).sum()
    return {"objective": weights.abs().sum() + case.options["cost"] * hinge, "weights": weights}


def compute_tmm(case: Case) -> CaseResult:
    counts = case.load_data().to_numpy(dtype=float).T
    return {
        "norm_factors": Cpm(tmm=True, reference="sample")
        .fit(counts)
        .compute_normalization_factors(counts)
    }


def compute_cpm(case: Case) -> CaseResult:
    counts = case.load_data().to_numpy(dtype=float).T
    return {"matrix": Cpm(reference="sample", **case.options).fit(counts).apply(counts).T}


def compute_quantile_normalize(case: Case) -> CaseResult:
    x = np.array(case.inputs["matrix"], dtype=float).T
    return {"matrix": Quantile().fit(x).apply(x).T}

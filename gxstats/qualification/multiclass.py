"""Reference cases of several classes."""

from typing import Any

import numpy as np
import pandas as pd

import gxstats as gx
from gxstats.qualification.cases import Case


def compute_confusion(case: Case) -> dict[str, Any]:
    result = gx.accuracy(*_expand_table(case))
    rows = dict(list(result.tidy().groupby("term")))
    sensitivity, ppv = (rows[term][["count", "n"]].to_numpy().T for term in ("sensitivity", "ppv"))
    return {term: table["estimate"] for term, table in rows.items()} | {
        "f1": 2 * sensitivity[0] / (sensitivity[1] + ppv[1]),
        "accuracy": result["accuracy"].estimate,
        "balanced_accuracy": 1 - result["balanced_error"].estimate,
        "mcc": result["mcc"].estimate,
    }


def compute_kappa(case: Case) -> dict[str, Any]:
    comparator, new = _expand_table(case)
    levels = list(range(len(case.inputs["table"])))
    rows = {"": gx.agreement(new, comparator)["kappa"]} | {
        f"_{w}": gx.agreement(new, comparator, levels=levels, weights=w)["weighted_kappa"]
        for w in ("linear", "quadratic")
    }
    estimates = {f"kappa{suffix}": row.estimate for suffix, row in rows.items()}
    return estimates | {f"se{suffix}": row.std_error for suffix, row in rows.items()}


def compute_multiclass_scores(case: Case) -> dict[str, Any]:
    data = case.load_data()
    truth = data[case.inputs["label"]]
    scores = data[case.inputs["probabilities"]].rename(columns=lambda c: c.removeprefix("p_"))
    result = gx.roc(truth, scores)
    areas = [row.estimate for row in result.estimates if row.term == "auc_one_vs_rest"]
    return {
        "hand_till": result["auc"].estimate,
        "auc_one_vs_rest": areas,
        "auc_macro": np.mean(areas),
        "auc_weighted": np.average(areas, weights=truth.value_counts().sort_index()),
        "brier": result["brier"].estimate,
    }


def compute_gene_f(case: Case) -> dict[str, Any]:
    _, table = _test_genes(case, {"pooled": "f", "welch": "welch"}[case.options["method"]])
    return {**table, "df1": table["df_between"].max(), "df2": table["df"]}


def compute_gene_kruskal(case: Case) -> dict[str, Any]:
    _, table = _test_genes(case, "kruskal")
    return {**table, "df": table["df_between"].max()}


def compute_moderated_f(case: Case) -> dict[str, Any]:
    prior, table = _test_genes(case, "moderated_f")
    return {**table, "df_prior": prior.df, "s2_prior": prior.variance}


def _expand_table(case: Case) -> tuple[np.ndarray, np.ndarray]:
    """Return a class and a call for each sample that the case's table counts."""
    table = np.array(case.inputs["table"])
    return np.divmod(np.repeat(np.arange(table.size), table.ravel()), len(table))


def _test_genes(case: Case, method: str) -> tuple[Any, pd.DataFrame]:
    """Return the variance prior, and the gene table in the data set's order of genes."""
    data = case.load_data().query("set == 'train'")
    expression = data.filter(regex=r"^g\d+$")
    result = gx.gene_table(expression, data[case.inputs["label"]], method=method, preprocess=[])
    return result.variance_prior, result.tidy().set_index("term").loc[expression.columns]

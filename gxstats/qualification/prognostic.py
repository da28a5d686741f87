"""Reference cases of prognostic scores: accuracy at a horizon, strata and competing risks."""

from typing import Any

import numpy as np
import pandas as pd

import gxstats as gx
from gxstats.qualification.cases import Case


def _load_outcome(case: Case) -> tuple[gx.SurvivalOutcome, pd.DataFrame]:
    data = case.load_data()
    return gx.SurvivalOutcome(data[case.inputs["time"]], data[case.inputs["event"]]), data


def _compare_scores(function: Any, case: Case, term: str, key: str) -> dict[str, Any]:
    outcome, data = _load_outcome(case)
    a, b = (function(outcome, data[name], **case.options) for name in case.inputs["scores"])
    difference = gx.compare(a, b, paired=True)[f"{term}_difference"]
    return {
        key: [a[term].estimate, b[term].estimate],
        "se": [a[term].std_error, b[term].std_error],
        "difference": difference.estimate,
        "se_difference": difference.std_error,
        "p_value": difference.p_value,
    }


def compute_concordance(case: Case) -> dict[str, Any]:
    return _compare_scores(gx.concordance, case, "concordance", "c")


def compute_time_auc(case: Case) -> dict[str, Any]:
    return _compare_scores(gx.roc, case, "auc", "auc")


def compute_accuracy_at_horizon(case: Case) -> dict[str, Any]:
    (outcome, data), options = _load_outcome(case), case.options
    rows = gx.accuracy(
        outcome, data[case.inputs["score"]], threshold=options["cutoff"], horizon=options["horizon"]
    ).estimates
    return {r.term: r.estimate for r in rows} | {f"se_{r.term}": r.std_error for r in rows}


def _calibrate(case: Case) -> gx.Result:
    outcome, data = _load_outcome(case)
    return gx.calibration(outcome, data[case.inputs["risk"]], horizon=case.options["horizon"])


def compute_brier_ipcw(case: Case) -> dict[str, Any]:
    result = _calibrate(case)
    brier, scaled = result["brier"], result["scaled_brier"].estimate
    return {
        "brier": brier.estimate,
        "se": brier.std_error,
        "brier_null": brier.estimate / (1 - scaled),
        "scaled_brier": scaled,
    }


def compute_calibration_at_horizon(case: Case) -> dict[str, Any]:
    result = _calibrate(case)
    return {
        "observed": result["observed_risk"].estimate,
        "se_observed": result["observed_risk"].std_error,
        "expected": result["expected_risk"].estimate,
        "oe_ratio": result["observed_over_expected"].estimate,
        "slope": result["calibration_slope"].estimate,
        "se_slope": result["calibration_slope"].std_error,
    }


def compute_net_benefit_at_horizon(case: Case) -> dict[str, Any]:
    outcome, data = _load_outcome(case)
    table = gx.decision_curve(outcome, data[case.inputs["risk"]], **case.options).tidy()
    return {"net_benefit": table["estimate"], "net_benefit_all": table["treat_all"]}


def compute_cox_absolute_risk(case: Case) -> dict[str, Any]:
    (outcome, data), names = _load_outcome(case), case.inputs["covariates"]
    fit = gx.cox(outcome, data[names], ties=case.options["ties"])
    new = pd.DataFrame(case.inputs["new"], columns=names)
    risks = fit.predict_risk(new, horizon=case.options["horizon"])
    times = np.unique(outcome.time)
    hazard = fit.baseline_hazard().set_index("time")["cumulative_hazard"]
    return {
        "coefficients": fit.coef,
        "time": times,
        "baseline_cumulative_hazard": hazard.reindex(times, method="ffill", fill_value=0),
        "risk": risks["risk"],
        "se_risk": risks["std_error"],
    }


def compute_stratified_cox(case: Case) -> dict[str, Any]:
    (outcome, data), inputs = _load_outcome(case), case.inputs
    fit = gx.cox(outcome, inputs["covariates"], strata=inputs["strata"], data=data, **case.options)
    return {
        "coefficients": fit.coef,
        "se": fit.std_error,
        "loglik_null": fit.loglik_null,
        "loglik": fit.loglik,
        "score_statistic": fit["score"].statistic,
    }


def compute_stratified_log_rank(case: Case) -> dict[str, Any]:
    outcome, data = _load_outcome(case)
    result = gx.survival(outcome, case.inputs["group"], strata=case.inputs["strata"], data=data)
    test, table = result["log_rank"], result.table()
    return {
        "groups": table["group"],
        "observed": table["events"],
        "expected": table["expected"],
        "statistic": test.statistic,
        "df": test.extra["df"],
        "p_value": test.p_value,
    }


def compute_rmst(case: Case) -> dict[str, Any]:
    outcome, data = _load_outcome(case)
    result = gx.survival(outcome, data[case.inputs["group"]], **case.options)
    means = result.tidy().query("term == 'rmst'")
    difference, ratio = result["rmst_difference"], result["rmst_ratio"]
    return {
        "groups": means["group"],
        "rmst": means["estimate"],
        "se": means["std_error"],
        "difference": difference.estimate,
        "difference_ci": [difference.conf_low, difference.conf_high],
        "difference_p": difference.p_value,
        "ratio": ratio.estimate,
        "ratio_ci": [ratio.conf_low, ratio.conf_high],
    }


def _estimate_incidence(case: Case) -> pd.DataFrame:
    inputs = case.inputs
    return gx.estimate_cumulative_incidence(
        inputs["time"],
        inputs["cause"],
        inputs.get("group"),
        times=case.options.get("times"),
        data=case.load_data(),
    ).tidy()


def compute_cumulative_incidence(case: Case) -> dict[str, Any]:
    table = _estimate_incidence(case).pivot(index="cause", columns="time")
    return {"incidence": table["estimate"], "se": table["std_error"]}


def compute_gray_test(case: Case) -> dict[str, Any]:
    tests = _estimate_incidence(case).query("term == 'gray_test'")
    return {"statistic": tests["statistic"], "df": tests["df"].iloc[0], "p_value": tests["p_value"]}


def _load_genes(case: Case) -> tuple[pd.DataFrame, gx.SurvivalOutcome]:
    outcome, data = _load_outcome(case)
    return data.filter(regex=r"^g\d+$"), outcome


def _test_genes(X: pd.DataFrame, outcome: gx.SurvivalOutcome, ties: str) -> pd.DataFrame:
    table = gx.gene_table(X, outcome, ties=ties, preprocess="none").tidy()
    return table.set_index("term").loc[X.columns]


def compute_cox_score(case: Case) -> dict[str, Any]:
    table = _test_genes(*_load_genes(case), case.options["ties"])
    return {
        "u": table["score"],
        "information": table["information"],
        "z": table["statistic"],
        "p_value": table["p_value"],
    }


def compute_penalized_cox(case: Case) -> dict[str, Any]:
    (X, outcome), options = _load_genes(case), case.options
    alpha, standardize = options["alpha"], options["standardize"]
    method = gx.method(
        "elastic_net",
        alpha=alpha,
        penalty=options["lambda"],
        standardize=standardize,
        preprocess="none",
    )
    weights = method.fit(X, outcome).tidy().set_index("term")["estimate"]
    scores = _test_genes(X, outcome, options["ties"])["score"]
    scales = X.std(ddof=0) if standardize else 1
    return {
        "coefficients": weights.reindex(X.columns, fill_value=0.0),
        "lambda_max": (scores / scales).abs().max() / (len(X) * alpha) if alpha else np.inf,
    }

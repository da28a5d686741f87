"""Reference cases of survival analysis."""

import math
from typing import Any

import pandas as pd

import gxstats as gx
from gxstats.qualification.cases import Case


def _load_subset(case: Case) -> pd.DataFrame:
    data = case.load_data()
    for column, value in case.inputs.get("subset", {}).items():
        data = data[data[column] == value]
    return data


def _fit(function: Any, case: Case, *columns: Any, **options: Any) -> Any:
    time, event = case.inputs["time"], case.inputs["event"]
    return function(time, event, *columns, data=_load_subset(case), **options)


def compute_kaplan_meier(case: Case) -> Any:
    names = {"std_error": "std_err", "conf_low": "lower", "conf_high": "upper"}
    return _fit(gx.kaplan_meier, case, **case.options).table().rename(columns=names)


def compute_median_survival(case: Case) -> dict[str, Any]:
    row = _fit(gx.kaplan_meier, case, **case.options)["median"]
    return {"median": row.estimate, "lower": row.conf_low, "upper": row.conf_high}


def compute_survival_at(case: Case) -> Any:
    return _fit(gx.kaplan_meier, case, **case.options).at(case.options["times"], extend=True)


def compute_log_rank(case: Case) -> dict[str, Any]:
    group = case.inputs["group"]
    result = _fit(gx.survival, case, group, reference=_load_subset(case)[group].min())
    test, table = result["log_rank"], result.table()
    return {
        "groups": table["group"],
        "n": table["n"],
        "observed": table["events"],
        "expected": table["expected"],
        "statistic": test.statistic,
        "df": test.extra["df"],
        "p_value": test.p_value,
    }


def compute_cox(case: Case) -> dict[str, Any]:
    fit = _fit(gx.cox, case, case.inputs["covariates"], **case.options)
    ratios = fit.tidy().query("term == 'hazard_ratio'")
    return {
        "n": fit.n,
        "n_events": fit.n_events,
        "coef": fit.coef,
        "se": fit.std_error,
        "hazard_ratio": ratios["estimate"],
        "lower": ratios["conf_low"],
        "upper": ratios["conf_high"],
        "p_value": ratios["p_value"],
        "loglik_null": fit.loglik_null,
        "loglik": fit.loglik,
        "lr_statistic": fit["likelihood_ratio"].statistic,
        "score_statistic": fit["score"].statistic,
        "wald_statistic": fit["wald"].statistic,
        "finite_mle": all(map(math.isfinite, fit.coef)),
    }


compute_cox_monotone = compute_cox


def compute_harrell_c(case: Case) -> dict[str, Any]:
    direction = {"higher_is_higher_risk": "higher"}[case.options["direction"]]
    result = _fit(gx.concordance, case, case.inputs["score"], direction=direction)
    return {
        "c": result["concordance"].estimate,
        "se": result["concordance"].std_error,
        "concordant": result.concordant,
        "discordant": result.discordant,
        "tied_score": result.tied_score,
    }

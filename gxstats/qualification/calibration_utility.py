"""Reference cases of calibration, net benefit and added value."""

from typing import Any

import gxstats as gx
from gxstats.qualification.cases import Case


def compute_val_prob(case: Case) -> dict[str, Any]:
    result = gx.calibration(case.inputs["label"], case.inputs["risk"], data=case.load_data())
    return {
        "brier": result["brier"].estimate,
        "intercept": result["calibration_intercept"].estimate,
        "slope": result["calibration_slope"].estimate,
        "slope_se": result["calibration_slope"].std_error,
        "in_the_large": result["calibration_in_the_large"].estimate,
        "in_the_large_se": result["calibration_in_the_large"].std_error,
        "observed_over_expected": result["observed_over_expected"].estimate,
        "spiegelhalter_z": result["spiegelhalter"].statistic,
        "spiegelhalter_p": result["spiegelhalter"].p_value,
        "unreliability_chisq": result["unreliability"].statistic,
        "e_avg": result["calibration_error"].estimate,
        "e_90": result["calibration_error_90"].estimate,
        "e_max": result["calibration_error_max"].estimate,
    }


compute_val_prob_smooth = compute_val_prob
compute_logistic_recalibration = compute_val_prob
compute_brier_only = compute_val_prob


def compute_decision_curve(case: Case) -> dict[str, Any]:
    label, risk = case.inputs["label"], case.inputs["risk"]
    rows = gx.decision_curve(label, risk, data=case.load_data(), **case.options).tidy()
    return {
        "net_benefit": rows["estimate"],
        "net_benefit_treat_all": rows["treat_all"],
        "net_interventions_avoided": rows["interventions_avoided"],
    }


def compute_added_value_lrt(case: Case) -> dict[str, Any]:
    inputs = case.inputs
    result = gx.added_value(
        inputs["label"], inputs["added"], base=inputs["base"], data=case.load_data()
    )
    test = result["likelihood_ratio"]
    return {
        "loglik_base": result.loglik_base,
        "loglik_full": result.loglik_full,
        "statistic": test.statistic,
        "df": test.extra["df"],
        "p_value": test.p_value,
    }

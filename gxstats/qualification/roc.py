"""Reference cases of ROC curves."""

from typing import Any

import gxstats as gx
from gxstats.qualification.cases import Case
from gxstats.qualification.proportion_ci import to_interval_dict


def compute_roc_curve(case: Case) -> dict[str, Any]:
    curve = _build_curve(case)
    points = curve.coordinates()
    return {**points, "thresholds": points["threshold"], "auc": curve.auc}


def compute_auc_delong(case: Case) -> dict[str, Any]:
    curve = _build_curve(case, method="delong")
    return to_interval_dict(curve["auc"]) | {"auc": curve.auc, "variance": curve.variance}


def compute_hand_till(case: Case) -> dict[str, Any]:
    data = case.load_data()
    return {"auc": gx.roc(data[case.inputs["label"]], data[case.inputs["probabilities"]]).auc}


def compute_multiclass_single_score(case: Case) -> dict[str, Any]:
    data = case.load_data()
    truth, score = data[case.inputs["label"]], data[case.inputs["score"]]
    direction = case.options["direction"].partition("_")[0]
    return {"auc": gx.roc(truth, score, levels=sorted(set(truth)), direction=direction).auc}


def compute_mann_whitney(case: Case) -> dict[str, Any]:
    curve = _build_curve(case, test=case.options["method"], alternative=case.options["alternative"])
    return {"u": curve["mann_whitney"].statistic, "p_value": curve["mann_whitney"].p_value}


def compute_delong_paired(case: Case) -> dict[str, Any]:
    a, b = _build_curve(case, "score1"), _build_curve(case, "score2")
    row = gx.compare(a, b, paired=True, alternative=case.options["alternative"])["auc_difference"]
    return {
        "auc1": a.auc,
        "auc2": b.auc,
        "var1": a.variance,
        "var2": b.variance,
        "covariance": (a.variance + b.variance - row.std_error**2) / 2,
        "z": row.statistic,
        "p_value": row.p_value,
        "diff_lower": row.conf_low,
        "diff_upper": row.conf_high,
    }


def compute_delong_unpaired(case: Case) -> dict[str, Any]:
    a, b = (_build_curve(case, group=case.inputs[key]) for key in ("group1", "group2"))
    return gx.compare(a, b, paired=False)["auc_difference"].to_dict() | {
        "auc1": a.auc,
        "auc2": b.auc,
    }


def compute_partial_auc(case: Case) -> dict[str, Any]:
    raw, standardised = _build_curve(case).partial_auc(**_get_partial_range(case)).estimates
    return {"raw": raw.estimate, "mcclish": standardised.estimate}


def compute_best_threshold(case: Case) -> dict[str, Any]:
    best = gx.best_threshold(
        case.inputs["label"],
        case.inputs["score"],
        data=case.load_data(),
        direction=_get_direction(case),
        method=case.options["method"],
        prior=case.options["prevalence"],
        cost_fn=case.options["cost"],
        n_boot=0,
    )
    return dict(best.optima())


def compute_coords_at(case: Case) -> dict[str, Any]:
    at = {case.options["input"]: case.options["at"]}
    return dict(_build_curve(case).coordinates(**at, interpolate=True))


def compute_binormal_smooth(case: Case) -> dict[str, Any]:
    auc, a, b = (row.estimate for row in _build_curve(case, n_boot=20).smooth().estimates)
    return {"auc": auc, "a": a, "b": b, "intercept": a / b, "slope": -1 / b}


def compute_venkatraman_paired(case: Case) -> dict[str, Any]:
    curves, permutations = (
        (_build_curve(case, "score1"), _build_curve(case, "score2")),
        case.options.get("n_permutations", 20),
    )
    return gx.compare(*curves, paired=True, method="venkatraman", n_boot=permutations)[
        "venkatraman"
    ].to_dict()


def compute_bootstrap_auc(case: Case) -> dict[str, Any]:
    if "focus" not in case.options:
        return to_interval_dict(
            _build_curve(case, method="bootstrap", n_boot=case.options["n_boot"])["auc"]
        )
    curve = _build_curve(case, n_boot=case.options["n_boot"])
    return to_interval_dict(
        curve.partial_auc(**_get_partial_range(case), method="bootstrap")["partial_auc"]
    )


def compute_bootstrap_sensitivity(case: Case) -> dict[str, Any]:
    curve = _build_curve(case, n_boot=case.options["n_boot"])
    limits = curve.sensitivity_at(case.options["at_specificity"], method="bootstrap").confint()
    lower, upper = limits.loc[["sensitivity_interpolated"]].to_numpy().T
    return {"lower": lower, "upper": upper}


def _build_curve(case: Case, score: str = "score", group: str | None = None, **options: Any) -> Any:
    data = case.load_data()
    return gx.roc(
        case.inputs["label"],
        case.inputs[score],
        data=data if group is None else data[data[case.inputs["group"]] == group],
        direction=_get_direction(case),
        conf_level=case.options.get("conf_level", 0.95),
        **options,
    )


def _get_direction(case: Case) -> str:
    return case.options.get("direction", "higher").removesuffix("_is_positive")


def _get_partial_range(case: Case) -> dict[str, Any]:
    return {case.options["focus"]: case.options["range"]}

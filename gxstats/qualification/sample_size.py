"""Reference cases of sample size and power."""

from typing import Any

import gxstats as gx
from gxstats.design.size import SampleSize
from gxstats.qualification.cases import Case


def _get_unrounded(design: SampleSize, term: str) -> float:
    return design[term].extra["unrounded"]


def compute_auc_test_n(case: Case) -> dict[str, Any]:
    alternative = case.options["alternative"].replace("one.sided", "greater")
    options = {**case.options, "alternative": alternative, "method": "obuchowski"}
    design = gx.size_auc(**case.inputs, **options)
    sizes = {term: _get_unrounded(design, term) for term in ("n_cases", "n_controls")}
    return sizes | {term: design[term].estimate for term in ("power", "auc")}


compute_auc_test_power = compute_auc_test_n
compute_auc_test_detectable = compute_auc_test_n


def compute_two_auc_pilot(case: Case) -> dict[str, Any]:
    data, truth = case.load_data(), case.inputs["label"]
    first, second = (gx.roc(truth, case.inputs[score], data=data) for score in ("score1", "score2"))
    design = gx.size_two_aucs(pilot=(first, second), **case.options)
    pilot_size_options: dict[str, Any] = {
        **case.options,
        "power": None,
        "n_cases": int(data[truth].sum()),
    }
    power = gx.size_two_aucs(pilot=(first, second), **pilot_size_options)["power"].estimate
    sizes = {term: _get_unrounded(design, term) for term in ("n_cases", "n_controls")}
    return sizes | {"power_at_pilot_size": power}


def _get_rounded_and_unrounded(design: SampleSize, *terms: str) -> dict[str, Any]:
    exact = {f"{term}_exact": _get_unrounded(design, term) for term in terms}
    return exact | {term: design[term].estimate for term in terms}


def compute_buderer(case: Case) -> dict[str, Any]:
    design = gx.size_precision(**case.inputs, **case.options)
    return _get_rounded_and_unrounded(design, "n_for_sensitivity", "n_for_specificity")


def compute_pepe_joint(case: Case) -> dict[str, Any]:
    design = gx.size_joint(
        sensitivity=case.inputs["tpf1"],
        min_sensitivity=case.inputs["tpf0"],
        specificity=1 - case.inputs["fpf1"],
        min_specificity=1 - case.inputs["fpf0"],
        **case.options,
    )
    return _get_rounded_and_unrounded(design, "n_cases", "n_controls")


def compute_dobbin_simon(case: Case) -> dict[str, Any]:
    names = {"standardized_fold_change": "effect", "n_features": "n_genes"}
    design = gx.size_training(**{names.get(key, key): value for key, value in case.inputs.items()})
    return {"n_cases": design.n_cases, "n_controls": design.n_controls}


def compute_riley_validation(case: Case) -> dict[str, Any]:
    inputs = dict(case.inputs)
    shape = inputs.pop("distribution")
    if shape["type"] == "beta_risk":
        inputs["beta"] = shape["a"], shape["b"]
    else:
        inputs["normal"] = shape["mean"], shape["sd"]
    widths = {name.replace("_ci", ""): width for name, width in case.options.items()}
    return {row.term: row.estimate for row in gx.size_riley(**inputs, **widths).estimates}


def compute_hanley_mcneil_se(case: Case) -> dict[str, Any]:
    cases, n = case.inputs["n_cases"], case.inputs["n_cases"] + case.inputs["n_controls"]
    design = gx.size_auc_precision(auc=case.inputs["auc"], prevalence=cases / n, n=n)
    return {"se": design["std_error"].estimate}


def compute_hanley_mcneil_n(case: Case) -> dict[str, Any]:
    inputs = dict(case.inputs)
    inputs["half_width"] = inputs.pop("ci_width") / 2
    design = gx.size_auc_precision(**inputs, **case.options)
    return {"n_total_exact": _get_unrounded(design, "n"), "n_total": design.n}

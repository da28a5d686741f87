"""Reference cases of one binary test."""

from typing import Any

import gxstats as gx
from gxstats.qualification.cases import Case
from gxstats.qualification.proportion_ci import to_interval_dict


def compute_accuracy_measures(case: Case) -> dict[str, Any]:
    epir_options: dict[str, Any] = {
        "lr_method": "log",
        "dor_method": "woolf",
        "youden_method": "sum",
    }
    return _index_by_term(gx.accuracy(**case.inputs, **case.options, **epir_options))


def compute_lr_score_ci(case: Case) -> dict[str, Any]:
    return _index_by_term(gx.accuracy(**case.inputs, **case.options))


def compute_dor_haldane(case: Case) -> dict[str, Any]:
    return to_interval_dict(gx.accuracy(**case.inputs, **case.options, dor_method="haldane")["dor"])


def compute_predictive_values_at_prevalence(case: Case) -> dict[str, Any]:
    counts = dict(case.inputs)
    prevalence = counts.pop("prevalence")
    result: Any = gx.accuracy(**counts, conf_level=case.options["conf_level"])
    return _index_by_term(result.at_prevalence(prevalence, method=case.options["method"]))


def compute_joint_rectangle(case: Case) -> dict[str, Any]:
    level, method = case.options["joint_conf_level"], case.options["method"]
    result: Any = gx.accuracy(**case.inputs)
    region = result.joint_region(level, method=method)
    return _index_by_term(region) | {"marginal_conf_level": region["tpf"].conf_level}


def compute_agreement(case: Case) -> dict[str, Any]:
    intervals = _index_by_term(gx.agreement(**case.inputs, **case.options))
    return intervals | {"overall": intervals["overall_agreement"]}


def _index_by_term(result: gx.Result) -> dict[str, Any]:
    return {row.term: to_interval_dict(row) for row in result.estimates}

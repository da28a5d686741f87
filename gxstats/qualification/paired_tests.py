"""Reference cases of two binary tests of the same samples."""

from collections.abc import Mapping
from typing import Any

import numpy as np

import gxstats as gx
from gxstats.qualification.cases import Case
from gxstats.qualification.proportion_ci import to_interval_dict

_CELLS = ("both_pos", "only_1_pos", "only_2_pos", "both_neg")


def compute_mcnemar(case: Case) -> dict[str, Any]:
    tests = _build_paired_tests(case.inputs, case.inputs)
    return gx.compare(*tests, paired=True, test=case.options["method"])[
        "sensitivity_difference"
    ].to_dict()


def compute_paired_difference_ci(case: Case) -> dict[str, Any]:
    tests = _build_paired_tests(case.inputs, case.inputs)
    return to_interval_dict(
        gx.compare(*tests, paired=True, **case.options)["sensitivity_difference"]
    )


def compute_relative_tpf_fpf(case: Case) -> dict[str, Any]:
    first, second = _build_paired_tests(**case.inputs)
    result = gx.compare(second, first, paired=True, **case.options)
    rows = {measure: result[f"{measure}_ratio"] for measure in case.expected}
    return {
        measure: to_interval_dict(row)
        | {"ratio": row.estimate, "se_log": row.std_error, "p_value": row.p_value}
        for measure, row in rows.items()
    }


compute_relative_predictive_values = compute_relative_tpf_fpf


def compute_predictive_value_test(case: Case) -> dict[str, Any]:
    first, second = _build_paired_tests(**case.inputs)
    result = gx.compare(first, second, paired=True, predictive_test=case.options["method"])
    return {
        measure: {
            "test1": first[measure].estimate,
            "test2": second[measure].estimate,
            "statistic": result[f"{measure}_difference"].statistic ** 2,
            "p_value": result[f"{measure}_difference"].p_value,
        }
        for measure in ("ppv", "npv")
    }


def _build_paired_tests(
    diseased: Mapping[str, int], non_diseased: Mapping[str, int]
) -> tuple[Any, Any]:
    """Both tests' accuracy, from a row for each sample of the two tables."""
    counts = [table[cell] for table in (diseased, non_diseased) for cell in _CELLS]
    truth, first, second = np.repeat(
        [[1] * 4 + [0] * 4, [1, 1, 0, 0] * 2, [1, 0] * 4], counts, axis=1
    )
    return gx.accuracy(truth, first), gx.accuracy(truth, second)

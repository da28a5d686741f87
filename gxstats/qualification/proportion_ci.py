"""Reference cases of one proportion."""

from typing import Any

import gxstats as gx
from gxstats.core.result import Estimate
from gxstats.qualification.cases import Case


def to_interval_dict(row: Estimate) -> dict[str, float]:
    return {"estimate": row.estimate, "lower": row.conf_low, "upper": row.conf_high}


def compute_proportion_ci(case: Case) -> dict[str, Any]:
    return to_interval_dict(gx.proportion(**case.inputs, **case.options)["proportion"])

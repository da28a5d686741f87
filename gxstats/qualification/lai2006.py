"""Lai's similarity criterion, against the asterisks in the paper's table."""

from typing import Any

import numpy as np

from gxstats.qualification.cases import Case
from gxstats.resampling import comparison


def compute_similar_to_best(case: Case) -> dict[str, Any]:
    errors, deviations = (np.array(case.inputs[k]) for k in ("mean_error_percent", "sd_percent"))
    return {"similar": comparison.mark_similar_to_best(errors, deviations).tolist()}

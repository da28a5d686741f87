"""A test's concordance and hazard ratio in each cohort, site and subgroup."""

import dataclasses
import math
from collections.abc import Iterator

from gxstats.core.result import Estimate
from gxstats.core.types import Bools, Floats
from gxstats.performance.concordance import build_concordance
from gxstats.study.validation.subgroups import POOLED, Subgroups, iterate_factors
from gxstats.study.validation.survival.cohort import PredictedCohort, SurvivalData


def analyze_subgroups(
    cohort: PredictedCohort, standardized: Floats | None, data: SurvivalData, conf_level: float
) -> Subgroups | None:
    """Hazard ratios are per SD of ``standardized`` or, without it, of the two extreme groups."""
    if not (factors := dict(iterate_factors(data))):
        return None
    factors[""] = {POOLED: cohort.has_score}
    rows = [
        dataclasses.replace(row, extra={"factor": factor, "level": level, **row.extra})
        for factor, groups in factors.items()
        for level, members in groups.items()
        for row in _estimate_subgroup(cohort, standardized, members & cohort.has_score, conf_level)
    ]
    return Subgroups(title="Subgroups", estimates=rows)


def _estimate_subgroup(
    cohort: PredictedCohort, standardized: Floats | None, members: Bools, conf_level: float
) -> Iterator[Estimate]:
    patients = cohort.take_rows(members)
    if patients.outcome.n_events:
        concordance = build_concordance(patients.build_scores(), conf_level)["concordance"]
        yield patients.label_cause_specific(concordance)
    else:
        yield Estimate("concordance", math.nan, extra=patients.count_patients())
    if standardized is None:
        yield patients.estimate_group_hazard_ratio(conf_level)
    else:
        row = patients.estimate_hazard_ratio(standardized[members], conf_level)
        yield dataclasses.replace(row, term="hazard_ratio_per_sd")

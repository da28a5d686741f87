"""The measures on which a plan can set a performance goal."""

import math
from dataclasses import dataclass

lazy from gxstats.measures.measure import Measure
lazy from gxstats.measures.registry import MEASURES


@dataclass(frozen=True)
class GroupMeasure:
    """A measure of the lowest and highest risk groups, with the fields that a criterion needs."""

    bounds: tuple[float, float]
    minimize: bool = False
    uses_calls: bool = True


_GROUP_MEASURES = {
    "hazard_ratio": GroupMeasure((0, math.inf)),
    "risk_difference": GroupMeasure((-1, 1)),
    "low_group_risk": GroupMeasure((0, 1), minimize=True),
    "high_group_risk": GroupMeasure((0, 1)),
}


def list_goal_names() -> set[str]:
    return {*MEASURES, *_GROUP_MEASURES}


def get_goal_measure(name: str) -> Measure | GroupMeasure:
    return MEASURES.get(name) or _GROUP_MEASURES[name]


def is_upper_goal(term: str) -> bool:
    """Whether the goal for ``term`` is a maximum, which the upper confidence limit is tested on."""
    return term in list_goal_names() and get_goal_measure(term).minimize

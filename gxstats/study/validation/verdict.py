"""A plan's acceptance criteria, and the verdict on them."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from gxstats.core.result import Estimate, Result
from gxstats.core.text import format_number, format_term
from gxstats.study.plan.criteria import get_goal_measure, is_upper_goal
from gxstats.study.plan.schema import Acceptance
from gxstats.study.sections.common.formatting import join_words
from gxstats.study.validation.deviations import Deviation

MET, NOT_MET, NOT_EVALUABLE = "met", "not met", "not evaluable"

_COMPARISON_VERBS = (("does not exceed", "exceeds"), ("is not below", "is below"))
_NOT_EVALUABLE_REASONS = {
    "test.model_hash": "the plan does not name the model that was run",
    "test.score": "the plan does not name the score that was analysed",
    "test.threshold": "the plan does not name the cut-off that was used",
    "test.direction": "the score's direction is not the plan's",
    "test.positive": "the plan does not name the positive class that was used",
    "test.negative": "the plan does not name the negative class that was used",
    "test.positive_call": "the plan does not name the positive call that was used",
    "test.no_call": "the plan does not name the no-call label that was used",
    "test.gene_map_hash": "the plan does not name the gene map that was used",
    "design.outcome": "the outcome column is not the plan's",
    "design.time": "the time column is not the plan's",
    "design.event": "the event column is not the plan's",
    "design.event_value": "the plan does not name the event that was analysed",
    "design.competing": "the competing events are not the plan's",
    "design.horizon": "the plan does not name the horizon that was used",
    "design.time_unit": "the time unit is not the plan's",
    "design.where": "the analysis population is not the plan's, which could change the result",
    "design.patient": "samples are not linked to patients as the plan requires",
    "acceptance.missing_outcomes": "the samples with no outcome could change the result, and "
    "the plan does not exclude them",
    "design.site": "the plan's site column was not supplied",
    "samples": "samples are shared with the development set",
    "design.reference_standard": "the plan's criteria need a reference standard",
}


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Verdict(Result):
    """A row for each criterion, with its one-sided limit, its ``goal`` and its ``status``."""

    verdict: str
    reason: str
    deviations: tuple[Deviation, ...]

    def format_lines(self) -> list[str]:
        """The reason, the criteria and the deviations, for the console."""
        criteria = [
            f"{format_term(row.term)}: {_name_limits([row])} limit "
            f"{format_number(get_tested_limit(row))}, goal "
            f"{'below' if is_upper_goal(row.term) else 'above'} {row.extra['goal']:g}: "
            f"{row.extra['status']}"
            for row in self.estimates
        ]
        deviations = [
            f"deviation in {d.key}: {d.found} (planned: {d.planned})" for d in self.deviations
        ]
        return [self.reason, *criteria, *deviations]


class CriteriaEvaluator(Protocol):
    """The parts of a verdict that depend on the kind of outcome."""

    def estimate_goal_measures(self) -> Sequence[Estimate]:
        """A row for each of the plan's goals, with two-sided limits at the level 1 - 2 alpha."""

    def can_exclusions_matter(self, is_met: bool) -> bool:
        """Whether the conclusion changes if all excluded samples are called against it."""

    def find_deviations(self, *, exclusions_matter: bool) -> tuple[Deviation, ...]: ...

    def find_site_confounding(self, is_met: bool) -> Iterator[str]:
        """A reason for each site column whose effect these samples cannot separate."""


def evaluate_criteria(acceptance: Acceptance, evaluator: CriteriaEvaluator) -> Verdict:
    """Every goal must be passed by its one-sided limit, so no level needs adjusting."""
    rows = evaluator.estimate_goal_measures()
    is_met = are_goals_met(acceptance, rows)
    exclusions_matter = evaluator.can_exclusions_matter(is_met)
    deviations = evaluator.find_deviations(exclusions_matter=exclusions_matter)
    reasons = list(dict.fromkeys(_NOT_EVALUABLE_REASONS[d.key] for d in deviations if d.voids))
    reasons += evaluator.find_site_confounding(is_met)
    criteria = []
    for row, (name, goal) in zip(rows, acceptance.goals().items(), strict=True):
        status = MET if _is_goal_met(row, goal) else NOT_MET
        if reasons or math.isnan(get_tested_limit(row)):
            status = NOT_EVALUABLE
        one_sided = _convert_to_one_sided(row, name, acceptance.alpha)
        criteria.append(one_sided.with_extra(goal=goal, status=status))
    verdict, reason = _decide_verdict(criteria, reasons)
    return Verdict(
        title="Acceptance criteria",
        estimates=criteria,
        verdict=verdict,
        reason=reason,
        deviations=deviations,
    )


def get_tested_limit(row: Estimate) -> float:
    """The confidence limit that a criterion compares with its goal."""
    return row.conf_high if is_upper_goal(row.term) else row.conf_low


def are_goals_met(acceptance: Acceptance, rows: Sequence[Estimate]) -> bool:
    return all(map(_is_goal_met, rows, acceptance.goals().values(), strict=True))


def _is_goal_met(row: Estimate, goal: float) -> bool:
    return row.conf_high < goal if is_upper_goal(row.term) else row.conf_low > goal


def _convert_to_one_sided(row: Estimate, name: str, alpha: float) -> Estimate:
    """A one-sided limit at level 1 - alpha is one end of a two-sided interval at 1 - 2 alpha."""
    measure = get_goal_measure(name)
    lowest, highest = map(float, measure.bounds)
    return dataclasses.replace(
        row,
        conf_low=lowest if measure.minimize else row.conf_low,
        conf_high=row.conf_high if measure.minimize else highest,
        conf_level=1 - alpha,
        statistic=math.nan,
    )


def _name_limits(rows: Sequence[Estimate]) -> str:
    return "upper" if all(is_upper_goal(row.term) for row in rows) else "lower"


def _decide_verdict(criteria: Sequence[Estimate], reasons: Sequence[str]) -> tuple[str, str]:
    if reasons:
        return NOT_EVALUABLE, f"No verdict can be given: {'; '.join(reasons)}."
    if not criteria:
        return NOT_EVALUABLE, "No verdict can be given: the plan has no acceptance criteria."
    statuses = {row.extra["status"] for row in criteria}
    status = next(each for each in (NOT_EVALUABLE, NOT_MET, MET) if each in statuses)
    rows = [row for row in criteria if row.extra["status"] == status]
    if status == NOT_EVALUABLE:
        return status, f"These data give no confidence limit for {_join_terms(rows)}."
    sentences = [
        f"The {_name_limits(group)} confidence limit {verbs[status == MET]} the goal for "
        f"{_join_terms(group)}."
        for is_upper, verbs in enumerate(_COMPARISON_VERBS)
        if (group := [row for row in rows if is_upper_goal(row.term) == is_upper])
    ]
    return status, " ".join(sentences)


def _join_terms(rows: Sequence[Estimate]) -> str:
    return join_words([format_term(row.term) for row in rows])

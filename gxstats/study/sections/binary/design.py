"""The author's statements, the plan's criteria, and the deviations from it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gxstats.core.types import Floats
from gxstats.reporting.document import (
    Section,
    Text,
)
from gxstats.study.plan.schema import Acceptance, Plan
from gxstats.study.sections.common import formatting
from gxstats.study.sections.common.plan import build_statements_section
from gxstats.study.validation.binary.index_test_results import IndexTestResults
from gxstats.study.validation.settings import Settings

_SAMPLING_DESCRIPTIONS = {
    "cohort": "A cohort: the classes are as common as in the population sampled.",
    "case_control": "Case-control: the share of each class was set by the design.",
}


class CutoffSource(NamedTuple):
    """How the primary index test's cut-off was fixed, and the sentence that reports it."""

    kind: str
    description: str


def classify_cutoff_source(
    primary: IndexTestResults, plan: Plan | None, *, has_model: bool
) -> CutoffSource:
    if primary.exploratory:
        return CutoffSource(
            "exploratory", "The cut-off was chosen on these data, so it is exploratory."
        )
    if has_model:
        return CutoffSource("locked", "The cut-off is the one locked in the model.")
    if not primary.test.cuts:
        return CutoffSource("none", "The calls were supplied without scores.")
    if plan and plan.test.threshold == primary.test.cuts[0]:
        return CutoffSource("planned", "The cut-off is the one in the plan.")
    return CutoffSource(
        "given", "The cut-off was supplied by the analyst; no plan shows that it was fixed first."
    )


def describe_tests(results_by_test: Sequence[IndexTestResults]) -> str:
    """Each index test's decision rule, one per line."""
    parts = []
    for results in results_by_test:
        test = results.test
        if results.exploratory:
            parts.append(f"{test.name}: {test.direction} scores are positive; no cut-off was given")
        elif test.cuts:
            parts.append(f"Positive if {test.full_rule}")
        elif test.positive_call is not None:
            parts.append(f"{test.name}: calls as supplied, “{test.positive_call}” is positive")
        else:
            parts.append(f"{test.name}: calls as supplied")
    return "\n".join(parts)


def _describe_planned_size(plan: Plan | None) -> str | None:
    if plan is None:
        return None
    size = plan.size
    counts = {"positive": size.n_cases, "negative": size.n_controls}
    numbers = ", ".join(f"{n:,} in the {name} class" for name, n in counts.items() if n)
    return " ".join(filter(None, [numbers and f"{numbers}.", size.rationale])) or None


def build_design_section(
    plan: Plan | None, settings: Settings, independence: str | None
) -> Section:
    statements = plan.get_statements() if plan else {}
    reference_label = "Comparator" if settings.agreement else "Reference standard"
    facts: list[tuple[str, Text | None]] = [
        (reference_label, statements.get("reference_standard")),
        ("Sampling", _SAMPLING_DESCRIPTIONS.get(settings.sampling or "")),
        ("Planned size", _describe_planned_size(plan)),
    ]
    return build_statements_section(plan, facts, independence)


def describe_unscored(acceptance: Acceptance, scores: Floats | None) -> str:
    """How the criterion on the AUC treats samples with no score, if there are any."""
    has_rank_criterion = any(map(formatting.is_rank_measure, acceptance.goals()))
    has_unscored = scores is not None and np.isnan(scores).any()
    if has_rank_criterion and acceptance.no_calls == "errors" and has_unscored:
        return " In this AUC, a sample with no score ranks on the wrong side of every other."
    return ""

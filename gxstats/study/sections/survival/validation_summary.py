"""Page one of a prognostic validation: the clinical claim, and the study's identity."""

import itertools
from collections.abc import Iterator, Sequence

from gxstats.core import text
from gxstats.core.result import Estimate
from gxstats.reporting.document import Banner, Headline, Text
from gxstats.study.artifacts.provenance import Provenance
from gxstats.study.plan.schema import Acceptance, Plan
from gxstats.study.sections.common import formatting
from gxstats.study.sections.common.front_page import describe_inputs, format_short_hash
from gxstats.study.sections.survival.index_tests import describe_rule
from gxstats.study.sections.survival.patients import describe_endpoint
from gxstats.study.sections.survival.row_labels import format_horizon, get_reference_group
from gxstats.study.validation.survival.cohort import PredictedCohort, SurvivalData
from gxstats.study.validation.survival.index_test_results import PrognosticResults
from gxstats.study.validation.survival.risk_groups import ALL_PATIENTS

_MAX_HEADLINE_ITEMS = 4


def build_title(tests: Sequence[PrognosticResults], data: SurvivalData, plan: Plan | None) -> str:
    if plan and (title := plan.get_statements().get("title")):
        return title
    names = [results.test.name for results in tests]
    if data.model is not None:
        names[0] = f"the {len(data.model.genes):,}-gene signature"
    horizon = format_horizon(tests[0].cohort)
    return f"Prognostic value of {formatting.join_words(names)}: risk by {horizon}"


def build_summary_banner(rows: Sequence[Estimate], primary: PrognosticResults) -> Banner:
    """Without a plan: the risks of the extreme groups, or else the concordance."""
    if len(risks := _select_group_risks(rows)) > 1:
        high, low = (
            f"{formatting.format_value(r)} for “{r.extra['group']}”"
            for r in risks[::-1][:: len(risks) - 1]
        )
        title = f"The risk by {format_horizon(primary.cohort)} was {high} and {low}"
    else:
        value = formatting.format_value(primary.concordance["concordance"])
        title = f"{primary.test.name} has a concordance of {value}; no risk groups were validated"
    return Banner(title, "No plan was supplied, so there is no verdict.")


def build_headlines(rows: Sequence[Estimate], primary: PrognosticResults) -> Iterator[Headline]:
    """A row of risks and their difference, and a row of the measures of discrimination."""
    cohort, horizon = primary.cohort, format_horizon(primary.cohort)
    last_rows, reference = {row.term: row for row in rows}, get_reference_group(cohort)
    risks = _select_group_risks(rows)
    items = [
        _build_item(
            f"Risk by {horizon}: {row.extra['group']}",
            row,
            text.format_count(row.extra["n"], "patient"),
        )
        for row in risks or [last_rows["risk"]]
    ]
    if row := last_rows.get("risk_difference"):
        items.append(_build_item("Risk difference", row, f"{row.extra['group']} minus {reference}"))
    if len(risks) > 1:
        yield Headline(items)
        items = []
    kind = "cause-specific" if cohort.is_competing.any() else "unadjusted"
    if len(risks) > 1:
        row = last_rows["hazard_ratio"]
        items.append(
            _build_item("Hazard ratio", row, f"{row.extra['group']} vs {reference}; {kind}")
        )
    elif row := last_rows.get("hazard_ratio_per_sd"):
        items.append(_build_item("Hazard ratio per SD", row, kind))
    row = last_rows["concordance"]
    items.append(
        _build_item(
            "Concordance", row, "Harrell's" + "; cause-specific" * bool(cohort.is_competing.any())
        )
    )
    if (row := last_rows.get("auc")) and not primary.has_dependent_censoring:
        items.append(_build_item(f"AUC at {horizon}", row, "over all cut-offs"))
    if row := last_rows.get("observed_over_expected"):
        items.append(_build_item("Calibration", row, "observed / predicted risk"))
    row_length = len(items) if len(items) <= _MAX_HEADLINE_ITEMS else _MAX_HEADLINE_ITEMS - 1
    yield from map(Headline, itertools.batched(items, row_length, strict=False))


def _select_group_risks(rows: Sequence[Estimate]) -> list[Estimate]:
    return [row for row in rows if row.term == "risk" and row.extra["group"] != ALL_PATIENTS]


def _build_item(label: str, row: Estimate, detail: str) -> tuple[str, str, str]:
    return label, *formatting.build_headline_item(row, detail)[1:]


def describe_criteria(acceptance: Acceptance, cohort: PredictedCohort) -> str:
    """The end of the criteria's footnote."""
    remark = f" Risks and accuracy are at {format_horizon(cohort)}."
    if acceptance.no_calls == "errors" and not cohort.has_score.all():
        remark += " The estimates below leave out the patients with no result."
    return remark


def list_study_facts(
    tests: Sequence[PrognosticResults], data: SurvivalData, plan: Plan | None, origin: Provenance
) -> list[tuple[str, Text | None]]:
    outcome = data.samples.outcome
    patients = f"{len(outcome):,}, with {text.format_count(outcome.n_events, 'event')}"
    if competing_count := int(tests[0].cohort.is_competing.sum()):
        patients += f" and {text.format_count(competing_count, 'competing event')}"
    for group in (*origin.left_out, *data.samples.left_out):
        patients += f"; {group.count:,} more {group.reason} were excluded"
    statements = plan.get_statements() if plan else {}
    facts: list[tuple[str, Text | None]] = [
        *([("Intended use", statements["intended_use"])] if "intended_use" in statements else []),
        ("Test", "\n".join(map(describe_rule, tests))),
        ("Endpoint", statements.get("endpoints") or describe_endpoint(data)),
        ("Patients", patients),
    ]
    if data.model is not None:
        description = f"{data.model.name}, {text.format_count(len(data.model.genes), 'gene')} "
        facts.append(("Model", (description, format_short_hash(data.model.hash))))
    facts.append(("Data", describe_inputs(origin, ("samples", "expression"))))
    if plan:
        facts.append(("Plan", describe_inputs(origin, ("plan",)) or format_short_hash(plan.hash)))
    return facts

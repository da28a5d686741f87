"""The report of a validation with time to event. A section appears where its input exists."""

from collections.abc import Iterator, Sequence

from gxstats.reporting.document import Block, Data, Document, Facts, Section
from gxstats.study.sections.common.checklists import build_checklist_section
from gxstats.study.sections.common.clinical import (
    build_interaction_section,
    build_reproducibility_section,
)
from gxstats.study.sections.common.front_page import select_major_notes
from gxstats.study.sections.common.model import build_model_section
from gxstats.study.sections.common.plan import (
    build_criteria_table,
    build_plan_section,
    build_verdict_banner,
    describe_independence,
)
from gxstats.study.sections.survival import hazards, horizon_performance, patients
from gxstats.study.sections.survival import validation_summary as summary
from gxstats.study.sections.survival.risk_groups import build_risk_groups_section
from gxstats.study.sections.survival.validation_methods import build_methods_section
from gxstats.study.validation.result import Validation
from gxstats.study.validation.survival.cohort import SurvivalData

_MINOR_SECTIONS = ("accuracy", "bayes", "calibration", "comparison")


def build_document(study: Validation, data: SurvivalData) -> Document:
    sections = [study.append_notes(section) for section in _build_sections(study, data) if section]
    return study.assemble_document(
        "Validation report",
        summary.build_title(study.findings, data, study.plan),
        list(_build_front_page(study, data)),
        [*sections, _build_checklists(study, data, sections)],
        seed=study.settings.seed,
        model_hash=None if data.model is None else data.model.hash,
        verdict=study.verdict,
    )


def _build_front_page(study: Validation, data: SurvivalData) -> Iterator[Block]:
    primary, plan, verdict = study.findings[0], study.plan, study.judgement
    own_rows = [row for row in study.estimates if row.extra["test"] == primary.test.name]
    yield Data("performance", study.tidy())
    if plan and verdict:
        yield build_verdict_banner(verdict)
        if verdict.estimates:
            remark = summary.describe_criteria(plan.acceptance, primary.cohort)
            yield build_criteria_table(verdict, plan.acceptance, remark)
    else:
        yield summary.build_summary_banner(own_rows, primary)
    yield from summary.build_headlines(own_rows, primary)
    yield Facts(summary.list_study_facts(study.findings, data, plan, study.provenance))
    minor = {note for key in _MINOR_SECTIONS for note in study.notes_by_section.get(key, ())}
    minor = {note for note in minor if note.code != "miscalibrated"}
    yield from select_major_notes(study.notes, minor)


def _build_sections(study: Validation, data: SurvivalData) -> Iterator[Section | None]:
    tests, analyses, plan, settings = study.findings, study.analyses, study.plan, study.settings
    primary, conf_level, independence = tests[0], settings.conf_level, None
    if data.model is not None:
        independence = describe_independence(data.n_shared, study.notes, holdout=settings.holdout)
    yield patients.build_design_section(plan, independence)
    if plan and study.judgement:
        yield build_plan_section(plan, study.judgement, data)
    yield patients.build_patient_flow_section(primary, data, study.provenance.left_out)
    yield patients.build_cohorts_section(primary, data)
    if data.model is not None:
        yield build_model_section(data.model)
    yield build_risk_groups_section(analyses, primary, conf_level)
    yield hazards.build_hazards_section(analyses, primary.cohort, data, conf_level)
    yield horizon_performance.build_discrimination_section(tests, conf_level)
    yield horizon_performance.build_accuracy_section(tests, conf_level)
    yield horizon_performance.build_bayes_section(tests, settings)
    yield horizon_performance.build_risk_section(analyses, primary.cohort, conf_level)
    yield horizon_performance.build_comparison_section(study.comparisons, primary.test.name)
    if subgroups := analyses.get("subgroups"):
        yield hazards.build_subgroups_section(subgroups, conf_level)
    if interaction := analyses.get("treatment_interaction"):
        yield build_interaction_section(interaction, is_exploratory=False)
    if reproducibility := analyses.get("reproducibility"):
        yield build_reproducibility_section(reproducibility)
    yield build_methods_section(tests, analyses, data, plan, settings)


def _build_checklists(
    study: Validation, data: SurvivalData, sections: Sequence[Section]
) -> Section:
    plan, primary = study.plan, study.findings[0]
    statements = plan.get_statements() if plan else {}
    if "endpoints" in statements:
        statements["reference_standard"] = statements["endpoints"]
    is_planned = plan and (plan.test.threshold,) == primary.test.cuts[:1]
    if data.model is not None or primary.is_exploratory or is_planned:
        statements["cutoff"] = "its source is known"
    return build_checklist_section(
        ["REMARK", *["TRIPOD+AI"] * (primary.cohort.risks is not None)],
        sections,
        statements,
        by_centre=bool(data.columns.keys() & {"cohort", "site"}),
        cutoff_section="methods",
        outcome_key="endpoints",
    )

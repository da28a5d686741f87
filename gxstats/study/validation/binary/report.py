"""The validation report: its sections, in order. A section appears where its input exists."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from gxstats.core.notes import Note
from gxstats.performance.comparison.dispatch import Comparison
from gxstats.reporting.document import Block, Data, Document, Facts, Section
from gxstats.study.plan.schema import Plan
from gxstats.study.sections.binary import (
    accuracy,
    clinical,
    design,
    discrimination,
    predictive_values,
)
from gxstats.study.sections.binary import validation_summary as summary
from gxstats.study.sections.binary.cohorts import build_cohorts_section
from gxstats.study.sections.binary.comparison import build_comparison_section
from gxstats.study.sections.binary.flow import build_call_flow_section
from gxstats.study.sections.binary.methods import build_methods_section
from gxstats.study.sections.binary.subgroups import build_subgroups_section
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
from gxstats.study.validation.binary.index_test_results import IndexTestResults
from gxstats.study.validation.data import ValidationData
from gxstats.study.validation.result import Validation
from gxstats.study.validation.settings import Settings
from gxstats.study.validation.verdict import Verdict


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class ValidationReport:
    """Passes each of a validation's results to the section that shows it.

    ``study`` supplies what every kind of validation has: headline estimates, notes and provenance.
    """

    study: Validation
    results_by_test: Sequence[IndexTestResults]
    comparisons: Mapping[str, Mapping[str, Comparison]]
    analyses: Mapping[str, Any]
    verdict: Verdict | None
    plan: Plan | None
    settings: Settings
    data: ValidationData | None
    notes_by_section: Mapping[str, Sequence[Note]]

    def build_document(self) -> Document:
        model = self.data.model if self.data else None
        cutoff_source = design.classify_cutoff_source(
            self.results_by_test[0], self.plan, has_model=model is not None
        )
        sections = [self.study.append_notes(s) for s in self._build_sections(cutoff_source) if s]
        return self.study.assemble_document(
            "Agreement report" if self.settings.agreement else "Validation report",
            summary.build_title(self.results_by_test, self.data, self.plan, self.settings),
            list(self._build_front_page()),
            [*sections, self._build_checklists(sections, cutoff_source)],
            seed=self.settings.seed,
            model_hash=None if model is None else model.hash,
            verdict=self.verdict.verdict if self.verdict else None,
        )

    def _build_front_page(self) -> Iterator[Block]:
        results_by_test, primary, data = self.results_by_test, self.results_by_test[0], self.data
        yield Data("performance", self.study.tidy())
        if self.plan and self.verdict:
            yield build_verdict_banner(self.verdict)
            if self.verdict.estimates:
                yield build_criteria_table(
                    self.verdict,
                    self.plan.acceptance,
                    design.describe_unscored(self.plan.acceptance, primary.test.scores),
                )
        else:
            yield summary.build_summary_banner(primary, self.comparisons, data, self.settings)
        if len(results_by_test) == 1:
            yield summary.build_headline(primary, self.analyses.get("survival"))
        else:
            yield summary.build_headline_table(
                results_by_test,
                self.settings.conf_level,
                has_comparison=any(self.comparisons.values()),
            )
        yield Facts(
            summary.list_study_facts(results_by_test, data, self.plan, self.study.provenance)
        )
        yield from select_major_notes(
            self.study.notes, summary.select_minor_notes(self.notes_by_section)
        )

    def _build_sections(self, cutoff_source: design.CutoffSource) -> Iterator[Section | None]:
        results_by_test, data, plan, settings = (
            self.results_by_test,
            self.data,
            self.plan,
            self.settings,
        )
        independence = None
        if data and data.model is not None:
            independence = describe_independence(
                data.n_shared, self.study.notes, holdout=settings.holdout
            )
        yield design.build_design_section(plan, settings, independence)
        if plan and self.verdict:
            yield build_plan_section(plan, self.verdict, data)
        if data:
            yield from self._build_sample_sections(data)
        yield accuracy.build_accuracy_section(results_by_test, settings, cutoff_source)
        yield accuracy.build_risk_groups_section(results_by_test, settings)
        yield accuracy.build_no_calls_section(results_by_test, settings)
        yield predictive_values.build_predictive_values_section(
            results_by_test, settings.conf_level
        )
        yield predictive_values.build_bayes_section(
            results_by_test, settings, self.analyses.get("probability_thresholds")
        )
        if data:
            yield from self._build_performance_sections(data)
            yield from self._build_clinical_sections(data)
        yield build_methods_section(
            results_by_test, self.comparisons, self.analyses, data, plan, settings, cutoff_source
        )

    def _build_sample_sections(self, data: ValidationData) -> Iterator[Section]:
        yield build_call_flow_section(
            self.results_by_test, data.samples, self.study.provenance.left_out
        )
        yield build_cohorts_section(
            data.get_columns("describe"),
            data.samples.is_positive,
            data.samples.classes,
            data.get_column("cohort"),
            None if data.model is None else data.model.training,
            scores=data.tests[0].scores,
        )
        if data.model is not None:
            yield build_model_section(data.model)

    def _build_performance_sections(self, data: ValidationData) -> Iterator[Section | None]:
        tests = [results.test for results in self.results_by_test]
        conf_level = self.settings.conf_level
        yield discrimination.build_roc_section(self.results_by_test, data.samples, conf_level)
        yield discrimination.build_curve_details_section(self.analyses, tests[0].name)
        if subgroups := self.analyses.get("subgroups"):
            planned = self.plan.analysis.subgroups if self.plan else []
            yield build_subgroups_section(
                subgroups, tests[0].name, data.columns, planned, conf_level
            )
        yield build_comparison_section(self.comparisons, tests, data.samples, self.settings)

    def _build_clinical_sections(self, data: ValidationData) -> Iterator[Section]:
        analyses, primary = self.analyses, self.results_by_test[0]
        if added_value := analyses.get("added_value"):
            covariates = list(data.get_columns("adjust"))
            yield clinical.build_added_value_section(added_value, primary.test.name, covariates)
        if calibration := analyses.get("calibration"):
            yield clinical.build_calibration_section(calibration, analyses.get("decision_curve"))
        if survival := analyses.get("survival"):
            yield clinical.build_survival_section(
                survival, analyses.get("concordance"), primary, data, self.settings.conf_level
            )
        if interaction := analyses.get("treatment_interaction"):
            yield build_interaction_section(interaction, is_exploratory=bool(primary.exploratory))
        if reproducibility := analyses.get("reproducibility"):
            yield build_reproducibility_section(reproducibility)

    def _build_checklists(
        self, sections: Sequence[Section], cutoff_source: design.CutoffSource
    ) -> Section:
        data = self.data
        guidelines = ["STARD 2015"]
        if self.settings.probability or (data and data.model is not None):
            guidelines.append("TRIPOD+AI")
        if "survival" in self.analyses:
            guidelines.append("REMARK")
        statements = self.plan.get_statements() if self.plan else {}
        if self.settings.sampling:
            statements["sampling"] = self.settings.sampling
        # Only the assay statement can say how supplied calls were derived.
        if cutoff_source.kind != "given" and (
            cutoff_source.kind != "none" or "assay" in statements
        ):
            statements["cutoff"] = "its source is known"
        return build_checklist_section(
            guidelines,
            sections,
            statements,
            by_centre=bool(data and data.columns.keys() & {"cohort", "site"}),
            cutoff_key="test.threshold" if self.results_by_test[0].test.cuts else "assay",
        )

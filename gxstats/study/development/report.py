"""The development report: its sections, in order."""

import math
from collections.abc import Mapping

import pandas as pd

from gxstats.algorithms.decision_rule import Prior
from gxstats.design.learning_results import LearningCurve
from gxstats.models.locked import LockedModel
from gxstats.reporting.document import Document, Notes
from gxstats.resampling.cohort import Cohort
from gxstats.resampling.comparison import MethodComparison
from gxstats.resampling.covariate_comparison import CovariateComparison
from gxstats.resampling.permutation import PermutationTest
from gxstats.resampling.results import Resampling
from gxstats.study.artifacts.dossier import Study
from gxstats.study.sections.binary.development import build_binary_content
from gxstats.study.sections.common import resampled
from gxstats.study.sections.common.checklists import build_checklist_section
from gxstats.study.sections.common.covariates import build_covariate_section
from gxstats.study.sections.common.development_summary import (
    build_front_page,
    build_methods_section,
)
from gxstats.study.sections.common.flow import build_flow_section
from gxstats.study.sections.common.model import build_model_section
from gxstats.study.sections.common.panel_sizes import build_panel_section
from gxstats.study.sections.survival.development import build_survival_content
from gxstats.training.diagnostics import TrainingDiagnostics


def build_development_document(
    study: Study,
    *,
    model: LockedModel,
    resampling: Resampling,
    panels: Mapping[int, Resampling],
    comparison: MethodComparison | None,
    covariate_comparison: CovariateComparison | None,
    permutation: PermutationTest | None,
    learning_curve: LearningCurve | None,
    cohort: Cohort,
    characteristics: pd.DataFrame,
    diagnostics: TrainingDiagnostics,
    prior: Prior,
) -> Document:
    """Pass each result to the section that shows it; ``study`` supplies notes and provenance."""
    confounding_notes = [note for note in study.notes if "confound" in note.code]
    if model.outcome_kind == "survival":
        content = build_survival_content(
            model,
            resampling,
            permutation,
            cohort,
            characteristics,
            confounding_notes,
            diagnostics.groups,
        )
    else:
        content = build_binary_content(
            model, resampling, cohort, characteristics, confounding_notes, prior
        )
    origin = study.provenance
    sample_notes = [
        note
        for note in study.notes
        if note in (*origin.notes, *cohort.notes) and note not in confounding_notes
    ]
    exclusions = [*origin.left_out, *cohort.left_out]
    sections = [
        build_flow_section(exclusions, len(cohort.ids), content.flow_groups, sample_notes),
        content.cohort_section,
        *content.performance_sections,
    ]
    if covariate_comparison and (covariates := cohort.covariates):
        sections.append(
            build_covariate_section(covariate_comparison, covariates.names, covariates.notes)
        )
    if panels:
        sections.append(build_panel_section(panels, model))
    if comparison:
        sections.append(resampled.build_comparison_section(comparison, resampling))
    if cohort.sites is not None:
        sections.append(resampled.build_sites_section(resampling.by_site(), len(cohort.site_names)))
    sections.append(
        build_model_section(
            model, [Notes(model.notes), *resampled.build_model_figures(diagnostics)]
        )
    )
    if not math.isnan(resampling.stability):
        sections.append(resampled.build_stability_section(resampling))
    sections.append(
        resampled.build_permutation_section(permutation, study.notes, bool(cohort.covariates))
    )
    if learning_curve:
        sections.append(resampled.build_learning_curve_section(learning_curve))
    sections.append(
        build_methods_section(
            content,
            model,
            cohort,
            resampling,
            comparison,
            covariate_comparison,
            permutation,
            learning_curve,
        )
    )
    sections.append(build_checklist_section(content.guidelines, sections, development=True))
    return study.assemble_document(
        "Development report",
        content.title,
        build_front_page(
            content,
            model,
            resampling,
            covariate_comparison,
            permutation,
            cohort,
            origin,
            study.notes,
        ),
        sections,
        seed=resampling.seed,
        model_hash=model.hash,
    )

"""Page one of a development report, and its methods section."""

from collections.abc import Sequence
from dataclasses import dataclass

from gxstats.core.notes import Note
from gxstats.core.text import format_count, format_p_value
from gxstats.design.learning_results import LearningCurve
from gxstats.models.locked import LockedModel
from gxstats.reporting.document import (
    Banner,
    Block,
    Facts,
    Paragraph,
    Ref,
    Section,
    Text,
)
from gxstats.resampling.cohort import Cohort
from gxstats.resampling.comparison import MethodComparison
from gxstats.resampling.covariate_comparison import CovariateComparison
from gxstats.resampling.permutation import PermutationTest
from gxstats.resampling.results import Resampling
from gxstats.study.artifacts.provenance import Provenance
from gxstats.study.sections.common.covariates import build_added_value_banner
from gxstats.study.sections.common.formatting import (
    join_words,
)
from gxstats.study.sections.common.front_page import (
    describe_inputs,
    format_short_hash,
    select_major_notes,
)
from gxstats.study.sections.common.references import list_references


@dataclass(frozen=True, kw_only=True)
class OutcomeContent:
    """What a development report says differently for each kind of outcome."""

    title: str
    summary: Sequence[Block]  # the top of page one
    sample_description: str
    flow_groups: Sequence[tuple[str, int]]
    cohort_section: Section
    performance_sections: Sequence[Section]
    guidelines: Sequence[str]
    # The remaining fields are phrases and sentences of the methods section.
    model_noun: str
    outcome_text: str
    loss_label: str
    combination_method: str
    decision_text: str
    assessment_text: str = ""


def build_estimate_banner(title: str) -> Banner:
    return Banner(
        title,
        (
            "Every step that learns, gene selection included, was repeated without the "
            "samples that it was tested on (",
            Ref("accuracy"),
            "). This estimates how the locked model will perform on new patients from the same "
            "source. It is not a validation.",
        ),
    )


def build_front_page(
    content: OutcomeContent,
    model: LockedModel,
    resampling: Resampling,
    covariate_comparison: CovariateComparison | None,
    permutation: PermutationTest | None,
    cohort: Cohort,
    origin: Provenance,
    notes: Sequence[Note],
) -> list[Block]:
    n_patients = cohort.metadata.n_patients
    patient_remark = f", from {n_patients:,} patients" if n_patients < len(cohort.ids) else ""
    facts: list[tuple[str, Text]] = [
        (
            "Model",
            (
                f"{model.record.description}: {format_count(len(model.genes), 'gene')}; hash ",
                format_short_hash(model.hash),
            ),
        ),
        ("Samples", content.sample_description + patient_remark),
        ("Resampling", resampling.scheme),
        ("Data", describe_inputs(origin, ["expression", "samples", "outcome"])),
    ]
    if permutation:
        permutation_count = len(permutation.null)
        minimum_remark = (
            ", the minimum possible" if permutation.p_value <= 1 / (permutation_count + 1) else ""
        )
        facts.insert(
            3,
            (
                "Permutation test",
                f"p = {format_p_value(permutation.p_value)} from {permutation_count:,} "
                f"permutations{minimum_remark}"
                + ("; it tests what the genes add to the covariates" if cohort.covariates else ""),
            ),
        )
    if cohort.covariates:
        facts.insert(1, ("Covariates", ", ".join(cohort.covariates.names)))
    added_value = (
        [build_added_value_banner(covariate_comparison, permutation)]
        if covariate_comparison
        else []
    )
    return [*content.summary, *added_value, Facts(facts), *select_major_notes(notes)]


def build_methods_section(
    content: OutcomeContent,
    model: LockedModel,
    cohort: Cohort,
    resampling: Resampling,
    comparison: MethodComparison | None,
    covariate_comparison: CovariateComparison | None,
    permutation: PermutationTest | None,
    learning_curve: LearningCurve | None,
) -> Section:
    record = model.record
    assert record.training is not None
    sentences = [
        f"The {content.model_noun} was developed on {len(cohort.ids):,} samples and "
        f"{format_count(record.training.n_genes, 'gene')}, {content.outcome_text}.",
        f"Preprocessing: {record.preprocessing_description}.",
    ]
    if comparison:
        sentences.append(
            f"Within each training set the method with the lowest inner {content.loss_label} was "
            f"chosen from {', '.join(comparison.results)}; on all samples that was {record.name}."
        )
    sentences.append(f"The method was {record.name}: {record.description}.")
    if record.tuning:
        sentences.append(f"It was tuned to {record.tuning}.")
    if record.covariates:
        ranking = (
            ""
            if "pairs_not_adjusted" in record.notes
            else "Genes were selected and weighted on their residuals from a regression on these. "
        )
        sentences.append(
            f"The covariates were {join_words(record.covariates.names)}; samples that lacked one "
            f"were excluded. {ranking}{content.combination_method} combined the covariates with "
            "the inner held-out gene scores, whose weight could not be negative."
        )
    sentences += [
        content.decision_text,
        "The method was then fitted to all samples and locked.",
        "Any selection of genes before the matrix was supplied is not covered by the resampling.",
    ]
    analyses = (resampling, comparison, covariate_comparison, permutation, learning_curve)
    assessment = " ".join(analysis.methods_text for analysis in analyses if analysis)
    assessment = f"{assessment} {content.assessment_text}".rstrip()
    texts = [" ".join(sentences), f"{assessment} The software was {record.made_with}."]
    blocks = [*map(Paragraph, texts), *list_references(" ".join(texts))]
    return Section("methods", "Methods", blocks)

"""The parts of a development report that are specific to two classes."""

from collections.abc import Sequence

import pandas as pd

from gxstats.algorithms.decision_rule import Prior
from gxstats.core.notes import Note
from gxstats.measures.registry import BALANCED_ERROR
from gxstats.models.locked import LockedModel
from gxstats.reporting.document import Figure, Headline
from gxstats.resampling.cohort import Cohort
from gxstats.resampling.results import Resampling
from gxstats.study.sections.binary.cohorts import build_cohorts_section
from gxstats.study.sections.common.development_summary import OutcomeContent, build_estimate_banner
from gxstats.study.sections.common.formatting import build_headline_item, format_with_interval
from gxstats.study.sections.common.resampled import build_performance_section


def build_binary_content(
    model: LockedModel,
    resampling: Resampling,
    cohort: Cohort,
    characteristics: pd.DataFrame,
    confounding_notes: Sequence[Note],
    prior: Prior,
) -> OutcomeContent:
    classes, error = cohort.classes, format_with_interval(resampling[BALANCED_ERROR.name])
    headline = [build_headline_item(resampling[m.name]) for m in resampling.task.headline_measures]
    weighting = {0.5: "equal weight", "sample": "their sample proportions"}.get(
        prior, f"a prior of {prior} for {classes.positive}"
    )
    performance = build_performance_section(
        resampling,
        cohort.notes,
        footnote="Predictive values hold only at the prevalence stated, which is that of these "
        "samples.",
        extra_blocks=[
            Figure(
                "sample_errors",
                "How often each sample was misclassified when held out. One that always is may be "
                "mislabelled, or unlike the rest of its class.",
                resampling.plot_samples,
                "The proportion of incorrect held-out calls for each sample, by class.",
                (6.4, 2.6),
            )
        ],
    )
    return OutcomeContent(
        title=f"A classifier of {classes.positive} against {classes.negative}",
        summary=[
            build_estimate_banner(f"Estimated {BALANCED_ERROR.label} {error}"),
            Headline(headline),
        ],
        sample_description=f"{cohort.n_positive:,} {classes.positive} (positive) and "
        f"{cohort.n_negative:,} {classes.negative}",
        flow_groups=[
            (str(classes.positive), cohort.n_positive),
            (str(classes.negative), cohort.n_negative),
        ],
        cohort_section=build_cohorts_section(
            characteristics, cohort.is_positive, classes, notes=confounding_notes
        ),
        performance_sections=[performance],
        model_noun="classifier",
        outcome_text=f"with {classes.positive} as the positive class",
        loss_label="balanced error",
        combination_method="Firth's logistic regression",
        decision_text=f"The classes were given {weighting}, and the cut-off was "
        f"{model.record.decision.source}.",
        guidelines=["TRIPOD+AI"],
    )

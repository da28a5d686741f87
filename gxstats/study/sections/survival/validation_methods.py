"""The methods paragraph of a prognostic validation, generated from the analyses that were run."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from gxstats.core.text import format_count, format_percent
from gxstats.core.version import __version__
from gxstats.reporting.document import Paragraph, Section
from gxstats.stats.intervals import METHODS
from gxstats.study.plan.schema import Plan
from gxstats.study.sections.common.formatting import join_words
from gxstats.study.sections.common.references import list_references
from gxstats.study.sections.survival.index_tests import describe_rule
from gxstats.study.sections.survival.row_labels import format_horizon
from gxstats.study.validation.settings import Settings
from gxstats.study.validation.survival.cohort import SurvivalData
from gxstats.study.validation.survival.hazard_ratios import list_strata_names
from gxstats.study.validation.survival.index_test_results import PrognosticResults


def build_methods_section(
    tests: Sequence[PrognosticResults],
    analyses: Mapping[str, Any],
    data: SurvivalData,
    plan: Plan | None,
    settings: Settings,
) -> Section:
    closing = (
        f"Intervals are two-sided at {format_percent(settings.conf_level)}. Analyses used gxstats "
        f"{__version__}, with the random seed {settings.seed}."
    )
    paragraphs = [
        [*_describe_test(tests[0], data, plan), *_describe_criteria(plan)],
        [*_describe_survival(tests[0], data)],
        [*_describe_performance(tests, analyses, settings), closing],
    ]
    texts = [" ".join(sentences) for sentences in paragraphs]
    blocks = [*map(Paragraph, texts), *list_references(" ".join(texts))]
    return Section("methods", "Statistical methods", blocks)


def _describe_test(
    primary: PrognosticResults, data: SurvivalData, plan: Plan | None
) -> Iterator[str]:
    cohort, test = primary.cohort, primary.test
    yield (
        f"The analysis included {format_count(len(cohort.ids), 'patient')} with "
        f"{format_count(cohort.outcome.n_events, 'event')}, and its horizon was "
        f"{format_horizon(cohort)}."
    )
    if exclusions := [f"{group.count:,} {group.reason}" for group in data.samples.left_out]:
        yield f"Samples were excluded as follows: {join_words(exclusions)}."
    yield f"The test was as follows: {describe_rule(primary)}."
    if data.model is not None:
        yield (
            f"Scores and risk groups came from the locked model {data.model.hash[:16]}, with "
            "nothing re-estimated."
        )
    elif primary.is_exploratory:
        yield "The patients were split at the median score, for description only."
    elif plan and (plan.test.threshold,) == test.cuts:
        yield "The cut-off is the one in the plan."
    elif test.cuts:
        yield "No plan shows that every cut-off was fixed before the data were seen."
    if no_call_count := int((~cohort.has_score).sum()):
        yield f"Patients with no result (n = {no_call_count:,}) are in no curve or model."


def _describe_criteria(plan: Plan | None) -> Iterator[str]:
    if plan and plan.acceptance.goals():
        yield (
            "An acceptance criterion was met if its one-sided "
            f"{format_percent(1 - plan.acceptance.alpha)} confidence limit was better than the "
            "performance goal. All had to be met, so no adjustment for multiplicity was needed."
        )


def _describe_survival(primary: PrognosticResults, data: SurvivalData) -> Iterator[str]:
    if has_competing := primary.cohort.is_competing.any():
        yield (
            "Risks are cumulative incidences by the Aalen-Johansen estimator, compared by Gray's "
            "test."
        )
    else:
        yield (
            "Risks and restricted mean times were estimated by the Kaplan-Meier method, and the "
            "groups were compared by the log-rank test."
        )
    yield (
        "Intervals for risks are score intervals (Wilson 1927) at an effective sample size, "
        "combined by Newcombe's method for their differences."
    )
    factors, strata = list(data.get_columns("adjust")), list_strata_names(data)
    kinds = ["unadjusted"]
    kinds += [f"adjusted for {join_words(factors)}"] * bool(factors)
    kinds += [f"stratified by {join_words(strata)}"] * bool(strata)
    yield (
        f"{'Cause-specific hazard' if has_competing else 'Hazard'} ratios are from Cox models with "
        f"Efron's method for ties ({'; '.join(kinds)}), each with a check of proportional hazards "
        "(Grambsch and Therneau 1994)."
    )
    if factors:
        yield (
            "Added value was assessed by a likelihood-ratio test and the cross-validated gain in "
            "concordance. No variable was selected or imputed: each model used the patients who "
            "had all of its variables."
        )


def _describe_performance(
    tests: Sequence[PrognosticResults], analyses: Mapping[str, Any], settings: Settings
) -> Iterator[str]:
    primary = tests[0]
    yield (
        "Discrimination was measured by Harrell's concordance, with the direction declared, not "
        "estimated."
    )
    weighted = ["Uno's concordance"] * bool(primary.uno) + ["the AUC"] * bool(primary.roc)
    weighted += ["sensitivity, specificity and predictive values"] * bool(primary.accuracy)
    weighted += ["the Brier score"] * ("calibration" in analyses)
    if weighted:
        yield (
            "Inverse probability of censoring weights, which assume that censoring is independent "
            f"of the score, were used for {join_words(weighted)} at the horizon."
        )
    if primary.accuracy:
        handling = "counted as errors" if settings.no_calls == "errors" else "were excluded"
        no_calls = f", and no-calls {handling}" * (not primary.cohort.has_score.all())
        method = METHODS[settings.interval_method]
        yield f"Accuracy has {method} intervals at effective sample sizes{no_calls}."
    if settings.prior:
        yield (
            "Bayes thresholds minimise the expected cost at each prior (density model: "
            f"{settings.density}), and were assessed out of bag, by the bootstrap."
        )
    if len(tests) > 1:
        yield "Tests were compared in pairs, on the same patients, by their influence functions."
    if "calibration" in analyses:
        yield (
            "Calibration was assessed by the ratio of observed to expected risk, a Cox slope and "
            "a smoothed curve, and clinical value by net benefit across risk thresholds."
        )
    if "subgroups" in analyses:
        yield "Concordance and the hazard ratio were also estimated in each subgroup."
    if "treatment_interaction" in analyses:
        yield "The treatment-by-call interaction had a likelihood-ratio test in a Cox model."
    if "reproducibility" in analyses:
        yield "Repeat measurements were compared by intraclass correlation and limits of agreement."

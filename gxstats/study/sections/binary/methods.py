"""The methods paragraph of a validation, generated from the analyses that were run."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from gxstats.core.result import Result
from gxstats.core.text import format_percent, format_term
from gxstats.core.version import __version__
from gxstats.performance.comparison.dispatch import Comparison
from gxstats.reporting.document import Paragraph, Section
from gxstats.stats.intervals import METHODS
from gxstats.study.plan.schema import Plan
from gxstats.study.sections.binary.design import CutoffSource
from gxstats.study.sections.common.formatting import is_proportion, is_rank_measure, join_words
from gxstats.study.sections.common.references import list_references
from gxstats.study.validation.binary.index_test_results import IndexTestResults
from gxstats.study.validation.data import ValidationData
from gxstats.study.validation.settings import Settings


def build_methods_section(
    results_by_test: Sequence[IndexTestResults],
    comparisons: Mapping[str, Mapping[str, Comparison]],
    analyses: Mapping[str, Any],
    data: ValidationData | None,
    plan: Plan | None,
    settings: Settings,
    cutoff_source: CutoffSource,
) -> Section:
    software = f"Analyses used gxstats {__version__}, with the random seed {settings.seed}."
    factors = list(data.get_columns("adjust")) if data else []
    paragraphs = [
        [
            *_describe_samples(results_by_test, data, settings, cutoff_source),
            *_describe_accuracy(results_by_test, settings),
            *_describe_criteria(plan),
        ],
        [*_describe_score_analyses(results_by_test, settings), *_describe_comparisons(comparisons)],
        [
            *_describe_subgroups(analyses.get("subgroups")),
            *_describe_clinical_analyses(analyses, factors),
            software,
        ],
    ]
    texts = [" ".join(sentences) for sentences in paragraphs if sentences]
    blocks = [*map(Paragraph, texts), *list_references(" ".join(texts))]
    return Section("methods", "Statistical methods", blocks)


def _describe_samples(
    results_by_test: Sequence[IndexTestResults],
    data: ValidationData | None,
    settings: Settings,
    cutoff_source: CutoffSource,
) -> Iterator[str]:
    primary = results_by_test[0]
    if data is None:
        yield "The analysis is of a two-by-two table of counts, taken to be of independent samples."
        return
    samples = data.samples
    yield (
        f"The analysis included {len(samples.ids):,} samples, {samples.n_positive:,} of the "
        f"positive class ({samples.classes.positive}) and {samples.n_negative:,} of the negative "
        f"class ({samples.classes.negative}), with no reweighting."
    )
    if exclusions := [f"{group.count:,} {group.reason}" for group in samples.left_out]:
        yield f"Samples were excluded as follows: {join_words(exclusions)}."
    if data.model is not None:
        yield (
            f"Each sample was scored by the locked model {data.model.hash[:16]}, with nothing "
            "re-estimated."
        )
    if rules := [results.test.full_rule for results in results_by_test if results.test.cuts]:
        yield f"Calls were positive where {join_words(rules)}{', respectively' * (len(rules) > 1)}."
    yield cutoff_source.description
    if primary.accuracy is not None and (no_calls := primary.accuracy.observed.no_calls):
        no_call_handling = "counted as errors" if settings.no_calls == "errors" else "excluded"
        yield (
            f"Samples with no call or no valid result (n = {no_calls:,}) were {no_call_handling}, "
            "and also counted as all positive and as all negative."
        )
    else:
        yield f"Every sample had a call{f' from {primary.test.name}' * (len(results_by_test) > 1)}."
    if data.patients_repeat:
        yield (
            "Some patients gave several samples, so intervals for proportions use effective sample "
            "sizes, that for the AUC uses Obuchowski's variance, and bootstraps draw patients."
        )


def _describe_accuracy(
    results_by_test: Sequence[IndexTestResults], settings: Settings
) -> Iterator[str]:
    primary = results_by_test[0]
    measures = "positive and negative percent agreement"
    measures = measures if settings.agreement else "sensitivity and specificity"
    level = format_percent(settings.conf_level)
    if any(results.has_fixed_calls for results in results_by_test):
        intervals = f"{METHODS[settings.interval_method]} intervals, as in the plan"
        if settings.interval_method == "wilson":
            intervals = "score intervals (Wilson 1927)"
        yield f"Proportions have two-sided {level} {intervals}."
        if not settings.agreement:
            yield "Likelihood ratios have Koopman's score intervals; the tables name the others."
    yield (
        f"The {level} joint confidence region for {measures} is a rectangle whose sides are exact "
        "intervals (Clopper and Pearson 1934)."
    )
    if primary.predictive:
        method = primary.predictive["ppv"].method
        source = " (Mercaldo et al. 2007)" * (method == "logit")
        yield (
            "Predictive values at a prevalence of "
            f"{join_words([*map(format_percent, settings.prevalence)])} follow from Bayes' "
            f"theorem, with {method} intervals{source}."
        )
    if settings.sampling == "cohort" and not settings.agreement:
        yield "The sampling was declared a cohort, so its own predictive values are given."


def _describe_criteria(plan: Plan | None) -> Iterator[str]:
    if plan and (goals := plan.acceptance.goals()):
        rules = plan.acceptance
        interval = f" ({METHODS[rules.method]} for proportions)" * any(map(is_proportion, goals))
        yield (
            f"An acceptance criterion was met if its one-sided {format_percent(1 - rules.alpha)} "
            f"lower confidence limit{interval} exceeded the performance goal. All had to be met, "
            "so no adjustment for multiplicity was needed."
        )


def _describe_score_analyses(
    results_by_test: Sequence[IndexTestResults], settings: Settings
) -> Iterator[str]:
    if any(results.roc for results in results_by_test):
        yield (
            "The area under the ROC curve (AUC) is the Mann-Whitney statistic, with ties counted "
            "as one half and the direction declared, not estimated. Its interval takes the outer "
            "limits of two: one on the logit scale (variance as in DeLong et al. 1988) and a score "
            "interval (Newcombe 2006). The band around the curve is simultaneous."
        )
    if exploratory_names := [
        results.test.name for results in results_by_test if results.exploratory
    ]:
        names = join_words(exploratory_names)
        yield f"An exploratory cut-off for {names} was chosen by Youden's index."
    if settings.prior:
        yield (
            f"Bayes thresholds minimise the expected cost at a prior of "
            f"{join_words([*map(format_percent, settings.prior)])}, with costs of "
            f"{settings.cost_fn:g} for a false negative and {settings.cost_fp:g} for a false "
            f"positive (density model: {settings.density})."
        )
    if exploratory_names or settings.prior:
        yield "Cut-offs chosen on these data were assessed out of bag, by the bootstrap."
    if settings.curve_details:
        yield "Further summaries of the curve are exploratory; their tables name their methods."
    if any(results.risk_groups for results in results_by_test):
        yield "Each risk group has a likelihood ratio, and the groups were tested for trend."


def _describe_comparisons(comparisons: Mapping[str, Mapping[str, Comparison]]) -> Iterator[str]:
    by_method: dict[str, dict[str, None]] = {}
    for results in comparisons.values():
        for row in (row for result in results.values() for row in result.estimates):
            if not is_rank_measure(row.term) and row.method:
                by_method.setdefault(row.method, {})[format_term(row.term)] = None
    if by_method:
        parts = [f"{join_words(list(terms))} ({method})" for method, terms in by_method.items()]
        yield f"Tests were compared in pairs, on the same samples, by: {'; '.join(parts)}."


def _describe_subgroups(subgroups: Result | None) -> Iterator[str]:
    if subgroups is None:
        return
    factors = dict.fromkeys(row.extra["factor"] for row in subgroups.estimates)
    names = join_words([factor for factor in factors if factor])
    yield f"Performance was estimated at each level of {names}, and in all samples pooled."
    if any(row.term.endswith("heterogeneity") for row in subgroups.estimates):
        yield (
            "Proportions were compared between levels by the chi-square statistic, referred to "
            "random tables with the same margins."
        )


def _describe_clinical_analyses(
    analyses: Mapping[str, Any], factors: Sequence[str]
) -> Iterator[str]:
    if "added_value" in analyses:
        yield (
            f"Added value over {join_words(factors)} was assessed by logistic regression, with a "
            "likelihood-ratio test and the cross-validated gain in AUC."
        )
    if "calibration" in analyses:
        yield (
            "Calibration was assessed by a smoothed curve, logistic recalibration and the Brier "
            "score."
        )
    if "decision_curve" in analyses:
        yield "Clinical value was assessed by net benefit across risk thresholds."
    if "survival" in analyses:
        adjusted = f", alone and adjusted for {join_words(factors)}" if factors else ""
        yield (
            "Survival was estimated by the Kaplan-Meier method and compared by the log-rank test. "
            f"Hazard ratios are from Cox models with Efron's method for ties{adjusted}, with a "
            "check of proportional hazards (Grambsch and Therneau 1994)."
        )
    if analyses.get("concordance"):
        yield "Harrell's concordance measures how well the score orders the event times."
    if "treatment_interaction" in analyses:
        model = "Cox" if "survival" in analyses else "logistic"
        yield f"The treatment-by-call interaction had a likelihood-ratio test in a {model} model."
    if "reproducibility" in analyses:
        yield (
            "Repeat measurements were compared by intraclass correlation, Bland and Altman's "
            "limits of agreement, and the agreement of their calls."
        )
    if factors or "survival" in analyses:
        yield "Each regression used the samples that had all of its variables; none was imputed."

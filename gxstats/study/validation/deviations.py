"""The deviations of a validation from its plan."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from gxstats.core.columns import normalize_name
from gxstats.core.labels import is_same_label
from gxstats.core.text import format_count, format_exact
from gxstats.core.types import Label
from gxstats.study.plan.criteria import get_goal_measure
from gxstats.study.plan.schema import Plan
from gxstats.study.validation.data import ValidationData
from gxstats.study.validation.index_tests import IndexTest
from gxstats.study.validation.settings import Settings

NOT_IN_PLAN = "not in the plan"


@dataclass(frozen=True)
class Deviation:
    """A departure from the plan. One that ``voids`` the verdict makes it "not evaluable"."""

    key: str
    planned: str
    found: str
    voids: bool = False


def find_deviations(
    plan: Plan,
    test: IndexTest,
    data: ValidationData[Any] | None,
    settings: Settings,
    *,
    outcome_deviations: Iterable[Deviation],
    sizes: Mapping[str, int],
    is_exploratory: bool,
    exclusions_matter: bool,
) -> tuple[Deviation, ...]:
    """``sizes`` has the observed value of keys of the plan's ``size``.

    ``is_exploratory`` is whether the cut-off came from these data, and ``exclusions_matter``
    whether the unplanned exclusions could change the conclusion.
    """
    return (
        *_compare_index_test(plan, test, data, is_exploratory),
        *outcome_deviations,
        *(_compare_call_labels(plan, test, data) if data else ()),
        *_compare_columns(plan, data),
        *_compare_samples(plan, sizes, data, exclusions_matter),
        *_compare_design(plan, settings),
        *_compare_analyses(plan, data, settings),
    )


def _compare_index_test(
    plan: Plan, test: IndexTest, data: ValidationData[Any] | None, is_exploratory: bool
) -> Iterator[Deviation]:
    planned = plan.test
    model_hash = data.model.hash if data and data.model else None
    if planned.model_hash != model_hash:
        used = model_hash or "no model was given"
        yield Deviation("test.model_hash", planned.model_hash or NOT_IN_PLAN, used, voids=True)
    if data and planned.score and normalize_name(planned.score) != normalize_name(test.name):
        yield Deviation("test.score", planned.score, test.name, voids=True)
    elif data and not (planned.score or model_hash):
        candidate_count = len(data.tests) + data.choices.other_score_count
        if candidate_count > 1:
            used = f"{test.name}, one of {candidate_count} candidates"
            yield Deviation("test.score", NOT_IN_PLAN, used, voids=True)
    if data and planned.gene_map_hash != (map_hash := data.choices.gene_map_hash):
        expected, used = planned.gene_map_hash or NOT_IN_PLAN, map_hash or "no gene map was given"
        yield Deviation("test.gene_map_hash", expected, used, voids=True)

    if test.scores is None:
        if planned.threshold is not None:
            yield Deviation(
                "test.threshold", format_exact(planned.threshold), "not checked: no scores"
            )
    elif planned.threshold is not None and planned.threshold != test.cuts[0]:
        yield Deviation(
            "test.threshold",
            format_exact(planned.threshold),
            format_exact(test.cuts[0]),
            voids=True,
        )
    elif planned.threshold is None and not model_hash:
        goals_use_calls = any(get_goal_measure(name).uses_calls for name in plan.acceptance.goals())
        if goals_use_calls or not is_exploratory:
            used = "none" if is_exploratory else format_exact(test.cuts[0])
            yield Deviation("test.threshold", NOT_IN_PLAN, used, voids=goals_use_calls)

    if data and (direction := planned.direction or "higher") != test.direction:
        yield Deviation("test.direction", direction, test.direction, voids=True)


def _compare_call_labels(
    plan: Plan, test: IndexTest, data: ValidationData[Any]
) -> Iterator[Deviation]:
    planned, no_call = plan.test, data.choices.no_call
    is_custom = test.label_coding == "custom"
    if test.positive_call is not None:
        expected, used = format_planned_label(planned.positive_call), str(test.positive_call)
        if planned.positive_call is None and test.label_coding != "default":
            yield Deviation("test.positive_call", expected, used, voids=is_custom)
        elif planned.positive_call is not None and not is_same_label(
            planned.positive_call, test.positive_call
        ):
            yield Deviation("test.positive_call", expected, used, voids=True)
    if no_call is None or data.model is not None:
        return
    if planned.no_call is None:
        # As errors, no-calls cannot help a test, unless they select which label is negative.
        voids = plan.acceptance.no_calls == "excluded" or is_custom
        yield Deviation("test.no_call", NOT_IN_PLAN, str(no_call), voids=voids)
    elif not is_same_label(planned.no_call, no_call):
        yield Deviation("test.no_call", str(planned.no_call), str(no_call), voids=True)


def _compare_columns(plan: Plan, data: ValidationData[Any] | None) -> Iterator[Deviation]:
    design = plan.design
    if data is None:
        for key in ("where", "patient", "site"):
            if value := getattr(design, key):
                expected = ", ".join(value) if key == "where" else value
                yield Deviation(f"design.{key}", expected, "not checked: counts only", voids=True)
        return
    choices = data.choices
    if (
        design.outcome
        and choices.outcome
        and normalize_name(design.outcome) != normalize_name(choices.outcome)
    ):
        yield Deviation("design.outcome", design.outcome, choices.outcome, voids=True)
    if design.site and not any(
        normalize_name(name) == normalize_name(design.site)
        for role in ("site", "planned_site")
        for name in data.get_columns(role)
    ):
        yield Deviation("design.site", design.site, "no such column", voids=True)
    used = choices.declared_patient
    planned = "none" if design.patient is False else design.patient
    if used is None:
        if design.patient:
            yield Deviation("design.patient", design.patient, "no such column", voids=True)
        return
    is_changed = normalize_name(used) != normalize_name(planned) if planned else used == "none"
    if is_changed or choices.unlinks_patients:
        voids = choices.unlinks_patients or bool(planned and "planned_patient" not in data.columns)
        yield Deviation("design.patient", planned or "inferred", used, voids=voids)


def format_planned_label(label: Label | None) -> str:
    return NOT_IN_PLAN if label is None else str(label)


def _compare_samples(
    plan: Plan, sizes: Mapping[str, int], data: ValidationData[Any] | None, exclusions_matter: bool
) -> Iterator[Deviation]:
    if data:
        if data.n_shared:
            shared = f"{format_count(data.n_shared, 'sample')} shared with development"
            yield Deviation("samples", "new samples", shared, voids=True)
        for exclusion in data.choices.exclusions:
            yield Deviation(exclusion.key, "all analysed", exclusion.description, exclusions_matter)
    for key, size in sizes.items():
        if (planned := getattr(plan.size, key)) not in (None, size):
            yield Deviation(f"size.{key}", f"{planned:,}", f"{size:,}")


def _compare_design(plan: Plan, settings: Settings) -> Iterator[Deviation]:
    design = plan.design
    if settings.agreement and not design.comparator:
        standard = design.reference_standard or NOT_IN_PLAN
        yield Deviation("design.reference_standard", standard, "a comparator", voids=True)
    if design.sampling != settings.sampling:
        yield Deviation("design.sampling", design.sampling or NOT_IN_PLAN, str(settings.sampling))
    if settings.holdout and not design.holdout:
        yield Deviation("design.holdout", "a separate cohort", "a hold-out")


def _compare_analyses(
    plan: Plan, data: ValidationData[Any] | None, settings: Settings
) -> Iterator[Deviation]:
    def get_names(role: str) -> list[str]:
        return list(data.get_columns(role)) if data else []

    if settings.interval_method != plan.acceptance.method:
        yield Deviation("interval_method", plan.acceptance.method, settings.interval_method)
    if settings.conf_level != plan.acceptance.conf_level:
        levels = format_exact(plan.acceptance.conf_level), format_exact(settings.conf_level)
        yield Deviation("conf_level", *levels)
    analysis = plan.analysis
    for key in ("cost_fn", "cost_fp", "margin"):
        if (planned := getattr(analysis, key)) != (used := getattr(settings, key)):
            yield Deviation(
                f"analysis.{key}",
                format_exact(planned) if planned else NOT_IN_PLAN,
                format_exact(used),
            )
    for key, expected, actual in (
        ("prevalence", analysis.prevalence, settings.prevalence),
        ("priors", analysis.priors, settings.prior),
        ("subgroups", analysis.subgroups, get_names("by")),
        ("adjust", analysis.adjust, get_names("adjust")),
    ):
        if missing := _format_difference(expected, actual):
            yield Deviation(f"analysis.{key}", missing, "not analysed: no such column")
        if extra := _format_difference(actual, expected):
            yield Deviation(f"analysis.{key}", NOT_IN_PLAN, extra)


def _format_difference(values: Sequence[object], others: Sequence[object]) -> str:
    keys = {normalize_name(other) for other in others}
    return ", ".join(str(value) for value in values if normalize_name(value) not in keys)

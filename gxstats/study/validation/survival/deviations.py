"""The deviations of a validation's time-to-event endpoint from its plan."""

from collections.abc import Iterator

from gxstats.core.columns import normalize_name
from gxstats.core.labels import is_same_label, normalize_label
from gxstats.core.text import format_exact
from gxstats.study.plan.schema import Plan
from gxstats.study.validation.deviations import NOT_IN_PLAN, Deviation
from gxstats.study.validation.endpoint import Endpoint, is_same_unit


def compare_endpoint(
    plan: Plan, endpoint: Endpoint, *, has_locked_horizon: bool, goals_use_horizon: bool
) -> Iterator[Deviation]:
    design = plan.design
    if design.outcome or plan.test.positive is not None:
        yield Deviation("design.outcome", design.outcome or "two classes", "time to event", True)
    for key, used in (("time", endpoint.time_name), ("event", endpoint.event_name)):
        planned = getattr(design, key)
        if planned and used and normalize_name(planned) != normalize_name(used):
            yield Deviation(f"design.{key}", planned, used, voids=True)

    if (value := endpoint.event_value) is not None:
        if design.event_value is None and not is_same_label(value, 1):
            # With two codes, the wrong one would reverse the result, and not select among causes.
            yield Deviation(
                "design.event_value", NOT_IN_PLAN, str(value), endpoint.status_count > 2
            )
        elif design.event_value is not None and not is_same_label(value, design.event_value):
            yield Deviation("design.event_value", str(design.event_value), str(value), voids=True)
    causes = design.competing or (), endpoint.competing
    if len({frozenset(map(normalize_label, labels)) for labels in causes}) > 1:
        planned, used = (", ".join(map(str, labels)) for labels in causes)
        yield Deviation("design.competing", planned or NOT_IN_PLAN, used or "none", voids=True)

    assert endpoint.horizon is not None
    if design.horizon != endpoint.horizon and (design.horizon or not has_locked_horizon):
        planned = format_exact(design.horizon) if design.horizon else NOT_IN_PLAN
        yield Deviation(
            "design.horizon", planned, format_exact(endpoint.horizon), goals_use_horizon
        )
    unit = endpoint.outcome.time_unit
    if design.time_unit and unit and not is_same_unit(design.time_unit, unit):
        yield Deviation("design.time_unit", design.time_unit, unit, voids=True)

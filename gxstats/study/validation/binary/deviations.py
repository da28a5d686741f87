"""The deviations of a validation's two classes from its plan."""

from collections.abc import Iterator

from gxstats.core.labels import REST, is_same_label
from gxstats.core.types import Label
from gxstats.study.plan.schema import Plan
from gxstats.study.validation.data import ValidationData
from gxstats.study.validation.deviations import Deviation, format_planned_label
from gxstats.study.validation.index_tests import is_conventional_coding


def compare_classes(plan: Plan, data: ValidationData | None) -> Iterator[Deviation]:
    if plan.design.horizon or plan.design.time:
        yield Deviation("design.outcome", "time to event", "two classes", voids=True)
    if data is None:
        return
    planned, classes, model = plan.test, data.samples.classes, data.model
    if planned.positive is not None:
        is_fixed = is_same_label(planned.positive, classes.positive)
    else:
        is_fixed = model is not None or is_conventional_coding(classes.positive, classes.negative)
    if not is_fixed:
        expected = format_planned_label(planned.positive)
        yield Deviation("test.positive", expected, str(classes.positive), voids=True)

    rest = f"not {classes.positive}"
    negative: Label | None = rest if planned.negative == REST else planned.negative
    if data.choices.has_other_classes:
        if negative is None:
            negative = model.classes.negative if model else rest
    elif negative in (None, rest):
        return
    if not is_same_label(negative, classes.negative):
        yield Deviation("test.negative", str(negative), str(classes.negative), voids=True)

"""The flow of a validation's samples, ending in the primary index test's calls by class."""

from collections.abc import Sequence

import numpy as np

from gxstats.core.alignment import Exclusion, LabelledSamples
from gxstats.core.types import NO_CALL
from gxstats.reporting.document import Section
from gxstats.study.sections.common.flow import build_flow_section
from gxstats.study.validation.binary.index_test_results import IndexTestResults


def build_call_flow_section(
    results_by_test: Sequence[IndexTestResults],
    samples: LabelledSamples,
    filtered: Sequence[Exclusion],
) -> Section:
    """``filtered`` counts the samples that were excluded before ``samples`` were aligned."""
    primary = results_by_test[0]
    test, is_positive = primary.test, samples.is_positive
    unscored = np.zeros_like(is_positive) if test.scores is None else np.isnan(test.scores)
    groups = {"With a score": ~unscored}
    if primary.has_fixed_calls and test.calls is not None:
        groups = {"Called positive": test.calls == 1, "Called negative": test.calls == 0}
        if (no_call := (test.calls == NO_CALL) & ~unscored).any():
            groups["No call"] = no_call
    if (reasons := test.no_call_reasons) is not None:
        for reason in sorted(reasons[unscored].unique()):
            groups[f"No call: {reason}"] = reasons.eq(reason).to_numpy(dtype=bool)
    elif unscored.any():
        groups["No valid score"] = unscored
    ends = [
        (
            f"{name}\n{samples.classes.positive}: {(members & is_positive).sum():,}"
            f"\n{samples.classes.negative}: {(members & ~is_positive).sum():,}",
            int(members.sum()),
        )
        for name, members in groups.items()
    ]
    remark = f" Results are those of {test.name}." * (len(results_by_test) > 1)
    left_out = (*filtered, *samples.left_out)
    return build_flow_section(left_out, len(is_positive), ends, remark=remark)

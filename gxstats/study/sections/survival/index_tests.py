"""A prognostic test's rule, in words."""

from gxstats.core.text import format_exact
from gxstats.study.sections.common.formatting import join_words
from gxstats.study.validation.index_tests import MODEL_TEST_NAME, IndexTest
from gxstats.study.validation.survival.index_test_results import PrognosticResults


def describe_rule(results: PrognosticResults) -> str:
    test, labels = results.test, results.cohort.labels
    if test.scores is None:
        return f"{test.name}: calls as supplied, “{test.positive_call}” is high risk"
    direction = f"{test.name}: {test.direction} scores mean an earlier event"
    if results.is_exploratory:
        return f"{direction}; no cut-off was given"
    if len(test.cuts) == 1:
        return f"“{labels[-1]}” if {describe_positive_call(test)}"
    cuts = join_words([_format_cut(test, cut) for cut in sorted(test.cuts)])
    return f"{direction}; {len(labels)} risk groups, with cut-offs at {cuts}"


def describe_positive_call(test: IndexTest) -> str:
    sign = "≥" if test.direction == "higher" else "≤"
    return f"{test.name} {sign} {_format_cut(test, test.cuts[0])}"


def _format_cut(test: IndexTest, cut: float) -> str:
    """A user's cut-off in full; a model's to the digits of its coefficients."""
    return f"{cut:.6g}" if test.name == MODEL_TEST_NAME else format_exact(cut)

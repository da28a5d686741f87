"""Comparison of two ROC curves, two binary tests or two concordances."""

import numpy as np

from gxstats.core import checks
from gxstats.core.errors import InputError
from gxstats.performance.accuracy.paired_counts import DIFFERENCE_METHODS, MCNEMAR_TESTS
from gxstats.performance.accuracy.result import Accuracy
from gxstats.performance.comparison import binary_tests
from gxstats.performance.comparison.result import (
    Comparison,
    ComparisonOptions,
    require_same_positive,
)
from gxstats.performance.comparison.roc_curves import METHODS, compare_curves
from gxstats.performance.comparison.survival_scores import (
    compare_concordances,
    compare_horizon_curves,
)
from gxstats.performance.concordance import Concordance
from gxstats.performance.roc.bootstrap import BootstrapConfig
from gxstats.performance.roc.partial_auc import AxisRange
from gxstats.performance.roc.result import Roc
from gxstats.performance.survival_inputs import HorizonScores
from gxstats.stats.intervals import ALTERNATIVES


def compare(
    a: Roc | Accuracy | Concordance,
    b: Roc | Accuracy | Concordance,
    *,
    paired: bool,
    method: str | None = None,
    margin: float | None = None,
    alternative: str = "two.sided",
    specificity: tuple[float, float] | None = None,
    sensitivity: tuple[float, float] | None = None,
    test: str | None = None,
    predictive_test: str | None = None,
    names: tuple[str, str] | None = None,
    conf_level: float | None = None,
    n_boot: int = 2000,
    seed: int = 0,
) -> Comparison:
    r"""Compare two results of :func:`roc`, of :func:`accuracy` or of :func:`concordance`.

    Differences are ``a`` minus ``b``, and ratios are ``a`` over ``b``.

    Parameters
    ----------
    a, b
        The two results.
    paired
        Whether they are from the same samples. Required, because equal labels do not imply
        pairing. Samples are matched by id, or else by position; a sample missing from either
        result is excluded from both.
    method
        For curves: ``delong``, the default; ``bootstrap``; or ``venkatraman``, which adds a
        permutation test of the whole curves. For binary tests, the interval for a difference: the
        score interval (``tango`` if paired, else ``score``), or ``newcombe``.
    margin
        Adds a test that ``a`` is less than this much worse than ``b``, at half of 1 -
        ``conf_level``: in AUC, or in sensitivity and in specificity. See ``non_inferior``.
    alternative
        ``two.sided``, ``greater`` (``a`` above ``b``) or ``less``. Intervals stay two-sided.
    specificity, sensitivity
        For curves: compare the partial areas over this range, by the bootstrap.
    test
        For paired binary tests, McNemar's: ``exact`` (the default), ``mid_p``, ``chisq`` or
        ``chisq_cc``.
    predictive_test
        For paired binary tests, that of equal predictive values: Kosinski's
        ``weighted_generalized_score`` (the default) or Leisenring's ``generalized_score``.
    names
        Display names for ``a`` and ``b``.
    conf_level
        By default, that of ``a``.
    n_boot, seed
        For the bootstrap or the permutations.

    Returns
    -------
    Comparison
        For curves, with the terms ``auc`` and ``auc_difference``. For binary tests,
        ``sensitivity_difference``, ``specificity_difference``, ``tpf_ratio`` and ``fpf_ratio``;
        if paired, also the differences and ratios of ``ppv`` and ``npv``. For concordances,
        ``concordance`` and ``concordance_difference``.

    Notes
    -----
    DeLong's statistic is :math:`(A_1 - A_2) / \sqrt{V_1 + V_2 - 2C}`. It is referred to the normal
    distribution if paired, and otherwise to t with Welch's degrees of freedom. A difference with
    no variance has no test, unless it is 0. For time to event, the variance is that of the
    differences of the patients' influences, and the reference distribution is normal.

    The R counterparts are ``pROC::roc.test``, ``mcnemar.test`` and the package DTComPair.

    Examples
    --------
    >>> import gxstats as gx
    >>> truth = [0, 0, 0, 0, 1, 1, 1, 1]
    >>> a, b = gx.roc(truth, [1, 2, 3, 6, 4, 5, 7, 8]), gx.roc(truth, [1, 5, 2, 7, 3, 4, 8, 6])
    >>> round(compare(a, b, paired=True)["auc_difference"].p_value, 4)
    0.1649
    """
    if not (isinstance(a, Roc | Accuracy | Concordance) and type(a) is type(b)):
        raise InputError(
            "Give two results of roc() or two of accuracy() for two classes, or two of roc() or "
            f"concordance() for time to event, not {type(a).__name__} and {type(b).__name__}."
        )
    if not isinstance(paired, bool | np.bool_):
        raise InputError(f"paired must be True or False, not {paired!r}.")
    comparison_options = ComparisonOptions(
        _resolve_names(a.name, b.name, names),
        bool(paired),
        None if margin is None else checks.check_fraction("margin", margin),
        checks.check_choice("alternative", alternative, ALTERNATIVES),
        a.conf_level if conf_level is None else checks.check_fraction("conf_level", conf_level),
    )
    if not (paired and isinstance(a, Accuracy)):
        _reject_inapplicable_options(
            "paired binary tests", test=test, predictive_test=predictive_test
        )

    curve_options = {"method": method, "specificity": specificity, "sensitivity": sensitivity}
    if isinstance(a, Concordance) or isinstance(b, Concordance):
        assert isinstance(a, Concordance)
        assert isinstance(b, Concordance)
        _reject_inapplicable_options("results for two classes", **curve_options)
        return compare_concordances(a, b, comparison_options)

    require_same_positive(a.samples, b.samples)
    if isinstance(a, Roc) and isinstance(b, Roc):
        if isinstance(a.marker, HorizonScores) or isinstance(b.marker, HorizonScores):
            _reject_inapplicable_options("results for two classes", **curve_options)
            return compare_horizon_curves(a, b, comparison_options)
        is_partial = specificity is not None or sensitivity is not None
        span = AxisRange.from_arguments(specificity, sensitivity) if is_partial else None
        methods = ("bootstrap",) if span else METHODS
        method = checks.check_choice("method", method or methods[0], methods)
        return compare_curves(
            a, b, comparison_options, method, span, BootstrapConfig.from_arguments(n_boot, seed)
        )

    assert isinstance(a, Accuracy)
    assert isinstance(b, Accuracy)
    _reject_inapplicable_options("ROC curves", specificity=specificity, sensitivity=sensitivity)
    intervals = tuple(DIFFERENCE_METHODS) if paired else ("score", "newcombe")
    test_methods = binary_tests.InferenceMethods(
        checks.check_choice("method", method or intervals[0], intervals),
        checks.check_choice("test", test or "exact", MCNEMAR_TESTS),
        checks.check_choice(
            "predictive_test",
            predictive_test or "weighted_generalized_score",
            binary_tests.PREDICTIVE_TESTS,
        ),
    )
    return binary_tests.compare_tests(a, b, comparison_options, test_methods)


def _resolve_names(first: str, second: str, names: tuple[str, str] | None) -> tuple[str, str]:
    if names is None:
        return (first, second) if first != second else (f"first {first}", f"second {second}")
    if np.shape(names) != (2,):
        raise InputError(f"names must be two names, not {names!r}.")
    return str(names[0]), str(names[1])


def _reject_inapplicable_options(applies_to: str, **options: object) -> None:
    for name, value in options.items():
        if value is not None:
            raise InputError(f"{name}= applies only to {applies_to}.")

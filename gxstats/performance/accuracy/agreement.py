"""Agreement with a comparator that is not a reference standard."""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from gxstats.core import checks
from gxstats.core.formula import resolve_truth
from gxstats.core.notes import deduplicate_notes
from gxstats.core.result import Estimate, Result
from gxstats.core.types import Label, Values
from gxstats.performance.accuracy.paired_counts import (
    DIFFERENCE_METHODS,
    MCNEMAR_TESTS,
    PairedCounts,
)
from gxstats.performance.confusion_counts import (
    NO_CALL_POLICIES,
    ConfusionData,
    Counts,
    build_from_calls,
    build_from_counts,
    reject_mixed_inputs,
)
from gxstats.performance.estimate_rows import (
    add_missing_columns,
    build_interval_row,
    build_undefined_notes,
    plot_proportions,
)
from gxstats.performance.multiclass.accuracy import (
    MulticlassAccuracy,
    align_class_calls,
    build_multiclass_accuracy,
)
from gxstats.performance.multiclass.inputs import is_multiclass, reject_binary_options
from gxstats.performance.proportions import build_zero_width_notes
from gxstats.stats.intervals import METHODS, compute_z_critical
from gxstats.stats.two_proportions import UNDEFINED_LIMITS, divide

_ACCURACY_TERMS = {"ppa": "sensitivity", "npa": "specificity", "overall_agreement": "accuracy"}


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Agreement(Result):
    """Percent agreement, as fractions."""

    observed: Counts
    conf_level: float

    def table(self) -> pd.DataFrame:
        """The new test's calls, in rows, against the comparator's."""
        comparator = ("comparator positive", "comparator negative")
        return self.observed.table(("new test positive", "new test negative"), comparator)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Positive, negative and overall agreement, with their intervals."""
        return plot_proportions(ax, [self[term] for term in _ACCURACY_TERMS])


def agreement(
    new: Values = None,
    comparator: Values = None,
    *,
    both_pos: int | None = None,
    new_pos_only: int | None = None,
    comparator_pos_only: int | None = None,
    both_neg: int | None = None,
    data: pd.DataFrame | None = None,
    positive: Label | None = None,
    negative: Label | None = None,
    levels: Sequence[Label] | None = None,
    weights: str | None = None,
    positive_call: Label | None = None,
    no_call: Label | None = None,
    no_calls: str = "errors",
    patient: Values = None,
    method: str = "wilson",
    difference_method: str = "tango",
    test: str = "exact",
    conf_level: float = 0.95,
) -> Agreement | MulticlassAccuracy:
    r"""Agreement of a new test with a comparator, where there is no reference standard.

    Parameters
    ----------
    new, comparator
        The two tests' calls, or ``"comparator ~ new"`` with ``data``.
    both_pos, new_pos_only, comparator_pos_only, both_neg
        The four counts, in place of the calls.
    data, positive, negative, levels, weights
        As in :func:`accuracy`; the labels are the comparator's.
    positive_call, no_call, no_calls, patient, method, conf_level
        As in :func:`accuracy`. By default a no-call of the new test is a disagreement.
    difference_method
        The interval for the difference in positive rates: ``tango`` or ``newcombe``.
    test
        McNemar's test of that difference: ``exact``, ``mid_p``, ``chisq`` or ``chisq_cc``.

    Returns
    -------
    Agreement
        With the terms ``ppa``, ``npa``, ``overall_agreement``, ``kappa`` and
        ``positive_rate_difference`` (new minus comparator). With several classes:
        ``overall_agreement``, ``kappa``, ``weighted_kappa`` if ``weights`` is given, and ``ppa``
        and ``npa`` for each ``class``.

    Notes
    -----
    Positive percent agreement is the fraction of the comparator's positives that the new test
    calls positive. It is not a sensitivity: both tests may make the same error. Cohen's kappa is
    :math:`(p_o - p_e) / (1 - p_e)`; its delta-method limits come from the table with
    :math:`z^2/4` added to each cell, so that perfect agreement has an interval too.

    The R counterparts are ``mcnemar.test`` and ``PropCIs::scoreci.mp``.

    Examples
    --------
    >>> result = agreement(both_pos=40, new_pos_only=5, comparator_pos_only=4, both_neg=171)
    >>> result["ppa"].interval_text(3)
    '0.788 to 0.964'
    """
    checks.check_choice("method", method, METHODS)
    checks.check_choice("no_calls", no_calls, NO_CALL_POLICIES)
    checks.check_choice("difference_method", difference_method, DIFFERENCE_METHODS)
    checks.check_choice("test", test, MCNEMAR_TESTS)
    conf_level = checks.check_fraction("conf_level", conf_level)
    cell_counts = {
        "both_pos": both_pos,
        "comparator_pos_only": comparator_pos_only,
        "new_pos_only": new_pos_only,
        "both_neg": both_neg,
    }
    reject_mixed_inputs(cell_counts, new=new, comparator=comparator, patient=patient)
    columns: tuple[Values, Values] = (new, None) if comparator is None else (comparator, new)
    if is_multiclass(
        resolve_truth(*columns, data), positive, negative, levels=levels, weights=weights
    ):
        reject_binary_options(
            positive_call=positive_call is not None,
            difference_method=difference_method != "tango",
            test=test != "exact",
        )
        aligned = align_class_calls(
            *columns, data=data, levels=levels, no_call=no_call, patient=patient
        )
        return build_multiclass_accuracy(
            *aligned,
            conf_level,
            no_calls=no_calls,
            method=method,
            weights=weights,
            is_agreement=True,
        )
    if new is None and comparator is None:
        observed = build_from_counts(cell_counts)
    else:
        observed = build_from_calls(
            *columns,
            data=data,
            positive=positive,
            negative=negative,
            positive_call=positive_call,
            no_call=no_call,
            patient=patient,
        )

    called = observed.resolve_no_calls(no_calls)
    rows = [
        dataclasses.replace(called.estimate_proportion(measure, method, conf_level), term=term)
        for term, measure in _ACCURACY_TERMS.items()
    ]
    if observed.counts.no_calls:
        rows.append(observed.estimate_proportion("no_call_rate", method, conf_level))
    pairs = _build_paired_counts(called)
    derived = [
        _estimate_kappa(called, conf_level),
        pairs.estimate_difference("positive_rate_difference", difference_method, test, conf_level),
    ]
    rows += add_missing_columns(derived, numbers=["count", "n", "effective_n"])
    classes, *other_details = observed.format_details()
    return Agreement(
        title="Agreement with a comparator",
        details=(f"the comparator's {classes}", *other_details),
        estimates=rows,
        notes=deduplicate_notes(
            observed.notes,
            observed.build_no_call_notes(no_calls),
            build_undefined_notes(rows),
            build_zero_width_notes(rows),
        ),
        observed=observed.counts,
        conf_level=conf_level,
    )


def _build_paired_counts(called: ConfusionData) -> PairedCounts:
    if called.samples is None or called.calls is None or called.patients is None:
        return PairedCounts(called.counts.tp, called.counts.fp, called.counts.fn, called.counts.tn)
    has_call = called.calls >= 0
    return PairedCounts.from_calls(
        called.calls[has_call] == 1, called.samples.is_positive[has_call], called.patients[has_call]
    )


def _estimate_kappa(called: ConfusionData, conf_level: float) -> Estimate:
    def compute_kappa(table: np.ndarray) -> tuple[float, float]:
        """Return kappa and the probability of disagreement by chance."""
        proportions = table / max(table.sum(), 1)
        chance_disagreement = 1 - float(proportions.sum(axis=0) @ proportions.sum(axis=1))
        return 1 - divide(
            float(proportions[0, 1] + proportions[1, 0]), chance_disagreement
        ), chance_disagreement

    c, z = called.counts, compute_z_critical(conf_level)
    table = np.array([[c.tp, c.fn], [c.fp, c.tn]], dtype=float)
    estimate = compute_kappa(table)[0]
    if math.isnan(estimate) or not table.any():
        return build_interval_row("kappa", math.nan, UNDEFINED_LIMITS, conf_level, "")
    table = table * called.compute_effective_n("accuracy") / table.sum() + z**2 / 4
    (centre, chance_disagreement), proportions = compute_kappa(table), table / table.sum()
    margins = proportions.sum(axis=0)[:, None] + proportions.sum(axis=1)
    gradient = (np.eye(2) - (1 - centre) * margins) / chance_disagreement
    variance = (proportions * gradient**2).sum() - (proportions * gradient).sum() ** 2
    half_width = z * math.sqrt(variance / table.sum())
    limits = (
        max(min(centre - half_width, estimate), -1),
        min(max(centre + half_width, estimate), 1),
    )
    return build_interval_row("kappa", estimate, limits, conf_level, "adjusted Wald")

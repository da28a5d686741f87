"""The accuracy of a binary test, and the dispatch by kind of outcome."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd
lazy from matplotlib.axes import Axes

from gxstats.core import checks, text
from gxstats.core.alignment import LabelledSamples
from gxstats.core.errors import InputError
from gxstats.core.formula import resolve_truth
from gxstats.core.notes import deduplicate_notes
from gxstats.core.result import Estimate, Result
from gxstats.core.survival_outcome import is_horizon_analysis
from gxstats.core.types import Label, Values
from gxstats.performance.accuracy import derived_measures
from gxstats.performance.accuracy.horizon import (
    HorizonAccuracy,
    align_survival_calls,
    build_horizon_accuracy,
)
from gxstats.performance.confusion_counts import (
    NO_CALL_POLICIES,
    ConfusionData,
    Counts,
    apply_threshold,
    build_from_calls,
    build_from_counts,
    reject_mixed_inputs,
)
from gxstats.performance.estimate_rows import (
    ROW_NOTE_CODES,
    add_missing_columns,
    build_undefined_notes,
    plot_proportions,
)
from gxstats.performance.inputs import format_rule
from gxstats.performance.joint import JointRegion, estimate_joint_region
from gxstats.performance.multiclass.accuracy import (
    MulticlassAccuracy,
    align_class_calls,
    build_multiclass_accuracy,
)
from gxstats.performance.multiclass.inputs import is_multiclass, reject_binary_options
from gxstats.performance.predictive_values import (
    PredictiveValues,
    estimate_predictive_values,
    plot_predictive_values,
)
from gxstats.performance.proportions import build_zero_width_notes
from gxstats.plots.forest import plot_forest
from gxstats.stats.intervals import METHODS


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class NoCallAnalysis(Result):
    """Sensitivity and specificity under each way of counting no-calls."""

    def format_row_label(self, estimate: Estimate) -> str:
        return f"{estimate.term}, no-calls {NO_CALL_POLICIES[estimate.extra['no_calls']][0]}"

    def plot(self, ax: Axes | None = None) -> Axes:
        """The estimates and their intervals."""
        labels = [self.format_row_label(row) for row in self.estimates]
        return plot_forest(labels, self.estimates, ax=ax, xlabel="Proportion", limits=(0, 1))


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Accuracy(Result):
    """The measures of a 2x2 table."""

    observed_data: ConfusionData
    resolved_data: ConfusionData
    method: str
    conf_level: float

    @property
    def name(self) -> str:
        return self.resolved_data.name

    @property
    def counts(self) -> Counts:
        """``tp``, ``fn``, ``fp`` and ``tn``, after applying the no-call policy."""
        return self.resolved_data.counts

    @property
    def observed(self) -> Counts:
        """The counts before the no-call policy is applied."""
        return self.observed_data.counts

    @property
    def samples(self) -> LabelledSamples | None:
        return self.resolved_data.samples

    def table(self) -> pd.DataFrame:
        """The calls, in rows, against the classes."""
        classes = ("positive class", "negative class")
        if self.samples is not None:
            classes = (str(self.samples.classes.positive), str(self.samples.classes.negative))
        return self.observed.table(("test positive", "test negative"), classes)

    def joint_region(
        self,
        conf_level: float = 0.95,
        *,
        shape: str = "rectangle",
        method: str = "clopper_pearson",
        of: str = "rates",
        prevalence: float | None = None,
    ) -> JointRegion:
        r"""A confidence region for two measures at once.

        Parameters
        ----------
        conf_level
            The joint confidence level.
        shape
            ``rectangle``: two intervals, each at level :math:`\sqrt{1 - \alpha}`. ``likelihood``:
            the points at which the two binomial deviances sum to at most the quantile of
            :math:`\chi^2_2`; smaller, but only approximate.
        method
            The interval for the sides of the rectangle. With the default, coverage never falls
            short.
        of
            ``rates`` for (TPF, FPF), or ``predictive_values`` for (PPV, NPV) in a cohort study.
        prevalence
            Gives the region for (PPV, NPV) at this prevalence, by mapping that for (TPF, FPF).

        Examples
        --------
        >>> region = accuracy(tp=45, fn=5, fp=10, tn=40).joint_region()
        >>> region.contains(tpf=0.8, fpf=0.3), region.contains(tpf=0.7, fpf=0.3)
        (True, False)
        """
        return estimate_joint_region(
            self.resolved_data, conf_level, shape, method, of, prevalence, self._build_context()
        )

    def at_prevalence(
        self, prevalence: float | Sequence[float], *, method: str | None = None
    ) -> PredictiveValues:
        r"""Predictive values and the error rate in a population with this prevalence.

        Parameters
        ----------
        prevalence
            One value or several.
        method
            ``logit`` (Mercaldo, Lau and Zhou); ``adjusted_logit``, which adds :math:`z^2/2` to
            each cell and so moves the estimates too; or ``score``, from Koopman's limits for the
            likelihood ratios. The default is ``logit``, or ``score`` if a cell is empty.

        Notes
        -----
        By Bayes' rule :math:`PPV = \pi\,TPF / (\pi\,TPF + (1 - \pi)\,FPF)`. The R counterpart is
        ``bdpv::BDtest``.

        Examples
        --------
        >>> round(accuracy(tp=45, fn=5, fp=5, tn=45).at_prevalence(0.01)["ppv"].estimate, 5)
        0.08333
        """
        rates = self.resolved_data.compute_positive_rates()
        return estimate_predictive_values(
            rates, prevalence, method, self.conf_level, self._build_context()
        )

    def no_call_analysis(self) -> NoCallAnalysis:
        """Sensitivity and specificity with no-calls as errors, positive, negative and excluded."""
        rows = [
            self.observed_data.resolve_no_calls(policy)
            .estimate_proportion(term, self.method, self.conf_level)
            .with_extra(no_calls=policy)
            for term in ("sensitivity", "specificity")
            for policy in NO_CALL_POLICIES
        ]
        return NoCallAnalysis(
            title="Accuracy under each way of counting no-calls",
            details=self.details[:-1],
            estimates=rows,
            notes=deduplicate_notes(self.resolved_data.notes, build_undefined_notes(rows)),
        )

    def plot(self, ax: Axes | None = None) -> Axes:
        """Sensitivity, specificity, predictive values and accuracy, with their intervals."""
        terms = ("sensitivity", "specificity", "ppv", "npv", "accuracy")
        return plot_proportions(ax, [self[term] for term in terms])

    def plot_predictive_values(self, ax: Axes | None = None) -> Axes:
        """PPV and NPV against prevalence, with pointwise bands."""
        return plot_predictive_values(
            self.resolved_data.compute_positive_rates(), None, self.conf_level, (), ax
        )

    def _build_context(self) -> Result:
        """Return the details and notes that derived results inherit."""
        notes = tuple(note for note in self.notes if note.code not in ROW_NOTE_CODES)
        return Result(title=self.title, details=self.details[:-1], notes=notes)


def accuracy(
    truth: Values = None,
    calls: Values = None,
    *,
    tp: int | None = None,
    fn: int | None = None,
    fp: int | None = None,
    tn: int | None = None,
    no_call_positive: int = 0,
    no_call_negative: int = 0,
    data: pd.DataFrame | None = None,
    positive: Label | None = None,
    negative: Label | None = None,
    levels: Sequence[Label] | None = None,
    weights: str | None = None,
    horizon: float | None = None,
    threshold: float | None = None,
    direction: str = "higher",
    positive_call: Label | None = None,
    no_call: Label | None = None,
    no_calls: str = "errors",
    patient: Values = None,
    method: str = "wilson",
    lr_method: str = "score",
    dor_method: str | None = None,
    youden_method: str = "score",
    conf_level: float = 0.95,
) -> Accuracy | HorizonAccuracy | MulticlassAccuracy:
    r"""Sensitivity, specificity and the other measures of a test.

    Parameters
    ----------
    truth, calls
        Each sample's class and the test's call, or ``"outcome ~ call"`` with ``data``. Calls are
        the outcome's own labels, or 0/1, or booleans. A missing call is a no-call.
    tp, fn, fp, tn
        The four counts, in place of ``truth`` and ``calls``.
    no_call_positive, no_call_negative
        With counts: the no-calls in the positive and in the negative class.
    data
        A table in which to look up column names.
    positive, negative
        The positive class; and the negative one, where there are more than two. Without them,
        three or more labels are analysed as several classes.
    levels
        With several classes: all of them, from lowest to highest if they are ordered. It is needed
        for a class that has no samples, or that looks like a typo or a missing value.
    weights
        With ordered classes: ``linear`` or ``quadratic`` adds the term ``weighted_kappa``.
    horizon
        With a :class:`SurvivalOutcome` as ``truth``: the positive class is an event by this time.
        Patients are weighted by the inverse probability of remaining uncensored, as in
        ``timeROC::SeSpPPVNPV``. ``prevalence`` is then the risk by the horizon.
    threshold, direction
        With a threshold, ``calls`` is a score. Positive means ``score >= threshold``, or ``<=``
        where the direction is ``lower``. A missing score is a no-call, and a non-detect such as
        ``Undetermined`` is a negative call.
    positive_call, no_call
        The labels of a positive call and of a third result, where calls have labels of their own.
    no_calls
        Count no-calls as ``errors``, as ``positive``, as ``negative``, or leave them ``excluded``.
    patient
        Patient ids, where some gave several samples. Intervals then use effective sample sizes.
    method
        The interval for proportions: see :func:`proportion`.
    lr_method
        The interval for likelihood ratios: Koopman's ``score``, or ``log`` as in epiR.
    dor_method
        The interval for the odds ratio: ``woolf``, Cornfield's ``score``, or ``haldane``, which
        adds 0.5 to each cell. The default is ``woolf``, or ``score`` if a cell is empty.
    youden_method
        The interval for Youden's index: Mee's ``score``, or the ``sum`` of the limits as in epiR.
    conf_level
        The confidence level.

    Returns
    -------
    Accuracy
        With the terms ``sensitivity``, ``specificity``, ``ppv``, ``npv``, ``accuracy``, ``error``,
        ``prevalence``, ``balanced_error``, ``youden``, ``lr_pos``, ``lr_neg``, ``dor``, ``mcc``
        and, if there are no-calls, ``no_call_rate``. With several classes: ``accuracy``,
        ``balanced_error``, ``mcc``, ``kappa``, and the first four terms for each ``class``.

    Notes
    -----
    :math:`LR_+ = TPF / FPF` and :math:`LR_- = (1 - TPF) / (1 - FPF)`. A measure that is 0/0 is NaN,
    with a note. Predictive values, accuracy and MCC depend on the mix of classes in the sample:
    for a case-control study, use :meth:`Accuracy.at_prevalence`.

    The R counterpart is ``epiR::epi.tests``.

    Examples
    --------
    >>> result = accuracy(tp=45, fn=5, fp=10, tn=40)
    >>> result["sensitivity"].estimate, result["lr_pos"].interval_text(2)
    (0.9, '2.69 to 8.05')
    """
    checks.check_choice("method", method, METHODS)
    checks.check_choice("no_calls", no_calls, NO_CALL_POLICIES)
    conf_level = checks.check_fraction("conf_level", conf_level)
    cell_counts = {"tp": tp, "fn": fn, "fp": fp, "tn": tn}
    reject_mixed_inputs(cell_counts, truth=truth, calls=calls, threshold=threshold, patient=patient)
    input_options = {"data": data, "positive": positive, "negative": negative, "patient": patient}
    rule: tuple[str, ...] = ()
    has_counts = truth is None and calls is None
    if not has_counts and (no_call_positive or no_call_negative):
        raise InputError(
            "no_call_positive= and no_call_negative= go with the four counts. "
            "With calls, use no_call=."
        )
    if threshold is not None:
        if positive_call is not None:
            raise InputError("positive_call= describes calls: leave out threshold=.")
        threshold = checks.check_real("threshold", threshold)
    elif not has_counts and direction != "higher":
        raise InputError("direction= applies to a score: give threshold= as well.")

    has_several_classes = is_multiclass(
        resolve_truth(truth, calls, data), positive, negative, levels=levels, weights=weights
    )
    if is_horizon_analysis(truth, horizon, positive=positive, negative=negative):
        samples, coded_calls, rule = align_survival_calls(
            truth,
            calls,
            data=data,
            threshold=threshold,
            direction=direction,
            positive_call=positive_call,
            no_call=no_call,
            patient=patient,
        )
        return build_horizon_accuracy(
            samples,
            coded_calls,
            horizon,
            conf_level,
            no_calls=no_calls,
            method=method,
            lr_method=lr_method,
            dor_method=dor_method,
            youden_method=youden_method,
            rule=rule,
        )
    if has_several_classes:
        reject_binary_options(
            threshold=threshold is not None,
            positive_call=positive_call is not None,
            lr_method=lr_method != "score",
            dor_method=dor_method is not None,
            youden_method=youden_method != "score",
        )
        aligned = align_class_calls(
            truth, calls, data=data, levels=levels, no_call=no_call, patient=patient
        )
        return build_multiclass_accuracy(
            *aligned, conf_level, no_calls=no_calls, method=method, weights=weights
        )
    if has_counts:
        observed = build_from_counts(cell_counts, (no_call_positive, no_call_negative))
    elif threshold is None:
        observed = build_from_calls(
            truth, calls, positive_call=positive_call, no_call=no_call, **input_options
        )
    else:
        observed = apply_threshold(
            truth, calls, threshold, direction=direction, no_call=no_call, **input_options
        )
        rule = (f"positive call: {format_rule(observed.name, direction, threshold)}",)
    return build_accuracy(
        observed,
        no_calls,
        method,
        conf_level,
        lr_method=lr_method,
        dor_method=dor_method,
        youden_method=youden_method,
        rule=rule,
    )


def build_accuracy(
    observed: ConfusionData,
    no_calls: str,
    method: str,
    conf_level: float,
    *,
    lr_method: str = "score",
    dor_method: str | None = None,
    youden_method: str = "score",
    rule: tuple[str, ...] = (),
) -> Accuracy:
    """:func:`accuracy` of counts or aligned calls."""
    resolved = observed.resolve_no_calls(no_calls)
    terms = ("sensitivity", "specificity", "ppv", "npv", "accuracy", "error", "prevalence")
    rows = [resolved.estimate_proportion(term, method, conf_level) for term in terms]
    if observed.counts.no_calls:
        rows.append(observed.estimate_proportion("no_call_rate", method, conf_level))
    rates = resolved.compute_positive_rates()
    derived = [
        *derived_measures.estimate_rate_measures(
            rates, method, lr_method, dor_method, youden_method, conf_level
        ),
        derived_measures.estimate_mcc(resolved, conf_level),
    ]
    rows += add_missing_columns(derived, numbers=["count", "n", "effective_n"])
    prevalence_text = text.format_number(
        resolved.estimate_proportion("prevalence", "wald", conf_level).estimate
    )
    return Accuracy(
        title="Accuracy of a binary test",
        details=(
            *observed.format_details(),
            *rule,
            f"PPV, NPV, accuracy and MCC hold at this sample's prevalence, {prevalence_text}",
        ),
        estimates=rows,
        notes=deduplicate_notes(
            observed.notes,
            observed.build_no_call_notes(no_calls),
            build_undefined_notes(rows),
            build_zero_width_notes(rows),
        ),
        observed_data=observed,
        resolved_data=resolved,
        method=method,
        conf_level=conf_level,
    )

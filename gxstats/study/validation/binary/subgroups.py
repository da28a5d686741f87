"""A test's performance in each cohort, site and subgroup."""

import dataclasses
import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from gxstats.core.notes import Note
from gxstats.core.result import Estimate
from gxstats.core.types import NO_CALL, Bools
from gxstats.measures.registry import AUC, SENSITIVITY, SPECIFICITY
from gxstats.performance.proportions import estimate_effective_size, estimate_proportion
from gxstats.stats.confounding import run_homogeneity_test
from gxstats.study.validation.binary.index_test_results import (
    IndexTestResults,
    compute_roc,
    rename_for_agreement,
)
from gxstats.study.validation.data import ValidationData
from gxstats.study.validation.settings import Settings
from gxstats.study.validation.subgroups import POOLED, Subgroups, iterate_factors

_CLASS_MEASURES = (SENSITIVITY, SPECIFICITY)


def analyze_subgroups(
    results: IndexTestResults, data: ValidationData, settings: Settings
) -> Subgroups | None:
    factors = dict(iterate_factors(data))
    if not factors:
        return None
    all_samples = np.ones(len(data.samples.ids), dtype=bool)
    rows: list[Estimate] = []
    for factor, groups in (factors | {"": {POOLED: all_samples}}).items():
        factor_rows = [
            row.with_extra(factor=factor, level=level, **_count_classes(data, members))
            for level, members in groups.items()
            for row in _estimate_subgroup(results, data, members, settings)
        ]
        rows += factor_rows
        if len(groups) > 1 and results.has_fixed_calls and not data.patients_repeat:
            rows += [_test_heterogeneity(measure.name, factor_rows) for measure in _CLASS_MEASURES]
    notes = []
    if any(math.isnan(row.estimate) and row.extra["level"] for row in rows):
        message = "Some subgroups hold one class only, so not every measure is defined in them."
        notes.append(Note("undefined_estimate", message))
    return Subgroups(
        title="Subgroups", estimates=rename_for_agreement(rows, settings), notes=tuple(notes)
    )


def _count_classes(data: ValidationData, members: Bools) -> dict[str, int]:
    n_positive = int((data.samples.is_positive & members).sum())
    return {"n_positive": n_positive, "n_negative": int(members.sum()) - n_positive}


def _estimate_subgroup(
    results: IndexTestResults, data: ValidationData, members: Bools, settings: Settings
) -> Iterator[Estimate]:
    test, is_positive = results.test, data.samples.is_positive
    patient = data.get_column("patient")
    if results.has_fixed_calls and test.calls is not None:
        counted = members & ((test.calls != NO_CALL) | (settings.no_calls == "errors"))
        for measure, in_class in zip(_CLASS_MEASURES, (is_positive, ~is_positive), strict=True):
            term = measure.name
            correct = (test.calls == is_positive)[counted & in_class]
            patients = None if patient is None else pd.factorize(patient[counted & in_class])[0]
            size = estimate_effective_size(correct.astype(float), patients)
            count = int(correct.sum())
            method = settings.interval_method
            yield estimate_proportion(term, count, len(correct), method, settings.conf_level, size)
    if results.roc is not None and test.scores is not None:
        scored = members & ~np.isnan(test.scores)
        if len(np.unique(is_positive[scored])) < 2:
            yield Estimate(AUC.name, math.nan)
            return
        subgroup = dataclasses.replace(test, scores=np.where(members, test.scores, np.nan))
        curve = compute_roc(subgroup, data, settings.conf_level)
        yield dataclasses.replace(curve[AUC.name], extra={})


def _test_heterogeneity(term: str, rows: list[Estimate]) -> Estimate:
    counts, sizes = np.array([(r.extra["count"], r.extra["n"]) for r in rows if r.term == term]).T
    return Estimate(
        f"{term}_heterogeneity",
        math.nan,
        p_value=run_homogeneity_test(counts, sizes)[1],
        method="chi-square, Monte Carlo",
        extra={"factor": rows[0].extra["factor"], "level": ""},
    )

"""The result of a validation with two classes."""

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from gxstats.core.errors import InputError
from gxstats.core.result import Estimate
from gxstats.core.text import format_percent, format_term
from gxstats.reporting.document import Document
from gxstats.study.validation.binary.index_test_results import (
    IndexTestResults,
)
from gxstats.study.validation.binary.report import ValidationReport
from gxstats.study.validation.data import (
    ValidationData,
)
from gxstats.study.validation.result import Validation


class BinaryValidation(Validation):
    """A :class:`Validation` with two classes."""

    findings: tuple[IndexTestResults, ...]
    data: ValidationData | None

    def format_row_label(self, estimate: Estimate) -> str:
        label = format_term(estimate.term)
        if pd.notna(prevalence := estimate.extra["prevalence"]):
            label += f" at prevalence {format_percent(float(f'{prevalence:.4g}'))}"
        return f"{estimate.extra['test']}: {label}" if len(self.findings) > 1 else label

    def plot(self, ax: Axes | None = None) -> Axes:
        """The ROC curve with the joint region at the cut-off; without scores, the region alone."""
        results = self.findings[0]
        if results.roc is None:
            return results.region.plot(ax)
        ax = results.roc.plot(ax)
        if results.has_fixed_calls:
            results.region.draw(ax)
        return ax

    def document(self) -> Document:
        return ValidationReport(
            study=self,
            results_by_test=self.findings,
            comparisons=self.comparisons,
            analyses=self.analyses,
            verdict=self.judgement,
            plan=self.plan,
            settings=self.settings,
            data=self.data,
            notes_by_section=self.notes_by_section,
        ).build_document()

    def sample_rows(self) -> pd.DataFrame:
        if self.data is None:
            raise InputError("Four counts have no patients' rows.")
        classes = self.data.samples.classes
        rows = self.data.truth.to_frame()
        for results in self.findings:
            if results.test.scores is not None:
                rows[f"score: {results.test.name}"] = results.test.scores
            if results.has_fixed_calls:
                labels = np.array([classes.negative, classes.positive, None], dtype=object)
                rows[f"call: {results.test.name}"] = labels[results.test.calls]
            if results.test.no_call_reasons is not None:
                rows["no_call_reason"] = results.test.no_call_reasons.to_numpy()
        return rows.rename_axis("sample")

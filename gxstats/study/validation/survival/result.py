"""The result of a validation with time to event."""

import pandas as pd
lazy from matplotlib.axes import Axes

from gxstats.core.result import Estimate
from gxstats.reporting.document import Document
from gxstats.study.sections.survival.risk_groups import plot_group_curves
from gxstats.study.sections.survival.row_labels import format_row_label
from gxstats.study.validation.result import Validation
from gxstats.study.validation.survival.cohort import SurvivalData
from gxstats.study.validation.survival.index_test_results import PrognosticResults
from gxstats.study.validation.survival.report import build_document


class SurvivalValidation(Validation):
    """A :class:`Validation` with time to event."""

    findings: tuple[PrognosticResults, ...]
    data: SurvivalData

    def format_row_label(self, estimate: Estimate) -> str:
        label = format_row_label(estimate, self.findings[0].cohort)
        return f"{estimate.extra['test']}: {label}" if len(self.findings) > 1 else label

    def plot(self, ax: Axes | None = None) -> Axes:
        """Kaplan-Meier curves by risk group; with competing events, cumulative incidence."""
        return plot_group_curves(self.analyses, self.findings[0].cohort, ax)

    def document(self) -> Document:
        return build_document(self, self.data)

    def sample_rows(self) -> pd.DataFrame:
        cohort = self.findings[0].cohort
        rows = pd.DataFrame(
            {"time": cohort.outcome.time, "event": cohort.outcome.event}, cohort.ids
        )
        if cohort.is_competing.any():
            rows["competing_event"] = cohort.is_competing
        for results in self.findings:
            test = results.test
            if test.scores is not None:
                rows[f"score: {test.name}"] = test.scores
            if not results.is_exploratory:
                rows[f"call: {test.name}"] = results.cohort.build_group_column().array
            if test.risks is not None:
                rows["risk"] = test.risks
            if test.no_call_reasons is not None:
                rows["no_call_reason"] = test.no_call_reasons.to_numpy()
        if model := self.data.model:
            column = f"call: {cohort.name}"
            rows[column] = rows[column].cat.rename_categories(list(model.call_labels))
        return rows.rename_axis("sample")

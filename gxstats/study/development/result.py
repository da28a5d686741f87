"""The result of a development study."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd
lazy from matplotlib.axes import Axes

from gxstats.algorithms.decision_rule import Prior
from gxstats.core.result import Estimate
from gxstats.design.learning_results import LearningCurve
from gxstats.models.locked import LockedModel
from gxstats.reporting.document import Document
from gxstats.resampling.cohort import (
    Cohort,
)
from gxstats.resampling.comparison import MethodComparison
from gxstats.resampling.covariate_comparison import CovariateComparison
from gxstats.resampling.permutation import PermutationTest
from gxstats.resampling.results import Resampling
from gxstats.study.artifacts.dossier import Study
from gxstats.study.development.report import build_development_document
from gxstats.training.diagnostics import TrainingDiagnostics


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Development(Study):
    """The result of :func:`develop`. Its rows are the resampled performance.

    Attributes
    ----------
    model
        The locked model, fitted to all the samples.
    resampling, comparison, permutation, learning_curve
        The results of :func:`resample`, :func:`compare_methods`, :func:`permutation_test` and
        :func:`learning_curve`; None for an analysis that was skipped.
    covariate_comparison
        With covariates: the covariates alone, the genes alone and both, on the same splits, with
        ``added_value`` and ``has_added_value``. Otherwise None.
    panels
        The result of :func:`resample` for each ``max_genes`` of 1, 2, 5, 10 and so on, up to the
        method's own. It is empty for a list of methods, and if the gene count is not tuned.
    """

    model: LockedModel
    resampling: Resampling
    panels: Mapping[int, Resampling]
    comparison: MethodComparison | None
    covariate_comparison: CovariateComparison | None
    permutation: PermutationTest | None
    learning_curve: LearningCurve | None
    cohort: Cohort
    characteristics: pd.DataFrame
    diagnostics: TrainingDiagnostics
    prior: Prior

    def format_row_label(self, estimate: Estimate) -> str:
        return self.resampling.format_row_label(estimate)

    def display(self, digits: int = 4, most: int | None = None) -> pd.DataFrame:
        return self.resampling.display(digits, most)

    def plot(self, ax: Axes | None = None, *, kind: str = "performance") -> Axes:
        """The ``"performance"``, or any kind of plot that a fitted :func:`method` has."""
        return (
            self.resampling.plot(ax) if kind == "performance" else self.diagnostics.plot(ax, kind)
        )

    def document(self) -> Document:
        return build_development_document(
            self,
            model=self.model,
            resampling=self.resampling,
            panels=self.panels,
            comparison=self.comparison,
            covariate_comparison=self.covariate_comparison,
            permutation=self.permutation,
            learning_curve=self.learning_curve,
            cohort=self.cohort,
            characteristics=self.characteristics,
            diagnostics=self.diagnostics,
            prior=self.prior,
        )

    def build_attachments(self) -> Mapping[str, str]:
        return {"model.json": self.model.to_json()}

    def sample_rows(self) -> pd.DataFrame:
        return self.resampling.samples()

"""The result of a validation."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from gxstats.core.notes import Note, deduplicate_notes
from gxstats.performance.comparison.dispatch import Comparison
from gxstats.reporting.document import Notes, Section
from gxstats.study.artifacts.dossier import Study
from gxstats.study.plan.schema import Plan
from gxstats.study.validation.data import (
    ValidationData,
)
from gxstats.study.validation.settings import Settings
from gxstats.study.validation.verdict import Verdict


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Validation(Study):
    """The result of :func:`validate`. Its rows are the headline estimates of each test.

    Attributes
    ----------
    findings
        For each test, the first being the one validated: ``accuracy``, ``region``, ``roc``,
        ``bayes``, ``risk_groups`` and ``exploratory``, each a result or None. For time to event:
        ``concordance``, ``uno``, ``roc``, ``accuracy`` and ``bayes``.
    comparisons
        For each other test, by name, the paired comparison of ``"calls"`` and of ``"curves"``;
        for time to event, of ``"concordance"`` and of ``"curves"``.
    analyses
        Those that were run of ``"subgroups"``, ``"calibration"``, ``"decision_curve"``,
        ``"probability_thresholds"``, ``"added_value"``, ``"survival"``, ``"concordance"``,
        ``"treatment_interaction"`` and ``"reproducibility"``; and any curve details, under names
        that start with ``"curve_"``. Time to event adds ``"group_risks"``, ``"hazard_ratios"``,
        ``"cox_adjusted"``, ``"cumulative_incidence"`` and ``"risk_by_score"``.
    judgement
        Under a plan, a row for each criterion, and the ``deviations``.
    """

    findings: tuple[Any, ...]
    comparisons: Mapping[str, Mapping[str, Comparison]]
    analyses: Mapping[str, Any]
    judgement: Verdict | None
    plan: Plan | None
    settings: Settings
    data: ValidationData[Any] | None
    notes_by_section: Mapping[str, tuple[Note, ...]]

    @property
    def verdict(self) -> str | None:
        """``"met"``, ``"not met"`` or ``"not evaluable"``; None without a plan."""
        return self.judgement.verdict if self.judgement else None

    def append_notes(self, section: Section) -> Section:
        """A section with its notes. Those assigned to no section go with the flow of samples."""
        notes = self.notes_by_section.get(section.key, ())
        if section.key == "flow":
            assigned = {note for group in self.notes_by_section.values() for note in group}
            notes = deduplicate_notes(notes, [n for n in self.notes if n not in assigned])
        return dataclasses.replace(section, blocks=[*section.blocks, Notes(notes)])

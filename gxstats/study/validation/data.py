"""The aligned data of a validation, which every analysis takes."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from gxstats.core.alignment import AlignedSamples, LabelledSamples, label_samples
from gxstats.core.notes import Note
from gxstats.core.types import Label, Values
from gxstats.study.validation.endpoint import Endpoint
from gxstats.study.validation.exclusions import UnplannedExclusion
from gxstats.study.validation.index_tests import IndexTest
lazy from gxstats.models.calibration import ScoreCalibration
lazy from gxstats.models.locked import LockedModel


@dataclass(frozen=True, kw_only=True)
class Choices:
    """The choices, beyond the index tests, that can change a verdict and so must match the plan.

    Attributes
    ----------
    planned_filter
        The plan's ``where`` conditions, without ids.
    has_other_classes
        The outcome has more than two labels, so that ``negative`` selects samples.
    other_score_count
        Unused columns of the table that could have been validated in place of the first test.
    declared_patient
        The declared patient column, or "none" for ``patient=False``.
    unlinks_patients
        The ``patient`` argument removes a link that the plan or the inference would make, between
        two samples or with the development set.
    """

    outcome: str | None = None
    planned_filter: str = ""
    has_other_classes: bool = False
    other_score_count: int = 0
    no_call: Label | None = None
    gene_map_hash: str | None = None
    declared_patient: str | None = None
    unlinks_patients: bool = False
    exclusions: tuple[UnplannedExclusion, ...] = ()

    def select_exclusions(self, is_met: bool) -> list[UnplannedExclusion]:
        """Missing data are no choice of the analyst, so they leave "not met" as it is."""
        return [each for each in self.exclusions if is_met or each.is_class_known]


@dataclass(frozen=True)
class ValidationData[S: AlignedSamples = LabelledSamples]:
    """Aligned samples. The first of ``tests`` is validated, and the others are compared with it.

    ``columns`` has a table for each role, such as ``time`` or ``by``. ``n_shared`` counts the
    samples that are in the model's development set, if that is known. ``endpoint`` is set for time
    to event.
    """

    samples: S
    tests: tuple[IndexTest, ...]
    columns: Mapping[str, pd.DataFrame]
    model: LockedModel | None = None
    n_shared: int | None = None
    notes: tuple[Note, ...] = ()
    choices: Choices = field(default_factory=Choices)
    endpoint: Endpoint | None = None

    @cached_property
    def truth(self: ValidationData) -> pd.Series:
        classes = self.samples.classes
        labels = np.array([classes.negative, classes.positive], dtype=object)
        return self.to_series(labels[self.samples.is_positive.astype(int)], "class")

    @property
    def patients_repeat(self) -> bool:
        patient = self.get_column("patient")
        return patient is not None and not patient.is_unique

    @property
    def calibration(self) -> ScoreCalibration | None:
        """The first test's map from score to probability, if it is a model that has one."""
        return self.model.record.calibration if self.model else None

    def get_columns(self, role: str) -> pd.DataFrame:
        return self.columns.get(role, pd.DataFrame(index=self.samples.ids))

    def get_column(self, role: str) -> pd.Series | None:
        return self.columns[role].iloc[:, 0] if role in self.columns else None

    def get_site_columns(self, planned_site: str | None) -> dict[str, pd.Series]:
        """A plan that names the site column overrides the detection of site columns by name."""
        roles = ("site", "cohort", "planned_site" if planned_site else "named_as_site")
        return {str(n): column for role in roles for n, column in self.get_columns(role).items()}

    def to_series(self, values: Values, name: str) -> pd.Series:
        return pd.Series(values, index=self.samples.ids, name=name)

    def build_samples(self, columns: Mapping[str, pd.Series | None]) -> AlignedSamples:
        """The input of one analysis: these samples with those of ``columns`` that are not None."""
        present = {key: column for key, column in columns.items() if column is not None}
        return AlignedSamples(self.samples.ids, True, present, ())

    def build_labelled_samples(
        self: ValidationData,
        columns: Mapping[str, pd.Series | None],
        *,
        may_be_missing: Collection[str] = (),
    ) -> LabelledSamples:
        """The same with the two classes, and only the samples that are complete in ``columns``."""
        outcome = self.to_series(self.samples.is_positive, "outcome")
        samples = self.build_samples({"outcome": outcome, **columns})
        required = [key for key in samples.columns if key not in may_be_missing]
        return label_samples(samples.exclude_incomplete(required), self.samples.classes)

"""The patient of each validation sample: declared, inferred, or turned off."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from gxstats.core.alignment import AlignedSamples
from gxstats.core.notes import Note
from gxstats.core.patients import find_patient_ids, infer_patients
from gxstats.core.types import Bools, Values
from gxstats.study.plan.schema import Plan
lazy from gxstats.models.locked import LockedModel


@dataclass(frozen=True)
class PatientLinks:
    """``groups`` are the clusters for intervals; ``ids`` can be compared with a model's record."""

    groups: pd.Series | None = None
    ids: pd.Series | None = None
    notes: tuple[Note, ...] = ()

    def splits_groups(self, other: PatientLinks) -> bool:
        """Whether two samples that ``other`` links are independent here."""
        if other.groups is None or other.groups.is_unique:
            return False
        if self.groups is None:
            return True
        return bool(self.groups.groupby(other.groups.to_numpy()).nunique().max() > 1)


def resolve_patients(
    patient: Values,
    plan: Plan | None,
    samples: AlignedSamples,
    columns: Mapping[str, pd.DataFrame],
    data: pd.DataFrame | None,
    is_absent: Bools,
    model: LockedModel | None,
) -> tuple[PatientLinks, bool]:
    """The links to use, and whether the ``patient`` argument removes any that the plan implies."""
    table, expression = None, samples.columns.get("expression")
    if data is not None:
        rows = pd.Index(columns["data_row"].iloc[:, 0])
        table = data.reset_index(drop=True).reindex(rows).set_axis(samples.ids)
    if expression is not None and is_absent.any():
        expression = expression[~is_absent]

    def link_samples(role: str) -> PatientLinks:
        declared = columns[role].iloc[:, 0] if role in columns else None
        groups, notes = infer_patients(table, samples.ids, expression, patient=declared)
        ids = find_patient_ids(table, samples.ids) if declared is None else declared
        links = PatientLinks(declared, ids, notes)
        return links if groups is None else dataclasses.replace(links, groups=groups)

    is_off_in_plan = plan is not None and plan.design.patient is False
    is_off = patient is False or (patient is None and is_off_in_plan)
    links = PatientLinks() if is_off else link_samples("patient")
    if plan is None or patient is None or is_off_in_plan:
        return links, False
    planned = link_samples("planned_patient")
    has_development_patient = bool(
        model is not None
        and model.training is not None
        and planned.ids is not None
        and not (links.ids is not None and links.ids.equals(planned.ids))
        and model.training.fingerprints.match_patients(planned.ids).any()
    )
    return links, has_development_patient or links.splits_groups(planned)

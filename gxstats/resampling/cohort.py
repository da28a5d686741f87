"""The samples of a study, aligned once, with their patients and sites."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gxstats.core.alignment import AlignedSamples
from gxstats.core.columns import as_table
from gxstats.core.errors import InputError
from gxstats.core.labels import Classes, encode_labels
from gxstats.core.notes import Note, deduplicate_notes
from gxstats.core.outcomes import BinaryOutcome, Outcome, require_binary
from gxstats.core.sample_metadata import SampleMetadata
from gxstats.core.survival_outcome import SurvivalOutcome, is_horizon_analysis
from gxstats.core.text import format_count
from gxstats.core.types import Bools, Ints, Label, Values
from gxstats.io.attributes import get_notes, get_patient_columns
from gxstats.preprocessing.covariates import Covariates, build_covariates, collect_covariate_inputs
from gxstats.resampling.patients import get_declared_patients, group_by_patient
from gxstats.stats.confounding import build_confounding_notes
from gxstats.training.binding import get_positive_class
from gxstats.training.gene_columns import (
    GeneSelector,
    find_time_columns,
    select_gene_columns,
)
from gxstats.training.measured_samples import align_measured_samples, align_measured_survival


@dataclass(frozen=True)
class Cohort(AlignedSamples):
    """An expression matrix with the outcome, and perhaps the patient and site, of each row."""

    metadata: SampleMetadata
    input_notes: tuple[Note, ...]
    #: The ids that a locked model records, to recognise these patients in another cohort.
    patient_ids: Iterable[object] = ()
    covariates: Covariates | None = None

    @property
    def X(self) -> pd.DataFrame:
        return self.columns["X"]

    @property
    def outcome(self) -> Outcome:
        return self.metadata.outcome

    @property
    def classes(self) -> Classes:
        return require_binary(self.outcome).classes

    @property
    def is_positive(self) -> Bools:
        return require_binary(self.outcome).is_positive

    @property
    def n_positive(self) -> int:
        return int(np.count_nonzero(self.is_positive))

    @property
    def n_negative(self) -> int:
        return len(self.ids) - self.n_positive

    @property
    def patients(self) -> Ints | None:
        return self.metadata.patients

    @property
    def sites(self) -> Ints | None:
        return self.metadata.sites

    @property
    def site_names(self) -> tuple[Label, ...]:
        return self.metadata.site_names

    @property
    def notes(self) -> tuple[Note, ...]:
        return deduplicate_notes(self.input_notes)

    def describe_samples(self) -> tuple[str, ...]:
        """The lines of a result's header that describe its samples."""
        outcome, lines = self.outcome, [self.outcome.describe()]
        if isinstance(outcome, SurvivalOutcome):
            first_rows = np.unique(self.metadata.patient_of_sample, return_index=True)[1]
            lines = [outcome.take_rows(first_rows).describe()]
            if outcome.horizon is not None:
                lines[0] += f"; horizon {outcome.format_time(outcome.horizon)}"
            if self.sites is not None:
                lines.append(f"stratified by {format_count(len(self.site_names), 'site')}")
        if self.metadata.n_patients < len(self.ids):
            lines.append(
                f"{len(self.ids):,} samples from {self.metadata.n_patients:,} patients, "
                "each patient weighted equally"
            )
        if self.covariates:
            lines.append(f"covariates: {', '.join(self.covariates.names)}")
        return tuple(lines)


def build_cohort(
    X: Values,
    y: Values,
    *,
    positive: Label | None = None,
    negative: Label | None = None,
    patient: Values = None,
    site: Values = None,
    genes: GeneSelector = None,
    covariates: Values = None,
    table: pd.DataFrame | None = None,
    horizon: float | None = None,
) -> Cohort:
    """Match the inputs by sample, keep the gene columns, and group the samples by patient.

    A sample that lacks its outcome, patient, site, a covariate or usable measurements is left out.
    ``table`` is the sample table, which is searched for patient columns. The outcome of a
    cohort with time to event carries its sites and its ``horizon``.
    """
    declared = get_declared_patients(patient)
    table = table if isinstance(table, pd.DataFrame) else None

    covariate_inputs = collect_covariate_inputs(covariates)
    full_matrix, outcome_name = as_table("X", X), getattr(y, "name", None)
    matrix = select_gene_columns(full_matrix, genes, table, outcome_name)
    inputs = {
        "X": matrix if isinstance(X, pd.DataFrame) else matrix.to_numpy(),
        "patient": declared,
        "site": site,
    } | covariate_inputs
    samples = (
        align_measured_survival(y, inputs, horizon)
        if is_horizon_analysis(y, horizon, positive=positive, negative=negative)
        else align_measured_samples(y, inputs, positive, negative)
    )
    other_columns = full_matrix.loc[:, ~full_matrix.columns.isin(matrix.columns)]
    grouping = group_by_patient(samples, patient, [table, get_patient_columns(y), other_columns])
    parsed_covariates = build_covariates(samples, covariate_inputs, samples.outcome, outcome_name)
    notes = samples.notes + get_notes(X) + grouping.notes
    notes += parsed_covariates.notes if parsed_covariates else ()

    sites = None
    site_names: tuple[Label, ...] = ()
    if site is not None:
        labels = encode_labels("site", samples.columns["site"])
        sites = np.where(labels.codes < 0, len(labels.levels), labels.codes).astype(np.intp)
        site_names = (*labels.levels, "(blank)")[: sites.max() + 1]
        notes += labels.notes
    outcome = samples.outcome
    if isinstance(outcome, SurvivalOutcome):
        outcome = outcome.with_sites(sites)
        _check_time_is_not_a_covariate(parsed_covariates, outcome)
    metadata = SampleMetadata(
        outcome,
        grouping.codes,
        sites,
        site_names,
        are_patients_declared=declared is not None,
        inference_summary=" ".join(
            n.redact().message for n in notes if n.code == "patients_inferred"
        ),
    )
    return Cohort(
        samples.ids,
        samples.has_ids,
        samples.columns,
        samples.left_out,
        metadata=metadata,
        input_notes=notes + _build_site_confounding_notes(metadata),
        patient_ids=grouping.recorded_ids,
        covariates=parsed_covariates,
    )


def resolve_positive_class(methods: list[object], positive: Label | None) -> Label | None:
    """The caller's positive class, or else the first that one of the methods names."""
    candidates = (positive, *map(get_positive_class, methods))
    return next((label for label in candidates if label is not None), None)


def _check_time_is_not_a_covariate(covariates: Covariates | None, outcome: SurvivalOutcome) -> None:
    if not covariates:
        return
    table = pd.DataFrame({column.name: column.values for column in covariates.columns})
    if names := find_time_columns(table, outcome.follow_up):
        raise InputError(
            f"The covariate {names[0]} is the follow-up time or a recoding of it: it orders the "
            "samples as their times do. Remove it."
        )


def _build_site_confounding_notes(metadata: SampleMetadata) -> tuple[Note, ...]:
    """Notes on confounding of class with site. Each unit counts once per site.

    Time to event needs none: its models and its measures compare patients within sites only.
    """
    if metadata.sites is None or not isinstance(metadata.outcome, BinaryOutcome):
        return ()
    rows = np.unique([metadata.units.of_sample, metadata.sites], axis=1, return_index=True)[1]
    return build_confounding_notes(
        metadata.outcome.is_positive[rows], pd.Series(metadata.sites[rows]), "site"
    )

"""The outcome, patient and site of each sample: all that a split depends on."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gxstats.core.errors import InputError
from gxstats.core.outcomes import Outcome
from gxstats.core.types import Floats, Ints, Label


@dataclass(frozen=True)
class Units:
    """The independent units: a patient's samples of one stratum are one unit, of weight 1.

    ``of_sample`` and ``sample_weight`` have a value per sample, the others a value per unit.
    """

    of_sample: Ints
    sample_weight: Floats
    stratum: Ints
    patient: Ints


@dataclass(frozen=True)
class SampleMetadata:
    """``patients`` and ``sites`` are codes that count from 0."""

    outcome: Outcome
    patients: Ints | None = None
    sites: Ints | None = None
    site_names: tuple[Label, ...] = ()
    are_patients_declared: bool = True
    inference_summary: str = ""

    @contextmanager
    def explain_split_errors(self) -> Iterator[None]:
        """Append to an InputError how patients were inferred, which the caller did not ask for."""
        try:
            yield
        except InputError as error:
            if not self.inference_summary:
                raise
            raise InputError(f"{error} {self.inference_summary}") from error

    @property
    def n_samples(self) -> int:
        return len(self.outcome)

    @property
    def unit_name(self) -> str:
        return "sample" if self.patients is None else "patient"

    @cached_property
    def units(self) -> Units:
        patient = np.arange(self.n_samples) if self.patients is None else self.patients
        n_strata = len(self.outcome.stratum_labels)
        keys, of_sample, sizes = np.unique(
            n_strata * patient + self.outcome.get_strata(), return_inverse=True, return_counts=True
        )
        return Units(of_sample, 1 / sizes[of_sample], keys % n_strata, keys // n_strata)

    @property
    def patient_of_sample(self) -> Ints:
        return self.units.patient[self.units.of_sample]

    @property
    def n_patients(self) -> int:
        return int(self.units.patient[-1]) + 1

    @property
    def is_paired(self) -> bool:
        """Whether some patient has samples of more than one stratum."""
        return len(self.units.patient) > self.n_patients

    @property
    def max_folds(self) -> int:
        """The number of folds that can each hold every stratum, from different patients."""
        return min(self.find_smallest_stratum()[1], max(self.n_patients // 2, 2))

    def find_smallest_stratum(self, rows: Ints | slice = slice(None)) -> tuple[Label, int]:
        """The stratum with the fewest patients among ``rows``, and that count."""
        return self.outcome.find_smallest_stratum(rows, self.patients)

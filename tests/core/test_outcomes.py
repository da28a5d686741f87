"""Splits and permutations see only the Outcome protocol, shown here with three strata."""

from dataclasses import dataclass

import numpy as np
import pytest

import gxstats as gx
from gxstats.core.labels import Classes
from gxstats.core.outcomes import BinaryOutcome, Outcome, require_binary
from gxstats.core.sample_metadata import SampleMetadata


@dataclass(frozen=True)
class GradeOutcome(Outcome):
    grades: np.ndarray
    kind = "ordinal"
    stratum_labels = ("low", "middle", "high")

    def __len__(self):
        return len(self.grades)

    def take_rows(self, rows):
        return GradeOutcome(self.grades[rows])

    def get_strata(self):
        return self.grades


GRADES = np.repeat([0, 1, 2], [24, 16, 8])
PATIENTS = np.arange(48) // 2


@pytest.mark.parametrize("scheme", [gx.kfold(4, repeats=2), gx.monte_carlo(3, test_share=0.25)])
def test_every_test_set_has_a_quarter_of_each_stratum_and_whole_patients(scheme):
    metadata = SampleMetadata(GradeOutcome(GRADES), PATIENTS)
    for split in scheme.generate_splits(metadata, 2, np.random.default_rng(0)).splits:
        assert np.bincount(GRADES[split.test]).tolist() == [6, 4, 2]
        assert not set(PATIENTS[split.train]) & set(PATIENTS[split.test])


def test_training_size_counts_patients_and_names_the_smallest_stratum():
    outcome, rows = GradeOutcome(GRADES), np.arange(48)
    outcome.check_training_size(rows, None, 8)
    with pytest.raises(gx.InputError, match="'high' has 4"):
        outcome.check_training_size(rows, PATIENTS, 5)


def test_binary_code_refuses_another_kind_of_outcome():
    binary = BinaryOutcome(GRADES > 0, Classes("case", "control"))
    assert require_binary(binary) is binary
    with pytest.raises(gx.InputError, match="needs two classes"):
        require_binary(GradeOutcome(GRADES))

"""Folds that balance the strata and keep each patient's samples together.

``strata`` holds a code from 0 for each sample; a Boolean array serves for two classes.
"""

import numpy as np

from gxstats.core.types import Bools, Ints


def count_patients_per_stratum(
    strata: Ints | Bools, patients: Ints | None, n_strata: int = 2
) -> list[int]:
    """The number of patients in each stratum. Without ``patients``, each sample is one."""
    if patients is not None:
        strata = np.unique(n_strata * patients.astype(np.intp) + strata) % n_strata
    return np.bincount(strata, minlength=n_strata).tolist()


def stratify_patients(strata: Ints | Bools, patients: Ints | None) -> tuple[Ints, Ints]:
    """Each sample's patient index, and a stratum code for each patient.

    The code orders patients by their lowest and then their highest stratum, so a patient with
    both of two classes sorts between the patients of either class.
    """
    strata = strata.astype(np.intp)
    n_strata = int(strata.max(initial=1)) + 1
    if patients is None:
        return np.arange(len(strata)), (n_strata + 1) * strata
    ids, patient = np.unique(patients, return_inverse=True)
    lowest, highest = np.full(len(ids), n_strata), np.zeros(len(ids), dtype=np.intp)
    np.minimum.at(lowest, patient, strata)
    np.maximum.at(highest, patient, strata)
    return patient, n_strata * lowest + highest


def assign_stratified_folds(
    strata: Ints | Bools, k: int, rng: np.random.Generator, patients: Ints | None = None
) -> Ints:
    """The fold, 0 to ``k - 1``, of each sample.

    Every fold holds both of two classes as long as each class has at least ``k`` patients.
    """
    patient, stratum = stratify_patients(strata, patients)
    shuffled = rng.permutation(len(stratum))
    # Each class is contiguous in this order, so round-robin assignment spreads it evenly.
    order = shuffled[np.argsort(stratum[shuffled], kind="stable")]
    fold = np.empty(len(stratum), dtype=np.intp)
    fold[order] = np.arange(len(order)) % k
    return fold[patient]

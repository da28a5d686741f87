"""What is predicted. The fold loop, the splits and the tuner see only the ``Outcome`` protocol."""

from dataclasses import dataclass
from typing import ClassVar, Literal, Protocol, Self

import numpy as np

from gxstats.core.errors import InputError
from gxstats.core.labels import Classes
from gxstats.core.splits import count_patients_per_stratum
from gxstats.core.types import Bools, Ints, Label

type OutcomeKind = Literal["binary", "survival"]


class Outcome(Protocol):
    """The outcome of each of some aligned samples."""

    kind: ClassVar[OutcomeKind]
    #: Words for messages: what limits the folds, which patients a method's minimum counts, what
    #: each fold is given, and what a test set needs for a measure of pairs.
    limiting_noun: ClassVar[str] = "cases"
    counted_patients: ClassVar[str] = "of each class"
    fold_requirement: ClassVar[str] = "both classes"
    pair_requirement: ClassVar[str] = "both classes from different patients"

    def __len__(self) -> int: ...

    @property
    def stratum_labels(self) -> tuple[Label, ...]:
        """The name of each stratum, by its code."""

    def take_rows(self, rows: Ints | slice) -> Self: ...

    def permute_rows(self, rows: Ints) -> Self:
        """Give each sample the outcome of its entry in ``rows``. Nothing else about it changes."""
        return self.take_rows(rows)

    def describe(self) -> str:
        """The line of a result's header that counts the outcomes."""

    @property
    def limiting_strata(self) -> tuple[int, ...]:
        """The strata of which every training set needs a minimum number of patients."""
        return tuple(range(len(self.stratum_labels)))

    def get_strata(self) -> Ints:
        """Each sample's stratum, counting from 0. Splits keep the strata's proportions."""

    def find_smallest_stratum(self, rows: Ints | slice, patients: Ints | None) -> tuple[Label, int]:
        """The limiting stratum with the fewest patients among ``rows``, and that count."""
        labels, patients = self.stratum_labels, None if patients is None else patients[rows]
        counts = count_patients_per_stratum(self.get_strata()[rows], patients, len(labels))
        smallest = min(reversed(self.limiting_strata), key=counts.__getitem__)
        return labels[smallest], counts[smallest]

    def describe_count(self, label: Label, count: str) -> str:
        """A clause which says that the stratum ``label`` has ``count`` patients."""
        return f"{label!r} has {count}"

    def check_training_size(self, rows: Ints, patients: Ints | None, minimum: int) -> None:
        """Refuse training ``rows`` with fewer than ``minimum`` patients in any stratum."""
        label, count = self.find_smallest_stratum(rows, patients)
        if count < minimum:
            raise InputError(
                f"The method needs {minimum} patients of each class or more to train on, but "
                f"{label!r} has {count}."
            )


@dataclass(frozen=True, eq=False)
class BinaryOutcome(Outcome):
    """Two classes. The strata are 0 for the negative class and 1 for the positive class."""

    kind: ClassVar[OutcomeKind] = "binary"

    is_positive: Bools
    classes: Classes

    def __len__(self) -> int:
        return len(self.is_positive)

    @property
    def stratum_labels(self) -> tuple[Label, ...]:
        return self.classes.negative, self.classes.positive

    def take_rows(self, rows: Ints | slice) -> Self:
        return type(self)(self.is_positive[rows], self.classes)

    def get_strata(self) -> Ints:
        return self.is_positive.astype(np.intp)

    def describe(self) -> str:
        n_negative, n_positive = np.bincount(self.is_positive, minlength=2)
        return (
            f"positive class: {self.classes.positive} (n = {n_positive:,}); "
            f"negative class: {self.classes.negative} (n = {n_negative:,})"
        )


def require_binary(outcome: Outcome) -> BinaryOutcome:
    """``outcome`` itself, at the entry to code that is defined for two classes only."""
    if not isinstance(outcome, BinaryOutcome):
        raise InputError(f"This analysis needs two classes, not a {outcome.kind} outcome.")
    return outcome

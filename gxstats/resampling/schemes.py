"""The resampling schemes. All are stratified by class or event status, and move whole patients."""

import abc
from dataclasses import dataclass

import numpy as np

from gxstats.core import checks
from gxstats.core.errors import InputError
from gxstats.core.notes import Note
from gxstats.core.sample_metadata import SampleMetadata
from gxstats.core.split_plan import MAX_SPLITS, Split, SplitPlan
from gxstats.core.splits import assign_stratified_folds, stratify_patients
from gxstats.core.text import format_count
from gxstats.core.types import Bools, Ints

ESTIMATORS = (".632+", ".632", "out_of_bag")
_MAX_REDRAWS = 1000


class Scheme(abc.ABC):
    """A way to split samples into training and test sets."""

    @abc.abstractmethod
    def generate_splits(
        self, metadata: SampleMetadata, min_per_class: int, rng: np.random.Generator
    ) -> SplitPlan:
        """The splits for these samples."""


def require_patients(metadata: SampleMetadata, minimum: int, purpose: str) -> int:
    """The patient count of the rarer class, or with an event, if it is at least ``minimum``."""
    outcome, (label, count) = metadata.outcome, metadata.find_smallest_stratum()
    if count < minimum:
        raise InputError(
            f"There are too few {outcome.limiting_noun}: {purpose} of this method needs at least "
            f"{minimum} {metadata.unit_name}s {outcome.counted_patients}, but "
            f"{outcome.describe_count(label, str(count))}."
        )
    return count


@dataclass(frozen=True)
class KFold(Scheme):
    k: int
    repeats: int

    def generate_splits(
        self, metadata: SampleMetadata, min_per_class: int, rng: np.random.Generator
    ) -> SplitPlan:
        minority_count = require_patients(metadata, min_per_class + 1, "cross-validation")
        k = min(self.k, metadata.max_folds)
        splits = []
        for repeat in range(1, self.repeats + 1):
            folds = 1 + assign_stratified_folds(
                metadata.outcome.get_strata(), k, rng, metadata.patients
            )
            splits += [
                Split.from_test_mask(folds == fold, f"fold {fold} of repeat {repeat}", repeat, fold)
                for fold in range(1, k + 1)
            ]
        repeated = f" repeated {self.repeats:,} times" if self.repeats > 1 else ""
        size = metadata.outcome.describe_count(
            metadata.find_smallest_stratum()[0],
            f"only {format_count(minority_count, metadata.unit_name)}",
        )
        fewer_folds_note = Note(
            "fewer_folds",
            f"Used {k} folds, not {self.k}, so that each holds "
            f"{metadata.outcome.fold_requirement}"
            f"{' from different patients' if k < minority_count else ''}: {size}.",
        )
        description = f"stratified {k}-fold cross-validation{repeated}"
        return SplitPlan(description, splits, notes=(fewer_folds_note,) if k < self.k else ())


@dataclass(frozen=True)
class MonteCarlo(Scheme):
    splits: int
    test_share: float

    def generate_splits(
        self, metadata: SampleMetadata, min_per_class: int, rng: np.random.Generator
    ) -> SplitPlan:
        require_patients(metadata, min_per_class + 1, "a hold-out")
        patient, strata = _group_patients_by_stratum(metadata)
        splits = [
            Split.from_test_mask(
                self._draw_test_mask(strata, rng)[patient], f"split {number}", number
            )
            for number in range(1, self.splits + 1)
        ]
        share = f"{len(splits[0].test) / len(patient):.0%}"
        if self.splits == 1:
            return SplitPlan(f"a stratified hold-out of {share} of the samples", splits, "test_set")
        return SplitPlan(
            f"{self.splits:,} stratified random splits, each holding out {share}", splits
        )

    def _draw_test_mask(self, strata: list[Ints], rng: np.random.Generator) -> Bools:
        is_test = np.zeros(sum(map(len, strata)), dtype=bool)
        for members in strata:
            count = max(round(self.test_share * len(members)), 1)
            is_test[rng.permutation(members)[:count]] = True
        return is_test


@dataclass(frozen=True)
class LeaveOneOut(Scheme):
    def generate_splits(
        self, metadata: SampleMetadata, min_per_class: int, rng: np.random.Generator
    ) -> SplitPlan:
        require_patients(metadata, min_per_class + 1, "cross-validation")
        patient = metadata.units.patient[metadata.units.of_sample]
        splits = [
            Split.from_test_mask(patient == fold - 1, f"fold {fold}", fold=fold)
            for fold in range(1, metadata.n_patients + 1)
        ]
        unit = "" if metadata.patients is None else "patient-"
        return SplitPlan(f"leave-one-{unit}out cross-validation", splits)


@dataclass(frozen=True)
class Bootstrap(Scheme):
    resamples: int
    estimator: str

    def generate_splits(
        self, metadata: SampleMetadata, min_per_class: int, rng: np.random.Generator
    ) -> SplitPlan:
        require_patients(metadata, min_per_class + 1, "a bootstrap")
        patient, strata = _group_patients_by_stratum(metadata)

        def draw_split(number: int) -> Split:
            for _ in range(_MAX_REDRAWS):
                drawn = np.concatenate([rng.choice(members, len(members)) for members in strata])
                copies = np.bincount(drawn, minlength=metadata.n_patients)[patient]
                if not copies.all() and (
                    metadata.find_smallest_stratum(np.flatnonzero(copies))[1] >= min_per_class
                ):
                    break
            train = np.repeat(np.arange(len(patient)), copies)
            return Split(f"resample {number}", train, np.flatnonzero(copies == 0), number)

        splits = [draw_split(number) for number in range(1, self.resamples + 1)]
        name = self.estimator.replace("_", "-")
        description = f"the {name} bootstrap with {self.resamples:,} stratified resamples"
        if self.estimator != ".632":
            correction = None if self.estimator == "out_of_bag" else self.estimator
            return SplitPlan(description, splits, correction=correction)
        optimism_note = Note(
            "optimistic_estimator",
            "The .632 estimator is optimistically biased for a method that overfits: on pure "
            "noise its error can be 0.32, not 0.5. It has no interval here; .632+ has.",
        )
        return SplitPlan(description, splits, None, self.estimator, (optimism_note,))


@dataclass(frozen=True)
class LeaveOneSiteOut(Scheme):
    def generate_splits(
        self, metadata: SampleMetadata, min_per_class: int, rng: np.random.Generator
    ) -> SplitPlan:
        if metadata.sites is None or len(metadata.site_names) < 2:
            raise InputError(
                "Leaving one site out needs at least two sites: give each sample's site with "
                "site= (--site)."
            )
        patient = metadata.units.patient[metadata.units.of_sample]
        splits = []
        for code, name in enumerate(metadata.site_names):
            test = np.flatnonzero(metadata.sites == code)
            train = np.flatnonzero(~np.isin(patient, patient[test]))
            splits.append(Split(f"the fold that leaves out site {name!r}", train, test, fold=name))
        no_interval_note = Note(
            "no_interval",
            "Performance at a new site depends on how sites differ, which a few sites cannot "
            "show, so there is no overall interval. by_site() gives one for each site.",
        )
        description = f"leave-one-site-out cross-validation over {len(splits)} sites"
        return SplitPlan(description, splits, None, notes=(no_interval_note,))


def _group_patients_by_stratum(metadata: SampleMetadata) -> tuple[Ints, list[Ints]]:
    """Each sample's patient, and the patients of each stratum that has any."""
    patient, stratum = stratify_patients(metadata.outcome.get_strata(), metadata.patients)
    return patient, [np.flatnonzero(stratum == level) for level in np.unique(stratum)]


def kfold(k: int = 10, *, repeats: int = 10) -> Scheme:
    """Repeated stratified k-fold cross-validation: the default scheme.

    Repeats remove the variance of the random partition. They add no patients, so the effective
    size stays the same. Where a class has fewer than ``k`` patients, fewer folds are used,
    with a note. In R: ``rsample::vfold_cv(v, repeats, strata)``.

    Examples
    --------
    >>> kfold(5, repeats=2)
    KFold(k=5, repeats=2)
    """
    k = checks.check_integer("k", k, minimum=2, maximum=MAX_SPLITS)
    return KFold(k, checks.check_integer("repeats", repeats, minimum=1, maximum=MAX_SPLITS // k))


def holdout(test_share: float = 1 / 3) -> Scheme:
    """One stratified split, with the ordinary intervals of a test set.

    The estimate describes the model trained on the remaining patients, and is much noisier than
    that of :func:`kfold`. In R: ``rsample::initial_split(strata)``.

    Examples
    --------
    >>> holdout(0.25)
    MonteCarlo(splits=1, test_share=0.25)
    """
    return MonteCarlo(1, checks.check_fraction("test_share", test_share))


def monte_carlo(splits: int = 100, *, test_share: float = 0.2) -> Scheme:
    """Repeated stratified random splits. In R: ``rsample::mc_cv(strata)``.

    Examples
    --------
    >>> monte_carlo(50, test_share=0.1)
    MonteCarlo(splits=50, test_share=0.1)
    """
    splits = checks.check_integer("splits", splits, minimum=1, maximum=MAX_SPLITS)
    return MonteCarlo(splits, checks.check_fraction("test_share", test_share))


def leave_one_out() -> Scheme:
    """Hold out each patient in turn. In R: ``rsample::loo_cv``.

    A fold of one class has no AUC, and scores pooled from different models are biased, so the
    AUC is undefined under this scheme.

    Examples
    --------
    >>> leave_one_out()
    LeaveOneOut()
    """
    return LeaveOneOut()


def bootstrap(resamples: int = 200, *, estimator: str = ".632+") -> Scheme:
    """Train on patients drawn with replacement within each class; test on those not drawn.

    Parameters
    ----------
    resamples
        How many times to draw. A draw that leaves nobody out, or too few distinct patients to
        train on, is made again.
    estimator
        ``"out_of_bag"`` is the leave-one-out bootstrap, which is pessimistic because a draw holds
        only about 63% of the patients. ``".632"`` and ``".632+"`` move it towards the apparent
        performance, the latter by less the more the method overfits.

    Notes
    -----
    With apparent error :math:`a`, out-of-bag error :math:`e`, no-information rate :math:`g` and
    :math:`e' = \\min(e, g)`, the .632 estimate is :math:`0.368a + 0.632e`. The .632+ estimate adds
    :math:`(e' - a) \\, 0.368 \\cdot 0.632 R / (1 - 0.368R)`, where :math:`R = (e' - a)/(g - a)`.
    In R: ``ipred::errorest(estimator = "632plus")``, which lets :math:`R` exceed 1.

    Examples
    --------
    >>> bootstrap(100)
    Bootstrap(resamples=100, estimator='.632+')
    """
    resamples = checks.check_integer("resamples", resamples, minimum=2, maximum=MAX_SPLITS)
    return Bootstrap(resamples, checks.check_choice("estimator", estimator, ESTIMATORS))


def leave_one_site_out() -> Scheme:
    """Hold out each site in turn. In R: ``rsample::group_vfold_cv(group = site)``.

    A patient who has samples at the held-out site is not trained on at any other.

    Examples
    --------
    >>> leave_one_site_out()
    LeaveOneSiteOut()
    """
    return LeaveOneSiteOut()

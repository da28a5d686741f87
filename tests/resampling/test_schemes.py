import numpy as np
import pytest
from sklearn import model_selection as sk

import gxstats as gx

SINGLE_KFOLD = gx.kfold(5, repeats=1)
SCHEMES = [
    gx.kfold(4, repeats=2),
    gx.holdout(),
    gx.monte_carlo(5),
    gx.leave_one_out(),
    gx.bootstrap(5),
    gx.leave_one_site_out(),
    sk.StratifiedGroupKFold(3),
    sk.GroupShuffleSplit(3),
]


def create_zero_matrix(n):
    return np.zeros((n, 1))


def get_splits(column_classifier, y, **options):
    return gx.resample(
        column_classifier(), create_zero_matrix(len(y)), y, **options
    ).split_plan.splits


@pytest.mark.parametrize("scheme", SCHEMES, ids=lambda s: type(s).__name__)
def test_no_patient_is_in_both_training_and_test_sets(column_classifier, scheme):
    rng = np.random.default_rng(0)
    patient = rng.integers(24, size=60)
    y = np.where(patient < 4, rng.random(60) < 0.5, patient % 2 == 0)
    site = np.where(patient == 7, np.arange(60), patient) % 3
    for split in get_splits(column_classifier, y, scheme=scheme, patient=patient, site=site):
        assert len(split.test)
        assert not set(patient[split.train]) & set(patient[split.test])


def test_default_is_ten_stratified_folds_ten_times(column_classifier):
    y = np.arange(50) < 10
    splits = get_splits(column_classifier, y)
    assert len(splits) == 100
    assert {(len(s.test), y[s.test].sum()) for s in splits} == {(5, 1)}
    assert sorted(np.concatenate([s.test for s in splits[:10]])) == list(range(50))
    assert set(splits[0].test) != set(splits[10].test)


def test_random_splits_keep_the_class_proportions(column_classifier):
    y = np.arange(50) < 10
    splits = get_splits(column_classifier, y, scheme=gx.monte_carlo(6, test_share=0.3))
    assert {(len(s.test), y[s.test].sum()) for s in splits} == {(15, 3)}


def test_bootstrap_draws_whole_patients_within_each_class(column_classifier):
    patient, y = np.arange(40) // 2, np.arange(40) < 12
    for split in get_splits(column_classifier, y, scheme=gx.bootstrap(10), patient=patient):
        copies = np.bincount(split.train, minlength=40)
        assert (copies[::2] == copies[1::2]).all()
        assert (copies[y].sum(), copies[~y].sum()) == (12, 28)
        assert list(split.test) == list(np.flatnonzero(copies == 0))


def test_bootstrap_of_three_cases_always_leaves_enough_to_train_on(simulate_study):
    result = gx.resample("t+nmc", *simulate_study(3, 12), scheme=gx.bootstrap(30))
    assert len(result.folds()) == 30


def test_three_cases_get_three_folds_and_a_notice(simulate_study):
    result = gx.resample("t+nmc", *simulate_study(3, 17), scheme=SINGLE_KFOLD)
    assert [note.code for note in result.notes][:1] == ["fewer_folds"]
    assert result.folds()["auc"].notna().tolist() == [True] * 3


@pytest.mark.parametrize(
    ("cases", "scheme"),
    [(2, None), (3, gx.kfold(2)), (4, gx.holdout(0.8)), (2, gx.bootstrap()), (4, sk.KFold(2))],
)
def test_too_few_cases_are_refused_before_fitting(column_classifier, cases, scheme):
    class Unfittable(column_classifier):
        def fit(self, X, y):
            raise AssertionError

    with pytest.raises(gx.InputError, match="too few cases"):
        gx.resample(Unfittable(), create_zero_matrix(20), np.arange(20) < cases, scheme=scheme)


def test_patients_and_not_samples_are_counted(column_classifier):
    with pytest.raises(gx.InputError, match="3 patients of each class, but True has 2"):
        get_splits(column_classifier, np.arange(40) < 20, patient=np.r_[np.arange(20) % 2, 2:22])


def test_splitter_that_separates_a_patients_samples_is_refused(column_classifier):
    with pytest.raises(gx.InputError, match="on both sides"):
        get_splits(
            column_classifier, np.arange(20) < 10, scheme=sk.KFold(4), patient=np.arange(20) % 10
        )


def test_unseeded_splitter_follows_the_seed_and_is_not_mutated(column_classifier):
    splitter, y = sk.StratifiedKFold(4, shuffle=True), np.arange(40) < 20
    state = np.random.get_state()[1].copy()
    first, repeated, other = (
        get_splits(column_classifier, y, scheme=splitter, seed=s)[0] for s in (1, 1, 2)
    )
    assert list(first.test) == list(repeated.test) != list(other.test)
    assert splitter.random_state is None
    assert (np.random.get_state()[1] == state).all()


@pytest.mark.parametrize(
    ("scheme", "has_interval"),
    [
        (sk.RepeatedStratifiedKFold(n_splits=4, n_repeats=2), True),
        (sk.LeaveOneOut(), True),
        (sk.StratifiedShuffleSplit(1, test_size=0.3), True),
        (sk.ShuffleSplit(4), False),
        (sk.LeaveOneGroupOut(), False),
        (gx.leave_one_site_out(), False),
        (gx.bootstrap(4, estimator=".632"), False),
    ],
)
def test_only_simulated_schemes_have_an_interval(column_classifier, scheme, has_interval):
    result = gx.resample(
        column_classifier(),
        create_zero_matrix(24),
        np.arange(24) < 12,
        scheme=scheme,
        site=np.arange(24) % 3,
    )
    assert np.isnan(result["error"].conf_low) != has_interval


@pytest.mark.parametrize(
    ("scheme", "message"),
    [
        (5, r"gx.kfold\(5\)"),
        (gx.kfold, "scheme must be"),
        (gx.leave_one_site_out(), "at least two sites"),
        (sk.GroupKFold(2), "patient="),
        (sk.PredefinedSplit(np.arange(30) % 2), "of the 20 samples"),
    ],
)
def test_unusable_scheme(column_classifier, scheme, message):
    with pytest.raises(gx.InputError, match=message):
        get_splits(column_classifier, np.arange(20) < 10, scheme=scheme)


@pytest.mark.parametrize(
    "create_scheme",
    [
        lambda: gx.kfold(1),
        lambda: gx.kfold(repeats=10**9),
        lambda: gx.holdout(30),
        lambda: gx.monte_carlo(0),
        lambda: gx.bootstrap(estimator="632"),
    ],
)
def test_bad_options(create_scheme):
    with pytest.raises(gx.InputError):
        create_scheme()

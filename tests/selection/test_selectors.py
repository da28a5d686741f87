import itertools

import numpy as np
import pytest

import gxstats as gx
from gxstats.selection.univariate import TwoTailedSnr
from gxstats.training.registry import SELECTORS
from tests import oracles

with_and_without_ties = pytest.mark.parametrize("ties", [False, True])


@with_and_without_ties
@pytest.mark.parametrize("name", oracles.GENE_STATISTICS)
def test_ranking_follows_the_statistic_in_every_training_set(name, ties):
    x, y = oracles.simulate_study(1, p=26, ties=ties)
    folds = oracles.make_folds(x, y, rows=np.r_[np.arange(len(x)), 0, 0, 5])  # as in a bootstrap
    orders = SELECTORS[name]().rank_genes_per_set(folds, 15)
    for order, (train, classes, _, _) in zip(
        orders, oracles.iter_training_sets(folds), strict=True
    ):
        strength = np.abs([oracles.GENE_STATISTICS[name](g, classes) for g in train.T])
        assert len(set(order)) == 15
        assert strength[order] == pytest.approx(np.sort(strength)[::-1][:15], abs=1e-7)


def test_moderated_t_ranks_as_the_gene_table_of_each_training_set():
    x, y = oracles.simulate_study(2, n=(5, 5), p=60)
    folds = oracles.make_folds(x * np.geomspace(0.3, 3, 60), y)
    orders = SELECTORS["moderated_t"]().rank_genes_per_set(folds, 60)
    for order, (train, classes, _, _) in zip(
        orders, oracles.iter_training_sets(folds), strict=True
    ):
        table = gx.gene_table(train, classes, preprocess="none").tidy()
        assert order.tolist() == table["term"].astype(int).tolist()
    assert (orders != SELECTORS["t"]().rank_genes_per_set(folds, 60)).any()


@with_and_without_ties
@pytest.mark.parametrize(
    ("name", "oracle"),
    [
        ("forward", oracles.select_forward),
        ("pairs", oracles.select_greedy_pairs),
        ("all_pairs", oracles.select_from_all_pairs),
    ],
)
def test_searches_equal_brute_force(name, oracle, ties):
    folds = oracles.make_folds(*oracles.simulate_study(3, p=36, ties=ties), k=2)
    orders = SELECTORS[name]().rank_genes_per_set(folds, 6)
    for order, (train, classes, _, _) in zip(
        orders, oracles.iter_training_sets(folds), strict=True
    ):
        assert order.tolist() == oracle(train, classes, 6)


@with_and_without_ties
@pytest.mark.parametrize(
    ("selector", "fit_weights"),
    [
        (SELECTORS["fld_rfe"](), oracles.compute_fisher_weights),
        (SELECTORS["svm_rfe"](cost=2.0), lambda x, y: oracles.fit_svm(x, y, 2).coef_[0]),
    ],
    ids=["fld", "svm"],
)
def test_elimination_equals_refitting_at_every_step(selector, fit_weights, ties):
    x, y = oracles.simulate_study(4, p=45, ties=ties)
    folds = oracles.make_folds(x, y, k=2, rows=np.r_[np.arange(len(x)), 3, 7])
    orders = selector.rank_genes_per_set(folds, 45)
    for order, (train, classes, _, _) in zip(
        orders, oracles.iter_training_sets(folds), strict=True
    ):
        assert order.tolist() == oracles.eliminate_recursively(train, classes, fit_weights)


@pytest.mark.parametrize("name", [name for name in SELECTORS if name != "all"])
def test_a_constant_gene_comes_last_also_if_constant_only_in_training(name):
    x, y = oracles.simulate_study(5, n=(7, 3), p=6)
    x[:, 0] = 7.1
    x[0, 1], x[1:, 1] = 1e6, 7.1
    folds = oracles.build_binary_folds(x, np.arange(10), y, np.r_[0, [-1] * 9], 1)
    assert SELECTORS[name]().rank_genes_per_set(folds, 6)[0, -2:].tolist() == [0, 1]


def test_a_gene_that_separates_the_classes_with_zero_variance_ranks_first():
    x, y = oracles.simulate_study(6)
    # Clipping removes the variance; a raw column without any is refused as the outcome.
    x[:, 9] += np.where(y, 80, -80)
    steps = [gx.step("clip", floor=-50.3, ceiling=50.4)]
    fit = gx.method("t+dlda", n_genes=3, preprocess=steps).fit(x, y)
    assert fit.genes_[0] == 9
    assert fit.score(x, y) == 1


def build_training_set(x, y):
    return oracles.build_binary_folds(
        x, np.arange(len(y)), y, np.full(len(y), -1), 1
    ).get_single_set()


def simulate_correlated_genes(seed, gene_count):
    rng = np.random.default_rng(seed)
    y = np.arange(30) < 14
    shared_noise = rng.normal(size=(30, 3)) @ rng.normal(size=(3, gene_count))
    return shared_noise + rng.normal(size=(30, gene_count)) + y[:, None], y


def test_floating_search_equals_the_plain_version_and_backtracks():
    x, y = simulate_correlated_genes(0, 14)
    subsets = SELECTORS["floating"]().select_subsets(build_training_set(x, y), range(1, 15))
    expected = oracles.select_floating(x, y, 14)
    assert [set(subset) for subset in subsets] == [expected[size] for size in range(1, 15)]
    assert not all(set(a) < set(b) for a, b in itertools.pairwise(subsets))


@pytest.mark.parametrize("seed", range(3))
def test_genetic_search_finds_the_exhaustive_optimum_of_a_small_problem(seed):
    x, y = simulate_correlated_genes(seed, 16)
    subset = SELECTORS["genetic"]().rank_genes(build_training_set(x, y), 4)
    candidates = itertools.combinations(range(16), 4)
    assert set(subset) == set(max(candidates, key=lambda g: oracles.compute_projected_t(x, y, g)))


@pytest.mark.parametrize("name", ["floating", "genetic"])
def test_tuning_scores_the_subset_that_a_refit_of_each_size_selects(name):
    x, y = simulate_correlated_genes(1, 120)
    folds = oracles.make_folds(x, y, k=2)
    algorithm = gx.method(f"{name}+dlda", max_genes=6).build_spec().algorithm
    settings = algorithm.list_settings(120)
    scores = algorithm.score_held_out(folds, settings)
    for index, training_set in enumerate(folds):
        refit_folds = build_training_set(x[training_set.rows], y[training_set.rows]).folds
        is_held_out = folds.fold == index
        for column, setting in enumerate(settings):
            fitted = algorithm.fit(refit_folds, setting)
            expected = fitted.scorer.score(x[folds.rows[is_held_out]][:, fitted.genes])
            assert scores[is_held_out, column] == pytest.approx(expected)


def test_golub_selects_equally_many_genes_from_each_tail():
    folds = oracles.make_folds(*oracles.simulate_study(7))
    for order, (train, classes, _, _) in zip(
        TwoTailedSnr().rank_genes_per_set(folds, 8), oracles.iter_training_sets(folds), strict=True
    ):
        ranked = np.argsort([oracles.GENE_STATISTICS["snr"](g, classes) for g in train.T])
        assert set(order) == {*ranked[:4], *ranked[-4:]}

import numpy as np
import pytest
from scipy import linalg, stats

import gxstats as gx

SETTINGS = {"n_genes": 11, "n_informative": 4, "effect": 0.6, "block_size": 3, "correlation": 0.5}


@pytest.fixture(scope="module")
def large():
    return gx.datasets.simulate(10, 30, **SETTINGS).draw(20_000, 60_000, seed=1)


def compute_empirical_auc(score, is_case):
    u = stats.mannwhitneyu(score[is_case], score[~is_case]).statistic
    return u / is_case.sum() / (~is_case).sum()


def test_samples_have_the_stated_means_and_covariance(large):
    is_case = large.samples["class"] == large.positive
    x = large.expression
    shift = x[is_case].mean() - x[~is_case].mean()
    np.testing.assert_allclose(shift.abs(), 0.6 * x.columns.isin(large.informative), atol=0.03)
    assert (shift > 0.3).sum() == 2
    covariance = linalg.block_diag(*[0.5 + 0.5 * np.eye(size) for size in (3, 3, 3, 2)])
    np.testing.assert_allclose(x[~is_case].cov(), covariance, atol=0.02)
    true_shift = 0.6 * (shift / 0.6).round()
    distance = np.sqrt(true_shift @ np.linalg.solve(covariance, true_shift))
    assert large.best_auc == pytest.approx(stats.norm.cdf(distance / np.sqrt(2)))


def test_the_best_score_attains_the_stated_auc_and_errors(large):
    is_case = large.samples["class"] == large.positive
    score = large.best_score(large.expression)
    assert compute_empirical_auc(score, is_case) == pytest.approx(large.best_auc, abs=0.005)
    assert ((score > np.log(3)) != is_case).mean() == pytest.approx(large.best_error, abs=0.005)
    errors = ((score > 0) != is_case).groupby(is_case).mean()
    assert errors.mean() == pytest.approx(large.best_balanced_error, abs=0.005)


def test_the_true_auc_of_any_weights(large):
    weights = dict(zip(large.expression.columns, np.linspace(-1, 2, 11), strict=True))
    score = large.expression @ list(weights.values())
    observed = compute_empirical_auc(score, large.samples["class"] == "case")
    assert large.true_auc(weights) == pytest.approx(observed, abs=0.007)


def test_pure_noise():
    noise = gx.datasets.simulate(10, 30, n_genes=5, n_informative=0)
    assert (noise.informative, noise.best_auc, noise.best_error) == ((), 0.5, 0.25)


def test_seeds_are_reproducible_and_draws_are_distinct():
    study = gx.datasets.simulate(5, 5, **SETTINGS)
    assert study.expression.equals(gx.datasets.simulate(5, 5, **SETTINGS).expression)
    assert study.informative == gx.datasets.simulate(9, 2, **SETTINGS).informative
    others = [study.draw(5, 5, seed=0), study.draw(5, 5, seed=1)]
    for other in (*others, gx.datasets.simulate(5, 5, **SETTINGS, seed=1)):
        assert not np.isin(other.expression, study.expression).any()
    assert len({*study.samples.index, *others[0].samples.index, *others[1].samples.index}) == 30


@pytest.mark.parametrize(
    "options",
    [
        {"n_positive": 0},
        {"n_genes": 5},
        {"correlation": 0.5},
        {"correlation": 1, "block_size": 2},
        {"effect": -1},
        {"seed": -1},
        {"n_positive": 10**7},
    ],
)
def test_impossible_settings_are_refused(options):
    with pytest.raises(gx.InputError):
        gx.datasets.simulate(**options)

import numpy as np
import pytest
from scipy import optimize, special

from gxstats.stats.firth import fit_firth


def test_a_separated_table_gets_a_half_added_to_each_cell():
    exposed = np.repeat([0.0, 1.0], [12, 8])
    [fit] = fit_firth(exposed == 1, exposed[:, None], np.ones((1, 20)))
    assert fit == pytest.approx([np.log(0.5 / 12.5), np.log(8.5 / 0.5 * 12.5 / 0.5)], abs=1e-5)


@pytest.mark.parametrize("effect", [1, 30])
def test_each_weighted_fit_maximizes_the_penalized_likelihood(effect):
    rng = np.random.default_rng(0)
    y = np.arange(40) % 2 == 0
    columns = rng.normal(size=(40, 2)) + np.outer(y, [effect, 0])
    weights = 1.0 * (np.arange(40) % 5 != np.arange(3)[:, None])

    def compute_loss(parameters, rows):
        design = np.column_stack([np.ones(40), columns])[rows]
        p = special.expit(design @ parameters)
        penalty = np.linalg.slogdet(design.T * p * (1 - p) @ design)[1] / 2
        return -np.log(np.where(y[rows], p, 1 - p)).sum() - penalty

    for fit, row_weights in zip(fit_firth(y, columns, weights), weights, strict=True):
        options = {"xatol": 1e-8, "fatol": 1e-12, "maxiter": 5000}
        expected = optimize.minimize(
            compute_loss, np.zeros(3), (row_weights > 0,), "Nelder-Mead", options=options
        )
        assert fit == pytest.approx(expected.x, abs=1e-4)


def test_constant_and_repeated_columns_do_not_change_the_fitted_values():
    rng = np.random.default_rng(1)
    x, y, weights = rng.normal(size=30), rng.random(30) < 0.5, np.ones((1, 30))
    [expected] = fit_firth(y, x[:, None], weights)
    [fit] = fit_firth(y, np.column_stack([x, np.full(30, 0.1), 1000 * x]), weights)
    assert [fit[0], fit[1] + 1000 * fit[3], fit[2]] == pytest.approx([*expected, 0])

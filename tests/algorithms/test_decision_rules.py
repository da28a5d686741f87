import numpy as np
import pytest
from scipy.optimize import linprog
from scipy.special import expit

import gxstats as gx
from gxstats.algorithms.decision_rule import compute_sample_weights
from gxstats.algorithms.moments import compute_fold_moments
from gxstats.training.registry import EMBEDDED_METHODS, RULES, SELECTOR_RULE_METHODS
from tests import oracles

CASES = [
    *(
        ("nmc", {"metric": metric, "centre": centre})
        for metric in ("euclidean", "cosine", "correlation", "mahalanobis")
        for centre in ("mean", "median")
    ),
    *(("knn", {"metric": metric, "k": 3}) for metric in ("euclidean", "cosine", "correlation")),
    *((name, {}) for name in ("dlda", "fld", "ccp", "golub", "naive_bayes", "qda", "logistic")),
    ("svm", {"cost": 0.7}),
]


@pytest.mark.parametrize("ties", [False, True])
@pytest.mark.parametrize(("name", "options"), CASES, ids=str)
def test_every_prefix_equals_a_fit_from_scratch(name, options, ties):
    x, y = oracles.simulate_study(1, n=(15, 12), p=28, ties=ties)
    rule = (RULES.get(name) or SELECTOR_RULE_METHODS[name][1])(**options)
    folds = oracles.make_folds(x, y, rows=np.r_[np.arange(len(x)), 4, 4])
    orders = np.array([np.random.default_rng(f).permutation(28) for f in range(3)])
    sizes = np.array([1, 2, 3, 5] if name == "qda" else [1, 2, 3, 7, 15, 16, 17, 18, 19, 28])
    path_scores = rule.score_held_out(folds, orders[:, : sizes[-1]], sizes)
    tolerance = {"svm": 1e-4, "logistic": 2e-3}.get(name, 1e-6)
    for order, (train, classes, x_test, rows) in zip(
        orders, oracles.iter_training_sets(folds), strict=True
    ):
        for column, size in enumerate(sizes):
            genes = order[:size]
            oracle_scores = oracles.RULE_SCORES[name](
                train[:, genes], classes, x_test[:, genes], **options
            )
            expected = pytest.approx(np.array(oracle_scores), abs=tolerance, rel=tolerance)
            assert path_scores[rows, column] == expected
            assert rule.fit(train[:, genes], classes).score(x_test[:, genes]) == expected


def test_fishers_rule_handles_duplicate_and_constant_genes():
    x, y = oracles.simulate_study(2, p=20)
    x[:, 3], x[:, 5] = x[:, 1], 7.1
    path_scores = RULES["fld"]().score_prefixes(x[:16], y[:16], x[16:], np.arange(1, 21))
    for size in range(1, 21):
        oracle_scores = oracles.RULE_SCORES["fld"](x[:16, :size], y[:16], x[16:, :size])
        assert path_scores[:, size - 1] == pytest.approx(oracle_scores, rel=1e-6, abs=1e-6)


def test_a_held_out_outlier_does_not_reduce_precision_of_training_moments():
    x, y = oracles.simulate_study(3)
    x[5] = 1e9
    fold = np.where(np.arange(len(x)) == 5, 0, 1 + np.arange(len(x)) % 2)
    moments = compute_fold_moments(x, np.arange(len(x)), y, fold, 3)
    expected = np.diag(oracles.compute_pooled_covariance(x[fold != 0], y[fold != 0]))
    assert moments.var_pooled[0] == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("name", ["nmc", "dlda", "lda", "qda", "naive_bayes"])
def test_a_prior_only_shifts_the_log_odds(name):
    x, y = oracles.simulate_study(4)

    def fit_and_score(prior):
        return gx.method(f"t+{name}", n_genes=3, prior=prior).fit(x, y).decision_function(x)

    assert fit_and_score(0.1) - fit_and_score(None) == pytest.approx(np.log(1 / 9))
    assert fit_and_score("sample") - fit_and_score(None) == pytest.approx(np.log(10 / 13))


@pytest.mark.parametrize("ties", [False, True])
def test_liknon_column_generation_equals_the_full_linear_programme(ties):
    folds, liknon = (
        oracles.make_folds(*oracles.simulate_study(5, p=80, ties=ties), k=2),
        EMBEDDED_METHODS["liknon"](),
    )
    settings = liknon.list_settings(80)[::3]
    for training_set, (train, classes, _, _) in zip(
        folds, oracles.iter_training_sets(folds), strict=True
    ):
        for setting, (active, weights, intercept) in zip(
            settings, liknon._solve_path(training_set, settings), strict=True
        ):
            costs = setting["cost"] * compute_sample_weights(0.5, classes)
            margins = np.where(classes, 1, -1) * (train[:, active] @ weights + intercept)
            objective = np.abs(weights).sum() + costs @ np.maximum(1 - margins, 0)
            assert objective == pytest.approx(oracles.solve_liknon(train, classes, costs)[2])


@pytest.mark.parametrize("ties", [False, True])
@pytest.mark.parametrize("name", ["lasso", "elastic_net", "pam", "ktsp"])
def test_an_embedded_method_s_path_equals_fitting_each_setting_separately(name, ties):
    folds, algorithm = (
        oracles.make_folds(*oracles.simulate_study(6, p=40, ties=ties)),
        EMBEDDED_METHODS[name](),
    )
    settings = algorithm.list_settings(40)
    path_scores = algorithm.score_held_out(folds, settings)
    for train, classes, x_test, rows in oracles.iter_training_sets(folds):
        single_set = oracles.build_binary_folds(
            train, np.arange(len(train)), classes, np.full(len(train), -1), 1
        )
        for column in range(0, len(settings), 1 + len(settings) // 6):
            fit = algorithm.fit(single_set, settings[column])
            tolerance = 0.03 if name in ("lasso", "elastic_net") else 1e-9
            assert path_scores[rows, column] == pytest.approx(
                fit.scorer.score(x_test[:, fit.genes]), abs=tolerance
            )


@pytest.mark.parametrize("alpha", [1, 0.4])
@pytest.mark.parametrize("seed", range(3))
def test_penalised_weights_satisfy_the_kkt_conditions(seed, alpha):
    x, y = oracles.simulate_study(seed, p=60, ties=seed == 0)
    x[:, 7] = x[:, 8]
    fit = gx.method("elastic_net", alpha=alpha, penalty=0.01, standardize=False).fit(x, y)
    b = np.zeros(60)
    b[fit.genes_] = fit.tidy()["estimate"]
    residual = np.where(y, 0.5 / y.sum(), 0.5 / (~y).sum()) * (y - expit(fit.decision_function(x)))
    gradient = residual @ x - 0.01 * (1 - alpha) * b
    assert residual.sum() == pytest.approx(0, abs=1e-8)
    assert gradient[b != 0] == pytest.approx(0.01 * alpha * np.sign(b[b != 0]), abs=1e-7)
    assert np.abs(gradient[b == 0]).max() <= 0.01 * alpha + 1e-7


@pytest.mark.parametrize("scale", [1e-3, 1, 1e4])
def test_the_svm_converges_on_overlapping_classes_with_duplicates_at_any_scale(scale):
    x, y = oracles.simulate_study(7, n=(60, 40), p=3, ties=True)
    form = RULES["svm"]().fit(scale * x, y)
    costs, signs = 100 * compute_sample_weights(0.5, y), np.where(y, 1, -1)

    def compute_objective(weights, intercept):
        hinge = np.maximum(1 - signs * (scale * x @ weights + intercept), 0)
        return weights @ weights / 2 + costs @ hinge

    best = compute_objective(form.weights, form.intercept)
    for step in 0.02 * np.random.default_rng(0).normal(size=(200, 4)):
        assert compute_objective(
            form.weights * (1 + step[:3]), form.intercept + step[3]
        ) >= best * (1 - 1e-4)


@pytest.mark.parametrize("scale", [1e3, 1e5, 1e6])
def test_the_svm_reaches_the_minimum_hinge_loss_on_raw_counts(scale):
    n, y = 200, np.arange(200) % 2 == 0
    x = np.exp(0.6 * np.random.default_rng(0).normal(size=(n, 3)) + 0.4 * y[:, None])
    sign = np.where(y, 1.0, -1.0)
    # At this scale the penalty on the weights is negligible, which leaves a linear programme.
    min_loss = linprog(
        np.r_[np.zeros(4), np.ones(n)],
        A_ub=-np.c_[x * sign[:, None], sign, np.eye(n)],
        b_ub=-np.ones(n),
        bounds=[(None, None)] * 4 + [(0, None)] * n,
    ).fun
    fit = gx.method("all+svm", preprocess="none").fit(scale * x, y)
    loss = np.maximum(0, 1 - sign * fit.decision_function(scale * x)).sum()
    assert loss == pytest.approx(min_loss, rel=1e-3)

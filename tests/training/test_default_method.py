import math

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import gxstats as gx
from gxstats.core.splits import assign_stratified_folds

DATA = gx.datasets.simulate(14, 22, n_genes=120, n_informative=10, effect=1.2, seed=1)
X, y = DATA.expression, (DATA.samples["class"] == "case").to_numpy()


def moderate_variances(variances, df):
    """Smyth (2004), section 6.2."""
    logs = np.log(variances) - special.digamma(df / 2) + math.log(df / 2)
    excess = logs.var(ddof=1) - special.polygamma(1, df / 2)
    half = optimize.brentq(lambda value: special.polygamma(1, value) - excess, 1e-3, 1e6)
    prior = math.exp(logs.mean() + special.digamma(half) - math.log(half))
    return (2 * half * prior + df * variances) / (2 * half + df)


def score_each_setting(x, is_positive, x_test, sizes):
    """One dense solve per setting, on the covariance scale."""
    positive_mean, negative_mean = x[is_positive].mean(axis=0), x[~is_positive].mean(axis=0)
    residuals, df = x - np.where(is_positive[:, None], positive_mean, negative_mean), len(x) - 2
    covariance, difference = residuals.T @ residuals / df, positive_mean - negative_mean
    variances = moderate_variances(np.diag(covariance), df)
    order, columns = np.argsort(-(difference**2) / variances), []
    for genes in (order[:size] for size in sizes):
        for shrinkage in (0.1, 0.5, 0.9, 1):
            matrix = (1 - shrinkage) * covariance + shrinkage * np.diag(variances)
            weights = np.linalg.solve(matrix[np.ix_(genes, genes)], difference[genes])
            centered = (x_test - (positive_mean + negative_mean) / 2)[:, genes]
            columns.append(2 * centered @ weights / (difference[genes] @ weights))
    return np.column_stack(columns)


def compute_oracle_scores(x, is_positive, x_test, fold, sizes, prior):
    def compute_sd(scores):
        return math.sqrt((scores[is_positive].var(ddof=1) + scores[~is_positive].var(ddof=1)) / 2)

    inner = np.empty((len(x), 4 * len(sizes)))
    for is_test in (fold == index for index in set(fold)):
        inner[is_test] = score_each_setting(x[~is_test], is_positive[~is_test], x[is_test], sizes)
    losses = np.array(
        [
            stats.norm.cdf(0, scores[is_positive], 0.6 * compute_sd(scores)).mean() / 2
            + stats.norm.sf(0, scores[~is_positive], 0.6 * compute_sd(scores)).mean() / 2
            for scores in inner.T
        ]
    )
    best = losses.min()
    std_error = math.sqrt(sum(best * (1 - best) / count for count in np.bincount(is_positive))) / 2
    shares = np.clip(best + 2 * std_error - losses, 0, None)
    held_out = np.average(inner, axis=1, weights=shares)
    scores = np.average(score_each_setting(x, is_positive, x_test, sizes), axis=1, weights=shares)
    positive, negative = (
        stats.norm(held_out[members].mean(), compute_sd(held_out))
        for members in (is_positive, ~is_positive)
    )
    return positive.logpdf(scores) - negative.logpdf(scores) + special.logit(prior)


@pytest.mark.parametrize(
    ("options", "sizes"),
    [
        ({}, [1, 2, 5, 10, 20, 50, 100, 120]),  # both fewer and more genes than samples
        ({"max_genes": 7, "prior": 0.2}, [1, 2, 5, 7]),
        ({"n_genes": 60}, [60]),
    ],
)
def test_scores_equal_those_of_dense_solves(options, sizes):
    gene_sds = np.random.default_rng(0).lognormal(0, 0.5, X.shape[1])
    x, x_test = X.to_numpy() * gene_sds, DATA.draw(5, 5, seed=2).expression.to_numpy() * gene_sds
    fit = gx.method(preprocess="none", inner_folds=4, **options).fit(x, y)
    fold = assign_stratified_folds(y, 4, np.random.default_rng(np.random.SeedSequence(0)))
    expected = compute_oracle_scores(x, y, x_test, fold, sizes, options.get("prior", 0.5))
    assert fit.decision_function(x_test) == pytest.approx(expected, rel=1e-8)
    assert len(fit.genes_) == fit.tuning_.query("chosen")["n_genes"].max()
    assert fit.tuning_["share"].sum() == pytest.approx(1)


def test_the_mean_performance_on_noise_is_chance():
    rng, is_positive = np.random.default_rng(0), np.arange(30) < 10
    scheme, method = gx.kfold(3, repeats=1), gx.method(inner_folds=5, preprocess="none")
    results = [
        gx.resample(method, rng.normal(size=(30, 200)), is_positive, scheme=scheme)
        for _ in range(60)
    ]
    for term in ("auc", "balanced_error"):
        estimates = [result[term].estimate for result in results]
        assert np.mean(estimates) == pytest.approx(0.5, abs=3 * stats.sem(estimates))


def test_a_sparse_signal_gets_a_small_panel_and_nearly_the_bayes_error():
    data = gx.datasets.simulate(60, 60, n_genes=5000, n_informative=2, effect=2, seed=1)
    fit = gx.method(positive="case", preprocess="none").fit(data.expression, data.samples["class"])
    new = data.draw(300, 300, seed=2)
    assert set(fit.genes_[:2]) == set(data.informative)
    assert len(fit.genes_) <= 50
    bayes_error = stats.norm.cdf(-math.hypot(2, 2) / 2)
    assert 1 - fit.score(new.expression, new.samples["class"]) < bayes_error + 0.04


def test_a_correlated_gene_without_signal_cancels_shared_noise():
    rng, is_positive = np.random.default_rng(0), np.arange(2100) % 2 == 0
    x = rng.normal(size=(2100, 1)) + 0.2 * rng.normal(size=(2100, 2))
    x[is_positive, 0] += 1
    accuracies = [
        gx.method(name).fit(x[:100], is_positive[:100]).score(x[100:], is_positive[100:])
        for name in (None, "t+dlda")
    ]
    # The first gene alone allows 0.69, and the difference of the two 0.96.
    assert accuracies[0] > 0.9
    assert accuracies[1] < 0.8


@pytest.mark.parametrize("class_size", [2, 3])
@pytest.mark.parametrize("gene_count", [1, 3, 30])
def test_tiny_training_sets_learn_a_strong_signal(class_size, gene_count):
    rng, is_positive = np.random.default_rng(gene_count), np.arange(100) % 2 == 0
    x = rng.normal(size=(100, gene_count)) + 8 * is_positive[:, None]
    fit = gx.method(preprocess="none").fit(x[: 2 * class_size], is_positive[: 2 * class_size])
    assert fit.score(x, is_positive) > 0.95


def test_constant_genes_are_not_used():
    # Clipping removes the variance; a raw column without any is refused as the outcome.
    separating = X.iloc[:, 2] + np.where(y, 80, -80)
    table = X.iloc[:, :2].assign(zero=0.0, five=5.0, separating=separating)
    fit = gx.method(preprocess=[gx.step("clip", floor=-50, ceiling=50)]).fit(table, y)
    assert fit.genes_[0] == "separating"
    assert not {"zero", "five"} & set(fit.genes_)
    assert (fit.predict(table) == y).all()
    constant = gx.method(preprocess="none").fit(table[["zero", "five"]], y)
    assert (constant.lock().predict(table)["score"] == 0).all()


@pytest.mark.parametrize("name", [None, "pairs+knn", "floating+dlda"])
def test_each_panel_equals_resampling_with_that_max_genes(name):
    options = {"cutoff": gx.cutoff(sensitivity=0.8), "inner_folds": 3}
    scheme = gx.kfold(3, repeats=1)
    study = gx.develop(
        X,
        y,
        method=gx.method(name, **options),
        max_genes=12,
        scheme=scheme,
        permutations=0,
        learning_curve=False,
    )
    assert list(study.panels)[-4:] == [2, 5, 10, 12]
    assert len(study.model.genes) <= 12
    for max_genes, panel in study.panels.items():
        expected = gx.resample(gx.method(name, max_genes=max_genes, **options), X, y, scheme=scheme)
        pd.testing.assert_frame_equal(panel.tidy(), expected.tidy())


@pytest.mark.parametrize("method", ["lasso", "all+dlda", "golub", gx.method(n_genes=11)])
def test_max_genes_rejects_a_method_that_could_exceed_it(method):
    with pytest.raises(gx.InputError, match="max_genes=10 cannot limit"):
        gx.develop(X, y, method=method, max_genes=10)

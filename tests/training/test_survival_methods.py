"""The prognostic methods against plain versions of their definitions."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize

import gxstats as gx
from gxstats.algorithms.cox_scores import compute_cox_scores
from gxstats.algorithms.folds import CachedMatrix, Folds
from gxstats.core.labels import Classes
from gxstats.core.splits import assign_stratified_folds
from gxstats.measures.tasks import get_task
from gxstats.preprocessing.covariates import CovariateColumn, Covariates
from gxstats.selection.averaged_ridge import PENALTIES
from gxstats.training.binding import bind_method, build_method_specs

METHODS = ["averaged_ridge", "ccp", "superpc", "ridge", "all+ridge", "lasso", "elastic_net"]


def simulate_cohort(seed, n=60, p=12, effects=(0.9, -0.7), site_count=1):
    """Whole-number times from 0, so that events and censorings tie."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, p)) + 0.3 * rng.normal(size=(n, 1))
    time = rng.exponential(np.exp(-x[:, : len(effects)] @ effects))
    censoring = rng.exponential(2, n)
    outcome = gx.SurvivalOutcome(np.floor(8 * np.minimum(time, censoring)), time < censoring)
    sites = rng.integers(site_count, size=n) if site_count > 1 else None
    return x * rng.uniform(0.5, 2, p) + 5, outcome.with_sites(sites)


def get_risk_matrix(outcome):
    """A row for each event, which marks its risk set."""
    sites = np.zeros(len(outcome)) if outcome.sites is None else outcome.sites
    return ((outcome.time >= outcome.time[:, None]) & (sites == sites[:, None]))[outcome.event]


def compute_log_likelihood(scores, outcome):
    return scores[outcome.event].sum() - np.log(get_risk_matrix(outcome) @ np.exp(scores)).sum()


def compute_expected_events(scores, outcome):
    risks = get_risk_matrix(outcome) * np.exp(scores)
    return (risks / risks.sum(axis=1, keepdims=True)).sum(axis=0)


def compute_score_statistics(x, outcome):
    risk_sets = [x[members] for members in get_risk_matrix(outcome)]
    score = x[outcome.event].sum(axis=0) - sum(each.mean(axis=0) for each in risk_sets)
    return score / np.sqrt(sum(each.var(axis=0) for each in risk_sets))


def center_within_sites(x, outcome, weights=None):
    sites = np.zeros(len(outcome)) if outcome.sites is None else outcome.sites
    members = (sites == sites[:, None]) * (1.0 if weights is None else weights)
    return x - members @ x / members.sum(axis=1, keepdims=True)


def train(name, x, outcome, rows=None, covariates=None, preprocess="none", **options):
    method = gx.method(name, preprocess=preprocess, **{"inner_folds": 4} | options)
    rows = np.arange(len(x)) if rows is None else rows
    learner = bind_method(method, pd.DataFrame(x), outcome, covariates)
    return learner.train(rows, outcome, None, np.random.SeedSequence(0))


def get_weights(trained, gene_count):
    return np.bincount(trained.genes, trained.fit.scorer.weights, gene_count)


def build_folds(x, outcome, rows, fills=None):
    target = outcome.take_rows(rows)
    fold = assign_stratified_folds(target.event, 3, np.random.default_rng(0), rows)
    return Folds(CachedMatrix(x), rows, target, fold, 3, fills=fills)


@pytest.mark.parametrize("site_count", [1, 3])
def test_cox_scores_of_each_training_set_with_copies_and_imputed_values(site_count):
    x, outcome = simulate_cohort(0, p=600, site_count=site_count)
    rng = np.random.default_rng(1)
    x[rng.random(x.shape) < 0.05] = np.nan
    folds = build_folds(x, outcome, rng.integers(60, size=60), rng.normal(5, size=(3, 600)))
    scores = compute_cox_scores(x, folds.rows, [each.risk_sets for each in folds], folds.fills)
    assert (outcome.time[outcome.event] == 0).any()
    for each in folds:
        filled = np.where(np.isnan(x), folds.fills[each.index], x)[each.rows]
        expected = compute_score_statistics(filled, outcome.take_rows(each.rows))
        np.testing.assert_allclose(scores.z[each.index], expected, atol=1e-10)


def test_tuning_loss_is_the_deviance_per_event():
    x, outcome = simulate_cohort(1, site_count=2)
    null = compute_log_likelihood(np.zeros(60), outcome)
    expected = [2 * (null - compute_log_likelihood(column, outcome)) for column in x.T]
    losses = get_task(outcome).compute_path_loss(outcome, x, 0.0)
    np.testing.assert_allclose(losses * outcome.n_events, expected)


@pytest.mark.parametrize(("p", "site_count"), [(12, 1), (90, 3), (2100, 1)])
@pytest.mark.parametrize(
    ("name", "options", "alpha"),
    [("lasso", {}, 1), ("elastic_net", {"alpha": 0.3}, 0.3), ("all+ridge", {}, 0)],
)
def test_penalized_fits_meet_the_optimality_conditions(name, options, alpha, p, site_count):
    x, outcome = simulate_cohort(2, p=p, site_count=site_count)
    weights = get_weights(train(name, x, outcome, penalty=0.04, **options), p)
    residuals = outcome.event - compute_expected_events((x - 5) @ weights, outcome)
    gradient = residuals @ x / (60 * x.std(axis=0)) - 0.04 * (1 - alpha) * weights * x.std(axis=0)
    is_active = weights != 0
    assert is_active.any()
    np.testing.assert_allclose(
        gradient[is_active], 0.04 * alpha * np.sign(weights[is_active]), atol=1e-7
    )
    assert (np.abs(gradient[~is_active]) <= 0.04 * alpha).all()


@pytest.mark.parametrize("size", [5, 70])
@pytest.mark.parametrize("name", ["ccp", "superpc"])
def test_rules_on_selected_genes(name, size):
    x, outcome = simulate_cohort(3, p=80, site_count=2)
    z = compute_score_statistics(x, outcome)
    genes = np.argsort(-np.abs(z))[:size]
    direction = z[genes]
    if name == "superpc":
        direction = np.linalg.svd(center_within_sites(x[:, genes], outcome))[2][0]
        direction *= np.sign(compute_score_statistics(x[:, genes] @ direction, outcome))
    trained = train(name, x, outcome, n_genes=size)
    assert trained.genes.tolist() == genes.tolist()
    ratios = trained.fit.scorer.weights / direction
    np.testing.assert_allclose(ratios, abs(ratios[0]))


@pytest.mark.parametrize(("p", "site_count"), [(12, 1), (12, 3), (90, 1), (90, 3)])
def test_averaged_ridge_scores_match_dense_solves(p, site_count):
    x, outcome = simulate_cohort(4, p=p, site_count=site_count)
    folds = build_folds(x, outcome, np.arange(60))
    algorithm = gx.method("averaged_ridge").build_spec().algorithm
    settings = algorithm.list_settings(p)
    scores = algorithm.score_held_out(folds, settings)
    sds = center_within_sites(x, outcome).std(axis=0)
    z = x / (sds + np.median(sds))
    z /= np.sqrt(center_within_sites(z, outcome).var(axis=0).mean())
    for each in folds:
        target = outcome.take_rows(each.rows)
        expected = compute_expected_events(np.zeros(len(target)), target)
        design = center_within_sites(z[each.rows], target, expected)
        weights = {
            penalty: np.linalg.solve(
                (design.T * expected) @ design
                + (penalty + p / len(target) / 2) * target.n_events * np.eye(p),
                (target.event - expected) @ design,
            )
            for penalty in PENALTIES
        }
        order, is_held_out = np.argsort(-np.abs(weights[PENALTIES[0]])), folds.fold == each.index
        for column, setting in zip(scores.T, settings, strict=True):
            genes = order[: setting["n_genes"]]
            held_out = center_within_sites(z, outcome)[is_held_out][:, genes]
            np.testing.assert_allclose(
                column[is_held_out], held_out @ weights[setting["penalty"]][genes], atol=1e-10
            )


@pytest.mark.parametrize("name", METHODS)
def test_held_out_scores_are_on_the_scale_of_the_final_model(name):
    x, outcome = simulate_cohort(5, n=900, p=30)
    trained, new_rows = train(name, x, outcome, np.arange(300)), np.arange(300, 900)
    scores, new_outcome = trained.predict(new_rows)[0], outcome.take_rows(new_rows)
    assert trained.predict(np.arange(300))[0].mean() == pytest.approx(0, abs=1e-10)
    assert trained.tuning.scores.std() == pytest.approx(scores.std(), rel=0.15)
    assert np.corrcoef(trained.tuning.scores, trained.predict(np.arange(300))[0])[0, 1] > 0.85
    slope = optimize.minimize_scalar(lambda b: -compute_log_likelihood(b * scores, new_outcome)).x
    assert 0.7 < slope < 1.5
    assert gx.concordance(new_outcome, scores)["concordance"].estimate > 0.7


@pytest.mark.parametrize("name", METHODS)
def test_site_effects_do_not_change_the_weights(name):
    x, outcome = simulate_cohort(6, site_count=3)
    shifted = x + 3 * np.random.default_rng(0).normal(size=(3, 12))[outcome.sites]
    later = gx.SurvivalOutcome(outcome.time + 100 * outcome.sites, outcome.event)
    options = {"standardize": False} if name in METHODS[3:] else {}  # glmnet's SD ignores sites
    expected = get_weights(train(name, x, outcome, **options), 12)
    trained = train(name, shifted, later.with_sites(outcome.sites), **options)
    np.testing.assert_allclose(get_weights(trained, 12), expected, atol=1e-4)
    differences = pd.Series(trained.predict(np.arange(60))[0] - trained.tuning.scores)
    assert np.ptp(differences.groupby(outcome.sites).mean()) < 1e-10


@pytest.mark.parametrize("name", METHODS)
def test_held_out_rows_do_not_affect_training(name):
    x, outcome = simulate_cohort(7, p=70)
    x[np.random.default_rng(0).random(x.shape) < 0.03] = np.nan
    x[:, 5], x[:, 6] = 0.1, np.nan
    rows = np.random.default_rng(1).integers(45, size=45)
    changed, times = x.copy(), outcome.time.copy()
    changed[45:], times[45:] = 50, 3
    first = train(name, x, outcome, rows, preprocess=["impute"])
    second = train(
        name, changed, gx.SurvivalOutcome(times, outcome.event), rows, preprocess=["impute"]
    )
    assert get_weights(first, 70).tolist() == get_weights(second, 70).tolist()
    assert not get_weights(first, 70)[5:7].any()
    assert np.isfinite(first.predict(np.arange(60))[0]).all()


@pytest.mark.parametrize("name", METHODS)
def test_degenerate_training_sets_give_finite_scores(name):
    x, outcome = simulate_cohort(8, n=20, p=30)
    ordered = gx.SurvivalOutcome(np.exp(-x[:, 0]), np.ones(20, bool))
    three_events = gx.SurvivalOutcome(outcome.time, np.arange(20) < 3)
    all_tied = gx.SurvivalOutcome(np.zeros(20), np.ones(20, bool))
    single_rows = outcome.with_sites(np.arange(20))
    cases = [(x, ordered), (x, three_events), (x, all_tied), (x, single_rows), (x[:, :1], outcome)]
    for values, target in [*cases, (np.ones((20, 3)), outcome)]:
        trained = train(name, values, target)
        assert np.isfinite([trained.predict(np.arange(20))[0], trained.tuning.scores]).all()


def test_scores_may_span_more_than_the_range_of_exp():
    ranks = np.arange(300.0)
    outcome = gx.SurvivalOutcome(-ranks + 300, np.ones(300, bool))
    trained = train("all+ridge", ranks[:, None], outcome, penalty=1e-4, standardize=False)
    # A patient's share of the risk set is 1 / sum(exp(-b k)), over the k that follow in time.
    expected = optimize.minimize_scalar(
        lambda b: np.log(np.cumsum(np.exp(-b * ranks))).mean() + 1e-4 * b**2 / 2, bounds=(1, 20)
    ).x
    assert expected * 300 > 1500
    assert trained.fit.scorer.weights[0] == pytest.approx(expected, rel=1e-4)


def test_default_finds_a_sparse_signal_and_respects_max_genes():
    x, outcome = simulate_cohort(9, n=200, p=1500, effects=(1.0, -1.0))
    trained = train(None, x, outcome, inner_folds=10)
    assert set(trained.genes[:2]) == {0, 1}
    assert len(trained.genes) <= 20
    noise = x[::-1]
    assert len(train(None, noise, outcome).genes) == 1000
    for limit in (7, 200):
        assert len(train("averaged_ridge", noise, outcome, max_genes=limit).genes) == limit
        [spec] = build_method_specs(None, outcome, limit)
        assert spec.algorithm.max_genes == limit


@pytest.mark.parametrize("name", ["averaged_ridge", "ccp", "lasso"])
@pytest.mark.parametrize("site_count", [1, 3])
def test_genes_are_ranked_by_what_they_add_to_covariates(name, site_count):
    x, outcome = simulate_cohort(10, n=500, effects=(1.0, 0.5), site_count=site_count)
    age, x = x[:, 0].copy(), x.copy()
    true_scores = x[:, 0] / x[:, 0].std() + 0.5 * x[:, 1] / x[:, 1].std()
    x[:, 0] += np.random.default_rng(0).normal(0, 0.3, 500)  # a noisy copy of the covariate
    if site_count > 1:  # a batch effect, and sites that differ in the covariate
        x[:, 2] += 8 * outcome.sites
        age += outcome.sites
    trained = train(name, x, outcome, covariates=Covariates((CovariateColumn("age", age),)))
    assert train(name, x, outcome).genes[0] == 0
    assert trained.genes[0] == 1
    for scores in (trained.predict(np.arange(500))[0], trained.tuning.scores):
        centered = center_within_sites(np.column_stack([scores, true_scores]), outcome)
        assert np.corrcoef(centered.T)[0, 1] > 0.95
        assert centered[:, 0].std() == pytest.approx(centered[:, 1].std(), rel=0.25)


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_gene_table_gives_the_score_tests_of_cox(ties):
    x, outcome = simulate_cohort(11, p=40)
    x[:7, 1], x[:, 2] = np.nan, 4.0
    X = pd.DataFrame(x).add_prefix("g")
    result = gx.gene_table(X, outcome, ties=ties, preprocess="none")
    for gene in ("g0", "g1", "g39"):
        expected = gx.cox(outcome, X[[gene]], ties=ties)["score"]
        assert result[gene].statistic ** 2 == pytest.approx(expected.statistic)
        assert result[gene].p_value == pytest.approx(expected.p_value)
    assert (result["g0"].statistic > 0, result["g1"].extra["n"]) == (True, 53)
    assert np.isnan(result["g2"].p_value)
    assert result.plot().get_xlabel() == "One-step log hazard ratio per unit"


def test_gene_table_adjusts_for_covariates():
    x, outcome = simulate_cohort(12, p=40)
    X, age = pd.DataFrame(x).add_prefix("g"), pd.DataFrame({"age": x[:, 0]})
    result = gx.gene_table(X, outcome, covariates=age, ties="breslow", preprocess="none")
    [coefficient] = gx.cox(outcome, age, ties="breslow").coef
    risks = get_risk_matrix(outcome) * np.exp(coefficient * x[:, 0])
    for gene in (1, 39):
        columns = x[:, [0, gene]]
        score = (outcome.event - compute_expected_events(coefficient * x[:, 0], outcome)) @ columns
        information = sum(np.cov(columns.T, aweights=each, ddof=0) for each in risks)
        expected = score[1] * np.sqrt(np.linalg.inv(information)[1, 1])
        assert result[f"g{gene}"].statistic == pytest.approx(expected, rel=1e-5)
    assert np.isnan(result["g0"].p_value)


@pytest.mark.parametrize(
    ("method", "message"),
    [
        ("t+dlda", "is for two classes, but the outcome is time to event"),
        ("tsp", "is for two classes"),
        (gx.method("lasso", prior=0.3), "no option 'prior' for time to event"),
        (gx.method(cutoff=gx.cutoff(sensitivity=0.9)), "cutoff= is for two classes"),
        (gx.method("lasso", positive="a"), "positive= is for two classes"),
    ],
)
def test_binary_methods_refuse_time_to_event(method, message):
    x, outcome = simulate_cohort(13)
    with pytest.raises(gx.InputError, match=message):
        bind_method(method, pd.DataFrame(x), outcome)


def test_other_input_errors():
    x, outcome = simulate_cohort(13)
    with pytest.raises(gx.InputError, match="is for time to event, but the outcome is two classes"):
        bind_method("superpc", pd.DataFrame(x), Classes(1, 0))
    with pytest.raises(gx.InputError, match="'t' is for two classes, but the rule 'ridge'"):
        gx.method("t+ridge")
    with pytest.raises(gx.InputError, match="'cox_score' is for time to event, but the rule"):
        gx.method("cox_score+dlda")
    with pytest.raises(gx.InputError, match="needs 3 patients with an event or more"):
        train(None, x, gx.SurvivalOutcome(outcome.time, np.arange(60) < 2))
    with pytest.raises(gx.InputError, match="need a SurvivalOutcome"):
        gx.gene_table(x, outcome.event, method="cox_score")
    outcomes = gx.methods()["outcomes"]
    assert outcomes[["t", "ridge", "ccp"]].tolist() == ["binary", "survival", "binary, survival"]

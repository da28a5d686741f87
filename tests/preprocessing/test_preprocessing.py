import numpy as np
import pandas as pd
import pytest

import gxstats as gx
from gxstats.core.labels import Classes
from gxstats.core.outcomes import BinaryOutcome
from gxstats.core.splits import assign_stratified_folds
from gxstats.training.binding import bind_method
from tests import oracles

x, y = oracles.simulate_study(0, p=40)
COUNTS = np.random.default_rng(0).poisson(2 ** (x + np.linspace(-6, 8, 40))).astype(float)
COUNTS[:, 0] = 0
WITH_MISSING = np.where(np.random.default_rng(1).random(x.shape) < 0.15, np.nan, x)


def fit_and_preprocess(values, preprocess="auto", name="all+nmc"):
    fit = gx.method(name, preprocess=preprocess).fit(values, y)
    record = fit.lock().record
    raw = values[:, [int(gene) for gene in record.required_genes]]
    return fit, record.preprocessing.apply(raw, record.gene_positions)


def get_panel(fit):
    return [int(gene) for gene in dict(fit.lock().describe())["Reference genes"].split(", ")]


def test_counts_become_log_ratios_to_the_panel_without_the_genes_that_are_almost_always_zero():
    fit, values = fit_and_preprocess(COUNTS)
    assert (COUNTS[:, fit.genes_] > 0).mean(axis=0).min() >= 0.1
    assert set(np.flatnonzero(COUNTS.mean(axis=0) > 20)) <= set(fit.genes_)
    panel = np.where(COUNTS > 0, COUNTS, np.nan)[:, get_panel(fit)]
    is_complete = ~np.isnan(panel).any(axis=1)
    ratios = COUNTS[:, fit.genes_] / np.exp(np.log(panel).mean(axis=1, keepdims=True))
    [step] = fit.lock().record.preprocessing.whole_sample
    assert is_complete.sum() > 20
    assert values[is_complete] == pytest.approx(np.log2(ratios + step.prior)[is_complete])


def test_the_panel_is_the_fifty_least_variable_of_the_more_expressed_genes():
    rng = np.random.default_rng(0)
    baselines, deviations = np.repeat([4.0, 10.0], 200), np.resize([0.1, 1, 1, 1], 400)
    logged = baselines + deviations * rng.standard_normal((len(y), 400))
    fit, values = fit_and_preprocess(logged + rng.normal(0, 2, (len(y), 1)), name="t+nmc")
    panel = list(range(200, 400, 4))
    assert get_panel(fit) == panel
    assert values == pytest.approx(logged[:, fit.genes_] - logged[:, panel].mean(axis=1)[:, None])
    assert {int(gene) for gene in fit.lock().record.required_genes} == {*panel, *fit.genes_}


def test_the_other_reference_genes_replace_a_missing_one():
    logged = np.linspace(4, 12, 40) + 0.001 * x
    fit, expected = fit_and_preprocess(logged)
    logged[:, get_panel(fit)[-3:]] = np.nan
    record = fit.lock().record
    values = record.preprocessing.apply(logged + 3, record.gene_positions)
    assert values == pytest.approx(expected, abs=0.01)


def test_arrays_with_negative_values_are_floored_after_normalisation():
    raw = 300 * x + np.linspace(0, 4000, 40)
    fit, values = fit_and_preprocess(raw)
    levels = np.log2(raw[:, get_panel(fit)]).mean(axis=1, keepdims=True)
    floor = np.log2(20) - np.sort(levels, axis=0)[1]  # the 5th percentile
    expected = np.maximum(np.log2(np.maximum(raw, 1)) - levels, floor)[:, fit.genes_]
    assert (expected == floor).any()
    assert values == pytest.approx(expected)


def test_counts_are_still_counts_once_repeated_genes_are_averaged():
    averaged = COUNTS.copy()
    averaged[:, -1] = (COUNTS[:, -1] + COUNTS[:, -2]) / 2
    assert (averaged % 1).any()
    assert "for counts" in str(fit_and_preprocess(averaged)[0])


FEW_GENES = x[:, :9]


@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        (300 * FEW_GENES, np.log2(np.maximum(300 * FEW_GENES, 20))),
        (2 ** (FEW_GENES + 7), np.log2(2 ** (FEW_GENES + 7) + 1)),
        (FEW_GENES + 7, FEW_GENES + 7),
        (
            WITH_MISSING,
            np.where(np.isnan(WITH_MISSING), np.nanmedian(WITH_MISSING, axis=0), WITH_MISSING),
        ),
    ],
    ids=["negatives", "intensities", "logged", "log ratios with missing values"],
)
def test_auto_suits_the_scale_of_too_few_genes_for_a_panel(raw, expected):
    assert fit_and_preprocess(raw)[1] == pytest.approx(expected)


def test_none_does_nothing_and_refuses_missing_values_by_name():
    assert (fit_and_preprocess(COUNTS, "none")[1] == COUNTS).all()
    X = pd.DataFrame(x).rename(columns="g{}".format, index="s{}".format)
    X.loc["s2", "g3"] = np.nan
    with pytest.raises(gx.InputError, match="gene g3 in sample s2 is missing"):
        gx.method(preprocess="none").fit(X, y)


def test_an_infinite_value_is_refused_by_name():
    X = pd.DataFrame(x).rename(columns="g{}".format, index="s{}".format)
    X.loc["s4", "g1"] = -np.inf
    with pytest.raises(gx.InputError, match="gene g1 in sample s4 is infinite"):
        gx.method().fit(X, y)


def test_dudoit_preprocessing_matches_direct_computation():
    raw = np.round(400 * x)
    steps = [
        gx.step("clip", floor=100, ceiling=1000),
        "variation_filter",
        gx.step("log", base=10),
        "scale",
    ]
    fit, values = fit_and_preprocess(raw, steps)
    clipped = np.clip(raw, 100, 1000)
    kept = (clipped.max(axis=0) / clipped.min(axis=0) > 5) & (np.ptp(clipped, axis=0) > 500)
    logged = np.log10(clipped[:, kept])
    assert 0 < len(fit.genes_) == kept.sum() < 40
    assert values == pytest.approx((logged - logged.mean(axis=0)) / logged.std(axis=0, ddof=1))


LEARNED_STEP_CASES = [
    (COUNTS, ["expressed", gx.step("cpm", prior_count=1, library_size=1e6)]),
    (WITH_MISSING + 7, ["impute", "reference_genes"]),
    (WITH_MISSING, "auto"),
    (COUNTS, ["expressed", gx.step("cpm", tmm=True)]),
    (WITH_MISSING, ["impute", "quantile", "scale"]),
    (x, ["scale", gx.step("variation_filter", ratio=0, range=3.6)]),
    (x, [gx.step("variation_filter", ratio=0, range=3.6)]),
]


@pytest.mark.parametrize("name", ["t+nmc", "tsp"])
@pytest.mark.parametrize(("values", "steps"), LEARNED_STEP_CASES)
def test_each_inner_fold_learns_its_preprocessing_independently(values, steps, name):
    if name == "tsp" and "scale" in steps:
        steps = [step for step in steps if step != "scale"]
    options = {"preprocess": steps} | ({"n_genes": 4} if name != "tsp" else {})
    method = gx.method(name, inner_folds=3, cutoff=gx.cutoff(prior=0.5), **options)
    seed = np.random.SeedSequence(0)
    trained = bind_method(method, pd.DataFrame(values), Classes(1, 0)).train(
        np.arange(len(y)), BinaryOutcome(y, Classes(1, 0)), None, seed
    )
    fold = assign_stratified_folds(y, 3, np.random.default_rng(seed))
    for f in range(3):
        record = gx.method(name, **options).fit(values[fold != f], y[fold != f]).lock().record
        raw = values[fold == f][:, [int(gene) for gene in record.required_genes]]
        expected = record.rule.score(record.preprocessing.apply(raw, record.gene_positions))
        assert trained.tuning.scores[fold == f] == pytest.approx(expected)


@pytest.mark.parametrize("name", ["t+dlda", "snr+fld", "svm_rfe+knn", "lasso", "pam", "all+nmc"])
def test_shared_matrix_imputation_equals_per_fold_imputation(name):
    with_missing = WITH_MISSING.round(1)
    with_missing[1:, 3], with_missing[:, 4] = np.nan, np.nan
    rows = np.r_[np.arange(20), 2, 2, 7]

    def train_method(steps):
        learner = bind_method(
            gx.method(name, preprocess=steps, cutoff=gx.cutoff(prior=0.5)),
            pd.DataFrame(with_missing),
            Classes(1, 0),
        )
        return learner.train(rows, BinaryOutcome(y, Classes(1, 0)), None, np.random.SeedSequence(0))

    shared, per_fold = (
        train_method(["impute"]),
        train_method(["impute", gx.step("clip", floor=-99)]),
    )
    assert shared.tuning.scores == pytest.approx(per_fold.tuning.scores, rel=1e-5, abs=1e-5)
    assert shared.predict(np.arange(23))[0] == pytest.approx(per_fold.predict(np.arange(23))[0])


def test_a_gene_that_was_complete_in_training_still_gets_its_median():
    with_missing = x.copy()
    with_missing[0, 0] = np.nan
    table = gx.method("all+nmc").fit(with_missing, y).lock().table()
    assert table["training_median"].to_numpy() == pytest.approx(np.nanmedian(with_missing, axis=0))


@pytest.mark.parametrize(
    ("values", "steps"),
    [
        *LEARNED_STEP_CASES,
        (COUNTS, "auto"),
        (np.log2(COUNTS + 1), "auto"),
        (WITH_MISSING + 7, "auto"),
    ],
)
def test_held_out_samples_change_nothing_in_training(values, steps):
    def compute_scores(matrix):
        learner = bind_method(gx.method(preprocess=steps), pd.DataFrame(matrix), Classes(1, 0))
        return learner.train(
            np.arange(18), BinaryOutcome(y, Classes(1, 0)), None, np.random.SeedSequence(0)
        ).predict(np.arange(19))[0]

    corrupted = values.copy()
    corrupted[19:] = 1000.5 * np.abs(x[19:])  # on another scale, too
    assert (compute_scores(values) == compute_scores(corrupted)).all()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: gx.step("quantil"), "Did you mean 'quantile'"),
        (lambda: gx.step("clip", flor=1), "flor"),
        (lambda: gx.step("clip", floor=5, ceiling=1), "floor below a ceiling"),
        (lambda: gx.method(preprocess=["log"]).fit(x, y), "Put a floor"),
        (lambda: gx.method(preprocess=["cpm"]).fit(x, y), "need counts"),
        (lambda: gx.method(preprocess=["variation_filter"]).fit(x, y), "No gene passes"),
    ],
)
def test_invalid_steps_raise_with_the_cause(make, message):
    with pytest.raises(gx.InputError, match=message):
        make()

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.model_selection import GridSearchCV, PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

import gxstats as gx
from gxstats.core.labels import Classes
from gxstats.core.outcomes import BinaryOutcome
from gxstats.core.splits import assign_stratified_folds
from gxstats.training.binding import bind_method
from gxstats.training.registry import (
    EMBEDDED_METHODS,
    RULES,
    SELECTOR_RULE_METHODS,
    SELECTORS,
    normalize_method_name,
)
from tests import oracles

NAMES = oracles.BINARY_METHODS
DATA = gx.datasets.simulate(12, 18, n_genes=40, n_informative=8, effect=2.5, seed=1)
X, y, NEW = DATA.expression, DATA.samples["class"], DATA.draw(30, 30, seed=2)


class LastIsPositive(gx.Method):
    """Names the positive class, which scikit-learn's checks cannot do for the labels they make."""

    def fit(self, X, y, groups=None):
        self.positive = np.unique(np.asarray(y))[-1]
        return super().fit(X, y, groups)


# These fit labels other than 0 and 1 with no positive class named, and gxstats never guesses it.
EXEMPT = [
    "check_classifier_data_not_an_array",
    "check_classifiers_classes",
    "check_estimators_dtypes",
    "check_fit2d_1feature",
]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("name", sorted(set(map(normalize_method_name, NAMES))))
def test_scikit_learns_checks(name):
    reasons = dict.fromkeys(EXEMPT, "the positive class is never guessed")
    estimator_checks.check_estimator(gx.method(name, inner_folds=2), expected_failed_checks=reasons)
    for check in EXEMPT:
        getattr(estimator_checks, check)("Method", LastIsPositive(name, inner_folds=2))


@pytest.mark.parametrize("selector", SELECTORS)
def test_every_selector_combines_with_every_rule(selector):
    genes = DATA.informative[:3] if selector == "all" else X.columns
    for rule in RULES:
        fit = gx.method(f"{selector}+{rule}", positive="case", inner_folds=3).fit(X[list(genes)], y)
        assert fit.score(NEW.expression, NEW.samples["class"]) > 0.7, rule


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("kind", ["missing", "counts", "intensities"])
def test_missing_values_counts_and_intensities_work_by_default(name, kind):
    rng = np.random.default_rng(0)

    def convert_expression(expression):
        values = {
            "missing": expression.round().mask(rng.random(expression.shape) < 0.05),
            "counts": (2 ** (expression - 3)).round(),
            "intensities": 2**expression - 30,
        }[kind]
        return values.assign(flat=7, copy=values[DATA.informative[0]])

    fit = gx.method(name, positive="case", inner_folds=3).fit(convert_expression(X), y)
    scores = fit.lock().predict(convert_expression(NEW.expression))["score"]
    assert gx.roc(NEW.samples["class"], scores, positive="case").auc > 0.75


def test_the_tuning_curve_equals_a_grid_search_on_the_same_folds():
    x, classes = oracles.simulate_study(0, n=(16, 8))
    fit = gx.method("t+nmc", max_genes=12, inner_folds=4, random_state=3).fit(x, classes)
    fold = assign_stratified_folds(classes, 4, np.random.default_rng(np.random.SeedSequence(3)))
    grid = {"n_genes": range(1, 13)}
    search = GridSearchCV(
        gx.method("t+nmc"), grid, scoring="balanced_accuracy", cv=PredefinedSplit(fold)
    )
    errors = 1 - search.fit(x, classes).cv_results_["mean_test_score"]
    assert fit.tuning_["balanced_error"].to_numpy() == pytest.approx(errors)
    tied = np.flatnonzero(np.isclose(errors, errors.min()))
    assert len(fit.genes_) == 1 + tied[(len(tied) - 1) // 2]


@pytest.mark.parametrize("name", ["t+nmc", "tnom+knn", "svm_rfe+svm", "ktsp", "liknon", "lasso"])
def test_neither_gene_order_nor_label_order_changes_the_model(name):
    tied_values = X.round()
    fit = gx.method(name, positive="case").fit(tied_values, y)
    shuffled = gx.method(name, positive="case").fit(tied_values.iloc[:, ::-1], y.iloc[::-1])
    assert shuffled.lock().record.rule.model_dump() == fit.lock().record.rule.model_dump()
    assert shuffled.genes_ == fit.genes_


@pytest.mark.parametrize("positive", ["case", "control"])
def test_only_the_decision_function_keeps_scikit_learns_sign(positive):
    fit = gx.method("t+dlda", n_genes=5, positive=positive).fit(X, y)
    assert fit.classes_.tolist() == ["case", "control"]
    assert ((fit.decision_function(X) > 0) == (y == "control")).all()
    assert ((fit.predict_proba(X)[:, 1] > 0.5) == (y == "control")).all()
    assert ((fit.lock().predict(X)["score"] > 0) == (y == positive)).all()


@pytest.mark.parametrize("labels", [y, y.map({"case": 2, "control": 1}).to_numpy()])
def test_the_positive_class_is_never_guessed(labels):
    with pytest.raises(gx.InputError, match="Say which class is positive"):
        gx.method().fit(X, labels)


def test_conflicting_positive_classes_are_rejected():
    with pytest.raises(gx.InputError, match="was made with positive='case'"):
        gx.resample(gx.method(positive="case"), X, y, positive="control")


def test_two_of_several_classes():
    three_classes = y.where(np.arange(len(y)) % 5 > 0, "other")
    fit = gx.method(positive="case", negative="control").fit(X, three_classes)
    assert fit.lock().training.n_positive + fit.lock().training.n_negative == 24
    assert "Left out 6 samples of other classes" in str(fit)


def test_a_numbered_class_against_the_rest_keeps_its_number():
    three_classes = np.where(y == "case", 2, np.arange(len(y)) % 2)
    fit = gx.method(positive=2, negative="rest").fit(X, three_classes)
    assert fit.predict(X).tolist() == [2 if label == 2 else "not 2" for label in three_classes]


def test_nullable_labels_keep_their_type_and_may_be_missing():
    labels = pd.array([None, *(y == "case").iloc[1:]], dtype="boolean")
    fit = gx.method().fit(X, labels)
    assert fit.classes_.dtype == bool
    assert "Left out 1 sample with no outcome" in str(fit)


def test_a_method_inside_a_pipeline_keeps_its_classes():
    method = gx.method(positive="case", negative="control")
    pipeline, scheme = make_pipeline(StandardScaler(), method), gx.kfold(3, repeats=1)
    assert gx.resample(pipeline, X, y, positive="case", scheme=scheme)["auc"].estimate > 0.9
    assert method.positive == "case"
    with pytest.raises(gx.InputError, match="was made with positive='case'"):
        gx.resample(pipeline, X, y, positive="control", scheme=scheme)


def test_a_fitted_method_shows_its_model_at_the_prompt_and_in_a_notebook():
    method = gx.method(n_genes=2, positive="case")
    assert repr(method) == "Method(n_genes=2, positive='case')"
    pipeline = make_pipeline(method).fit(X, y)
    assert repr(method) == str(method) == method.summary()
    assert repr(method).splitlines()[-3].split() == ["weight"]
    html = method._repr_mimebundle_()["text/html"]
    assert "Fitted classifier" in html
    assert method.genes_[0] in html
    assert "Method(n_genes=2" in repr(pipeline)


def test_plots_label_the_chosen_setting_and_its_unit():
    knn = gx.method("knn", positive="case").fit(X, y)
    legend = knn.plot().get_legend().get_texts()[-1].get_text()
    assert legend == f"chosen: {len(knn.genes_)}, with k = {knn.lock().record.rule.k}"
    pairs = gx.method("ktsp", positive="case").fit(2**X, y)
    assert pairs.plot(kind="tuning").get_xlabel() == "Number of pairs"
    assert pairs.plot(kind="pair").get_xscale() == "log"
    bars = [bar.get_width() for bar in pairs.plot(kind="weights").patches]
    assert bars == pairs.tidy()["pair_score"].tolist()


def test_a_patient_s_samples_stay_in_one_inner_fold():
    noise = gx.datasets.simulate(15, 15, n_genes=100, effect=0, seed=3)
    duplicated = np.repeat(noise.expression.to_numpy(), 2, axis=0)
    classes, patients = (
        np.repeat(noise.samples["class"] == "case", 2).to_numpy(),
        np.repeat(range(30), 2),
    )
    method = gx.method("t+knn", k=1)
    assert method.fit(duplicated, classes).tuning_["balanced_error"].iloc[-1] < 0.1
    assert method.fit(duplicated, classes, groups=patients).tuning_["balanced_error"].iloc[-1] > 0.3


def test_the_final_method_of_a_pipeline_receives_groups():
    noise = gx.datasets.simulate(15, 15, n_genes=100, effect=0, seed=3)
    patients = np.repeat(range(30), 2)
    duplicated, is_case = (
        noise.expression.iloc[patients],
        noise.samples["class"].iloc[patients] == "case",
    )
    pipeline = make_pipeline(StandardScaler(), gx.method("t+knn", k=1))
    learner = bind_method(pipeline, duplicated.reset_index(drop=True), Classes(True, False))
    trained = learner.train(
        np.arange(60),
        BinaryOutcome(is_case.to_numpy(), Classes(1, 0)),
        patients,
        np.random.SeedSequence(0),
    )
    assert trained.classifier[-1].tuning_["balanced_error"].iloc[-1] > 0.3


def test_an_external_grid_search_gets_grouped_splits():
    patients = np.arange(len(X)) // 2
    learner = bind_method(
        GridSearchCV(LogisticRegression(), {"tol": [1e-3, 1e-4]}, cv=3),
        X,
        Classes("case", "control"),
    )
    trained = learner.train(
        np.arange(len(X)),
        BinaryOutcome((y == "case").to_numpy(), Classes(1, 0)),
        patients,
        np.random.SeedSequence(0),
    )
    assert len(trained.classifier.cv) == 3
    for train, test in trained.classifier.cv:
        assert not set(patients[train]) & set(patients[test])


def test_three_cases_get_three_inner_folds_and_a_note():
    rows = np.r_[np.flatnonzero(y == "case")[:3], np.flatnonzero(y == "control")]
    fit = gx.method(positive="case").fit(X.iloc[rows], y)
    assert "Tuning used 3 inner folds" in str(fit)
    with pytest.raises(gx.InputError, match="needs 2 patients of each class"):
        gx.method(positive="case").fit(X.iloc[rows[2:]], y)


def test_a_cutoff_rule_meets_its_target_on_new_patients():
    data = gx.datasets.simulate(150, 150, n_genes=50, n_informative=5, effect=0.8)
    new = data.draw(3000, 3000, seed=1)

    def compute_sensitivity(rule):
        fit = gx.method(n_genes=5, cutoff=rule, positive="case").fit(
            data.expression, data.samples["class"]
        )
        return (fit.predict(new.expression[new.samples["class"] == "case"]) == "case").mean()

    # Five genes at 0.8 put the classes 1.79 apart: Bayes' rule at prior 0.1 has sensitivity 0.37.
    assert compute_sensitivity(gx.cutoff(sensitivity=0.95)) == pytest.approx(0.95, abs=0.04)
    assert compute_sensitivity(gx.cutoff(prior=0.1)) == pytest.approx(0.37, abs=0.2)
    assert compute_sensitivity(None) == pytest.approx(0.81, abs=0.06)


def test_each_training_set_selects_the_best_of_several_methods():
    rng = np.random.default_rng(0)
    is_positive = np.arange(60) % 2 == 0
    spread_only = pd.DataFrame(rng.normal(size=(60, 5)) * np.where(is_positive, 6, 1)[:, None])
    learner = bind_method(["all+nmc", "all+naive_bayes"], spread_only, Classes(1, 0))
    assert (
        learner.train(
            np.arange(60),
            BinaryOutcome(is_positive, Classes(1, 0)),
            None,
            np.random.SeedSequence(0),
        ).name
        == "all+naive_bayes"
    )


def test_cross_val_predict_and_pickle_work_without_mutating_inputs():
    original = X.copy()
    calls = cross_val_predict(gx.method(positive="case"), X, y, cv=3)
    assert (calls == y).mean() > 0.9
    fit = pickle.loads(pickle.dumps(gx.method(positive="case").fit(X, y)))
    assert (fit.predict(X[fit.lock().record.required_genes[::-1]]) == y).all()
    pd.testing.assert_frame_equal(X, original)


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("t+nmc", "Number of genes"),
        ("t+knn", "Number of genes"),
        ("lasso", "Penalty"),
        ("tsp", "g"),
    ],
)
def test_the_default_plot_depends_on_the_method(name, label):
    fit = gx.method(name, positive="case").fit(X, y)
    assert fit.plot().get_xlabel().startswith(label)
    assert {t.get_text() for t in fit.plot(kind="heatmap").get_yticklabels()} == set(
        fit.genes_[:30]
    )
    assert len(fit.plot(kind="weights").patches) == min(len(fit.tidy()), 25)


def test_the_list_of_methods_is_complete():
    assert set(NAMES) == {*SELECTORS, *RULES, *SELECTOR_RULE_METHODS, *EMBEDDED_METHODS}
    assert len(NAMES) == 18 + 9 + 9


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gx.method("laso"), "Did you mean 'lasso'"),
        (lambda: gx.method("t+ncm"), "no rule 'ncm'. Did you mean 'nmc'"),
        (lambda: gx.method("t-nmc"), r"Did you mean 't\+nmc'"),
        (lambda: gx.method("t+dlda", metric="cosine"), "has no option 'metric'"),
        (lambda: gx.method("t+knn", metric="mahalanobis"), "no metric 'mahalanobis'"),
        (lambda: gx.method("lasso", n_genes=5), "takes no n_genes"),
        (lambda: gx.method(n_genes=0), "n_genes must be a whole number"),
        (lambda: gx.method(prior=30), "write 0.3"),
        (lambda: gx.method("ktsp", k=4), "odd number"),
        (lambda: gx.method("t+nmc", metric="cosine", prior=0.1), "no place for a prior"),
        (lambda: gx.method(cutoff=0.5), "gx.cutoff"),
        (lambda: gx.cutoff(sensitivity=0.9, prior=0.1), "exactly one"),
        (lambda: gx.method(n_genes=41, positive="case").fit(X, y), "the data have 40 genes"),
        (lambda: gx.method(positive="case").fit(pd.concat({"a": X}, axis=1), y), "2 levels of ids"),
        (lambda: gx.method("all+lda", positive="case").fit(X, y), "at most 28 genes"),
        (
            lambda: gx.develop(X, y, positive="case", method=LogisticRegressionCV()),
            "cannot be locked",
        ),
    ],
)
def test_invalid_arguments_raise_input_error(call, message):
    with pytest.raises(gx.InputError, match=message):
        call()


def test_an_unknown_keyword_raises_type_error():
    with pytest.raises(TypeError, match="postive"):
        gx.method(postive="case")

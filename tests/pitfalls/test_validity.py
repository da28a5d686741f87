"""Samples that must get no call, and cohorts whose scores have shifted."""

import json
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.model_selection import cross_val_score

import gxstats as gx
from gxstats.cli.main import main
from gxstats.io.attributes import get_notes
from gxstats.models.validity import NoCallReason

VERSION_1 = Path(__file__).parents[1] / "stored/v1"
SCORERS = [
    ("t+dlda", {}),
    ("t+nmc", {"metric": "correlation"}),
    ("t+knn", {"k": 5}),
    ("t+naive_bayes", {}),
    ("t+qda", {}),
    ("golub", {}),
]


def simulate_cohort(sample_count, gene_count=200, seed=0):
    """N(8, 1) with alternating classes, and 5 genes raised by 1.5 in class 1."""
    labels = np.arange(sample_count) % 2
    values = np.random.default_rng(seed).normal(8, 1, (sample_count, gene_count))
    values[:, :5] += 1.5 * labels[:, None]
    ids = pd.Index([f"s{seed}_{row}" for row in range(sample_count)], name="sample")
    genes = [f"g{column}" for column in range(gene_count)]
    return pd.DataFrame(values, ids, genes), pd.Series(labels, ids, name="class")


def simulate_counts(sample_count, seed, read_count=2e6):
    logged, labels = simulate_cohort(sample_count, 3000, seed)
    abundance = 2 ** (logged / 2 + np.random.default_rng(99).normal(0, 2, 3000))
    expected = abundance.div(abundance.sum(axis=1), axis=0) * read_count
    counts = np.random.default_rng(seed).poisson(expected)
    return pd.DataFrame(counts, logged.index, logged.columns), labels


X, Y = simulate_cohort(60)
NEW, NEW_Y = simulate_cohort(40, seed=1)


def fit_model(X=X, y=Y, name=None, **options):
    return gx.method(name, **{"n_genes": 10} | options).fit(X, y).lock()


def get_note_codes(table):
    return [note.code for note in get_notes(table)]


def predict_separately(model, table):
    return pd.concat([model.predict(table.iloc[[row]]) for row in range(len(table))])


def run_predict(model, table, directory):
    model.save(directory / "model.json")
    table.T.rename_axis("gene").to_csv(directory / "new.csv")
    paths = [str(directory / name) for name in ("model.json", "new.csv", "calls.csv")]
    return CliRunner().invoke(main, ["predict", *paths[:2], "-o", paths[2]])


def assert_refused(model, table, directory, message):
    with pytest.raises(gx.InputError, match=message):
        model.predict(table)
    result = run_predict(model, table, directory)
    assert result.exit_code == 2
    assert message in " ".join(result.output.split())
    assert not (directory / "calls.csv").exists()


def assert_no_changed_call(model, intact, corrupted):
    expected, calls = model.predict(intact)["call"], model.predict(corrupted)["call"]
    assert (calls.isna() | expected.isna() | (calls == expected)).all()


def load_cohort(shared, name):
    directory = shared / "data" / name
    X = gx.read_expression(directory / "expression.csv.gz")
    return X, gx.read_samples(directory / "samples.csv").loc[X.index, "class"]


@pytest.fixture(scope="module")
def model():
    return fit_model()


@pytest.mark.shared
@pytest.mark.parametrize("preprocess", ["auto", "none"])
@pytest.mark.parametrize("factor", [math.log(2), math.log10(2)], ids=["ln", "log10"])
def test_9_3_another_base_is_refused(shared, preprocess, factor, tmp_path):
    X, y = load_cohort(shared, "breast_vdx_er")
    model = fit_model(X.iloc[:100], y.iloc[:100], positive="ER+", preprocess=preprocess)
    new = X.iloc[100:] * factor
    for count in (9, 50):
        assert_refused(model, new.iloc[:count], tmp_path, "another scale")
    assert predict_separately(model, new.iloc[:5])["score"].isna().all()


@pytest.mark.shared
def test_9_3_ratios_are_refused_by_a_log_ratio_model(shared, tmp_path):
    X, y = load_cohort(shared, "breast_nki70")
    model = gx.method(positive="ER+").fit(X.iloc[8:], y.iloc[8:]).lock()
    assert_refused(model, 2 ** X.iloc[:8], tmp_path, "another scale")
    required = 2 ** X.iloc[:8][model.record.required_genes]
    assert predict_separately(model, required)["score"].isna().all()


@pytest.mark.parametrize("preprocess", ["auto", "none"])
@pytest.mark.parametrize(
    "convert",
    [lambda x: x * math.log(2), lambda x: x * math.log10(2), lambda x: x / math.log(2), np.exp2],
    ids=["ln", "log10", "log2 for ln", "unlogged"],
)
def test_9_3_a_sample_on_another_scale_is_invalid_in_any_batch(preprocess, convert):
    model = fit_model(preprocess=preprocess)
    mixed = pd.concat([convert(NEW.iloc[:6]), NEW.iloc[6:12]])
    predicted = model.predict(mixed)
    assert predicted["no_call_reason"].tolist()[:6] == [NoCallReason.ANOTHER_SCALE] * 6
    assert predicted["call"].notna().tolist() == [False] * 6 + [True] * 6
    alone = predict_separately(model, mixed)
    pd.testing.assert_frame_equal(predicted.astype(str), alone.astype(str))


@pytest.mark.parametrize("shift", [-2, 2])
def test_9_3_a_constant_shift_changes_no_call(model, shift):
    for table in (NEW, NEW[model.record.required_genes]):
        assert model.predict(table + shift)["call"].tolist() == model.predict(NEW)["call"].tolist()


def test_9_3_shifted_log_ratios_are_valid_but_ratios_are_not():
    model, new = fit_model((X - 8) / 2), (NEW - 8) / 2
    assert model.predict(new + 2)["call"].tolist() == model.predict(new)["call"].tolist()
    assert predict_separately(model, 2 ** new.iloc[:5])["score"].isna().all()


def test_9_3_ratios_are_invalid_if_the_model_uses_most_reference_genes():
    model, new = fit_model((X - 8) / 2, n_genes=170), (NEW - 8) / 2
    assert 5 <= len(model.record.required_genes) - len(model.genes) < 30
    assert model.predict(new)["score"].notna().all()
    assert predict_separately(model, 2 ** new.iloc[:10])["score"].isna().all()


def test_9_3_shape_separates_shifted_log_ratios_from_ratios_of_the_same_level():
    def simulate_log_ratios(sample_count, seed):
        """Levels and spreads vary so much that log2(x + 2) is as typical as x."""
        rng = np.random.default_rng(seed)
        values, labels = simulate_cohort(sample_count, seed=seed)
        spreads = np.exp(rng.normal(-0.9, 0.2, (sample_count, 1)))
        return (values - 8) * spreads + rng.normal(0, 0.4, (sample_count, 1)), labels

    model, (new, _) = fit_model(*simulate_log_ratios(60, 0)), simulate_log_ratios(1000, 1)
    for shift in (-2, 2):  # a level of -1, raised by 2, is that of ratios and stays ambiguous
        assert (model.predict(new + shift)["call"] != model.predict(new)["call"]).mean() < 0.01
    mixed = pd.concat([new.iloc[:1], 2 ** new.iloc[1:]])
    assert model.predict(mixed)["score"].isna().mean() > 0.9


@pytest.mark.parametrize(("name", "options"), SCORERS, ids=[name for name, _ in SCORERS])
@pytest.mark.parametrize("value", [0, 999])
def test_9_4_an_impossible_value_never_decides_the_call(name, options, value):
    model = fit_model(name=name, **options)
    assert model.predict(NEW)["score"].notna().all()
    for gene in model.genes[:4]:
        assert_no_changed_call(model, NEW, NEW.assign(**{gene: value}))


@pytest.mark.parametrize("value", [0, 999])
def test_9_4_an_impossible_value_never_decides_a_pair_vote(value):
    model = gx.method("ktsp", k=3).fit(X, Y).lock()
    for gene in model.genes:
        assert_no_changed_call(model, NEW, NEW.assign(**{gene: value}))


@pytest.mark.parametrize("value", [0, 999])
def test_9_4_a_failed_reference_gene_never_decides_the_call(model, value):
    gene = next(gene for gene in model.record.required_genes if gene not in model.genes)
    corrupted = pd.concat([NEW.iloc[:1], NEW.iloc[1:].assign(**{gene: value})])
    assert_no_changed_call(model, NEW, corrupted)


def test_9_4_a_zero_is_a_failure_even_in_a_gene_with_a_wide_range():
    def widen_range(table):
        return table.assign(g0=8 + 2 * (table["g0"] - 8))

    model, new = fit_model(widen_range(X)), widen_range(NEW)
    assert model.predict(new.assign(g0=0))["call"].isna().any()
    assert_no_changed_call(model, new, new.assign(g0=0))


def test_9_4_the_command_line_writes_the_reason(model, tmp_path):
    corrupted = NEW.copy()
    corrupted.loc["s1_0", model.genes[0]] = 999
    result = run_predict(model, corrupted, tmp_path)
    written = pd.read_csv(tmp_path / "calls.csv", index_col="sample")
    assert written.columns.tolist() == [
        "score",
        "call",
        "no_call_reason",
        "probability",
        "prevalence",
    ]
    assert written["no_call_reason"].dropna().to_dict() == {"s1_0": NoCallReason.OUT_OF_RANGE}
    assert written["call"].isna().tolist() == [True] + [False] * 39
    assert "s1_0" in result.output
    [note] = get_notes(model.predict(corrupted))
    assert "s1_0" not in note.redact().message


def test_9_4_good_samples_are_valid(model):
    assert model.predict(simulate_cohort(2000, seed=2)[0])["score"].isna().mean() < 0.002
    assert cross_val_score(gx.method(), X, Y, cv=5, error_score="raise").mean() > 0.8


@pytest.mark.parametrize(("name", "options"), SCORERS, ids=[name for name, _ in SCORERS])
def test_9_5_a_mostly_unmeasured_score_is_invalid(name, options):
    model = fit_model(name=name, **options)
    predicted = model.predict(NEW.assign(**dict.fromkeys(model.genes[1:], np.nan)))
    assert predicted[["score", "call"]].isna().all(axis=None)
    assert set(predicted["no_call_reason"]) == {NoCallReason.TOO_FEW_VALUES}
    assert model.predict(NEW.assign(**{model.genes[-1]: np.nan}))["score"].notna().all()


def test_9_5_a_pair_needs_both_of_its_genes():
    model = gx.method("tsp").fit(X, Y).lock()
    assert model.predict(NEW.assign(**{model.genes[0]: np.nan}))["call"].isna().all()
    signature = gx.signature(pairs=[("g0", "g9")], positive=1, negative=0)
    assert signature.predict(NEW.assign(g0=np.nan))["no_call_reason"].notna().all()


@pytest.mark.parametrize(
    "options",
    [{}, {"preprocess": ["expressed", "cpm"]}, {"name": "ktsp", "n_genes": "auto"}],
    ids=["reference genes", "cpm", "pairs"],
)
def test_9_6_a_zero_filled_panel_or_a_shallow_library_changes_no_call(options):
    model, (new, _) = fit_model(*simulate_counts(60, 0), **options), simulate_counts(30, 1)
    is_in_panel = new.columns.isin([*model.genes, *new.columns[-590:]])
    rng = np.random.default_rng(0)
    for corrupted in (new * is_in_panel, new * 0 + rng.binomial(new, 5000 / 2e6), new * 0):
        assert_no_changed_call(model, new, pd.concat([new.iloc[:1], corrupted.iloc[1:]]))
    assert model.predict(new * 0 + rng.binomial(new, 0.5))["score"].notna().all()


def test_9_6_a_negative_count_invalidates_only_its_sample():
    model = fit_model(*simulate_counts(60, 0), preprocess=["cpm"])
    new, _ = simulate_counts(3, 1)
    new.iloc[0, 7] = -1
    assert model.predict(new)["score"].isna().tolist() == [True, False, False]


@pytest.mark.parametrize("function", ["predict", "decision_function", "predict_proba"])
def test_9_7_the_estimator_names_invalid_rows(function):
    incomplete = X.mask(np.random.default_rng(0).random(X.shape) < 0.02)
    estimator, new = gx.method("t+dlda", n_genes=10).fit(incomplete, Y), NEW.copy()
    new.loc["s1_3"], new.loc["s1_5"] = np.nan, 2 ** new.loc["s1_5"]
    new.loc["s1_7", estimator.genes_[1:]] = np.nan
    with pytest.raises(gx.InputError, match=r"3 invalid .*'s1_3'.*another scale.*'s1_5'.*'s1_7'"):
        getattr(estimator, function)(new)
    with pytest.raises(gx.InputError, match=r"genes: 3; .*: 5; .*: 7\)"):
        getattr(estimator, function)(new.to_numpy())
    reasons = estimator.lock().predict(new)["no_call_reason"]
    assert reasons.dropna().index.tolist() == ["s1_3", "s1_5", "s1_7"]


@pytest.mark.shared
def test_9_8_calls_hold_or_the_shift_is_reported(shared):
    X, y = load_cohort(shared, "breast_vdx_er")
    new, options = X.iloc[100:], {"positive": "ER+", "n_genes": "auto"}
    model = fit_model(X.iloc[:100], y.iloc[:100], **options)
    assert model.predict(new - 1.5)["call"].tolist() == model.predict(new)["call"].tolist()
    model = fit_model(X.iloc[:100], y.iloc[:100], preprocess="none", **options)
    assert "shifted_scores" in get_note_codes(model.predict(new - 1.5))
    assert "shifted_scores" not in get_note_codes(model.predict(new))


def test_9_8_a_shift_reaches_the_console_and_the_validation(tmp_path):
    model = fit_model(preprocess="none")
    assert "scores are shifted" in " ".join(run_predict(model, NEW - 1.5, tmp_path).output.split())
    validation = gx.validate(NEW_Y, model=model, expression=NEW - 1.5)
    assert "shifted_scores" in [note.code for note in validation.notes]


def test_9_8_a_cohort_of_one_class_is_not_shifted(model):
    new, labels = simulate_cohort(400, seed=3)
    for label in (0, 1):
        assert "shifted_scores" not in get_note_codes(model.predict(new[labels == label]))


def test_9_9_a_second_row_of_a_model_gene_is_refused(model, tmp_path):
    repeated = pd.concat([NEW, 0 * NEW[[model.genes[0]]]], axis=1)
    assert_refused(model, repeated, tmp_path, "2 times")
    merged = gx.read_expression(tmp_path / "new.csv")
    with pytest.raises(gx.InputError, match="2 times"):
        model.predict(merged)
    with pytest.raises(gx.InputError, match="2 times"):
        gx.validate(NEW_Y, model=model, expression=merged)


def test_9_9_a_gene_that_was_also_repeated_in_training_is_accepted(tmp_path):
    def read_with_repeat(table):
        pd.concat([table, table[["g0"]]], axis=1).T.rename_axis("gene").to_csv(tmp_path / "x.csv")
        return gx.read_expression(tmp_path / "x.csv")

    model = fit_model(read_with_repeat(X))
    assert "g0" in model.genes
    assert model.predict(read_with_repeat(NEW))["call"].notna().all()


@pytest.mark.parametrize("name", ["linear", "centroids", "neighbours", "quadratic", "counts_auto"])
def test_a_version_1_model_is_checked_and_saved_unchanged(name, tmp_path):
    path = VERSION_1 / "models" / f"{name}.json"
    model, is_counts = gx.load_model(path), "counts" in name
    intact = gx.read_expression(VERSION_1 / ("counts.csv" if is_counts else "logged.csv")).iloc[:9]
    rescaled = np.log2(intact + 1) if is_counts else 2**intact
    assert predict_separately(model, rescaled)["score"].isna().all()
    if not is_counts:
        failed = intact.iloc[1:].assign(**{model.genes[0]: 999})
        assert_no_changed_call(model, intact, pd.concat([intact.iloc[:1], failed]))
    saved = model.save(tmp_path / "model.json")
    assert json.loads(saved.read_text("utf-8")) == json.loads(path.read_text("utf-8"))
    relocked = gx.load_model(model.relock(0.25).save(tmp_path / "relocked.json"))
    assert relocked.predict(intact)["score"].equals(model.predict(intact)["score"])


def test_save_replaces_only_the_same_model(model, tmp_path):
    path = model.save(tmp_path / "model.json")
    path.write_text(json.dumps(json.loads(path.read_text())))
    model.save(path)
    (tmp_path / "notes.json").write_text("notes")
    for other, target in [(model.relock(1), path), (model, tmp_path / "notes.json")]:
        before = target.read_bytes()
        with pytest.raises(gx.InputError, match="overwrite=True"):
            other.save(target)
        assert target.read_bytes() == before
        assert gx.load_model(other.save(target, overwrite=True)).hash == other.hash

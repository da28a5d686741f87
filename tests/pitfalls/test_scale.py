"""Whatever the scale, and whatever is guessed about it, depth never reaches the classifier."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import gxstats as gx
from gxstats.cli.main import main
from gxstats.preprocessing.counts import Cpm

QUICK = "--scheme kfold:k=5,repeats=2 --permutations 0 --no-learning-curve"
DEVELOP = f"develop expression.csv samples.csv --outcome class --positive case -o out {QUICK}"


def simulate_counts(
    sample_count, depth_ratio=1, *, gene_count=2000, log_mean=2.5, fold_change=1, is_poisson=False
):
    """Negative binomial counts; at ``log_mean`` 2.5, a third of the genes average under 5 reads."""
    rng = np.random.default_rng(0)
    is_case = np.arange(sample_count) % 2 == 1
    means = np.exp(rng.normal(log_mean, 2, gene_count)) * np.ones((sample_count, 1))
    if fold_change != 1:
        means[:, :10] = 200 * np.where(is_case, fold_change, 1)[:, None]
    depths = np.where(is_case, depth_ratio, 1) * rng.lognormal(0, 0.15, sample_count)
    variation = 1 if is_poisson else rng.gamma(10, 0.1, means.shape)
    counts = rng.poisson(means * depths[:, None] * variation)
    X = pd.DataFrame(counts.astype(float)).rename(index="s{}".format, columns="g{:04}".format)
    return X, pd.Series(np.where(is_case, "case", "control"), X.index, name="class")


def add_fractions(counts, share):
    rng = np.random.default_rng(1)
    factors = rng.uniform(0.9, 1.1, counts.shape)
    return counts * np.where(rng.random(counts.shape) < share, factors, 1)


def add_background_noise(counts):
    return 10 * counts + np.random.default_rng(1).normal(0, 30, counts.shape)


def convert_to_cpm(counts):
    return 1e6 * counts.div(counts.sum(axis=1), axis=0)


def convert_to_ct(counts):
    return np.round(40 - np.log2(counts + 1))


def fit_model(X, y, name=None, **options):
    return gx.method(name, positive="case", **options).fit(X, y).lock()


def compute_held_out_auc(X, y, name=None):
    """Train on 60 samples and test on the rest, whether or not the model finds them valid."""
    record = fit_model(X[:60], y[:60], name).record
    raw = X[60:][record.required_genes].to_numpy()
    scores = record.rule.score(record.preprocessing.apply(raw, record.gene_positions))
    differences = scores[y[60:] == "case", None] - scores[y[60:] == "control"]
    return (differences > 0).mean() + (differences == 0).mean() / 2


def run_command(command, exit_code=0):
    result = CliRunner().invoke(main, command.split(), catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result.output


def read_resampled_auc():
    return pd.read_csv("out/tables/performance.csv", index_col="term").loc["auc", "estimate"]


@pytest.fixture(autouse=True)
def _use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_9_1_salmon_files_without_signal_give_chance(tmp_path):
    counts, y = simulate_counts(60, 2, gene_count=500)
    counts = add_fractions(counts, 0.4)
    (tmp_path / "quant").mkdir()
    for sample, reads in counts.iterrows():
        columns = {"Length": 1000, "EffectiveLength": 900.0, "TPM": reads / reads.sum() * 1e6}
        table = pd.DataFrame(columns | {"NumReads": reads}).rename_axis("Name")
        table.to_csv(f"quant/{sample}.sf", sep="\t")
    y.rename_axis("sample").to_csv("samples.csv")
    run_command(DEVELOP.replace("expression.csv", "quant"))
    assert read_resampled_auc() == pytest.approx(0.5, abs=0.17)  # 2 SE of cross-validation
    assert "for counts" in gx.load_model("out/model.json").record.preprocessing_description

    bare = gx.resample(None, counts, y, positive="case", scheme=gx.kfold(5, repeats=2))
    assert bare["auc"].estimate == pytest.approx(0.5, abs=0.17)


CONVERSIONS = {
    "whole counts": lambda counts: counts,
    "34% fractional": lambda counts: add_fractions(counts, 0.34),
    "93% fractional": lambda counts: add_fractions(counts, 0.93),
    "CPM": convert_to_cpm,
    "intensities with negatives": add_background_noise,
    "log2(count + 1)": lambda counts: np.log2(counts + 1),
    "voom": lambda counts: np.log2(1e6 * (counts + 0.5).div(counts.sum(axis=1) + 1, axis=0)),
    "edgeR log-CPM": lambda counts: np.log2(convert_to_cpm(counts) + 0.1),
    "log10(count + 1)": lambda counts: np.log10(counts + 1),
    "log2(CPM + 1)": lambda counts: np.log2(convert_to_cpm(counts) + 1),
}


@pytest.mark.parametrize("depth_ratio", [2, 5])
@pytest.mark.parametrize("conversion", CONVERSIONS)
def test_9_1_noise_with_deeper_cases_gives_chance(conversion, depth_ratio):
    counts, y = simulate_counts(460, depth_ratio)
    assert compute_held_out_auc(CONVERSIONS[conversion](counts), y) == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("name", ["t+dlda", "tsp", "ktsp", "wilcoxon+nmc", "lasso"])
def test_9_1_low_counts_leak_no_depth_to_other_methods(name):
    counts, y = simulate_counts(460, 5, gene_count=1000, log_mean=0.5)
    assert compute_held_out_auc(counts, y, name) == pytest.approx(0.5, abs=0.1)


NONLINEAR_METHODS = ["t+naive_bayes", "all+naive_bayes", "t+qda", "t+knn", "golub", "ktsp"]


@pytest.mark.parametrize("depth_ratio", [2, 5])
@pytest.mark.parametrize("name", NONLINEAR_METHODS)
def test_9_1_counting_noise_leaks_no_depth_to_nonlinear_rules(name, depth_ratio):
    counts, y = simulate_counts(460, depth_ratio, gene_count=600, log_mean=2)
    assert compute_held_out_auc(counts, y, name) == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("conversion", [name for name in CONVERSIONS if "log10" not in name])
def test_9_1_counting_noise_leaks_no_depth_on_any_scale(conversion):
    counts, y = simulate_counts(460, 5, gene_count=600)
    auc = compute_held_out_auc(CONVERSIONS[conversion](counts), y, "all+naive_bayes")
    assert auc == pytest.approx(0.5, abs=0.1)


def test_9_1_refusal_of_logged_counts_states_the_assumed_base():
    counts, y = simulate_counts(60, 5, gene_count=600)
    with pytest.raises(gx.InputError, match="if the values are log2; else give the counts"):
        fit_model(np.log10(counts + 1), y, "all+naive_bayes")


@pytest.mark.parametrize("name", ["t+dlda", "t+naive_bayes", "t+knn"])
@pytest.mark.parametrize("conversion", ["CPM", "log2(CPM + 1)"])
def test_9_1_cpm_of_few_genes_leaks_no_depth(conversion, name):
    counts, y = simulate_counts(460, 5, gene_count=30, log_mean=3.5)
    auc = compute_held_out_auc(CONVERSIONS[conversion](counts), y, name)
    assert auc == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("name", [*NONLINEAR_METHODS, "tsp"])
def test_9_1_nonlinear_rules_are_refused_if_all_variance_is_counting_noise(name):
    counts, y = simulate_counts(60, 2, gene_count=300, is_poisson=True)
    log_totals = np.log(counts.sum(axis=1)).groupby(y).mean()
    ratio = np.exp(log_totals["case"] - log_totals["control"])
    with pytest.raises(gx.InputError, match="positive class was sequenced") as error:
        fit_model(counts, y, name)
    assert float(str(error.value).split()[5]) == pytest.approx(ratio, abs=0.1)
    counts.T.to_csv("expression.csv")
    y.rename_axis("sample").to_csv("samples.csv")
    assert "times as deep" in run_command(f"{DEVELOP} --method {name}", exit_code=2)


def test_9_1_chance_differences_in_depth_refuse_no_permutation():
    counts, y = simulate_counts(40, 5, gene_count=100, is_poisson=True)
    rng = np.random.default_rng(0)
    for _ in range(60):
        gx.method("t+naive_bayes", n_genes=5).fit(counts, rng.permutation(y == "case"))
    with pytest.raises(gx.InputError, match="times as deep"):
        gx.method("t+naive_bayes", n_genes=5).fit(counts, y == "case")


@pytest.mark.parametrize("is_poisson", [False, True])
@pytest.mark.parametrize("name", NONLINEAR_METHODS)
def test_9_1_real_signal_survives_the_depth_filter(name, is_poisson):
    counts, y = simulate_counts(160, 5, gene_count=600, fold_change=2, is_poisson=is_poisson)
    assert compute_held_out_auc(counts, y, name) > 0.95


@pytest.mark.parametrize("conversion", ["log2(count + 1)", "voom"])
def test_9_1_tied_zeros_of_logged_counts_leak_no_depth_to_a_pair_vote(conversion):
    counts, y = simulate_counts(460, 5, gene_count=1000, log_mean=0.5)
    auc = compute_held_out_auc(CONVERSIONS[conversion](counts), y, "ktsp")
    assert auc == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize(
    ("gene_count", "conversion"),
    [(3, "whole counts"), (12, "93% fractional"), (12, "log2(count + 1)"), (70, "whole counts")],
)
def test_9_1_few_genes_are_their_own_reference(gene_count, conversion):
    counts, y = simulate_counts(460, 5, gene_count=gene_count, log_mean=6)
    assert compute_held_out_auc(CONVERSIONS[conversion](counts), y) == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("name", [None, "t+naive_bayes", "ktsp"])
@pytest.mark.parametrize("conversion", ["whole counts", "93% fractional", "CPM"])
def test_9_1_half_the_depth_gives_the_same_scores(conversion, name):
    counts, y = simulate_counts(100, 2)
    X = CONVERSIONS[conversion](counts)
    model = fit_model(X[:60], y[:60], name)
    full, half = model.predict(X[60:]), model.predict(X[60:] / 2)
    assert full["call"].notna().mean() > 0.9
    assert half["score"].to_numpy() == pytest.approx(full["score"].to_numpy(), nan_ok=True)
    assert half["call"].equals(full["call"])


@pytest.mark.parametrize("shift", [-2, 2])
@pytest.mark.parametrize("offset", [1, 100], ids=["with zeros", "without a floor"])
def test_9_1_a_shift_of_every_log_value_changes_no_call(offset, shift):
    counts, y = simulate_counts(100, 2, fold_change=2)
    X = np.log2(add_fractions(counts + offset - 1, offset > 1) + 1)
    model = fit_model(X[:60], y[:60])
    original, shifted = model.predict(X[60:]), model.predict(X[60:] + shift)
    assert (original["call"] == y[60:]).mean() > 0.9
    assert shifted["score"].to_numpy() == pytest.approx(original["score"].to_numpy(), nan_ok=True)
    assert shifted["call"].equals(original["call"])


def test_9_2_whole_ct_values_get_no_logarithm_and_no_library_size():
    counts, y = simulate_counts(40, gene_count=30, log_mean=8, fold_change=8)
    ct = convert_to_ct(counts)
    ct.T.to_csv("expression.csv")
    y.rename_axis("sample").to_csv("samples.csv")
    run_command(DEVELOP)
    for model in (fit_model(ct, y), gx.load_model("out/model.json")):
        record = model.record
        assert "for Ct values" in record.preprocessing_description
        assert "log" not in record.preprocessing_description
        panel = dict(model.describe())["Reference genes"].split(", ")
        delta_ct = ct[record.genes].sub(ct[panel].mean(axis=1), axis=0).to_numpy()
        raw = ct[record.required_genes].to_numpy()
        assert record.preprocessing.apply(raw, record.gene_positions) == pytest.approx(delta_ct)


@pytest.mark.parametrize(("shifted_count", "is_noted"), [(12, True), (2, False)])
def test_9_2_a_small_panel_says_when_its_reference_genes_follow_the_class(shifted_count, is_noted):
    y = np.arange(60) % 2
    values = np.random.default_rng(0).normal(8, 1, (60, 12))
    values[:, :shifted_count] += 2 * y[:, None]
    for matrix in (values, 35 - values):
        codes = [note.code for note in gx.method().fit(matrix, y).notes_]
        assert ("reference_genes_differ" in codes) == is_noted
    assert not gx.method(preprocess=["impute"]).fit(values, y).notes_


def test_9_2_non_detects_at_the_last_cycle_do_not_measure_the_input_amount():
    counts, y = simulate_counts(460, 5, gene_count=60, log_mean=8)
    ct = 40 - np.log2(counts + 1)
    ct.iloc[:, :20] = 40.0
    assert compute_held_out_auc(ct, y) == pytest.approx(0.5, abs=0.1)


def test_9_6_a_count_model_is_right_on_a_targeted_panel_or_makes_no_call():
    counts, y = simulate_counts(100, gene_count=5000, fold_change=3)
    model, new = fit_model(counts[:60], y[:60], n_genes=10), counts[60:]
    required = model.record.required_genes
    assert len(required) <= 60
    others = counts.columns.difference(required)

    def predict_targeted(genes):
        return model.predict(new * new.columns.isin(genes))

    targeted = predict_targeted([*required, *others[: 600 - len(required)]])
    assert targeted["call"].tolist() == y[60:].tolist()
    assert targeted["score"].equals(model.predict(new)["score"])

    is_complete = np.arange(len(new)) >= 5
    lacks_references = new * new.columns.isin([*model.genes, *others[:590]])
    lacks_references[is_complete] = new[is_complete]
    assert (model.predict(lacks_references)["call"].notna() == is_complete).all()


def test_13_6_tmm_on_sparse_counts_equals_edger():
    gene, sample = np.arange(1, 401), np.arange(1, 7)[:, None]
    reads = (gene * 37 + sample**2 * 11) % 53 * (1 + 6 * (gene % 7 == sample)) * (1 + sample % 3)
    counts = np.where((gene <= 30) | ((gene + sample) % 12 == 0), 1.0 + reads, 0)
    counts = np.hstack([counts, np.eye(6).repeat(30, axis=1)])
    # 84% zeros, and every upper quartile is 0. edgeR 3.40.2: calcNormFactors(t(counts))
    expected = [
        1.019426876904,
        0.912221932617,
        0.919273304696,
        0.852153154177,
        1.476023785347,
        0.930010282652,
    ]
    assert Cpm(tmm=True, reference="sample").fit(counts).compute_normalization_factors(
        counts
    ) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("declared_scale", "convert", "expected"),
    [
        ("counts", lambda counts: add_fractions(counts, 0.9), "counts"),
        ("unlogged", lambda counts: counts, "unlogged values"),
        ("logged", lambda counts: np.round(np.log2(counts + 1)), "logged values"),
        ("ct", lambda counts: 24 - np.log2(counts + 1), "Ct values"),
        # pandas keeps attrs through arithmetic, so these declarations are stale.
        ("counts", lambda counts: np.log2(counts + 1), "logged values"),
        ("counts", lambda counts: (counts - counts.mean()) / 1e4, "logged values"),
        ("logged", lambda counts: counts + 0.5, "unlogged values"),
        ("ct", lambda counts: np.log2(counts + 1) - 5, "logged values"),
    ],
)
def test_a_declared_scale_is_used_unless_the_values_contradict_it(
    declared_scale, convert, expected
):
    counts, y = simulate_counts(30, gene_count=100)
    counts.attrs["scale"] = declared_scale
    X, y = convert(counts), y[:1:-1]  # alignment must keep the declaration too
    options = {"permutations": 0, "learning_curve": False, "scheme": gx.kfold(2, repeats=1)}
    for model in (fit_model(X, y), gx.develop(X, y, positive="case", **options).model):
        assert f"automatically for {expected}:" in model.record.preprocessing_description


def test_named_reference_genes_take_precedence_in_python_and_on_the_command_line():
    counts, y = simulate_counts(30, 2, gene_count=100, log_mean=6)
    counts.T.to_csv("expression.csv")
    y.rename_axis("sample").to_csv("samples.csv")
    run_command(f"{DEVELOP} --preprocess reference_genes:genes=g0050+g0007")
    step = gx.step("reference_genes", genes=["g0050", "g0007"])
    for model in (fit_model(counts, y, preprocess=[step]), gx.load_model("out/model.json")):
        assert set(model.record.required_genes) == {*model.genes, "g0007", "g0050"}
        assert [each.step for each in model.record.preprocessing.steps] == ["reference_genes"]

    message = "lack 1 reference gene: 'ACTB'"
    with pytest.raises(gx.InputError, match=message):
        fit_model(counts, y, preprocess=[gx.step("reference_genes", genes=["ACTB", "g0007"])])
    command = f"{DEVELOP.replace('-o out', '-o other')} --preprocess reference_genes:genes=ACTB"
    assert message in run_command(command, exit_code=2)

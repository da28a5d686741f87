"""Replicates, patient columns, and outcomes or clinical columns among the genes."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.model_selection import KFold, LeaveOneGroupOut

import gxstats as gx
from gxstats.cli.main import main
from gxstats.commands.develop import develop_files
from gxstats.resampling.cohort import build_cohort

METHOD = gx.method("t+nmc", n_genes=20)
SCHEME = gx.kfold(5, repeats=1)
FAST_OPTIONS = {"method": METHOD, "scheme": SCHEME, "permutations": 0, "learning_curve": False}
FAST_CLI_OPTIONS = "--method t+nmc:n_genes=20 --scheme kfold:k=5,repeats=1 --permutations 0"
ANALYSES = {
    "develop": lambda X, y, **options: gx.develop(X, y, **FAST_OPTIONS, **options),
    "resample": lambda X, y, **options: gx.resample(METHOD, X, y, scheme=SCHEME, **options),
    "compare_methods": lambda X, y, **options: gx.compare_methods(
        [METHOD, gx.method("t+dlda", n_genes=5)], X, y, scheme=SCHEME, **options
    ),
    "permutation_test": lambda X, y, **options: gx.permutation_test(
        METHOD, X, y, n_permutations=9, scheme=SCHEME, **options
    ),
    "learning_curve": lambda X, y, **options: gx.learning_curve(
        METHOD, X, y, sizes=4, subsamples=10, **options
    ),
}


def simulate_noise(sample_count=60, gene_count=50, seed=0):
    values = np.random.default_rng(seed).normal(8, 1, (sample_count, gene_count))
    ids = pd.Index([f"S{i}" for i in range(sample_count)], name="sample")
    X = pd.DataFrame(values, ids, [f"g{j}" for j in range(gene_count)])
    return X, pd.Series(np.arange(sample_count) // 2 % 2, ids, name="class")


def simulate_replicates(noise_sd, seed=0):
    """30 noise profiles, each on two adjacent rows."""
    X, y = simulate_noise(gene_count=300, seed=seed)
    noise = np.random.default_rng(seed + 100).normal(0, noise_sd, X.shape)
    return X.iloc[np.arange(60) // 2 * 2].set_axis(X.index) + noise, y


def simulate_counts(sample_count=40, gene_count=200):
    X, y = simulate_noise(sample_count, gene_count)
    rng = np.random.default_rng(1)
    means = 2 ** (X - 8 + rng.uniform(-3, 9, gene_count))
    return pd.DataFrame(rng.poisson(means), X.index, X.columns), y


def run_develop(directory, X, samples, options=""):
    """``samples=None`` passes the matrix as the sample table too."""
    X.to_csv(directory / "matrix.csv")
    table = directory / ("matrix.csv" if samples is None else "samples.csv")
    if samples is not None:
        samples.to_csv(table)
    arguments = ["develop", str(directory / "matrix.csv"), str(table), "-o", str(directory / "out")]
    options = f"--outcome class --no-learning-curve {FAST_CLI_OPTIONS} {options}"
    result = CliRunner().invoke(main, arguments + options.split())
    return result.exit_code, " ".join(result.output.split())


def get_note_codes(result):
    return [note.code for note in result.notes]


@pytest.mark.parametrize("noise_sd", [0, 0.2])
def test_10_1_replicates_stay_in_one_fold(noise_sd):
    aucs = [
        [
            gx.resample(METHOD, X, y, scheme=SCHEME, patient=patient)["auc"].estimate
            for patient in (None, False)
        ]
        for X, y in (simulate_replicates(noise_sd, seed) for seed in range(8))
    ]
    grouped, ungrouped = np.mean(aucs, axis=0)
    assert grouped == pytest.approx(0.5, abs=0.12)
    assert ungrouped > 0.85


@pytest.mark.parametrize("analysis", ANALYSES)
def test_10_1_every_analysis_gives_the_result_of_declared_patients(analysis):
    X, y = simulate_replicates(0.1)
    inferred = ANALYSES[analysis](X, y)
    declared = ANALYSES[analysis](X, y, patient=np.arange(60) // 2)
    pd.testing.assert_frame_equal(inferred.tidy(), declared.tidy())
    assert "patients_inferred" in get_note_codes(inferred)
    assert "patients_inferred" not in get_note_codes(declared)


def test_10_1_inner_folds_get_the_inferred_patients():
    X, y = simulate_replicates(0.1)
    inferred, declared = (
        gx.develop(X, y, **FAST_OPTIONS | {"method": "t+nmc"}, patient=patient)
        for patient in (None, np.arange(60) // 2)
    )
    pd.testing.assert_frame_equal(inferred.resampling.folds(), declared.resampling.folds())
    assert inferred.model.genes == declared.model.genes


def test_10_1_command_line_groups_replicates_unless_no_patient(tmp_path):
    X, y = simulate_replicates(0.1)
    for options in ("", "--no-patient"):
        (directory := tmp_path / f"run{options}").mkdir()
        exit_code, output = run_develop(directory, X, y, options)
        assert (exit_code, "60 samples from 30 patients" in output) == (0, not options)
    assert gx.verify(tmp_path / "run--no-patient" / "out").problems == ()


def test_10_1_replicates_under_different_declared_patients_are_grouped(tmp_path):
    X, y = simulate_replicates(0)
    assert build_cohort(X, y, patient=np.arange(60)).metadata.n_patients == 30
    files = {"expression": tmp_path / "matrix.csv", "samples": tmp_path / "samples.csv"}
    X.to_csv(files["expression"])
    y.to_frame().assign(person=np.arange(60)).to_csv(files["samples"])
    options = {"methods": ["t+nmc:n_genes=5"], "permutations": 0, "no_learning_curve": True}
    exact = develop_files(files, outcome="class", patient="person", no_patient=True, **options)
    assert exact.cohort.metadata.n_patients == 60


def test_10_1_replicates_with_conflicting_labels_are_held_out_together():
    X, _ = simulate_replicates(0)
    y = pd.Series(np.arange(60) % 2, X.index)
    result = gx.resample(METHOD, X, y, scheme=SCHEME)
    # Each profile is once in each class, so any model calls exactly one of the two correctly.
    assert result["balanced_error"].estimate == pytest.approx(0.5)
    assert result["auc"].estimate == pytest.approx(0.5)
    assert "replicate_labels_conflict" in get_note_codes(result)


def test_10_1_split_error_explains_the_inferred_patients():
    X, y = simulate_replicates(0)
    with pytest.raises(gx.InputError, match=r"both sides.*near-identical.*patient=False"):
        gx.resample(METHOD, X, y, scheme=KFold(5, shuffle=True))


def test_10_1_splitter_groups_remain_the_sites():
    X, y = simulate_replicates(0)
    result = gx.resample(METHOD, X, y, site=np.arange(60) // 20, scheme=LeaveOneGroupOut())
    assert len(result.folds()) == 3


@pytest.mark.parametrize(
    "column", ["patient", "donor", "MRN", "bcr_patient_barcode", "cases.submitter_id", "record_id"]
)
def test_10_2_develop_groups_by_a_patient_column(column):
    X, y = simulate_noise()
    table = pd.DataFrame({column: np.arange(60) // 2 + 1000}, X.index).iloc[::-1]
    study = gx.develop(X, y, characteristics=table, **FAST_OPTIONS)
    assert study.cohort.patients.tolist() == (np.arange(60) // 2).tolist()
    assert repr(column) in study.notes[0].message
    assert study.characteristics.shape[1] == 0
    assert build_cohort(X, y, table=table, patient=False).patients is None


def test_10_2_tcga_barcodes_group_samples():
    X, y = simulate_noise()
    ids = [f"TCGA-ZZ-{1000 + i // 2}-01{'AB'[i % 2]}" for i in range(60)]
    result = gx.resample(METHOD, X.set_axis(ids), y.set_axis(ids), scheme=SCHEME)
    assert result.metadata.patients.tolist() == (np.arange(60) // 2).tolist()


def test_10_2_python_and_command_line_agree_on_a_patient_column(tmp_path):
    X, y = simulate_noise()
    samples = y.to_frame().assign(donor=[f"Jane Doe {i // 2}" for i in range(60)])
    exit_code, output = run_develop(tmp_path, X, samples)
    assert (exit_code, "60 samples from 30 patients" in output) == (0, True)
    outcome = gx.read_samples(tmp_path / "samples.csv")["class"]
    study = gx.develop(gx.read_expression(tmp_path / "matrix.csv"), outcome, **FAST_OPTIONS)
    assert study.model.hash == gx.load_model(tmp_path / "out" / "model.json").hash
    assert study.cohort.metadata.n_patients == 30
    assert list(study.cohort.patient_ids) == samples["donor"].tolist()


def test_12_2_notes_on_patients_are_redactable():
    X, y = simulate_replicates(0)
    X, y = X.add_prefix("Smith", axis=0), y.add_prefix("Smith", axis=0)
    y.iloc[0] = 1
    X.iloc[-1] = np.nan
    patients = pd.Series(["Smith", "SMITH", *map(str, range(58))], X.index).iloc[::-1]
    table = pd.DataFrame({"patient": ["Smith 1", "Smith 2", "Smith 3"] * 20}, X.index)
    notes = [
        *build_cohort(X, y).notes,
        *build_cohort(X, y, patient=patients).notes,
        *gx.develop(X, y, characteristics=table, patient=False, **FAST_OPTIONS).notes,
    ]
    assert {note.code for note in notes if "Smith" in note.message} == {
        *("patients_inferred", "replicate_labels_conflict", "labels_merged"),
        *("samples_left_out", "ids_repeated"),
    }
    assert not any("smith" in note.redact().message.lower() for note in notes)


ENCODINGS = {
    "zero_one": lambda y: y,
    "reversed": lambda y: 2 - y,
    "boolean": lambda y: y == 1,
    "fractional": lambda y: 7.25 + 0.3 * y,
    "text": lambda y: y.map({0: "no", 1: "yes"}),
    "partly_missing": lambda y: y.where(np.arange(len(y)) % 7 > 0),
    "several_codes": lambda y: 2 * y + np.arange(len(y)) % 2,
    "one_mismatch": lambda y: y.mask(np.arange(len(y)) == 0, 1),
}


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("column", ["relapse", "ABC1"])
def test_10_3_outcome_column_is_refused(column, encoding):
    X, y = simulate_noise()
    with pytest.raises(gx.InputError, match=column):
        gx.develop(X.assign(**{column: ENCODINGS[encoding](y)}), y, **FAST_OPTIONS)


@pytest.mark.parametrize("analysis", ANALYSES)
def test_10_3_every_analysis_refuses_the_outcome_among_counts(analysis):
    X, y = simulate_counts()
    with pytest.raises(gx.InputError, match="holds the outcome: 'ABC1'"):
        ANALYSES[analysis](X.assign(ABC1=y), y, genes=["*", "ABC1"])


@pytest.mark.parametrize("column", ["ABC1", "age"])
def test_10_3_fit_and_training_size_refuse_what_is_not_a_gene(column):
    X, y = simulate_counts()
    table = X.assign(**{column: y if column == "ABC1" else np.arange(40) + 30})
    with pytest.raises(gx.InputError, match=f"'{column}'"):
        gx.method().fit(table, y)
    with pytest.raises(gx.InputError, match=f"'{column}'"):
        gx.size_training(table, y, tolerance=0.1)

    expected = gx.method().fit(X, y).decision_function(X)
    fit = gx.method().fit(table, y, genes=X.columns)
    np.testing.assert_array_equal(fit.decision_function(table.to_numpy()), expected)
    size = gx.size_training(table, y, tolerance=0.1, genes=X.columns)
    expected_size = gx.size_training(X, y, tolerance=0.1)
    assert size["pilot_effect"].estimate == expected_size["pilot_effect"].estimate


def test_10_3_fit_selects_the_genes_of_an_array_by_column_index():
    X, y = simulate_noise()
    values = np.column_stack([y, X.to_numpy()])
    with pytest.raises(gx.InputError, match="genes="):
        gx.method().fit(values, y.to_numpy())
    fit = gx.method(n_genes=5).fit(values, y.to_numpy(), genes=range(1, values.shape[1]))
    expected = gx.method(n_genes=5).fit(X, y).decision_function(X)
    assert fit.decision_function(values) == pytest.approx(expected)


def test_10_4_training_size_command_needs_the_genes_of_a_flat_table(tmp_path):
    create_flat_table().to_csv(path := tmp_path / "table.csv")
    arguments = ["size", "training", str(path), str(path), "--outcome=class", "--tolerance=0.1"]
    result = CliRunner().invoke(main, arguments)
    assert (result.exit_code, "'rfs_months'" in result.output) == (2, True)
    result = CliRunner().invoke(main, [*arguments, "--genes", "g0:g49"])
    assert (result.exit_code, "no signal" in result.output) == (0, True)


def test_10_3_command_line_refuses_the_outcome(tmp_path):
    X, y = simulate_counts()
    exit_code, output = run_develop(tmp_path, X.assign(ABC1=y), y)
    assert (exit_code, "holds the outcome: 'ABC1'" in output) == (2, True)


def test_10_3_recoded_multiclass_outcome_is_refused():
    X, _ = simulate_counts()
    y = pd.Series(list("abcd") * 10, X.index)
    with pytest.raises(gx.InputError, match="holds the outcome"):
        build_cohort(X.assign(ABC1=[5, 9, 1, 7] * 10), y, positive="a", negative="rest")


def test_10_3_perfectly_separating_gene_is_accepted():
    X, y = simulate_noise()
    assert gx.develop(X.assign(marker=X["g0"] + 20 * y), y, **FAST_OPTIONS)["auc"].estimate == 1
    counts, y = simulate_counts()
    assert "XIST" in build_cohort(counts.assign(XIST=y * (1 + np.arange(40) % 3)), y).X


def test_10_3_chance_match_in_a_small_cohort_is_accepted():
    y = np.arange(8) % 2
    X = np.random.default_rng(0).poisson(0.5, (8, 5000))
    assert (y == X.T).all(axis=1).any()
    assert build_cohort(X, y).X.shape == (8, 5000)


def create_flat_table():
    X, y = simulate_noise()
    months = 60 - 40 * y + np.random.default_rng(2).normal(0, 5, 60)
    return X.assign(rfs_months=months).join(y)


def test_10_4_flat_table_is_refused_until_genes_are_named(tmp_path):
    table = create_flat_table()
    with pytest.raises(gx.InputError, match=r"'rfs_months'.*covariates, not genes.*genes="):
        gx.develop(table, table["class"], **FAST_OPTIONS)
    exit_code, output = run_develop(tmp_path, table, None)
    assert exit_code == 2
    assert all(text in output for text in ("'rfs_months'", "covariates, not genes", "--genes"))

    assert run_develop(tmp_path, table, None, "--genes g0:g49")[0] == 0
    study = gx.develop(table, table["class"], genes="g*", characteristics=table, **FAST_OPTIONS)
    assert study.cohort.X.columns.tolist() == [f"g{j}" for j in range(50)]
    assert "g0" not in study.characteristics
    assert gx.load_model(tmp_path / "out" / "model.json").genes == study.model.genes
    assert gx.verify(tmp_path / "out").problems == ()


def test_10_4_flat_table_is_refused_whatever_its_columns_are_called(tmp_path):
    table = create_flat_table().rename(columns={"rfs_months": "V51"})
    exit_code, output = run_develop(tmp_path, table, None)
    assert (exit_code, "same columns" in output) == (2, True)


def test_10_4_covariate_does_not_enter_the_library_size(tmp_path):
    counts, y = simulate_counts()
    age = pd.Series(np.arange(40) + 30, counts.index, name="age")
    with pytest.raises(gx.InputError, match=r"'age'.*covariates"):
        gx.develop(counts.join(age), y, **FAST_OPTIONS)
    exit_code, output = run_develop(tmp_path, counts.join(age.rename("age_at_diagnosis")), y)
    assert (exit_code, "covariates" in output) == (2, True)
    selected = gx.develop(counts.join(age), y, genes=counts.columns, **FAST_OPTIONS)
    assert selected.model.hash == gx.develop(counts, y, **FAST_OPTIONS).model.hash


@pytest.mark.parametrize(
    "column",
    ["AGE", "OS.time", "days_to_death", "tumorSize", "hpv_status", "sex_male", "stage_2", "MRN"],
)
def test_10_4_clinical_name_is_refused_unless_listed_exactly(column):
    X, y = simulate_noise()
    X[column] = X["g0"] * 2
    for genes in (None, "*"):
        with pytest.raises(gx.InputError, match="covariates"):
            build_cohort(X, y, genes=genes)
    assert column in build_cohort(X, y, genes=["*", column]).X


@pytest.mark.parametrize("column", ["Alter", "SEX", "T2"])
def test_10_4_integer_column_among_continuous_genes_is_refused(column):
    X, y = simulate_noise()
    with pytest.raises(gx.InputError, match=column):
        build_cohort(X.assign(**{column: np.arange(60) % 3}), y)


def test_10_4_column_of_the_sample_table_is_refused_but_not_its_namesake():
    counts, y = simulate_counts()
    table = pd.DataFrame({"Kras": np.arange(40) % 3}, counts.index)
    with pytest.raises(gx.InputError, match="'Kras'"):
        build_cohort(counts.join(table), y, table=table)
    assert "Kras" in build_cohort(counts.rename(columns={"g0": "Kras"}), y, table=table).X


@pytest.mark.parametrize("simulate", [simulate_noise, simulate_counts])
def test_10_4_gene_symbols_that_resemble_clinical_names_are_accepted(simulate):
    symbols = ["AGER", "SEX", "TIMELESS", "OS9", "STAG1", "BMI1", "TTR", "EFS", "NODAL", "Stag1"]
    symbols += ["age-1", "tumor protein p53", "sex determining region Y", "ER", "HER2", "PID1"]
    X, y = simulate()
    X.columns = [*symbols, *X.columns[len(symbols) :]]
    assert build_cohort(X, y.rename("sex")).X.shape == X.shape


def test_10_4_patient_column_of_a_flat_table_groups_samples():
    table = create_flat_table().assign(patient=np.arange(60) // 2)
    assert build_cohort(table, table["class"], genes="g0,g1,g2:g9").metadata.n_patients == 30


@pytest.mark.parametrize("genes", ["g0:g99", "h*", ["g0", "G1"], [], 5])
def test_10_4_invalid_gene_selector_is_refused(genes):
    with pytest.raises(gx.InputError, match="gene"):
        build_cohort(*simulate_noise(), genes=genes)


@pytest.mark.parametrize("values", [0, np.nan, 40, [3] + [0] * 199])
def test_9_6_sample_without_measurements_leaves_training(values):
    counts, y = simulate_counts()
    damaged = counts.astype(float)
    damaged.loc["S3"] = values
    study = gx.develop(damaged, y, **FAST_OPTIONS)
    [left_out] = study.cohort.left_out
    assert (left_out.count, left_out.reason) == (1, "with no usable measurement")
    assert (
        study.model.hash == gx.develop(counts.drop("S3"), y.drop("S3"), **FAST_OPTIONS).model.hash
    )


def test_9_6_empty_library_is_counted_in_the_flow(tmp_path):
    counts, y = simulate_counts()
    counts.loc[["S3", "S4"]] = 0
    assert run_develop(tmp_path, counts, y)[0] == 0
    [flow] = (tmp_path / "out").rglob("flow.csv")
    assert "left out,with no usable measurement,2" in flow.read_text()


def test_9_6_zeros_in_a_small_panel_are_a_result():
    X = np.random.default_rng(0).poisson(0.7, (40, 3))
    assert (X.sum(axis=1) == 0).any()
    assert build_cohort(X, np.arange(40) % 2).left_out == ()

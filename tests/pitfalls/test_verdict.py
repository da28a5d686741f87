"""A choice that the plan did not fix is a deviation, and cannot turn "not met" into "met"."""

import gzip
import inspect
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import gxstats as gx
from gxstats.cli import options as cli_options
from gxstats.reporting.document import Notes
from tests.study.studies import get_note_codes, read_results, run_cli

GOALS = {"sensitivity": 0.8, "specificity": 0.8}
CALL_PLAN = {"score": "call", **GOALS}
TRAIN = gx.datasets.simulate(20, 20, n_genes=120, effect=2.5)
TEST = TRAIN.draw(100, 100, seed=1)


@pytest.fixture(scope="module")
def model():
    method = gx.method("t+nmc", n_genes=10, positive="case")
    patients = pd.Series([f"D{row}" for row in range(40)], TRAIN.samples.index, name="patient")
    return method.fit(TRAIN.expression, TRAIN.samples["class"], groups=patients).lock()


@pytest.fixture(params=["python", "cli"])
def validate(request, tmp_path, monkeypatch):
    """Validate a table under a plan through one interface, and return the result."""
    monkeypatch.chdir(tmp_path)

    def call_python(table, plan, **options):
        path = gx.write_plan("plan.toml", overwrite=True, **plan)
        return gx.validate(options.pop("outcome", "class"), data=table, plan=path, **options)

    def call_cli(table, plan, **options):
        results = []
        # Rendering the dossier takes most of a run's time, and has its own tests.
        monkeypatch.setattr(cli_options.OutputOptions, "write", lambda _, r: results.append(r))
        table.to_csv("samples.csv")
        assert run_cli("plan", "--overwrite", *format_options(plan)).exit_code == 0
        arguments = format_options({"outcome": "class", "plan": "plan.toml"} | options)
        outcome = run_cli("validate", "samples.csv", *arguments, "-o", "out")
        if outcome.exit_code == 2:
            raise gx.InputError(" ".join(outcome.output.split()))
        return results[0]

    return call_python if request.param == "python" else call_cli


def format_options(options):
    arguments = []
    for name, value in options.items():
        flag = f"--{name.replace('_', '-')}"
        if name == "model":
            if not Path(path := f"{value.hash}.json").exists():
                value.save(path)
            arguments += [flag, path]
        elif name == "expression":
            value.T.to_csv("expression.csv")
            arguments += [flag, "expression.csv"]
        elif name == "gene_map":
            pd.Series(value, name="gene").rename_axis("probe").to_csv("map.csv")
            arguments += [flag, "map.csv"]
        elif value is False:
            arguments.append(f"--no-{name}")
        else:
            for item in value if isinstance(value, list) else [value]:
                arguments += [flag, item]
    return arguments


def create_table(size=120, wrong_count=0):
    """Alternating classes and 0/1 calls, of which the first ``wrong_count`` are wrong."""
    rows = np.arange(size)
    is_wrong = rows < wrong_count
    columns = {
        "class": rows % 2,
        "call": (rows % 2) ^ is_wrong,
        "qc": np.where(is_wrong, "failed", "ok"),
    }
    return pd.DataFrame(columns, index=pd.Index([f"S{row}" for row in rows], name="sample"))


def get_deviations(result):
    return {deviation.key: deviation.voids for deviation in result.judgement.deviations}


@pytest.mark.parametrize("where", ["qc=ok", "qc!=failed"])
def test_11_1_unplanned_filter_is_not_evaluable(validate, where):
    table = create_table(wrong_count=40)
    assert validate(table, CALL_PLAN).verdict == "not met"
    result = validate(table, CALL_PLAN, where=where)
    assert (result.verdict, get_deviations(result)) == ("not evaluable", {"design.where": True})


def test_11_1_plan_fixes_the_population(validate):
    table, plan = create_table(wrong_count=40), CALL_PLAN | {"where": ["qc=ok", "qc!=lost"]}
    for options in ({}, {"where": "qc!=failed"}):
        result = validate(table, plan, **options)
        assert (result.verdict, get_deviations(result)) == ("met", {})
        assert result.document().collect_tables()["flow"].n.tolist()[:3] == [120, 40, 80]
    with pytest.raises(gx.InputError, match="No sample meets both"):
        validate(table, plan, where="qc=failed")


@pytest.mark.parametrize("wrong_count", range(8, 16, 2))
def test_11_1_filter_keeps_the_verdict_only_if_the_full_table_meets_the_goals(wrong_count):
    limit = stats.binomtest(60 - wrong_count // 2, 60).proportion_ci().low
    plan = {"test": {"score": "call"}, "acceptance": GOALS}
    result = gx.validate("class", data=create_table(120, wrong_count), plan=plan, where="qc=ok")
    assert result.verdict == ("met" if limit > 0.8 else "not evaluable")
    assert "design.where" in get_deviations(result)


def test_11_1_filter_cannot_rescue_an_auc_goal(validate):
    table = create_table(wrong_count=40)
    table["score"] = -table.pop("call") + np.linspace(0, 0.5, 120)
    plan = {"score": "score", "direction": "lower", "auc": 0.8}
    assert validate(table, plan, where="qc=ok").verdict == "not evaluable"
    assert validate(table, plan | {"where": "qc=ok"}).verdict == "met"


def test_11_1_only_development_samples_are_excluded_without_a_deviation(validate, model):
    table = pd.concat([TRAIN.samples.assign(cohort="train"), TEST.samples.assign(cohort="test")])
    expression = pd.concat([TRAIN.expression, TEST.expression])
    plan = {"model": model, **GOALS}
    options = {"model": model, "expression": expression, "where": "cohort=test"}
    result = validate(table, plan, **options)
    assert (result.verdict, get_deviations(result)) == ("met", {})
    table.iloc[-40:, table.columns.get_loc("cohort")] = "train"
    result = validate(table, plan, **options)
    assert result.verdict == "not evaluable"
    assert (
        result.judgement.deviations[0].found
        == "left out 40 not meeting cohort=test (besides development samples)"
    )


@pytest.mark.parametrize("is_blank", [False, True])
def test_11_1_removing_outcomes_is_not_evaluable_unless_the_plan_excludes_them(is_blank):
    def validate_without(removed_count, wrong_count, **rules):
        table = create_table(wrong_count=wrong_count)
        truth = table["class"][removed_count:]
        truth = truth.reindex(table.index) if is_blank else truth
        return gx.validate(truth, table["call"], plan={"acceptance": GOALS | rules})

    assert validate_without(40, 40).verdict == "not evaluable"
    assert validate_without(40, 40, missing_outcomes="excluded").verdict == "met"
    assert validate_without(20, 40).verdict == "not met"
    result = validate_without(2, 2)
    assert (result.verdict, get_deviations(result)) == (
        "met",
        {"acceptance.missing_outcomes": False},
    )


def test_11_1_development_samples_in_the_matrix_need_no_outcome(model):
    plan = {"test": {"model_hash": model.hash}, "acceptance": GOALS}
    options = {
        "model": model,
        "expression": pd.concat([TRAIN.expression, TEST.expression]),
        "plan": plan,
    }
    assert get_deviations(gx.validate(TEST.samples["class"], **options)) == {}
    assert gx.validate(TEST.samples["class"][::2], **options).verdict == "not evaluable"


def test_11_1_filter_applies_to_inputs_without_ids():
    table = create_table(wrong_count=40)
    arrays = table["class"].tolist(), table["call"].to_numpy()
    result = gx.validate(*arrays, data=table, where="qc=ok", plan={"acceptance": GOALS})
    assert (result["sensitivity"].extra["n"], result.verdict) == (40, "not evaluable")
    with pytest.raises(gx.InputError, match="needs data="):
        gx.validate(*arrays, plan={"design": {"where": ["qc=ok"]}})


@pytest.mark.parametrize("options", [{"negative": "healthy"}, {"where": "class!=benign"}])
def test_11_1_unplanned_negative_class_is_not_evaluable(validate, options):
    table = create_table(160)
    table["class"] = np.where(table["class"], "case", "healthy")
    table.iloc[:40, :2] = ["benign", 1]
    plan = CALL_PLAN | {"positive": "case"}
    assert validate(table, plan, negative="rest").verdict == "not met"
    assert validate(table, plan, **options).verdict == "not evaluable"
    result = validate(table, plan | {"negative": "healthy"})
    assert (result.verdict, get_deviations(result)) == ("met", {})


@pytest.mark.parametrize("labels", [(0, 1), ("neg", "pos"), ("A", "B")])
def test_11_2_unplanned_positive_call_is_not_evaluable(validate, labels):
    table = create_table(wrong_count=120)
    table["call"] = np.array(labels)[table["call"]]
    result = validate(table, CALL_PLAN, positive_call=labels[0])
    assert result.verdict == "not evaluable"
    assert get_deviations(result) == {"test.positive_call": True}
    result = validate(table, CALL_PLAN | {"positive_call": labels[0]})
    assert (result.verdict, get_deviations(result)) == ("met", {})
    plan = CALL_PLAN | {"positive_call": labels[1]}
    assert validate(table, plan).verdict == "not met"
    assert validate(table, plan, positive_call=labels[0]).verdict == "not evaluable"


def test_11_2_conventional_labels_are_deviations_that_keep_the_verdict(validate):
    table = create_table()
    table["call"] = ["invalid", *np.where(table["call"][1:], "pos", "neg")]
    labels = {"positive_call": "pos", "no_call": "invalid"}
    result = validate(table, CALL_PLAN, **labels)
    assert result.verdict == "met"
    assert get_deviations(result) == {"test.positive_call": False, "test.no_call": False}
    result = validate(table, CALL_PLAN | labels)
    assert (result["specificity"].estimate, get_deviations(result)) == (59 / 60, {})


def test_11_2_unplanned_no_call_label_cannot_exclude_errors():
    table = create_table()
    table["call"] = np.where(np.arange(120) < 40, 5, 10 * table["call"])
    test = {"score": "call", "threshold": 6.0}
    plan = {"test": test, "acceptance": GOALS | {"no_calls": "excluded"}}
    assert gx.validate("class", data=table, plan=plan).verdict == "not met"
    assert gx.validate("class", data=table, plan=plan, no_call=5).verdict == "not evaluable"
    assert (
        gx.validate("class", data=table, plan=plan | {"test": test | {"no_call": 5}}).verdict
        == "met"
    )


@pytest.mark.parametrize("labels", [("control", "case"), ("ALL", "AML")])
def test_11_2_unplanned_positive_class_is_not_evaluable(validate, labels):
    table = create_table(wrong_count=120)
    table["class"] = np.array(labels)[table["class"]]
    assert get_deviations(validate(table, CALL_PLAN, positive=labels[0])) == {"test.positive": True}


def test_11_2_unplanned_score_or_outcome_column_is_not_evaluable(validate):
    table = create_table(wrong_count=40)
    table["second"] = table["class"]
    assert get_deviations(validate(table, GOALS, score="second")) == {"test.score": True}
    result = validate(table, {"score": "second", "outcome": "call", **GOALS})
    assert get_deviations(result) == {"design.outcome": True}


@pytest.mark.parametrize(
    ("name", "offset", "expected"),
    [
        ("bmi", 0, "met"),
        ("albumin", 40, "met"),
        ("albumin", 0, "not evaluable"),
        ("recurrence_score", 0, "not evaluable"),
    ],
)
def test_11_2_only_a_possible_test_makes_the_score_a_choice(validate, name, offset, expected):
    table = create_table()[["class"]]
    values = np.linspace(0, 1, 120)
    table = table.assign(marker=table["class"] + values / 4, **{name: offset + values})
    assert validate(table, {"threshold": 0.5, **GOALS}, score="marker").verdict == expected


def test_11_2_a_clinical_flag_is_not_another_column_of_calls(validate):
    table = create_table().assign(smoker=np.arange(120) // 60)
    assert validate(table, GOALS, score="call").verdict == "met"


def test_11_3_renamed_training_samples_are_recognised_by_the_required_genes_alone():
    data = gx.datasets.simulate(30, 30, n_genes=400, effect=2.5)
    model = gx.method(n_genes=3, positive="case").fit(data.expression, data.samples["class"]).lock()
    renamed = data.expression[model.record.required_genes].rename(index="new_{}".format)
    assert model.shared_samples(renamed)["same_profile"].sum() == 60


def test_11_5_site_of_relapse_is_not_a_study_site(validate):
    table = create_table()
    table["relapse_site"] = np.where(table["class"], "bone", "no relapse")
    assert validate(table, CALL_PLAN).verdict == "met"


def test_11_2_plan_fixes_the_gene_map(validate, model):
    gene_map = {f"probe_{gene}": gene for gene in TEST.expression.columns}
    options = {"model": model, "expression": TEST.expression.add_prefix("probe_")}
    plan = {"model": model, **GOALS}
    result = validate(TEST.samples, plan, gene_map=gene_map, **options)
    assert get_deviations(result) == {"test.gene_map_hash": True}
    plan["gene_map"] = dict(reversed(gene_map.items()))
    assert validate(TEST.samples, plan, gene_map=gene_map, **options).verdict == "met"


@pytest.mark.parametrize("column", ["patient", "donor", "MRN", "cases.submitter_id", "record_id"])
def test_10_2_patient_column_is_used(validate, column):
    table = create_table(100).assign(**{column: [f"P{row % 20}" for row in range(100)]})
    result = validate(table, CALL_PLAN)
    assert "patients_inferred" in get_note_codes(result)
    assert result.judgement["sensitivity"].conf_low == pytest.approx(0.025 ** (1 / 10))


def test_10_2_barcodes_link_samples(validate):
    table = create_table(40)
    table.index = pd.Index(
        [f"TCGA-ZZ-{1000 + n % 20}-01{'AB'[n // 20]}" for n in range(40)], name="sample"
    )
    assert validate(table, CALL_PLAN).verdict == "not met"


def test_11_3_unlinking_patients_needs_the_plan(validate):
    table = create_table(100).assign(patient=[f"P{row % 20}" for row in range(100)])
    table["tube"] = [f"T{row}" for row in range(100)]
    assert validate(table, CALL_PLAN).verdict == "not met"
    assert get_deviations(validate(table, CALL_PLAN, patient="patient")) == {}
    for patient in (False, "tube"):
        result = validate(table, CALL_PLAN, patient=patient)
        assert (result.verdict, get_deviations(result)) == (
            "not evaluable",
            {"design.patient": True},
        )
        result = validate(table, CALL_PLAN | {"patient": patient})
        assert (result.verdict, get_deviations(result)) == ("met", {})
    assert validate(table, CALL_PLAN | {"patient": "absent"}).verdict == "not evaluable"


def test_11_3_blank_patient_ids_cannot_exclude_errors(validate):
    table = create_table(wrong_count=40)
    table["tube"] = [None] * 40 + [f"T{row}" for row in range(80)]
    assert validate(table, CALL_PLAN, patient="tube").verdict == "not evaluable"


@pytest.mark.parametrize("options", [{}, {"patient": False}])
def test_11_3_development_patients_are_not_evaluable(validate, model, options):
    table = TEST.samples.assign(patient=[f"D{row}" for row in range(200)])
    plan = {"model": model, **GOALS}
    result = validate(table, plan, model=model, expression=TEST.expression, **options)
    assert result.verdict == "not evaluable"


def test_11_4_samples_absent_from_the_matrix_are_no_calls(validate, model):
    expression = TEST.expression[np.arange(200) % 5 >= 2]
    result = validate(TEST.samples, {"model": model, **GOALS}, model=model, expression=expression)
    assert (result.verdict, result["no_call_rate"].extra["count"]) == ("not met", 80)
    flow = result.document().collect_tables()["flow"].set_index("description").n
    assert flow["No call: not found in expression"] == 80


def test_11_4_plan_can_exclude_absent_samples_and_development_samples_are_not_counted(model):
    truth = pd.concat([TRAIN.samples["class"], TEST.samples["class"]])
    plan = {"test": {"model_hash": model.hash}, "acceptance": GOALS}
    result = gx.validate(truth, model=model, expression=TEST.expression, plan=plan)
    assert (result.verdict, get_deviations(result)) == ("met", {})
    plan["acceptance"] = GOALS | {"no_calls": "excluded"}
    expression = TEST.expression[np.arange(200) % 5 >= 2]
    assert gx.validate(truth, model=model, expression=expression, plan=plan).verdict == "met"


def test_11_4_samples_absent_from_a_score_series_are_no_calls():
    table = create_table(wrong_count=40)
    result = gx.validate(table["class"], table["call"][40:], plan={"acceptance": GOALS})
    assert (result.verdict, result["sensitivity"].estimate) == ("not met", 40 / 60)


@pytest.mark.parametrize("crossing_count", [0, 1, 4, 10])
@pytest.mark.parametrize("options", [{}, {"cohort": "source"}])
def test_11_5_a_test_that_responds_to_site_is_not_evaluable(validate, crossing_count, options):
    table = create_table(wrong_count=crossing_count)
    table[options.get("cohort", "hospital")] = np.where(table["call"], "Lyon", "Oslo")
    result = validate(table, CALL_PLAN, **options)
    assert result.verdict == "not evaluable"
    assert options.get("cohort", "hospital") in result.judgement.reason


def test_11_5_a_test_that_separates_classes_within_sites_keeps_its_verdict(validate):
    table = create_table().assign(source=create_table(wrong_count=10)["call"].map({0: "a", 1: "b"}))
    result = validate(table, CALL_PLAN | {"site": "source"})
    assert (result.verdict, "class_confounded" in get_note_codes(result)) == ("met", True)
    assert (
        validate(table.drop(columns="source"), CALL_PLAN | {"site": "source"}).verdict
        == "not evaluable"
    )


@pytest.mark.parametrize("rules", [{}, {"method": "jeffreys"}, {"alpha": 0.005}])
def test_11_6_every_table_uses_the_plans_interval(rules):
    table = create_table(122, wrong_count=12).assign(sex=["f"] * 61 + ["m"] * 61)
    plan = {"test": {"score": "call"}, "acceptance": GOALS | rules}
    result = gx.validate("class", data=table, by="sex", plan=plan)
    alpha = rules.get("alpha", 0.025)
    expected = stats.beta.ppf(alpha, *((55.5, 6.5) if "method" in rules else (55, 7)))
    pooled = result.analyses["subgroups"].tidy().query("factor == '' and term == 'sensitivity'")
    limits = result.judgement["sensitivity"].conf_low, result["sensitivity"].conf_low
    assert [*limits, *pooled.conf_low] == pytest.approx([expected] * 3)


def test_11_6_another_confidence_level_is_a_deviation_without_effect(validate):
    result = validate(create_table(122, wrong_count=12), CALL_PLAN, conf_level=0.5)
    assert (result.verdict, get_deviations(result)) == ("not met", {"conf_level": False})


def test_9_8_invalid_samples_are_no_calls_with_their_reasons_in_the_flow(validate, model):
    expression = TEST.expression.copy()
    expression.iloc[:30] = np.nan
    expression.iloc[30:50] = 2 ** expression.iloc[30:50]
    result = validate(TEST.samples, {"model": model, **GOALS}, model=model, expression=expression)
    assert (result.verdict, result["no_call_rate"].extra["count"]) == ("not met", 50)
    flow = result.document().collect_tables()["flow"].set_index("description").n
    assert flow["No call: no value for any of the model's genes"] == 30
    assert flow["No call: values on another scale than the model's"] == 20
    assert result.sample_rows()["no_call_reason"].count() == 50


def test_9_8_shifted_scores_are_reported_on_page_one_and_the_console():
    method = gx.method("t+nmc", n_genes=10, preprocess=["impute"], positive="case")
    model = method.fit(TRAIN.expression, TRAIN.samples["class"]).lock()
    result = gx.validate(TEST.samples["class"], model=model, expression=TEST.expression - 1.5)
    assert "scores are shifted" in str(result)
    page_one = [block for block in result.document().front if isinstance(block, Notes)]
    assert "shifted_scores" in get_note_codes(page_one[0])


@pytest.mark.shared
def test_9_8_calls_hold_or_the_shift_is_reported_on_breast_vdx_er(shared):
    source = shared / "data/breast_vdx_er"
    expression = gx.read_expression(source / "expression.csv.gz")
    truth = gx.read_samples(source / "samples.csv")["class"]
    train, test = expression[::2], expression[1::2]
    model = gx.method(positive=truth.iloc[0]).fit(train, truth[train.index]).lock()
    before, after = (
        gx.validate(truth[test.index], model=model, expression=test - shift) for shift in (0, 1.5)
    )
    assert "shifted_scores" not in get_note_codes(before)
    calls_hold = after["accuracy"].estimate >= before["accuracy"].estimate - 0.02
    assert calls_hold or "scores are shifted" in str(after)


@pytest.mark.parametrize("outcome", ["event", "class", "status"])
def test_10_5_event_indicator_is_refused_as_the_outcome(validate, outcome):
    table = create_table(wrong_count=20).assign(time=np.arange(1, 121))
    table["event"], table["status"] = table["class"], np.where(table["class"], "dead", "alive")
    options = {"positive": "dead"} if outcome == "status" else {}
    with pytest.raises(gx.InputError, match="event indicator"):
        validate(table, CALL_PLAN, outcome=outcome, time="time", event="event", **options)


@pytest.mark.parametrize("label", ["Undetermined", "No Ct", ">40"])
def test_13_3_non_detect_is_a_negative_result(validate, label):
    columns = {"class": [1, 1, 1, 1, 0, 0, 0, 0], "ct": [22, 25, 31, label, label, label, 37, 33]}
    table = pd.DataFrame(columns, index=create_table(8).index)
    result = validate(table, {"score": "ct", "threshold": 35.0, "direction": "lower", **GOALS})
    assert (result["sensitivity"].estimate, result["specificity"].estimate) == (3 / 4, 3 / 4)
    assert "non_detects" in get_note_codes(result)


def test_13_3_non_detect_is_the_last_cycle_in_reproducibility():
    table = pd.DataFrame({"ct": [22, 25, 38, "No Ct"], "again": [23, 26, "No Ct", "No Ct"]})
    options = {"threshold": 35, "direction": "lower", "repeat": "again"}
    result = gx.validate([1, 1, 0, 0], "ct", data=table, **options)
    assert result.analyses["reproducibility"]["bias"].estimate == (1 + 1 + 2 + 0) / 4


def test_13_3_missing_score_ranks_below_a_non_detect():
    plan = {"test": {"direction": "lower"}, "acceptance": {"auc": 0.6}}
    result = gx.validate([1, 1, 0, 0], [22, None, "Undetermined", "Undetermined"], plan=plan)
    assert result.judgement["auc"].estimate == 0.5


@pytest.mark.parametrize("role", ["by", "cohort", "site", "describe"])
def test_12_2_id_column_is_not_tabulated(validate, role):
    table = create_table().assign(patient_id=[f"Doe{row % 20}" for row in range(120)])
    with pytest.raises(gx.InputError, match="holds sample or patient ids"):
        validate(table, CALL_PLAN, **{role: "patient_id"})


def test_12_2_column_of_unique_text_is_not_tabulated(validate):
    table = create_table(40).assign(label=[f"Doe{row}" for row in range(40)])
    with pytest.raises(gx.InputError, match="holds sample or patient ids"):
        validate(table, CALL_PLAN, by="label")


def test_12_2_redacted_notes_and_tables_hold_no_ids(model):
    table = pd.concat([TEST.samples, TRAIN.samples[:2]]).rename(index="Smith_{}".format)
    table["patient"] = [f"Smith{row % 150}" for row in range(202)]
    expression = pd.concat([TEST.expression, TRAIN.expression[:2]]).set_axis(table.index)
    expression.iloc[5] = np.nan
    options = {"where": "patient!=Smith9", "plan": {"acceptance": GOALS}}
    result = gx.validate("class", data=table, model=model, expression=expression[3:], **options)
    assert {"shared_samples", "absent_as_no_calls", "patients_inferred"} <= set(
        get_note_codes(result)
    )
    assert not [note for note in result.notes if "Smith" in note.redact().message]
    assert "Smith" not in "".join(
        table.to_csv() for table in result.document().collect_tables().values()
    )


def test_every_argument_of_validate_is_classified():
    """A new argument must be compared with the plan, or shown not to affect the verdict."""
    inputs = "truth data expression covariates tp fn fp tn plan"
    compared = """score positive negative threshold direction positive_call no_call model gene_map
        agreement holdout sampling prevalence prior cost_fn cost_fp margin where patient site by
        adjust conf_level interval_method time event event_value competing horizon time_unit"""
    without_effect = """density probability curve_details cohort describe times treatment treated
        repeat repeat_expression seed"""
    expected = f"{inputs} {compared} {without_effect}".split()
    assert sorted(inspect.signature(gx.validate).parameters) == sorted(expected)


def test_version_1_plan_keeps_its_hash():
    plan = gx.read_plan(Path(__file__).parents[1] / "stored/v1/plan.toml")
    assert plan.hash == "9f60c1aaebbcaa3af1f5526660b9ae8ebec70b8b11d4d09ad191f69fab6fe46c"


@pytest.mark.shared
def test_readme_commands_give_a_verdict_on_golub(shared, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = shared / "data/leukemia_golub"
    shutil.copy(source / "samples.csv", tmp_path)
    Path("expression.csv").write_bytes(gzip.decompress((source / "expression.csv.gz").read_bytes()))
    readme = (Path(__file__).parents[2] / "README.md").read_text("utf-8").replace("\\\n", "")
    commands = [line.split()[1:] for line in readme.splitlines() if line.startswith("gxstats ")][:4]
    assert [command[0] for command in commands] == ["develop", "plan", "validate", "verify"]
    assert [run_cli(*command).exit_code for command in commands] == [0] * 4
    results = read_results(tmp_path / "dossier")
    assert results["verdict"] in ("met", "not met")
    assert "deviations" not in results["tables"]

"""Validation with a time-to-event outcome."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import gxstats as gx
from gxstats.cli.main import main
from gxstats.study.sections.survival.validation_summary import build_headlines

FOLLOW_UP = {"time": "time", "event": "event"}
TEST = {"score": "marker", "threshold": 0.0}


def simulate_cohort(n=160, effect=1.0, seed=0):
    rng = np.random.default_rng(seed)
    marker, age = rng.normal(size=n), rng.normal(60, 8, n)
    rate = 0.15 * np.exp(effect * marker + 0.04 * (age - 60))
    event_time, censoring_time = rng.exponential(1 / rate), rng.uniform(2, 12, n)
    columns = {
        "time": np.minimum(event_time, censoring_time),
        "event": (event_time <= censoring_time).astype(int),
        "marker": marker,
        "old": marker + rng.normal(0, 2, n),
        "age": age,
        "site": rng.choice(["north", "south"], n),
        "arm": rng.integers(0, 2, n),
        "risk": 1 - np.exp(-5 * rate),
    }
    return pd.DataFrame(columns, index=pd.Index([f"ZQ{i:04}" for i in range(n)], name="sample"))


def add_competing_events(table):
    is_competing = (table.event == 1) & (np.arange(len(table)) % 3 == 0)
    return table.assign(event=table.event.mask(is_competing, 2))


def validate(table, score="marker", **options):
    options = {**FOLLOW_UP, "horizon": 5, **options}
    return gx.validate(score=score, data=table, **options)


def validate_with_plan(table, goals, design=(), **options):
    plan = {
        "test": TEST,
        "acceptance": goals,
        "design": {**FOLLOW_UP, "horizon": 5, **dict(design)},
    }
    return gx.validate(data=table, plan=plan, **options)


def select_row(result, term, **columns):
    [row] = [
        row
        for row in result.estimates
        if row.term == term and all(row.extra[key] == value for key, value in columns.items())
    ]
    return row


def list_voiding_keys(result):
    return [deviation.key for deviation in result.judgement.deviations if deviation.voids]


def get_limits(row):
    return pytest.approx((row.estimate, row.conf_low, row.conf_high))


def run_command(*words):
    return CliRunner().invoke(main, [str(word) for word in words], catch_exceptions=False)


@pytest.fixture(scope="module")
def table():
    return simulate_cohort()


@pytest.fixture(scope="module")
def full_result(table):
    return validate(
        table,
        ["marker", "old"],
        threshold={"marker": 0},
        time_unit="years",
        adjust="age",
        site="site",
        treatment="arm",
        repeat="old",
        prevalence=0.1,
        times=[2],
    )


def test_risks_match_a_hand_calculation():
    outcome = gx.SurvivalOutcome([1, 2, 3, 6, 2, 4, 6, 7], [1, 0, 1, 0, 0, 1, 0, 1])
    result = gx.validate(outcome, [5, 6, 7, 8, 1, 2, 3, 4], threshold=4.5, horizon=5)
    assert select_row(result, "risk", group="high risk").estimate == pytest.approx(1 - 3 / 4 / 2)
    assert select_row(result, "risk", group="low risk").estimate == pytest.approx(1 / 3)
    assert result["risk_difference"].estimate == pytest.approx(5 / 8 - 1 / 3)


def test_estimates_are_those_of_the_standalone_functions(table, full_result):
    outcome, is_high = gx.SurvivalOutcome(table.time, table.event), table.marker >= 0
    accuracy = gx.accuracy(outcome, table.marker, threshold=0, horizon=5)
    expected = {
        "concordance": gx.concordance(outcome, table.marker)["concordance"],
        "uno_concordance": gx.concordance(outcome, table.marker, method="uno", tau=5)[
            "concordance"
        ],
        "auc": gx.roc(outcome, table.marker, horizon=5)["auc"],
        "risk_difference": gx.survival(outcome, is_high, horizon=5)["risk_difference"],
        **{term: accuracy[term] for term in ("sensitivity", "specificity", "ppv", "npv")},
    }
    for term, row in expected.items():
        actual = full_result[term]
        assert (actual.estimate, actual.conf_low, actual.conf_high) == get_limits(row)
    predictors = {
        "hazard_ratio": is_high * 1,
        "hazard_ratio_per_sd": table.marker / table.marker.std(),
    }
    for term, x in predictors.items():
        for model, fit in {
            "unadjusted": gx.cox(outcome, x),
            "adjusted": gx.cox(outcome, {"x": x, "age": table.age}),
            "stratified": gx.cox(outcome, x, strata=table.site),
        }.items():
            row = select_row(full_result.analyses["hazard_ratios"], term, model=model)
            assert (row.estimate, row.conf_low, row.conf_high) == get_limits(fit["hazard_ratio"])
    assert full_result.comparisons["old"]["concordance"]["concordance_difference"].conf_low > 0
    assert full_result.analyses["added_value"]["concordance_gain"].estimate > 0.1


def test_an_outcome_is_matched_by_id_and_equals_its_columns(table):
    outcome = gx.SurvivalOutcome(table.time[::-1], table.event[::-1])
    by_id = gx.validate(outcome, table.marker, threshold=0, horizon=5, adjust=table.age)
    pd.testing.assert_frame_equal(by_id.tidy(), validate(table, threshold=0).tidy())


def test_a_filter_applies_to_an_outcome_and_to_its_competing_events(table):
    outcome, subset = gx.SurvivalOutcome(table.time, table.event), table[table.site == "north"]
    result = gx.validate(outcome, "marker", data=table, where="site=north", horizon=5)
    pd.testing.assert_frame_equal(result.tidy(), validate(subset).tidy())
    table = add_competing_events(table)
    result = validate(table, where="site=north", competing=2)
    pd.testing.assert_frame_equal(
        result.tidy(), validate(table.loc[subset.index], competing=2).tidy()
    )


def test_the_direction_is_declared_and_a_threshold_is_optional(table):
    flipped = table.assign(marker=-table.marker)
    expected, guessed = validate(table), validate(flipped)
    assert guessed["concordance"].estimate == pytest.approx(1 - expected["concordance"].estimate)
    declared = validate(flipped, direction="lower")
    np.testing.assert_allclose(declared.tidy().estimate, expected.tidy().estimate)
    assert not {"hazard_ratio", "risk_difference", "sensitivity"} & set(expected.tidy().term)


def test_noise_adds_no_concordance_to_clinical_factors():
    results = [validate(simulate_cohort(80, 0, seed), adjust="age") for seed in range(3)]
    assert np.mean([r.analyses["added_value"]["concordance_gain"].estimate for r in results]) < 0.01


def test_competing_events_are_not_censored(table):
    table = add_competing_events(table)
    result = validate(table, threshold=0, event_value=1, competing=2)
    expected = gx.estimate_cumulative_incidence(table.time, table.event, table.marker >= 0, times=5)
    row = select_row(result, "risk", group="high risk")
    assert (row.estimate, row.conf_low, row.conf_high) == get_limits(
        select_row(expected, "cumulative_incidence", cause=1, group=True)
    )
    gray_test = result.analyses["cumulative_incidence"]["gray_test"]
    assert gray_test.p_value == pytest.approx(expected["gray_test"].p_value)
    assert not {"auc", "sensitivity", "uno_concordance"} & set(result.tidy().term)
    assert all("cause-specific" in result[t].method for t in ("hazard_ratio", "concordance"))
    assert "survival_times" not in result.document().collect_tables()
    assert validate_with_plan(table, {"auc": 0.5}, {"competing": [2]}).verdict == "not evaluable"
    assert list_voiding_keys(validate_with_plan(table, {"hazard_ratio": 1}, competing=2)) == [
        "design.competing"
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"horizon": None}, "needs horizon="),
        ({"horizon": 60}, "beyond follow-up"),
        ({"positive": 1}, "applies to two classes"),
        ({"patient": np.arange(160) // 2}, "one sample for each patient"),
        ({"sampling": "case_control"}, "follow-up of a cohort"),
        ({"score": "time"}, "time is the outcome"),
        ({"competing": 7}, "does not occur"),
        ({"competing": 1}, "event of interest"),
        ({"probability": True}, "from 0 to 1"),
        ({"truth": "arm"}, "apply to a time-to-event outcome"),
        ({"truth": "event", "horizon": None}, "without --outcome"),
    ],
)
def test_bad_input_is_refused(table, options, message):
    with pytest.raises(gx.InputError, match=message):
        validate(table, **options)


GOALS = {
    "concordance": (0.6, 0.8),
    "auc": (0.6, 0.85),
    "sensitivity": (0.5, 0.8),
    "specificity": (0.5, 0.8),
    "ppv": (0.5, 0.85),
    "npv": (0.5, 0.85),
    "hazard_ratio": (1.5, 5),
    "risk_difference": (0.1, 0.5),
    "high_group_risk": (0.5, 0.8),
    "low_group_risk": (0.5, 0.2),
}


@pytest.mark.parametrize(("index", "status"), [(0, "met"), (1, "not met")])
def test_each_goal_is_tested_on_its_own_side(table, index, status):
    result = validate_with_plan(table, {name: goals[index] for name, goals in GOALS.items()})
    assert [row.extra["status"] for row in result.judgement.estimates] == [status] * len(GOALS)
    assert (result.verdict, result.judgement.deviations) == (status, ())
    low_risk = result.judgement["low_group_risk"]
    assert (low_risk.conf_low, low_risk.conf_high) == (
        0,
        select_row(result, "risk", group="low risk").conf_high,
    )
    assert result.judgement["hazard_ratio"].conf_low == pytest.approx(
        result["hazard_ratio"].conf_low
    )


def test_a_goal_for_the_brier_score_needs_risks(table):
    plan = {"test": {"score": "risk"}, "acceptance": {"brier": 0.25}, "design": {"horizon": 5}}
    result = validate(table, "risk", plan=plan, probability=True)
    expected = gx.calibration(gx.SurvivalOutcome(table.time, table.event), table.risk, horizon=5)
    assert result.verdict == "met"
    assert result.judgement["brier"].conf_high == pytest.approx(expected["brier"].conf_high)
    assert validate(table, "risk", plan=plan).verdict == "not evaluable"


def test_an_unplanned_endpoint_gives_no_verdict(table):
    goals = {"risk_difference": 0.1}
    assert list_voiding_keys(validate_with_plan(table, goals, horizon=3)) == ["design.horizon"]
    assert list_voiding_keys(validate_with_plan(table, goals, {"horizon": None}, horizon=5)) == [
        "design.horizon"
    ]
    assert list_voiding_keys(validate_with_plan(table, goals, threshold=0.5)) == ["test.threshold"]
    assert list_voiding_keys(validate_with_plan(table.assign(t=table.time), goals, time="t")) == [
        "design.time"
    ]
    other_unit = validate_with_plan(table, goals, {"time_unit": "years"}, time_unit="months")
    assert list_voiding_keys(other_unit) == ["design.time_unit"]
    assert validate_with_plan(table, {"concordance": 0.6}, horizon=3).verdict == "met"


@pytest.mark.parametrize("name", GOALS)
def test_removing_wrong_calls_cannot_meet_a_goal(table, name):
    row = validate_with_plan(table, {name: GOALS[name][0]}).judgement[name]
    goals = {name: row.conf_high - 0.01 if name == "low_group_risk" else row.conf_low + 0.01}
    is_wrong = (table.marker >= 0) != ((table.event == 1) & (table.time <= 5))
    is_wrong &= np.arange(len(table)) % 2 == 0
    assert validate_with_plan(table[~is_wrong], goals).verdict == "met"
    assert (
        validate_with_plan(table.assign(marker=table.marker.mask(is_wrong)), goals).verdict
        == "not met"
    )
    assert (
        validate_with_plan(table.assign(qc=is_wrong * 1), goals, where="qc=0").verdict
        == "not evaluable"
    )
    no_follow_up = table.assign(time=table.time.mask(is_wrong))
    assert list_voiding_keys(validate_with_plan(no_follow_up, goals)) == [
        "acceptance.missing_outcomes"
    ]


def test_no_single_no_call_raises_a_limit():
    table, goals = simulate_cohort(24), {"concordance": 0.5, "hazard_ratio": 1}

    def get_lower_limits(table):
        return validate_with_plan(table, goals).judgement.tidy().conf_low

    expected = get_lower_limits(table)
    for sample in table.index:
        masked = table.assign(marker=table.marker.mask(table.index == sample))
        assert (get_lower_limits(masked) <= expected + 1e-9).all()


def test_a_score_that_measures_the_site_gets_no_verdict():
    table = simulate_cohort(effect=0)
    is_north = table.site == "north"
    table = table.assign(
        time=table.time / (1 + 4 * is_north), marker=table.marker + 6 * is_north - 3
    )
    result = validate_with_plan(table, {"concordance": 0.5}, {"horizon": 1})
    assert result.judgement["concordance"].conf_low > 0.5
    assert result.verdict == "not evaluable"
    assert "outcome_confounded" in [note.code for note in result.notes]


def test_goals_for_two_classes(table):
    def get_verdict(goals, **design):
        plan = {"test": TEST, "acceptance": goals, "design": design}
        return gx.validate("event", data=table, plan=plan).verdict

    assert get_verdict({"ppv": 0.5}, sampling="cohort") == "met"
    assert get_verdict({"ppv": 0.5}) == get_verdict({"concordance": 0.5}) == "not evaluable"
    assert get_verdict({"auc": 0.5}, horizon=5) == "not evaluable"


def test_the_report_has_each_analysis_and_no_patient_data(table, full_result, tmp_path):
    directory = full_result.save(tmp_path / "dossier")
    page = (directory / "report.html").read_text()
    assert re.search(r"The risk by 5 years was \d+\.\d% for “high risk”", page)
    tables = full_result.document().collect_tables()
    assert set(tables["checklist_remark"].query("item >= '13' and item <= '18'").status) == {
        "addressed"
    }
    numbers = "".join(path.read_text() for path in directory.rglob("*.csv"))
    assert "ZQ0" not in page + numbers
    lines = "".join(line for line in numbers.splitlines() if "median" not in line.lower())
    assert sum(repr(time)[:12] in lines for time in table.time) <= 1  # the median follow-up
    assert list(full_result.sample_rows())[:2] == ["time", "event"]


def test_plan_validate_and_verify_from_the_command_line(table, tmp_path):
    path, plan, output = tmp_path / "samples.csv", tmp_path / "plan.toml", tmp_path / "dossier"
    labels = {0: "alive", 1: "relapse", 2: "death"}
    table.assign(event=add_competing_events(table).event.map(labels)).to_csv(path)
    options = """--score marker --threshold 0 --time time --event event --event-value relapse
        --competing death --horizon 5 --time-unit years --hazard-ratio 1.2 --low-group-risk 0.5"""
    assert run_command("plan", *options.split(), "-o", plan).exit_code == 0
    assert run_command("validate", path, "--plan", plan, "-o", output).exit_code == 0
    assert json.loads((output / "results.json").read_text())["verdict"] == "met"
    assert run_command("verify", output).exit_code == 0


@pytest.fixture(scope="module")
def model():
    table = simulate_cohort(seed=1).rename(index="old_{}".format)
    outcome = gx.SurvivalOutcome(table.time, table.event, time_unit="years")
    return gx.Method().fit(simulate_expression(table), outcome, horizon=5).lock()


def simulate_expression(table):
    values = np.random.default_rng(len(table.index[0])).normal(8, 1, (len(table), 12))
    values[:, :3] += table.marker.to_numpy()[:, None]
    return pd.DataFrame(values, table.index, [f"g{number}" for number in range(12)])


def test_a_model_is_validated_on_its_own_predictions(table, model, tmp_path):
    expression = simulate_expression(table)
    plan = gx.write_plan(tmp_path / "plan.toml", model=model, brier=0.3, **FOLLOW_UP)
    result = gx.validate(data=table, model=model, expression=expression[1:], plan=plan)
    predictions = model.predict(expression[1:])
    outcome = gx.SurvivalOutcome(table.time, table.event)
    expected = gx.calibration(outcome, predictions.risk, horizon=5)["brier"].estimate
    assert result["brier"].estimate == pytest.approx(expected)
    assert result.judgement["brier"].estimate > expected  # the absent sample is an error
    assert result.verdict == "met"
    assert result["risk"].extra["n"] == (predictions.call == model.call_labels[0]).sum()
    assert list(result.sample_rows().loc[predictions.index, "call: model score"]) == list(
        predictions.call
    )
    assert "time_unit_assumed" in [note.code for note in result.notes]
    assert "development_and_validation" in result.document().collect_tables()


@pytest.mark.parametrize(
    ("time_factor", "options", "message"),
    [
        (1, {"horizon": 3}, "by the horizon 5, not 3"),
        (1, {"time_unit": "months"}, "times in years, but these are in months"),
        (12, {}, "another unit"),
        (1, {"threshold": 0.123}, "locked at"),
        (1, {"truth": "arm", "horizon": None}, "The model is prognostic"),
    ],
)
def test_a_model_fixes_its_time_scale_and_groups(table, model, time_factor, options, message):
    options = {"model": model, "expression": simulate_expression(table), **options}
    with pytest.raises(gx.InputError, match=message):
        validate(table.assign(time=table.time * time_factor), None, **options)


@pytest.mark.shared
def test_a_signature_from_chop_is_validated_on_r_chop(shared, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    samples, expression = (
        shared / "data/dlbcl_lenz" / name for name in ("samples.csv", "expression.csv.gz")
    )
    follow_up = "--time time --event event --horizon 3 --time-unit years"
    development = f"{follow_up} --where study=CHOP --scheme kfold:k=2,repeats=1 --permutations 0"
    plan = f"{follow_up} --where study=R-CHOP --concordance 0.55 --hazard-ratio 1"
    model = ["--model", "dev/model.json"]
    for command in (
        ["develop", expression, samples, *development.split(), "--no-learning-curve", "-o", "dev"],
        ["plan", *model, *plan.split()],
        [
            "validate",
            samples,
            *model,
            "--expression",
            expression,
            "--plan",
            "plan.toml",
            "-o",
            "out",
        ],
        ["verify", "out"],
    ):
        assert run_command(*command).exit_code == 0
    results = json.loads((tmp_path / "out/results.json").read_text())
    assert results["verdict"] == "met"
    assert "deviations" not in results["tables"]
    performance = pd.read_csv("out/tables/performance.csv").set_index("term").estimate
    assert performance["concordance"] > 0.64  # cv.glmnet's ridge has 0.658
    # Rituximab lowers the mortality that the model learnt from CHOP.
    assert "miscalibrated" in [note["code"] for note in results["notes"]]


@pytest.mark.parametrize("censoring_effect", [1, 0, -1])
def test_censoring_that_depends_on_the_score_voids_the_weighted_criteria(censoring_effect):
    rng = np.random.default_rng(0)
    marker, event_time = rng.normal(size=600), rng.exponential(9, 600)
    censoring_time = rng.exponential(4 * np.exp(-censoring_effect * marker))
    time, event = np.minimum(event_time, censoring_time), event_time <= censoring_time
    table = pd.DataFrame({"time": time, "event": event, "marker": marker})
    result = validate_with_plan(table, {"auc": 0.5, "specificity": 0.5, "hazard_ratio": 1})
    statuses = {row.term: row.extra["status"] for row in result.judgement.estimates}
    expected = "not evaluable" if censoring_effect else "not met"
    assert statuses == {"auc": expected, "specificity": expected, "hazard_ratio": "not met"}
    [*_, headline] = build_headlines(result.estimates, result.findings[0])
    assert ("AUC" in repr(headline)) == (censoring_effect == 0)
    outcome = gx.SurvivalOutcome(time, event)
    calibration = gx.calibration(outcome, 1 / (1 + np.exp(-marker)), horizon=5)
    for each in (result, calibration):
        messages = [n.message for n in each.notes if n.code == "censoring_depends_on_score"]
        assert len(messages) == abs(censoring_effect)
        assert all(("higher predicted" in text) == (censoring_effect > 0) for text in messages)


def test_survival_at_a_time_beyond_follow_up_has_a_note(table):
    notes = validate(table, threshold=0, times=[99]).notes
    assert [note.code for note in notes if "time 99" in note.message] == ["beyond_follow_up"] * 2

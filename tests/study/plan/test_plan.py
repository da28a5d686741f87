import re

import numpy as np
import pytest
from scipy import stats

import gxstats as gx
from gxstats.study.plan.author import STATEMENTS
from gxstats.study.sections.common.guidelines import GUIDELINES
from tests.study.studies import A, Y, expand_counts, run_cli, simulate_patients

GOALS = {"sensitivity": 0.75, "specificity": 0.75}
DATA = simulate_patients()


def validate_counts(tp, fn, fp, tn, **acceptance):
    return gx.validate(tp=tp, fn=fn, fp=fp, tn=tn, plan={"acceptance": GOALS | acceptance})


def test_a_written_plan_reads_back(tmp_path):
    words = 'Two lines,\n"quoted", with \\ and β 🧬'
    path = gx.write_plan(tmp_path / "p.toml", threshold=0.1 + 0.2, priors=(0.1,), title=words)
    plan = gx.read_plan(path)
    assert (plan.test.threshold, plan.analysis.priors, plan.study.title) == (
        0.1 + 0.2,
        [0.1],
        words,
    )


def test_the_examples_in_a_blank_plan_are_valid(tmp_path):
    path = tmp_path / "plan.toml"
    assert run_cli("plan", "-o", path).exit_code == 0
    path.write_text(re.sub(r"(?m)^# (?!model_hash|comparator)(\w+ = )", r"\1", path.read_text()))
    plan = gx.read_plan(path)
    assert plan.acceptance.goals().items() >= (GOALS | {"auc": 0.7, "brier": 0.2}).items()
    assert plan.get_statements() == {"reference_standard": "Histology"}  # blanks are not statements


def test_an_existing_plan_is_not_overwritten(tmp_path):
    path = gx.write_plan(tmp_path / "plan.toml", title="Mine")
    assert run_cli("plan", "-o", path).exit_code == 2
    assert gx.read_plan(path).study.title == "Mine"
    with pytest.raises(gx.InputError, match="Did you mean 'sensitivity'"):
        gx.write_plan(path, overwrite=True, sensitivty=0.8)


def test_all_mistakes_are_reported_together_by_key(tmp_path):
    path = tmp_path / "plan.toml"
    path.write_text(
        'threshold = 1\n[acceptance]\nsensitivity = 80\nspecifity = 0.7\nalpha = "0.05"\n'
        'method = "exactly"\n[analysis]\npriors = [0.1, 0]\n[test]\nmodel_hash = "abc"\n[sise]\n'
    )
    with pytest.raises(gx.InputError, match="8 mistakes") as caught:
        gx.read_plan(path)
    lines = dict(line.strip().split(": ", 1) for line in str(caught.value).splitlines()[1:])
    assert "write 0.8" in lines["acceptance.sensitivity"]
    assert "Did you mean 'specificity'" in lines["acceptance.specifity"]
    assert "under [test]" in lines["threshold"]
    assert "Did you mean 'size'" in lines["sise"]
    assert {"acceptance.alpha", "acceptance.method", "analysis.priors[2]", "test.model_hash"} < set(
        lines
    )


def test_a_character_that_an_editor_hides_is_shown(tmp_path):
    path = tmp_path / "plan.toml"
    path.write_text("[acceptance]\nsensitivity =\xa00.8\n", "utf-8")
    with pytest.raises(gx.InputError, match=r"line 2.*\\xa0"):
        gx.read_plan(path)


@pytest.mark.parametrize("tp", range(44, 52))
def test_a_criterion_is_met_when_the_exact_one_sided_test_passes(tp):
    test = stats.binomtest(tp, 54, 0.75, alternative="greater")
    result = validate_counts(tp, 54 - tp, 0, 100)
    row = result.judgement["sensitivity"]
    assert result.verdict == ("met" if test.pvalue < 0.025 else "not met")
    assert (row.p_value, row.conf_low) == pytest.approx(
        (test.pvalue, test.proportion_ci(0.975).low)
    )


def test_the_plan_can_name_another_interval_or_level():
    # 13 of 13: the exact limit is 0.025 ** (1 / 13) = 0.753, and for 12 of 12 it is 0.735.
    assert [validate_counts(n, 0, 0, 99).verdict for n in (12, 13)] == ["not met", "met"]
    assert (
        validate_counts(12, 0, 0, 99, method="wilson").verdict == "met"
    )  # 12 / (12 + 1.96 ** 2) = 0.758
    assert validate_counts(12, 0, 0, 99, alpha=0.05).verdict == "met"  # 0.05 ** (1 / 12) = 0.779


def test_every_criterion_must_be_met():
    result = validate_counts(100, 0, 30, 70)
    assert result.verdict == "not met"
    assert result.judgement.tidy().status.tolist() == ["met", "not met"]


def test_no_calls_are_errors_unless_the_plan_excludes_them():
    truth, calls = expand_counts(30, 0, 0, 30)
    calls[:10] = np.nan
    assert gx.validate(truth, calls, plan={"acceptance": GOALS}).verdict == "not met"
    lenient = {"acceptance": GOALS | {"no_calls": "excluded"}}
    assert gx.validate(truth, calls, plan=lenient).verdict == "met"


PLAN = {
    "test": {"score": "marker", "threshold": 1.0, "positive": "case"},
    "acceptance": {"sensitivity": 0.5, "auc": 0.7},
    "analysis": {"subgroups": ["sex"], "prevalence": [0.1]},
    "size": {"n_cases": 40, "n_controls": 80},
}


def test_the_plan_supplies_the_options():
    result = gx.validate("class", data=DATA, plan=PLAN)
    assert (result.verdict, result.judgement.deviations) == ("met", ())
    assert result["sensitivity"].estimate == (DATA.marker[DATA["class"] == "case"] >= 1).mean()
    assert result["ppv"].extra["prevalence"] == 0.1
    assert "sex" in set(result.analyses["subgroups"].tidy().factor)


@pytest.mark.parametrize(
    ("options", "key"),
    [
        ({"threshold": 0.9}, "test.threshold"),
        ({"score": "old"}, "test.score"),
        ({"direction": "lower"}, "test.direction"),
        ({"positive": "control"}, "test.positive"),
    ],
)
def test_another_test_than_the_plans_is_not_evaluable(options, key):
    result = gx.validate("class", data=DATA, plan=PLAN, **options)
    assert result.verdict == "not evaluable"
    assert [d.key for d in result.judgement.deviations if d.voids] == [key]
    assert set(result.judgement.tidy().status) == {"not evaluable"}


def test_other_deviations_are_listed_and_leave_the_verdict():
    data = DATA[6:].drop(columns="sex")
    result = gx.validate("class", data=data, plan=PLAN, by="arm", holdout=True)
    assert result.verdict == "met"
    assert [(d.key, d.planned, d.found) for d in result.judgement.deviations] == [
        ("size.n_cases", "40", "38"),
        ("size.n_controls", "80", "76"),
        ("design.holdout", "a separate cohort", "a hold-out"),
        ("analysis.subgroups", "sex", "not analysed: no such column"),
        ("analysis.subgroups", "not in the plan", "arm"),
    ]


@pytest.mark.parametrize("threshold", [None, 4])
def test_a_cut_off_that_the_plan_does_not_fix_gets_no_verdict(threshold):
    plan = {"acceptance": {"sensitivity": 0.1}}
    assert gx.validate(Y, A, threshold=threshold, plan=plan).verdict == "not evaluable"


def test_criteria_that_cannot_be_tested_get_no_verdict():
    assert gx.validate(Y, A, plan={}).verdict == "not evaluable"
    assert validate_counts(50, 0, 0, 50, auc=0.6).verdict == "not evaluable"
    assert gx.validate(Y, A).verdict is None


def test_the_authors_statements_fill_the_checklist():
    def get_status(plan):
        document = gx.validate(Y, A, threshold=4, plan=plan).document()
        return document.collect_tables()["checklist_stard"].set_index("item").status

    blank, filled = get_status(None), get_status({"study": {"funding": "None.", "abstract": " "}})
    assert blank[["30", "2", "24", "17"]].tolist() == [
        "not supplied",
        "in part",
        "addressed",
        "not analysed",
    ]
    assert filled[["30", "2"]].tolist() == ["addressed", "in part"]


@pytest.mark.parametrize(("name", "count"), [("STARD 2015", 30), ("TRIPOD+AI", 27), ("REMARK", 20)])
def test_each_checklist_has_all_its_items_and_can_be_completed(name, count):
    items = GUIDELINES[name]
    assert {int(item.number.rstrip("abcdefg")) for item in items} == set(range(1, count + 1))
    needs = {
        need for item in items for need in re.split("[ |]", item.requirements) if need[0] != "@"
    }
    assert needs <= {*STATEMENTS, "reference_standard", "size_rationale", "sampling", "cutoff"}


@pytest.mark.parametrize(("direction", "sign"), [("higher", 1), ("lower", -1)])
def test_missing_scores_count_against_a_goal_for_the_auc(direction, sign):
    truth, scores = np.repeat([0, 1], 50), sign * np.arange(100.0)
    scores[30:70] = np.nan
    plan = {"test": {"direction": direction}, "acceptance": {"auc": 0.8}}
    result = gx.validate(truth, scores, plan=plan)
    assert result.verdict == "not met"
    assert result.judgement["auc"].estimate == pytest.approx(30 * 30 / (50 * 50))
    plan["acceptance"]["no_calls"] = "excluded"
    assert gx.validate(truth, scores, plan=plan).verdict == "met"


def test_scores_without_a_name_are_taken_for_the_plans():
    result = gx.validate(DATA["class"].to_numpy(), DATA.marker.to_numpy(), plan=PLAN)
    assert result.verdict == "met"
    renamed = DATA.marker.rename("score")
    assert gx.validate(DATA["class"], renamed, plan=PLAN).verdict == "not evaluable"


def test_calls_as_labels_are_judged_with_the_plans_cut_off_listed_as_unchecked():
    data = DATA.assign(marker=np.where(DATA.marker >= 1, "case", "control"))
    result = gx.validate("class", data=data, plan=PLAN | {"acceptance": {"sensitivity": 0.5}})
    assert result.verdict == "met"
    assert [d.found for d in result.judgement.deviations] == ["not checked: no scores"]


def test_a_plan_states_its_format_and_a_later_one_is_refused(tmp_path):
    path = gx.write_plan(tmp_path / "plan.toml")
    assert gx.validate(Y, A, plan=path).verdict == "not evaluable"
    path.write_text(path.read_text().replace("format_version = 1", "format_version = 2"))
    with pytest.raises(gx.InputError, match=r"format_version 2.*upgrade"):
        gx.read_plan(path)


@pytest.mark.parametrize(("study", "status"), [({}, "in part"), ({"assay": "Kit"}, "addressed")])
def test_ready_made_calls_leave_the_cut_off_to_the_author(study, status):
    result = gx.validate(tp=45, fn=5, fp=10, tn=90, plan={"study": study})
    assert (
        result.document().collect_tables()["checklist_stard"].set_index("item").status["12a"]
        == status
    )

import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import gxstats as gx
from gxstats.stats.confounding import build_confounding_notes, run_homogeneity_test
from tests.study.studies import (
    A,
    B,
    Y,
    expand_counts,
    get_note_codes,
    read_results,
    simulate_patients,
)

DATA = simulate_patients()
COMMON = {"data": DATA, "positive": "case"}


def get_terms(result):
    return set(result.tidy().term)


def test_a_score_at_the_cut_off_is_positive():
    result = gx.validate(Y, A, threshold=4)
    assert [result[t].estimate for t in ("sensitivity", "specificity", "auc")] == [1, 0.75, 0.875]
    assert "score >= 4" in str(result)


def test_the_direction_is_declared_and_never_guessed():
    lower = -np.array(A)
    assert gx.validate(Y, lower)["auc"].estimate == 0.125
    result = gx.validate(Y, lower, direction="lower", threshold=-4)
    assert [result[t].estimate for t in ("sensitivity", "specificity", "auc")] == [1, 0.75, 0.875]


def test_a_cut_off_chosen_on_the_data_stays_out_of_the_headline():
    result = gx.validate(Y, A)
    assert get_terms(result) == {"auc"}
    assert "exploratory_cutoff" in get_note_codes(result)
    assert "exploratory" in result.document().sections[3].title


def test_scores_calls_labels_and_counts_give_one_table():
    truth, calls = expand_counts(3, 1, 2, 4)
    classes = np.where(truth, "R", "NR")
    results = [
        gx.validate(tp=3, fn=1, fp=2, tn=4),
        gx.validate(truth, calls),
        gx.validate(truth, 1 - calls, direction="lower"),
        gx.validate(truth, 5 + calls, threshold=6),
        gx.validate(classes, np.where(calls, "r", "NR"), positive="R"),
        gx.validate(truth, np.where(calls, "high", "low"), positive_call="high"),
    ]
    for result in results:
        assert (result["sensitivity"].estimate, result["specificity"].estimate) == (3 / 4, 4 / 6)


def test_predictive_values_need_a_prevalence_or_a_cohort():
    counts = {"tp": 45, "fn": 5, "fp": 5, "tn": 45}
    assert not {"ppv", "npv"} & get_terms(gx.validate(**counts))
    assert not {"ppv", "npv"} & get_terms(gx.validate(**counts, sampling="case_control"))
    assert gx.validate(**counts, sampling="cohort")["ppv"].estimate == 0.9
    stated = gx.validate(**counts, prevalence=0.01)
    assert stated["ppv"].estimate == pytest.approx(0.08333, abs=1e-5)
    assert "PPV at prevalence 1%" in str(stated)


def test_no_table_of_a_case_control_study_has_its_own_predictive_values():
    cuts = {"marker": [1, 2], "old": 1}
    result = gx.validate("class", ["marker", "old"], threshold=cuts, **COMMON)
    for table in result.document().collect_tables().values():
        assert not any(term.startswith(("ppv", "npv", "risk")) for term in table.get("term", []))


def test_without_a_reference_standard_nothing_is_called_sensitivity(tmp_path):
    data = DATA.assign(marker=DATA.marker.where(np.arange(120) > 3))
    result = gx.validate(
        "class",
        ["marker", "old"],
        data=data,
        positive="case",
        threshold={"marker": 1, "old": 1},
        agreement=True,
        sampling="cohort",
        by="sex",
    )
    is_case = data["class"] == "case"
    assert result["ppa"].estimate == (data.marker[is_case] >= 1).mean()
    page = result.report(tmp_path / "report.html").read_text("utf-8").lower()
    for word in ("sensitivity", "specificity", "predictive value", "likelihood ratio"):
        assert word not in page
    assert "positive percent agreement" in page


def test_a_missing_score_counts_as_an_error_and_shows_in_the_flow():
    result = gx.validate([*Y, 1, None], [*A, np.nan, 9], threshold=4)
    assert result["sensitivity"].estimate == 4 / 5
    assert result["auc"].estimate == 0.875
    tables = result.document().collect_tables()
    flow = tables["flow"].set_index("description").n
    assert (flow["samples supplied"], flow["with no outcome"], flow["No valid score"]) == (10, 1, 1)
    assert tables["flow"].query("stage == 'group'").n.sum() == flow["samples analysed"] == 9
    counted = tables["no_calls"].query("term == 'sensitivity'").set_index("no_calls").estimate
    assert counted.to_dict() == {"errors": 0.8, "positive": 1, "negative": 0.8, "excluded": 1}


def test_every_column_is_matched_by_id():
    expected = gx.validate("class", "marker", threshold=1, by="sex", **COMMON)
    result = gx.validate(
        DATA["class"], DATA.marker[::-1], positive="case", threshold=1, by=DATA.sex.sample(frac=1)
    )
    pd.testing.assert_frame_equal(result.tidy(), expected.tidy())
    pd.testing.assert_frame_equal(
        result.analyses["subgroups"].tidy(), expected.analyses["subgroups"].tidy()
    )


def test_a_sample_without_its_subgroup_stays_in_the_study():
    result = gx.validate(DATA["class"], DATA.marker, positive="case", threshold=1, by=DATA.sex[10:])
    assert result["sensitivity"].extra["n"] + result["specificity"].extra["n"] == 120
    rows = result.analyses["subgroups"].tidy().query("level == 'missing' and term != 'auc'")
    assert rows.n.sum() == 10


def test_each_cohort_is_analysed_alone_and_then_pooled():
    result = gx.validate("class", "marker", threshold=1, cohort="arm", **COMMON)
    rows = result.analyses["subgroups"].tidy().set_index(["level", "term"]).estimate
    for arm, own in DATA.groupby("arm"):
        cases, controls = (own.marker[own["class"] == name] for name in ("case", "control"))
        assert rows[arm, "sensitivity"] == (cases >= 1).mean()
        assert rows[arm, "specificity"] == (controls < 1).mean()
        u = stats.mannwhitneyu(cases, controls).statistic
        assert rows[arm, "auc"] == pytest.approx(u / len(cases) / len(controls))
    assert rows["All samples", "sensitivity"] == result["sensitivity"].estimate


def test_a_subgroup_of_one_class_has_only_the_rate_that_is_defined():
    result = gx.validate(Y, A, threshold=4, by=list("aaabbbbb"))
    rows = result.analyses["subgroups"].tidy().query("level == 'a'").set_index("term").estimate
    assert rows["specificity"] == 1
    assert rows[["sensitivity", "auc"]].isna().all()


def test_the_test_of_homogeneity_is_fishers_in_a_symmetric_table():
    _, p_value = run_homogeneity_test(np.array([9, 4]), np.array([12, 12]))
    assert p_value == pytest.approx(stats.fisher_exact([[9, 3], [4, 8]]).pvalue, abs=0.01)


def test_repeating_each_patients_sample_does_not_narrow_the_verdicts_limit():
    plan = {"test": {"threshold": 1}, "acceptance": {"sensitivity": 0.5}}
    thrice = pd.concat([DATA] * 3).reset_index(names="person")

    def compute_limit(data, **options):
        result = gx.validate("class", "marker", data=data, positive="case", plan=plan, **options)
        return result.judgement["sensitivity"].conf_low

    assert compute_limit(thrice, patient="person") == pytest.approx(compute_limit(DATA), abs=0.01)
    assert compute_limit(thrice, patient=False) > compute_limit(DATA) + 0.04


def test_two_scores_are_compared_in_pairs():
    result = gx.validate("y ~ a + b", data=pd.DataFrame({"y": Y, "a": A, "b": B}))
    difference = result.comparisons["b"]["curves"]["auc_difference"]
    assert (difference.estimate, difference.p_value) == pytest.approx((0.1875, 0.16491), abs=1e-5)


def test_a_margin_and_curve_details_add_their_analyses():
    options = {"margin": 0.1, "curve_details": True, "threshold": {"a": 4, "b": 4}}
    result = gx.validate(Y, {"a": A, "b": B}, prevalence=0.2, **options)
    tables = result.document().collect_tables()
    # The difference is 0.1875 with z = 1.3887, so its standard error is 0.13502.
    test = result.comparisons["b"]["curves"]["auc_non_inferiority"]
    assert test.p_value == pytest.approx(stats.norm.sf(0.2875 / 0.13502), abs=1e-4)
    assert "sensitivity_non_inferiority" in set(tables["comparison_calls_2"].term)
    assert tables["curve_partial_auc"].estimate.tolist() == pytest.approx([0.1, 0.7222], abs=1e-4)
    assert {"curve_precision_recall", "curve_markers", "predictive_region"} <= set(tables)


def test_several_cut_offs_give_risk_groups_and_the_first_makes_the_calls():
    result = gx.validate(Y, A, threshold=[6.5, 3.5], time=[8, 7, 6, 5, 4, 3, 2, 1], event=[1] * 8)
    assert result["sensitivity"].estimate == 0.5
    groups = result.document().collect_tables()["risk_groups"].query("term == 'likelihood_ratio'")
    assert groups.estimate.tolist() == [0, 2, np.inf]
    assert result.analyses["survival"].table().n.tolist() == [3, 3, 2]


def test_the_hazard_ratio_is_of_positive_against_negative_calls():
    time, event = [3, 6, 8, 9, 2, 4, 5, 7], [1, 0, 1, 0, 1, 1, 1, 0]
    result = gx.validate(Y, [0, 0, 0, 0, 1, 1, 1, 1], time=time, event=event)
    assert result.analyses["survival"]["hazard_ratio"].estimate == pytest.approx(3.596, abs=1e-3)


def test_each_input_adds_its_section_and_its_guideline():
    result = gx.validate(
        "class",
        "risk",
        threshold=0.3,
        probability=True,
        time="time",
        event="event",
        adjust=["age", "sex"],
        treatment="arm",
        treated="drug",
        repeat=DATA.risk**0.9,
        **COMMON,
    )
    document = result.document()
    keys = [section.key for section in document.sections]
    assert keys[keys.index("roc") + 1 :] == [
        *("added_value", "calibration", "survival", "interaction", "reproducibility"),
        *("methods", "checklists", "provenance"),
    ]
    brier = ((DATA.risk - (DATA["class"] == "case")) ** 2).mean()
    assert result.analyses["calibration"]["brier"].estimate == pytest.approx(brier)
    remark = document.collect_tables()["checklist_remark"].set_index("item").status
    assert (remark["16"], remark["3"]) == ("addressed", "not supplied")
    assert {"checklist_stard", "checklist_tripod_ai"} <= set(document.collect_tables())


def test_characteristics_are_summarised_by_class_without_ids():
    data = DATA.assign(patient_id=np.arange(120) + 7000, surname=[f"N{i}" for i in range(120)])
    document = gx.validate("class", "marker", data=data, positive="case", threshold=1).document()
    table = document.collect_tables()["characteristics"].query("group == 'case'")
    cases = DATA[DATA["class"] == "case"]
    assert table.query("characteristic == 'age'")["median"].item() == cases.age.median()
    assert table.query("level == 'male'")["count"].item() == (cases.sex == "male").sum()
    assert not {"patient_id", "surname"} & set(table.characteristic)


def test_a_site_that_is_confounded_with_class_is_detected_by_default():
    data = DATA.assign(hospital=DATA["class"].map({"case": "A", "control": "B"}))
    assert "class_confounded" in get_note_codes(
        gx.validate("class", "marker", data=data, positive="case")
    )
    assert "class_confounded" not in get_note_codes(
        gx.validate("class", "marker", site="arm", **COMMON)
    )


def test_sites_assigned_at_random_are_seldom_flagged():
    rng, is_case = np.random.default_rng(0), np.arange(40) < 15
    flagged = [
        build_confounding_notes(is_case, pd.Series(rng.integers(8, size=40)), "s")
        for _ in range(100)
    ]
    assert sum(map(len, flagged)) <= 4


def test_cut_offs_may_come_as_an_array(tmp_path):
    gx.validate(Y, A, threshold=np.array([4, 7])).save(tmp_path)
    assert read_results(tmp_path)["provenance"]["options"]["threshold"] == [4, 7]


def test_a_hold_out_is_not_reported_as_an_independent_cohort():
    result = gx.validate(Y, A, threshold=4, holdout=True)
    assert "not an independent cohort" in " ".join(str(result).split())


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (("class",), {}, "nothing to validate"),
        (("class", "markr"), {}, "Did you mean 'marker'"),
        (("class", "sex"), {}, "positive_call"),
        (("class", "class"), {}, "cannot also be a score"),
        (("class", ["marker", "old"]), {"threshold": [1, 2]}, "name the score of each cut-off"),
        (("class", "marker"), {"threshold": {"olde": 1}}, "no score 'olde'"),
        (("class", "marker"), {"time": "time"}, "both time= and event="),
        (("class", "marker"), {"treated": "drug"}, "goes with treatment="),
        (("class", "marker"), {"agreement": True}, "give a cut-off"),
        (("class", "marker"), {"agreement": True, "prevalence": 0.1}, "need the true class"),
        (("class", "marker"), {"prevalence": 10}, "write 0.1"),
        (("class", "marker"), {"margin": 0.1}, "needs a second test"),
        (("class", "marker"), {"cost_fn": 5}, "needs prior"),
        (("class", "marker"), {"probability": True}, "must hold probabilities"),
        (("class", "marker"), {"by": "sample"}, "holds sample or patient ids"),
        (("class", "marker"), {"patient": "age", "adjust": "sex"}, "one sample for each patient"),
        (("class", "marker"), {"tp": 1}, "not both"),
        (("class",), {"expression": DATA}, "go together"),
    ],
)
def test_invalid_input_is_explained(arguments, options, message):
    with pytest.raises(gx.InputError, match=message):
        gx.validate(*arguments, **COMMON, **options)


def test_the_inputs_are_untouched():
    data = DATA.copy()
    gx.validate("class", "marker", data=data, positive="case", by=["sex", "age"], repeat="old")
    pd.testing.assert_frame_equal(data, DATA)


@pytest.mark.shared
def test_golubs_training_set_is_confounded_with_hospital(shared):
    samples = gx.read_samples(shared / "data/leukemia_golub/samples.csv").query("cohort == 'train'")
    [note] = build_confounding_notes(
        (samples["class"] == "AML").to_numpy(), samples.hospital, "hospital"
    )
    assert "determines the class" in note.message


@pytest.mark.parametrize("density", ["empirical", "normal_unequal"])
def test_chosen_cut_offs_print_short_and_are_saved_whole(density, tmp_path):
    options = {"positive": "case", "prior": 0.3, "density": density, "curve_details": True}
    result = gx.validate("class", "risk", data=DATA, **options)
    results = result.findings[0]
    page = gx.report(
        result, results.bayes, results.exploratory, path=tmp_path / "a.html"
    ).read_text()
    assert not re.findall(r"\d\.\d{9,}", re.sub(r'src="[^"]*"', "", page))
    printed, whole = (
        float(re.search(r"The cut-off ([\d.]+)", page)[1]),
        results.exploratory.threshold,
    )
    assert printed != whole
    assert (DATA.risk >= printed).equals(DATA.risk >= whole)
    assert whole in result.document().collect_tables()["exploratory_cutoff"].estimate.tolist()


def test_a_score_of_few_values_is_counted_and_not_plotted():
    scores = [0, 0, 0, 1, 1, 2, 2, np.nan]
    counts = gx.validate(Y, scores, threshold=1).document().collect_tables()["score_counts"]
    assert counts.to_numpy().tolist() == [[0, 0, 3], [1, 1, 1], [2, 2, 0]]


def test_data_is_a_table_and_not_its_path():
    with pytest.raises(gx.InputError, match="must be a DataFrame"):
        gx.validate("class", "marker", data="scores.csv")


def get_rates(result):
    return result["sensitivity"].estimate, result["specificity"].estimate


def test_calls_of_0_and_1_must_be_explained_where_the_positive_class_is_0():
    truth, calls = (1 - values for values in expand_counts(3, 1, 2, 4))
    with pytest.raises(gx.InputError, match="positive_call"):
        gx.validate(truth, calls, positive=0)
    result = gx.validate(truth, calls, positive=0, positive_call=0)
    assert get_rates(result) == (3 / 4, 4 / 6)
    assert "positive call: score = 0" in str(result)


def test_calls_may_be_class_labels_that_are_numbers():
    truth, calls = expand_counts(3, 1, 2, 4)
    assert get_rates(gx.validate(2 - truth, 2 - calls, positive=1)) == (3 / 4, 4 / 6)
    assert get_rates(gx.validate(1 + truth, [1] * 10, positive=2)) == (0, 1)


def test_a_named_third_result_is_a_no_call_among_calls_or_scores():
    calls = ["neg", "neg", "pos", "Invalid", "pos", "pos", "pos", "invalid"]
    with pytest.raises(gx.InputError, match="--no-call"):
        gx.validate(Y, calls, positive_call="pos")
    assert get_rates(gx.validate(Y, calls, positive_call="pos", no_call="invalid")) == (
        3 / 4,
        2 / 4,
    )
    cycles = [35, 33, 20, "failed", 21, 22, 23, "failed"]
    result = gx.validate(Y, cycles, threshold=30, direction="lower", no_call="failed")
    assert get_rates(result) == (3 / 4, 2 / 4)


def test_a_cut_off_that_nobody_reaches_is_not_taken_for_a_misspelt_call():
    assert "no_positive_call" not in get_note_codes(gx.validate(Y, A, threshold=100))


def test_page_one_says_that_its_auc_leaves_out_samples_with_no_score(tmp_path):
    result = gx.validate(Y, [np.nan, *A[1:]], threshold=4)
    page = result.report(tmp_path / "report.html").read_text(encoding="utf-8")
    assert "ROC curve: Left out 1 sample" in page.partition("Contents")[0]


def test_a_positive_call_that_no_test_can_use_is_refused():
    levels = ["low", "middle", "high"]
    grades = pd.Categorical(np.resize(levels, len(Y)), levels, ordered=True)
    with pytest.raises(gx.InputError, match="no test is a column of two calls"):
        gx.validate(Y, grades, positive_call="high")

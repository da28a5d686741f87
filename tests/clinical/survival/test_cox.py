"""Expected values are from R 4.2.2 with survival 3.5.3, unless a test says otherwise."""

import math

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import gxstats as gx

# fmt: off
TRIAL = pd.DataFrame({
    "t": [1, 1, 2, 2, 2, 3, 4, 4, 5, 6, 6, 7, 8, 8, 9, 10, 11, 12, 12, 14, 15, 17, 18, 20],
    "e": [1, 1, 1, 0, 1, 1, 1, 1, 0, 1, 1, 0, 1, 1, 1, 0, 1, 1, 0, 1, 0, 1, 1, 0],
    "g": list("hhhlhhlhhlhlhlllhllhlllh"),
    "age": [71, 64, 58, 66, 75, 52, 69, 61, 49, 73, 55, 60, 67, 45, 63, 57, 50, 70, 48, 59, 62, 44,
            53, 47],
    "grade": [3, 2, 3, 1, 2, 3, 1, 2, 2, 3, 1, 1, 2, 3, 2, 1, 3, 1, 2, 1, 3, 2, 1, 2],
    "arm": [1, 0, 0, 1, 1, 0] * 4,
})
# fmt: on


def fit_trial(**options):
    reference = {"grade": 1, "g": "l"}
    return gx.cox("t", "e", ["age", "grade", "g"], reference=reference, data=TRIAL, **options)


@pytest.mark.parametrize(
    ("ties", "coef", "chi_squares"),
    [
        (
            "efron",
            [0.1050831976934, 0.0803712065083, 1.0491354269496, 1.4079053487347],
            [0.0406238481027, 1.3128788764734, 3.7308427242554, 5.3789122544598],
        ),
        (
            "breslow",
            [0.0991582870956, 0.0554757786090, 0.9987921136695, 1.3398031921101],
            [0.0393868883629, 1.2816144857371, 3.5302627306090, 4.8206622704766],
        ),
    ],
)
def test_proportional_hazards_check_is_that_of_cox_zph(ties, coef, chi_squares):
    result = fit_trial(ties=ties)
    checks = result.tidy().query("term == 'proportional_hazards'")
    assert result.coef == pytest.approx(coef, rel=1e-8)
    assert checks["statistic"].tolist() == pytest.approx(chi_squares, rel=1e-7)
    assert checks["df"].tolist() == [1, 2, 1, 4]


def test_scaled_residuals_are_those_of_cox_zph():
    first = fit_trial().residuals().loc[1].sort_values("age").to_numpy()
    expected = [
        [0.0430028177664, 2.88723401736, -0.238890262753, 0.558494029031],
        [0.2839626167446, -1.81249389634, 3.709784917292, 4.866579295738],
    ]
    np.testing.assert_allclose(first, expected, rtol=1e-6)


def test_survival_adjusts_and_checks_as_r_does():
    data = TRIAL.astype({"grade": "category"})
    result = gx.survival("t", "e", "g", reference="l", adjust=["age", "grade"], data=data)
    assert math.log(result["adjusted_hazard_ratio"].estimate) == pytest.approx(1.4079053487347)
    assert result["adjusted_likelihood_ratio"].statistic == pytest.approx(5.74520108605)
    assert result["proportional_hazards"].p_value == pytest.approx(0.0477315405478)
    assert result["follow_up"].estimate == 15
    assert "hazards_not_proportional" in {note.code for note in result.notes}


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_agrees_with_statsmodels_on_heavy_ties(ties):
    from statsmodels.duration.hazard_regression import PHReg

    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 3)) * [1, 100, 0.01]
    time, event = np.ceil(3 * rng.exponential(np.exp(x[:, 0]))), rng.random(200) < 0.7
    ours, theirs = gx.cox(time, event, x, ties=ties), PHReg(time, x, event, ties=ties).fit()
    assert ours.coef == pytest.approx(theirs.params, rel=1e-7)
    assert ours.std_error == pytest.approx(theirs.bse, rel=1e-7)


def test_units_and_origin_of_a_covariate_do_not_matter():
    plain = gx.cox(TRIAL.t, TRIAL.e, TRIAL.age)
    moved = gx.cox(TRIAL.t, TRIAL.e, TRIAL.age * 1e6 + 1e12)
    assert moved.coef * 1e6 == pytest.approx(plain.coef)


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_outlier_at_the_first_event_does_not_overflow(ties):
    """That patient's term of the likelihood is 1, so the fit is that of the others."""
    others = gx.cox(TRIAL.t, TRIAL.e, TRIAL.age, ties=ties)
    everyone = gx.cox([0.5, *TRIAL.t], [1, *TRIAL.e], [20_000, *TRIAL.age], ties=ties)
    assert everyone.coef == pytest.approx(others.coef, rel=1e-5)
    assert everyone.std_error == pytest.approx(others.std_error, rel=1e-4)


@pytest.mark.parametrize("n", [4, 30, 1000])
def test_score_that_orders_all_events_has_no_finite_hazard_ratio(n):
    score = np.sort(np.random.default_rng(n).normal(size=n))[::-1]
    row = gx.cox(np.arange(n), np.ones(n), score)["hazard_ratio"]
    assert math.isnan(row.estimate)
    assert row.conf_low > (1 if n > 4 else 0)
    assert row.conf_high == math.inf


def test_other_coefficients_are_estimated_beside_an_infinite_one():
    """In the limit, patients of the group without events are in no risk set."""
    cured = (TRIAL.e == 0) & (TRIAL.t > 6)
    result = gx.cox(TRIAL.t, TRIAL.e, {"cured": cured, "age": TRIAL.age})
    without = gx.cox("t", "e", "age", data=TRIAL[~cured])
    assert math.isnan(result.coef[0])
    assert (result.coef[1], result.std_error[1]) == pytest.approx(
        (*without.coef, *without.std_error)
    )


def test_redundant_and_constant_covariates_are_undefined():
    result = gx.cox(TRIAL.t, TRIAL.e, {"age": TRIAL.age, "months": TRIAL.age * 12, "one": [1] * 24})
    assert np.isnan(result.coef).tolist() == [False, True, True]
    assert result["likelihood_ratio"].extra["df"] == 1
    assert "'months', 'one'" in result.notes[0].message


def test_text_in_a_numeric_covariate_is_an_error():
    with pytest.raises(gx.InputError, match="sample 0 has 'unknown'"):
        gx.cox(TRIAL.t, TRIAL.e, ["unknown", *map(str, TRIAL.age[1:])])


def test_a_gene_matrix_is_refused():
    with pytest.raises(gx.InputError, match="limit is 200"):
        gx.cox(TRIAL.t, TRIAL.e, np.ones((24, 500)))


def test_plots_show_each_coefficient():
    result = fit_trial()
    labels = [label.get_text() for label in result.plot(Figure().subplots()).get_yticklabels()]
    assert labels == ["age", "grade: 2 vs 1", "grade: 3 vs 1", "g: h vs l"]
    assert (
        len(result.plot_residuals(Figure().subplots(), covariate="age").lines[0].get_xdata()) == 17
    )


def test_treatment_interaction_in_time_to_event():
    result = gx.treatment_interaction("arm", "g", positive="h", time="t", event="e", data=TRIAL)
    ratio = result["interaction"]
    assert (ratio.estimate, ratio.std_error) == pytest.approx((2.777605476198, 1.084316871457))
    assert result["interaction_test"].statistic == pytest.approx(0.885173727996)
    effects = result.tidy().query("term == 'hazard_ratio'").set_index("call")["estimate"]
    assert effects["l"] == pytest.approx(0.814557689207)
    assert effects["h"] == pytest.approx(0.814557689207 * 2.777605476198)
    assert len(result.plot_curves(Figure().subplots()).get_legend().get_texts()) == 4


def test_treatment_interaction_in_response_is_the_ratio_of_cross_products():
    counts = np.array([30, 10, 12, 28, 15, 25, 14, 26])
    call, arm = np.repeat(["pos", "neg"], 4), np.tile(np.repeat(["drug", "placebo"], 2), 2)
    columns = [np.repeat(column, counts) for column in (arm, call, np.tile(["CR", "PD"], 4))]
    options = {"treated": "drug", "positive": "pos", "response": columns[2], "responder": "CR"}
    result = gx.treatment_interaction(*columns[:2], **options)
    assert result["odds_ratio"].estimate == pytest.approx(7)
    assert result["interaction"].estimate == pytest.approx(7 / (15 * 26 / (25 * 14)))
    assert result["interaction"].std_error == pytest.approx(math.sqrt((1 / counts).sum()))  # Woolf
    assert result["response_rate"].estimate == 0.75
    assert len(result.plot(Figure().subplots()).get_yticklabels()) == 2
    for option in ("treated", "responder"):
        with pytest.raises(gx.InputError, match=f"{option}="):
            gx.treatment_interaction(*columns[:2], **options | {option: None})


def test_interaction_is_undefined_when_one_group_all_responds():
    result = gx.treatment_interaction("arm", "g", positive="h", response="e", data=TRIAL)
    assert math.isnan(result["interaction"].estimate)
    assert result["interaction"].conf_high == math.inf
    assert 0 < result["interaction_test"].p_value < 1


def test_interaction_needs_one_endpoint_and_all_four_groups():
    with pytest.raises(gx.InputError, match="one endpoint"):
        gx.treatment_interaction("arm", "g", positive="h", time="t", data=TRIAL)
    with pytest.raises(gx.InputError, match="both arms in both calls"):
        gx.treatment_interaction("arm", "arm", response="e", data=TRIAL)


def test_infinite_coefficients_are_found_exactly_when_each_event_has_the_top_score():
    rng, kinds = np.random.default_rng(0), set()
    for run in range(30):
        n = rng.choice([5, 15, 40])
        score = np.exp(3 * rng.normal(size=n)) if run % 2 else rng.normal(size=n)
        time = score.max() - score + rng.choice([0, 0.01, 0.3]) * rng.random(n)
        event = (rng.random(n) < 0.7) | (time == time.min())
        on_top = all(score[i] == score[time >= time[i]].max() for i in np.flatnonzero(event))
        assert math.isnan(gx.cox(time, event, score).coef[0]) == on_top
        kinds.add(on_top)
    assert kinds == {True, False}


def test_interaction_note_names_the_missing_call():
    data = TRIAL.assign(g=[None, "middle", *TRIAL.g[2:]])
    options = {"positive": "h", "negative": "l", "time": "t", "event": "e"}
    result = gx.treatment_interaction("arm", "g", **options, data=data)
    rest = gx.treatment_interaction("arm", "g", **options, data=TRIAL[2:])
    assert result["interaction"].estimate == rest["interaction"].estimate
    assert "no value for call (0)" in result.notes[0].message
    assert "with another call (1)" in result.notes[1].message

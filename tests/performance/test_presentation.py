"""Every performance result prints, tabulates and plots, also on degenerate data."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import gxstats as gx
from gxstats.core.result import TIDY_COLUMNS

NAME = r"$5_$10 \frac"
RNG = np.random.default_rng(0)
TRUTH = np.arange(40) % 2
SCORE, OTHER = (pd.Series(np.exp(RNG.normal(size=40) + TRUTH), name=name) for name in (NAME, "_b"))


def make_result_factories(truth, score, other, density="empirical"):
    curve, second = gx.roc(truth, score, n_boot=20), gx.roc(truth, other)
    test, rival = (gx.accuracy(truth, values, threshold=1.5) for values in (score, other))
    return {
        "proportion": lambda: gx.proportion(3, 9),
        "accuracy": lambda: test,
        "no_calls": test.no_call_analysis,
        "region": test.joint_region,
        "mapped_region": lambda: test.joint_region(shape="likelihood", prevalence=0.1),
        "cohort_region": lambda: test.joint_region(of="predictive_values"),
        "prevalence": lambda: test.at_prevalence([0.001, 0.2]),
        "agreement": lambda: gx.agreement(score > 1, truth),
        "risk_groups": lambda: gx.risk_groups(truth, score, cuts=[1, 2]),
        "roc": lambda: curve,
        "band": curve.band,
        "points": lambda: curve.specificity_at([0, 0.9, 1], method="bca"),
        "partial": lambda: curve.partial_auc(sensitivity=(0.5, 1)),
        "precision_recall": curve.precision_recall,
        "curves": lambda: gx.compare(
            curve, second, paired=True, margin=0.1, method="venkatraman", n_boot=20
        ),
        "tests": lambda: gx.compare(test, rival, paired=True, margin=0.1),
        "unpaired_tests": lambda: gx.compare(test, rival, paired=False, margin=0.1),
        "markers": lambda: gx.marker_table(truth, {NAME: score, "b": other}),
        "best": lambda: gx.best_threshold(truth, score, min_specificity=0.9, n_boot=20),
        "priors": lambda: gx.bayes_thresholds(truth, score, n_boot=20, density=density),
    }


ORDINARY = make_result_factories(TRUTH, SCORE, OTHER)
BAYES = gx.bayes_threshold(TRUTH, SCORE, prior=0.3, n_boot=20)


def render_plot(plot):
    ax = Figure(figsize=(6.2, 4), layout="constrained", dpi=30).subplots()
    assert plot(ax) is ax
    ax.figure.draw_without_rendering()
    return ax


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ORDINARY)
def test_results_print_tabulate_and_draw(name):
    result = ORDINARY[name]()
    assert tuple(result.tidy().columns[: len(TIDY_COLUMNS)]) == TIDY_COLUMNS
    assert result.title in result.summary()
    assert "<table" in result._repr_html_()
    assert render_plot(result.plot).has_data()


@pytest.mark.filterwarnings("error")
def test_secondary_plots_render():
    curve, priors = ORDINARY["roc"](), ORDINARY["priors"]()
    further = (curve.plot_scores, curve.smooth().plot, BAYES.plot_posterior, BAYES.plot_scores)
    for plot in (*further, priors.plot_rates, ORDINARY["curves"]().plot_differences):
        assert render_plot(plot).has_data()


def test_the_drawn_curve_has_the_reported_area_and_a_second_gets_its_own_colour():
    comparison = ORDINARY["curves"]()
    _, first, second = render_plot(comparison.plot).lines
    assert -np.trapezoid(*first.get_data()[::-1]) == pytest.approx(comparison.curves[0].auc)
    assert first.get_color() != second.get_color()


@pytest.mark.parametrize("seed", range(25))
def test_tiny_tied_and_infinite_data_keep_the_columns_and_raise_no_warning(seed):
    rng = np.random.default_rng(seed)
    truth = np.r_[0, 1, rng.integers(0, 2, seed % 6)]
    score, other = rng.choice([-np.inf, 1, 1, 1, 2, 3, np.inf], (2, len(truth)))
    for name, make in make_result_factories(truth, score, other).items():
        result = make()
        assert result.summary()
        assert list(result.tidy().columns) == COLUMNS[name]
        assert not any(row.conf_low > row.conf_high for row in result.estimates)


COLUMNS = {name: list(make().tidy().columns) for name, make in ORDINARY.items()}

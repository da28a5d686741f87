import numpy as np
import pytest
from click.testing import CliRunner

import gxstats as gx
from gxstats.cli.main import main


def test_schoenfeld_events_match_a_hand_calculation():
    # (1.959964 + 1.281552)^2 / (0.3 * 0.7 * 0.8 * log(1.5)^2) = 380.4
    options = {"event_probability": 0.25, "group_fraction": 0.3, "r_squared": 0.2}
    design = gx.size_events(hazard_ratio=1.5, power=0.9, **options)
    assert (design["n_events"].estimate, design.n) == (381, 1524)
    detectable = gx.size_events(n=1524, power=0.9, **options)["hazard_ratio"].estimate
    assert detectable == pytest.approx(1.5, abs=1e-3)
    power = gx.size_events(n=1524, hazard_ratio=1 / 1.5, **options)["power"].estimate
    assert power == pytest.approx(0.9, abs=1e-3)


def test_the_predicted_half_width_matches_a_simulated_cohort():
    rng, n = np.random.default_rng(0), 40_000
    event_time, censoring = rng.exponential(-1 / np.log(0.7), n), rng.uniform(0, 1 / 0.6, n)
    curve = gx.kaplan_meier(np.minimum(event_time, censoring), event_time < censoring, times=1)
    design = gx.size_risk_precision(risk=0.3, censored_fraction=0.6, group_fraction=0.5, n=2 * n)
    assert design["half_width"].estimate == pytest.approx(
        1.96 * curve["survival"].std_error, rel=0.02
    )


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("events --hazard-ratio 2 --event-probability 0.3 --power 0.8", "220 patients"),
        ("risk-precision --risk 0.1 --censored-fraction 0 --half-width 0.03", "385 patients"),
    ],
)
def test_the_commands_print_the_size(command, expected):
    assert expected in CliRunner().invoke(main, ["size", *command.split()]).output

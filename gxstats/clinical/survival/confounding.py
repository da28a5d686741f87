"""Confounding between site and time to event."""

import pandas as pd

from gxstats.clinical.survival.log_rank import run_log_rank_test
from gxstats.core.follow_up import FollowUp
from gxstats.core.labels import encode_labels
from gxstats.core.notes import Note
from gxstats.core.text import format_p_value

_SIGNIFICANCE_LEVEL = 0.01


def build_survival_confounding_notes(
    follow_up: FollowUp, site: pd.Series, name: str
) -> tuple[Note, ...]:
    """Return a note if survival differs between the levels of ``site``, with p < 0.01."""
    codes = encode_labels(name, site).codes
    is_known = codes >= 0
    if codes.max() < 1 or not follow_up[is_known].n_events:
        return ()
    row, _ = run_log_rank_test(follow_up[is_known], codes[is_known])
    if not row.p_value < _SIGNIFICANCE_LEVEL:
        return ()
    message = (
        f"Survival differs between the levels of {name} (log-rank p-value "
        f"{format_p_value(row.p_value)}), so a signature that responds only to {name} would look "
        "prognostic. Pass it as site= (--site) to compare patients within its levels."
    )
    return (Note("survival_confounded", message),)

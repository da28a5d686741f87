"""Whether a test's association with time to event can be separated from that of site."""

import numpy as np
import pandas as pd

from gxstats.clinical.survival.log_rank import run_log_rank_test
from gxstats.core.labels import EncodedLabels, encode_labels
from gxstats.study.validation.survival.cohort import PredictedCohort

_MAX_SITE_P_VALUE = 0.01


def is_explained_by_site(cohort: PredictedCohort, site: pd.Series, conf_level: float) -> bool:
    """Whether sites differ in survival, and the score predicts it between but not within them."""
    labels = encode_labels(str(site.name), site)
    mask = cohort.has_score & (labels.codes >= 0)
    levels, codes = np.unique(labels.codes[mask], return_inverse=True)
    patients = cohort.take_rows(mask)
    if not (2 <= len(levels) <= len(codes) / 2 and patients.outcome.n_events):
        return False
    if (
        not run_log_rank_test(patients.outcome.follow_up, codes, None)[0].p_value
        < _MAX_SITE_P_VALUE
    ):
        return False
    ranks = pd.Series(patients.scores).rank(pct=True).to_numpy()
    pooled, stratified = (
        patients.estimate_hazard_ratio(ranks, conf_level, strata)
        for strata in (None, EncodedLabels(codes, tuple(levels), ()))
    )
    return pooled.conf_low > 1 and not stratified.conf_low > 1

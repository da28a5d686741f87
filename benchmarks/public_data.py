"""The two-class expression sets of a data directory, with one subdirectory each."""

from pathlib import Path

import gxstats as gx
from gxstats.core.scale import SampleRanges

POSITIVE = {
    "leukemia_golub": "AML",
    "colon_alon": "tumor",
    "prostate_singh": "tumor",
    "cns_pomeroy": "died",
    "dlbcl_alizadeh": "activated",
    "breast_vantveer": "metastasis",
    "breast_mammaprint": "poor",
    "breast_vdx_er": "ER+",
    "breast_nki70": "ER+",
    "dlbcl_rosenwald": "ABC",
    "rnaseq_pickrell": "male",
}
# Two-class contrasts of the other sets: the positive and the negative class (None for the rest).
CLASS_CONTRASTS = {
    "srbct_khan": ("EWS", "RMS"),
    "breast_sorlie_subtypes": ("luminal A", "luminal B/C"),
    "lymphoma_alizadeh_3class": ("DLBCL", None),
    "leukemia_chiaretti": ("B BCR/ABL", "B NEG"),
    "ovarian_four_cohorts": ("residual >=1cm", None),
    "bladder_batches": ("Cancer", None),
    "breast_two_platforms": ("ER+", None),
}
# Death within this many years, against survival beyond it.
HORIZONS = {"dlbcl_lenz": 2, "dlbcl_rosenwald_240": 3}
# A set that joins platforms is restricted to one study.
STUDIES = {"breast_two_platforms": "NKI"}


def load_dataset(data_directory, name):
    """The expression matrix and the sample table, in one order."""
    X = gx.read_expression(Path(data_directory) / name / "expression.csv.gz")
    return X, gx.read_samples(Path(data_directory) / name / "samples.csv").loc[X.index]


def load_contrast(data_directory, name):
    """The expression matrix, the Boolean outcome and the patient codes (or None) of a contrast."""
    X, samples = load_dataset(data_directory, name)
    if name in HORIZONS:
        y = samples["time"] <= HORIZONS[name]
        is_included = ~y | (samples["event"] == 1)
    else:
        positive, negative = CLASS_CONTRASTS.get(name) or (POSITIVE[name], None)
        y = samples["class"] == positive
        is_included = y | (samples["class"] == negative) if negative else samples["class"].notna()
    if name in STUDIES:
        is_included &= samples["study"] == STUDIES[name]
    patients = samples["patient"][is_included].factorize()[0] if "patient" in samples else None
    return X[is_included], y[is_included].to_numpy(dtype=bool), patients


def get_log_steps(X):
    """Steps that put the values on a log scale and learn nothing, so use no reference genes."""
    return {
        "counts": [gx.step("expressed"), gx.step("cpm", prior_count=1, library_size=1e6)],
        "intensities with negatives": [gx.step("clip", floor=20), gx.step("log")],
        "intensities": [gx.step("log", offset=1)],
        "logged": [],
    }[SampleRanges(X.to_numpy(dtype=float)).infer_scale()]

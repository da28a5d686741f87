"""Classification of column names as clinical variables or genes."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from gxstats.core.types import Bools

# ruff: noqa: SIM905 - the word lists are easier to read and edit as text

_VARIABLES = frozenset(
    """age sex gender race ethnicity bmi weight height smoking smoker menopause menopausal
    stage grade grading gleason figo tnm ecog karnofsky ipi npi histology subtype diameter size
    nodes node nodal lymphnodes blasts purity cellularity debulking
    class label outcome target truth group status condition diagnosis response responder disease
    event events censored censor censoring cnsr death dead deceased died alive vital survival surv
    relapse relapsed recurrence progression metastasis follow followup futime fustat time duration
    os rfs dfs pfs efs dss dfi pfi dmfs drfs ttp ttr days months years weeks date year
    treatment treated therapy chemo chemotherapy radiotherapy arm dose
    batch site center centre hospital cohort study series plate rin libsize depth
    id mrn patient subject donor usubjid subjid""".split()
)
_QUALIFIERS = frozenset(
    """at of to in is has since from until last first initial overall free specific distant local
    total clinical pathologic pathological path ajcc tumor tumour lymph positive pos up fu
    dx contact birth surgery risk score type code cat category pct percent count n t m e y yr yrs
    mo mos month day cm mm kg er pr her log lib library sequencing sample x""".split()
)
# A name that ends in one of these is clinical whatever precedes it: hpv_status, bcr_months.
_SUFFIXES = frozenset("status time event days months years weeks date age stage grade".split())
# A name that starts with one of these is a level or a variant of it: sex_male, stage_II.
_PREFIXES = frozenset(
    "age sex gender race stage grade batch site smoking treatment histology days months".split()
)
# Symbols or aliases of genes, in some species; any other spelling of them is clinical.
_GENE_SYMBOLS = frozenset(
    """SEX OS DSS DEAD RIN Rin rin IPI NPI ARM arm TTR Ttr ttr TTP Ttp EFS Efs efs
    NODAL Nodal nodal""".split()
)
_AMBIGUOUS_NAMES = _GENE_SYMBOLS | {"ER", "PR", "HER2"}
# PFI, DFI and TTP are absent: each can describe an earlier line of treatment.
_FOLLOW_UP_NAME = re.compile(
    r"\b(os|rfs|dfs|pfs|efs|dss|dmfs|drfs|futime|fustat|surv|survival|cnsr|censor(ed|ing)?"
    r"|follow ?up|vital status|dead|died|death|deceased|alive"
    r"|to (event|relapse|recurrence|progression|metastasis))\b|^(event|event time)$"
)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_DIGITS = re.compile(r"\d+")
_GENE_LIKE = re.compile(r".*\d|[A-Z][A-Z@-]*$")


def is_clinical_name(name: str) -> bool:
    """Whether ``name`` is that of a clinical variable, and of no gene.

    >>> [is_clinical_name(name) for name in ("rfs_months", "AGE", "tumorSize", "OS.time")]
    [True, True, True, True]
    >>> [is_clinical_name(name) for name in ("AGER", "SEX", "OS9", "age-1", "tumor protein p53")]
    [False, False, False, False, False]
    """
    tokens = [token.lower() for token in _WORD.findall(name)]
    words = [token for token in tokens if not token.isdigit()]
    if not words or name in _GENE_SYMBOLS:
        return False
    is_single_token = name.isalnum() and (name.isupper() or name.islower() or name.istitle())
    if len(words) < len(tokens) and (len(words) == 1 or is_single_token):
        # OS9, BMI1 and age-1 are genes, and so is OS01G0100100; batch_2 is not.
        return words[0] in _PREFIXES and not re.fullmatch(r"[a-z]{3}-\d+", name)
    if not _VARIABLES.isdisjoint(words) and all(w in _VARIABLES or w in _QUALIFIERS for w in words):
        return True
    has_suffix = 2 <= len(words) <= 4 and words[-1] in _SUFFIXES
    return has_suffix or (len(words) == 2 and words[0] in _PREFIXES)


def is_follow_up_name(name: str) -> bool:
    """Whether ``name`` is that of a follow-up time or event, which is unknown at baseline.

    >>> [is_follow_up_name(name) for name in ("rfs_months", "OS.time", "days_to_death")]
    [True, True, True]
    >>> [is_follow_up_name(name) for name in ("pack_years", "prior_relapse", "OS9")]
    [False, False, False]
    """
    words = " ".join(_WORD.findall(name)).lower()
    is_clinical = is_clinical_name(name) or is_gene_or_clinical_name(name)
    return is_clinical and bool(_FOLLOW_UP_NAME.search(words))


def is_gene_or_clinical_name(name: str) -> bool:
    """Whether ``name`` is both a gene symbol and a clinical variable, as ``SEX`` and ``OS`` are."""
    return name in _AMBIGUOUS_NAMES


def classify_names(names: Sequence[str]) -> tuple[Bools, Bools, Bools]:
    """Which names are clinical, which are like a gene's, and which could be either.

    A gene-like name has a digit or is one upper-case word.
    """
    # No rule depends on a number's value, so thousands of ids reduce to a few patterns.
    codes, patterns = pd.factorize(np.array([_DIGITS.sub("0", n) for n in names], dtype=object))
    is_clinical = np.array([is_clinical_name(pattern) for pattern in patterns], dtype=bool)
    is_gene_like = np.array([bool(_GENE_LIKE.match(pattern)) for pattern in patterns], dtype=bool)
    is_ambiguous = np.array([name in _AMBIGUOUS_NAMES for name in names], dtype=bool)
    return is_clinical[codes], is_gene_like[codes], is_ambiguous

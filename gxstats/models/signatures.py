"""A published signature as a locked model."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from gxstats.core import checks
from gxstats.core.columns import to_python_scalar
from gxstats.core.errors import InputError, format_truncated_list
from gxstats.core.labels import is_same_label
from gxstats.core.types import Label
from gxstats.core.version import __version__
from gxstats.models.decisions import Threshold
from gxstats.models.locked import LockedModel
from gxstats.models.model_file import ModelRecord
from gxstats.models.scorers import LinearScorer, PairVoteScorer
from gxstats.preprocessing.pipeline import Pipeline, as_steps
from gxstats.preprocessing.steps import Transform


def signature(
    *,
    positive: Label,
    negative: Label,
    weights: Mapping[str, float] | pd.Series | None = None,
    pairs: Sequence[tuple[str, str]] | None = None,
    threshold: float | None = None,
    intercept: float = 0,
    preprocess: Any = (),
    name: str = "signature",
) -> LockedModel:
    """Type in a published signature, to save, apply and validate like any other locked model.

    Parameters
    ----------
    positive, negative
        The labels of the two classes.
    weights, intercept
        Gene ids with their weights; the score is the weighted sum plus the intercept.
    pairs
        Or pairs of gene ids: ``(a, b)`` votes positive where a < b. The score is the share of
        positive votes.
    threshold
        A score at or above this is called positive. For pairs it is a majority unless given.
    preprocess
        Steps that learn nothing, such as ``[gx.step("clip", floor=20), "log"]``.
    name
        What reports call it.

    Notes
    -----
    With no training data, such a model imputes nothing and checks only for missing values.
    ``relock(threshold, expression=...)`` adds the full validity check, from typical samples.

    Examples
    --------
    >>> model = signature(pairs=[("GSTP1", "ESR1")], positive="ER+", negative="ER-")
    >>> model.predict(pd.DataFrame({"ESR1": [12.1, 7.0], "GSTP1": [9.5, 11.2]}))["call"].tolist()
    ['ER+', 'ER-']
    """
    if (weights is None) == (pairs is None) or (pairs is not None and intercept):
        raise InputError("A signature has either weights, with any intercept, or pairs.")
    if is_same_label(positive, negative):
        raise InputError(f"{positive!r} cannot be both the positive and the negative class.")
    rule: LinearScorer | PairVoteScorer
    if pairs is not None:
        genes, rule = _build_pair_scorer(pairs)
        # Just over 0.5, so that a tied vote is not positive.
        majority = 0.5 if len(pairs) % 2 else 0.5 + 0.5 / len(pairs)
        threshold = majority if threshold is None else threshold
    elif threshold is None:
        raise InputError("A weighted signature needs its cut-off: give threshold=.")
    else:
        genes, rule = _build_linear_scorer(weights, intercept)

    steps = as_steps(preprocess)
    transforms = [
        s
        for s in steps
        if isinstance(s, Transform) and not (s.requires_fit or s.needs_whole_sample)
    ]
    if len(transforms) < len(steps):
        raise InputError(
            "A typed-in signature has no training data, so it takes only 'clip' and 'log'."
        )
    record = ModelRecord(
        made_with=f"gxstats {__version__}",
        name=str(name),
        description="a signature that was typed in, not trained here",
        decision=Threshold(
            positive=to_python_scalar(positive),
            negative=to_python_scalar(negative),
            threshold=_check_finite("threshold", threshold),
            source="typed in",
        ),
        contains_patient_data=False,
        preprocessing_description="; ".join(step.describe() for step in steps) or "none",
        genes=genes,
        rule=rule,
        preprocessing=Pipeline.from_steps(transforms, np.arange(len(genes))),
    )
    return LockedModel.from_record(record)


def _build_linear_scorer(weights: Any, intercept: float) -> tuple[list[str], LinearScorer]:
    if not isinstance(weights, Mapping | pd.Series) or not len(weights):
        raise InputError("weights must give a number for each gene id, as {'ESR1': 0.8} does.")
    genes = pd.Index([str(gene) for gene, _ in weights.items()])
    if genes.has_duplicates:
        raise InputError(
            f"These genes have two weights: {format_truncated_list(genes[genes.duplicated()])}."
        )
    values = np.array(
        [_check_finite(f"The weight of {gene}", value) for gene, value in weights.items()]
    )
    return genes.tolist(), LinearScorer(
        weights=values, intercept=_check_finite("intercept", intercept)
    )


def _build_pair_scorer(pairs: Sequence[tuple[str, str]]) -> tuple[list[str], PairVoteScorer]:
    if not pairs or any(
        isinstance(pair, str) or len(pair) != 2 or pair[0] == pair[1] for pair in pairs
    ):
        raise InputError("pairs must list pairs of different genes, as [('GSTP1', 'ESR1')] does.")
    genes = list(dict.fromkeys(str(gene) for pair in pairs for gene in pair))
    return genes, PairVoteScorer(
        lower=[genes.index(str(a)) for a, _ in pairs],
        higher=[genes.index(str(b)) for _, b in pairs],
        weights=np.ones(len(pairs)),
        vote_if_equal=np.zeros(len(pairs)),
    )


def _check_finite(name: str, value: float) -> float:
    if not np.isfinite(checks.check_real(name, value)):
        raise InputError(f"{name} must be finite.")
    return float(value)

"""Baseline characteristics by class and cohort, and the development and validation sets."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from gxstats.core.labels import Classes
from gxstats.core.notes import Note
from gxstats.core.text import format_number
from gxstats.core.types import Bools, Floats
from gxstats.reporting.document import Block, Notes, Paragraph, Section, Table
from gxstats.study.groups import split_by_level
from gxstats.study.sections.common.characteristics import build_characteristics_table


def build_cohorts_section(
    characteristics: pd.DataFrame,
    is_positive: Bools,
    classes: Classes,
    cohort: pd.Series | None = None,
    training: Any = None,
    *,
    scores: Floats | None = None,
    notes: Sequence[Note] = (),
) -> Section:
    """With a model's ``training`` record and its ``scores`` here, the two sets are compared."""
    all_samples = np.ones(len(is_positive), dtype=bool)
    by_class = {str(classes.positive): is_positive, str(classes.negative): ~is_positive}
    cohorts = {} if cohort is None else split_by_level(cohort)
    blocks: list[Block] = []
    if characteristics.shape[1]:
        groups = by_class | {"All samples": all_samples}
        blocks.append(
            build_characteristics_table("characteristics", "class", characteristics, groups)
        )
    else:
        counts = " and ".join(f"{members.sum():,} “{name}”" for name, members in by_class.items())
        blocks.append(Paragraph(f"There are {counts} samples. No characteristics were supplied."))
    if cohort is not None:
        others = characteristics.drop(columns=[cohort.name, "class"], errors="ignore")
        others.insert(0, "class", np.where(is_positive, *by_class))
        blocks.append(
            build_characteristics_table("cohort_characteristics", str(cohort.name), others, cohorts)
        )
    if training is not None and scores is not None:
        sets = {f"Validation: {name}": members for name, members in cohorts.items()}
        sets["Validation: pooled" if sets else "Validation"] = all_samples
        blocks.append(_build_set_comparison_table(training, sets, scores, is_positive, classes))
    title = "Cohorts" if cohorts else "Cohort"
    return Section("cohorts", title, [*blocks, Notes(notes)])


def _round_mean(mean: float, sd: float) -> float:
    """0 for a mean that is only rounding error, as that of a score centred in training is.

    >>> _round_mean(1.8e-16, 2.0), _round_mean(1.8e-16, 1e-16)
    (0.0, 1.8e-16)
    """
    return 0.0 if abs(mean) < 1e-9 * sd else mean


def _build_set_comparison_table(
    training: Any, sets: Mapping[str, Bools], scores: Floats, is_positive: Bools, classes: Classes
) -> Table:
    records = [
        (
            "Development",
            *(training.n_positive, training.n_negative, training.score_mean, training.score_sd),
        )
    ]
    for name, members in sets.items():
        counts = int((members & is_positive).sum()), int((members & ~is_positive).sum())
        set_scores = pd.Series(scores[members])
        records.append((name, *counts, set_scores.mean(), set_scores.std()))
    data = pd.DataFrame(records, columns=["set", "n_positive", "n_negative", "mean", "sd"])
    data.insert(3, "share_positive", data.n_positive / (data.n_positive + data.n_negative))
    rows = [
        [
            name,
            f"{cases:,}",
            f"{controls:,}",
            f"{proportion:.1%}",
            format_number(_round_mean(mean, sd), 3),
            format_number(sd, 3),
        ]
        for name, cases, controls, proportion, mean, sd in data.itertuples(index=False)
    ]
    positive, negative = str(classes.positive), str(classes.negative)
    header = ["", positive, negative, f"% {positive}", "Mean score", "SD of scores"]
    footnote = (
        "The development statistics come from the model file; its scores are those of the samples "
        "that it was fitted to."
    )
    caption = "Development and validation sets."
    return Table("development_and_validation", caption, header, rows, data, footnote=footnote)

"""ROC analysis with several classes: a score for each class, or one score for ordered classes."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from gxstats.core import checks
from gxstats.core.columns import parse_scores
from gxstats.core.errors import InputError, format_truncated_list
from gxstats.core.formula import resolve_column, resolve_truth_and_scores
from gxstats.core.labels import normalize_label
from gxstats.core.notes import Note, deduplicate_notes
from gxstats.core.result import Estimate
from gxstats.core.splits import count_patients_per_stratum
from gxstats.core.types import Floats, Ints, Label, Values
from gxstats.performance.estimate_rows import add_missing_columns
from gxstats.performance.inputs import (
    DIRECTION_SIGNS,
    ScoredSamples,
    encode_patients,
    format_input_name,
    format_patient_details,
)
from gxstats.performance.multiclass.inputs import (
    MulticlassSamples,
    align_with_classes,
    check_class_labels,
)
from gxstats.performance.multiclass.rows import (
    MulticlassResult,
    build_beta_row,
    build_undefined_row_notes,
)
from gxstats.performance.proportions import estimate_effective_size
from gxstats.performance.roc.auc_estimates import build_auc_rows
from gxstats.performance.roc.bootstrap import BootstrapConfig
from gxstats.performance.roc_counts import RocCounts
from gxstats.plots.roc import draw_curve, prepare_roc_axes
from gxstats.stats.auc import compute_placements

_PROBABILITY_PREFIX = "probability_"
_ROUNDING_TOLERANCE = 0.005 + 1e-9  # of each probability, if it is rounded to two decimals


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class MulticlassRoc(MulticlassResult):
    """The AUC of several classes. ``curves`` holds each plotted curve by its legend entry."""

    auc: float
    curves: Mapping[str, RocCounts]

    def plot(self, ax: Axes | None = None) -> Axes:
        """Each class against the rest; with one score, the classes above each boundary."""
        ax = prepare_roc_axes(ax)
        for label, curve in self.curves.items():
            draw_curve(ax, 1 - curve.tn / curve.n_negative, 1 - curve.fn / curve.n_positive, label)
        return ax


def align_class_scores(
    truth: Values,
    score: Values,
    *,
    data: pd.DataFrame | None,
    levels: Sequence[Label] | None,
    direction: str,
    patient: Values,
) -> tuple[MulticlassSamples, Floats]:
    """Return the aligned samples, and their scores: a column for each class, or a single one."""
    checks.check_choice("direction", direction, DIRECTION_SIGNS)
    if isinstance(score, np.ndarray) and score.ndim == 2:
        raise InputError("score must be a DataFrame whose column names are the classes.")
    truth, scores = resolve_truth_and_scores(truth, score, data)
    keys = {name: format_input_name("score", name) for name in scores}
    inputs = {keys[name]: values for name, values in scores.items()}
    samples = align_with_classes(truth, inputs | {"patient": resolve_column(patient, data)}, levels)
    names = list(scores)
    if len(names) > 1:
        names = _match_columns(samples.classes, names)
    elif not samples.is_ordered:
        raise InputError(
            f"There is one score for {len(samples.classes):,} labels "
            f"({format_truncated_list(samples.classes)}). Say which class is positive, with "
            "positive= (--positive) and negative=; or give a DataFrame with a column of scores "
            "for each class; or list ordered classes from lowest to highest in levels=."
        )
    elif levels is None:
        check_class_labels(samples)
    parsed = [parse_scores(name, samples.columns[keys[name]], direction) for name in names]
    notes = deduplicate_notes(*(notes for _, notes in parsed))
    return samples.add_notes(notes), np.column_stack([values for values, _ in parsed])


def build_multiclass_roc(
    samples: MulticlassSamples, scores: Floats, conf_level: float, direction: str = "higher"
) -> MulticlassRoc:
    """:func:`roc` of aligned ``scores``: a column for each class, or one for ordered classes."""
    patients, classes = encode_patients(samples), samples.classes
    oriented = DIRECTION_SIGNS[direction] * scores
    rows, curves = [_estimate_pairwise_auc(samples, oriented, patients, conf_level)], {}
    if scores.shape[1] == 1:
        details = [
            f"{direction} scores mean a later class in {' < '.join(map(str, classes))}",
            "AUC: the mean over all pairs of classes",
        ]
        for code in np.unique(samples.codes)[1:]:
            curve = RocCounts.from_scores(samples.codes >= code, oriented[:, 0])
            curves[f"{classes[code]} or above, against the rest"] = curve
    else:
        details = [f"AUC: Hand and Till's; {direction} scores mean the column's class"]
        if direction == "higher" and _is_probability_matrix(scores):
            rows.append(_estimate_brier_score(samples.codes, scores, patients, conf_level))
            details.append("Brier score: summed over the classes, so from 0 to 2")
        else:
            details.append("no Brier score: the scores are not probabilities that sum to 1")
        draws = BootstrapConfig.from_arguments(2000, 0)  # unused by the analytic interval
        for code, label in enumerate(classes):
            row = Estimate("auc_one_vs_rest", math.nan, conf_level=conf_level)
            if samples.class_sizes[code]:
                binary = samples.to_one_vs_rest(code)
                marker = ScoredSamples(binary, str(label), direction, oriented[:, code], patients)
                area = build_auc_rows(marker, "outer", "normal", "two.sided", conf_level, draws)
                row = replace(area[0][0], term=row.term)
                curves[f"{label} (AUC {row.estimate:.3f})"] = marker.curve
            rows.append(row.with_extra(**{"class": label}))
    rows = add_missing_columns(rows, labels=["class"])
    notes = [*samples.notes, *build_undefined_row_notes(rows, samples)]
    if rows[0].conf_high < 0.5:
        message = "The AUC is below 0.5. Check the classes and the direction of the scores."
        notes.append(Note("auc_below_half", message))
    return MulticlassRoc(
        title=f"ROC curves of {len(classes):,} classes",
        details=(samples.describe(), *details, *format_patient_details(patients)),
        estimates=rows,
        notes=tuple(notes),
        classes=classes,
        auc=rows[0].estimate,
        curves=curves,
    )


def _match_columns(classes: Sequence[Label], names: Sequence[str]) -> list[str]:
    """Return the column name of each class: its label, or ``probability_<label>``."""
    has_prefix = all(name.startswith(_PROBABILITY_PREFIX) for name in names)
    by_key = {normalize_label(n.removeprefix(_PROBABILITY_PREFIX * has_prefix)): n for n in names}
    keys = [normalize_label(label) for label in classes]
    if len(names) != len(keys) or set(by_key) != set(keys):
        raise InputError(
            f"The scores need exactly one column for each class. The classes are "
            f"{format_truncated_list(classes, 12)}, but the columns are "
            f"{format_truncated_list(names, 12)}. Correct the labels or the column names; list a "
            "class with no samples in levels=. marker_table() takes several scores of two classes."
        )
    return [by_key[key] for key in keys]


def _is_probability_matrix(scores: Floats) -> bool:
    tolerance = _ROUNDING_TOLERANCE * scores.shape[1]
    is_in_range = scores.min() >= 0 and scores.max() <= 1
    return bool(is_in_range and np.abs(scores.sum(axis=1) - 1).max() <= tolerance)


def _estimate_pairwise_auc(
    samples: MulticlassSamples, scores: Floats, patients: Ints | None, conf_level: float
) -> Estimate:
    """The mean AUC over pairs of classes, with DeLong's variance of the mean placement values."""
    codes, sizes, class_count = samples.codes, samples.class_sizes, len(samples.classes)
    if not sizes.all():
        return Estimate("auc", math.nan, conf_level=conf_level)
    is_single_score = scores.shape[1] == 1
    list_pairs = itertools.combinations if is_single_score else itertools.permutations
    pairs = list(list_pairs(range(class_count), 2))
    members = [np.flatnonzero(codes == code) for code in range(class_count)]
    placements = np.zeros(len(codes))
    for control, case in pairs:
        rows = np.concatenate([members[control], members[case]])
        column = 0 if is_single_score else case
        placements[rows] += compute_placements(codes[rows] == case, scores[rows, column])
    weight = 2 / class_count  # the fraction of the pairs that include a given class
    placements /= weight * len(pairs)
    means = np.bincount(codes, placements) / sizes
    area = float(np.clip(means.mean(), 0, 1))
    if min(count_patients_per_stratum(codes, patients, class_count)) < 2:
        return Estimate("auc", area, conf_level=conf_level)
    influence = weight * (placements - means[codes]) / np.sqrt(sizes * (sizes - 1.0))[codes]
    fraction = estimate_effective_size(influence, patients) / len(codes)
    leverage = weight / (sizes * fraction + 1)
    extremes = area - (leverage * means).max(), area + (leverage * (1 - means)).max()
    variance = float(influence @ influence) / fraction
    return build_beta_row("auc", area, variance, extremes, (0, 1), conf_level)


def _estimate_brier_score(
    codes: Ints, probabilities: Floats, patients: Ints | None, conf_level: float
) -> Estimate:
    losses = ((probabilities - np.eye(probabilities.shape[1])[codes]) ** 2).sum(axis=1)
    brier, size = float(losses.mean()), estimate_effective_size(losses, patients)
    extremes = brier - brier / (size + 1), brier + (2 - brier) / (size + 1)
    variance = float(losses.var(ddof=1)) / size
    return build_beta_row("brier", brier, variance, extremes, (0, 2), conf_level)

"""Dobbin and Simon's sample size for training a classifier, from an assumed or pilot effect."""

import bisect
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from gxstats.core import checks, text
from gxstats.core.columns import as_table
from gxstats.core.errors import InputError
from gxstats.core.notes import Note, deduplicate_notes
from gxstats.core.types import Floats, Label, Values
from gxstats.design import size
from gxstats.design.size import SampleSize, SizeCurve, build_size_row, build_value_row
from gxstats.io.attributes import get_notes
from gxstats.stats.intervals import bisect_boundary
lazy from gxstats.selection.gene_table import gene_table
lazy from gxstats.training.gene_columns import GeneSelector, select_gene_columns
lazy from gxstats.training.measured_samples import align_measured_samples

MAX_BALANCED_SIZE = 1_000_000
_MIN_BALANCED_SIZE = 4
_MAX_SHRINKAGE_FACTOR = 0.8  # of a pilot's largest effect
_TITLE = "Sample size to train a classifier"
_QUANTITY = "Shortfall from the best accuracy"
_LABELS = {
    "n_balanced": "patients, if the classes were equal",
    "tolerance": "shortfall from the best accuracy",
    "pilot_effect": "largest effect in the pilot",
    "effect": "standardised fold change",
}


@dataclass(frozen=True)
class _GeneModel:
    """Independent genes, of which up to ``max_informative`` differ between the classes."""

    count: int
    max_informative: int

    def compute_shortfall(self, n: float, effect: float) -> float:
        """Return the maximum gap between optimal and expected accuracy with n balanced samples."""
        informative = np.arange(1, self.max_informative + 1)[:, None]
        levels = np.geomspace(1e-4 / self.count, 0.9999, 400)  # of the t test that picks genes
        n_detected = informative * special.stdtr(
            n - 2, effect / 2 * math.sqrt(n) + special.stdtrit(n - 2, levels / 2)
        )
        distance = n_detected / np.sqrt(n_detected + levels * (self.count - informative))
        best = special.ndtr(effect / 2 * np.sqrt(informative[:, 0]))
        return float((best - special.ndtr(effect / 2 * distance.max(axis=1))).max())

    def solve_size(self, effect: float, tolerance: float) -> int:
        sizes = range(_MIN_BALANCED_SIZE, MAX_BALANCED_SIZE)
        index = bisect.bisect_left(
            sizes, True, key=lambda n: self.compute_shortfall(n, effect) <= tolerance
        )
        if index == len(sizes):
            raise InputError(f"That would take more than {MAX_BALANCED_SIZE:,} patients.")
        return sizes[index]

    def solve_effect(self, n: float, tolerance: float) -> float:
        """The effect above which the tolerance holds. It also holds trivially for effects so small
        that the best classifier is hardly better than chance."""
        effects = np.geomspace(0.002, 50, 60)
        too_small = [effect for effect in effects if self.compute_shortfall(n, effect) > tolerance]
        if not too_small or too_small[-1] == effects[-1]:
            raise InputError("With this n and tolerance there is no minimum effect to solve for.")
        return (
            bisect_boundary(
                lambda e: self.compute_shortfall(n, e) > tolerance, too_small[-1], effects[-1]
            )
            + 1e-9
        )


@dataclass(frozen=True)
class _Pilot:
    n_genes: int
    prevalence: float
    largest_effect: float
    shrunken_effect: float
    description: str
    notes: tuple[Note, ...]


def size_training(
    X: Values = None,
    y: Values = None,
    *,
    effect: float | None = None,
    fold_change: float | None = None,
    sd: float | None = None,
    n_genes: int | None = None,
    tolerance: float | None = None,
    n: int | None = None,
    prevalence: float | None = None,
    max_informative: int = 20,
    positive: Label | None = None,
    negative: Label | None = None,
    preprocess: Any = "auto",
    genes: GeneSelector = None,
) -> SampleSize:
    r"""Size a training set so that the classifier comes close to the best possible one.

    Leave out ``n``, ``tolerance`` or the effect, and it is solved for.

    Parameters
    ----------
    X, y, positive, negative, preprocess
        Pilot data, as for :func:`gene_table`, from which the effect is estimated.
    genes
        The pilot's gene columns, as for :func:`develop`. Any clinical column among them is refused.
    effect
        The standardised fold change of the informative genes: the difference of the class means
        over the SD within a class, on the log scale.
    fold_change, sd
        Or the fold change itself, with that SD in log2 units.
    n_genes
        The number of genes measured. By default the pilot's.
    tolerance
        How far expected accuracy may fall below that of the best classifier, such as 0.1.
    n
        The number of patients.
    prevalence
        The share of cases among them. By default the pilot's, or a half.
    max_informative
        The tolerance must hold for any number of informative genes up to this.

    Returns
    -------
    SampleSize
        Terms ``n``, ``n_cases``, ``n_controls``, ``n_balanced``, ``tolerance``, ``effect`` and,
        with pilot data, ``pilot_effect``. The sizes are NaN if a pilot shows no signal.

    Notes
    -----
    With :math:`m` of :math:`p` independent genes differing by :math:`2\delta` SDs, the best
    accuracy is :math:`\Phi(\delta \sqrt m)`. Picking genes by a t test at level :math:`\alpha`,
    with power :math:`1 - \beta`, gives :math:`\Phi(\delta m (1 - \beta) / \sqrt{m (1 - \beta) +
    \alpha (p - m)})`, taken at the best :math:`\alpha`. The smaller class is given half of the
    balanced size. R's counterpart is ``MKmisc::ssize.pcc``.

    A pilot's largest effect is biased upwards by selection. It is multiplied by
    :math:`\min(0.8, \sqrt{1 - t_0^2/t^2})`, where :math:`t` is its moderated t statistic and
    :math:`t_0` the median of the largest among :math:`p` genes of noise. If no gene is significant
    at 0.05 over all the genes, there is no answer.

    Examples
    --------
    >>> size_training(effect=1.6, n_genes=22_000, tolerance=0.1).n
    42
    """
    if sum(value is not None for value in (X, effect, fold_change)) > 1:
        raise InputError("Give the effect in one way: pilot data, effect, or fold_change with sd.")
    size.require_both_or_neither(fold_change=fold_change, sd=sd)
    if fold_change is not None and sd is not None:
        if checks.check_positive("fold_change", fold_change) == 1:
            raise InputError("A fold_change of 1 is no difference; a doubling is 2.")
        effect = abs(math.log2(fold_change)) / checks.check_positive("sd", sd)
    effect = None if effect is None else checks.check_positive("effect", effect)
    has_pilot = X is not None or y is not None
    pilot = _analyze_pilot(X, y, positive, negative, preprocess, genes) if has_pilot else None
    if pilot:
        effect = pilot.shrunken_effect
        n_genes = pilot.n_genes if n_genes is None else n_genes
    if n_genes is None:
        raise InputError("Give n_genes, the number of genes measured, or else pilot data.")
    if prevalence is None:
        prevalence = pilot.prevalence if pilot else 0.5
    prevalence = checks.check_fraction("prevalence", prevalence)
    count = checks.check_integer("n_genes", n_genes, minimum=1, maximum=10**8)
    informative = checks.check_integer("max_informative", max_informative, minimum=1, maximum=1000)
    gene_model = _GeneModel(count, min(informative, count))

    unknown = size.find_unknown(n=n, tolerance=tolerance, effect=effect)
    target_tolerance = (
        math.nan if tolerance is None else checks.check_fraction("tolerance", tolerance)
    )
    if pilot and math.isnan(pilot.shrunken_effect):
        return _build_no_signal_result(pilot, unknown)
    balance_factor = 2 * min(prevalence, 1 - prevalence)
    if n is None:
        assert effect is not None
        balanced: float = gene_model.solve_size(effect, target_tolerance)
        rows = size.build_case_control_rows(
            *(balanced / balance_factor * p for p in (prevalence, 1 - prevalence))
        )
    else:
        min_size = size.round_up(_MIN_BALANCED_SIZE / balance_factor)
        rows = size.build_cohort_rows(
            size.check_patient_count("n", n, minimum=min_size), prevalence
        )
        balanced = n * balance_factor
        effect = gene_model.solve_effect(balanced, target_tolerance) if effect is None else effect

    achieved = gene_model.compute_shortfall(balanced if n else 2 * math.ceil(balanced / 2), effect)
    rows += [build_size_row("n_balanced", balanced), build_value_row("tolerance", achieved)]
    rows += [build_value_row("effect", effect, "shrunk" if pilot else "")]
    rows += [build_value_row("pilot_effect", pilot.largest_effect)] if pilot else []
    return SampleSize(
        title=_TITLE,
        estimates=rows,
        notes=(pilot.notes if pilot else ()) + _check_weak_effect(gene_model, effect, achieved),
        sentence=(
            f"By Dobbin and Simon's method, a classifier trained on {size.describe_classes(rows)} "
            f"is expected to come within {achieved:.2g} of the best possible accuracy, if up to "
            f"{gene_model.max_informative:,} of {text.format_count(count, 'independent gene')} "
            f"differ between the classes by {effect:.3g} SDs{pilot.description if pilot else ''}."
        ),
        solved_for=unknown,
        size_curve=_build_curve(
            gene_model, effect, rows[0].estimate, balance_factor, tolerance or achieved
        ),
        labels=_LABELS,
    )


def _build_curve(
    genes: _GeneModel, effect: float, n: float, balance_factor: float, goal: float
) -> SizeCurve:
    totals = size.build_size_grid(n, math.ceil(_MIN_BALANCED_SIZE / balance_factor))[::3]
    shortfalls: Floats = np.array(
        [genes.compute_shortfall(total * balance_factor, effect) for total in totals]
    )
    return SizeCurve(_QUANTITY, totals, {"shortfall": shortfalls}, goal)


def _check_weak_effect(genes: _GeneModel, effect: float, achieved: float) -> tuple[Note, ...]:
    best = special.ndtr(effect / 2 * np.sqrt([1, genes.max_informative]))
    if best[1] - achieved >= 0.7:
        return ()
    message = (
        f"Close to the best is not good here: even the best accuracy is only {best[0]:.2f} with "
        f"one informative gene, and {best[1]:.2f} with {genes.max_informative:,}."
    )
    return (Note("weak_signal", message),)


def _analyze_pilot(
    X: Values,
    y: Values,
    positive: Label | None,
    negative: Label | None,
    preprocess: Any,
    genes: GeneSelector,
) -> _Pilot:
    if X is None:
        raise InputError("Pilot data need the expression matrix as well as the classes.")
    matrix = select_gene_columns(as_table("X", X), genes, None, getattr(y, "name", None))
    X = matrix if isinstance(X, pd.DataFrame) else matrix.to_numpy()
    samples = align_measured_samples(y, {"X": X}, positive, negative)
    table = gene_table(samples.columns["X"], samples.is_positive, preprocess=preprocess)
    top, tested = table.estimates[0], sum(not math.isnan(row.p_value) for row in table.estimates)
    t, n = abs(top.statistic), len(samples.ids)
    largest_effect = t * math.sqrt(1 / samples.n_positive + 1 / samples.n_negative)
    shrunken_effect = math.nan
    if top.p_value * tested < 0.05:
        null_max_t = special.stdtrit(top.extra["df"], (1 - 0.5 ** (1 / tested)) / 2)
        shrunken_effect = largest_effect * min(
            _MAX_SHRINKAGE_FACTOR, math.sqrt(1 - (null_max_t / t) ** 2)
        )
    description = f" (shrunk from {largest_effect:.3g}, the largest in a pilot of {n:,} patients)"
    return _Pilot(
        max(tested, 1),
        samples.n_positive / n,
        largest_effect,
        shrunken_effect,
        description,
        deduplicate_notes(get_notes(X, y), samples.notes, table.notes),
    )


def _build_no_signal_result(pilot: _Pilot, unknown: str) -> SampleSize:
    sentence = (
        f"The pilot gives no sample size: none of its {text.format_count(pilot.n_genes, 'gene')} "
        "differs between the classes by more than the best of so many would by chance."
    )
    advice = "The pilot shows no signal. Size the study for the least effect that would be useful."
    rows = [build_size_row(term, math.nan) for term in ("n", "n_cases", "n_controls", "n_balanced")]
    rows += [build_value_row(term, math.nan) for term in ("tolerance", "effect")]
    return SampleSize(
        title=_TITLE,
        estimates=[*rows, build_value_row("pilot_effect", pilot.largest_effect)],
        notes=(*pilot.notes, Note("no_signal", advice)),
        sentence=sentence,
        solved_for=unknown,
        size_curve=SizeCurve(_QUANTITY, np.empty(0), {"shortfall": np.empty(0)}, math.nan),
        labels=_LABELS,
    )

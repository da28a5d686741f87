"""Cox's score statistic of every gene in many training sets, from one pass over the data."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gxstats.core.jit import jit
from gxstats.core.types import Bools, Floats, Ints
from gxstats.stats.risk_sets import RiskSets

# Genes per block: all training sets read a block while it is in the cache.
_BLOCK_SIZE = 512


@dataclass(frozen=True)
class CoxScores:
    """The score and the information at a coefficient of 0: training sets by genes."""

    score: Floats
    information: Floats

    @property
    def is_constant(self) -> Bools:
        """Whether a gene varies within no risk set of an event."""
        return self.information <= 0

    @cached_property
    def z(self) -> Floats:
        """Positive where high expression goes with high risk; 0 for a constant gene."""
        return self.score / np.sqrt(np.where(self.is_constant, np.inf, self.information))


def compute_cox_scores(
    x: Floats,
    rows: Ints,
    training_sets: Sequence[RiskSets],
    fills: Floats | None = None,
    ties: str = "breslow",
) -> CoxScores:
    """Score the columns of ``x``. Each training set's ``order`` indexes ``rows``.

    ``fills`` has, for each set and gene, the imputed value.
    """
    bounds = np.cumsum([0, *(len(each.order) for each in training_sets)])
    terms = np.concatenate([compute_null_terms(each, ties) for each in training_sets])
    sorted_rows = rows[np.concatenate([each.order for each in training_sets])]
    fills = np.empty((0, 0)) if fills is None else fills
    return CoxScores(
        *_accumulate_scores(np.ascontiguousarray(x), sorted_rows, terms, bounds, fills)
    )


#: The columns of ``compute_null_terms``.
RESIDUAL, EXPECTED, _STARTS_SITE, _IS_TIED, _TOTAL_SQUARE, _CROSS, _TIED_SQUARE = range(7)


def compute_null_terms(risk_sets: RiskSets, ties: str = "breslow") -> Floats:
    """Return, for each sorted row, its martingale residual and expected events under no effect.

    The other columns give the sum of the squared risk-set means at the last row of a tie group,
    as a quadratic form in the risk set's total and the total of its tied events.
    """
    return _compute_null_terms(
        risk_sets.event,
        risk_sets.tie_group,
        risk_sets.event_counts,
        risk_sets.site_bounds,
        ties == "efron",
    )


@jit
def _compute_null_terms(
    event: Bools, tie_group: Ints, event_counts: Floats, site_bounds: Ints, is_efron: bool
) -> Floats:
    terms = np.zeros((len(event), 7))
    for site in range(len(site_bounds) - 1):
        start, hazard, discount, tied_row = site_bounds[site], 0.0, 0.0, -1
        terms[start, _STARTS_SITE] = 1
        for i in range(site_bounds[site + 1] - 1, start - 1, -1):
            count = event_counts[i]
            if is_efron and count > 1:
                discount, tied_row = 0.0, i
            for rank in range(int(count)):
                removed = rank / count if is_efron else 0.0
                inverse = 1 / (i - start + 1 - removed * count)
                hazard += inverse
                discount += removed * inverse
                terms[i, _TOTAL_SQUARE] += inverse**2
                terms[i, _CROSS] += removed * inverse**2
                terms[i, _TIED_SQUARE] += (removed * inverse) ** 2
            is_tied = event[i] and tied_row >= 0 and tie_group[i] == tie_group[tied_row]
            terms[i, _IS_TIED] = is_tied
            terms[i, EXPECTED] = hazard - is_tied * discount
            terms[i, RESIDUAL] = event[i] - terms[i, EXPECTED]
    return terms


@jit(reorder_sums=True)
def _accumulate_scores(
    x: Floats, rows: Ints, terms: Floats, bounds: Ints, fills: Floats
) -> tuple[Floats, Floats]:
    """The score is the product of the genes with the residuals; the loop adds their variance."""
    set_count, gene_count = len(bounds) - 1, x.shape[1]
    scores, informations = np.zeros((set_count, gene_count)), np.zeros((set_count, gene_count))
    origin, total = np.empty(_BLOCK_SIZE), np.empty(_BLOCK_SIZE)
    filled, tied = np.empty(_BLOCK_SIZE), np.zeros(_BLOCK_SIZE)
    for start in range(0, gene_count, _BLOCK_SIZE):
        stop = min(start + _BLOCK_SIZE, gene_count)
        width = stop - start
        for s in range(set_count):
            score, information = scores[s, start:stop], informations[s, start:stop]
            for i in range(bounds[s], bounds[s + 1]):
                values = x[rows[i], start:stop]
                if fills.size:
                    fill = fills[s, start:stop]
                    for g in range(width):
                        filled[g] = fill[g] if np.isnan(values[g]) else values[g]
                    values = filled[:width]
                if terms[i, _STARTS_SITE] > 0:
                    for g in range(width):
                        origin[g], total[g] = values[g], 0.0  # a constant gene is exactly 0
                residual, expected = terms[i, RESIDUAL], terms[i, EXPECTED]
                square = terms[i, _TOTAL_SQUARE]
                for g in range(width):
                    value = values[g] - origin[g]
                    running = total[g] + value
                    total[g] = running
                    score[g] += residual * value
                    information[g] += expected * value * value - square * running * running
                if terms[i, _IS_TIED] > 0:
                    for g in range(width):
                        tied[g] += values[g] - origin[g]
                cross, tied_square = terms[i, _CROSS], terms[i, _TIED_SQUARE]
                if cross > 0:
                    for g in range(width):
                        information[g] += tied[g] * (2 * cross * total[g] - tied_square * tied[g])
                        tied[g] = 0.0
    return scores, informations

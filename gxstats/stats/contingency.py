"""Statistics of a table of counts, with their gradients with respect to each count.

Rows are the K classes and the first K columns the calls. Further columns hold no-calls.
"""

import numpy as np

from gxstats.core.types import Floats

#: The power of the distance between two ordered classes that weights their disagreement.
KAPPA_WEIGHT_POWERS = {"linear": 1, "quadratic": 2}


def compute_balanced_error(table: Floats) -> tuple[float, Floats]:
    sizes = table.sum(axis=1)
    sensitivities = table.diagonal() / sizes
    gradient = (sensitivities[:, None] - np.eye(*table.shape)) / (len(table) * sizes[:, None])
    return float(1 - sensitivities.mean()), gradient


def compute_kappa(table: Floats, weights: str | None = None) -> tuple[float, Floats]:
    """Compute Cohen's kappa. A no-call has the weight of the largest disagreement."""
    class_count, n = len(table), table.sum()
    costs = 1 - np.eye(*table.shape)
    if weights is not None:
        ranks = np.arange(class_count) / (class_count - 1)
        costs[:, :class_count] = np.abs(ranks[:, None] - ranks) ** KAPPA_WEIGHT_POWERS[weights]
    rows, columns = table.sum(axis=1) / n, table.sum(axis=0) / n
    chance_cost = rows @ costs @ columns
    ratio = (costs * table).sum() / n / chance_cost
    margin_costs = (costs @ columns)[:, None] + rows @ costs - chance_cost
    return float(1 - ratio), (ratio * margin_costs - costs) / (n * chance_cost)


def compute_mcc(table: Floats) -> tuple[float, Floats]:
    """Compute Gorodkin's generalisation of Matthews' correlation."""
    n, identity = table.sum(), np.eye(*table.shape)
    rows, columns = table.sum(axis=1), table.sum(axis=0)
    row_spread, column_spread = rows @ (n - rows), columns @ (columns.sum() - columns)
    if min(np.count_nonzero(rows), np.count_nonzero(columns)) < 2:
        return np.nan, np.full(table.shape, np.nan)
    scale = np.sqrt(row_spread * column_spread)
    mcc = (n * table.trace() - rows @ identity @ columns) / scale
    gradient = table.trace() + n * identity - (identity @ columns)[:, None] - rows @ identity
    spread_gradient = ((n - rows) / row_spread)[:, None] + (n - columns) / column_spread
    return float(mcc), gradient / scale - mcc * spread_gradient

"""Samples whose expression profiles are identical or nearly so.

Two samples are replicates if their distance is a small fraction of the distance to their k-th
nearest neighbours, and too small to occur by chance in data of that intrinsic dimension.
"""

from collections.abc import Iterator

import numpy as np

from gxstats.core.aggregation import compute_row_medians
from gxstats.core.types import Floats, Ints

_MAX_DISTANCE_RATIO = 0.6
# A batch or a subtype can be as tight as this, but it has more than two samples.
_MAX_ISOLATED_PAIR_RATIO = 0.8
# With many genes, the intrinsic dimension overstates the chance of a close pair: distinct samples
# also differ by noise in every gene. A ratio below this then suffices.
_SUFFICIENT_DISTANCE_RATIO = 0.4
_MIN_GENES_FOR_SUFFICIENT_RATIO = 50
_MIN_DIMENSION_FOR_SUFFICIENT_RATIO = 5
_MAX_EXPECTED_FALSE_PAIRS = 1e-3
_MAX_GENES = 2_000
_MAX_NEIGHBOR_RANK = 12
_MIN_PROFILES = 5
# With fewer genes, a sample's overall level is signal and not sequencing depth.
_MIN_GENES_TO_NORMALIZE = 10
_MIN_UNLOGGED_PEAK = 100
_MIN_UNLOGGED_MEAN = 10
_BLOCK_CELLS = 2_000_000


def find_replicate_pairs(values: Floats) -> Ints:
    """Pairs of row indices, shape (pair count, 2), that connect each group of replicates.

    ``values`` has samples in rows, on any scale. Non-finite values count as missing.
    """
    no_pairs = np.empty((0, 2), dtype=np.intp)
    if len(values) < _MIN_PROFILES or not values.shape[1]:
        return no_pairs
    selected = values[:, _select_genes(values)]
    selected = np.where(np.isfinite(selected), selected, np.nan)
    # Empty and constant rows are failed measurements, which are equal without being replicates.
    minima = np.fmin.reduce(selected, axis=1, initial=np.inf)
    rows = np.flatnonzero(np.fmax.reduce(selected, axis=1, initial=-np.inf) > minima)
    first_row: dict[bytes, np.intp] = {}
    originals = np.array([first_row.setdefault(selected[r].tobytes(), r) for r in rows], np.intp)
    unique_rows = np.unique(originals)
    if len(unique_rows) < _MIN_PROFILES:
        return no_pairs

    pairs = unique_rows[_find_close_pairs(selected[unique_rows])]
    # A profile paired with itself is distinctive enough that its exact copies are no coincidence.
    is_self = pairs[:, 0] == pairs[:, 1]
    is_copy = (originals != rows) & np.isin(originals, pairs[is_self, 0])
    copies = np.column_stack([originals[is_copy], rows[is_copy]])
    return np.vstack([pairs[~is_self], copies])


def _select_genes(values: Floats) -> Ints:
    """The most highly expressed genes that vary: they have the least technical noise."""
    means, block_width = np.empty(values.shape[1]), max(1, _BLOCK_CELLS // len(values))
    for start in range(0, values.shape[1], block_width):
        block = values[:, start : start + block_width]
        is_finite = np.isfinite(block)
        counts = is_finite.sum(axis=0)
        maxima = block.max(axis=0, where=is_finite, initial=-np.inf)
        is_variable = maxima > block.min(axis=0, where=is_finite, initial=np.inf)
        block_means = block.sum(axis=0, where=is_finite) / np.maximum(counts, 1)
        is_usable = is_variable & (2 * counts >= counts.max())
        means[start : start + block_width] = np.where(is_usable, block_means, -np.inf)
    is_expressed = means >= _MIN_UNLOGGED_MEAN
    if means.max() >= _MIN_UNLOGGED_PEAK and is_expressed.sum() >= _MIN_GENES_FOR_SUFFICIENT_RATIO:
        means[~is_expressed] = -np.inf  # low counts are mostly sampling noise
    genes = np.argsort(-means, kind="stable")[:_MAX_GENES]
    return np.sort(genes[means[genes] > -np.inf])


def _find_close_pairs(values: Floats) -> Ints:
    """Pairs i <= j of distinct profiles that are closer than chance allows."""
    profile_count, gene_count = values.shape
    # Up to `rank` replicates of one sample are found; a class is larger than that.
    rank = int(np.clip(profile_count // 4, 2, _MAX_NEIGHBOR_RANK))
    outer_rank = rank + (rank + 1) // 2
    scores, magnification = _standardize(values)
    neighbors, distances, overlaps = (
        np.vstack(parts) for parts in zip(*_find_neighbors(scores, outer_rank), strict=True)
    )
    resolution = magnification * _estimate_resolution(values)
    distances = np.maximum(distances, resolution)
    inner, outer = distances[:, rank], distances[:, outer_rank]
    is_defined = np.isfinite(outer)
    if not is_defined.any():
        return np.empty((0, 2), dtype=np.intp)
    # The number of neighbours within a radius grows as radius ** dimension.
    growth = np.median(np.log(outer[is_defined] / inner[is_defined]))
    dimension = min(gene_count, np.log(outer_rank / rank) / max(growth, 1e-9))

    # The cap keeps a few samples that are far from all others from passing as replicates.
    radius = np.minimum(inner, np.median(inner[is_defined]))
    pair_radius = np.minimum(radius[:, None], radius[neighbors])
    ratios = np.minimum(distances / pair_radius, 1)
    # On a coarse grid, neighbours differ in only a few genes, and only those are evidence.
    effective_genes = np.minimum(gene_count, (pair_radius / resolution) ** 2) * overlaps
    exponents = np.minimum(dimension * overlaps, effective_genes)
    expected_false_pairs = profile_count * rank * ratios**exponents
    second = np.minimum(distances[:, 2], radius)
    is_isolated = distances < _MAX_ISOLATED_PAIR_RATIO * np.minimum(
        second[:, None], second[neighbors]
    )
    is_close = (ratios < _MAX_DISTANCE_RATIO) | is_isolated
    is_close &= expected_false_pairs < _MAX_EXPECTED_FALSE_PAIRS
    if dimension >= _MIN_DIMENSION_FOR_SUFFICIENT_RATIO:
        has_many_genes = effective_genes >= _MIN_GENES_FOR_SUFFICIENT_RATIO
        is_close |= has_many_genes & (ratios < _SUFFICIENT_DISTANCE_RATIO)
    rows, columns = np.nonzero(is_close & (np.arange(profile_count)[:, None] <= neighbors))
    return np.column_stack([rows, neighbors[rows, columns]])


def _standardize(values: Floats) -> tuple[Floats, float]:
    """Z-scores of each gene on a log scale, without each sample's depth or overall level.

    The second result is the factor by which removing the level reduces a gene's deviation.
    """
    has_many_genes = values.shape[1] >= _MIN_GENES_TO_NORMALIZE
    if np.median(np.nanmax(values, axis=1)) >= _MIN_UNLOGGED_PEAK:
        depth = np.nanmean(np.abs(values), axis=1 if has_many_genes else None, keepdims=True)
        values = np.arcsinh(10 * values / depth)  # a logarithm that accepts zeros and negatives
    values = values - _compute_mean(values, axis=0)
    total_variance = np.nanmean(values**2)
    if has_many_genes:
        values -= compute_row_medians(values)[:, None]
        values -= _compute_mean(values, axis=0)
    deviations = np.sqrt(_compute_mean(values**2, axis=0))
    magnification = np.sqrt(total_variance / max(np.mean(deviations**2), 1e-24))
    return values / np.where(deviations > 1e-12, deviations, np.inf), max(magnification, 1.0)


def _compute_mean(values: Floats, axis: int) -> Floats:
    """``np.nanmean``, but 0 and no warning where all values are missing."""
    if not np.isnan(means := values.mean(axis=axis)).any():
        return means
    return np.nansum(values, axis=axis) / np.maximum((~np.isnan(values)).sum(axis=axis), 1)


def _estimate_resolution(values: Floats) -> float:
    """The distance of profiles that differ by one rounding step in one gene.

    A smaller distance is no further evidence. A normal variable rounded to steps of s standard
    deviations ties with probability s / (2 sqrt(pi)), so the step follows from the ties.
    """
    profile_count, gene_count = values.shape
    ordered, row_index = np.sort(values, axis=0), np.arange(profile_count)[:, None]
    run_start = np.maximum.accumulate(row_index * (ordered != np.roll(ordered, 1, axis=0)), axis=0)
    tie_probability = 2 * (row_index - run_start).mean() / (profile_count - 1)
    return 2 * np.sqrt(np.pi / gene_count) * max(tie_probability, profile_count**-2.0)


def _find_neighbors(scores: Floats, count: int) -> Iterator[tuple[Ints, Floats, Floats]]:
    """For each block of rows: indices, distances and overlaps of itself and ``count`` neighbours.

    A distance is the root mean square over the genes that both rows have; the overlap is their
    fraction of all genes.
    """
    is_measured = (~np.isnan(scores)).astype(np.float64)
    is_complete, gene_count = bool(is_measured.all()), scores.shape[1]
    scores = np.nan_to_num(scores)
    squares, block_height = scores**2, max(1, _BLOCK_CELLS // len(scores))
    norms = squares.sum(axis=1)
    for start in range(0, len(scores), block_height):
        block = slice(start, start + block_height)
        if is_complete:
            totals = norms[block, None] + norms
            shared = np.full(totals.shape, float(gene_count))
        else:
            totals = squares[block] @ is_measured.T + is_measured[block] @ squares.T
            shared = is_measured[block] @ is_measured.T
        totals = np.maximum(totals - 2 * scores[block] @ scores.T, 0)
        distances = np.where(4 * shared >= gene_count, totals / np.maximum(shared, 1), np.inf)
        nearest = np.argpartition(distances, count, axis=1)[:, : count + 1]
        rows = np.arange(len(nearest))[:, None]
        nearest = nearest[rows, np.argsort(distances[rows, nearest], axis=1)]
        yield nearest, np.sqrt(distances[rows, nearest]), shared[rows, nearest] / gene_count

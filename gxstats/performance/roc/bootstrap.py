"""The stratified bootstrap of ROC curves. Scores are sorted once; a resample is a set of counts."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import special

from gxstats.core import checks
from gxstats.core.result import Estimate
from gxstats.core.splits import stratify_patients
from gxstats.core.types import Bools, Floats, Ints
from gxstats.performance.inputs import ScoredSamples
from gxstats.performance.roc.curve_statistics import compute_area
from gxstats.performance.roc_counts import RocCounts
from gxstats.stats.auc import sort_scores_by_class
from gxstats.stats.intervals import compute_z_critical
lazy from gxstats.performance.roc.bootstrap_kernels import bootstrap_aucs

METHODS = {"bootstrap": "percentile bootstrap", "bca": "BCa bootstrap"}
_BLOCK_CELLS = 1 << 16
_JACKKNIFE_GROUPS = 200

type Statistic = Callable[[RocCounts], Floats]


@dataclass(frozen=True)
class BootstrapConfig:
    """The number of resamples and the random seed."""

    count: int
    seed: int

    @classmethod
    def from_arguments(cls, n_boot: int, seed: int) -> BootstrapConfig:
        return cls(
            checks.check_resample_count("n_boot", n_boot, minimum=20),
            checks.check_integer("seed", seed),
        )

    def make_rng(self, stream: int = 0) -> np.random.Generator:
        return np.random.default_rng([self.seed, stream])

    def describe(self) -> str:
        return f"{self.count:,} stratified resamples, seed {self.seed}"


class SamplingUnits:
    """The resampling units (patients, or else samples), indexed by stratum.

    Within a stratum they are ordered by score, so results do not depend on the row order.
    """

    def __init__(self, is_positive: Bools, patients: Ints | None, *scores: Floats) -> None:
        unit, stratum = stratify_patients(is_positive, patients)
        keys = [np.bincount(unit, np.arctan(values)) for values in scores]
        unit_index = np.empty_like(stratum)
        unit_index[np.lexsort([*keys, stratum])] = np.arange(len(stratum))
        self.sample_to_unit: Ints = unit_index[unit]
        self.sizes = [int(size) for size in np.bincount(stratum) if size]
        self.block_size = max(1, _BLOCK_CELLS // len(unit))

    def iter_resample_weights(self, count: int, rng: np.random.Generator) -> Iterator[Ints]:
        """Yield blocks of weights (resamples x units): the number of times each unit was drawn."""
        n = sum(self.sizes)
        for start in range(0, count, self.block_size):
            rows = min(self.block_size, count - start)
            stratum_starts = np.cumsum([0, *self.sizes[:-1]])
            drawn = np.hstack(
                [
                    rng.integers(a, a + size, (rows, size))
                    for a, size in zip(stratum_starts, self.sizes, strict=True)
                ]
            )
            drawn += n * np.arange(rows)[:, None]
            yield np.bincount(drawn.ravel(), minlength=rows * n).reshape(rows, n)

    def iter_jackknife_weights(self) -> Iterator[Iterator[Ints]]:
        """For each stratum, blocks of weights that leave out one unit, or one random group."""
        rng, stratum_start = np.random.default_rng(0), 0
        for size in self.sizes:
            n_groups = min(size, _JACKKNIFE_GROUPS)
            group = np.full(sum(self.sizes), -1)
            group[stratum_start : stratum_start + size] = rng.permutation(size) % n_groups
            stratum_start += size
            if size > 1:
                blocks = np.array_split(np.arange(n_groups), math.ceil(n_groups / self.block_size))
                yield ((group != left_out[:, None]).astype(np.intp) for left_out in blocks)


class WeightedCurveBuilder:
    """Builds the ROC counts of one score from rows of unit weights."""

    def __init__(
        self,
        is_positive: Bools,
        scores: Floats,
        units: SamplingUnits,
        sample_weights: Floats | None = None,
    ) -> None:
        self.full_curve = RocCounts.from_scores(is_positive, scores)
        order = np.argsort(scores)
        self._cases = units.sample_to_unit[order[is_positive[order]]]
        self._case_weights = (
            None if sample_weights is None else sample_weights[order[is_positive[order]]]
        )
        self._controls = units.sample_to_unit[order[~is_positive[order]]]

    def __call__(self, weights: Ints) -> RocCounts:
        def sum_weights_below(members: Ints, cuts: Ints, scale: Floats | None = None) -> Ints:
            drawn = weights.take(members, axis=1)
            dtype = np.intp if scale is None else np.float64
            cumulative: Ints = np.zeros((len(weights), len(members) + 1), dtype=dtype)
            np.cumsum(drawn if scale is None else drawn * scale, axis=1, out=cumulative[:, 1:])
            return cumulative.take(cuts, axis=1)

        full_curve = self.full_curve
        return RocCounts(
            full_curve.levels,
            sum_weights_below(self._cases, full_curve.fn, self._case_weights),
            sum_weights_below(self._controls, full_curve.tn),
        )


def prepare_resampling(marker: ScoredSamples) -> tuple[SamplingUnits, WeightedCurveBuilder]:
    is_positive, weights = marker.samples.is_positive, marker.weights
    sort_keys = (marker.scores,) if weights is None else (weights, marker.scores)
    units = SamplingUnits(is_positive, marker.patients, *sort_keys)
    return units, WeightedCurveBuilder(is_positive, marker.scores, units, weights)


def compute_replicates(
    marker: ScoredSamples, statistic: Statistic, draws: BootstrapConfig, stream: int = 0
) -> Floats:
    if statistic is compute_area and marker.patients is None and marker.weights is None:
        cases, controls = sort_scores_by_class(marker.samples.is_positive, marker.scores)
        below, at_or_below = (
            controls.searchsorted(cases, s).astype(np.uint32) for s in ("left", "right")
        )
        state = np.random.SFC64([draws.seed, stream]).state["state"]["state"]
        return bootstrap_aucs(below, at_or_below, len(controls), draws.count, state)
    units, build_curves = prepare_resampling(marker)
    return np.concatenate(
        [
            statistic(build_curves(w))
            for w in units.iter_resample_weights(draws.count, draws.make_rng(stream))
        ]
    )


def compute_percentile_limits(values: Floats, conf_level: float) -> tuple[float, float]:
    return _compute_quantiles(values, np.array([1 - conf_level, 1 + conf_level]) / 2)


def build_bootstrap_row(
    term: str,
    estimate: float,
    marker: ScoredSamples,
    statistic: Statistic,
    method: str,
    conf_level: float,
    draws: BootstrapConfig,
) -> Estimate:
    if marker.min_class_patients < 2:
        return Estimate(term, estimate, conf_level=conf_level, method=METHODS[method])
    values = compute_replicates(marker, statistic, draws)
    if method == "bca":
        low, high = _compute_bca_limits(
            values, estimate, _estimate_acceleration(marker, statistic), conf_level
        )
    else:
        low, high = compute_percentile_limits(values, conf_level)
    std_error = float(values.std(ddof=1)) if np.isfinite(values).all() else math.nan
    return Estimate(term, estimate, std_error, low, high, conf_level, method=METHODS[method])


def _compute_quantiles(values: Floats, levels: Floats) -> tuple[float, float]:
    # Interpolating next to an infinite value would give NaN.
    low, high = np.quantile(
        values, levels, method="linear" if np.isfinite(values).all() else "nearest"
    )
    return float(low), float(high)


def _compute_bca_limits(
    values: Floats, estimate: float, acceleration: float, conf_level: float
) -> tuple[float, float]:
    equal = np.isclose(values, estimate, rtol=1e-10, atol=0)
    below = np.mean((values < estimate) & ~equal) + np.mean(equal) / 2
    bias = special.ndtri(np.clip(below, 0.5 / len(values), 1 - 0.5 / len(values)))
    shifted = bias + compute_z_critical(conf_level) * np.array([-1, 1])
    denominator = np.maximum(1 - acceleration * shifted, 1e-9)
    return _compute_quantiles(values, special.ndtr(bias + shifted / denominator))


def _estimate_acceleration(marker: ScoredSamples, statistic: Statistic) -> float:
    """Estimate the BCa acceleration: one sixth of the skewness of the jackknife influences."""
    units, build_curves = prepare_resampling(marker)
    squares = cubes = 0.0
    for blocks in units.iter_jackknife_weights():
        left_out = np.concatenate([statistic(build_curves(weights)) for weights in blocks])
        if not np.isfinite(left_out).all():
            return 0.0
        influence = (left_out.mean() - left_out) * (1 - 1 / len(left_out))
        squares, cubes = squares + (influence**2).sum(), cubes + (influence**3).sum()
    return cubes / (6 * squares**1.5) if squares > 1e-24 else 0.0

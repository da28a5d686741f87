"""Detection of training samples in new data, from digests that contain none of their values.

A band is a set of genes whose values, quantized on a coarse grid, identify one sample among all
others. A copy that was saved with fewer digits still matches in at least one of several bands.
Digests are stored sorted, so nothing links an id to a profile, or one band to another.
"""

import hashlib
import itertools
from collections.abc import Iterable, Iterator
from typing import Self

import numpy as np
import pandas as pd
from pydantic import model_validator

from gxstats.core.columns import normalize_name
from gxstats.core.labels import normalize_label
from gxstats.core.record import Record, Vector
from gxstats.core.types import Bools, Floats, Ints, Values

_BITS_PER_BAND = 48
_PARTS_PER_BAND = 3
_MAX_BAND_COUNT = 8
_STEPS_PER_DEVIATION = 16
# Keeps round numbers, which are frequent in data, away from the quantization boundaries.
_GRID_OFFSET = 0.381966


class Band(Record):
    genes: list[str]
    steps: Vector
    digests: list[str]

    @model_validator(mode="after")
    def _check_steps(self) -> Self:
        if not (len(self.genes) == len(self.steps) > 0 and (self.steps > 0).all()):
            raise ValueError("a band needs genes, and a step above 0 for each")
        return self

    def match_values(self, values: Floats) -> Bools:
        return np.isin(_hash_rows(_quantize_values(values, self.steps)), self.digests)


class Fingerprints(Record):
    ids: list[str]
    bands: list[Band]
    patients: list[str] = []  # noqa: RUF012

    @classmethod
    def from_samples(
        cls, samples: pd.Index, genes: list[str], values: Floats, patients: Iterable[object] = ()
    ) -> Fingerprints:
        """``values`` are raw, for some candidate genes; the model's own should come first."""
        ids = sorted(_hash_explicit_ids(samples))
        is_complete = ~np.isnan(values).any(axis=0)
        names, values = np.array(genes, dtype=object)[is_complete], values[:, is_complete]
        deviations = values.std(axis=0)
        steps = 2.0 ** np.floor(
            np.log2(np.where(deviations > 0, deviations, 1) / _STEPS_PER_DEVIATION)
        )
        cells = _quantize_values(values, steps)

        bands = [
            Band(
                genes=list(names[columns]),
                steps=steps[columns],
                digests=sorted(_hash_rows(cells[:, columns])),
            )
            for columns in itertools.islice(_generate_band_columns(cells), _MAX_BAND_COUNT)
        ]
        return cls(ids=ids, bands=bands, patients=sorted(set(_hash_patient_ids(patients)) - {""}))

    def add_ids(self, samples: pd.Index) -> Fingerprints:
        return self.model_copy(update={"ids": sorted({*self.ids, *_hash_explicit_ids(samples)})})

    def match_ids(self, samples: pd.Index) -> Bools:
        if _is_default_index(samples):
            return np.zeros(len(samples), dtype=bool)
        return np.isin(_hash_ids(samples), self.ids)

    def match_patients(self, patients: Iterable[object]) -> Bools:
        return np.isin(_hash_patient_ids(patients), self.patients)


def select_patient_ids(patient: Values, matched: pd.Series | None) -> Iterable[object]:
    """The matched patients, unless they are unnamed integers, which any study would reuse."""
    if matched is None or (getattr(patient, "name", None) is None and matched.dtype.kind in "iu"):
        return ()
    return matched


def _generate_band_columns(cells: Floats) -> Iterator[list[int]]:
    """Yield runs of columns in which a new sample is very unlikely to collide with a training one.

    Entropies are additive only for independent genes, which markers that are all zero in one
    class are not. So each part of a band must also distinguish all training samples by itself.
    """
    profile_count, min_entropies = (
        _count_distinct_rows(cells),
        np.log2(len(cells) / _count_modal_values(cells)),
    )
    columns, bits = [], 0.0
    for gene in np.flatnonzero(min_entropies).tolist():
        columns.append(gene)
        bits += min_entropies[gene]
        if bits >= _BITS_PER_BAND and all(
            _count_distinct_rows(cells[:, columns[part::_PARTS_PER_BAND]]) == profile_count
            for part in range(_PARTS_PER_BAND)
        ):
            yield columns
            columns, bits = [], 0.0


def _count_modal_values(cells: Floats) -> Ints:
    """The frequency of each column's mode."""
    ordered, row = np.sort(cells, axis=0), np.arange(len(cells))[:, None]
    run_start = np.maximum.accumulate(row * (ordered != np.roll(ordered, 1, axis=0)), axis=0)
    return (row - run_start).max(axis=0) + 1


def _count_distinct_rows(rows: Floats) -> int:
    return len({row.tobytes() for row in rows})


def _is_default_index(samples: pd.Index) -> bool:
    return samples.name is None and samples.dtype.kind in "iu"


def _quantize_values(values: Floats, steps: Floats) -> Floats:
    return np.nan_to_num(np.floor(values / steps + _GRID_OFFSET), nan=0.5) + 0.0


def _hash_bytes(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=6).hexdigest()


def _hash_rows(cells: Floats) -> list[str]:
    return [_hash_bytes(row.tobytes()) for row in np.ascontiguousarray(cells, dtype="<f8")]


def _hash_ids(samples: Iterable[object]) -> list[str]:
    return [_hash_bytes(normalize_name(sample).encode()) for sample in samples]


def _hash_explicit_ids(samples: pd.Index) -> list[str]:
    return [] if _is_default_index(samples) else _hash_ids(samples)


def _hash_patient_ids(patients: Iterable[object]) -> list[str]:
    keys = ("" if pd.isna(patient) else normalize_label(patient) for patient in patients)
    return [key and _hash_bytes(key.encode()) for key in keys]

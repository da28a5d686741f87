"""The base class of the records in a model file: frozen, strictly validated and stored as JSON."""

from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator

from gxstats.core.types import Floats


class Record(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", strict=True, allow_inf_nan=False, defer_build=True
    )


def _parse_finite_array(values: Any, dimensions: int) -> Floats:
    array = np.array(values)
    if array.dtype.kind not in "fiu" or array.ndim != dimensions or not np.isfinite(array).all():
        raise ValueError(f"expected finite numbers in {dimensions} dimension(s)")
    array = np.ascontiguousarray(array, dtype=np.float64)
    array.flags.writeable = False
    return array


_AS_LIST = PlainSerializer(lambda array: array.tolist())
Vector = Annotated[Floats, PlainValidator(lambda values: _parse_finite_array(values, 1)), _AS_LIST]
Rows = Annotated[Floats, PlainValidator(lambda values: _parse_finite_array(values, 2)), _AS_LIST]

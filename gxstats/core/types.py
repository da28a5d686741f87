"""Type aliases for the arrays that internal functions take."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Ints = NDArray[np.integer[Any]]
type Bools = NDArray[np.bool_]

#: A class label as the user spelt it.
type Label = str | int | float | bool

#: What a user may pass for a column or a matrix: a list, an array or a pandas object.
type Values = Any

#: Calls are encoded as small integers: 1 is positive, 0 is negative, and this is no call.
NO_CALL = -1

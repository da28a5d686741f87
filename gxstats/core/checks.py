"""Validation of single arguments. Each check returns the value converted to its internal type."""

import math
import numbers
from collections.abc import Collection

import numpy as np

from gxstats.core.errors import InputError, create_unknown_name_error

MAX_RESAMPLES = 1_000_000


def _is_number(value: object) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool) and value == value


def check_choice(name: str, value: str, options: Collection[str]) -> str:
    if not isinstance(value, str) or value not in options:
        raise create_unknown_name_error(name, value, options)
    return value


def check_real(name: str, value: float) -> float:
    """Accept any real number except NaN."""
    if not _is_number(value):
        raise InputError(f"{name} must be a number, not {value!r}.")
    return float(value)


def check_fraction(name: str, value: float, *, inclusive: bool = False) -> float:
    """A number between 0 and 1; ``inclusive`` allows 0 and 1 themselves."""
    if _is_number(value) and (0 <= value <= 1 if inclusive else 0 < value < 1):
        return float(value)
    hint = ""
    if _is_number(value) and 1 < value < 100:
        hint = f" For {value:g}%, write {value / 100:g}."
    raise InputError(f"{name} must lie between 0 and 1, not {value!r}.{hint}")


def check_positive(name: str, value: float) -> float:
    if not (_is_number(value) and 0 < value < math.inf):
        raise InputError(f"{name} must be a number above 0, not {value!r}.")
    return float(value)


def check_integer(name: str, value: float, *, minimum: int = 0, maximum: int | None = None) -> int:
    if not (_is_number(value) and minimum <= value < math.inf and value == int(value)):
        raise InputError(f"{name} must be a whole number, {minimum} or more, not {value!r}.")
    if maximum is not None and value > maximum:
        raise InputError(f"{name} is {int(value):,}, but the limit is {maximum:,}.")
    return int(value)


def check_resample_count(name: str, value: int, *, minimum: int = 1) -> int:
    """A number of resamples, permutations or splits, at most ``MAX_RESAMPLES``."""
    return check_integer(name, value, minimum=minimum, maximum=MAX_RESAMPLES)


def check_seed(value: int) -> np.random.SeedSequence:
    return np.random.SeedSequence(check_integer("seed", value))

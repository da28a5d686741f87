"""Small dense kernels that the solvers share."""

import math

from gxstats.core.jit import jit
from gxstats.core.types import Floats


@jit(reorder_sums=True)
def dot(a: Floats, b: Floats, n: int) -> float:
    """The dot product of the first n entries."""
    total = 0.0
    for i in range(n):
        total += a[i] * b[i]
    return total


@jit
def add_multiple(target: Floats, factor: float, source: Floats, n: int) -> None:
    for i in range(n):
        target[i] += factor * source[i]


@jit
def add_outer(target: Floats, factor: float, a: Floats, b: Floats) -> None:
    for i in range(len(a)):
        add_multiple(target[i], factor * a[i], b, len(b))


@jit
def factorize_cholesky(matrix: Floats, min_pivots: Floats, n: int) -> None:
    """Factorize the leading n rows in place (lower Cholesky), with pivots >= ``min_pivots``."""
    for i in range(n):
        row = matrix[i]
        for j in range(i):
            row[j] = (row[j] - dot(row, matrix[j], j)) / matrix[j, j]
        row[i] = math.sqrt(max(row[i] - dot(row, row, i), min_pivots[i]))


@jit
def solve_cholesky(root: Floats, b: Floats, n: int) -> None:
    """Overwrite b with the solution of (root root') x = b, for a lower Cholesky factor."""
    for i in range(n):
        b[i] = (b[i] - dot(root[i], b, i)) / root[i, i]
    for i in range(n - 1, -1, -1):
        b[i] /= root[i, i]
        add_multiple(b, -b[i], root[i], i)

"""The compiled bootstrap of the AUC. Importing this module loads numba, which is slow."""

import numpy as np

from gxstats.core.jit import jit
from gxstats.core.types import Floats, Ints

_U = np.uint64


@jit
def draw_indices(state: Ints, size: int, indices: Ints) -> None:
    """Fill ``indices`` (even length) with random integers below ``size``, two per 64-bit word.

    The generator is NumPy's SFC64, inlined so that its state stays in registers.
    """
    a, b, c, counter = state[0], state[1], state[2], state[3]
    for i in range(len(indices) // 2):
        word = a + b + counter
        a, b = b ^ (b >> _U(11)), c + (c << _U(3))
        c, counter = ((c << _U(24)) | (c >> _U(40))) + word, counter + _U(1)
        indices[2 * i] = ((word >> _U(32)) * _U(size)) >> _U(32)
        indices[2 * i + 1] = ((word & _U(0xFFFFFFFF)) * _U(size)) >> _U(32)
    state[0], state[1], state[2], state[3] = a, b, c, counter


@jit
def bootstrap_aucs(
    below: Ints, at_or_below: Ints, n_controls: int, n_boot: int, state: Ints
) -> Floats:
    """Return stratified bootstrap AUCs, given the counts of controls < and <= each case."""
    m, n = len(below), n_controls
    cases, controls = np.empty(m + m % 2, np.uint32), np.empty(n + n % 2, np.uint32)
    counts, drawn_below = np.zeros(n, np.uint32), np.zeros(n + 1, np.uint32)
    areas = np.empty(n_boot)
    for resample in range(n_boot):
        draw_indices(state, m, cases)
        draw_indices(state, n, controls)
        counts[:] = 0
        for i in range(n):
            counts[controls[i]] += 1
        cumulative = 0
        for i in range(n):
            cumulative += counts[i]
            drawn_below[i + 1] = cumulative
        doubled_u = np.int64(0)
        for i in range(m):
            doubled_u += np.int64(drawn_below[below[cases[i]]]) + np.int64(
                drawn_below[at_or_below[cases[i]]]
            )
        areas[resample] = doubled_u / (2 * m * n)
    return areas

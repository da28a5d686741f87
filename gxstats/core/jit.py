"""Kernel compilation with numba. Importing this module loads numba, which is slow."""

import contextlib
import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache

_PACKAGE_DIRECTORY = Path(__file__).parent.parent


class _KernelCache(FunctionCache):
    """numba keys a kernel on its own file, but compiles in the kernels that it calls."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        index = self._cache_file
        index._source_stamp = (index._source_stamp, _hash_kernel_sources())
        # numba writes the index before the code. If the second write fails, the new index must
        # not point to the code of older sources.
        prefix = f"{self._impl.filename_base}.{_hash_kernel_sources()}"
        index._data_name_pattern = prefix + ".{number:d}.nbc"

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with contextlib.suppress(OSError):
            return super().load_overload(sig, target_context)
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(OSError):
            super().save_overload(sig, data)


@functools.cache
def _hash_kernel_sources() -> str:
    """A digest of this module and of every module that imports it."""
    digest = hashlib.sha256()
    for path in sorted(_PACKAGE_DIRECTORY.rglob("*.py")):
        if b"gxstats.core.jit" in (source := path.read_bytes()):
            digest.update(source)
    return digest.hexdigest()[:16]


def jit(
    function: Callable[..., Any] | None = None, *, reorder_sums: bool = False, inline: bool = False
) -> Any:
    """Compile a kernel that releases the GIL, with a disk cache where one can be written.

    ``reorder_sums`` lets floating-point sums use vector instructions, and ``inline`` removes
    the call overhead of a small kernel. Kernels never start threads of their own: numba's thread
    pools abort after a fork or under other threads.
    """
    if function is None:
        return functools.partial(jit, reorder_sums=reorder_sums, inline=inline)
    kernel: Any = numba.njit(
        nogil=True,
        error_model="numpy",
        fastmath={"reassoc", "contract"} if reorder_sums else False,
        inline="always" if inline else "never",
    )(function)
    with contextlib.suppress(RuntimeError):  # no cache directory is writable
        kernel._cache = _KernelCache(function)
    return kernel

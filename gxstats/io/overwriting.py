"""The overwrite policy of every command and method that writes a file."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path

from gxstats.core.errors import InputError
from gxstats.io.paths import PathLike, as_path, translate_os_errors
from gxstats.io.writing import check_output_directory, encode_content, write_file


def check_output(
    path: PathLike,
    content: str | bytes | None = None,
    *,
    overwrite: bool = False,
    inputs: Iterable[PathLike | None] = (),
    is_replaceable: Callable[[Path], bool] | None = None,
    reason: str = "with other content",
) -> None:
    """Raise InputError if writing ``content`` to ``path`` would lose data.

    One of ``inputs`` is never written. Any other existing file is replaced only if it is empty,
    equals ``content``, satisfies ``is_replaceable``, or ``overwrite`` is set. ``content`` is None
    before it is computed. ``reason`` completes the message "PATH exists ...".
    """
    target = as_path(path)
    if target.is_char_device() or target.is_fifo():
        return
    check_output_directory(target.parent)
    with translate_os_errors("write", target):
        resolved = Path(os.path.realpath(target))
        for source in (as_path(source) for source in inputs if source is not None):
            if _is_same_file(resolved, source):
                raise InputError(f"{target} is an input. Choose another output path.")
            if _is_same_file(resolved.parent, source):
                raise InputError(
                    f"{target} is in {source}, which is an input. Choose another path."
                )
        if overwrite or not target.is_file() or not target.stat().st_size:
            return
        if content is not None and _has_content(target, encode_content(content)):
            return
        if is_replaceable is not None and is_replaceable(target):
            return
    raise create_overwrite_error(f"{target} exists {reason}.")


def write_output(
    path: PathLike,
    content: str | bytes,
    *,
    overwrite: bool = False,
    inputs: Iterable[PathLike | None] = (),
    is_replaceable: Callable[[Path], bool] | None = None,
    reason: str = "with other content",
) -> Path:
    """Write one file atomically, if :func:`check_output` allows it."""
    check_output(
        path,
        content,
        overwrite=overwrite,
        inputs=inputs,
        is_replaceable=is_replaceable,
        reason=reason,
    )
    return write_file(path, content)


def create_overwrite_error(problem: str) -> InputError:
    return InputError(
        f"{problem} Choose another output path, or pass overwrite=True (--overwrite) to replace it."
    )


def _is_same_file(resolved: Path, source: Path) -> bool:
    # samefile also matches hard links, and other letter case on a case-insensitive file system.
    if resolved.exists() and source.exists():
        return resolved.samefile(source)
    return resolved == Path(os.path.realpath(source))


def _has_content(path: Path, content: bytes) -> bool:
    return path.stat().st_size == len(content) and path.read_bytes() == content

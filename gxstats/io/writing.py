"""Atomic file output: a failure leaves the existing files unchanged."""

import contextlib
import os
import secrets
import shutil
import signal
import threading
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from gxstats.core.errors import InputError
from gxstats.io.paths import PathLike, as_path, translate_os_errors
from gxstats.io.spreadsheet_text import escape_formula

_TERMINATION_SIGNALS = [s for s in signal.Signals if s.name in ("SIGTERM", "SIGHUP", "SIGBREAK")]


def write_file(path: PathLike, content: str | bytes) -> Path:
    """Write one file atomically. Text is written as UTF-8."""
    target = as_path(path)
    if target.is_char_device() or target.is_fifo():  # /dev/stdout must not be replaced by a file
        with translate_os_errors("write", target):
            target.write_bytes(encode_content(content))
    else:
        write_files(target.parent, {target.name: content})
    return target


def write_files(
    directory: PathLike, files: Mapping[str, str | bytes], *, remove: Collection[str] = ()
) -> Path:
    """Write ``files`` into ``directory`` atomically.

    All content is written to temporary files, which are then renamed. An error or an interrupt
    during the renames is rolled back, and SIGTERM is deferred until the end. ``remove`` names
    stale files of a previous run to delete. Other files are not modified.
    """
    output_directory = as_path(directory)
    check_output_directory(output_directory)
    # Resolving a symbolic link updates its target and keeps the link.
    contents = {Path(os.path.realpath(output_directory / name)): files[name] for name in files}
    stale_paths = [
        output_directory / name
        for name in remove
        if name not in files and (output_directory / name).is_file()
    ]
    with _defer_termination(), contextlib.ExitStack() as cleanup:
        temporary_paths = {target: _reserve_temporary_path(target, cleanup) for target in contents}
        for target, temporary_path in temporary_paths.items():
            _write_temporary_file(target, temporary_path, encode_content(contents[target]))
        _replace_targets({**temporary_paths, **dict.fromkeys(stale_paths)}, cleanup)
    return output_directory


def check_output_directory(directory: PathLike) -> None:
    """Raise InputError if ``directory`` cannot be created or written to."""
    output_directory = as_path(directory)
    with translate_os_errors("write to", output_directory):
        existing_ancestor = next(
            path
            for path in (output_directory, *output_directory.absolute().parents)
            if path.exists()
        )
    if not existing_ancestor.is_dir():
        raise InputError(
            f"Cannot write to the directory {output_directory}: {existing_ancestor} is a file."
        )
    if not os.access(existing_ancestor, os.W_OK | os.X_OK):
        raise InputError(f"Cannot write to the directory {output_directory}: permission denied.")


def format_csv(table: pd.DataFrame, *, index: bool = True) -> str:
    """A table as CSV, with an apostrophe before any text that a spreadsheet would evaluate.

    The readers remove the apostrophe. Numbers keep all their digits.

    >>> print(format_csv(pd.DataFrame({"id": ["=1+1"], "score": [-0.5]}), index=False), end="")
    id,score
    '=1+1,-0.5
    """
    flat = table.reset_index(allow_duplicates=True) if index else table
    cells = pd.DataFrame(
        np.frompyfunc(escape_formula, 1, 1)(flat.to_numpy(dtype=object)), dtype=object
    )
    header = [escape_formula(str(name)) for name in flat.columns]
    return cells.to_csv(index=False, header=header, lineterminator="\n")


def encode_content(content: str | bytes) -> bytes:
    return content.encode(errors="backslashreplace") if isinstance(content, str) else content


@contextlib.contextmanager
def _defer_termination() -> Iterator[None]:
    """Deliver termination signals after the block: their default action skips all cleanup."""
    received: list[int] = []
    # Only the main thread can set handlers, and one set outside Python (None) cannot be restored.
    is_main_thread = threading.current_thread() is threading.main_thread()
    previous_handlers = {
        number: signal.signal(number, lambda number, _: received.append(number))
        for number in _TERMINATION_SIGNALS
        if is_main_thread and signal.getsignal(number) is not None
    }
    try:
        yield
    finally:
        for number, handler in previous_handlers.items():
            signal.signal(number, handler)
        for signal_number in received:
            signal.raise_signal(signal_number)


def _reserve_temporary_path(target: Path, cleanup: contextlib.ExitStack) -> Path:
    """A temporary path in the directory of ``target``, which ``cleanup`` deletes on exit."""
    path = target.parent / f".gxstats-{secrets.token_hex(8)}.tmp"
    cleanup.callback(_remove_if_possible, path)
    return path


def _remove_if_possible(path: Path) -> None:
    with contextlib.suppress(OSError):
        path.unlink()


def _write_temporary_file(target: Path, temporary_path: Path, content: bytes) -> None:
    with translate_os_errors("write", target):
        if target.is_dir():
            raise InputError(f"Cannot write {target}: it is a directory. Give the path of a file.")
        target.parent.mkdir(parents=True, exist_ok=True)
        with temporary_path.open("xb") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())  # ENOSPC may be reported only here
        if target.exists():
            shutil.copymode(target, temporary_path)


def _replace_targets(
    temporary_paths: Mapping[Path, Path | None], cleanup: contextlib.ExitStack
) -> None:
    """Rename each temporary file to its target; a target that maps to None is deleted."""
    # Back up by copying, so that every target exists even if the process is killed.
    backups = {
        target: _reserve_temporary_path(target, cleanup)
        for target in temporary_paths
        if target.exists()
    }
    for target, backup in backups.items():
        with translate_os_errors("write", target):
            shutil.copy2(target, backup)
    with contextlib.ExitStack() as rollback:
        for target, temporary_path in temporary_paths.items():
            rollback.callback(_restore_backup, target, backups.get(target))
            with translate_os_errors("write", target):
                if temporary_path is None:
                    target.unlink()
                else:
                    temporary_path.replace(target)
        rollback.pop_all()


def _restore_backup(target: Path, backup: Path | None) -> None:
    with contextlib.suppress(OSError):
        if backup is None:
            target.unlink()
        else:
            backup.replace(target)

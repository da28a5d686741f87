"""Path conversion, directory listing and translation of OSError."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from gxstats.core.errors import InputError

type PathLike = str | os.PathLike[str]


def as_path(path: PathLike) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"The path of a file is needed here, not a {type(path).__name__}.")
    return Path(os.path.expanduser(path))  # noqa: PTH111 - Path.expanduser raises on "~$book.xlsx"


@contextlib.contextmanager
def translate_os_errors(action: str, path: Path) -> Iterator[None]:
    """Re-raise an OSError as an InputError that names ``action`` and ``path``."""
    try:
        yield
    except OSError as error:
        cause = error.strerror or str(error)
        raise InputError(f"Cannot {action} {path}: {cause[:1].lower()}{cause[1:]}.") from error


def list_files(directory: Path) -> list[Path]:
    """The files in ``directory``, sorted by name, without hidden and system files."""
    with translate_os_errors("read", directory):
        return sorted(
            path
            for path in directory.iterdir()
            if path.is_file()
            and not path.name.startswith(".")
            and path.name not in ("Thumbs.db", "desktop.ini")
        )

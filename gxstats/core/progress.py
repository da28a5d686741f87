"""Progress bars: silent unless the caller, such as the command line, asks for them."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

lazy from tqdm import tqdm

_is_progress_enabled: ContextVar[bool] = ContextVar("showing_progress", default=False)


@contextmanager
def show_progress() -> Iterator[None]:
    """Show progress bars on standard error, if that is a terminal, within this block."""
    token = _is_progress_enabled.set(True)
    try:
        yield
    finally:
        _is_progress_enabled.reset(token)


def track_progress[T](items: Iterable[T], label: str, total: int) -> Iterable[T]:
    if not _is_progress_enabled.get():
        return items
    return tqdm(items, desc=label, total=total, leave=False, disable=None)

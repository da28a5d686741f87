"""Tasks on threads, or on whichever joblib backend is active, with the same numbers on each."""

import functools
import sys
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from threadpoolctl import get_cached_controller
lazy import dask
lazy import joblib

from gxstats.core import checks
from gxstats.core.errors import InputError
from gxstats.core.progress import track_progress

MAX_JOBS = 1024
_CONNECT_TIMEOUT_SECONDS = 10


class TaskError(RuntimeError):
    """A fold or another task failed. The message names it; the cause is chained."""


def check_job_count(n_jobs: int) -> int:
    """A number of workers, or -1 for one on each core."""
    return (
        -1 if n_jobs == -1 else checks.check_integer("n_jobs", n_jobs, minimum=1, maximum=MAX_JOBS)
    )


@contextmanager
def annotate_errors(task: str) -> Iterator[None]:
    """Prefix the message of any exception raised in the block with ``task``."""
    try:
        yield
    except (InputError, TaskError) as error:
        raise type(error)(f"In {task}: {error}") from error
    except Exception as error:
        raise TaskError(f"In {task}: {type(error).__name__}: {error}") from error


def run_tasks[Shared, Task, Output](
    function: Callable[[Shared, Task], Output],
    shared: Shared,
    tasks: Sequence[Task],
    *,
    n_jobs: int,
    label: str,
) -> list[Output]:
    """``function(shared, task)`` for each task, in order.

    Threads do the work unless ``joblib.parallel_config`` or :func:`cluster` names another backend.
    A Dask cluster is used in full, whatever ``n_jobs`` is, and receives ``shared`` once.
    """
    n_jobs = check_job_count(n_jobs)
    backend, _ = joblib.parallel.get_active_backend(prefer="threads")
    if client := getattr(backend, "client", None):
        shared, n_jobs = _submit_shared_data(client, shared), -1
    parallel = joblib.Parallel(n_jobs, prefer="threads", return_as="generator")
    with limit_native_threads():
        try:
            results = parallel(
                joblib.delayed(_run_single_threaded)(function, shared, task) for task in tasks
            )
        except TimeoutError as error:  # joblib's, once it has waited for a first worker
            raise InputError("The Dask scheduler has no workers. Start some first.") from error
        return list(track_progress(results, label, len(tasks)))


@contextmanager
def cluster(address: str | None) -> Iterator[None]:
    """Run folds, permutations and learning curves within this block on a Dask cluster.

    Parameters
    ----------
    address
        The scheduler's address, such as ``"tcp://scheduler:8786"``. With None, nothing changes.
        The workers need the same version of gxstats.
    """
    if address is None:
        yield
        return
    with (
        _connect_to_scheduler(address) as client,
        joblib.parallel_config(backend="dask", client=client),
    ):
        yield


def _connect_to_scheduler(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError("A cluster needs Dask: install gxstats[cluster].") from error
    try:
        return Client(address, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address!r} ({error}). Give its address as "
            "tcp://HOST:PORT, or leave it out to work on this machine."
        ) from error


def _submit_shared_data(client: Any, shared: object) -> Any:
    """``shared`` as a future which, unlike scattered data, survives the loss of a worker."""
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": sys.maxsize}):
        return client.submit(
            functools.partial(_return_argument, shared), key=f"gxstats-{uuid.uuid4().hex}"
        )


def _return_argument[Shared](value: Shared) -> Shared:
    return value


def _run_single_threaded[Shared, Task, Output](
    function: Callable[[Shared, Task], Output], shared: Shared, task: Task
) -> Output:
    with limit_native_threads():  # some limits are per thread or per process
        return function(shared, task)


def limit_native_threads() -> AbstractContextManager[object]:
    """Limit BLAS and OpenMP to one thread, so that sums run in one order with any ``n_jobs``."""
    return get_cached_controller().limit(limits=1)

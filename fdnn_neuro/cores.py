"""Share work among the cores that this process may use, in threads that never wait actively.

The thread pools of BLAS and OpenMP spin while they wait for each other. When another program wants
the same cores, or a container grants fewer than the machine has, that can make a run twenty times
slower. So each library call gets one thread, and independent calls run side by side.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import cast

import joblib
import scipy.linalg  # noqa: F401 (loads scipy's own BLAS, so that the controller finds it)
from threadpoolctl import ThreadpoolController

# Each thread may run this many items ahead of the results that have been taken.
_AHEAD = 3
# The cores that the enclosing ``using_cores`` block grants to this thread, or 0 outside one.
_GRANTED = ContextVar("granted", default=0)


def count_cores(n_jobs: int | None = -1) -> int:
    """Return the threads that ``n_jobs`` stands for: -1 is every core that may be used here."""
    if n_jobs == 0:
        raise ValueError("n_jobs must not be 0. Give a number of threads, or -1 for every core.")
    if n_jobs is None or n_jobs > 0:
        return n_jobs or 1
    return max(1, (_GRANTED.get() or _usable_cores()) + 1 + n_jobs)


def _usable_cores() -> int:
    """Count the cores within this process's affinity, its container's quota and its SLURM job."""
    stated = (os.environ.get(name, "") for name in ("SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE"))
    return min([joblib.cpu_count(), *(int(text) for text in stated if text.isdecimal())]) or 1


class _SingleThreadedBlas:
    """Holds BLAS to one thread until the last of several overlapping users is done."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._n_users = 0
        self._libraries = ThreadpoolController().select(user_api="blas")

    def __enter__(self) -> None:
        with self._lock:
            if not self._n_users:
                self._limits = self._libraries.limit(limits=1)
            self._n_users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._n_users -= 1
            if not self._n_users:
                self._limits.restore_original_limits()


_SINGLE_THREADED_BLAS = _SingleThreadedBlas()


@contextmanager
def using_cores(n_jobs: int | None = -1) -> Iterator[None]:
    """Give BLAS one thread, and let :func:`in_threads` use ``n_jobs``, until the block ends."""
    token = _GRANTED.set(count_cores(n_jobs))
    try:
        with _SINGLE_THREADED_BLAS:
            yield
    finally:
        _GRANTED.reset(token)


def within_n_jobs[**Arguments, Result](
    function: Callable[Arguments, Result],
) -> Callable[Arguments, Result]:
    """Make a function run within :func:`using_cores` of its own keyword ``n_jobs``."""

    @wraps(function)
    def limited(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        with using_cores(cast(int | None, options.get("n_jobs", -1))):
            return function(*arguments, **options)

    return limited


def in_threads[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], n_jobs: int | None = -1
) -> Iterator[Result]:
    """Yield ``function(item)`` for each item, in order, computing several at once.

    If there are fewer items than cores, the spare ones go to calls of this function within them.
    """
    items, n_cores = list(items), count_cores(n_jobs)
    n_threads = max(1, min(n_cores, len(items)))

    def work(item: Item) -> Result:
        with using_cores(n_cores // n_threads):
            return function(item)

    with _SINGLE_THREADED_BLAS:
        if n_threads == 1:
            yield from map(work, items)
            return
        with ThreadPoolExecutor(n_threads) as threads:
            running: deque[Future[Result]] = deque()
            try:
                for item in items:
                    running.append(threads.submit(work, item))
                    if len(running) > _AHEAD * n_threads:
                        yield running.popleft().result()
                while running:
                    yield running.popleft().result()
            finally:
                threads.shutdown(cancel_futures=True)

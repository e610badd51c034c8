"""Spread independent jobs over the cores."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from typing import TypeVar

from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")

_LOCK = threading.Lock()
_MOST_THREADS = 8
"""Each job holds its own memory, and the Python between its native calls takes turns."""


@contextmanager
def one_blas_thread() -> Iterator[int]:
    """Keep BLAS to one thread, and give the number that it had.

    NumPy and SciPy each bring a pool of threads that spin while they wait. On small matrices, or
    beside other threads, these cost more than they save.
    """
    with ExitStack() as limits:
        with _LOCK:  # of callers that overlap, only the first may set and restore the limit
            threads = max((library.num_threads for library in _blas().lib_controllers), default=1)
            if threads > 1:
                limits.enter_context(_blas().limit(limits=1))
        yield threads


def spread(job: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """Each item's result, in order, from as many threads as BLAS may use (`OMP_NUM_THREADS`).

    It pays for jobs that spend their time in native code. A job's own `spread` runs in turn.
    """
    if len(items) < 2:
        yield from map(job, items)
        return
    with one_blas_thread() as threads:
        if threads == 1:
            yield from map(job, items)
            return
        # OpenMP's limit holds for the thread that sets it, or on Windows for the process.
        limit = partial(ThreadpoolController().select(user_api="openmp").limit, limits=1)
        with limit(), ThreadPoolExecutor(min(threads, _MOST_THREADS), initializer=limit) as pool:
            yield from pool.map(job, items)


@cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (its own BLAS must be loaded to be found)

    return ThreadpoolController().select(user_api="blas")

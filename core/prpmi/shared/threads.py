"""Spread independent jobs over the cores."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache, partial
from importlib import import_module
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")

_MOST_THREADS = 8
"""Each job holds its own memory, and the Python between its native calls takes turns."""
_LOCK = threading.Lock()
_taken: ContextVar[int] = ContextVar("threads taken from BLAS", default=1)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Keep BLAS to one thread, and leave the cores to `spread`.

    NumPy and SciPy each bring a pool of threads that spin while they wait. On small matrices, or
    beside other threads, these cost more than they save.
    """
    blas = _pools("scipy.linalg", "blas")
    with ExitStack() as undo:
        with _LOCK:  # of callers that overlap, only the first may set and restore the limit
            threads = max((pool.num_threads for pool in blas.lib_controllers), default=1)
            if threads > 1:
                undo.enter_context(blas.limit(limits=1))
                undo.callback(_taken.reset, _taken.set(threads))
        yield


def spread(job: Callable[[T], R], items: Sequence[T], boosts: bool = False) -> Iterator[R]:
    """Each item's result, in order, from as many threads as BLAS may use (`OMP_NUM_THREADS`).

    It pays for jobs that spend their time in native code. A job's own `spread` runs in turn, and
    so does LightGBM, which a job may use if it `boosts`.
    """
    with one_blas_thread() if len(items) > 1 else nullcontext():
        if (threads := min(_taken.get(), len(items), _MOST_THREADS)) < 2:
            yield from map(job, items)
            return
        # OpenMP's limit holds for the thread that sets it, or on Windows for the process.
        limit: Any = (
            partial(_pools("lightgbm", "openmp").limit, limits=1) if boosts else nullcontext
        )
        with limit(), ThreadPoolExecutor(threads, initializer=limit) as pool:
            yield from pool.map(job, items)


@cache
def _pools(module: str, kind: str) -> ThreadpoolController:
    """The native thread pools of one kind, which can be found only once `module` is loaded."""
    import_module(module)
    return ThreadpoolController().select(user_api=kind)

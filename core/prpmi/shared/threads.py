"""Spread independent jobs over the cores."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache
from importlib import import_module
from typing import TypeVar

from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")

_MOST_THREADS = 8
"""Each job holds its own memory, and the Python between its native calls takes turns."""
_LOCK = threading.Lock()
_taken: ContextVar[int] = ContextVar("threads taken from BLAS", default=0)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Keep BLAS to one thread, and leave the cores to `parallel_map`.

    NumPy and SciPy each bring a pool of threads that spin while they wait. On small matrices, or
    beside other threads, these cost more than they save.
    """
    blas = _pools("scipy.linalg", "blas")
    with ExitStack() as undo:
        if not _taken.get():
            with _LOCK:  # of callers that overlap, only the first may set and restore the limit
                counts = [pool.num_threads for pool in blas.lib_controllers]
                if max(counts, default=1) > 1:
                    undo.enter_context(blas.limit(limits=1))
            # Apple's BLAS tells no count.
            undo.callback(_taken.reset, _taken.set(max(counts, default=os.cpu_count() or 1)))
        yield


def parallel_map(job: Callable[[T], R], items: Sequence[T], boosts: bool = False) -> Iterator[R]:
    """Each item's result, in order, from as many threads as BLAS may use (`OMP_NUM_THREADS`).

    It pays for jobs that spend their time in native code. Inside a job, `parallel_map` uses one
    thread, and so does LightGBM, which a job may use if `boosts` is set.
    """
    with one_blas_thread() if len(items) > 1 else nullcontext():
        if (threads := min(_taken.get(), len(items), _MOST_THREADS)) < 2:
            yield from map(job, items)
            return
        # OpenMP's limit holds for the thread that sets it, or on Windows for the process.
        openmp = _pools("lightgbm", "openmp") if boosts else None
        with (
            openmp.limit(limits=1) if openmp else nullcontext(),
            ThreadPoolExecutor(threads, initializer=_work_alone, initargs=(openmp,)) as pool,
        ):
            yield from pool.map(job, items)


def _work_alone(openmp: ThreadpoolController | None) -> None:
    _taken.set(1)
    if openmp:
        openmp.limit(limits=1)


@cache
def _pools(module: str, kind: str) -> ThreadpoolController:
    """The native thread pools of one kind, which can be found only once `module` is loaded."""
    import_module(module)
    return ThreadpoolController().select(user_api=kind)

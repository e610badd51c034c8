"""Run the index's work without holding up the event loop."""

from collections.abc import Callable
from typing import TypeVar

from anyio import CapacityLimiter, to_thread

WRITE_THREADS = 8

T = TypeVar("T")


class Threads:
    """Writes have threads of their own, so that a queue of them leaves room for searches."""

    def __init__(self) -> None:
        self._write_limiter = CapacityLimiter(WRITE_THREADS)
        self._writes = 0

    async def write(self, work: Callable[[], T]) -> T:
        """Run a change."""
        self._writes += 1
        try:
            return await to_thread.run_sync(work, limiter=self._write_limiter)
        finally:
            self._writes -= 1

    async def read(self, work: Callable[[], T], *, brief: bool) -> T:
        """Run a search.

        Handing a `brief` one to a thread costs more than doing it. With no write under way it
        cannot be kept waiting for a lock, so it runs on the spot.
        """
        return work() if brief and not self._writes else await to_thread.run_sync(work)

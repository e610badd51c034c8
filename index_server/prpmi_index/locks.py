"""A lock that lets searches run together."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class SharedLock:
    """Any number of readers, or one writer. A waiting writer holds back new readers."""

    def __init__(self) -> None:
        self._door = threading.Lock()
        self._changed = threading.Condition(threading.Lock())
        self._readers = 0

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Keep writers out for the block."""
        with self._door, self._changed:
            self._readers += 1
        try:
            yield
        finally:
            with self._changed:
                self._readers -= 1
                self._changed.notify()

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Keep everyone else out for the block."""
        with self._door:
            with self._changed:
                self._changed.wait_for(lambda: not self._readers)
            yield

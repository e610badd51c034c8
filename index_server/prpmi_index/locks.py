"""A lock that lets searches run together."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class SharedLock:
    """Any number of readers (`with lock`), or one writer, who holds back new readers."""

    def __init__(self) -> None:
        self._door = threading.Lock()
        self._room = threading.Lock()  # the first reader takes it, and the last gives it back
        self._counting = threading.Lock()
        self._readers = 0

    def __enter__(self) -> None:
        with self._door, self._counting:
            if not self._readers:
                self._room.acquire()
            self._readers += 1

    def __exit__(self, *_: object) -> None:
        with self._counting:
            self._readers -= 1
            if not self._readers:
                self._room.release()

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Keep everyone else out for the block."""
        with self._door, self._room:
            yield

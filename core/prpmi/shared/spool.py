"""Keep more objects than memory holds."""

import pickle
from collections.abc import Iterator
from tempfile import SpooledTemporaryFile
from typing import Generic, TypeVar
from weakref import finalize

T = TypeVar("T")
_IN_MEMORY_BYTES = 16 << 20


class Spool(Generic[T]):
    """A list in a file without a name, so that not even a killed run leaves it behind."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115 (closed with the spool)
        self._offsets: list[int] = []
        finalize(self, self._file.close)

    def append(self, item: T) -> None:
        self._offsets.append(self._file.seek(0, 2))
        pickle.dump(item, self._file)

    def read(self, start: int = 0, step: int = 1) -> Iterator[T]:
        for offset in self._offsets[start::step]:
            self._file.seek(offset)
            yield pickle.load(self._file)

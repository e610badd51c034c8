"""Keep Python's cycle collector from slowing a run."""

import gc
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

_OBJECTS_BETWEEN_COLLECTIONS = 50_000


@contextmanager
def seldom_collected() -> Iterator[None]:
    """A run makes millions of small records, and no cycles of them for the collector to find.

    Of callers that overlap, only the first sets and restores the threshold.
    """
    usual = gc.get_threshold()
    with ExitStack() as undo:
        if 0 < usual[0] < _OBJECTS_BETWEEN_COLLECTIONS:
            undo.callback(gc.set_threshold, *usual)
            gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        yield

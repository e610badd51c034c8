"""Report long work to whoever listens. The library itself prints nothing."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")

Listener = Callable[[str, int, int], None]
"""Hears the name of the work, the steps done and the steps in all."""

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Send progress to `listener` inside the block."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def track(steps: Sequence[T], work: str) -> Iterator[T]:
    """Yield `steps`, reporting each."""
    report = _listener.get() or (lambda *_: None)
    try:
        for done, step in enumerate(steps):
            report(work, done, len(steps))
            yield step
    finally:
        report(work, len(steps), len(steps))

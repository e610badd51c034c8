"""Call a retriever, and check what it returns and raises, since it may be anyone's."""

import traceback
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from numbers import Real
from pathlib import Path

from prpmi.plugins.protocols import Evidence, Field, Passage, Request, Retriever
from prpmi.shared.errors import PrpmiError
from prpmi.shared.keys import redact
from prpmi.shared.retries import (
    ATTEMPTS_BY_STATUS,
    CONNECTION_ATTEMPTS,
    REFUSALS,
    QueryFailed,
    TryAgain,
    asked_wait,
)

MAX_EVIDENCE = 1_000
"""The most passages and fields that are read of one answer."""

Answer = tuple[Evidence, ...]

# By name, so that urllib, requests and httpx are recognised without importing them.
_CONNECTION_FAULTS = {"ConnectionError", "TimeoutError", "Timeout", "TransportError", "URLError"}


def ask(name: str, retriever: Retriever, requests: Sequence[Request]) -> list[Answer]:
    """The retriever's checked answer to each request."""
    with blaming(name):
        answers = list(retriever.retrieve_batch(requests))
        if len(answers) != len(requests):
            raise PrpmiError(
                f"The retriever {name!r} gave {len(answers)} answers to {len(requests)} requests."
            )
        return [_checked(name, answer) for answer in answers]


@contextmanager
def blaming(name: str, kind: str = "retriever") -> Iterator[None]:
    """Turn whatever a plugin raises inside the block into an error that names it."""
    try:
        yield
    except PrpmiError:
        raise
    except Exception as error:
        said = f"{type(error).__name__}: {error}".partition("\n")[0].rstrip(".")
        message = redact(f"The {kind} {name!r} failed{_place(error)}: {said}.")
        # No chained cause: a traceback would print it with its keys.
        raise _request_error(error, message) or PrpmiError(message) from None


def _checked(name: str, answer: object) -> Answer:
    if answer is None:
        return ()
    if isinstance(answer, str | bytes) or not isinstance(answer, Iterable):
        raise _wrong(name, "a list of Passage or Field objects", answer)
    evidence = tuple(islice(answer, MAX_EVIDENCE))
    for item in evidence:
        if isinstance(item, Passage):
            texts = (item.text, item.source, item.title)
        elif isinstance(item, Field):
            texts = (item.name, item.value, item.source)
            if not (isinstance(item.match, float | Real) and 0 <= item.match <= 1):
                raise _wrong(name, "fields whose match is between 0 and 1", item)
        else:
            raise _wrong(name, "Passage or Field objects", item)
        if not all(isinstance(text, str) for text in texts):
            raise _wrong(name, "evidence whose texts and source are str", item)
    return evidence


def _wrong(name: str, expected: str, got: object) -> PrpmiError:
    said = redact(repr(got))[:200]
    return PrpmiError(f"The retriever {name!r} must return {expected}, not {said}.")


def _place(error: Exception) -> str:
    """The last line of the retriever's own file that ran."""
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not Path(frame.filename).is_relative_to(Path(__file__).parents[1])
        and Path(frame.filename).name != "contextlib.py"
    ]
    own = [frame for frame in frames if frame.filename == frames[0].filename]
    return f" at {Path(own[-1].filename).name}, line {own[-1].lineno}" if own else ""


def _request_error(error: Exception, message: str) -> PrpmiError | None:
    """Our own error for a transient fault or a refusal that a usual HTTP library reports."""
    response = getattr(error, "response", error)
    status = getattr(response, "status_code", None) or getattr(response, "code", None)
    if isinstance(status, int):
        if status not in ATTEMPTS_BY_STATUS:
            return QueryFailed(message) if status in REFUSALS else None
        wait = asked_wait(getattr(response, "headers", None) or {})
        return TryAgain(message, wait, ATTEMPTS_BY_STATUS[status])
    if _CONNECTION_FAULTS.intersection(kind.__name__ for kind in type(error).__mro__):
        return TryAgain(message, attempts=CONNECTION_ATTEMPTS)
    return None

"""Try again after a transient fault, waiting as long as the service asks."""

import random
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import TypeVar

from prpmi.shared.errors import PrpmiError

T = TypeVar("T")

FIRST_PAUSE = 0.5
"""Seconds before the second attempt. Each further pause is twice as long."""
LONGEST_PAUSE = 120.0
CONNECTION_ATTEMPTS = 3
ATTEMPTS_BY_STATUS = {408: 3, 429: 8, 500: 4, 502: 5, 503: 5, 504: 4}
"""The transient HTTP statuses. Eight attempts outlast a limit that is counted by the minute."""
REFUSALS = (400, 404, 413, 414, 422)
"""The statuses that blame the request itself."""


class QueryFailed(PrpmiError):
    """One request has failed for good, and others may still succeed."""


class TryAgain(PrpmiError):
    """A transient fault. `wait` is the pause that the service asks for, in seconds."""

    def __init__(self, message: str, wait: float = 0.0, attempts: int = 5) -> None:
        super().__init__(message)
        self.wait = wait
        self.attempts = attempts


def retried(call: Callable[[], T], stop: threading.Event | None = None) -> T:
    """Repeat `call` while it raises `TryAgain`, within limits. Setting `stop` ends a pause."""
    stop = stop or threading.Event()
    attempt = 0
    while True:
        try:
            return call()
        except TryAgain as fault:
            attempt += 1
            if fault.wait > LONGEST_PAUSE:
                raise PrpmiError(f"{fault} It asks for a pause of {fault.wait:,.0f} s.") from None
            # The jitter keeps threads that failed together from returning together.
            pause = max(fault.wait, FIRST_PAUSE * 2 ** (attempt - 1) * random.uniform(1, 1.25))
            if attempt >= fault.attempts or stop.wait(pause):
                raise QueryFailed(f"{fault} Gave up after {attempt} attempts.") from None


def asked_wait(headers: Mapping[str, str]) -> float:
    """The seconds to wait that a reply's headers ask for, or 0."""
    with suppress(ValueError):
        return max(0.0, float(headers.get("retry-after-ms", "")) / 1000)
    asked = headers.get("retry-after", "")
    with suppress(ValueError):
        return max(0.0, float(asked))
    with suppress(ValueError, OverflowError):
        return max(0.0, parsedate_to_datetime(asked).timestamp() - time.time())
    return 0.0

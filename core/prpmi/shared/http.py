"""The one HTTP layer: replies capped in size and time, retries, and no key in any message."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from typing import TYPE_CHECKING, Any

import orjson

from prpmi.shared.errors import PrpmiError
from prpmi.shared.keys import protect, redact, redact_log
from prpmi.shared.retries import (
    ATTEMPTS_BY_STATUS,
    CONNECTION_ATTEMPTS,
    REFUSALS,
    QueryFailed,
    TryAgain,
    asked_wait,
    retried,
)

if TYPE_CHECKING:
    import httpx

MAX_REPLY_BYTES = 16 << 20
CONNECT_SECONDS = 10.0
QUOTED_CHARACTERS = 300
LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "[::1]")


@dataclass(frozen=True)
class Reply:
    """A service's answer, read whole."""

    service: str
    status: int
    headers: Mapping[str, str]
    """Names match in any case."""
    body: bytes

    def json(self) -> Any:
        try:
            return orjson.loads(self.body)
        except orjson.JSONDecodeError:
            raise self.error("That is not JSON: check the address.") from None

    def error(self, advice: str = "") -> PrpmiError:
        """An error that stops the run, quoting this reply."""
        return PrpmiError(self._quoted(advice))

    def refusal(self) -> QueryFailed:
        """An error that costs this request alone."""
        return QueryFailed(self._quoted(""))

    def try_again(self, advice: str = "", wait: float = 0.0) -> TryAgain:
        """An error that has the request sent again, after `wait` or the pause asked for."""
        wait = max(wait, asked_wait(self.headers))
        attempts = ATTEMPTS_BY_STATUS.get(self.status, ATTEMPTS_BY_STATUS[503])
        return TryAgain(self._quoted(advice), wait, attempts)

    def _quoted(self, advice: str) -> str:
        # Redact before cutting, as half a key would not be recognised.
        said = redact(self.body[: 100 * QUOTED_CHARACTERS].decode(errors="replace"))
        said = "".join(filter(str.isprintable, " ".join(said.split())))[:QUOTED_CHARACTERS]
        quote = f" ({said})" if said else ""
        return f"{self.service} answered HTTP {self.status}{quote}. {advice}".strip()


def check_status(reply: Reply) -> None:
    """Pass a success, retry a transient status, give up a refused request, and else stop."""
    if reply.status in ATTEMPTS_BY_STATUS:
        raise reply.try_again()
    if reply.status in REFUSALS:
        raise reply.refusal()
    if 300 <= reply.status < 400:
        target = redact(reply.headers.get("location", ""))
        raise reply.error(f"It redirects to {target!r}. If you trust that address, use it instead.")
    if not 200 <= reply.status < 300:
        raise reply.error()


class Service:
    """A client of one HTTP service, which threads may share.

    It follows no redirect, so that a key reaches only the address that it was meant for.

    Args:
        name: What messages call the service.
        headers: Sent with every request.
        key: A secret among the headers or parameters, to hide from messages and logs.
        check: Sees every reply, and raises `reply.error()` or `reply.try_again()` for a bad one.
        seconds: The most that one attempt may take.
        max_bytes: The most that a reply may hold, after decompression.
    """

    def __init__(
        self,
        name: str,
        *,
        headers: Mapping[str, str] | None = None,
        key: str = "",
        check: Callable[[Reply], None] = check_status,
        seconds: float = 60.0,
        max_bytes: int = MAX_REPLY_BYTES,
    ) -> None:
        self.name = name
        self._headers = dict(headers or {})
        self._key = key
        self._check = check
        self._seconds = seconds
        self._max_bytes = max_bytes

    def request(self, method: str, url: str, **options: Any) -> Reply:
        """Like `send`, and tries again after a transient fault."""
        return retried(partial(self.send, method, url, **options))

    def send(
        self, method: str, url: str, *, headers: Mapping[str, str] | None = None, **options: Any
    ) -> Reply:
        """Make one attempt. `options` are those of httpx: `params`, `json`, `content`."""
        import httpx

        protect(self._key)
        deadline = time.monotonic() + self._seconds
        timeout = httpx.Timeout(self._seconds, connect=min(self._seconds, CONNECT_SECONDS))
        headers = self._headers | dict(headers or {})
        try:
            with _client().stream(method, url, headers=headers, timeout=timeout, **options) as sent:
                reply = Reply(self.name, sent.status_code, sent.headers, self._read(sent, deadline))
        except httpx.TimeoutException:
            raise self._too_slow() from None
        except (httpx.NetworkError, httpx.RemoteProtocolError, httpx.ProxyError) as error:
            message = redact(f"{self.name} could not be reached at {url}: {error}.")
            raise TryAgain(message, attempts=CONNECTION_ATTEMPTS) from None
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            raise PrpmiError(redact(f"{self.name} could not be asked at {url}: {error}")) from None
        self._check(reply)
        return reply

    def _read(self, response: httpx.Response, deadline: float) -> bytes:
        # One layer of gzip grows a chunk a thousandfold at most; several have no such bound.
        if "," in response.headers.get("content-encoding", ""):
            raise PrpmiError(f"{self.name} sent a reply that is compressed more than once.")
        chunks, size = [], 0
        for chunk in response.iter_bytes():
            chunks.append(chunk)
            size += len(chunk)
            if size > self._max_bytes:
                raise PrpmiError(f"{self.name} sent a reply of over {self._max_bytes:,} bytes.")
            if time.monotonic() > deadline:
                raise self._too_slow()
        return b"".join(chunks)

    def _too_slow(self) -> TryAgain:
        message = f"{self.name} did not answer within {self._seconds:g} s."
        return TryAgain(message, attempts=CONNECTION_ATTEMPTS)


@cache
def _client() -> httpx.Client:
    """The process's connection pool. It keeps no cookies, and uses no proxy for this machine."""
    from http.cookiejar import CookieJar, DefaultCookiePolicy

    import httpx

    for logger in ("httpx", "httpcore.http11"):
        redact_log(logger)
    return httpx.Client(
        headers={"User-Agent": "prpmi", "Accept-Encoding": "gzip"},
        cookies=CookieJar(DefaultCookiePolicy(allowed_domains=())),
        limits=httpx.Limits(max_connections=None, max_keepalive_connections=64),
        mounts={f"all://{host}": None for host in LOOPBACK_HOSTS},
    )

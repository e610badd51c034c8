"""Decide who may talk to a server: this machine, or else the holders of its token."""

import hmac
import ipaddress
import os
import re
from dataclasses import dataclass, field
from typing import Self

from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from prpmi.shared.errors import PrpmiError

MIN_TOKEN_CHARS = 8
PUBLIC_PATHS = ("/health", "/docs", "/openapi.json")


@dataclass(frozen=True)
class Access:
    """A server's token, if it has one, and the environment variable that sets it."""

    variable: str
    token: str = field(default="", repr=False)

    @classmethod
    def from_environment(cls, variable: str) -> Self:
        token = os.environ.get(variable, "").strip()
        if token and not (len(token) >= MIN_TOKEN_CHARS and token.isascii()):
            raise PrpmiError(f"{variable} must have at least {MIN_TOKEN_CHARS} ASCII characters.")
        return cls(variable, token)

    def check_host(self, host: str) -> None:
        """Refuse to listen on any address but loopback without a token."""
        if not (self.token or is_loopback(host)):
            raise PrpmiError(
                f"Other machines could reach {host!r}, so it needs a token. "
                f"Set {self.variable} to a long secret, here and for every client."
            )

    def refusal(self, scope: Scope) -> JSONResponse | None:
        """The reply to a request without the token or, if there is none, a loopback `Host`.

        Checking `Host` stops a web page from reaching the server through a name of its own.
        """
        headers = dict(scope["headers"])
        if self.token:
            is_right = hmac.compare_digest(bearer_token(scope), self.token.encode())
            if is_right or scope["path"] in PUBLIC_PATHS:
                return None
            detail = "Send the server's token in the header 'Authorization: Bearer TOKEN'."
            return JSONResponse({"detail": detail}, 401, {"WWW-Authenticate": "Bearer"})
        if is_loopback(re.sub(r":\d*$", "", headers.get(b"host", b"").decode("latin-1"))):
            return None
        detail = (
            "The Host header must name localhost. "
            f"To serve other names, start the server with {self.variable} set."
        )
        return JSONResponse({"detail": detail}, 403)


class Guard:
    """Middleware that lets through only the requests that `access` does not refuse."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app = app
        self._access = access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._access.refusal(scope) if scope["type"] == "http" else None
        await (refusal or self._app)(scope, receive, send)


def bearer_token(scope: Scope) -> bytes:
    """The token that a request carries, if any."""
    scheme, _, token = dict(scope["headers"]).get(b"authorization", b"").partition(b" ")
    return token if scheme.lower() == b"bearer" else b""


def is_loopback(host: str) -> bool:
    """Whether a host name or address can only mean this machine."""
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False

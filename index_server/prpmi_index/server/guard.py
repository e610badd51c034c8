"""Decide who may talk to the server."""

import hmac
import ipaddress
import re

from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from prpmi_index.messages import TOKEN_VARIABLE

PUBLIC_PATHS = ("/health", "/docs", "/openapi.json")


def is_loopback(host: str) -> bool:
    """Whether a host name or address can only mean this machine."""
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False


class Guard:
    """Middleware that asks for the token or, if there is none, for a loopback `Host`.

    Checking `Host` stops a web page from reaching the server through a name of its own.
    """

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app = app
        self._token = token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(scope) if scope["type"] == "http" else None
        await (refusal or self._app)(scope, receive, send)

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        headers = dict(scope["headers"])
        if self._token:
            scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
            is_right = scheme.lower() == b"bearer" and hmac.compare_digest(given, self._token)
            if is_right or scope["path"] in PUBLIC_PATHS:
                return None
            detail = "Send the server's token in the header 'Authorization: Bearer TOKEN'."
            return JSONResponse({"detail": detail}, 401, {"WWW-Authenticate": "Bearer"})
        if is_loopback(re.sub(r":\d*$", "", headers.get(b"host", b"").decode("latin-1"))):
            return None
        detail = (
            "The Host header must name localhost. "
            f"To serve other names, start the server with {TOKEN_VARIABLE} set."
        )
        return JSONResponse({"detail": detail}, 403)

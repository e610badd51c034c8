"""Assemble the FastAPI application, decide who may talk to it, and run it."""

import hmac
import ipaddress
import re
import signal
import socket
from importlib.metadata import version
from typing import Any

import uvicorn
from fastapi import FastAPI, Request
from pydantic.json_schema import models_json_schema
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from prpmi.shared.errors import PrpmiError
from prpmi_index import messages
from prpmi_index.database import StorageError
from prpmi_index.index import Index
from prpmi_index.messages import TOKEN_VARIABLE
from prpmi_index.records import UnknownCollectionError
from prpmi_index.server.metrics import Metrics, Timing
from prpmi_index.server.routes import SCHEMAS, add_routes

MIN_TOKEN_CHARS = 8
KEEP_ALIVE_SECONDS = 75
SHUTDOWN_SECONDS = 30
STATUS_OF = {UnknownCollectionError: 404, StorageError: 507}
BODIES = (messages.SearchRequest, messages.UpsertRequest, messages.DeleteRequest)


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


def create_app(index: Index, token: str = "") -> FastAPI:
    """The application that serves `index`: to holders of `token`, or else to this machine."""
    app = FastAPI(
        title="prpmi-index",
        version=version("prpmi"),
        summary="Hybrid search over documents.",
        redoc_url=None,
        responses={"4XX": {"model": messages.ErrorReply}},
        exception_handlers={PrpmiError: _explain},
    )
    metrics = Metrics(index)
    add_routes(app.router, index, metrics)
    app.add_middleware(Guard, token=token)
    app.add_middleware(Timing, metrics=metrics)
    _complete_openapi(app.openapi(), needs_token=bool(token))
    return app


def listen(host: str, port: int, token: str) -> socket.socket:
    """Open the server's socket. Any address but loopback needs a token."""
    if token and not (len(token) >= MIN_TOKEN_CHARS and token.isascii()):
        raise PrpmiError(f"{TOKEN_VARIABLE} must have at least {MIN_TOKEN_CHARS} ASCII characters.")
    if not (token or is_loopback(host)):
        raise PrpmiError(
            f"Other machines could reach {host!r}, so it needs a token. "
            f"Set {TOKEN_VARIABLE} to a long secret, here and for every client."
        )
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise PrpmiError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Try another --port or --host."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    return listener


def run(app: FastAPI, listener: socket.socket) -> None:
    """Serve until SIGINT or SIGTERM, then return so that the caller can close the index."""
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        ws="none",
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
    )
    server = uvicorn.Server(config)
    for stop in (signal.SIGINT, signal.SIGTERM):  # uvicorn raises the signal again as it ends
        signal.signal(stop, server.handle_exit)
    server.run([listener])


async def _explain(_: Request, error: Exception) -> JSONResponse:
    status = next((code for kind, code in STATUS_OF.items() if isinstance(error, kind)), 422)
    return JSONResponse({"detail": str(error)}, status)


def _complete_openapi(schema: dict[str, Any], *, needs_token: bool) -> None:
    """Add what FastAPI cannot see: the bodies that handlers parse, and the guard's token."""
    _, bodies = models_json_schema([(body, "validation") for body in BODIES], ref_template=SCHEMAS)
    schema["components"]["schemas"] |= bodies["$defs"]
    if needs_token:
        schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        schema["security"] = [{"token": []}]

"""Assemble a guarded FastAPI application with health, metrics and a reference, and run it."""

import json
import logging
import signal
import socket
import time
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from logging.handlers import WatchedFileHandler

import uvicorn
from fastapi import APIRouter, FastAPI, Request, Response
from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Histogram,
    ProcessCollector,
    generate_latest,
)
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from prpmi.shared.errors import PrpmiError
from prpmi.shared.serving.access import Access, Guard
from prpmi.shared.serving.bodies import SCHEMAS

KEEP_ALIVE_SECONDS = 75
SHUTDOWN_SECONDS = 30
SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)

ACCESS_LOG = logging.getLogger("prpmi.access")
"""At the level INFO it gets a line of JSON for each request, without its body or query string."""


class ErrorReply(BaseModel):
    """Why a request was refused."""

    detail: str


def build_app(
    title: str,
    summary: str,
    router: APIRouter,
    *,
    bodies: Sequence[type[BaseModel]],
    access: Access,
    registry: CollectorRegistry,
    statuses: Mapping[type[PrpmiError], int] | None = None,
) -> FastAPI:
    """An application with the routes of `router`, whose handlers read `bodies`.

    A `PrpmiError` is answered with 422, unless `statuses` has another code for its class.
    """

    async def explain(_: Request, error: Exception) -> JSONResponse:
        codes = (code for kind, code in (statuses or {}).items() if isinstance(error, kind))
        return JSONResponse({"detail": str(error)}, next(codes, 422))

    app = FastAPI(
        title=title,
        version=version("prpmi"),
        summary=summary,
        redoc_url=None,
        responses={"4XX": {"model": ErrorReply}},
        exception_handlers={PrpmiError: explain},
    )
    app.include_router(router)

    @app.get("/health")
    async def health() -> dict[str, str]:
        """Answer once the server is ready."""
        return {"status": "ok"}

    @app.get("/metrics", response_class=Response)
    def metrics() -> Response:
        """Metrics in the Prometheus text format."""
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    name, meaning = f"{title.replace('-', '_')}_request_seconds", "Time taken to answer a request."
    seconds = Histogram(name, meaning, ["route", "status"], buckets=SECONDS, registry=registry)
    ProcessCollector(registry=registry)
    app.add_middleware(Guard, access=access)
    app.add_middleware(Timing, seconds=seconds)

    schema = app.openapi()  # FastAPI sees neither the bodies that handlers parse nor the guard
    _, models = models_json_schema([(body, "validation") for body in bodies], ref_template=SCHEMAS)
    schema["components"]["schemas"] |= models["$defs"]
    if access.token:
        schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        schema["security"] = [{"token": []}]
    return app


class Timing:
    """Middleware that logs each request, and times it under its route's name, never its path."""

    def __init__(self, app: ASGIApp, seconds: Histogram) -> None:
        self._app = app
        self._seconds = cache(seconds.labels)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        start, status = time.perf_counter(), 500

        async def note_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, note_status)
        finally:
            route = getattr(scope.get("route"), "name", "other")
            self._seconds(route, status).observe(seconds := time.perf_counter() - start)
            if ACCESS_LOG.isEnabledFor(logging.INFO):
                line = {
                    "time": datetime.now(UTC).isoformat(timespec="milliseconds"),
                    "client": (scope.get("client") or [None])[0],
                    "token": scope.get("user"),
                    "request": f"{scope['method']} {scope['path'][:200]}",
                    "status": status,
                    "seconds": round(seconds, 4),
                }
                ACCESS_LOG.info(json.dumps(line))


def log_requests(file: str) -> None:
    """Send the access log to a file that may be rotated, or for "-" to standard error."""
    try:
        ACCESS_LOG.addHandler(logging.StreamHandler() if file == "-" else WatchedFileHandler(file))
    except OSError as error:
        raise PrpmiError(f"Cannot write {file}: {error.strerror}.") from error
    ACCESS_LOG.setLevel(logging.INFO)
    ACCESS_LOG.propagate = False


def listen(host: str, port: int, access: Access) -> socket.socket:
    """Open the server's socket, on an address that `access` allows."""
    access.check_host(host)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise PrpmiError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Try another --port or --host."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    return listener


def announcement(what: object, host: str, listener: socket.socket) -> str:
    """The line that tells a user where the server is."""
    url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
    return f"Serving {what} at {url} (API reference: {url}/docs)"


def run(app: FastAPI, listener: socket.socket) -> None:
    """Serve until SIGINT or SIGTERM, then return so that the caller can clean up."""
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

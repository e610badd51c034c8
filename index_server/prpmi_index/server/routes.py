"""The HTTP interface. Each handler parses, calls the index and replies."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import orjson
from anyio import CapacityLimiter, to_thread
from fastapi import APIRouter, HTTPException, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import ValidationError
from starlette.requests import ClientDisconnect

from prpmi_index import messages
from prpmi_index.index import Index
from prpmi_index.messages import MAX_BODY_BYTES
from prpmi_index.records import Record, describe_fault, hits_as_json
from prpmi_index.server.metrics import Metrics

JSON = "application/json"
SCHEMAS = "#/components/schemas/{model}"

RecordT = TypeVar("RecordT", bound=Record)
WRITE_THREADS = 8
T = TypeVar("T")
Handler = Callable[..., Any]
_COLLECTION = "/collections/{name}"
_EXAMPLE = {"id": "kx-200", "title": "KX-200", "text": "It weighs 3 kg."}


async def _read_body(request: Request, model: type[RecordT]) -> RecordT:
    """The request's body, or a 4xx that says what is wrong with it."""
    # A web page may post a form or plain text to any address, but not JSON.
    if not request.headers.get("content-type", "").lower().startswith(JSON):
        raise HTTPException(415, f"Send JSON, with the header 'Content-Type: {JSON}'.")
    try:
        return model.model_validate(orjson.loads(await _bytes(request)))
    except orjson.JSONDecodeError as error:
        raise HTTPException(400, f"The body is not JSON: {error}.") from None
    except ValidationError as error:
        raise HTTPException(422, describe_fault(error)) from None


def _reply(**content: object) -> Response:
    return Response(orjson.dumps(content), media_type=JSON)


async def _bytes(request: Request) -> bytearray:
    _check_size(int(request.headers.get("content-length", 0)))
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            _check_size(len(body))
    except ClientDisconnect:
        raise HTTPException(400, "The body was cut short.") from None
    return body


def _check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise HTTPException(413, f"The body is over {MAX_BODY_BYTES >> 20} MiB. Send it in parts.")


class Threads:
    """Writes have threads of their own, so that a queue of them leaves room for searches."""

    def __init__(self) -> None:
        self._write_limiter = CapacityLimiter(WRITE_THREADS)
        self._writes = 0

    async def write(self, work: Callable[[], T]) -> T:
        self._writes += 1
        try:
            return await to_thread.run_sync(work, limiter=self._write_limiter)
        finally:
            self._writes -= 1

    async def read(self, work: Callable[[], T], *, brief: bool) -> T:
        """Run a search.

        Handing a `brief` one to a thread costs more than doing it. With no write under way it
        cannot be kept waiting for a lock, so it runs on the spot.
        """
        return work() if brief and not self._writes else await to_thread.run_sync(work)


def add_routes(router: APIRouter, index: Index, server_metrics: Metrics) -> None:
    """Search and change collections, and report on them."""
    threads = Threads()

    def post(
        action: str, body: type[Record], reply: type[Record], **example: Any
    ) -> Callable[[Handler], Handler]:
        """Declare a route whose handler parses its own body, which is quicker than FastAPI."""
        content = {"schema": {"$ref": SCHEMAS.format(model=body.__name__)}, "example": example}
        declared = {"requestBody": {"required": True, "content": {JSON: content}}}
        return router.post(f"{_COLLECTION}/{action}", response_model=reply, openapi_extra=declared)

    @post("search", messages.SearchRequest, messages.SearchReply, queries=["KX-200 weight"], k=3)
    async def search(name: str, request: Request) -> Response:
        """Find the best passages for each of a batch of queries."""
        body = await _read_body(request, messages.SearchRequest)
        work = partial(index.search, **vars(body), collection=name)
        results = await threads.read(work, brief=body.is_brief)
        server_metrics.queries.inc(len(results))
        return _reply(results=list(map(hits_as_json, results)))

    @post("upsert", messages.UpsertRequest, messages.UpsertReply, documents=[_EXAMPLE])
    async def upsert(name: str, request: Request) -> Response:
        """Add or replace documents. The first write creates the collection."""
        body = await _read_body(request, messages.UpsertRequest)
        work = partial(index.upsert, **vars(body), collection=name)
        return _reply(changed=await threads.write(work))

    @post("delete", messages.DeleteRequest, messages.DeleteReply, ids=["kx-200"])
    async def delete(name: str, request: Request) -> Response:
        """Delete documents. An id that is not there is passed over."""
        body = await _read_body(request, messages.DeleteRequest)
        return _reply(deleted=await threads.write(partial(index.delete, body.ids, collection=name)))

    @router.delete(_COLLECTION, status_code=204)
    async def drop(name: str) -> None:
        """Delete a collection with all its documents."""
        await threads.write(partial(index.drop, name))

    @router.get("/collections", response_model=messages.CollectionsReply)
    def collections() -> Response:
        """List the collections with their sizes."""
        return _reply(collections=index.collections())

    @router.get(f"{_COLLECTION}/files", response_model=messages.FilesReply)
    def files(name: str) -> Response:
        """List the files that a collection mirrors."""
        return _reply(files=index.files(name), names=index.file_names(name))

    @router.get("/health")
    async def health() -> dict[str, str]:
        """Answer once every collection is ready to search."""
        return {"status": "ok"}

    @router.get("/metrics", response_class=Response)
    def metrics() -> Response:
        """Metrics in the Prometheus text format."""
        return Response(generate_latest(server_metrics.registry), media_type=CONTENT_TYPE_LATEST)

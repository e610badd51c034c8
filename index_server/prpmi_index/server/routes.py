"""The HTTP interface. Each handler parses, calls the index and replies."""

from collections.abc import Callable
from functools import partial
from itertools import starmap
from typing import Any, TypeVar

from anyio import CapacityLimiter, to_thread
from fastapi import APIRouter, Request, Response

from prpmi.shared.serving.bodies import declared, read_body, reply
from prpmi_index import messages
from prpmi_index.index import Index
from prpmi_index.messages import MAX_BODY_BYTES
from prpmi_index.records import Record, as_json
from prpmi_index.server.metrics import Metrics

WRITE_THREADS = 8
T = TypeVar("T")
Handler = Callable[..., Any]
_COLLECTION = "/collections/{name}"
_EXAMPLE = {"id": "kx-200", "title": "KX-200", "text": "It weighs 3 kg."}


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
        action: str, body: type[Record], answer: type[Record], **example: Any
    ) -> Callable[[Handler], Handler]:
        """Declare a route whose handler parses its own body, which is quicker than FastAPI."""
        extra = declared(body, **example)
        return router.post(f"{_COLLECTION}/{action}", response_model=answer, openapi_extra=extra)

    @post("search", messages.SearchRequest, messages.SearchReply, queries=["KX-200 weight"], k=3)
    async def search(name: str, request: Request) -> Response:
        """Find the best passages for each of a batch of queries."""
        body = await read_body(request, messages.SearchRequest, MAX_BODY_BYTES)
        work = partial(index.search, **vars(body), collection=name)
        results = await threads.read(work, brief=body.is_brief)
        server_metrics.queries.inc(len(results))
        return reply(results=[list(starmap(as_json, hits)) for hits in results])

    @post("get", messages.IdsRequest, messages.GetReply, ids=["kx-200"])
    async def get(name: str, request: Request) -> Response:
        """Get the passages of documents. An id that is not there is passed over."""
        body = await read_body(request, messages.IdsRequest, MAX_BODY_BYTES)
        found = await threads.read(partial(index.get, body.ids, collection=name), brief=False)
        return reply(passages=list(map(as_json, found)))

    @post("upsert", messages.UpsertRequest, messages.UpsertReply, documents=[_EXAMPLE])
    async def upsert(name: str, request: Request) -> Response:
        """Add or replace documents. The first write creates the collection."""
        body = await read_body(request, messages.UpsertRequest, MAX_BODY_BYTES)
        work = partial(index.upsert, **vars(body), collection=name)
        return reply(changed=await threads.write(work))

    @post("delete", messages.IdsRequest, messages.DeleteReply, ids=["kx-200"])
    async def delete(name: str, request: Request) -> Response:
        """Delete documents. An id that is not there is passed over."""
        body = await read_body(request, messages.IdsRequest, MAX_BODY_BYTES)
        return reply(deleted=await threads.write(partial(index.delete, body.ids, collection=name)))

    @router.delete(_COLLECTION, status_code=204)
    async def drop(name: str) -> None:
        """Delete a collection with all its documents."""
        await threads.write(partial(index.drop, name))

    @router.get("/collections", response_model=messages.CollectionsReply)
    def collections(request: Request) -> Response:
        """List the collections that the token reaches, with their sizes."""
        grant, found = request.scope.get("grant"), index.collections()
        return reply(collections=[one for one in found if not grant or grant.reaches(one.name)])

    @router.get(f"{_COLLECTION}/files", response_model=messages.FilesReply)
    def files(name: str) -> Response:
        """List the files that a collection mirrors."""
        found = index.stored_files(name).items()
        return reply(
            files={path: file.digest for path, file in found},
            names={path: file.name for path, file in found},
            metadata={path: file.metadata for path, file in found},
        )

"""The HTTP interface. Each handler parses, calls the index and replies."""

from functools import partial

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from prpmi_index import messages
from prpmi_index.index import Index
from prpmi_index.records import hits_as_json
from prpmi_index.server.bodies import declared_body, read_body, reply
from prpmi_index.server.metrics import Metrics
from prpmi_index.server.threads import Threads

_COLLECTION = "/collections/{name}"


def add_data_routes(router: APIRouter, index: Index, metrics: Metrics) -> None:
    """Search and change collections."""
    threads = Threads()

    @router.post(
        f"{_COLLECTION}/search",
        response_model=messages.SearchReply,
        openapi_extra=declared_body(messages.SearchRequest, {"queries": ["KX-200 weight"], "k": 3}),
    )
    async def search(name: str, request: Request) -> Response:
        """Find the best passages for each of a batch of queries."""
        body = await read_body(request, messages.SearchRequest)
        work = partial(index.search, **vars(body), collection=name)
        results = await threads.read(work, brief=body.is_brief)
        metrics.queries.inc(len(results))
        return reply(results=list(map(hits_as_json, results)))

    @router.post(
        f"{_COLLECTION}/upsert",
        response_model=messages.UpsertReply,
        openapi_extra=declared_body(
            messages.UpsertRequest,
            {"documents": [{"id": "kx-200", "title": "KX-200", "text": "It weighs 3 kg."}]},
        ),
    )
    async def upsert(name: str, request: Request) -> Response:
        """Add or replace documents. The first write creates the collection."""
        body = await read_body(request, messages.UpsertRequest)
        return reply(
            changed=await threads.write(partial(index.upsert, **vars(body), collection=name))
        )

    @router.post(
        f"{_COLLECTION}/delete",
        response_model=messages.DeleteReply,
        openapi_extra=declared_body(messages.DeleteRequest, {"ids": ["kx-200"]}),
    )
    async def delete(name: str, request: Request) -> Response:
        """Delete documents. An id that is not there is passed over."""
        body = await read_body(request, messages.DeleteRequest)
        return reply(deleted=await threads.write(partial(index.delete, body.ids, collection=name)))

    @router.delete(_COLLECTION, status_code=204)
    async def drop(name: str) -> None:
        """Delete a collection with all its documents."""
        await threads.write(partial(index.drop, name))


def add_status_routes(router: APIRouter, index: Index, server_metrics: Metrics) -> None:
    """Report what the server holds and how it is doing."""

    @router.get("/collections", response_model=messages.CollectionsReply)
    def collections() -> Response:
        """List the collections with their sizes."""
        return reply(collections=index.collections())

    @router.get(f"{_COLLECTION}/files", response_model=messages.FilesReply)
    def files(name: str) -> Response:
        """List the files that a collection mirrors."""
        return reply(files=index.files(name), names=index.file_names(name))

    @router.get("/health")
    async def health() -> dict[str, str]:
        """Answer once every collection is ready to search."""
        return {"status": "ok"}

    @router.get("/metrics", response_class=Response)
    def metrics() -> Response:
        """Metrics in the Prometheus text format."""
        return Response(generate_latest(server_metrics.registry), media_type=CONTENT_TYPE_LATEST)

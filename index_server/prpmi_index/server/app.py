"""Assemble the FastAPI application of an index."""

from fastapi import APIRouter, FastAPI, Request
from starlette.responses import JSONResponse

from prpmi.shared.serving.access import Access
from prpmi.shared.serving.app import build_app
from prpmi_index import messages
from prpmi_index.database import StorageError
from prpmi_index.index import Index
from prpmi_index.records import UnknownCollectionError
from prpmi_index.server.access import ScopedAccess
from prpmi_index.server.metrics import Metrics
from prpmi_index.server.routes import add_routes
from prpmi_index.tokens import Tokens


def create_app(index: Index, access: Access) -> FastAPI:
    """The application that serves `index` to those whom `access` or its own tokens admit."""
    router, metrics = APIRouter(), Metrics(index)
    add_routes(router, index, metrics)
    access = ScopedAccess(access.variable, access.token, tokens=Tokens(index.folder))
    app = build_app(
        "prpmi-index",
        "Hybrid search over documents.",
        router,
        bodies=(messages.SearchRequest, messages.UpsertRequest, messages.IdsRequest),
        access=access,
        registry=metrics.registry,
        statuses={StorageError: 507},
    )
    app.add_exception_handler(UnknownCollectionError, _no_collection)
    return app


async def _no_collection(request: Request, error: Exception) -> JSONResponse:
    """The holder of a scoped token is not told the names of the others."""
    detail = "There is no collection of that name." if "grant" in request.scope else str(error)
    return JSONResponse({"detail": detail}, 404)

"""Assemble the FastAPI application of an index."""

from fastapi import APIRouter, FastAPI

from prpmi.shared.serving.access import Access
from prpmi.shared.serving.app import build_app
from prpmi_index import messages
from prpmi_index.database import StorageError
from prpmi_index.index import Index
from prpmi_index.records import UnknownCollectionError
from prpmi_index.server.metrics import Metrics
from prpmi_index.server.routes import add_routes


def create_app(index: Index, access: Access) -> FastAPI:
    """The application that serves `index` to those whom `access` admits."""
    router, metrics = APIRouter(), Metrics(index)
    add_routes(router, index, metrics)
    return build_app(
        "prpmi-index",
        "Hybrid search over documents.",
        router,
        bodies=(messages.SearchRequest, messages.UpsertRequest, messages.DeleteRequest),
        access=access,
        registry=metrics.registry,
        statuses={UnknownCollectionError: 404, StorageError: 507},
    )

"""A document index with hybrid search, as a library and as an HTTP server."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from prpmi_index.client import Client, is_url
    from prpmi_index.database import StorageError
    from prpmi_index.index import Index, is_index
    from prpmi_index.records import Document, DocumentIndex, Hit, Section, Summary
    from prpmi_index.sync import Changes, add_files, file_digest

__all__ = [
    "Changes",
    "Client",
    "Document",
    "DocumentIndex",
    "Hit",
    "Index",
    "Section",
    "StorageError",
    "Summary",
    "add_files",
    "file_digest",
    "is_index",
    "is_url",
]

# Loaded on first use, so that a client needs no tantivy and `--help` waits for nothing.
_MODULES = {
    "client": ("Client", "is_url"),
    "database": ("StorageError",),
    "index": ("Index", "is_index"),
    "records": ("Document", "DocumentIndex", "Hit", "Section", "Summary"),
    "sync": ("Changes", "add_files", "file_digest"),
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"prpmi_index.{module}"), name)
    raise AttributeError(f"module 'prpmi_index' has no attribute {name!r}")

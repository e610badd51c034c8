"""A document index with hybrid search, as a library and as an HTTP server."""

from importlib import import_module
from typing import TYPE_CHECKING

# Loaded on first use, so that a client needs no tantivy and `--help` waits for nothing.
if TYPE_CHECKING:
    from prpmi_index.client import Client as Client
    from prpmi_index.client import is_url as is_url
    from prpmi_index.database import StorageError as StorageError
    from prpmi_index.database import is_index as is_index
    from prpmi_index.index import Index as Index
    from prpmi_index.interface import DocumentIndex as DocumentIndex
    from prpmi_index.records import Document as Document
    from prpmi_index.records import Hit as Hit
    from prpmi_index.records import Section as Section
    from prpmi_index.records import Summary as Summary
    from prpmi_index.sync import Changes as Changes
    from prpmi_index.sync import add_files as add_files
    from prpmi_index.sync import file_digest as file_digest
else:
    _MODULES = {
        "client": ("Client", "is_url"),
        "database": ("StorageError", "is_index"),
        "index": ("Index",),
        "interface": ("DocumentIndex",),
        "records": ("Document", "Hit", "Section", "Summary"),
        "sync": ("Changes", "add_files", "file_digest"),
    }
    __all__ = sorted(name for names in _MODULES.values() for name in names)

    def __getattr__(name: str) -> object:
        for module, names in _MODULES.items():
            if name in names:
                return getattr(import_module(f"prpmi_index.{module}"), name)
        raise AttributeError(f"module 'prpmi_index' has no attribute {name!r}")

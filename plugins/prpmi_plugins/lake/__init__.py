"""The `lake` retriever: look values up in a folder of tables, finding the joins unaided."""

from collections.abc import Iterator
from pathlib import Path

from prpmi import Options, Plugin, Retriever, hookimpl


class LakeSettings(Options):
    """Where the lake is."""

    source: str | Path
    """A file or folder tree of CSV, JSON, Parquet, Excel, SQLite and DuckDB, or a database URL."""


def _build(settings: LakeSettings) -> Retriever:
    from prpmi_plugins.lake.retriever import LakeRetriever

    return LakeRetriever(settings.source)


@hookimpl
def prpmi_retrievers() -> Iterator[Plugin[Retriever]]:
    """Offer the lake."""
    yield Plugin("lake", _build, LakeSettings, "Join the tables in a folder, with no hints.")

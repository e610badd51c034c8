"""The `docs` retriever: passages from the user's documents, or from an index server."""

from collections.abc import Iterator

from prpmi import Plugin, Retriever, hookimpl
from prpmi_plugins.docs.settings import DocsSettings


def _build(settings: DocsSettings) -> Retriever:
    from prpmi_plugins.docs.retriever import DocsRetriever

    return DocsRetriever(settings)


@hookimpl
def prpmi_retrievers() -> Iterator[Plugin[Retriever]]:
    """Offer `docs`."""
    yield Plugin("docs", _build, DocsSettings, "Search your documents, or an index server.")

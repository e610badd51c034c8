"""Settings of the `docs` retriever."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from prpmi import Options


def _path_as_text(source: object) -> object:
    return str(source) if isinstance(source, Path) else source


class DocsSettings(Options):
    """Where the documents are, and how they are searched."""

    source: Annotated[str, BeforeValidator(_path_as_text), Field(min_length=1)]
    """A file or folder of documents, the folder of an index, or the URL of an index server."""
    collection: str = "default"
    """The collection of an existing index or a server."""
    where: tuple[str, ...] = ()
    """Conditions on the metadata of an index's documents, such as team=sales,year>=2020."""
    passages: Annotated[int, Field(ge=1, le=100)] = 8
    """How many passages to weigh for each cell."""
    mode: Literal["hybrid", "keyword", "vector"] = "hybrid"
    """Search by words and by meaning, or by one alone. The `fast` preset searches by words."""
    encoder: str | None = None
    """The sentence-transformers model that embeds a file or folder of documents."""

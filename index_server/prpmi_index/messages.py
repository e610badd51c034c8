"""The bodies of HTTP requests and replies, with their limits."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from prpmi_index.records import (
    DEFAULT_EFFORT,
    MAX_EFFORT,
    MAX_K,
    Document,
    FileRecord,
    Hit,
    Label,
    Mode,
    Record,
    Summary,
    Vector,
)

TOKEN_VARIABLE = "PRPMI_INDEX_TOKEN"
MAX_BODY_BYTES = 64 << 20
MAX_QUERIES = 1024
MAX_QUERY_CHARS = 10_000
MAX_HITS = 65_536
MAX_DOCUMENTS = 10_000

QueryText = Annotated[str, Field(max_length=MAX_QUERY_CHARS)]
_QUERIES = Field(min_length=1, max_length=MAX_QUERIES, fail_fast=True)
_DOCUMENTS = Field(max_length=MAX_DOCUMENTS, fail_fast=True)


class SearchRequest(Record):
    """A batch of queries, as text, as vectors, or as both in the same order."""

    queries: Annotated[list[QueryText], _QUERIES] | None = None
    vectors: Annotated[list[Vector], _QUERIES] | None = None
    k: Annotated[int, Field(ge=1, le=MAX_K)] = 10
    """How many passages to return for each query."""
    mode: Mode | None = None
    """The default is hybrid where there is text, else vector."""
    effort: Annotated[int, Field(ge=1, le=MAX_EFFORT)] = DEFAULT_EFFORT
    """Higher makes approximate search slower and more exact."""
    without: Annotated[frozenset[Label], _DOCUMENTS] = frozenset()
    """Files to leave out, by path."""

    @model_validator(mode="after")
    def _bounded_reply(self) -> Self:
        if len(self.queries or self.vectors or ()) * self.k > MAX_HITS:
            raise ValueError(f"the number of queries times k must be at most {MAX_HITS}")
        return self


class UpsertRequest(Record):
    """Documents to add or replace, all or none."""

    documents: Annotated[list[Document], _DOCUMENTS]
    files: Annotated[list[FileRecord], _DOCUMENTS] = Field(default_factory=list)
    """For tools that mirror files, as `prpmi-index add` does."""


class DeleteRequest(Record):
    """Documents to delete."""

    ids: Annotated[list[Label], _DOCUMENTS]
    """Ids of documents, or names or paths of files."""


class SearchReply(Record):
    """The passages found for each query, best first."""

    results: list[list[Hit]]


class UpsertReply(Record):
    """Sent once the documents are on the disk."""

    changed: int
    """How many documents were new or different."""


class DeleteReply(Record):
    """Sent once the deletion is on the disk."""

    deleted: int


class CollectionsReply(Record):
    """Every collection."""

    collections: list[Summary]


class FilesReply(Record):
    """The files that a collection mirrors."""

    files: dict[str, str]
    """The SHA-256 of each, by path. It is empty where the file is not indexed whole."""


class ErrorReply(Record):
    """Why a request was refused."""

    detail: str

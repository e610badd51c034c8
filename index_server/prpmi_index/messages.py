"""The bodies of HTTP requests and replies, with their limits."""

import base64
import struct
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, PlainValidator, model_validator

from prpmi.shared.arrays import Floats
from prpmi_index.records import (
    DEFAULT_EFFORT,
    MAX_EFFORT,
    MAX_HITS,
    MAX_K,
    MAX_WIDTH,
    Document,
    FileRecord,
    Label,
    Metadata,
    Mode,
    Record,
    Summary,
    Vector,
)

TOKEN_VARIABLE = "PRPMI_INDEX_TOKEN"
MAX_BODY_BYTES = 64 << 20
MAX_QUERIES = 1024
MAX_QUERY_CHARS = 10_000
MAX_DOCUMENTS = 10_000
BRIEF_EFFORT = 128


def packed(vectors: ArrayLike) -> list[str]:
    """Query vectors in their compact form."""
    return [base64.b64encode(row.tobytes()).decode() for row in np.asarray(vectors, "<f4")]


def _matrix(vectors: object) -> Floats:
    """Go straight to an array: checking number by number would take longer than the search."""
    if not isinstance(vectors, list) or not 0 < len(vectors) <= MAX_QUERIES:
        raise ValueError(f"send a list of at least 1 and at most {MAX_QUERIES} vectors")
    try:
        rows = [
            base64.b64decode(row) if isinstance(row, str) else struct.pack(f"<{len(row)}f", *row)
            for row in vectors
        ]
    except (TypeError, ValueError, OverflowError, struct.error):
        raise ValueError("each must be a list of numbers, or float32 in base64") from None
    width, spare_bytes = divmod(len(rows[0]), 4)
    if spare_bytes or not 0 < width <= MAX_WIDTH or len(set(map(len, rows))) > 1:
        raise ValueError(f"they must all have one length, from 1 to {MAX_WIDTH}")
    return np.frombuffer(b"".join(rows), "<f4").reshape(-1, width)


Matrix = Annotated[Any, PlainValidator(_matrix, json_schema_input_type=list[Vector | str])]
QueryText = Annotated[str, Field(max_length=MAX_QUERY_CHARS)]
_DOCUMENTS = Field(max_length=MAX_DOCUMENTS, fail_fast=True)


class SearchRequest(Record):
    """A batch of queries, as text, as vectors, or as both in the same order."""

    queries: Annotated[list[QueryText], Field(min_length=1, max_length=MAX_QUERIES)] | None = None
    vectors: Matrix | None = None
    """Each is a list of numbers or, quicker to read, little-endian float32 in base64."""
    k: Annotated[int, Field(ge=1, le=MAX_K)] = 10
    """How many passages to return for each query."""
    mode: Mode | None = None
    """The default is hybrid where there is text, else vector."""
    effort: Annotated[int, Field(ge=1, le=MAX_EFFORT)] = DEFAULT_EFFORT
    """Higher makes approximate search slower and more exact."""
    where: Annotated[frozenset[Label], _DOCUMENTS] = frozenset()
    """Conditions on metadata, such as `team=sales` and `year>=2020`."""
    without: Annotated[frozenset[Label], _DOCUMENTS] = frozenset()
    """Files to leave out, by path."""

    @property
    def is_brief(self) -> bool:
        """Whether it asks only for the few nearest neighbours of one vector."""
        is_one_vector = self.queries is None and self.vectors is not None and len(self.vectors) == 1
        is_filtered = self.where or self.without
        return is_one_vector and not is_filtered and max(self.k, self.effort) <= BRIEF_EFFORT

    @model_validator(mode="after")
    def _bounded_reply(self) -> Self:
        if len((self.queries or ()) if self.vectors is None else self.vectors) * self.k > MAX_HITS:
            raise ValueError(f"the number of queries times k must be at most {MAX_HITS}")
        return self


class UpsertRequest(Record):
    """Documents to add or replace, all or none."""

    documents: Annotated[list[Document], _DOCUMENTS]
    files: Annotated[list[FileRecord], _DOCUMENTS] = Field(default=[])
    """For tools that mirror files, as `prpmi-index add` does."""


class IdsRequest(Record):
    """Documents to get or to delete."""

    ids: Annotated[list[Label], _DOCUMENTS]
    """Ids of documents, names or paths of files, or records as `FILE, id ID`."""


class Passage(Record):
    """A part of a document."""

    id: str
    """The id of its document."""
    title: str
    text: str
    source: str
    """The document and the place in it."""
    metadata: Metadata = Field(default={})
    """Left out where there is none."""


class Hit(Passage):
    """A passage that was found."""

    score: float
    """Higher is better: a cosine, a BM25 score, or for hybrid search a mix of at most 1."""


class SearchReply(Record):
    """The passages found for each query, best first."""

    results: list[list[Hit]]


class GetReply(Record):
    """The passages of the documents, in order."""

    passages: list[Passage]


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
    names: dict[str, str]
    """What sources call each, by path."""
    metadata: dict[str, Metadata]
    """What the documents of each were given, by path."""

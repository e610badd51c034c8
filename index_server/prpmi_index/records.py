"""What goes into an index and what comes out, in the library and over HTTP alike."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple, Protocol, Self

from numpy.typing import ArrayLike
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from prpmi.shared.errors import PrpmiError

DEFAULT_COLLECTION = "default"
DEFAULT_EFFORT = 64
MAX_EFFORT = 4096
MAX_K = 1000
MAX_TEXT = 16_000_000
MAX_LABEL = 4096
MAX_WIDTH = 8192

Mode = Literal["hybrid", "keyword", "vector"]
Label = Annotated[str, Field(max_length=MAX_LABEL)]
Text = Annotated[str, Field(max_length=MAX_TEXT)]
Vector = Annotated[list[float], Field(min_length=1, max_length=MAX_WIDTH, fail_fast=True)]


class UnknownCollectionError(PrpmiError):
    """The index has no collection of that name."""


def check_collection_name(name: str) -> None:
    """Refuse a name that could not be part of a file name or a URL."""
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,63}", name):
        raise PrpmiError(
            f"{name[:80]!r} cannot name a collection. "
            "Use up to 64 lower-case letters, digits, hyphens and underscores."
        )


def first_fault(error: ValidationError) -> str:
    """One sentence on what is wrong with a record, and where."""
    fault = error.errors(include_input=False, include_url=False)[0]
    place = ".".join(map(str, fault["loc"]))[:200] or "body"
    return f"{place}: {fault['msg'].removeprefix('Value error, ')}."


class Record(BaseModel):
    """Checked data that rejects unknown keys."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        use_attribute_docstrings=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
    )


class Section(Record):
    """A part of a document. No passage crosses from one section into another."""

    text: Text
    heading: Label = ""
    """Follows the document's title in the title of each passage."""
    place: Label = ""
    """Where in the document it is, such as "page 3"."""


class Document(Record):
    """The unit that is added, replaced and deleted. It is searched as passages."""

    id: Annotated[Label, Field(min_length=1)]
    text: Text = ""
    title: Label = ""
    source: Label = ""
    """Where a reader finds it, such as a URL. The default is its id."""
    sections: Annotated[list[Section], Field(fail_fast=True)] = []
    """Parts that follow `text`, each with its own heading and place."""
    vector: Vector | None = None
    """Your own embedding. With one, `text` is kept as a single passage."""
    file: Label = ""
    """The path of the file that it was read from. Two files may use the same ids."""

    @model_validator(mode="after")
    def _one_vector_is_one_passage(self) -> Self:
        if self.vector is not None and self.sections:
            raise ValueError("a document with its own vector cannot have sections")
        return self


class FileRecord(Record):
    """Says that a file has been read whole. Its other documents are deleted."""

    path: Annotated[Label, Field(min_length=1)]
    name: Label
    """What sources call the file. Deleting this name deletes its documents."""
    digest: Label
    """The SHA-256 of the bytes that were read."""
    ids: Annotated[list[Label], Field(fail_fast=True)]


class Passage(NamedTuple):
    """The unit of search."""

    id: str
    """The id of its document."""
    title: str
    text: str
    source: str
    """The document and the place in it."""
    file: str = ""

    @property
    def titled_text(self) -> str:
        """What the encoder reads."""
        return f"{self.title}\n{self.text}".strip()


class Hit(NamedTuple):
    """A passage that was found. It shares the passage, as copying would rival the search."""

    passage: Passage
    score: float
    """Higher is better: a cosine, a BM25 score, or for hybrid search a mix of at most 1."""

    @property
    def id(self) -> str:
        return self.passage.id

    @property
    def title(self) -> str:
        return self.passage.title

    @property
    def text(self) -> str:
        return self.passage.text

    @property
    def source(self) -> str:
        return self.passage.source


def hits_as_json(hits: Sequence[Hit]) -> list[dict[str, object]]:
    """Hits as the server and `search --json` give them."""
    return [
        {"id": name, "title": title, "text": text, "source": source, "score": score}
        for (name, title, text, source, _), score in hits
    ]


@dataclass(frozen=True)
class Summary:
    """The size of a collection."""

    name: str
    documents: int
    passages: int


class DocumentIndex(Protocol):
    """What an `Index` in a folder and a `Client` of a server both do."""

    def search(
        self,
        queries: Sequence[str] | None = None,
        *,
        vectors: ArrayLike | None = None,
        k: int = 10,
        mode: Mode | None = None,
        effort: int = DEFAULT_EFFORT,
        without: Collection[str] = (),
        collection: str = DEFAULT_COLLECTION,
    ) -> list[list[Hit]]:
        """The best `k` passages for each query, given as text, as a vector, or as both.

        `mode` defaults to "hybrid" where there is text, else "vector". A higher `effort` makes
        approximate search slower and more exact. `without` names files to leave out, by path.
        """

    def upsert(
        self,
        documents: Sequence[Document],
        *,
        files: Sequence[FileRecord] = (),
        collection: str = DEFAULT_COLLECTION,
    ) -> int:
        """Add or replace documents durably, all or none. Returns how many were new or changed."""

    def delete(self, ids: Sequence[str], *, collection: str = DEFAULT_COLLECTION) -> int:
        """Delete documents by id, or by their file's name or path. Returns how many there were.

        An id that several files hold is refused. "FILE, id ID" names the record of one.
        """

    def files(self, collection: str = DEFAULT_COLLECTION) -> dict[str, str]:
        """The digest of each file that was read, by path. It is "" if the file is not whole."""

    def file_names(self, collection: str = DEFAULT_COLLECTION) -> dict[str, str]:
        """What sources call each file that was read, by path."""

    def collections(self) -> list[Summary]:
        """Every collection, by name."""

    def drop(self, collection: str) -> None:
        """Delete a collection with all its documents."""

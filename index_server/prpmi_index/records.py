"""What goes into an index and what comes out, in the library and over HTTP alike."""

import re
from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple, Self

import orjson
from pydantic import BaseModel, ConfigDict, Field, model_validator

from prpmi.shared.errors import PrpmiError

DEFAULT_COLLECTION = "default"
DEFAULT_EFFORT = 64
MAX_EFFORT = 4096
MAX_K = 1000
MAX_HITS = 65_536
MAX_TEXT = 16_000_000
MAX_LABEL = 4096
MAX_WIDTH = 8192
MAX_METADATA = 64
METADATA_KEY = r"[\w.-]{1,64}"

Mode = Literal["hybrid", "keyword", "vector"]
Label = Annotated[str, Field(max_length=MAX_LABEL)]
Text = Annotated[str, Field(max_length=MAX_TEXT)]
Vector = Annotated[list[float], Field(min_length=1, max_length=MAX_WIDTH, fail_fast=True)]
Metadata = Annotated[
    dict[
        Annotated[str, Field(pattern=f"^{METADATA_KEY}$")],
        Label | bool | Annotated[int, Field(gt=-(2**63), lt=2**63)] | float,
    ],
    Field(max_length=MAX_METADATA),
]


class UnknownCollectionError(PrpmiError):
    """The index has no collection of that name."""


def check_collection_name(name: str) -> None:
    """Refuse a name that could not be part of a file name or a URL."""
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,63}", name):
        raise PrpmiError(
            f"{name[:80]!r} cannot name a collection. "
            "Use up to 64 lower-case letters, digits, hyphens and underscores."
        )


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
    metadata: Metadata = {}
    """Texts, numbers and booleans by name, to filter searches by."""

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
    metadata: Metadata = {}
    """What all its documents were given."""


class StoredFile(NamedTuple):
    """What an index remembers of a file."""

    name: str
    digest: str
    """It is "" if the file is not indexed whole."""
    metadata: Metadata


def packed_metadata(metadata: Metadata) -> str:
    """One text for equal metadata, which passages can share, and "" for none."""
    return orjson.dumps(metadata, option=orjson.OPT_SORT_KEYS).decode() if metadata else ""


class Passage(NamedTuple):
    """The unit of search."""

    id: str
    """The id of its document."""
    title: str
    text: str
    source: str
    """The document and the place in it."""
    file: str = ""
    packed_metadata: str = ""

    @property
    def metadata(self) -> Metadata:
        return orjson.loads(self.packed_metadata or "{}")

    @property
    def titled_text(self) -> str:
        """What the encoder reads."""
        return f"{self.title}\n{self.text}".strip()


class Hit(NamedTuple):
    """A passage that was found. It is shared, since a copy would cost as much as the search."""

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

    @property
    def metadata(self) -> Metadata:
        return self.passage.metadata


def as_json(passage: Passage, score: float | None = None) -> dict[str, object]:
    """A passage or a hit as the server and the command give it."""
    name, title, text, source, _, metadata = passage
    fields: dict[str, object] = {"id": name, "title": title, "text": text, "source": source}
    if score is not None:
        fields["score"] = score
    if metadata:
        fields["metadata"] = orjson.loads(metadata)
    return fields


@dataclass(frozen=True)
class Summary:
    """The size of a collection."""

    name: str
    documents: int
    passages: int

"""Use an index server as one would an `Index`."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

import orjson

from prpmi.shared.errors import PrpmiError
from prpmi.shared.http import Reply, Service, check_status
from prpmi_index.interface import DocumentIndex, QueryBatch, checked_vectors
from prpmi_index.messages import MAX_DOCUMENTS, MAX_HITS, TOKEN_VARIABLE, packed
from prpmi_index.records import (
    DEFAULT_COLLECTION,
    Document,
    FileRecord,
    Hit,
    Passage,
    Summary,
    UnknownCollectionError,
    check_collection_name,
)

QUERY_BATCH = 256
SECONDS = 900
"""A write may have to wait for the encoder, or for the vector index to be rebuilt."""
MAX_REPLY_BYTES = 1 << 30


def is_url(location: str) -> bool:
    """Whether `location` names a server rather than a path."""
    return location.lower().startswith(("http://", "https://"))


class Client(DocumentIndex):
    """A client of `prpmi-index serve`. Without a `token` it reads PRPMI_INDEX_TOKEN.

    A server that stays out of reach is an error, never an empty result.
    """

    def __init__(self, url: str, *, token: str | None = None) -> None:
        self.url = url.rstrip("/")
        token = os.environ.get(TOKEN_VARIABLE, "").strip() if token is None else token
        headers = {"Content-Type": "application/json"}
        if token:
            headers["Authorization"] = f"Bearer {token}"
        self._service = Service(
            "The index server",
            headers=headers,
            key=token,
            check=_check,
            seconds=SECONDS,
            max_bytes=MAX_REPLY_BYTES,
        )

    def _search(self, batch: QueryBatch, collection: str) -> list[list[Hit]]:
        given: dict[str, Any] = {} if batch.texts is None else {"queries": list(batch.texts)}
        if batch.vectors is not None:
            checked_vectors(batch.vectors, batch.texts)
            given["vectors"] = packed(batch.vectors)
        options: dict[str, Any] = {"k": batch.k, "mode": batch.mode, "effort": batch.effort}
        options["without"], results = sorted(batch.without), []
        for part in _parts(max(map(len, given.values())), min(QUERY_BATCH, MAX_HITS // batch.k)):
            body = options | {name: values[part] for name, values in given.items()}
            results += self._ask("POST", f"{_path(collection)}/search", "results", body)
        return [[_hit(**hit) for hit in hits] for hits in results]

    def upsert(
        self,
        documents: Sequence[Document],
        *,
        files: Sequence[FileRecord] = (),
        collection: str = DEFAULT_COLLECTION,
    ) -> int:
        body = {
            "documents": [document.model_dump(exclude_defaults=True) for document in documents],
            "files": [file.model_dump() for file in files],
        }
        return self._ask("POST", f"{_path(collection)}/upsert", "changed", body)

    def delete(self, ids: Sequence[str], *, collection: str = DEFAULT_COLLECTION) -> int:
        return sum(
            self._ask("POST", f"{_path(collection)}/delete", "deleted", {"ids": ids[part]})
            for part in _parts(len(ids), MAX_DOCUMENTS)
        )

    def files(self, collection: str = DEFAULT_COLLECTION) -> dict[str, str]:
        return self._ask("GET", f"{_path(collection)}/files", "files")

    def file_names(self, collection: str = DEFAULT_COLLECTION) -> dict[str, str]:
        data = self._data("GET", f"{_path(collection)}/files", "files")
        return data.get("names") or dict.fromkeys(data["files"], "")  # an older server has none

    def collections(self) -> list[Summary]:
        return [Summary(**entry) for entry in self._ask("GET", "/collections", "collections")]

    def drop(self, collection: str) -> None:
        self._service.request("DELETE", self.url + _path(collection))

    def _ask(self, method: str, path: str, answer: str, body: object = None) -> Any:
        return self._data(method, path, answer, body)[answer]

    def _data(self, method: str, path: str, answer: str, body: object = None) -> dict[str, Any]:
        content = None if body is None else orjson.dumps(body)
        reply = self._service.request(method, self.url + path, content=content)
        data = reply.json()
        if not isinstance(data, dict) or answer not in data:
            raise reply.error(f"Check that {self.url} is a prpmi-index server.")
        return data


def _hit(score: float, **passage: str) -> Hit:
    return Hit(Passage(**passage), score)


def _path(collection: str) -> str:
    check_collection_name(collection)
    return f"/collections/{collection}"


def _parts(count: int, size: int) -> Iterator[slice]:
    return (slice(start, start + size) for start in range(0, count, size))


def _check(reply: Reply) -> None:
    if reply.status == 401:
        raise PrpmiError(f"The index server needs its token. Set {TOKEN_VARIABLE} to it.")
    if reply.status == 404 and b"no collection" in reply.body:
        raise UnknownCollectionError(reply.json()["detail"])
    if reply.status == 404:
        raise reply.error("Give the server's address alone, as in http://127.0.0.1:8731.")
    check_status(reply)

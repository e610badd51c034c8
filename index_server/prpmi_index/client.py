"""Use an index server as one would an `Index`."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

import orjson

from prpmi.shared.errors import PrpmiError
from prpmi.shared.http import Reply, Service, check_status
from prpmi_index.interface import DocumentIndex, QueryBatch, Results, checked_vectors, listed
from prpmi_index.messages import MAX_DOCUMENTS, TOKEN_VARIABLE, packed
from prpmi_index.records import (
    DEFAULT_COLLECTION,
    MAX_HITS,
    Document,
    FileRecord,
    Hit,
    Passage,
    StoredFile,
    Summary,
    UnknownCollectionError,
    check_collection_name,
    packed_metadata,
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

    def _search(self, batch: QueryBatch, collection: str) -> Results:
        given: dict[str, Any] = {} if batch.texts is None else {"queries": list(batch.texts)}
        if batch.vectors is not None:
            checked_vectors(batch.vectors, batch.texts)
            given["vectors"] = packed(batch.vectors)
        options: dict[str, Any] = {"k": batch.k, "mode": batch.mode, "effort": batch.effort}
        options |= {"where": sorted(batch.where), "without": sorted(batch.without)}
        results = []
        for part in _parts(max(map(len, given.values())), min(QUERY_BATCH, MAX_HITS // batch.k)):
            body = options | {name: values[part] for name, values in given.items()}
            results += self._ask("POST", f"{_path(collection)}/search", "results", body)
        return [[Hit(_passage(hit), hit["score"]) for hit in hits] for hits in results]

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
            for part in _parts(len(listed(ids)), MAX_DOCUMENTS)
        )

    def get(self, ids: Sequence[str], *, collection: str = DEFAULT_COLLECTION) -> list[Passage]:
        body = {"ids": listed(ids)}
        return list(map(_passage, self._ask("POST", f"{_path(collection)}/get", "passages", body)))

    def stored_files(self, collection: str = DEFAULT_COLLECTION) -> dict[str, StoredFile]:
        data = self._data("GET", f"{_path(collection)}/files", "metadata")
        return {
            path: StoredFile(data["names"][path], digest, data["metadata"][path])
            for path, digest in data["files"].items()
        }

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
            raise reply.error(f"Check that {self.url} is a prpmi-index server of this release.")
        return data


def _passage(sent: dict[str, Any]) -> Passage:
    metadata = packed_metadata(sent.get("metadata", {}))
    return Passage(sent["id"], sent["title"], sent["text"], sent["source"], "", metadata)


def _path(collection: str) -> str:
    check_collection_name(collection)
    return f"/collections/{collection}"


def _parts(count: int, size: int) -> Iterator[slice]:
    return (slice(start, start + size) for start in range(0, count, size))


def _check(reply: Reply) -> None:
    if reply.status == 401:
        raise PrpmiError(f"The index server needs a valid token. Set {TOKEN_VARIABLE} to one.")
    if reply.status == 404 and b"no collection" in reply.body:
        raise UnknownCollectionError(reply.json()["detail"])
    if reply.status == 404:
        raise reply.error("Give the server's address alone, as in http://127.0.0.1:8731.")
    check_status(reply)

"""Answer requests from a document index, wherever it is."""

import hashlib
import logging
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import prpmi_index
from prpmi import KnownCells, Passage, PrpmiError, Request, Retriever
from prpmi.io.table import SUFFIXES, split_name
from prpmi.shared.cache import CACHE_ADVICE, cache_folder
from prpmi.shared.errors import unknown_name
from prpmi.shared.folders import visible_files
from prpmi_plugins.docs.ranking import ranked
from prpmi_plugins.docs.settings import DocsSettings
from prpmi_plugins.lake.own_table import is_twin_file

CANDIDATES_PER_PASSAGE = 4
QUERY_CHARS = 1000

log = logging.getLogger(__name__)


class DocsRetriever(Retriever):
    """Searches a server, an existing index, or documents that it indexes in the user's cache."""

    cross_fit = False

    def __init__(self, settings: DocsSettings) -> None:
        self._settings = settings
        self._mode = settings.mode
        self._device = "auto"
        self._table_digests: list[str] = []
        self._table_paths: list[str] = []
        if prpmi_index.is_url(settings.source):
            self.remote = self.trusted = True
            self.address = settings.source
            if settings.encoder:
                raise PrpmiError("An index server has its own encoder. Leave docs.encoder out.")
        elif not Path(settings.source).expanduser().exists():
            raise PrpmiError(
                f"There is no file or folder of documents at {settings.source}. "
                "For an index server, begin the address with http:// or https://."
            )

    def fit(self, known: KnownCells) -> None:
        """Note the table's own file, which must not count as evidence, nor any copy of it."""
        self._mode = self._settings.mode if known.language_models else "keyword"
        self._device = known.device
        if self._mode != self._settings.mode:
            for name in sorted({"mode", "encoder"} & self._settings.model_fields_set):
                log.warning("docs.%s has no effect: the fast preset searches by words alone.", name)
        tables = [known.origin] if known.origin and known.origin.is_file() else self._twins(known)
        self._table_paths = [str(table.resolve()) for table in tables]
        self._table_digests = list(map(prpmi_index.file_digest, tables))
        for opened in ("_index", "_left_out"):
            vars(self).pop(opened, None)

    def state(self) -> Any:
        return {"mode": self._mode, "paths": self._table_paths, "digests": self._table_digests}

    def restore(self, state: Any, device: str) -> None:
        self._mode, self._table_paths = state["mode"], state["paths"]
        self._table_digests, self._device = state["digests"], device

    def retrieve(self, request: Request) -> list[Passage]:
        return self.retrieve_batch([request])[0]

    def retrieve_batch(self, requests: Sequence[Request]) -> list[list[Passage]]:
        queries = [request.query[:QUERY_CHARS].strip() for request in requests]
        distinct = [query for query in dict.fromkeys(queries) if query]
        results = self._index.search(
            distinct,
            k=CANDIDATES_PER_PASSAGE * self._settings.passages,
            mode=self._mode,
            where=self._settings.where,
            without=self._left_out,
            collection=self._settings.collection,
        )
        found = dict(zip(distinct, results, strict=True))
        return [
            [
                Passage(hit.text, hit.source, hit.title)
                for hit in ranked(request, found.get(query, []))[: self._settings.passages]
            ]
            for request, query in zip(requests, queries, strict=True)
        ]

    def __getstate__(self) -> dict[str, Any]:
        """An open index cannot be copied. A copy opens its own."""
        return {name: value for name, value in vars(self).items() if name != "_index"}

    @cached_property
    def _index(self) -> prpmi_index.DocumentIndex:
        source, name = self._settings.source, self._settings.collection
        index = prpmi_index.Client(source) if self.remote else self._local_index()
        sizes = {summary.name: summary.passages for summary in index.collections()}
        if sizes and name not in sizes:
            raise unknown_name("collection (docs.collection)", name, sizes)
        if not sizes.get(name):
            raise PrpmiError(f"{source} holds no documents to search. Add some first.")
        return index

    def _local_index(self) -> prpmi_index.DocumentIndex:
        source = Path(self._settings.source).expanduser().resolve()
        if prpmi_index.is_index(source):
            return self._open(source, read_only=True)
        name = repr([source, self._settings.encoder, self._table_in(source)]).encode()
        folder = cache_folder("docs") / hashlib.sha256(name).hexdigest()[:32]
        try:
            return self._cached_index(source, folder)
        except prpmi_index.StorageError as error:
            raise PrpmiError(f"{error} It is only a cache. {CACHE_ADVICE}") from error

    def _cached_index(self, source: Path, folder: Path) -> prpmi_index.Index:
        index = self._open(folder, wait=True, disposable=True)
        try:
            prpmi_index.add_files(
                index, source, collection=self._settings.collection, skip=self._is_table, prune=True
            )
            index.load(self._settings.collection)
        except BaseException:
            index.close(save=False)
            raise
        index.stop_writing()
        return index

    @cached_property
    def _left_out(self) -> set[str]:
        """The table, where someone has added it to a shared index."""
        files = self._index.files(self._settings.collection)
        return {path for path, digest in files.items() if self._is_table(path, digest)}

    def _twins(self, known: KnownCells) -> list[Path]:
        """The files among the documents that a table without a file may have been read from."""
        if self.remote:
            return []
        source = Path(self._settings.source).expanduser()
        paths = visible_files(source) if source.is_dir() else [source]
        tables = (path for path in paths if split_name(path)[1].lower() in SUFFIXES)
        return [path for path in tables if is_twin_file(path, known)]

    def _is_table(self, path: str, digest: str) -> bool:
        return path in self._table_paths or digest in self._table_digests

    def _table_in(self, source: Path) -> list[str]:
        """Each table among the documents gets an index of its own, which never held it."""
        return [path for path in self._table_paths if Path(path).is_relative_to(source)]

    def _open(self, folder: Path, **options: bool) -> prpmi_index.Index:
        return prpmi_index.Index(
            folder,
            encoder=self._settings.encoder,
            device="cpu" if self._device == "cpu" else "auto",
            encoder_device=self._device,
            keywords_only=self._mode == "keyword",
            **options,
        )

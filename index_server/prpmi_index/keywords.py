"""BM25 search with tantivy, for the names and model numbers that embeddings blur."""

import io
import re
import shutil
import threading
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import cast

import numpy as np
import tantivy
from tantivy import Occur, Query

from prpmi.shared.arrays import Bools
from prpmi.values.text import UNSPACED, words
from prpmi_index.records import Passage
from prpmi_index.scratch import scratch_folder

TITLE_WEIGHT = 1.0
"""A title's words count once as part of the passage, and this much again."""
MAX_TERMS = 128
MAX_TIES = 4096
FEW_KEYS = 2000
"""Where a filter leaves no more than these, the query names them."""
WRITER_BYTES = 16_000_000

_CODE = re.compile(r"\b[^\W_]+(?:[-./][^\W_]+)+")
_THAI = "\u0e00-\u0e7f"
_UNSPACED = re.compile(f"[{_THAI}{UNSPACED}]+")


def terms(text: str) -> list[str]:
    """The normalised words of `text`, and each code in one piece too: "KX-200" also as "kx200".

    Scripts written without spaces give their pairs of characters.
    """
    codes = ("".join(words(code)) for code in _CODE.findall(text))
    spaced = text if text.isascii() else _UNSPACED.sub(_as_pairs, text)
    return words(spaced) + [code for code in codes if not code.isalpha()]


def _as_pairs(match: re.Match[str]) -> str:
    run = match[0]
    return f" {' '.join(run[at : at + 2] for at in range(max(1, len(run) - 1)))} "


class KeywordIndex:
    """Passages by their words. Searches may run together, but a change must run alone.

    tantivy keeps rewriting its folder, so it works on a scratch copy of the snapshot.
    """

    def __init__(self, snapshot: bytes | None) -> None:
        self._folder = scratch_folder()
        if snapshot:
            with zipfile.ZipFile(io.BytesIO(snapshot)) as archive:
                archive.extractall(self._folder.name)
            if not tantivy.Index.is_compatible(self._folder.name):
                shutil.rmtree(self._folder.name)
                Path(self._folder.name).mkdir(mode=0o700)
        builder = tantivy.SchemaBuilder().add_integer_field("key", indexed=True, fast=True)
        for name in ("title", "text"):
            builder.add_text_field(name, tokenizer_name="whitespace", index_option="freq")
        self._schema = builder.build()
        self._index = tantivy.Index(self._schema, self._folder.name)
        self._index.config_reader("manual")
        self._writer: tantivy.IndexWriter | None = None
        self._committing = threading.Lock()
        self._uncommitted = False

    def keys(self) -> set[int]:
        searcher = self._searcher()
        return {key for key, _ in _top(searcher, Query.all_query(), searcher.num_docs + 1)}

    def add(self, passages: Mapping[int, Passage]) -> None:
        for key, passage in passages.items():
            title = " ".join(terms(passage.title))
            document = tantivy.Document()
            document.add_integer("key", key)
            document.add_text("title", title)
            document.add_text("text", " ".join([title, *terms(passage.text)]))
            self._changing().add_document(document)

    def remove(self, keys: Iterable[int]) -> None:
        for key in keys:
            self._changing().delete_documents_by_term("key", key)

    def search(self, text: str, k: int, allowed: Bools | None = None) -> dict[int, float]:
        """The scores of the best `k` passages by key, and of those that tie with the last.

        `allowed` says by key which may be found.
        """
        clauses = []
        for term in list(dict.fromkeys(terms(text)))[:MAX_TERMS]:
            title = Query.term_query(self._schema, "title", term, "freq")
            clauses.append((Occur.Should, Query.boost_query(title, TITLE_WEIGHT)))
            clauses.append((Occur.Should, Query.term_query(self._schema, "text", term, "freq")))
        searcher, query, limit = self._searcher(), Query.boolean_query(clauses), 2 * k
        if allowed is not None and (count := int(np.count_nonzero(allowed))) > FEW_KEYS:
            limit = limit * searcher.num_docs // count
        elif allowed is not None:
            keys = Query.term_set_query(self._schema, "key", np.flatnonzero(allowed).tolist())
            parts = (query, Query.const_score_query(keys, 0))
            query = Query.boolean_query([(Occur.Must, part) for part in parts])
        while True:
            found = _top(searcher, query, limit)
            hits = found if allowed is None else [hit for hit in found if allowed[hit[0]]]
            # tantivy breaks ties by the layout of its files, which must not decide a result.
            is_settled = len(hits) >= k and (found[-1][1] < hits[k - 1][1] or limit >= MAX_TIES)
            if is_settled or len(found) < limit:
                break
            limit *= 4
        floor = hits[k - 1][1] if len(hits) > k else 0
        return {key: score for key, score in hits if score >= floor}

    def snapshot(self) -> bytes:
        """The index as an archive. It counts as a change."""
        self._stop_writing()
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for path in Path(self._folder.name).iterdir():
                archive.write(path, path.name)
        return buffer.getvalue()

    def close(self) -> None:
        """Delete the scratch copy."""
        self._stop_writing()
        self._folder.cleanup()

    def _changing(self) -> tantivy.IndexWriter:
        if self._writer is None:
            self._writer = self._index.writer(WRITER_BYTES, num_threads=1)
        self._uncommitted = True
        return self._writer

    def _searcher(self) -> tantivy.Searcher:
        """Commit only when someone looks, so that a run of writes shares one commit."""
        with self._committing:
            if self._uncommitted:
                self._changing().commit()
                self._index.reload()
                self._uncommitted = False
        return self._index.searcher()

    def _stop_writing(self) -> None:
        self._searcher()
        if self._writer is not None:
            self._writer.wait_merging_threads()
            self._writer = None


def _top(searcher: tantivy.Searcher, query: Query, limit: int) -> list[tuple[int, float]]:
    hits = searcher.search(query, limit, count=False).hits
    keys = searcher.fast_field_values("key", [address for _, address in hits])
    # The last bits of a score depend on the order in which its terms were summed.
    scores = np.round([score for score, _ in hits], 3).tolist()
    return list(zip(cast(list[int], keys), scores, strict=True))

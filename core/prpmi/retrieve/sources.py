"""The two ways to ask a retriever: in batches, or as a service that charges by the query."""

import inspect
import json
import logging
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from copy import deepcopy
from dataclasses import asdict, dataclass, field
from functools import cached_property, partial
from itertools import chain
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from prpmi.plugins.protocols import Field, Hosted, Passage, Request, Retriever
from prpmi.profile.schema import Rows
from prpmi.retrieve.calls import Answer, ask, blaming
from prpmi.retrieve.requests import Key, RequestBuilder
from prpmi.settings import Settings
from prpmi.shared.arrays import Ints
from prpmi.shared.cache import DiskCache
from prpmi.shared.errors import PrpmiError
from prpmi.shared.keys import redact, without_keys
from prpmi.shared.options import Options
from prpmi.shared.progress import track
from prpmi.shared.retries import QueryFailed, retried

KNOWN_CELL_QUERIES = 300
BATCH = 1_024
FAILURES_IN_A_ROW = 10
Answers = Sequence[Answer | str | None]
"""For each cell an answer, or why its query failed, or None past the cap."""
Parts = Iterable[Mapping[str, Ints]]
"""The known cells of each column, in parts. The retriever may be fitted anew before each."""


@dataclass
class Cap:
    """The distinct queries of one run. Cached ones count, so that a rerun asks the same."""

    limit: int
    admitted: set[Key] = field(default_factory=set)

    def reserve(self, known: Mapping[str, Iterator[Key]]) -> dict[str, list[Key]]:
        """Admit the first known rows of each column in turn, until the reserve is used up.

        The rows come in random order, so those admitted are a random sample.
        """
        limit = min(self.limit, len(self.admitted) + min(KNOWN_CELL_QUERIES, self.limit // 3))
        reserved: dict[str, list[Key]] = {column: [] for column in known}
        waiting = dict(known)
        while waiting:
            for column, keys in list(waiting.items()):
                key = next(keys, None)
                if key is not None and self._admit(key, limit):
                    reserved[column].append(key)
                else:
                    del waiting[column]
        return reserved

    def spend(self, gaps: Iterable[Key]) -> list[Key | None]:
        """Admit gaps while the cap lasts. Each one past it becomes None."""
        return [key if self._admit(key, self.limit) else None for key in gaps]

    def _admit(self, key: Key, limit: int) -> bool:
        if key and len(self.admitted) < limit:
            self.admitted.add(key)
        return not key or key in self.admitted


@dataclass(frozen=True)
class ReplyCache:
    """One retriever's cached answers."""

    disk: DiskCache | None
    identity: list[str]
    query_only: bool

    def get(self, request: Request) -> Answer | None:
        """The stored answer, if there is a sound one."""
        with suppress(TypeError):
            return _answer(self.disk and self.disk.get(self._key(request)))
        return None

    def put(self, request: Request, answer: Answer) -> Answer:
        """Store an answer without any key that it echoes, and return it as stored."""
        text = json.dumps([asdict(item) for item in answer], ensure_ascii=False, default=float)
        stored = json.loads(without_keys(text.encode(errors="replace").decode()))
        if self.disk:
            self.disk.put(self._key(request), stored)
        return _answer(stored)

    def _key(self, request: Request) -> str:
        rest = None if self.query_only else [request.column, request.row]
        return json.dumps([self.identity, request.query, rest], sort_keys=True)


def _answer(stored: Any) -> Answer:
    return tuple((Passage if "text" in item else Field)(**item) for item in stored)


def identity_of(retriever: Hosted, plugin_settings: object) -> str:
    """A retriever's code and configuration, leaving out counters and other working state."""
    kind = type(retriever)
    parameters = inspect.signature(kind.__init__).parameters
    configuration = {
        name: value
        for name, value in vars(retriever).items()
        if isinstance(value, str | PurePath | Options)
        or (name in parameters and isinstance(value, int | float | tuple))
    }
    code = b""
    with suppress(OSError, TypeError):  # a class that was typed into a console has no file
        code = Path(inspect.getfile(kind)).read_bytes()
    return repr((kind.__qualname__, code, retriever.address, plugin_settings, configuration))


@dataclass
class InsideSource:
    """A source on this machine or on the user's own server. It is asked about every cell."""

    name: str
    retriever: Retriever
    builder: RequestBuilder

    def gather_known(self, known: Mapping[str, Rows], parts: Parts) -> dict[str, Answers]:
        """Answers for the known cells of each column."""
        found = {column: np.empty(len(rows), dtype=object) for column, rows in known.items()}
        for part in parts:
            # Only queries repeat between columns: any other request names its column.
            shared: dict[Key, Answer] = {}
            for column, cells in part.items():
                rows, memo = known[column].view(cells), shared if self.builder.query_only else {}
                found[column][cells] = np.fromiter(self._answers(column, rows, memo), object)
        return {column: answers.tolist() for column, answers in found.items()}

    def gather(self, column: str, rows: Rows) -> Answers:
        """Answers for some gaps of one column."""
        return self._answers(column, rows, {})

    def disclose(self, known: Mapping[str, Rows], gaps: Mapping[str, Rows]) -> list[str]:
        """Lines on what would go to the user's own server."""
        count, example = 0, None
        for column, rows in (*gaps.items(), *known.items()) if self.retriever.remote else ():
            keys = [key for key in dict.fromkeys(self.builder.keys(column, rows)) if key]
            count += len(keys)
            if keys and not example:
                example = self.builder.request(keys[0], column, rows)
        if not example:
            return []
        contents = self.builder.describe(example, [*gaps.values(), *known.values()])
        return [f"{_title(self)} gets up to {_queries(count)}.", *contents]

    def _answers(self, column: str, rows: Rows, answers: dict[Key, Answer]) -> Answers:
        keys = list(self.builder.keys(column, rows))
        new = [key for key in dict.fromkeys(keys) if key and key not in answers]
        for start in track(range(0, len(new), BATCH), f"Asking {self.name} about {column}"):
            batch = new[start : start + BATCH]
            requests = [self.builder.request(key, column, rows) for key in batch]
            answers.update(zip(batch, ask(self.name, self.retriever, requests), strict=True))
        return [answers.get(key, ()) for key in keys]


@dataclass
class OutsideSource:
    """Someone else's service: capped, cached, retried, and asked from several threads."""

    name: str
    retriever: Retriever
    builder: RequestBuilder
    settings: Settings

    def __post_init__(self) -> None:
        self._cap = Cap(self.settings.retrieval.max_queries)
        self._answers: dict[Key, Answer | str] = {(): ()}
        self._failures_in_a_row = 0
        plan = self.builder.plan
        if self.retriever.query_only and not plan.outside.columns:
            personal = f" These look personal: {', '.join(plan.personal)}." if plan.personal else ""
            raise PrpmiError(
                f"No column names the rows well enough to search {self.name} for them.{personal} "
                "Name the columns to send with --set retrieval.columns=A,B."
            )

    def gather_known(self, known: Mapping[str, Rows], parts: Parts) -> dict[str, Answers]:
        """Answers for the reserved sample of each column's known cells."""
        keys = self._cap.reserve(
            {name: self.builder.keys(name, rows) for name, rows in known.items()}
        )
        for part in parts:
            due = {n: [keys[n][i] for i in cells if i < len(keys[n])] for n, cells in part.items()}
            self._fetch(self._requests(due, known))
        return {
            column: [self._answers[key] for key in asked]
            + [None] * (len(known[column]) - len(asked))
            for column, asked in keys.items()
        }

    def gather(self, column: str, rows: Rows) -> Answers:
        """Answers for as many gaps as the cap allows."""
        keys = self._cap.spend(self.builder.keys(column, rows))
        self._fetch(self._requests({column: keys}, {column: rows}))
        return [None if key is None else self._answers[key] for key in keys]

    def disclose(self, known: Mapping[str, Rows], gaps: Mapping[str, Rows]) -> list[str]:
        """Lines on what would be sent, found by rehearsing the run against a copy of the cap."""
        cap, builder = deepcopy(self._cap), self.builder
        reserved = cap.reserve({name: builder.keys(name, rows) for name, rows in known.items()})
        spent = {name: cap.spend(builder.keys(name, rows)) for name, rows in gaps.items()}
        requests = self._requests(spent, gaps) | self._requests(reserved, known)
        cache = self._cache()
        new = [request for request in requests.values() if cache.get(request) is None]
        if not new:
            return []
        cached = len(requests) - len(new)
        missing, labeled = (sum(map(bool, chain(*keys.values()))) for keys in (spent, reserved))
        lines = [
            f"{_title(self)} gets {_queries(len(new))}"
            + (f", besides {cached:,} in the cache." if cached else "."),
            f"  Cells looked up: {missing:,} missing, and {labeled:,} known to learn from",
            *builder.describe(new[0], [*gaps.values(), *known.values()]),
        ]
        if withheld := [name for name in builder.plan.personal if name not in builder.plan.shared]:
            lines.append(f"  Kept back as personal: {', '.join(withheld)}")
        if skipped := sum(keys.count(None) for keys in spent.values()):
            lines.append(f"  Gaps past the cap (retrieval.max_queries={cap.limit}): {skipped:,}")
        return lines

    def _requests(
        self, keys: Mapping[str, Sequence[Key | None]], rows: Mapping[str, Rows]
    ) -> dict[Key, Request]:
        """The distinct requests among each column's keys that this run has not made yet."""
        return {
            key: self.builder.request(key, column, rows[column])
            for column in keys
            for key in dict.fromkeys(keys[column])
            if key is not None and key not in self._answers
        }

    def _cache(self) -> ReplyCache:
        """The cache under the retriever's present identity, which a fit may change."""
        with blaming(self.name):
            own = self.retriever.cache_key()
        identity = own or identity_of(self.retriever, self.settings.plugin_settings.get(self.name))
        return ReplyCache(self._disk, [self.name, identity], self.retriever.query_only)

    @cached_property
    def _disk(self) -> DiskCache | None:
        days = self.settings.retrieval.cache_days
        return DiskCache("replies", days) if days else None

    def _fetch(self, requests: Mapping[Key, Request]) -> None:
        answers = self._send(list(requests.values()), self._cache())
        self._answers.update(zip(requests, answers, strict=True))
        if failures := [answer for answer in answers if isinstance(answer, str)]:
            message = "%s to %s failed, and will be sent again by the next run. %s"
            logging.getLogger(__name__).warning(
                message, _queries(len(failures)), self.name, failures[0]
            )

    def _send(self, requests: Sequence[Request], cache: ReplyCache) -> list[Answer | str]:
        """Stop at a fault or a run of failures, but let the queries in flight finish and be cached.

        A cached answer ends a run too, or a second run would find all its failures in a row.
        """
        stop, faults, answers = threading.Event(), list[str](), []

        def answer(request: Request) -> Answer | str:
            if (found := cache.get(request)) is not None or stop.is_set():
                return found or ()
            try:
                [found] = retried(partial(ask, self.name, self.retriever, [request]), stop)
                return cache.put(request, found)
            except QueryFailed as failure:
                return redact(str(failure))
            except PrpmiError as fault:
                faults.append(str(fault))
                stop.set()
                return ()

        threads = max(1, min(self.retriever.concurrency, self.settings.retrieval.concurrency))
        with ThreadPoolExecutor(threads, thread_name_prefix=self.name) as pool:
            try:
                futures = [pool.submit(answer, request) for request in requests]
                for future in track(futures, f"Asking {self.name}"):
                    answers.append(last := future.result())
                    self._failures_in_a_row += 1
                    if not isinstance(last, str):
                        self._failures_in_a_row = 0
                    elif self._failures_in_a_row >= FAILURES_IN_A_ROW:
                        faults.append(f"{FAILURES_IN_A_ROW} queries in a row failed. {last}")
                        break
            finally:
                stop.set()
        if faults:
            kept = "\nThe replies so far are cached: running again sends only the rest."
            raise PrpmiError(f"{faults[0]}{kept if self.settings.retrieval.cache_days else ''}")
        return answers


Source = InsideSource | OutsideSource


def _title(source: Source) -> str:
    address = source.retriever.address
    return f"{source.name} ({redact(address)})" if address else source.name


def _queries(count: int) -> str:
    return "1 query" if count == 1 else f"{count:,} queries"

"""The two ways to ask a retriever: in batches, or as a service that charges by the query."""

import inspect
import json
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import cached_property, partial
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from prpmi.plugins.protocols import Field, Passage, Request, Retriever, Service
from prpmi.profile.schema import Rows
from prpmi.retrieve.calls import Answer, ask, blaming
from prpmi.retrieve.queries import QueryPlan
from prpmi.retrieve.requests import Key, View
from prpmi.settings import Settings
from prpmi.shared.arrays import Ints
from prpmi.shared.cache import DiskCache
from prpmi.shared.errors import PrpmiError
from prpmi.shared.keys import without_keys
from prpmi.shared.options import Options
from prpmi.shared.progress import track
from prpmi.shared.retries import retried

TEACHING_QUERIES = 300


@dataclass
class Cap:
    """The distinct queries of one run. Cached ones count, so that a rerun asks the same."""

    limit: int
    admitted: set[Key] = field(default_factory=set)

    def reserve(self, known: Mapping[str, Iterator[Key]]) -> dict[str, list[Key]]:
        """Admit the first known rows of each column in turn, until the reserve is used up.

        The rows come in random order, so those admitted are a random sample.
        """
        limit = min(self.limit, len(self.admitted) + min(TEACHING_QUERIES, self.limit // 3))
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
        """Admit gaps while the cap lasts. Each one that it spares becomes None."""
        return [key if self._admit(key, self.limit) else None for key in gaps]

    def _admit(self, key: Key, limit: int) -> bool:
        if key and len(self.admitted) < limit:
            self.admitted.add(key)
        return not key or key in self.admitted


FOLDER = "replies"


class Replies:
    """One retriever's cached answers."""

    def __init__(self, name: str, retriever: Retriever, settings: Settings) -> None:
        days = settings.retrieval.cache_days
        self._disk = DiskCache(FOLDER, days) if days else None
        self._name, self._retriever = name, retriever
        self._options = settings.plugin_settings.get(name)
        self.identify()

    def identify(self) -> None:
        """Take in what shapes the retriever's answers, which a fit may change."""
        with blaming(self._name):
            own = self._retriever.cache_key()
        self._identity = [self._name, own or identity_of(self._retriever, self._options)]

    def get(self, request: Request) -> Answer | None:
        """The stored answer, if there is a sound one."""
        stored = self._disk.get(self._key(request)) if self._disk else None
        with suppress(TypeError):
            return _answer(stored)
        return None

    def put(self, request: Request, answer: Answer) -> Answer:
        """Store an answer without any key that it echoes, and return it as stored."""
        text = json.dumps([asdict(item) for item in answer], ensure_ascii=False, default=float)
        stored = json.loads(without_keys(text.encode(errors="replace").decode()))
        if self._disk:
            self._disk.put(self._key(request), stored)
        return _answer(stored)

    def _key(self, request: Request) -> str:
        rest = None if self._retriever.query_only else [request.column, request.row]
        return json.dumps([self._identity, request.query, rest], sort_keys=True)


def _answer(stored: Any) -> Answer:
    return tuple((Passage if "text" in item else Field)(**item) for item in stored)


def identity_of(retriever: Service, plugin_settings: object) -> str:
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


BATCH = 1_024

Answers = Sequence[Answer | None]
"""An answer for each cell, or None where the cap spared it."""
Parts = Iterable[Mapping[str, Ints]]
"""The known cells of each column, in parts. The retriever may be fitted anew before each."""


class InsideSource:
    """A source on this machine or on the user's own server. It is asked about every cell."""

    def __init__(self, name: str, retriever: Retriever, plan: QueryPlan) -> None:
        self.name = name
        self.retriever = retriever
        self.view = View.of(retriever, plan)

    def teach(self, known: Mapping[str, Rows], parts: Parts) -> dict[str, Answers]:
        """Answers for the known cells of each column."""
        found = {column: np.empty(len(rows), dtype=object) for column, rows in known.items()}
        for part in parts:
            # Only queries repeat between columns: any other request names its column.
            shared: dict[Key, Answer] = {}
            for column, cells in part.items():
                rows, memo = known[column].view(cells), shared if self.view.query_only else {}
                found[column][cells] = np.fromiter(self._answers(column, rows, memo), object)
        return {column: answers.tolist() for column, answers in found.items()}

    def gather(self, column: str, rows: Rows) -> Answers:
        """Answers for some gaps of one column."""
        return self._answers(column, rows, {})

    def _answers(self, column: str, rows: Rows, answers: dict[Key, Answer]) -> Answers:
        keys = list(self.view.keys(column, rows))
        new = [key for key in dict.fromkeys(keys) if key and key not in answers]
        for start in track(range(0, len(new), BATCH), f"Asking {self.name} about {column}"):
            batch = new[start : start + BATCH]
            requests = [self.view.request(key, column, rows) for key in batch]
            answers.update(zip(batch, ask(self.name, self.retriever, requests), strict=True))
        return [answers.get(key, ()) for key in keys]


class OutsideSource:
    """Someone else's service: capped, cached, retried, and asked from several threads."""

    def __init__(
        self, name: str, retriever: Retriever, plan: QueryPlan, settings: Settings
    ) -> None:
        self.name = name
        self.retriever = retriever
        self.view = View.of(retriever, plan)
        self.cap = Cap(settings.retrieval.max_queries)
        self._settings = settings
        self._answers: dict[Key, Answer] = {(): ()}
        if retriever.query_only and not plan.outside.columns:
            personal = f" These look personal: {', '.join(plan.personal)}." if plan.personal else ""
            raise PrpmiError(
                f"No column names the rows well enough to search {name} for them.{personal} "
                "Name the columns to send with --set retrieval.columns=A,B."
            )

    @cached_property
    def replies(self) -> Replies:
        """The disk cache."""
        return Replies(self.name, self.retriever, self._settings)

    def teach(self, known: Mapping[str, Rows], parts: Parts) -> dict[str, Answers]:
        """Answers for the reserved sample of each column's known cells."""
        keys = self.cap.reserve({name: self.view.keys(name, rows) for name, rows in known.items()})
        for part in parts:
            due = {n: [keys[n][i] for i in cells if i < len(keys[n])] for n, cells in part.items()}
            self._fetch(self.requests(due, known))
        return {
            column: [self._answers[key] for key in asked]
            + [None] * (len(known[column]) - len(asked))
            for column, asked in keys.items()
        }

    def gather(self, column: str, rows: Rows) -> Answers:
        """Answers for as many gaps as the cap allows."""
        keys = self.cap.spend(self.view.keys(column, rows))
        self._fetch(self.requests({column: keys}, {column: rows}))
        return [None if key is None else self._answers[key] for key in keys]

    def requests(
        self, keys: Mapping[str, Sequence[Key | None]], rows: Mapping[str, Rows]
    ) -> dict[Key, Request]:
        """The distinct requests among each column's keys that this run has not made yet."""
        return {
            key: self.view.request(key, column, rows[column])
            for column in keys
            for key in dict.fromkeys(keys[column])
            if key is not None and key not in self._answers
        }

    def _fetch(self, requests: Mapping[Key, Request]) -> None:
        self.replies.identify()
        cached = {key: self.replies.get(request) for key, request in requests.items()}
        self._answers |= {key: answer for key, answer in cached.items() if answer is not None}
        if new := [key for key, answer in cached.items() if answer is None]:
            self._answers.update(zip(new, self._send([requests[key] for key in new]), strict=True))

    def _send(self, requests: Sequence[Request]) -> list[Answer]:
        """Stop at the first fault, but let the queries in flight finish and be cached."""
        stop = threading.Event()
        faults: list[PrpmiError] = []

        def answer(request: Request) -> Answer:
            if stop.is_set():
                return ()
            try:
                [found] = retried(partial(ask, self.name, self.retriever, [request]), stop)
                return self.replies.put(request, found)
            except PrpmiError as fault:
                faults.append(fault)
                stop.set()
                return ()

        threads = max(1, min(self.retriever.concurrency, self._settings.retrieval.concurrency))
        with ThreadPoolExecutor(threads, thread_name_prefix=self.name) as pool:
            try:
                futures = [pool.submit(answer, request) for request in requests]
                answers = [future.result() for future in track(futures, f"Asking {self.name}")]
            finally:
                stop.set()
        if faults:
            kept = "\nThe replies so far are cached: running again sends only the rest."
            raise PrpmiError(f"{faults[0]}{kept if self._settings.retrieval.cache_days else ''}")
        return answers

"""The two ways to ask a retriever: in batches, or as a service that charges by the query."""

import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial

from prpmi.plugins.protocols import Retriever
from prpmi.plugins.records import Request
from prpmi.profile.rows import Rows
from prpmi.retrieve.calls import Answer, ask
from prpmi.retrieve.cap import Cap
from prpmi.retrieve.queries import QueryPlan
from prpmi.retrieve.replies import Replies
from prpmi.retrieve.requests import Key, View
from prpmi.settings import Settings
from prpmi.shared.errors import PrpmiError
from prpmi.shared.progress import track
from prpmi.shared.retries import retried

BATCH = 1_024

Answers = Sequence[Answer | None]
"""An answer for each cell, or None where the cap spared it."""


class InsideSource:
    """A source on this machine or on the user's own server. It is asked about every cell."""

    def __init__(self, name: str, retriever: Retriever, plan: QueryPlan) -> None:
        self.name = name
        self.retriever = retriever
        self.view = View.of(retriever, plan)

    def teach(self, known: Mapping[str, Rows]) -> dict[str, Answers]:
        """Answers for the known cells of each column."""
        # Only queries repeat between columns: any other request names its column.
        shared: dict[Key, Answer] = {}
        return {
            column: self._answers(column, rows, shared if self.view.query_only else {})
            for column, rows in known.items()
        }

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

    def teach(self, known: Mapping[str, Rows]) -> dict[str, Answers]:
        """Answers for the reserved sample of each column's known cells."""
        keys = self.cap.reserve({name: self.view.keys(name, rows) for name, rows in known.items()})
        self._fetch(self.requests(keys, known))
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

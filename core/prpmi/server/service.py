"""Fill and complete records. Requests that wait for the model are filled together, in one pass."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any

import anyio
from anyio import to_thread

from prpmi.io.cells import literal
from prpmi.io.frames import RecordsTable
from prpmi.io.table import Fill
from prpmi.pipeline.fill import Filler
from prpmi.pipeline.model import Model
from prpmi.pipeline.order import settle_records
from prpmi.pipeline.run import announce, make_patch
from prpmi.pipeline.session import Session
from prpmi.pipeline.summary import CellOutcome
from prpmi.profile.sample import join_chunks
from prpmi.shared.errors import PrpmiError, spellings
from prpmi.tasks.complete import Completer, Suggestions
from prpmi.values.kinds import Kind

MAX_RECORDS = 1_000
MAX_WAITING = 256
LINGER_SECONDS = 0.02
"""A batch waits this long, at most, for as many clients as there were during the last one."""
_KINDS: dict[type, str] = {bool: Kind.BOOLEAN, int: Kind.INTEGER, float: Kind.NUMBER}

Record = dict[str, Any]


class BusyError(PrpmiError):
    """Too many requests are waiting."""


@dataclass(eq=False)
class FillRequest:
    """Some records and, once they are filled, what became of their gaps."""

    records: list[Record]
    outcomes: list[CellOutcome] | None = field(default=None, init=False)


class Service:
    """A model that answers one batch at a time. Each record is filled on its own."""

    def __init__(self, model: Model, session: Session) -> None:
        self._filler = filler = Filler.resume(model, session.naming(model.header))
        self._completer = Completer(filler)
        self._columns = list(dict.fromkeys([*model.header, *model.schema.columns]))
        self._unfilled: list[FillRequest] = []
        self._lock, self._waiting, self._clients = anyio.Lock(fast_acquire=True), 0, 0
        self.fields = list(model.schema.columns)
        if remote := [name for name, one in session.retrievers.items() if one.remote]:
            announce([f"Records with gaps are sent to: {', '.join(remote)}."])
        announce(filler.reranker.disclosure() if filler.reranker and model.rerankings else ())

    def read(self, record: Record) -> Record:
        """The values of a record that the model reads, under the model's names."""
        return {name: record[key] for name, key in spellings(self._columns, record).items()}

    async def fill(self, records: list[Record]) -> FillRequest:
        self._refuse_if_busy()
        self._unfilled.append(request := FillRequest(records))
        async with self._turn():
            if request.outcomes is None:
                with anyio.move_on_after(LINGER_SECONDS):
                    while len(self._unfilled) < self._clients:
                        await anyio.sleep(LINGER_SECONDS / 10)
                batch = self._next_batch(request)
                await to_thread.run_sync(self._fill_with_others, request, batch)
                self._clients = len(batch) + len(self._unfilled)
        return request

    async def complete(self, record: Record, blend: bool) -> Suggestions:
        self._refuse_if_busy()
        async with self._turn():
            return await to_thread.run_sync(self._completer.complete, self.read(record), blend)

    def ignored(self, record: Record) -> dict[str, str]:
        """A message for each field that a completion does not read."""
        return self._completer.ignored(self.read(record))

    def _refuse_if_busy(self) -> None:
        if self._waiting >= MAX_WAITING:
            raise BusyError(f"{MAX_WAITING} requests are waiting already. Try again shortly.")

    @asynccontextmanager
    async def _turn(self) -> AsyncIterator[None]:
        self._waiting += 1
        try:
            async with self._lock:
                yield
        finally:
            self._waiting -= 1

    def _next_batch(self, request: FillRequest) -> list[FillRequest]:
        """`request`, and as many of those behind it as there is room for."""
        batch, room = [request], MAX_RECORDS - len(request.records)
        self._unfilled = [other for other in self._unfilled if other is not request]
        while self._unfilled and (room := room - len(self._unfilled[0].records)) >= 0:
            batch.append(self._unfilled.pop(0))
        return batch

    def _fill_with_others(self, request: FillRequest, batch: Sequence[FillRequest]) -> None:
        """If the batch fails, each request is filled alone in its turn, so that one fails one."""
        if len(batch) > 1:
            with suppress(Exception):
                self._fill(batch)
        if request.outcomes is None:
            self._fill([request])

    def _typed(self, fill: Fill) -> Fill:
        """A truth value from a text file, and a number in an added column, take JSON's types."""
        kind = _KINDS.get(type(literal(fill.text)), "")
        is_free = kind is Kind.BOOLEAN or fill.column in self._filler.model.empty
        return replace(fill, stored_as=kind) if is_free and not fill.stored_as else fill

    def _fill(self, batch: Sequence[FillRequest]) -> None:
        filler, schema = self._filler, self._filler.model.schema
        whole = RecordsTable([record for one in batch for record in one.records], self._columns)
        chunk = join_chunks((part, slice(None)) for part in whole.chunks())
        settled = settle_records(chunk, filler)
        outcomes = settled.merged(filler, *filler.fill(settled.chunk))
        outcomes, patch = make_patch(whole, chunk, outcomes, schema)
        start = 0
        for one in batch:
            rows = range(start, start := start + len(one.records))
            fills = [self._typed(fill) for fill in patch.fills if fill.row in rows]
            one.records = whole.patched_rows(rows, fills)
            one.outcomes = [
                o._replace(row=o.row - rows.start) for o in outcomes if o.row - 1 in rows
            ]

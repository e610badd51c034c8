"""Carry a reviewer's decisions to the rows that were reviewed, and to those with the same clue."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from prpmi.io.added import WidenedTable
from prpmi.io.table import Chunk, Fill, Table
from prpmi.pipeline.decisions import Decisions, row_digest
from prpmi.pipeline.summary import CellOutcome
from prpmi.profile.clues import clue_keys, plain
from prpmi.profile.dittos import DITTOS
from prpmi.profile.schema import Schema
from prpmi.shared.arrays import Ints
from prpmi.shared.errors import PrpmiError, spellings
from prpmi.types import Basis
from prpmi.values.column import Column

ANY_VALUE = ""
"""What is rejected where a gap is to stay open."""
Rejected = dict[tuple[int, str], set[str]]
"""The rejected values of each cell, by its row and column."""


@dataclass(frozen=True)
class Scope:
    """What picks a ruling's rows: all these columns' cells, or the clue in one."""

    columns: tuple[str, ...]
    is_clue: bool = False
    without_digits: bool = False


@dataclass(frozen=True)
class Ruling:
    """A decision on one column, for a row or for all rows with a clue."""

    column: str
    scope: Scope
    key: str
    """The row's id, or the clue as it was written."""
    decision: str
    value: str
    file: str


def read_rulings(
    files: Sequence[Decisions], schema: Schema, table: Table | None, held: Sequence[Ruling] = ()
) -> tuple[Ruling, ...]:
    """The rulings that a model has `held`, and then those of `files`. The last one counts."""
    rulings = list(held)
    for file in files:
        names = spellings({one.column for one in file.decisions}, schema.columns)
        if file.decisions and not names:
            raise PrpmiError(
                f"{file.name} decides on {file.decisions[0].column!r}, and this run reads no such "
                "column. If the reviewed run had --add, give it again."
            )
        if file.version == 1:
            if table is None or any(one.file == file.name for one in held):
                continue
            file = file.with_ids(WidenedTable(table, schema.columns))
        file.check_values(schema)
        whole = Scope(tuple(file.table.columns))
        for one in (one for one in file.decisions if one.column in names):
            ruling = Ruling(names[one.column], whole, one.id, one.decision, one.value, file.name)
            rulings.append(ruling)
            if clue := one.clue:
                scope = Scope((clue.column,), True, clue.without_digits)
                rulings.append(replace(ruling, scope=scope, key=clue.text))
    return tuple(dict.fromkeys(rulings[::-1]))[::-1]


@dataclass
class _Verdict:
    """What all the rulings on one row or clue come to."""

    given: Ruling | None = None
    rejected: set[str] = field(default_factory=set)

    def add(self, ruling: Ruling) -> None:
        if ruling.decision != "rejected":
            self.given = ruling
            self.rejected -= {plain(ruling.value), ANY_VALUE}
            return
        self.rejected.add(plain(ruling.value))
        if self.given and is_rejected(self.given.value, self.rejected):
            self.given = None


class Corrections:
    """Settles the chunks of one table in turn. It counts equal rows, so it serves one pass."""

    def __init__(self, rulings: Iterable[Ruling], schema: Schema, names: Collection[str]) -> None:
        """Only the columns in `names` are settled."""
        self._schema, self._seen = schema, Counter[tuple[str, Scope, str]]()
        self._verdicts: dict[tuple[str, Scope], dict[str, _Verdict]] = {}
        for ruling in (one for one in rulings if one.column in names):
            verdicts = self._verdicts.setdefault((ruling.column, ruling.scope), {})
            key = plain(ruling.key) if ruling.scope.is_clue else ruling.key
            verdicts.setdefault(key, _Verdict()).add(ruling)

    def settle(self, written: Chunk, chunk: Chunk) -> tuple[Chunk, list[CellOutcome], Rejected]:
        """Write into `chunk` what was given for the gaps of its rows as they are `written`."""
        found: dict[tuple[int, str], _Verdict] = defaultdict(_Verdict)
        # A row's own rulings come last, so that they overrule those on its clue.
        for name, scope in sorted(self._verdicts, key=lambda pair: not pair[1].is_clue):
            gaps = _gaps(written, self._schema.columns[name])
            for cell, verdict in self._matches(name, scope, written, gaps):
                total = found[chunk.start + cell + 1, name]
                total.rejected |= verdict.rejected
                if verdict.given:
                    total.add(verdict.given)
                elif total.given and is_rejected(total.given.value, verdict.rejected):
                    total.given = None
        outcomes = [self._outcome(row, one.given) for (row, _), one in found.items() if one.given]
        cells = {name: chunk.cells[name].copy() for name in {one.column for one in outcomes}}
        for one in outcomes:
            cells[one.column][one.row - 1 - chunk.start] = one.value
        rejected = {place: one.rejected for place, one in found.items() if not one.given}
        return replace(chunk, cells=chunk.cells | cells), outcomes, rejected

    def by_clue(self, chunk: Chunk) -> Iterator[tuple[str, int, _Verdict]]:
        """The column and position of each cell, known or not, whose row shows a decided clue."""
        for name, scope in (pair for pair in self._verdicts if pair[1].is_clue):
            for cell, verdict in self._matches(name, scope, chunk, np.arange(len(chunk))):
                yield name, cell, verdict

    def _matches(
        self, name: str, scope: Scope, chunk: Chunk, cells: Ints
    ) -> Iterator[tuple[int, _Verdict]]:
        """Those of `cells` that a ruling covers. None does if the table lacks its columns."""
        verdicts, read = self._verdicts[name, scope], spellings(scope.columns, chunk.cells)
        if len(read) < len(scope.columns):
            return
        columns = [chunk.cells[own][cells] for own in read.values()]
        keys: Iterable[str] = (
            clue_keys(columns[0], scope.without_digits)
            if scope.is_clue
            else self._ids(name, scope, zip(*columns, strict=True))
        )
        for cell, key in zip(cells.tolist(), keys, strict=True):
            if key and key in verdicts:
                yield cell, verdicts[key]

    def _ids(self, name: str, scope: Scope, rows: Iterable[Sequence[str]]) -> Iterator[str]:
        """As `row_ids`, but only the rows that were decided are counted, which bounds memory."""
        decided = {key.partition("-")[0] for key in self._verdicts[name, scope]}
        for digest in map(row_digest, rows):
            if digest in decided:
                self._seen[name, scope, digest] += 1
            yield f"{digest}-{self._seen[name, scope, digest]}"

    def _outcome(self, row: int, ruling: Ruling) -> CellOutcome:
        clue = f"rows with {ruling.scope.columns[0]} {ruling.key}"
        verb = "accepted" if ruling.decision == "accepted" else "gave"
        evidence = f"a reviewer {verb} it for {clue if ruling.scope.is_clue else 'this row'}"
        bound = ruling.value if self._schema.columns[ruling.column].form else ""
        told = ruling.decision, ruling.file, evidence, (), "", bound, bound, Basis.CORRECTED
        return CellOutcome(row, ruling.column, ruling.value, 1.0, *told)


def _gaps(chunk: Chunk, column: Column) -> Ints:
    texts = column.gap_texts | DITTOS.difference(column.literals)
    gaps = np.array([text.strip() in texts for text in chunk.cells[column.name]], dtype=bool)
    return np.flatnonzero(gaps & ~chunk.locked.get(column.name, np.False_))


def is_rejected(value: str, rejected: Collection[str]) -> bool:
    return ANY_VALUE in rejected or plain(value) in rejected


def without_rejected(
    outcome: CellOutcome, rejected: Mapping[tuple[int, str], set[str]], every_gap: bool
) -> CellOutcome:
    """A gap whose fill was rejected stays open or, for `every_gap`, takes the next value."""
    if not (values := rejected.get((outcome.row, outcome.column))):
        return outcome
    others = tuple(pair for pair in outcome.alternatives if not is_rejected(pair[0], values))
    if not is_rejected(outcome.value, values):
        return outcome._replace(alternatives=others)
    place = outcome.row, outcome.column
    if ANY_VALUE in values:
        return CellOutcome(*place, reason="A reviewer left it open (--decisions).")
    if every_gap and others:
        evidence = f"it is the best value after {outcome.value}, which a reviewer rejected"
        next_best = CellOutcome(*place, *others[0], outcome.method, "", evidence, others[1:])
        return next_best._replace(basis=Basis.PREDICTED)
    reason = "A reviewer rejected the likeliest value (--decisions)."
    return CellOutcome(*place, alternatives=others, reason=reason)


class TaughtTable:
    """A table as a fit learns from it after a review.

    The given values are known cells, and known cells that hold a value which was rejected for
    their clue are not. A decision on many rows is one example, in one of them: copies in other
    folds would make every new clue look easy.
    """

    def __init__(self, table: Table, schema: Schema, rulings: Sequence[Ruling]) -> None:
        self.columns, self.hints, self.notes = table.columns, table.hints, table.notes
        self._table, self._schema, self._rulings = table, schema, rulings

    def chunks(self) -> Iterator[Chunk]:
        for chunk, shared in self._settled():
            cells, locked = dict(chunk.cells), dict(chunk.locked)
            hidden = defaultdict(list)
            for name, cell, ruling in shared:
                if not ruling or self._examples[ruling] != self._digest(chunk, cell):
                    hidden[name].append(cell)
            for name, some in hidden.items():
                mask = np.isin(np.arange(len(chunk)), some)
                cells[name] = np.where(mask, "", cells[name])
                locked[name] = mask | locked.get(name, np.False_)
            yield replace(chunk, cells=cells, locked=locked)

    def accepts(self, fill: Fill) -> bool:
        return self._table.accepts(fill)

    def _settled(self) -> Iterator[tuple[Chunk, list[tuple[str, int, Ruling | None]]]]:
        """Each chunk with the given values, and its cells that a clue's ruling gave or refuted."""
        corrections = Corrections(self._rulings, self._schema, self._schema.columns)
        for written in self._table.chunks():
            chunk = corrections.settle(written, written)[0]
            shared: list[tuple[str, int, Ruling | None]] = []
            for name, cell, verdict in corrections.by_clue(written):
                text, given = chunk.cells[name][cell], verdict.given
                if given and text == given.value != written.cells[name][cell]:
                    shared.append((name, cell, given))
                elif plain(text) in verdict.rejected - {ANY_VALUE}:
                    shared.append((name, cell, None))
            yield chunk, shared

    @cached_property
    def _examples(self) -> dict[Ruling, str]:
        """The row that stands for each ruling: that with the least digest, in any order of rows."""
        examples: dict[Ruling, str] = {}
        for chunk, shared in self._settled():
            for _, cell, ruling in shared:
                if ruling:
                    digest = self._digest(chunk, cell)
                    examples[ruling] = min(digest, examples.get(ruling, digest))
        return examples

    def _digest(self, chunk: Chunk, cell: int) -> str:
        return row_digest(chunk.cells[name][cell] for name in self._schema.columns)

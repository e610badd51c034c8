"""Read what a reviewer decided, and match it to the table that they reviewed."""

import hashlib
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Final, Literal, Self

from pydantic import BaseModel, PositiveInt, ValidationError, model_validator

from prpmi.io.table import Table
from prpmi.pipeline.summary import CellOutcome
from prpmi.profile.clues import plain
from prpmi.profile.schema import Cells, Schema
from prpmi.shared.errors import PrpmiError, spellings
from prpmi.shared.options import first_fault

FORMAT: Final = "prpmi-decisions"
VERSION: Final = 2
LONGEST_CELL = 400
MAX_BYTES = 256 * 2**20


class Fingerprint:
    """A digest of some columns' cell text, however the rows are cut into chunks."""

    def __init__(self, columns: Iterable[str]) -> None:
        self.rows = 0
        self._columns = {name: hashlib.sha256() for name in columns}

    def add(self, cells: Cells) -> None:
        for name, digest in self._columns.items():
            digest.update("\0".join([*cells[name], ""]).encode(errors="surrogatepass"))
        self.rows += len(next(iter(cells.values()), ()))

    def digest(self) -> str:
        return hashlib.sha256(b"".join(d.digest() for d in self._columns.values())).hexdigest()


def row_digest(cells: Iterable[str]) -> str:
    """What a row is known by, wherever it moves and however its numbers and gaps are spelt."""
    text = "\0".join(plain(cell[:LONGEST_CELL]) for cell in cells)
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:20]


def row_ids(rows: Iterable[Sequence[str]]) -> Iterator[str]:
    """Each row's digest, and its number among the rows that equal it."""
    seen = Counter[str]()
    for digest in map(row_digest, rows):
        seen[digest] += 1
        yield f"{digest}-{seen[digest]}"


class SharedClue(BaseModel):
    """What the rows show that a decision is meant for."""

    column: str
    text: str
    without_digits: bool = False


class Decision(BaseModel):
    row: PositiveInt
    """The position among data rows, from 1."""
    column: str
    decision: Literal["accepted", "corrected", "rejected"]
    value: str = ""
    """The value to write, or the rejected one. To reject none keeps the gap open."""
    was: str = ""
    """The gap's own text, such as N/A. It keeps an edited decision off a known cell."""
    id: str = ""
    """See `row_ids`. Format 1 has neither this nor a clue."""
    clue: SharedClue | None = None

    @model_validator(mode="after")
    def _has_a_value(self) -> Self:
        if self.decision != "rejected" and not self.value.strip():
            raise ValueError(f"a cell that is {self.decision} needs a value")
        return self


class ReviewedTable(BaseModel):
    """The table that a report was made from."""

    name: str
    columns: list[str]
    digest: str


class Decisions(BaseModel):
    """A decisions file."""

    format: Literal["prpmi-decisions"]
    version: Literal[1, 2]
    table: ReviewedTable
    decisions: list[Decision]
    name: str = ""
    """The file's name, as it was read."""

    @model_validator(mode="after")
    def _names_each_cell_once(self) -> Self:
        columns, seen = set(self.table.columns), set()
        for decision in self.decisions:
            if decision.column not in columns:
                raise ValueError(f"the report had no column {decision.column!r}")
            if (decision.row, decision.column) in seen:
                raise ValueError(f"row {decision.row} of {decision.column!r} is decided twice")
            if self.version > 1 and not decision.id:
                raise ValueError(f"row {decision.row} has no id")
            seen.add((decision.row, decision.column))
        return self

    def check_values(self, schema: Schema) -> None:
        """Refuse a word that was typed for a number or a date."""
        names = spellings(self.table.columns, schema.columns)
        for one in (one for one in self.decisions if one.column in names):
            kind = schema.columns[names[one.column]].kind
            if one.decision == "corrected" and kind.numeric and not re.search(r"\d", one.value):
                raise PrpmiError(
                    f"Row {one.row} of {one.column!r} cannot hold {one.value[:40]!r}: the column "
                    f"holds {kind}s. Correct or reject it in the report, and download the "
                    "decisions again. Nothing was written."
                )

    def with_ids(self, table: Table) -> Self:
        """Decisions of format 1 with the ids of their rows, if `table` is the reviewed one."""
        self.outcomes(chunk.cells for chunk in table.chunks())
        names, decided = self.table.columns, {one.row for one in self.decisions}
        rows = (
            row for c in table.chunks() for row in zip(*(c.cells[n] for n in names), strict=True)
        )
        ids = {row: one for row, one in enumerate(row_ids(rows), 1) if row in decided}
        decisions = [one.model_copy(update={"id": ids[one.row]}) for one in self.decisions]
        return self.model_copy(update={"decisions": decisions})

    def match(self, chunks: Iterable[Cells]) -> bool:
        """Whether `chunks` are the reviewed table."""
        try:
            self.outcomes(chunks)
        except PrpmiError:
            return False
        return True

    def outcomes(self, chunks: Iterable[Cells]) -> list[CellOutcome]:
        """The accepted and corrected cells in row order, if `chunks` are the reviewed table."""
        decisions = sorted(self.decisions, key=lambda decision: decision.row)
        fingerprint = Fingerprint(self.table.columns)
        found: list[str] = []
        for cells in chunks:
            if absent := [name for name in self.table.columns if name not in cells]:
                raise self._another_table(f"it has no column {absent[0]!r}")
            first = fingerprint.rows + 1
            fingerprint.add(cells)
            end = bisect_right(decisions, fingerprint.rows, key=lambda decision: decision.row)
            found += [cells[d.column][d.row - first] for d in decisions[len(found) : end]]
        if fingerprint.digest() != self.table.digest:
            raise self._another_table("its cells differ")
        if len(found) < len(decisions):
            raise PrpmiError(
                f"A decision names row {decisions[-1].row}, but the table has {fingerprint.rows}."
            )
        for decision, text in zip(decisions, found, strict=True):
            if shortened(text) != decision.was:
                raise PrpmiError(
                    f"Row {decision.row} of {decision.column!r} holds {text[:40]!r}, not the gap "
                    "that was reviewed. Download the decisions from the report again."
                )
        return [
            CellOutcome(d.row, d.column, d.value, method=d.decision, source="review")
            for d in decisions
            if d.decision != "rejected"
        ]

    def _another_table(self, difference: str) -> PrpmiError:
        carrying = (
            "`run --decisions` carries them to other tables."
            if self.version > 1
            else "To carry them to other tables, load them into a new report of that one, and "
            "download them again."
        )
        return PrpmiError(
            f"These decisions were made for {self.table.name!r}, and this is another table: "
            f"{difference}. Apply them to the table that `run` read, unchanged and not yet "
            f"filled, with the same file settings. {carrying}"
        )


def read_decisions(path: Path) -> Decisions:
    """Read a file that was downloaded from a report."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise PrpmiError(f"Cannot read {path}: {error.strerror or error}.") from error
    if len(content) > MAX_BYTES:
        raise PrpmiError(f"{path} is over the limit of {MAX_BYTES >> 20} MiB for decisions.")
    try:
        return Decisions.model_validate_json(content).model_copy(update={"name": path.name})
    except ValidationError as error:
        place, fault = first_fault(error)
        cause = "it is not JSON" if "Invalid JSON" in fault else f"{place}: {fault}".lstrip(": ")
        raise PrpmiError(
            f"{path} is not a valid decisions file ({cause}). "
            'Get one with "Download decisions" in the page that `run --report` writes.'
        ) from None


def shortened(text: str) -> str:
    """`text`, cut to a length that suits a page."""
    return text if len(text) <= LONGEST_CELL else text[:LONGEST_CELL] + "…"

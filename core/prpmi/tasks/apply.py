"""Write settled values into a table: a reviewer's decisions, or the repairs of `check`."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from operator import itemgetter
from pathlib import Path
from typing import TypeVar

from prpmi.io.added import WidenedTable
from prpmi.io.opening import read_table
from prpmi.io.streams import name_of, rereadable
from prpmi.io.table import Chunk, Patch, Table, TableFile
from prpmi.pipeline.decisions import Decisions
from prpmi.pipeline.run import make_patch
from prpmi.pipeline.summary import CellOutcome
from prpmi.profile.sample import read_schema
from prpmi.profile.schema import Schema
from prpmi.settings import FileSettings, Settings, with_names
from prpmi.shared.errors import PrpmiError
from prpmi.tasks.reading import HeldTable

Cell = TypeVar("Cell", bound=tuple[object, ...])


@contextmanager
def open_reviewed(path: Path, settings: FileSettings, decisions: Decisions) -> Iterator[TableFile]:
    """Open a table as it was read for the report, which may have counted its asides as rows."""
    with rereadable(path) as file:
        table = read_table(file, name_of(path), settings)
        if not decisions.match(
            c.cells for c in WidenedTable(table, decisions.table.columns).chunks()
        ):
            table = read_table(file, name_of(path), settings.changed(asides=False))
        yield table


def decided_patches(table: Table, decisions: Decisions, settings: Settings) -> list[Patch]:
    """A patch for each chunk, with what the reviewer accepted or corrected."""
    table = HeldTable(table)
    widened = WidenedTable(table, decisions.table.columns)  # the run may have added some
    if widened.columns != table.columns and decisions.match(c.cells for c in widened.chunks()):
        table = widened
    outcomes = decisions.outcomes(chunk.cells for chunk in table.chunks())
    unread = tuple(name for name in table.columns if name not in decisions.table.columns)
    schema, *_ = read_schema(table, with_names(settings, table.columns).changed(ignore=unread))
    decisions.check_values(schema)
    patches = []
    for patch, refused in patch_chunks(table, outcomes, schema):
        if refused:
            first = refused[0]
            raise PrpmiError(
                f"Row {first.row} of {first.column!r} cannot hold {first.value[:40]!r}: the "
                "column's type or the file's encoding rules it out. Correct or reject it in the "
                "report, and download the decisions again. Nothing was written."
            )
        patches.append(patch)
    return patches


def patch_chunks(
    table: Table, outcomes: Sequence[CellOutcome], schema: Schema
) -> Iterator[tuple[Patch, list[CellOutcome]]]:
    """For `outcomes` in row order: each chunk's patch, and those that the table cannot hold."""
    for chunk in table.chunks():
        inside = within(outcomes, chunk)
        settled, patch = make_patch(table, chunk, inside, schema)
        yield patch, [asked for asked, got in zip(inside, settled, strict=True) if not got.value]


def within(cells: Sequence[Cell], chunk: Chunk) -> Sequence[Cell]:
    """Those of `cells` that lie in `chunk`. Each opens with its row, from 1, and they ascend."""
    ends = (chunk.start + 1, chunk.start + len(chunk) + 1)
    first, last = (bisect_left(cells, row, key=itemgetter(0)) for row in ends)
    return cells[first:last]

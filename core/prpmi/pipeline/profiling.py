"""Study a table before anything is learned or sent: its columns, and which gaps to fill."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from prpmi.files.records import Chunk, Table
from prpmi.gaps.codes import describe_codes, find_codes
from prpmi.gaps.guards import Guards, learn_guards
from prpmi.gaps.timeline import Timeline, find_timeline
from prpmi.pipeline.sample import Gaps, parse, sample_rows, shuffled
from prpmi.profile.rows import Rows
from prpmi.profile.schema import Schema, infer_schema
from prpmi.propose.records import FOLDS
from prpmi.settings import Settings
from prpmi.shared.arrays import Ints
from prpmi.shared.errors import PrpmiError


@dataclass(frozen=True)
class Profile:
    """The training rows in a seeded order, and what they show."""

    header: tuple[str, ...]
    schema: Schema
    rows: Rows
    gaps: Gaps
    folds: Ints
    timeline: Timeline | None
    guards: Guards
    notes: tuple[str, ...]
    count: int
    """The number of rows in the whole table."""

    @property
    def sampled(self) -> bool:
        """Whether the table has more rows than these."""
        return self.count > len(self.rows)


def profile_table(table: Table, settings: Settings) -> Profile:
    """Sample and parse the table, and learn which of its gaps look meant."""
    read = [name for name in table.columns if name not in settings.ignore]
    if not read:
        raise PrpmiError("The table has no column to read.")
    chunk, count = sample_rows(table, read, settings.max_training_rows, settings.seed)
    schema, notes = _infer(chunk, table, settings)
    rows, gaps = shuffled(*parse(schema, chunk), settings.seed)
    if timeline := find_timeline(rows, schema.columns, settings):
        notes.append(timeline.describe())
    if count > len(rows):
        notes.append(f"Learned from a sample of {len(rows):,} rows (--set max_training_rows=N).")
    guards = learn_guards(rows, gaps, schema.columns, settings, timeline)
    folds = np.arange(len(rows)) % FOLDS
    header = tuple(table.columns)
    return Profile(header, schema, rows, gaps, folds, timeline, guards, tuple(notes), count)


def fillable(columns: Iterable[str], settings: Settings) -> list[str]:
    """Those of `columns` that the user lets us fill."""
    chosen = (name for name in columns if not settings.fill or name in settings.fill)
    return [name for name in chosen if name not in settings.leave]


def _infer(chunk: Chunk, table: Table, settings: Settings) -> tuple[Schema, list[str]]:
    schema = infer_schema(chunk.cells, settings, table.hints)
    rows, _ = schema.parse(chunk.cells)
    codes = find_codes(rows, schema.columns)
    notes = [*schema.findings(), *describe_codes(codes, rows)]
    columns = dict(schema.columns)
    for name, found in codes.items():
        column = columns[name]
        valid = rows.numbers[name][rows.known(name) & ~np.isin(rows.numbers[name], found)]
        if column.form and len(valid):
            limits = (float(valid.min()), float(valid.max()))
            columns[name] = replace(column, codes=found, form=replace(column.form, limits=limits))
    return replace(schema, columns=columns), notes

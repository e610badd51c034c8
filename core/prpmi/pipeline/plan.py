"""Settle what a fit will learn and ask. `--dry-run` stops here."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from prpmi.files.records import Table
from prpmi.gaps.guards import Guards
from prpmi.gaps.holdout import HeldBack, Holdout
from prpmi.pipeline.profiling import Profile, fillable, profile_table
from prpmi.pipeline.sample import Gaps, join_chunks, parse, parse_table
from prpmi.pipeline.session import Session
from prpmi.plugins.protocols import KnownCells
from prpmi.profile.rows import Rows
from prpmi.profile.schema import Schema
from prpmi.propose.records import Whole
from prpmi.retrieve.calls import blaming
from prpmi.retrieve.chat import disclose_chat
from prpmi.retrieve.gather import Gatherer
from prpmi.retrieve.queries import QueryPlan, plan_queries
from prpmi.settings import Settings
from prpmi.shared.arrays import Bools

_MOST_DISCLOSED_ROWS = 200_000
MOST_SERIES_CELLS = 10_000_000
"""Up to this size, a table with a timeline is held in memory for its neighbours."""


@dataclass(frozen=True)
class Plan:
    """A profiled table with its retrievers ready. Nothing has left the machine yet."""

    session: Session
    profile: Profile
    wanted: dict[str, Bools]
    """Each column to learn, with the gaps that no guard keeps open."""
    held: dict[str, HeldBack]
    """The known cells of those columns that have any."""
    gappy: tuple[str, ...]
    """The columns that have gaps."""
    queries: QueryPlan | None
    gatherer: Gatherer | None
    notes: tuple[str, ...]
    whole: Whole | None
    """All rows, where the profile holds only a sample of a series."""

    def disclosure(self, table: Table | None) -> list[str]:
        """What fitting, and then filling `table`, would send off this machine."""
        known = {name: held.rows for name, held in self.held.items()}
        profile, settings = self.profile, self.session.settings
        lines = []
        if self.gatherer and self.session.remote:
            asked = (
                asked_rows(table, profile.schema, profile.guards, self.wanted, settings)
                if table
                else {}
            )
            lines = self.gatherer.disclose(known, asked)
        return [*lines, *disclose_chat(settings)]


def make_plan(
    table: Table, session: Session, *, every_column: bool, origin: Path | None = None
) -> Plan:
    """Plan to learn the columns with gaps to fill or, for later tables, `every_column`."""
    session = session.naming(table.columns)
    settings = session.settings
    profile = profile_table(table, settings)
    rows, gaps, guards = profile.rows, profile.gaps, profile.guards
    wanted, unseen = {}, _gappy_beyond_sample(table, profile)
    for name in fillable(profile.schema.columns, settings):
        if not rows.known(name).any() and name not in settings.fill:
            continue
        unguarded = _unguarded(name, rows, gaps, guards, settings)
        may_be_stated = session.retrievers and gaps[name].any() and guards.yields_to_evidence(name)
        if every_column or unguarded.any() or may_be_stated or name in unseen:
            wanted[name] = unguarded
    holdout = Holdout(rows, gaps, profile.folds, profile.timeline, settings.seed)
    held = {
        name: holdout.hold_back(name, wanted[name]) for name in wanted if rows.known(name).any()
    }
    gappy = tuple(name for name, mask in gaps.items() if mask.any() or name in unseen)
    whole, notes = _whole_series(table, profile, wanted, settings)
    if not session.retrievers:
        return Plan(session, profile, wanted, held, gappy, None, None, notes, whole)
    notes = (*notes, *_fit_retrievers(session, profile, list(wanted), origin))
    queries = plan_queries(rows, profile.schema.columns, settings)
    gatherer = Gatherer(session.retrievers, queries, settings)
    return Plan(session, profile, wanted, held, gappy, queries, gatherer, notes, whole)


def asked_rows(
    table: Table, schema: Schema, guards: Guards, columns: Collection[str], settings: Settings
) -> dict[str, Rows]:
    """The rows whose gaps the retrievers will be asked about, by column."""
    parts, count = [], 0
    for chunk in table.chunks() if columns else ():
        gaps = parse(schema, chunk)[1]
        parts.append((chunk, np.any([gaps[name] for name in columns], axis=0)))
        count += parts[-1][1].sum()
        if count > _MOST_DISCLOSED_ROWS:
            break
    if not parts:
        return {}
    rows, gaps = parse(schema, join_chunks(parts))
    asked = {}
    for name in columns:
        may_be_stated = guards.yields_to_evidence(name)
        cells = gaps[name] if may_be_stated else _unguarded(name, rows, gaps, guards, settings)
        asked[name] = rows.take(np.flatnonzero(cells))
    return asked


def _unguarded(name: str, rows: Rows, gaps: Gaps, guards: Guards, settings: Settings) -> Bools:
    return gaps[name] & (guards.reasons(name, rows, gaps, settings) == "")


def _whole_series(
    table: Table, profile: Profile, columns: Collection[str], settings: Settings
) -> tuple[Whole | None, tuple[str, ...]]:
    """The rows that a sample of a series needs as neighbours, and the notes so far."""
    if not (profile.timeline and profile.sampled and columns):
        return None, profile.notes
    if profile.count * len(profile.schema.columns) > MOST_SERIES_CELLS:
        return None, (
            *profile.notes,
            f"The table has over {MOST_SERIES_CELLS:,} cells, so neighbours in time come from "
            "the sample alone. For closer fills, run it in parts or --ignore some columns.",
        )
    rows, gaps = parse_table(profile.schema, table, settings.seed)
    wanted = {name: _unguarded(name, rows, gaps, profile.guards, settings) for name in columns}
    return Whole(rows, wanted), profile.notes


def _gappy_beyond_sample(table: Table, profile: Profile) -> set[str]:
    """The columns whose only gaps lie outside the training sample."""
    if not profile.sampled:
        return set()
    whole = {name: c for name, c in profile.schema.columns.items() if not profile.gaps[name].any()}
    return {
        name
        for chunk in (table.chunks() if whole else ())
        for name, column in whole.items()
        if not column.gap_texts.isdisjoint(map(str.strip, set(chunk.cells[name])))
    }


def _fit_retrievers(
    session: Session, profile: Profile, targets: Sequence[str], origin: Path | None
) -> list[str]:
    settings = session.settings
    known = KnownCells(
        text=profile.rows.text,
        kinds={name: column.kind for name, column in profile.schema.columns.items()},
        targets=targets,
        folds=profile.folds,
        origin=origin,
        device=settings.device,
        language_models=settings.preset != "fast",
        seed=settings.seed,
        masked=session.masked,
    )
    findings: list[str] = []
    for name, retriever in session.retrievers.items():
        with blaming(name):
            retriever.fit(known)
            findings += retriever.findings()
    return findings

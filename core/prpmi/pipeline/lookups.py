"""Lookups that the user dictates: a column is taken from another table, or else left open."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from operator import contains
from os import PathLike, fspath
from typing import Any

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import OSA

from prpmi.io.opening import read_named_table
from prpmi.io.table import Chunk, joined
from prpmi.pipeline.summary import LOOKUP, CellOutcome
from prpmi.profile.schema import Schema, infer_schema
from prpmi.settings import LookupSettings, Settings
from prpmi.shared.errors import match_name
from prpmi.types import Basis
from prpmi.values.column import Column
from prpmi.values.dates import DateNotation
from prpmi.values.text import match_key

NOT_FOUND = "Lookup in {}: key not found."
NO_VALUE = "Lookup in {}: the key is there, but has no value."
AMBIGUOUS = "Lookup in {}: the key has several different values."
TYPO_LENGTHS = (5, 12)
"""The lengths from which a fuzzy key may hold one typo, and two."""

_EXACT = 1e15
_WHOLE = re.compile(r"(?<=\d)\.0+$")
_DIGITS = re.compile(r"\d+")


class Lookup:
    """One lookup, with its table in memory."""

    def __init__(self, asked: LookupSettings) -> None:
        self._asked = asked
        self.name, cells = _read(asked.table)
        what = f"column in {self.name} called"
        self._taken = match_name(asked.take or asked.column, cells, what)
        self._values = cells[self._taken]
        self._source = infer_schema({self._taken: self._values}, Settings()).columns[self._taken]
        self._keys = [cells[match_name(key.theirs, cells, what)] for key in asked.keys]
        self._rows: dict[tuple[str, ...], dict[str, list[int]]] = defaultdict(dict)
        """By the exact keys, and then by the words of the fuzzy ones."""
        for row, texts in enumerate(zip(*self._keys, strict=True)):
            exact, words = self._split(texts)
            self._rows[exact].setdefault(words, []).append(row)

    def column(self, schema: Schema) -> Column:
        return schema.columns[match_name(self._asked.column, schema.columns)]

    def outcomes(self, chunk: Chunk, cells: Sequence[int], schema: Schema) -> Iterator[CellOutcome]:
        """What becomes of the gaps at `cells`."""
        column, found = self.column(schema), dict[tuple[str, ...], CellOutcome]()
        no_key = CellOutcome(0, column.name, reason=NOT_FOUND.format(self.name))
        names = [match_name(key.ours, chunk.cells) for key in self._asked.keys]
        keys = [chunk.cells[name] for name in names]
        gaps = [schema.columns[n].gap_texts if n in schema.columns else {""} for n in names]
        for cell in cells:
            if (texts := tuple(key[cell].strip() for key in keys)) not in found:
                is_whole = not any(map(contains, gaps, texts))
                found[texts] = self._outcome(texts, column) if is_whole else no_key
            yield found[texts]._replace(row=chunk.start + cell + 1)

    def _outcome(self, texts: tuple[str, ...], column: Column) -> CellOutcome:
        exact, words = self._split(texts)
        among = self._rows.get(exact, {})
        rows = among.get(words) or [row for key in _similar(words, among) for row in among[key]]
        values = {_spelt(self._values[row], self._source, column): row for row in reversed(rows)}
        values.pop("", None)
        if len(values) != 1:
            reason = AMBIGUOUS if values else NO_VALUE if rows else NOT_FOUND
            return CellOutcome(0, column.name, reason=reason.format(self.name))
        [(value, row)] = values.items()
        source = f"{self.name}, row {row + 1}, column {self._taken}"
        pairs = zip(self._asked.keys, self._keys, strict=True)
        evidence = ", ".join(f"{key.theirs} = {cells[row]}" for key, cells in pairs)
        bound = value if column.form else ""
        told = LOOKUP, source, evidence, (), "", bound, bound, Basis.QUOTED
        return CellOutcome(0, column.name, value, 1.0 if words in among else None, *told)

    def _split(self, texts: Sequence[str]) -> tuple[tuple[str, ...], str]:
        pairs = list(zip(self._asked.keys, texts, strict=True))
        exact = tuple(_WHOLE.sub("", text.strip()) for key, text in pairs if not key.fuzzy)
        return exact, " ".join(match_key(text) for key, text in pairs if key.fuzzy)


def look_up(
    lookups: Sequence[Lookup], chunk: Chunk, schema: Schema
) -> tuple[Chunk, list[CellOutcome]]:
    """Fill in what the lookups find, each in turn, and lock the other gaps of their columns."""
    outcomes: dict[tuple[int, str], CellOutcome] = {}
    locked = dict(chunk.locked)
    for lookup in lookups:
        name = lookup.column(schema).name
        texts = chunk.cells[name].copy()
        gaps = schema.columns[name].parse(texts)[2] & ~chunk.locked.get(name, np.False_)
        for outcome in lookup.outcomes(chunk, np.flatnonzero(gaps).tolist(), schema):
            outcomes[outcome.row, name] = outcome
            texts[outcome.row - 1 - chunk.start] = outcome.value
        chunk = replace(chunk, cells=chunk.cells | {name: texts})
        locked[name] = np.ones(len(chunk), dtype=bool)
    return replace(chunk, locked=locked), list(outcomes.values())


def _read(table: Any) -> tuple[str, dict[str, Any]]:
    if isinstance(table, str | PathLike):
        return read_named_table(fspath(table))
    from prpmi.io.frames import open_frame

    return "the given table", joined(open_frame(table).chunks())


def _similar(words: str, among: dict[str, list[int]]) -> list[str]:
    """The nearest keys with the same digits: with a typo, reordered, or with more words."""
    if not words:
        return []
    typos = sum(len(words) >= length for length in TYPO_LENGTHS)
    near = process.extract(words, list(among), scorer=OSA.distance, score_cutoff=typos, limit=None)
    ranked = [(edits, key) for key, edits, _ in near] or [
        (0, key) for key in among if key and _is_variant(words, key)
    ]
    ranked = [one for one in ranked if _DIGITS.findall(one[1]) == _DIGITS.findall(words)]
    return [key for edits, key in ranked if edits == ranked[0][0]]


def _is_variant(one: str, other: str) -> bool:
    if len(one) == len(other):
        return sorted(one.split()) == sorted(other.split())
    return one.startswith(f"{other} ") or other.startswith(f"{one} ")


def _spelt(text: str, source: Column, column: Column) -> str:
    """A value in the notation of its new column, but neither rounded nor given another unit."""
    if (text := text.strip()) in source.gap_texts:
        return ""
    if not (source.form and column.form):
        return text
    theirs, ours, value = source.form.notation, column.form.notation, source.form.read([text])[0]
    if isinstance(theirs, DateNotation) and isinstance(ours, DateNotation):
        value *= theirs.unit / ours.unit
    elif (
        isinstance(theirs, DateNotation)
        or isinstance(ours, DateNotation)
        or theirs.unit not in ("", ours.unit)
        or theirs.currency not in ("", ours.currency)
    ):
        return text
    spellings = (ours.write(value, decimals) for decimals in (column.form.decimals, None))
    return next((s for s in spellings if abs(value) < _EXACT and ours.read(s) == value), text)

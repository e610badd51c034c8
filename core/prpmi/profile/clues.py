"""Find each column's clue: a key that determines it, as a payee does a category."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from prpmi.profile.groups import FALSE_ALARM, Repeats, codes_of
from prpmi.profile.schema import Rows
from prpmi.shared.arrays import Ints, Texts
from prpmi.values.casing import caseless
from prpmi.values.column import Column
from prpmi.values.distinct import factorize
from prpmi.values.kinds import Kind
from prpmi.values.markers import ANYWHERE

LONGEST_CLUE = 200
_SCREENED_ROWS = 10_000
_LEAST_AGREEMENT, _NEARLY_EXACT = 0.8, 0.95
_MOST_DISAGREEMENT = 0.25
"""As a share of how often any two known cells differ."""
_FEW_PAIRS = 10
_LEAST_REPEATS = 0.3
_WITHOUT_DIGITS = re.compile(r"(?<![^\W_])[^\W\d_]+(?![^\W_])")
_PADDED = re.compile(r"(-?)0*(\d+)(?:\.0*|(\.\d*?)0*)?")


def plain(text: str) -> str:
    """A cell's text as a file and a DataFrame agree on it. Decisions files rest on this."""
    if (text := text.strip()) in ANYWHERE:
        return ""
    return "".join(number.groups("")) if (number := _PADDED.fullmatch(text)) else caseless(text)


def clue_text(text: str, without_digits: bool) -> str:
    """The clue that a cell shows, or "". "UBER *TRIP 8H3K2" is "UBER TRIP" `without_digits`."""
    if len(text) > LONGEST_CLUE or not plain(text):
        return ""
    return " ".join(_WITHOUT_DIGITS.findall(text) if without_digits else text.split())


def clue_keys(cells: Texts, without_digits: bool) -> Texts:
    """A key for each cell that is the same where the clue is."""
    distinct, positions = factorize(cells)
    keys = [plain(clue_text(text, without_digits)) for text in distinct]
    return np.array(keys, dtype=object)[positions]


@dataclass(frozen=True)
class Clue:
    """The column whose text determines another's."""

    column: str
    without_digits: bool = False
    agreement: float | None = None
    """How often known rows with one clue have one value. None if too few show it."""
    exceptions: frozenset[str] = frozenset()
    """The keys whose known rows differ."""
    is_likely: bool = True
    """False for an unmeasured clue in a table that says more about a row elsewhere."""


def find_clues(rows: Rows, columns: Mapping[str, Column], names: Iterable[str]) -> dict[str, Clue]:
    """The clue of each of the named columns that has one. The rows must be shuffled."""
    rows = rows.view(np.arange(min(len(rows), _SCREENED_ROWS)))
    keys = dict(_keys(rows, columns))
    repeats = {clue: Repeats(codes_of(texts)) for clue, texts in keys.items()}
    clues = {}
    for name in names:
        codes = codes_of(rows.text[name])
        scores = {one: repeats[one].agreement(codes) for one in keys if one.column != name}
        if clue := _measured(scores, repeats, codes) or _guessed(scores, keys, repeats, columns):
            known = pd.Series(codes, keys[replace(clue, agreement=None, is_likely=True)])
            values = known[codes >= 0].groupby(level=0).nunique()
            clues[name] = replace(clue, exceptions=frozenset(values.index[values > 1]))
    return clues


def _keys(rows: Rows, columns: Mapping[str, Column]) -> Iterator[tuple[Clue, Texts]]:
    for name, column in columns.items():
        if column.kind is not Kind.NUMBER:
            yield Clue(name), (whole := clue_keys(rows.text[name], False))
        if not column.form:
            words = clue_keys(rows.text[name], True)
            if 1 < len(set(words)) < len(set(whole)):
                yield Clue(name, without_digits=True), words


def _measured(
    scores: Mapping[Clue, tuple[float, int]], repeats: Mapping[Clue, Repeats], codes: Ints
) -> Clue | None:
    """Of the keys whose rows agree far beyond chance, the one that most rows share."""
    ranks = {}
    for clue, (share, pairs) in scores.items():
        if share >= _LEAST_AGREEMENT:
            keyed = codes[repeats[clue].rows]
            chance = np.square(np.bincount(keyed[keyed >= 0]) / np.sum(keyed >= 0)).sum()
            is_clear = 1 - share <= _MOST_DISAGREEMENT * (1 - chance)
            if is_clear and chance ** (share * pairs) < FALSE_ALARM / len(scores):
                ranks[replace(clue, agreement=share)] = share >= _NEARLY_EXACT, share * pairs
    return max(ranks, key=ranks.__getitem__, default=None)


def _guessed(
    scores: Mapping[Clue, tuple[float, int]],
    keys: Mapping[Clue, Texts],
    repeats: Mapping[Clue, Repeats],
    columns: Mapping[str, Column],
) -> Clue | None:
    """Where few known cells can tell: the most specific of the labels that repeat."""
    labels = [one for one in scores if columns[one.column].kind in (Kind.CATEGORY, Kind.TEXT)]
    repeating = [one for one in labels if len(repeats[one].rows) >= _LEAST_REPEATS * len(keys[one])]
    if not (clue := max(repeating, key=lambda one: len(set(keys[one])), default=None)):
        return None
    share, pairs = scores[clue]
    if pairs >= _FEW_PAIRS or (pairs and share < _LEAST_AGREEMENT):
        return None
    unique = {one.column for one in labels} - {one.column for one in repeating}
    return replace(clue, is_likely=not any(columns[name].mostly_unique for name in unique))

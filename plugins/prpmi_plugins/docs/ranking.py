"""Put a row's own passages first.

Search knows only the query. Here the row's cells and the column sought are known too, which tells
"Alien" from "Alien Nation", and the passage on a country's independence from that on its climate.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import starmap
from operator import itemgetter
from typing import NamedTuple

from prpmi import Request
from prpmi.values.text import as_line, heading_words, title_parts, without_note, words
from prpmi_index import Hit

# Each is added to the search score, taken as a share of the best one.
TITLE_BONUS = 0.5
TITLE_PART_BONUS = 0.4
CELLS_BONUS = 0.5
COLUMN_BONUS = 0.2
OWN_COLUMN_BONUS = 0.5
STEM_LETTERS = 6
"""The first letters of "director" also find "directed"."""


class _Phrases(NamedTuple):
    """A passage as lines of folded words."""

    whole: str
    titles: tuple[str, str]
    """With and without a closing note."""
    title_parts: tuple[str, ...]


def ranked(request: Request, hits: Sequence[Hit]) -> list[Hit]:
    """`hits` in a better order for this cell, without repeats."""
    distinct: dict[tuple[str, str], Hit] = {}
    for hit in hits:
        distinct.setdefault((hit.passage.title, hit.passage.text), hit)
    read = list(starmap(_read, distinct))
    query = _phrase(request.query)
    cells = {cell for cell in map(_phrase, request.row.values()) if cell.strip() and cell in query}
    names = cells | {query}
    stems = [f" {word[:STEM_LETTERS]}" for word in heading_words(request.column)]
    stems = [stem for stem in stems if any(stem in passage.whole for passage in read)]
    best = max((abs(hit.score) for hit in hits), default=0) or 1

    def bonus(passage: _Phrases) -> float:
        title = _title_bonus(passage, names)
        if not (held := sum(map(passage.whole.__contains__, cells))):
            return title
        asked = sum(map(passage.whole.__contains__, stems)) / max(1, len(stems))
        # Among passages titled for the row, one that names the column is the likeliest to help.
        column = (OWN_COLUMN_BONUS if title else COLUMN_BONUS) * asked
        return title + held / len(cells) * (CELLS_BONUS + column)

    pairs = zip(distinct.values(), read, strict=True)
    worths = [(hit.score / best + bonus(passage), hit) for hit, passage in pairs]
    return [hit for _, hit in sorted(worths, key=itemgetter(0), reverse=True)]


def _title_bonus(passage: _Phrases, names: set[str]) -> float:
    if not names.isdisjoint(passage.titles):
        return TITLE_BONUS
    return 0 if names.isdisjoint(passage.title_parts) else TITLE_PART_BONUS


@lru_cache(maxsize=1 << 15)
def _read(title: str, text: str) -> _Phrases:
    titles = _phrase(title), _phrase(without_note(title))
    return _Phrases(_phrase(f"{title} {text}"), titles, tuple(map(_phrase, title_parts(title))))


def _phrase(text: str) -> str:
    return as_line(words(text))

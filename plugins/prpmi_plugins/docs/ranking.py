"""Put a row's own passages first.

Search knows only the query. Here the row's cells and the column sought are known too, which tells
"Alien" from "Alien Nation", and the passage on a country's independence from that on its climate.
"""

import re
from collections.abc import Sequence
from functools import lru_cache

from prpmi import Request
from prpmi.shared.text import as_line, heading_words, words
from prpmi_index import Hit

# Each is added to the search score, taken as a share of the best one.
TITLE_BONUS = 0.5
TITLE_PART_BONUS = 0.4
CELLS_BONUS = 0.5
COLUMN_BONUS = 0.2
OWN_COLUMN_BONUS = 0.5
STEM_LETTERS = 6
"""The first letters of "director" also find "directed"."""

_QUALIFIER = re.compile(r"\s*\([^()]*\)$")
_TITLE_BREAK = re.compile(r": | [-–—|] ")


def ranked(request: Request, hits: Sequence[Hit]) -> list[Hit]:
    """`hits` in a better order for this cell, without repeats."""
    query = _phrase(request.query)
    cells = {cell for cell in map(_phrase, request.row.values()) if cell.strip() and cell in query}
    stems = [f" {word[:STEM_LETTERS]}" for word in heading_words(request.column)]
    texts = [_phrase(f"{hit.title} {hit.text}") for hit in hits]
    stems = [stem for stem in stems if any(stem in text for text in texts)]
    best = max((abs(hit.score) for hit in hits), default=0) or 1

    def worth(hit: Hit) -> float:
        text = _phrase(f"{hit.title} {hit.text}")
        title = _title_bonus(hit.title, cells | {query})
        about_row = _share_in(text, list(cells))
        # Among passages titled for the row, one that names the column is the likeliest to help.
        column = (OWN_COLUMN_BONUS if title else COLUMN_BONUS) * _share_in(text, stems)
        return hit.score / best + title + about_row * (CELLS_BONUS + column)

    distinct: dict[tuple[str, str], Hit] = {}
    for hit in hits:
        distinct.setdefault((hit.title, hit.text), hit)
    return sorted(distinct.values(), key=worth, reverse=True)


def _title_bonus(title: str, names: set[str]) -> float:
    if not names.isdisjoint(map(_phrase, (title, _QUALIFIER.sub("", title)))):
        return TITLE_BONUS
    return 0 if names.isdisjoint(map(_phrase, _TITLE_BREAK.split(title))) else TITLE_PART_BONUS


def _share_in(text: str, phrases: Sequence[str]) -> float:
    return sum(phrase in text for phrase in phrases) / max(1, len(phrases))


@lru_cache(maxsize=1 << 16)
def _phrase(text: str) -> str:
    return as_line(words(text))

"""Read what passages state outright about a row: in `name: value` lines, and in tables."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from prpmi.plugins.protocols import Field, Passage
from prpmi.values.headings import likeness
from prpmi.values.markers import AMONG_NUMBERS
from prpmi.values.text import title_parts, without_note, words

STATED = "stated"
LONGEST_VALUE = 200
_PAIR = re.compile(r"([^:=\t]{1,60}?) ?(?::\s|\s=\s|\t|\.{3,})[\s.]*?(\S.*|$)")
_NEXT_PAIR = re.compile(r"; (?=[^:;]{1,60}: )")
_MARKUP = re.compile(r"^(?:[-*+•]|#+|\d+\.)\s+|\*\*|__|`")
_SILENT = {text.casefold() for text in AMONG_NUMBERS} - {"none"}
_SILENT |= {"", "tbd", "tba", "not specified", "not stated"}
_NAMING = ("name", "model", "product", "title", "item")
"""Lines with these headings say what the next ones are about."""
_PAPERWORK = {"spec", "specs", "specification", "specifications", "sheet", "datasheet", "data"}
_PAPERWORK |= {"technical", "product", "model", "manual", "overview", "details", "for", "of", "the"}
_FEWEST_TITLES = 3


class Statement(NamedTuple):
    """A named value, with the texts that may say what it is about."""

    subjects: tuple[str, ...]
    heading: str
    value: str


def stated_fields(
    passages: Sequence[Passage],
    column: str,
    description: str,
    row: Mapping[str, str],
    naming: Sequence[str],
) -> tuple[Field, ...]:
    """The value of `column` that passages state for the `row`, whose `naming` columns identify it.

    Nothing measures it where the column has no known cell, so in doubt there is none.
    """
    cells = [row.get(name, "") for name in naming]
    names = [*cells[:1], *(cell for cell in cells[1:] if _is_model_number(cell))]
    subject, found = " ".join(naming[:1]), []
    for passage in passages:
        for one in statements(passage.text):
            if not (match := likeness(one.heading, column, description, subject)):
                continue
            idle = {*words(" ".join([*row, *row.values()])), *_PAPERWORK, *_shared_words(passages)}
            parts = one.subjects or title_parts(without_note(passage.title))
            if any(_is_about(part, name, idle) for part in parts for name in names):
                aside = 0 if one.subjects else sum(not idle.issuperset(words(p)) for p in parts)
                found.append(
                    ((match, -aside), Field(STATED, one.value, passage.source, match, True))
                )
    best = [field for rank, field in found if rank == max(rank for rank, _ in found)]
    agreed = len({field.value.casefold() for field in best}) == 1
    return (best[0],) if agreed and best[0].value.casefold() not in _SILENT else ()


@lru_cache(maxsize=1 << 12)
def statements(text: str) -> tuple[Statement, ...]:
    """All that a passage states. Without subjects, a statement is about the passage's title."""
    found, header, subjects = list[Statement](), list[str](), tuple[str, ...]()
    for raw in text.splitlines():
        line = _MARKUP.sub("", raw.strip())
        cells = [cell.strip() for cell in line.removeprefix("|").removesuffix("|").split("|")]
        if len(cells) > 1:
            if not header:
                header = cells
            elif line.strip("|-: "):
                found += _table_row([""] * (len(cells) - len(header)) + header, cells)
            pairs = [(cells[0].rstrip(":"), cells[1])] if len(header) == len(cells) == 2 else []
        else:
            matches = filter(None, map(_PAIR.fullmatch, _NEXT_PAIR.split(line)))
            header, pairs = [], [(match[1], match[2]) for match in matches]
        named = [value for heading, value in pairs if any(likeness(heading, n) for n in _NAMING)]
        subjects = tuple(named) or subjects
        found += [Statement(subjects, *pair) for pair in pairs]
    return tuple(one for one in found if len(one.value) <= LONGEST_VALUE)


def _table_row(header: Sequence[str], cells: Sequence[str]) -> Iterator[Statement]:
    """Either the row is about one thing, or each column is."""
    for heading, value in zip(header[1:], cells[1:], strict=False):
        yield Statement(tuple(cells[:2]), heading, value)
        yield Statement((heading,), cells[0], value)


def _shared_words(passages: Sequence[Passage]) -> set[str]:
    """The words in every title, which tell no product from another."""
    titles = {title_parts(one.title)[0] for one in passages}
    return (
        set.intersection(*({*words(t)} for t in titles)) if len(titles) >= _FEWEST_TITLES else set()
    )


def _is_about(subject: str, name: str, idle: Collection[str]) -> bool:
    """Whether `subject` is `name` amid `idle` words. A maker may stand before a model number."""
    theirs, ours = (words(text.replace("+", " plus ")) for text in (subject, name))
    leading = _is_model_number(name)
    return bool(ours) and any(
        "".join(theirs[start:end]) == "".join(ours)
        and all(word in idle for word in theirs[leading:start] + theirs[end:])
        for start in range(len(theirs))
        for end in range(start + 1, len(theirs) + 1)
    )


def _is_model_number(text: str) -> bool:
    return any(map(str.isdigit, text)) and any(map(str.isalpha, text))

"""Read what passages state outright about a row: in `name: value` lines, and in tables."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from prpmi.plugins.protocols import Field, Passage
from prpmi.values.headings import likeness
from prpmi.values.markers import AMONG_NUMBERS
from prpmi.values.text import title_parts, without_note, words

LONGEST = 200
"""The most characters of a value or a subject."""
_PAIR = re.compile(r"([^:=\t]{1,60}?) ?(?::(?![/\d])|\s[-–=]\s|\t|\.{3,}+)\s*(.*)")
_NEXT_PAIR = re.compile(r"(?:; |[.,] (?=[A-Z]))(?=[^:;.,]{1,60}: )")
_MARKUP = re.compile(r"^(?:[-*+•]|#+|\d+\.)\s+|\*\*|__|`|^[-=]+$")
_SILENT = {text.casefold() for text in AMONG_NUMBERS} - {"none"}
_SILENT |= {"", "tbd", "tba", "not specified", "not stated"}
_NAMING = ("name", "model", "product", "title", "item")
"""Lines with these headings say what the next ones are about."""
_PAPERWORK = {"spec", "specs", "specification", "specifications", "sheet", "datasheet", "data"}
_PAPERWORK |= {"technical", "product", "model", "manual", "overview", "details", "for", "of", "the"}
_FEWEST_SUBJECTS = 3
_NEARLY_ALL = 0.9


class Statement(NamedTuple):
    """A named value, with the texts that may say what it is about."""

    heading: str
    value: str
    subjects: tuple[str, ...]
    titled: bool = False
    """Whether it may be about the passage's title instead."""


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
    matching = [
        (passage, one, match, title_parts(without_note(passage.title)) if one.titled else [])
        for passage in passages
        for one in statements(passage.text)
        if (match := likeness(one.heading, column, description, f"{naming[:1]} {passage.title}"))
    ]
    if not matching:
        return ()
    cells = [row.get(name, "") for name in naming]
    names = [*cells[:1], *filter(_is_model_number, cells[1:])]
    idle = {*words(" ".join([*row, *row.values()])), *_PAPERWORK}
    idle |= _usual_words({" ".join([*one.subjects, *title]) for _, one, _, title in matching})
    found = []
    for passage, one, match, title in matching:
        # What its own subject states goes before what stands under a further heading of the title.
        asides = sum(not idle.issuperset(words(part)) for part in title)
        for rank, parts in ((1, one.subjects), (-asides, title)):
            if any(_is_about(part, name, idle) for part, name in product(parts, names)):
                source = f"{passage.source}, {one.heading}"
                found.append(
                    ((match, rank), Field(f"stated {column}", one.value, source, match, True))
                )
    best = [field for rank, field in found if rank == max(rank for rank, _ in found)]
    agreed = len({field.value.casefold() for field in best}) == 1
    return (best[0],) if agreed and best[0].value.casefold() not in _SILENT else ()


@lru_cache(maxsize=1 << 12)
def statements(text: str) -> tuple[Statement, ...]:
    """All that a passage states. Where a heading recurs, it covers several things in turn."""
    tabled, lines, header, labels = list[Statement](), list[Statement](), list[str](), list[str]()
    for line in (_MARKUP.sub("", raw.strip()) for raw in text.splitlines()):
        cells = [cell.strip() for cell in line.removeprefix("|").removesuffix("|").split("|")]
        if len(cells) == 1:
            header, pairs = [], _pairs(line)
            labels += [line] if line and not pairs and len(line) <= LONGEST else []
        elif line.strip("|-: "):
            tabled += (
                _table_row([""] * (len(cells) - len(header)) + header, cells) if header else ()
            )
            header = header or cells
            pairs = [(cells[0].rstrip(":"), cells[1])] if len(header) == len(cells) == 2 else []
        else:
            continue
        labels += [value for heading, value in pairs if any(likeness(heading, n) for n in _NAMING)]
        lines += [Statement(*pair, tuple(labels), titled=True) for pair in pairs]
    if len({one.heading for one in lines}) < len({(one.heading, one.subjects) for one in lines}):
        lines = [Statement(one.heading, one.value, _latest(one.subjects)) for one in lines]
    return tuple(one for one in tabled + lines if len(one.value) <= LONGEST)


def _latest(labels: tuple[str, ...]) -> tuple[str, ...]:
    """The last label, and the last model number, since a subheading may stand between."""
    return (*labels[-1:], *[label for label in labels if _is_model_number(label)][-1:])


def _pairs(line: str) -> list[tuple[str, str]]:
    parts = _NEXT_PAIR.split(line)
    parts[-1] = parts[-1].removesuffix("." * (len(parts) > 1))
    return [(match[1], match[2]) for match in map(_PAIR.fullmatch, parts) if match]


def _table_row(header: Sequence[str], cells: Sequence[str]) -> Iterator[Statement]:
    """Either the row is about one thing, or each column is."""
    for heading, value in zip(header[1:], cells[1:], strict=False):
        yield Statement(heading, value, tuple(cells[:2]))
        yield Statement(cells[0], value, (heading,))


def _usual_words(subjects: Collection[str]) -> set[str]:
    """The words that nearly all subjects share, and which so name their kind: "processor"."""
    counts = Counter(word for subject in subjects for word in set(words(subject)))
    least = max(_FEWEST_SUBJECTS, _NEARLY_ALL * len(subjects))
    return {w for w, count in counts.items() if count >= least and len(w) > 3 and w.isalpha()}


def _is_about(subject: str, name: str, idle: Collection[str]) -> bool:
    """Whether `subject` is `name` amid `idle` words. A maker may stand before a model number."""
    theirs, ours = (words(re.sub("[™®]", "", t).replace("+", " plus ")) for t in (subject, name))
    return (
        len(ours) > 0
        and len(subject) <= LONGEST
        and any(
            "".join(theirs[start:end]) == "".join(ours)
            and all(word in idle for word in theirs[end:])
            and all(word in idle for word in theirs[: max(start - _is_model_number(name), 0)])
            for start in range(len(theirs))
            for end in range(start + 1, len(theirs) + 1)
        )
    )


def _is_model_number(text: str) -> bool:
    return any(map(str.isdigit, text)) and any(map(str.isalpha, text))

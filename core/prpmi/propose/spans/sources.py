"""Find which cells, fields and passages state a column's values, and gather their texts."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from prpmi.plugins.records import Field, Passage
from prpmi.propose.records import Examples, Questions
from prpmi.propose.spans.tokens import MAX_CHARACTERS, plain_words
from prpmi.retrieve.relevance.settings import as_share
from prpmi.shared.text import as_line

SAMPLE = 300
"""The examples that are searched for their answers."""
MIN_STATED = 0.03
"""The share of answers that an origin must state, beyond what chance gives."""
MIN_HITS = 3
FEW_VALUES = 30
PASSAGES, TITLES = "passages", "titles"


class Text(NamedTuple):
    """A piece of text that may state a cell's value."""

    cell: int
    origin: str
    """Shared by texts that are worded alike, such as one column's cells."""
    text: str
    source: str
    outside: bool = False
    trust: float = 1.0
    """The chance that the text is about this row."""
    rank: int = 0
    """Its place in the cell's evidence, from 1. A title shares its passage's."""


def stating_origins(examples: Examples) -> tuple[str, ...]:
    """The origins whose texts hold their own row's answer more often than another row's."""
    questions = examples.questions
    sample = examples.asked.nonzero()[0][:SAMPLE].tolist()
    origins = {_column(name) for name in _varied_columns(questions, sample)}
    origins |= {_origin(item) for cell in sample for item in questions.evidence[cell]}
    if not origins:
        return ()
    answers = {cell: line_of(str(examples.answers[cell])) for cell in sample}
    own: dict[str, set[int]] = defaultdict(set)
    by_chance: dict[str, set[int]] = defaultdict(set)
    stranger = dict(pairwise(sample + sample[:1]))
    for text in texts_of(questions, origins, sample):
        line, answer = line_of(text.text), answers[text.cell]
        # A field that equals the answer is a look-up, which another method serves better.
        if answer in line and not (text.origin.startswith("field") and answer == line):
            own[text.origin].add(text.cell)
        if answers[stranger[text.cell]] in line:
            by_chance[text.origin].add(text.cell)
    return tuple(
        sorted(
            {
                PASSAGES if origin == TITLES else origin
                for origin in own
                if _beats_chance(len(own[origin]), len(by_chance[origin]), len(sample))
            }
        )
    )


def texts_of(
    questions: Questions, origins: Collection[str], cells: Sequence[int]
) -> Iterator[Text]:
    """The texts of `cells` that come from `origins`, cell by cell."""
    columns = [name for name in questions.rows.text if _column(name) in origins]
    for cell in cells:
        for name in columns:
            if text := questions.rows.text[name][cell]:
                yield Text(cell, _column(name), text, f"column {name}")
        wanted = (item for item in questions.evidence[cell] if _origin(item) in origins)
        for rank, item in enumerate(wanted, 1):
            if isinstance(item, Field):
                yield Text(cell, _origin(item), item.value, item.source, True, item.match, rank)
                continue
            trust = as_share(item.relevance) if item.relevance else 1.0
            if item.title:
                yield Text(cell, TITLES, item.title, item.source, True, trust, rank)
            yield Text(cell, PASSAGES, item.text, item.source, True, trust, rank)


def _beats_chance(hits: int, by_chance: int, trials: int) -> bool:
    noise = 2 * (2 * by_chance * (1 - by_chance / trials)) ** 0.5
    return hits - by_chance >= max(MIN_HITS, MIN_STATED * trials, noise)


def _varied_columns(questions: Questions, sample: Sequence[int]) -> Iterator[str]:
    """The text columns with many values. Any method can learn what each of a few values means."""
    for name, cells in questions.rows.text.items():
        known = [] if name in questions.rows.numbers else list(filter(None, cells[list(sample)]))
        if len(set(known)) > min(FEW_VALUES, len(known) / 2):
            yield name


def _column(name: str) -> str:
    return f"column {name}"


def _origin(item: Field | Passage) -> str:
    return f"field {item.name}" if isinstance(item, Field) else PASSAGES


@lru_cache(maxsize=1 << 14)
def line_of(text: str) -> str:
    """`text` in a form in which `in` finds whole words under any of their spellings."""
    return as_line(plain_words(text[:MAX_CHARACTERS]) or [text])

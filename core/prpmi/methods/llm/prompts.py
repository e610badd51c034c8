"""Choose what a language model sees of a table: which columns, which known rows, which passage."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from textwrap import shorten
from typing import NamedTuple

import numpy as np

from prpmi.plugins.protocols import Passage
from prpmi.retrieve.personal import is_personal
from prpmi.retrieve.queries import SAMPLE_ROWS
from prpmi.types import LabeledSamples, Samples, TrainingData, find_inputs
from prpmi.values.column import Vocabulary
from prpmi.values.text import as_line, heading_words, words

MOST_COLUMNS = 6
CELL_CHARACTERS = 300
PASSAGE_CHARACTERS = 240
MOST_EXAMPLES = 12
FEWEST_EXAMPLES = 4
EXAMPLE_CHARACTERS = 1_500
"""Beyond the fewest, examples are added until they hold so many characters."""
_STEM = 6
_CUED_VALUES = 2
_SENTENCE_END = re.compile(r"(?<=\w\w[.!?])\s+|\n")
_RELIED_ON = 0.08
_MANY_KNOWN = 30

Record = dict[str, str]


class Question(NamedTuple):
    """One cell, as a model is asked about it."""

    row: Record
    passage: str = ""
    values: Sequence[str] = ()
    """An example's answer, or the other methods' candidates."""


@dataclass(frozen=True)
class Prompt:
    """All that the questions about one column share."""

    model: str
    column: str
    description: str
    shown: tuple[str, ...]
    personal: tuple[str, ...]
    examples: tuple[tuple[Record, str, list[str]], ...]
    """The fields of a `Question` for the first known cells."""
    vocabulary: Vocabulary
    longest: int
    """The most characters of a value."""

    @classmethod
    def fit(cls, data: TrainingData, name: str, model: str) -> "Prompt | None":
        """None where there are only numbers to read, and enough known cells to learn them."""
        column, known = data.columns[name], data.examples.get(name)
        shown = _columns_to_show(data, name)
        if not shown or (len(known or ()) >= _MANY_KNOWN and data.rows.numbers.keys() >= {*shown}):
            return None
        personal = tuple(
            one
            for one in (*shown, name)
            if is_personal(one, data.rows.text[one][data.rows.known(one)][:SAMPLE_ROWS].tolist())
        )
        answers = known.answers if known else ()
        longest = min(2 * max(map(len, answers), default=30) + 10, CELL_CHARACTERS)
        examples = _examples(known, shown) if known else ()
        description = data.settings.added.get(name, "")
        vocabulary = Vocabulary.of(column, answers)
        return cls(model, name, description, shown, personal, examples, vocabulary, longest)

    def examples_without(self, held_out: int) -> list[Question]:
        """The examples, less the one at that place."""
        return [Question(*one) for place, one in enumerate(self.examples) if place != held_out]


def questions(
    samples: Samples, shown: Sequence[str], values: Sequence[Sequence[str]]
) -> list[Question]:
    """Each sample with the cells that are `shown`, its best passage and its `values`."""
    cells = {name: samples.rows.text[name] for name in shown}
    return [
        Question(
            {name: texts[cell][:CELL_CHARACTERS] for name, texts in cells.items() if texts[cell]},
            excerpt(samples, cell, values[cell]).text,
            [value[:CELL_CHARACTERS] for value in values[cell] if value],
        )
        for cell in range(len(samples))
    ]


def excerpt(samples: Samples, cell: int, values: Sequence[str]) -> Passage:
    """A cell's passage from the sentence on that best mentions the column and the `values`."""
    cues = [f" {word[:_STEM]}" for word in heading_words(samples.column.name) if len(word) > 2]
    cues += [as_line(words(value)) for value in values[:_CUED_VALUES] if value]
    best, most = Passage("", ""), -1
    for passage in (one for one in samples.evidence[cell] if isinstance(one, Passage)):
        sentences = _SENTENCE_END.split(passage.text)
        for place, sentence in enumerate(sentences):
            if (count := sum(map(as_line(words(sentence)).__contains__, cues))) > most:
                text = " ".join(
                    filter(None, [passage.title and f"{passage.title}:", *sentences[place:]])
                )
                best, most = (
                    replace(passage, text=shorten(text, PASSAGE_CHARACTERS, placeholder="")),
                    count,
                )
    return best


def _columns_to_show(data: TrainingData, name: str) -> tuple[str, ...]:
    """Those in words and those that the other methods rely on, or with few known cells any."""
    known, importances = data.examples.get(name), data.importances.get(name, {})
    samples = (
        known.samples if known else Samples(data.columns[name], data.rows, [()] * len(data.rows))
    )
    inputs = [one for one in find_inputs(samples) if one.origin == "column"]
    inputs = [one for one in inputs if data.rows.known(one.name).any()]
    ranked = sorted(
        inputs, key=lambda one: (-one.wordy, -importances.get(one.name, 0), one.numeric)
    )
    useful = [one for one in ranked if one.wordy or importances.get(one.name, 0) >= _RELIED_ON]
    few = len(known or ()) < _MANY_KNOWN or not useful
    chosen = (ranked if few else useful)[:MOST_COLUMNS]
    return tuple(one.name for one in inputs if one in chosen)


def _examples(
    known: LabeledSamples, shown: Sequence[str]
) -> tuple[tuple[Record, str, list[str]], ...]:
    first = np.arange(min(len(known), MOST_EXAMPLES))
    posed = questions(known.samples.take(first), shown, known.answers[first, None].tolist())
    sizes = np.cumsum([len(f"{one.row}{one.passage}") for one in posed])
    count = max(FEWEST_EXAMPLES, int((sizes <= EXAMPLE_CHARACTERS).sum()))
    return tuple((one.row, one.passage, list(one.values)) for one in posed[:count])

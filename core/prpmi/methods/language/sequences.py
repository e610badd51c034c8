"""Each column's task, and a row's tokens: [CLS] P name P value ... P name P [MASK] ... [SEP].

Each P is a trainable prompt of its own, written as a negative token id. Passages come last.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from typing import Any

from prpmi.plugins.protocols import Evidence, Field, Passage
from prpmi.plugins.registry import Runtime
from prpmi.settings import ModelSettings
from prpmi.shared.arrays import Ints, Texts
from prpmi.types import JOINT, Citation, Input, Samples
from prpmi.values.column import Vocabulary
from prpmi.values.text import WORD, normalize

_CHARACTERS_PER_TOKEN = 8
_FIRST_SHARE = 4
"""At first an input gets a quarter of the room at most, so that a long one leaves some."""
_QUOTE_MARGIN = 80
_CACHED_TEXTS = 100_000


LONGEST_SPAN = 8
"""In tokens."""


@dataclass(frozen=True)
class Task:
    """A column's classes, and what the model reads for it."""

    column: str
    inputs: tuple[Input, ...]
    """Most useful first: a long row loses the last ones."""
    classes: Texts
    counts: Ints
    """How often training saw each class."""
    copies: bool
    """Whether the model may also point at a span."""
    vocabulary: Vocabulary
    whole: tuple[str, ...] = ()
    """The fields whose values are answers as they stand, so that no part of one is copied."""

    def rows(self, samples: Samples) -> list[tuple[str, ...]]:
        """The text of each input, for each sample."""
        texts = [source.texts(samples) for source in self.inputs]
        return list(zip(*texts, strict=True)) if texts else [()] * len(samples)


@dataclass(frozen=True)
class Architecture:
    """All that it takes to build the network, before any training."""

    settings: ModelSettings
    plugin_settings: dict[str, dict[str, Any]]
    slots: tuple[str, ...]
    """Every column and piece of evidence, in the order of the sequence."""
    tasks: tuple[Task, ...]
    runtime: Runtime


@dataclass(frozen=True)
class Word:
    """A word of a value: its tokens, its characters and its normalised text."""

    first: int
    last: int
    start: int
    end: int
    key: str


@dataclass(frozen=True)
class Segment:
    """The tokens of one value within a sequence."""

    source: Input
    text: str
    offset: int
    words: Sequence[Word]

    def spans_of(self, key: str) -> Iterator[tuple[int, int]]:
        """The first and last token of each run of words that spells `key`."""
        for index, word in enumerate(self.words):
            spelt = ""
            run = self.words[index : index + LONGEST_SPAN] if key.startswith(word.key) else ()
            for last in run:
                spelt += last.key
                if spelt == key and last.last - word.first < LONGEST_SPAN:
                    yield self.offset + word.first, self.offset + last.last


@dataclass(frozen=True)
class Tokens:
    """One input of the model."""

    ids: list[int]
    segments: list[Segment]

    def locate(self, first: int, last: int) -> tuple[Segment, int, int]:
        """The segment of a span of tokens, and the span's characters in it."""
        segment = next(s for s in reversed(self.segments) if s.offset <= first)
        start = next(w.start for w in segment.words if segment.offset + w.first == first)
        end = max(w.end for w in segment.words if segment.offset + w.last == last)
        return segment, start, end


class SequenceBuilder:
    """Builds the model's inputs for any of its tasks."""

    def __init__(self, tokenizer: Any, slots: Sequence[str], prompts: bool, limit: int) -> None:
        """`slots` names every input, in the order of the sequence. Each has two prompts."""
        self._tokenizer, self._prompts = tokenizer, prompts
        self._slots = {name: index for index, name in enumerate(slots)}
        self._limit = min(limit, tokenizer.model_max_length)
        self._tokenize = lru_cache(_CACHED_TEXTS)(self._tokenize_uncached)

    def build(self, task: Task, row: Sequence[str], hidden: Collection[str] = ()) -> Tokens:
        """The sequence for one of the task's rows, without the `hidden` columns."""
        present = [
            (source, text)
            for source, text in zip(task.inputs, row, strict=True)
            if text and source.name not in hidden
        ]
        asked = Input(task.column, "column")
        lengths = self._truncate(present, self._limit - 3 - len(self._prefix(asked)))
        parts = [(s, text, n) for (s, text), n in zip(present, lengths, strict=True) if n]
        parts = sorted([*parts, (asked, "", 0)], key=lambda part: self._slots[part[0].name])
        ids, segments = [self._tokenizer.cls_token_id], []
        for source, text, length in parts:
            ids += self._prefix(source)
            if source is asked:
                ids.append(self._tokenizer.mask_token_id)
            else:
                tokens, words = self._tokenize(text)
                words = _whole_values(text, words) if source.name in task.whole else words
                kept = [word for word in words if word.last < length]
                segments.append(Segment(source, text, len(ids), kept))
                ids += tokens[:length]
        return Tokens([*ids, self._tokenizer.sep_token_id], segments)

    def _truncate(self, present: Sequence[tuple[Input, str]], room: int) -> list[int]:
        """How many tokens each value keeps, the most useful served first."""
        sizes = [len(self._tokenize(text)[0]) for _, text in present]
        lengths = []
        for (source, _), size in zip(present, sizes, strict=True):
            prefix = len(self._prefix(source))
            lengths.append(max(min(size, self._limit // _FIRST_SHARE, room - prefix), 0))
            room -= prefix + lengths[-1] if lengths[-1] else 0
        for index, size in enumerate(sizes):
            more = min(size - lengths[index], room) if lengths[index] else 0
            lengths[index], room = lengths[index] + more, room - more
        return lengths

    def _prefix(self, source: Input) -> list[int]:
        """What precedes a value: its name between two prompts, or one prompt before passages."""
        slot = self._slots[source.name]
        before, after = ([-1 - 2 * slot], [-2 - 2 * slot]) if self._prompts else ([], [])
        if source.origin == "passages":
            return after
        label = source.name.rpartition(":")[2] if source.origin == "field" else source.name
        return [*before, *self._tokenize(label.replace("_", " "))[0][:LONGEST_SPAN], *after]

    def _tokenize_uncached(self, text: str) -> tuple[list[int], list[Word]]:
        text = text[: self._limit * _CHARACTERS_PER_TOKEN]
        # The space makes a first word the same token as elsewhere, for RoBERTa's tokenizer.
        encoding = self._tokenizer.backend_tokenizer.encode(f" {text}", add_special_tokens=False)
        words = []
        for match in WORD.finditer(text):
            first, last = map(encoding.char_to_token, (match.start() + 1, match.end()))
            if first is not None and last is not None:
                words.append(Word(first, last, *match.span(), normalize(match[0])))
        return encoding.ids, words


def _whole_values(text: str, words: Sequence[Word]) -> list[Word]:
    """Each of a field's values as one word."""
    values = (list(run) for _, run in groupby(words, lambda w: text.count(JOINT, 0, w.start)))
    return [
        Word(v[0].first, v[-1].last, v[0].start, v[-1].end, "".join(word.key for word in v))
        for v in values
    ]


def cite_span(segment: Segment, start: int, end: int, evidence: Sequence[Evidence]) -> Citation:
    """Where a copied span comes from."""
    value, source = segment.text[start:end], segment.source
    quote = segment.text[max(start - _QUOTE_MARGIN, 0) : end + _QUOTE_MARGIN]
    if source.origin == "column":
        return Citation(f"this row's {source.name}", quote)
    for item in evidence:
        if isinstance(item, Passage) and source.origin == "passages":
            if value in item.text or value in item.title:
                return Citation(item.source, quote, outside=True)
        elif isinstance(item, Field) and item.name == source.name and value in item.value:
            return Citation(item.source, f"{item.name} = {item.value}", outside=True)
    return Citation(quote=quote)

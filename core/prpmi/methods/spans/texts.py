"""Collect and tokenise the texts that may state a value: a row's cells, fields and passages."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import chain, pairwise
from typing import NamedTuple
from zlib import crc32

import numpy as np
import pandas as pd

from prpmi.plugins.protocols import Evidence, Field
from prpmi.profile.schema import Rows
from prpmi.settings import as_share
from prpmi.shared.arrays import Bools, Ints, Texts
from prpmi.types import LabeledSamples, Samples
from prpmi.values.column import Column
from prpmi.values.kinds import Kind
from prpmi.values.text import UNSPACED, as_line, normalize

MAX_CHARACTERS = 10_000
"""Only the start of a longer text is read."""
SENTENCE_END = re.compile(r"(?<=[\w)\]\"”]{3}[.!?])\s+|(?<=[。！？])|\n+")

_MARKS = "\u0300-\u036f\u0900-\u0963\u0971-\u0dff"  # accents and vowel signs belong to their word
_LETTERS = rf"(?:[^\W_{UNSPACED}]+|[{_MARKS}])"
_TOKEN = re.compile(rf"((?:(?<!\S)-(?=\d))?{_LETTERS}+(?:(?<=\d)[.,]\d{_LETTERS}*)*|[{UNSPACED}])")
_NUMBER = re.compile(r"-?\d{1,3}(?:,\d{3})+(?:\.\d+)?|-?\d+\.\d+")
_GLUED = re.compile(r"(?<=\d)(?=[^\W\d_])|(?<=[^\W\d_])(?=\d)")
JOINER = "\u2060"
_BASE = 0x100000001B3
_MODULUS = 1 << 64
SAMPLE = 300
"""How many examples are searched for their answers."""
MIN_STATED = 0.03
"""The share of answers that an origin must state, beyond what chance gives."""
MIN_HITS = 3
FEW_VALUES = 30
PASSAGES, TITLES = "passages", "titles"
FAR = 40
"""Words further than this from the column's name are all equally far."""


def splits_units(column: Column) -> bool:
    return column.kind in (Kind.INTEGER, Kind.NUMBER)


def numbers_apart(samples: Samples, origins: Collection[str]) -> Samples:
    """The samples with `JOINER` between digits and letters, so that "128GB" states 128."""

    def apart(item: Evidence) -> Evidence:
        if isinstance(item, Field):
            return replace(item, value=_GLUED.sub(JOINER, item.value))
        return replace(item, text=_GLUED.sub(JOINER, item.text))

    rows = samples.rows
    text = {n: split_units(c) if f"column {n}" in origins else c for n, c in rows.text.items()}
    evidence = [[apart(item) for item in found] for found in samples.evidence]
    return Samples(samples.column, Rows(text, rows.numbers), evidence)


def split_units(texts: Texts) -> Texts:
    return np.array([_GLUED.sub(JOINER, text) for text in texts], dtype=object)


def plain_word(word: str) -> str:
    """One spelling for a word's variants: "Élan" and "elan", "1,200.50" and "1200.5"."""
    if not _NUMBER.fullmatch(word):
        return normalize(word)
    number = word.replace(",", "")
    return number.rstrip("0").rstrip(".") if "." in number else number


def plain_words(text: str) -> list[str]:
    return [
        word if word.isalpha() else plain_word(word) for word in _TOKEN.findall(normalize(text))
    ]


@lru_cache(maxsize=1 << 17)
def phrase_key(text: str) -> int:
    """A hash of the letters and digits of `text`: "Cooler Master" and "coolermaster" share it."""
    key = 0
    for character in "".join(plain_words(text)):
        key = (key * _BASE + ord(character)) % _MODULUS
    return key


def hashed(texts: Iterable[str], key: Callable[[str], int]) -> Ints:
    return np.fromiter(map(key, texts), np.uint64)


def checksum(text: str) -> int:
    """A hash of the exact text that is the same in every process."""
    return crc32(text.encode(errors="replace"))


def combined(*keys: Ints) -> Ints:
    """One hash for each tuple of hashes or small numbers."""
    result = np.zeros(len(keys[0]), np.uint64)
    for key in keys:
        result = (result ^ (result >> np.uint64(29))) * np.uint64(_BASE) + key.astype(np.uint64)
    return result


def tokenize(texts: Sequence[str]) -> pd.DataFrame:
    """A table with a row for each word of `texts`.

    `text` numbers the text and `position` the word in it; `remaining` words follow it. `begin` and
    `end` are character offsets. `word` is its `phrase_key`, and a phrase's key grows by a word as
    `key * shift + word`. `shape` hashes its case and length, and `before` and `after` the
    punctuation around it.
    """
    text_codes, distinct = pd.factorize(np.array(texts, dtype=object))
    parts = [_TOKEN.split(text[:MAX_CHARACTERS]) for text in distinct]  # gap, word, ..., gap
    codes, pieces = pd.factorize(np.fromiter(chain.from_iterable(parts), object))
    sizes = np.fromiter(map(len, parts), int)
    counts = (sizes // 2)[text_codes]
    text = np.repeat(np.arange(len(texts)), counts)
    position = np.arange(len(text)) - np.repeat(counts.cumsum() - counts, counts)
    first_part = (sizes.cumsum() - sizes)[text_codes][text]
    part = first_part + 2 * position + 1
    offsets = np.append(0, np.fromiter(map(len, pieces), int)[codes].cumsum())
    spelling = np.array([plain_word(piece) for piece in pieces], dtype=object)
    separators = hashed(pieces, checksum)
    words = codes[part]
    return pd.DataFrame(
        {
            "text": text,
            "position": position,
            "remaining": counts[text] - position - 1,
            "begin": offsets[part] - offsets[first_part],
            "end": offsets[part + 1] - offsets[first_part],
            "spelling": pd.Series(spelling[words], dtype=object),
            "word": hashed(pieces, phrase_key)[words],
            "shift": hashed(spelling, lambda word: pow(_BASE, len(word), _MODULUS))[words],
            "stem": hashed(spelling, stem_key)[words],
            "shape": hashed(pieces, _shape_key)[words],
            "before": separators[codes[part - 1]],
            "after": separators[codes[part + 1]],
        },
        copy=False,
    )


def stem_key(word: str) -> int:
    """A hash of a plain word's first letters, which its inflections share. Codes stay whole."""
    return checksum(word[:4] if word.isalpha() else word)


def _shape_key(word: str) -> int:
    if word.isdigit():
        return len(word)
    traits = (word.isalpha(), word.isupper(), word[:1].isupper(), word[:1].isdigit())
    return checksum(repr((*traits, min(len(word), 3))))


class Text(NamedTuple):
    """A piece of text that may state a cell's value."""

    cell: int
    origin: str
    """The column or field that it comes from, or the passages or their titles."""
    text: str
    source: str
    relevance: float = 1.0
    """The probability that the text is about this row."""
    rank: int = 0
    """Its position in the cell's evidence from 1, or 0 in the row. A title has its passage's."""


def informative_origins(examples: LabeledSamples) -> tuple[str, ...]:
    """The origins whose texts hold their own row's answer more often than another row's."""
    asked = examples.asked.nonzero()[0][:SAMPLE]
    samples, sample, said = (
        examples.samples.take(asked),
        list(range(len(asked))),
        examples.answers[asked],
    )
    origins = {f"column {name}" for name in _varied_columns(samples, sample)}
    origins |= {_origin(item) for cell in sample for item in samples.evidence[cell]}
    if not origins:
        return ()
    if splits_units(samples.column):
        samples, said = numbers_apart(samples, origins), split_units(said)
    answers = [searchable(answer) for answer in said]
    own: dict[str, set[int]] = defaultdict(set)
    by_chance: dict[str, set[int]] = defaultdict(set)
    other_cell = dict(pairwise(sample + sample[:1]))
    for text in texts_of(samples, origins, sample):
        line, answer = searchable(text.text), answers[text.cell]
        # A field that equals the answer is a look-up, which another method serves better.
        if answer in line and not (text.origin.startswith("field") and answer == line):
            own[text.origin].add(text.cell)
        if answers[other_cell[text.cell]] in line:
            by_chance[text.origin].add(text.cell)
    found = {o for o in own if _beats_chance(len(own[o]), len(by_chance[o]), len(sample))}
    return tuple(sorted({PASSAGES if origin == TITLES else origin for origin in found}))


def texts_of(samples: Samples, origins: Collection[str], cells: Sequence[int]) -> Iterator[Text]:
    """The texts of `cells` that come from `origins`, cell by cell."""
    columns = {o: name for name in samples.rows.text if (o := f"column {name}") in origins}
    for cell in cells:
        for origin, name in columns.items():
            if text := samples.rows.text[name][cell]:
                yield Text(cell, origin, text, origin)
        evidence = (item for item in samples.evidence[cell] if _origin(item) in origins)
        for rank, item in enumerate(evidence, 1):
            if isinstance(item, Field):
                yield Text(cell, _origin(item), item.value, item.source, item.match, rank)
                continue
            relevance = as_share(item.relevance) if item.relevance else 1.0
            if item.title:
                yield Text(cell, TITLES, item.title, item.source, relevance, rank)
            yield Text(cell, PASSAGES, item.text, item.source, relevance, rank)


def _beats_chance(hits: int, by_chance: int, trials: int) -> bool:
    noise = 2 * (2 * by_chance * (1 - by_chance / trials)) ** 0.5
    return hits - by_chance >= max(MIN_HITS, MIN_STATED * trials, noise)


def _varied_columns(samples: Samples, sample: Sequence[int]) -> Iterator[str]:
    """The text columns with many values. Any method can fit what each of a few values means."""
    for name, cells in samples.rows.text.items():
        known = [] if name in samples.rows.numbers else list(filter(None, cells[list(sample)]))
        if len(set(known)) > min(FEW_VALUES, len(known) / 2):
            yield name


def _origin(item: Evidence) -> str:
    return f"field {item.name}" if isinstance(item, Field) else PASSAGES


@lru_cache(maxsize=1 << 14)
def searchable(text: str) -> str:
    """`text` in a form in which `in` finds whole words under any of their spellings."""
    return as_line(plain_words(text[:MAX_CHARACTERS]) or [text])


@dataclass(frozen=True)
class Corpus:
    """Some cells' texts, and a table with a row for each of their words."""

    texts: list[Text]
    tokens: pd.DataFrame
    """The columns of `tokenize`, and those that `read` adds."""
    longest: int
    """The most words in a phrase."""

    def __getitem__(self, name: str) -> Ints:
        return self.tokens[name].to_numpy()

    def of_cells(self, kept: Bools) -> "Corpus":
        """The words of the marked cells, which keep their numbers."""
        return Corpus(self.texts, self.tokens[kept[self["cell"]]], self.longest)

    def neighbour(self, values: Ints, step: int) -> Ints:
        """For each word: the value of the one `step` words on, or 0 beyond the text's ends."""
        inside = (self["position"] >= -step) & (self["remaining"] >= step)
        return np.roll(values, -step) * inside

    @cached_property
    def phrases(self) -> Ints:
        """(words, longest): the key of the phrase that starts at a word, or 0 past the end."""
        keys = [self["word"]]
        for step in range(1, self.longest):
            shift, word = (self.neighbour(self[name], step) for name in ("shift", "word"))
            keys.append(keys[-1] * shift + word)
        return np.column_stack(keys)


def read(samples: Samples, origins: Collection[str], longest: int) -> Corpus:
    """Tokenise the texts from `origins`, and add each word's features."""
    texts = list(texts_of(samples, origins, range(len(samples))))
    tokens = tokenize([text.text for text in texts])
    owner = tokens["text"].to_numpy()
    tokens["cell"] = np.array([text.cell for text in texts], int)[owner]
    tokens["origin"] = hashed((text.origin for text in texts), checksum)[owner]
    tokens["relevance"] = np.array([text.relevance for text in texts], float)[owner]
    tokens["rank"] = np.array([text.rank for text in texts], int)[owner]
    tokens["in_row"] = _in_row(tokens, samples)
    tokens["since_name"], tokens["until_name"] = _name_distances(tokens, samples.column.name)
    return Corpus(texts, tokens, longest)


def _in_row(tokens: pd.DataFrame, samples: Samples) -> Bools:
    """Which words of the evidence repeat a word of the row."""
    outside = tokens["rank"].to_numpy() > 0
    if not outside.any():
        return outside
    row = tokenize([" ".join(cells) for cells in zip(*samples.rows.text.values(), strict=True)])
    own = combined(row["text"].to_numpy(), row["word"].to_numpy())
    keys = pd.Series(combined(tokens["cell"].to_numpy(), tokens["word"].to_numpy()))
    return outside & keys.isin(own).to_numpy()


def _name_distances(tokens: pd.DataFrame, column: str) -> tuple[Ints, Ints]:
    """How many words ago, and in how many, the text uses a word of the column's name."""
    stems = hashed((word for word in plain_words(column) if len(word) > 2), stem_key)
    named = tokens["position"].where(tokens["stem"].isin(stems)).groupby(tokens["text"])
    since = (tokens["position"] - named.ffill()).fillna(FAR).clip(upper=FAR)
    until = (named.bfill() - tokens["position"]).fillna(FAR).clip(upper=FAR)
    return since.to_numpy(int), until.to_numpy(int)

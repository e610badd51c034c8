"""A column in the form that joins need, for the lake's tables and the user's alike."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from prpmi.shared.arrays import Bools, Floats, Ints
from prpmi.values.dates import EPOCH, read_date
from prpmi.values.numbers import PLAIN_NUMBER, split_figure
from prpmi.values.text import match_key

NO_KEY = np.uint64(0)
MOSTLY = 0.9
"""The share of its values that makes a column numeric."""

_LONG_ID = r"^\d{16,}$"  # more digits than a float keeps
_MIDNIGHT = r"^(\d{4}-\d\d-\d\d)[T ]00:00(:00(\.0+)?)?(Z|\+00(:00)?)?$"
_SPACE_BY_LETTER = re.compile(r"(?<!\d) | (?!\d)")
_LEADING_ZEROS = re.compile(r"\b0+(?=\d)")


@dataclass(frozen=True, eq=False)
class Cells:
    """A column's distinct values, and which one each row holds."""

    name: str
    codes: Ints
    """Each row's position in `values`, or -1 for a gap."""
    values: pa.Array
    plain: pa.Array
    """Each value's folded words, joined by spaces. Empty for a number."""
    numbers: Floats
    """Each value as a number, or NaN."""
    keys: Ints
    """A hash of each value, shared by its spellings: "Wal-Mart" and "walmart", 7 and 007."""
    vocabulary: Ints
    """A hash of each distinct word in the column."""

    @classmethod
    def of(cls, name: str, texts: Iterable[str] | pa.Array) -> "Cells":
        """Encode a column of text, in which "" and null are gaps."""
        trimmed = pc.utf8_trim_whitespace(pa.array(texts, pa.large_string()))
        encoded = pc.if_else(pc.equal(trimmed, ""), None, trimmed).dictionary_encode()
        values = encoded.dictionary
        numbers = _numbers(values)
        wordy = np.isnan(numbers)
        spelt = pc.replace_substring_regex(values.filter(wordy), _MIDNIGHT, r"\1").to_pylist()
        plain = np.full(len(values), "", dtype=object)
        plain[wordy] = [match_key(text) for text in spelt]
        keys = pd.util.hash_array(numbers + 0.0)  # adding zero makes -0 into 0
        keys[wordy] = _hashes(map(_compact, plain[wordy], spelt))
        vocabulary = _hashes(dict.fromkeys(" ".join(plain[wordy]).split()))
        codes = encoded.indices.fill_null(-1).to_numpy()
        plain_array = pa.array(plain, pa.large_string())
        return cls(name, codes, values, plain_array, numbers, keys, vocabulary)

    @cached_property
    def known(self) -> Bools:
        """Which rows hold a value."""
        return self.codes >= 0

    @cached_property
    def row_keys(self) -> Ints:
        """Each row's key, with `NO_KEY` in the gaps."""
        return np.append(self.keys, NO_KEY)[self.codes]

    @cached_property
    def row_numbers(self) -> Floats:
        """Each row's number, or NaN."""
        return np.append(self.numbers, np.nan)[self.codes]

    @cached_property
    def row_times(self) -> Floats:
        """Each row's date in seconds, or NaN."""
        dates = map(read_date, self.values.to_pylist())
        seconds = [(date - EPOCH).total_seconds() if date else np.nan for date in dates]
        return np.append(seconds, np.nan)[self.codes]

    @cached_property
    def numeric(self) -> bool:
        """Whether nearly all the values are numbers."""
        return bool(np.count_nonzero(~np.isnan(self.numbers)) > MOSTLY * len(self.numbers))

    @cached_property
    def wordy(self) -> bool:
        """Whether most values have a letter in them, unlike numbers and dates."""
        return (pc.mean(pc.match_substring_regex(self.plain, r"\pL")).as_py() or 0) > 0.5

    @cached_property
    def distinctness(self) -> float:
        """The number of values over the number of known cells."""
        return len(self.keys) / max(int(self.known.sum()), 1)

    @cached_property
    def word_pairs(self) -> tuple[Ints, Ints, pa.Array]:
        """For every word of every value: the value's position and the word's; then the words."""
        split = pc.split_pattern(self.plain, " ")
        encoded = split.flatten().dictionary_encode()
        owners = pc.list_parent_indices(split).to_numpy()
        return owners, encoded.indices.to_numpy(), encoded.dictionary

    def respelt(self, name: str, values: Sequence[str]) -> "Cells":
        """This column with other text for each of its values."""
        spelt = pa.array(values, pa.large_string())
        return Cells.of(name, spelt.take(pa.array(self.codes, mask=~self.known)))

    def texts(self, rows: Ints) -> list[str]:
        """The text in each of `rows`, with "" for a gap and for the row -1."""
        codes = self.codes_at(rows)
        return self.values.take(pa.array(codes, mask=codes < 0)).fill_null("").to_pylist()

    def codes_at(self, rows: Ints) -> Ints:
        """The code in each of `rows`, with -1 for a gap and for the row -1."""
        return np.where(rows >= 0, self.codes[rows], -1)


def _numbers(values: pa.Array) -> Floats:
    """Arrow reads the plain numbers, which most are. A decimal comma takes a derived column."""
    plain = pc.match_substring_regex(values, f"^{PLAIN_NUMBER.pattern}$")
    numbers = np.array(pc.if_else(plain, values, None).cast(pa.float64()))
    rest = np.flatnonzero(pc.and_not(pc.match_substring_regex(values, "[0-9０-９]"), plain))
    figures = map(split_figure, values.take(rest).to_pylist())
    numbers[rest] = [one.value(".") if one and one.read_with(".") else np.nan for one in figures]
    long_ids = np.array(pc.match_substring_regex(values, _LONG_ID))
    return np.where(np.isfinite(numbers) & ~long_ids, numbers, np.nan)


def _compact(plain: str, text: str) -> str:
    """Drop the spacing that varies between spellings, but keep the sign of "A+" or "C#".

    An "and" goes too, as the "&" that may stand for it is no word.
    """
    sign = text[len(text.rstrip("+-#")) :]
    bare = _LEADING_ZEROS.sub("", plain) if "0" in plain else plain
    return _SPACE_BY_LETTER.sub("", bare.replace(" and ", " ")) + sign


def _hashes(texts: Iterable[str]) -> Ints:
    return pd.util.hash_array(np.array(list(texts), dtype=object), categorize=False)

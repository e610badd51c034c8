"""Find the cells that break a dependency, and tell which of the two cells is wrong.

Under one key, a value beside the usual one is a real exception or a slip. Exceptions come in packs
and gather under the same keys, while slips fall evenly on the rows, so expectation-maximisation
learns the rate of each. The rest of the row then says which cell to blame.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
import pandas as pd
from rapidfuzz import process
from rapidfuzz.distance import OSA
from scipy.special import gammainc

from prpmi.shared.arrays import Bools, Floats, Ints, Texts
from prpmi.tasks.check.findings import LEAST_CHANCE, LIKELY, Suspect
from prpmi.tasks.reading import Contents
from prpmi.values.text import words

METHOD = "repeated rows"
_STEPS = 15
_SLIP_RATE, _PRIOR_ROWS = 0.001, 300
_MOST_SLIPS = 0.02
"""Slips of one kind explain dissent in up to this share of rows. The rest is exceptions."""
_EXCEPTIONS, _PRIOR_KEYS = np.array([0.05, 0.3]), 10
"""The lone exceptions to expect under any key, and for each other exception under it."""
_PACK_SHARES = np.array([0, 1, 1 / 4, 1 / 9])
"""How common exceptions of up to three rows are, by Zipf's law. These predict the lone ones."""
_TYPO_EDITS = 2


@dataclass(frozen=True)
class Pairs:
    """The distinct pairs of a key and a value, each with its number of rows."""

    keys: Ints
    values: Ints
    counts: Ints
    leaders: Ints
    """The commonest pair with the same key."""
    of_row: Ints
    """Each row's pair, or -1."""

    @classmethod
    def of(cls, keys: Ints, values: Ints) -> "Pairs":
        """Count the rows that have both."""
        known, width = (keys >= 0) & (values >= 0), values.max() + 1
        of_row = np.full(len(keys), -1)
        found, of_row[known], counts = np.unique(
            (keys * width + values)[known], return_inverse=True, return_counts=True
        )
        keys, values = np.divmod(found, width)
        leaders = np.lexsort((-counts, keys))[keys.searchsorted(keys)]
        return cls(keys, values, counts, leaders, of_row)

    @cached_property
    def sizes(self) -> Floats:
        """The rows that share each pair's key."""
        return self.total(self.counts)

    def total(self, weights: Floats | Ints) -> Floats:
        """For each pair, the weight of all that share its key."""
        return np.bincount(self.keys, weights)[self.keys].astype(float)

    def by_row(self, facts: Floats | Ints) -> Floats:
        """Each row's fact about its pair, or 0."""
        return np.append(facts, 0)[self.of_row]

    def slip_odds(self, spellings: Texts) -> Floats:
        """For each pair, the odds that slips alone made it. `spellings` are those of the values."""
        counts, most, sizes = self.counts, self.counts[self.leaders], self.sizes
        holders = np.bincount(self.values, counts)[self.values]
        shares, siblings = holders / counts.sum(), self.total(np.ones(len(counts)))
        dissent = np.where(most == 1, 1 - 1 / siblings, counts < most)
        draws = sizes * shares / np.maximum(1 - shares[self.leaders], shares)
        spelt, own = spellings[self.values], holders == counts
        usual = spelt[self.leaders]
        edits = process.cpdist(spelt, usual, scorer=OSA.distance, score_cutoff=_TYPO_EDITS)
        near = edits <= _TYPO_EDITS
        # Another row's value, a typo for the usual one, or one out of nowhere under a firm key.
        kinds = ~own, own & near, own & ~near
        reaches = sizes, most, sizes * (most / sizes) ** 4
        room = _PACK_SHARES.cumsum()[np.minimum(sizes // 2, 3).astype(int)] / siblings
        odds, real = np.zeros(len(counts)), dissent * (counts > 1)
        slip_rates, rates = np.full(len(kinds), _SLIP_RATE), np.tile(_EXCEPTIONS, (len(kinds), 1))
        for _ in range(_STEPS):
            causes = np.array([np.ones(len(counts)), self.total(real) - real])
            exposure = np.array([room.sum(), self.total(real) @ room])
            for at, (kind, reach) in enumerate(zip(kinds, reaches, strict=True)):
                repeated = np.where(counts > 1, gammainc(counts - 1, slip_rates[at] * draws), 1)
                slips = slip_rates[at] * reach * repeated
                exceptions = rates[at, :, None] * causes / counts**2
                odds[kind] = (slips / exceptions.sum(axis=0))[kind]
                parts = dissent * kind / (slips + exceptions.sum(axis=0))
                slipped = (parts * slips) @ counts + _SLIP_RATE * _PRIOR_ROWS
                tried = (reach / siblings) @ (sizes > 1) + _PRIOR_ROWS
                slip_rates[at] = min(slipped / tried, _MOST_SLIPS)
                excepted = exceptions @ (parts * (counts < len(_PACK_SHARES)))
                rates[at] = (excepted + _PRIOR_KEYS * _EXCEPTIONS) / (exposure + _PRIOR_KEYS)
            real = dissent / (1 + odds)
        return odds * (dissent > 0)


_BINS = 16
_SMOOTHING, _BIN_SMOOTHING = 0.1, 0.5
_LEAST_LIFT = 0.2
"""The nats that a number must tell about a column, on average, to have a say in the blame."""
_TIED, _TIED_SURE = 0.35, 0.9
"""Two cells that each have this much of the blame are equally sure, and are listed as a pair."""
_MOST_REWORDED = 10


class Conflicts:
    """The dependencies of a table, each in both directions."""

    def __init__(self, contents: Contents, keys: Mapping[str, Sequence[str]]) -> None:
        self._rows, self._keys = contents.rows, keys
        links = {link for name in keys for key in keys[name] for link in ((key, name), (name, key))}
        self._spellings, self._codes, self._counts = {}, {}, {}
        for name in {name for name, _ in links}:
            places, self._spellings[name] = pd.factorize(np.append(contents.stated(name), ""), True)
            self._spellings[name], codes = self._spellings[name][1:], places[:-1] - 1
            self._codes[name] = codes
            self._counts[name] = np.bincount(codes + 1, codes >= 0)[codes + 1]
        self._pairs = {(a, b): Pairs.of(self._codes[a], self._codes[b]) for a, b in sorted(links)}
        self._odds = {link: self._row_odds(*link) for link in self._pairs}

    def linked(self, name: str) -> list[str]:
        """The columns that settle this one, or that it settles."""
        return [key for key, other in self._pairs if other == name]

    def suspects(self) -> Iterator[Suspect]:
        """The cells that may be to blame for a conflict."""
        fits = {link: self._fit(*link) for link in self._pairs}
        bins = {name: _bins(numbers) for name, numbers in self._rows.numbers.items()}
        support = {}
        for name in self._codes:
            linked = sum(fits[key, name] for key in self.linked(name))
            support[name] = linked + self._other_support(name, bins)
        for name in sorted(self._codes):
            chances = (
                self._blame(key, name, *(support[c] - fits[key, name] for c in (key, name)))
                for key in self.linked(name)
            )
            yield from self._listed(name, reduce(np.maximum, chances))

    def _row_odds(self, key: str, name: str) -> Floats:
        """Read backwards, a dependency tells only about labels that mostly repeat."""
        counts, numbers = self._counts[name], self._rows.numbers
        loose = key in numbers or name in numbers or (counts == 1).sum() > (counts > 1).sum()
        if loose and key not in self._keys.get(name, ()):
            return np.zeros(len(counts))
        pairs = self._pairs[key, name]
        return pairs.by_row(pairs.slip_odds(self._spellings[name]))

    def _either_way(self, first: str, second: str) -> Floats:
        return np.maximum(self._odds[first, second], self._odds[second, first])

    def _fit(self, *link: str) -> Floats:
        """The log of how well each row's two values go together. Lone values count as one."""
        first, second = (np.where(self._counts[c] == 1, 0, self._codes[c] * 2 + 1) for c in link)
        lift, odds = _log_lift(first, second, _SMOOTHING), self._either_way(*link)
        return np.where(odds > 1, np.minimum(lift, -np.log1p(odds)), lift)

    def _other_support(self, name: str, bins: Mapping[str, Ints]) -> Floats:
        """What the row's numbers say most strongly for and against a cell, and its own rarity."""
        others = [other for other in bins if other not in (name, *self.linked(name))]
        lifts = (_log_lift(self._codes[name], bins[other], _BIN_SMOOTHING) for other in others)
        lone = self._counts[name] == 1
        telling = [np.zeros(len(lone)), *(lift for lift in lifts if lift.mean() > _LEAST_LIFT)]
        return np.log(np.where(lone, lone.mean(), 1)) + np.min(telling, 0) + np.max(telling, 0)

    def _blame(self, key: str, name: str, key_support: Floats, support: Floats) -> Floats:
        """The chance that a cell is wrong, given how the rest of the row backs it and its key."""
        ours, theirs = np.exp(-np.clip([support, key_support], -30, 30))
        odds = self._either_way(key, name) * np.minimum((ours + theirs) / 2, 1)
        # Where only two rows disagree, the other one has two cells to blame as well.
        forwards = self._odds[key, name] >= self._odds[name, key]
        elsewhere = 2 * (np.where(forwards, self._counts[key], self._counts[name]) == 2)
        share = ours / (ours + theirs + elsewhere) * (self._counts[key] > 1)
        return np.where(share >= _TIED, np.maximum(share, _TIED_SURE), 0) * odds / (1 + odds)

    def _listed(self, name: str, chances: Floats) -> Iterator[Suspect]:
        """Each doubted cell, with the value that the firmest of its keys calls for."""
        keys, readable = self.linked(name), self._rows.known(name)
        leads = np.array([self._lead(key, name, readable) for key in keys])
        for row in np.flatnonzero((chances >= LEAST_CHANCE) | (leads >= LIKELY).any(0)).tolist():
            lead, chance, value = leads[:, row].max(), chances[row], self._text(name, row)
            doubts = [max(self._odds[key, name][row], self._odds[name, key][row]) for key in keys]
            key = keys[np.argmax(leads[:, row] if lead >= LIKELY else doubts)]
            pairs, suggestion = self._pairs[key, name], ""
            pair = pairs.of_row[row]
            if lead >= LIKELY:
                pair = pairs.leaders[pair]
                suggestion = self._spellings[name][pairs.values[pair]]
                rare = self._counts[name][row] <= _MOST_REWORDED and leads[:, row].min() >= 0
                if rare and key in self._keys.get(name, ()) and _reworded(value, suggestion):
                    chance = max(chance, lead)
            if chance >= LEAST_CHANCE or not readable[row]:
                evidence = (
                    f"{pairs.counts[pair]} of {pairs.sizes[pair]:.0f} with {key} = "
                    f"{self._text(key, row)} have {'the suggestion' if suggestion else 'this'}"
                )
                cited = METHOD, "known rows", evidence
                yield Suspect(row + 1, name, value, suggestion, chance, *cited)

    def _lead(self, key: str, name: str, readable: Bools) -> Floats:
        """The share of its key's rows that outvote each cell, or -1 where they bear it out."""
        pairs = self._pairs[key, name]
        most, valid = pairs.counts[pairs.leaders], np.bincount(pairs.of_row + 1, readable)[1:] > 0
        lead = valid[pairs.leaders] * (pairs.counts < most) * most / (pairs.sizes + 1)
        return pairs.by_row(lead - ((pairs.counts == most) & (2 * most > pairs.sizes + 1)))

    def _text(self, name: str, row: int) -> str:
        return str(self._spellings[name][self._codes[name][row]])


def _bins(numbers: Floats) -> Ints:
    """Each number's quantile, or -1."""
    known, ranks = ~np.isnan(numbers), np.sort(numbers).searchsorted(numbers)
    return np.where(known, ranks * _BINS // max(known.sum(), 1), -1)


def _log_lift(first: Ints, second: Ints, smoothing: float) -> Floats:
    """How much more often than by chance the other rows hold each row's two values."""
    known = (first >= 0) & (second >= 0)
    pairs = pd.factorize((first + 1) * (second.max() + 2) + second + 1)[0]
    ours, theirs, both = (np.bincount(c, known)[c] - known for c in (first + 1, second + 1, pairs))
    expected = ours * theirs / max(known.sum(), 1)
    return np.where(known, np.log((both + smoothing) / (expected + smoothing)), 0)


def _reworded(one: str, other: str) -> bool:
    """Whether one name is the other with words added, as "Acme Ltd" is."""
    fewer, more = sorted((set(words(one)), set(words(other))), key=len)
    return fewer <= more and any(map(str.isalpha, fewer))

"""Find labels that the rest of their row rules out, and those that are typos."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import OSA, Levenshtein

from prpmi.shared.arrays import Floats, Ints, Texts
from prpmi.stacking.choices import Choices
from prpmi.tasks.check.findings import LEAST_CHANCE, LIKELY, Suspect
from prpmi.tasks.check.forecasts import Forecast
from prpmi.values.text import match_key, words

_SWAPS = 0.005
"""The prior chance that a cell holds another row's value."""
_SWAPS_AGAINST_SOURCE = 0.1
"""The same where an outside source, which is usually right, states something else."""
_RULED_OUT = 0.2
"""A value that keeps more of its usual chance in this row is merely rare."""
_LEAST_REPEATS = 0.1
_LEAST_SURPRISE = 1e-4


@dataclass(frozen=True)
class Labels:
    """A column that is no number, with how often it holds each value."""

    name: str
    cells: Texts
    counts: Counter[str]

    @classmethod
    def of(cls, name: str, cells: Texts) -> "Labels":
        """Count the known cells."""
        return cls(name, cells, Counter(filter(None, cells)))

    def count(self, values: Texts) -> Floats:
        """How many cells hold each of `values`."""
        found = [self.counts[value] for value in values.ravel()]
        return np.array(found, dtype=float).reshape(values.shape)

    def rarity(self, counts: Floats) -> Floats:
        """The share of the cells whose values occur so many times at most."""
        ranked = np.sort([0, *self.counts.values()])
        shares = ranked.cumsum() / ranked.sum()
        return np.asarray(shares[np.searchsorted(ranked, counts, "right") - 1])

    def expect(self, choices: Choices, cells: Ints, values: Texts, rows: Floats) -> Floats:
        """The chance of a value for each of `cells`, given the number of `rows` that hold it.

        Values that the forecast does not name share what it leaves over, by their frequency.
        """
        named, chances = choices.values[cells], choices.confidences[cells]
        left = np.maximum(1 - chances.sum(axis=1), _LEAST_SURPRISE)
        unnamed = np.maximum(self.counts.total() - self.count(named).sum(axis=1), 1)
        matches = named == values[:, None]
        shared = left * np.minimum(rows / unnamed, 1)
        return np.where(matches.any(axis=1), (chances * matches).sum(axis=1), shared)


def doubt_swaps(labels: Labels, forecast: Forecast) -> Iterator[Suspect]:
    """A swapped-in value is as likely as it is common. A right one is as likely as forecast."""
    choices, values = forecast.choices, labels.cells[forecast.rows]
    cells = np.flatnonzero((choices.values[:, 0] != values) & (choices.confidences[:, 0] > LIKELY))
    counts = labels.count(values[cells])
    right = labels.expect(choices, cells, values[cells], counts)
    rivals = np.maximum(labels.counts.total() - labels.count(choices.values[cells, 0]), 1)
    swapped = choices.confidences[cells, 0] * counts / rivals
    swapped[right >= _RULED_OUT * counts / labels.counts.total()] = 0
    # Where right values seldom repeat, one that another row holds was probably copied from it.
    swapped[counts > 1] /= max(1 - labels.rarity(np.ones(1))[0], _LEAST_REPEATS)
    for cell, if_right, if_swapped in zip(cells.tolist(), right, swapped, strict=True):
        value, suggestion = values[cell], choices.values[cell, 0]
        if _chance(_SWAPS_AGAINST_SOURCE * if_swapped, if_right) < LEAST_CHANCE:
            continue
        method, cited = choices.explain(cell)
        chance = _chance(
            (_SWAPS_AGAINST_SOURCE if cited.outside else _SWAPS) * if_swapped, if_right
        )
        if chance >= LEAST_CHANCE and match_key(value) != match_key(suggestion):
            row = int(forecast.rows[cell]) + 1
            yield Suspect(
                row,
                labels.name,
                value,
                suggestion,
                chance,
                method,
                forecast.source_of(cited),
                cited.quote,
            )


def _chance(wrong: float, right: float) -> float:
    return float(wrong / (wrong + right))


METHOD = "typo"
_DROPPED, _TURNED = "dropped", "turned"
_TYPED = {_DROPPED: 0.25, _TURNED: 0.1}
_TYPED_CHARACTER = 0.02
"""With `_TYPED`, the prior share of typos that make each slip."""
_MEANT = {_DROPPED: 0.1, _TURNED: 0.05}
_MEANT_UNSEEN = 0.01
"""With `_MEANT`, the share of real lookalikes that differ so. Other characters go by frequency."""
_TYPO_RATE, _PRIOR_CELLS, _PRIOR_TYPOS = 0.003, 2_000, 10
_MOST_SLIPS = 2
_FURTHER_SLIP = 0.05
_LEAST_SIMILARITY = 0.5
_LONGEST = 400
_ESTABLISHED, _MOST_ESTABLISHED = 3, 1_000
_COMMONER = 2
_LEAST_KINSHIP = {True: 0.005, False: 0.05}
"""The least share of real values that look like a typo: within long words, and anywhere."""
_WORD_LETTERS = 5
_SHORT_CODE, _CODES_ALIKE = 3, 0.05
"""Short codes and numbered names look alike by chance, whatever the other values do."""
_NUMBER = re.compile(r"\d+")
_LEAST_DOUBT = 0.02
"""No forecast is surer than this against a value that it never saw."""
_MOST_REPEATS = 5
"""One misspelling counts so many times at most, lest a real value teach that it is a typo."""
_STEPS = 10

Spelling = tuple[str, str, tuple[str, ...]]
"""A column, a value, and the slips that would explain it."""


@dataclass(frozen=True)
class Variant:
    """A cell that could be a misspelling of `suggestion`."""

    suspect: Suspect
    slips: tuple[str, ...]
    if_real: float
    """The chance of a real value that is as rare and looks as alike, were the suggestion due."""


@dataclass(frozen=True)
class Speller:
    """Knows the established values of one column."""

    labels: Labels

    def variants(self, forecast: Forecast) -> Iterator[Variant]:
        """The cells that resemble their forecast, or else a much commoner value."""
        labels, choices = self.labels, forecast.choices
        values = labels.cells[forecast.rows]
        pairs = list(zip(values, choices.values[:, 0], strict=True))
        meant = {pair: self._meant(*pair) for pair in set(pairs)}
        cells = np.flatnonzero([bool(meant[pair]) for pair in pairs])
        targets = np.array([meant[pairs[cell]] for cell in cells], dtype=object)
        counts = labels.count(values[cells])
        lifts = labels.expect(choices, cells, values[cells], counts - 1) * labels.counts.total()
        # A real value gains by each repeat, and by a forecast that favours it in this row.
        weights = np.maximum(counts, lifts)
        forecast_chances = choices.confidences[cells, 0] * (choices.values[cells, 0] == targets)
        rarities = np.minimum(labels.rarity(counts), np.maximum(1 - forecast_chances, _LEAST_DOUBT))
        for at, (cell, target) in enumerate(zip(cells, targets, strict=True)):
            value, row = values[cell], int(forecast.rows[cell]) + 1
            slips = slips_between(target, value)
            evidence = f"the suggestion occurs {labels.counts[target]} times, this {counts[at]:.0f}"
            suspect = Suspect(row, labels.name, value, target, 0, METHOD, "known rows", evidence)
            alike = self._kinship[_within_words(target, value)] * prod(map(self._usual, slips))
            if len(target) <= _SHORT_CODE or _NUMBER.sub("0", value) == _NUMBER.sub("0", target):
                alike = max(alike, _CODES_ALIKE)
            yield Variant(suspect, slips, weights[at] * rarities[at] * alike)

    def _meant(self, value: str, forecast: str) -> str:
        """What `value` would be a typo for, or ""."""
        if value == forecast:
            return ""
        counts = self.labels.counts
        for target in (forecast, self._nearest.get(value, "")):
            if counts[target] >= _COMMONER * counts[value] and slips_between(target, value):
                return target
        return ""

    @cached_property
    def _established(self) -> list[str]:
        counts = self.labels.counts
        common = (value for value in counts if counts[value] >= _ESTABLISHED)
        return sorted(common, key=lambda value: (-counts[value], value))[:_MOST_ESTABLISHED]

    @cached_property
    def _nearest(self) -> dict[str, str]:
        """For each value, the closest one among those that are established and commoner."""
        counts, nearest = self.labels.counts, {}
        ranks = -np.array([counts[value] for value in self._established])
        for value, count in counts.items():
            commoner = self._established[: np.searchsorted(ranks, -count)]
            if len(value) <= _LONGEST and commoner:
                found = process.extractOne(
                    value, commoner, scorer=OSA.distance, score_cutoff=_MOST_SLIPS
                )
                nearest[value] = found[0] if found else ""
        return nearest

    @cached_property
    def _kinship(self) -> dict[bool, float]:
        """The share of the established values that look like a typo, within words and not."""
        pairs = [(self._nearest.get(value, ""), value) for value in self._established]
        kin = [_within_words(*pair) for pair in pairs if slips_between(*pair)]
        return {
            within: ((sum(kin) if within else len(kin)) + 2 * least) / (len(pairs) + 1) + least
            for within, least in _LEAST_KINSHIP.items()
        }

    @cached_property
    def _characters(self) -> dict[str, float]:
        counts = Counter("".join(self._established))
        return {character: count / counts.total() for character, count in counts.items()}

    def _usual(self, slip: str) -> float:
        return _MEANT.get(slip) or max(self._characters.get(slip, 0), _MEANT_UNSEEN)


def _within_words(meant: str, typed: str) -> bool:
    """Whether only long words differ. Real values differ so less often than by a code or ending."""
    changed = set(words(meant)) - set(words(typed))
    return all(word.isalpha() and len(word) >= _WORD_LETTERS for word in changed) and bool(changed)


def slips_between(meant: str, typed: str) -> tuple[str, ...]:
    """The distinct slips that turn `meant` into `typed`, or none if those are too far apart.

    A slip is a character that came in, one that was dropped, or two that were turned round.
    """
    if not meant or len(typed) > _LONGEST:
        return ()
    if OSA.normalized_similarity(meant, typed) < _LEAST_SIMILARITY:
        return ()
    edits = Levenshtein.editops(meant, typed)
    if len(edits) == 2 and OSA.distance(meant, typed) == 1:
        return (_TURNED,)
    came_in = sorted({typed[edit.dest_pos] for edit in edits if edit.tag != "delete"})
    slips = (*came_in, *(_DROPPED for edit in edits if edit.tag == "delete"))
    return slips if len(slips) <= _MOST_SLIPS else ()


def doubt_typos(variants: Sequence[Variant], cells: int) -> list[Suspect]:
    """Weigh the variants of a whole table, which has so many `cells` with labels."""
    spellings = [(one.suspect.column, one.suspect.value, one.slips) for one in variants]
    repeats = Counter(spellings)
    chances = [0.0] * len(variants)
    for _ in range(_STEPS):
        typos = dict.fromkeys(repeats, 0.0)
        for spelling, chance in zip(spellings, chances, strict=True):
            typos[spelling] += chance * min(1, _MOST_REPEATS / repeats[spelling])
        rates = _rates(typos, cells)
        chances = [
            rates[spelling] / (rates[spelling] + one.if_real)
            for spelling, one in zip(spellings, variants, strict=True)
        ]
    return [
        one.suspect._replace(confidence=chance)
        for one, chance in zip(variants, chances, strict=True)
        if chance >= LEAST_CHANCE
    ]


def _rates(typos: Mapping[Spelling, float], cells: int) -> dict[Spelling, float]:
    """How often each spelling's slips happen, going by the `typos` of all other spellings."""
    total = sum(typos.values())
    made: defaultdict[str, float] = defaultdict(float)
    for (_, _, slips), count in typos.items():
        for slip in set(slips):
            made[slip] += count
    rates = {}
    for spelling, own in typos.items():
        slips, others = spelling[-1], total - own
        shares = (
            (made[slip] - own + _PRIOR_TYPOS * _TYPED.get(slip, _TYPED_CHARACTER))
            / (others + _PRIOR_TYPOS)
            for slip in slips
        )
        rate = max(_TYPO_RATE, others / (cells + _PRIOR_CELLS))
        rates[spelling] = rate * prod(shares) * _FURTHER_SLIP ** (len(slips) - 1)
    return rates

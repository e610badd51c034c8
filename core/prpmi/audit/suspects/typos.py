"""Doubt a rare label that lies a keystroke or two from a likelier one.

The table's own typos teach how often they happen and which characters they bring in. Against
that stands the chance of a real value that merely looks alike, as codes and sizes do.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import OSA, Levenshtein

from prpmi.audit.suspects.forecasts import Forecast
from prpmi.audit.suspects.labels import Labels
from prpmi.audit.suspects.records import LEAST_CHANCE, Suspect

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
_LEAST_KINSHIP = 0.05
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
            alike = self._kinship * prod(map(self._usual, slips))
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
    def _kinship(self) -> float:
        """The share of the established values that look like a typo for another."""
        kin = [slips_between(self._nearest.get(value, ""), value) for value in self._established]
        return (sum(map(bool, kin)) + 2 * _LEAST_KINSHIP) / (len(kin) + 1) + _LEAST_KINSHIP

    @cached_property
    def _characters(self) -> dict[str, float]:
        counts = Counter("".join(self._established))
        return {character: count / counts.total() for character, count in counts.items()}

    def _usual(self, slip: str) -> float:
        return _MEANT.get(slip) or max(self._characters.get(slip, 0), _MEANT_UNSEEN)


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

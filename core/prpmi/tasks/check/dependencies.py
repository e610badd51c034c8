"""Find functional dependencies between columns, and the cells that violate them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import chi2_contingency

from prpmi.profile.groups import Repeats, codes_of
from prpmi.profile.sample import content_order
from prpmi.profile.schema import Rows
from prpmi.shared.arrays import Bools, Floats, Ints, Texts
from prpmi.tasks.check.findings import LEAST_CHANCE, Suspect
from prpmi.tasks.reading import Contents
from prpmi.values.column import Column
from prpmi.values.text import words

_SCREENED_ROWS = 20_000
_LEAST_PAIRS = 10
_MOST_KEYS = 3
_SETTLED = 0.75
"""The agreement beyond chance from which a key settles a column."""
_REPORTED, _DISPUTED = 0.3, (0.5, 0.9)
"""The same for a column that sources report on. At least one must be in dispute."""
_MOST_LUCK = 0.1
"""Reports tell little where they would agree more often than this by luck."""
_SOURCES = range(3, 201)
_ONE_REPORT_EACH = 0.95
_SIGNIFICANT = 1e-4


class Agreement(NamedTuple):
    """How alike a column is in rows that share a key."""

    beyond_luck: float
    """Cohen's kappa: 0 for no more than any two rows, 1 for always the same."""
    luck: float
    pairs: int


@dataclass(frozen=True)
class Reports:
    """Rows that repeat an entity, once for each source."""

    key: str
    source: str
    columns: tuple[str, ...]
    """What the sources report."""


@dataclass(frozen=True)
class Entities:
    """How a table's rows repeat each other."""

    keys: dict[str, list[str]]
    """For each column, the columns that settle it, best first."""
    reports: Reports | None


def find_entities(rows: Rows, columns: Mapping[str, Column], seed: int) -> Entities:
    """Compare every column among the rows that share each other column's value."""
    screened = content_order(rows, seed)[:_SCREENED_ROWS]
    codes = {name: codes_of(cells[screened]) for name, cells in rows.text.items()}
    luck = {name: _luck(cells) for name, cells in codes.items()}
    under = {key: _agreements(key, codes, luck) for key in codes}
    keys = {name: _settling(name, under) for name in codes}
    labels = [name for name, column in columns.items() if not column.kind.numeric]
    sources = [name for name in labels if codes[name].max(initial=-1) + 1 in _SOURCES]
    found = (_reports(key, under[key], sources, codes) for key in codes)
    return Entities(keys, max(filter(None, found), key=lambda r: len(r.columns), default=None))


def _luck(codes: Ints) -> float:
    counts = np.bincount(codes[codes >= 0])
    return float((counts * (counts - 1)).sum() / max(counts.sum() * (counts.sum() - 1), 1))


def _agreements(
    key: str, codes: Mapping[str, Ints], luck: Mapping[str, float]
) -> dict[str, Agreement]:
    repeats, found = Repeats(codes[key]), {}
    for name, cells in codes.items():
        share, pairs = repeats.agreement(cells)
        if name != key and pairs >= _LEAST_PAIRS and luck[name] < 1:
            found[name] = Agreement((share - luck[name]) / (1 - luck[name]), luck[name], pairs)
    return found


def _settling(name: str, under: Mapping[str, Mapping[str, Agreement]]) -> list[str]:
    """The best keys of a column. Agreement counts for more than reach."""
    gains = {
        key: found[name].beyond_luck ** 4 * found[name].pairs
        for key, found in under.items()
        if name in found and found[name].beyond_luck >= _SETTLED
    }
    return sorted(gains, key=lambda key: -gains[key])[:_MOST_KEYS]


def _reports(
    key: str, found: Mapping[str, Agreement], sources: list[str], codes: Mapping[str, Ints]
) -> Reports | None:
    keys = codes[key][codes[key] >= 0]
    if 2 * np.count_nonzero(np.bincount(keys)[keys] >= _SOURCES.start) <= len(keys):
        return None  # a few values that happen to recur, as round sums do, are no entities
    told = {name: one.beyond_luck for name, one in found.items() if one.luck <= _MOST_LUCK}
    reported = tuple(name for name in told if told[name] >= _REPORTED)
    disputed = [name for name in told if _DISPUTED[0] <= told[name] < _DISPUTED[1]]
    for source in sources if disputed else ():
        once = source not in (key, *reported) and _report_once(codes[key], codes[source])
        if once and any(_differ(codes[key], codes[source], codes[name]) for name in disputed):
            return Reports(key, source, reported)
    return None


def _report_once(keys: Ints, sources: Ints) -> bool:
    """Whether each source has one row at most for an entity, give or take."""
    pairs = (keys * (sources.max() + 1) + sources)[(keys >= 0) & (sources >= 0)]
    return len(np.unique(pairs)) > _ONE_REPORT_EACH * len(pairs)


def _differ(keys: Ints, sources: Ints, values: Ints) -> bool:
    """Whether some sources are outvoted more often than others."""
    known = (keys >= 0) & (sources >= 0) & (values >= 0)
    claims = pd.DataFrame({"key": keys, "source": sources, "value": values})[known]
    votes = claims.groupby(["key", "value"])["source"].transform("size")
    counts = pd.crosstab(claims["source"], votes < votes.groupby(claims["key"]).transform("max"))
    return counts.size > 0 and bool(chi2_contingency(counts).pvalue < _SIGNIFICANT)


@dataclass(frozen=True)
class Claims:
    """The cells of a column whose rows have a key. An option is one value for one entity."""

    key: str
    column: str
    rows: Ints
    keys: Texts
    values: Texts
    entities: Ints
    options: Ints
    readable: Bools
    """False for a text among numbers, which cannot be the truth."""

    @classmethod
    def of(cls, contents: Contents, key: str, column: str) -> "Claims":
        """Collect the claims, in row order."""
        text, strays = contents.rows.text, contents.strays[column]
        stated = text[column].copy()
        stated[list(strays)] = list(strays.values())
        rows = np.flatnonzero((stated != "") & (text[key] != ""))
        keys, values = text[key][rows], stated[rows]
        entities = codes_of(keys)
        options = pd.factorize(entities * len(rows) + codes_of(values))[0]
        return cls(key, column, rows, keys, values, entities, options, text[column][rows] != "")

    def for_option(self, weights: Floats | Bools) -> Floats:
        """For each claim, the total weight of the claims that say the same."""
        return np.bincount(self.options, weights)[self.options].astype(float)

    def for_entity(self, weights: Floats | Bools) -> Floats:
        """For each claim, the total weight of the claims about its entity."""
        return np.bincount(self.entities, weights)[self.entities].astype(float)

    def leaders(self, scores: Floats) -> Ints:
        """For each claim, the best-scoring claim about its entity. Ties go by spelling."""
        spelling = pd.factorize(self.values, sort=True)[0]
        order = np.lexsort((spelling, -scores, self.entities))
        return order[np.searchsorted(self.entities[order], self.entities)]

    def suspects(
        self, doubted: Bools, chances: Floats, leaders: Ints, method: str
    ) -> list[Suspect]:
        """The `doubted` claims, each with its leader as the suggestion."""
        everyone = np.ones(len(self.rows))
        backers, totals = self.for_option(everyone), self.for_entity(everyone)
        return [
            Suspect(
                int(self.rows[claim]) + 1,
                self.column,
                self.values[claim],
                self.values[leaders[claim]],
                float(chances[claim]),
                method,
                "known rows",
                f"{backers[leaders[claim]]:.0f} of {totals[claim]:.0f} "
                f"with {self.key} = {self.keys[claim]} have the suggestion",
            )
            for claim in np.flatnonzero(doubted & self.readable[leaders])
        ]


METHOD = "repeated rows"
_MOST_SLIPS = 0.85
"""Even lone, rare dissent is a real exception now and then."""
_USUAL_SLIPS = 0.025
"""Slips explain dissent in up to about this share of rows. More suggests a rule with exceptions."""


def doubt_dissenters(contents: Contents, column: str, keys: Sequence[str]) -> list[Suspect]:
    """The cells that a key's other rows outvote, unless another key's rows bear them out."""
    suspects, borne_out = [], np.zeros(len(contents.rows), dtype=bool)
    for key in keys:
        claims = Claims.of(contents, key, column)
        votes = claims.for_option(claims.readable)
        leaders = claims.leaders(votes)
        outvoted = votes < votes[leaders]
        borne_out[claims.rows[~outvoted & (votes > 1)]] = True
        chances = _chances(claims, votes, leaders, outvoted)
        suspects += claims.suspects(chances >= LEAST_CHANCE, chances, leaders, METHOD)
    return [suspect for suspect in suspects if not borne_out[suspect.row - 1]]


def _chances(claims: Claims, votes: Floats, leaders: Ints, outvoted: Bools) -> Floats:
    """Slips are few and lonely. Real exceptions, such as two towns of one name, come in packs."""
    dissent = (outvoted & claims.readable).sum()
    lonely = ((outvoted & (votes == 1)).sum() + 1) / (dissent + 1)
    contested = (claims.for_entity(claims.readable) > 2).sum()
    few = min(1.0, (_USUAL_SLIPS * contested + 1) / max(dissent, 1))
    lead = votes[leaders] / (claims.for_entity(claims.readable) + 1)
    chances = np.where(outvoted, _MOST_SLIPS * lonely * few * lead / np.maximum(votes, 1), 0.0)
    for claim in np.flatnonzero(outvoted):
        if _reworded(claims.values[claim], claims.values[leaders[claim]]):
            chances[claim] = lead[claim]
    return chances


def _reworded(one: str, other: str) -> bool:
    """Whether one name is the other with words added, as "Acme Ltd" is."""
    fewer, more = sorted((set(words(one)), set(words(other))), key=len)
    return fewer <= more and any(map(str.isalpha, fewer))

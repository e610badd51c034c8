"""Learn which sources to trust where several report on each entity, and doubt the rest.

Expectation-maximisation alternates between each entity's true values and each source's
reliability. A majority misleads when sources copy each other, so sources that share their
mistakes also share one vote (after Dong, Berti-Equille and Srivastava).
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from prpmi.profile.groups import codes_of
from prpmi.shared.arrays import Bools, Floats, Ints, Texts
from prpmi.tasks.check.dependencies import Reports
from prpmi.tasks.check.findings import LEAST_CHANCE, LIKELY, Suspect
from prpmi.tasks.reading import Contents

METHOD = "trusted sources"
_STEPS = 20
_FIRST_RELIABILITY, _FIRST_WEIGHT = 0.7, 2
_POOLED_WEIGHT = 100
"""A source's record over all columns counts as so many claims in each."""
_WRONG_VALUES = 10
"""A wrong claim is taken to pick among so many values."""
_LEAST_VOTE = 0.05
_FIRST_COPYING_POWER = 4
_NAMED_SOURCES = 3


@dataclass(frozen=True)
class _Claims:
    """The cells of a column whose rows have a key. An option is one value for one entity."""

    rows: Ints
    values: Texts
    entities: Ints
    options: Ints
    readable: Bools
    """False for a text among numbers, which cannot be the truth."""
    sources: Ints
    count: int

    @classmethod
    def of(cls, contents: Contents, keys: Texts, column: str, sources: Ints) -> "_Claims":
        stated = contents.stated(column)
        rows = np.flatnonzero((stated != "") & (keys != ""))
        entities, readable = codes_of(keys[rows]), contents.rows.known(column)[rows]
        options = pd.factorize(entities * len(rows) + codes_of(stated[rows]))[0]
        count = int(sources.max()) + 1
        return cls(rows, stated[rows], entities, options, readable, sources[rows], count)

    def leaders(self, scores: Floats) -> Ints:
        """For each claim, the best-scoring claim about its entity. Ties go by spelling."""
        spelling = pd.factorize(self.values, sort=True)[0]
        order = np.lexsort((spelling, -scores, self.entities))
        return order[np.searchsorted(self.entities[order], self.entities)]

    def tally(self, weights: Floats) -> Floats:
        """Each source's total."""
        return np.bincount(self.sources, weights, self.count).astype(float)

    def copying(self, weights: Floats) -> Floats:
        """For each pair of sources, the share of their claims that they have in common."""
        ones = np.ones(len(weights))
        same, met = (
            (self._grid(units, weights).T @ self._grid(units, ones)).toarray()
            for units in (self.options, self.entities)
        )
        shares: Floats = np.minimum(same / (np.maximum(met, met.T) + 1), 1)
        np.fill_diagonal(shares, 1)
        return shares

    def truth(self, reliability: Floats, copying: Floats) -> Floats:
        """The chance that each claim is true."""
        ones = np.ones(len(self.sources))
        company = (self._grid(self.options, ones) @ copying)[self.options, self.sources]
        votes = np.log(_WRONG_VALUES * reliability / (1 - reliability)).clip(_LEAST_VOTE)
        scores = _pooled(self.options, votes[self.sources] / company)
        scores[~self.readable] = 0
        best = np.zeros(len(scores))
        np.maximum.at(best, self.entities, scores)
        odds = np.exp(scores - best[self.entities])
        return odds / _pooled(self.entities, odds / _pooled(self.options))

    def _grid(self, units: Ints, weights: Floats) -> sparse.csr_matrix:
        return sparse.csr_matrix((weights, (units, self.sources)), (units.max() + 1, self.count))


def doubt_sources(contents: Contents, reports: Reports) -> tuple[list[Suspect], str]:
    """The claims that more trusted sources contradict, and a sentence on whom to trust."""
    names = contents.rows.text[reports.source]
    sources = codes_of(names) + 1  # rows that name no source count as one more
    keys = contents.rows.text[reports.key]
    panels = [_Claims.of(contents, keys, column, sources) for column in reports.columns]
    truths, reliability = _learn(panels)
    suspects = []
    for column, claims, truth in zip(reports.columns, panels, truths, strict=True):
        leaders = claims.leaders(truth)
        doubted = (1 - truth >= LEAST_CHANCE) & (truth[leaders] > np.maximum(truth, LIKELY))
        backers, totals = _pooled(claims.options)[leaders], _pooled(claims.entities)
        for at in np.flatnonzero(doubted & claims.readable[leaders]):
            row, (value, suggestion) = int(claims.rows[at]), claims.values[[at, leaders[at]]]
            share = f"{backers[at]} of {totals[at]} with {reports.key} = {keys[row]}"
            cited = METHOD, "known rows", f"{share} have the suggestion"
            suspects.append(Suspect(row + 1, column, value, suggestion, 1 - truth[at], *cited))
    rated = {name: reliability[source] for name, source in zip(names, sources, strict=True) if name}
    return suspects, _describe(reports, rated)


def _pooled(units: Ints, weights: Floats | None = None) -> Floats:
    """For each claim, the total weight of those with its option or its entity."""
    return np.asarray(np.bincount(units, weights)[units])


def _learn(panels: list[_Claims]) -> tuple[list[Floats], Floats]:
    """The chance that each claim of each panel is true, and each source's reliability."""
    first = np.full(panels[0].count, _FIRST_RELIABILITY)
    ones = [np.ones(len(panel.sources)) for panel in panels]
    made = [panel.tally(claims) for panel, claims in zip(panels, ones, strict=True)]
    # Before any truth is known, only sources that nearly always agree count as copies.
    truths = [
        panel.truth(first, panel.copying(claims) ** _FIRST_COPYING_POWER)
        for panel, claims in zip(panels, ones, strict=True)
    ]
    for _ in range(_STEPS):
        hits = [panel.tally(truth) for panel, truth in zip(panels, truths, strict=True)]
        pooled = (sum(hits) + _FIRST_WEIGHT * first) / (sum(made) + _FIRST_WEIGHT)
        truths = [
            panel.truth(
                (right + _POOLED_WEIGHT * pooled) / (claims + _POOLED_WEIGHT),
                panel.copying(1 - truth),
            )
            for panel, truth, right, claims in zip(panels, truths, hits, made, strict=True)
        ]
    return truths, pooled


def _describe(reports: Reports, rated: dict[str, float]) -> str:
    ranked = sorted(rated, key=lambda name: (-round(rated[name], 6), name))
    named = min(_NAMED_SOURCES, len(ranked) // 2)
    best, worst = (
        ", ".join(f"{name} ({rated[name]:.0%})" for name in names)
        for names in (ranked[:named], ranked[::-1][:named])
    )
    return (
        f"Rows repeat each {reports.key}, once for each {reports.source}. "
        f"Most often right: {best}. Least often: {worst}."
    )

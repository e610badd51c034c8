"""Find the columns that name an entity, and the column that says who reported each row."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import chi2_contingency

from prpmi.pipeline.sample import content_order
from prpmi.profile.column import Column
from prpmi.profile.rows import Rows
from prpmi.shared.arrays import Ints, Texts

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


def codes_of(cells: Texts) -> Ints:
    """A number for each distinct text, and -1 for a gap."""
    return pd.factorize(np.where(cells == "", np.array(None), cells))[0]


def _luck(codes: Ints) -> float:
    counts = np.bincount(codes[codes >= 0])
    return float((counts * (counts - 1)).sum() / max(counts.sum() * (counts.sum() - 1), 1))


def _pairs(keys: Ints) -> tuple[Ints, Ints]:
    """Each row that has an earlier one with its key, and that row."""
    order = np.argsort(keys, kind="stable")
    same = (np.diff(keys[order]) == 0) & (keys[order[1:]] >= 0)
    return order[1:][same], order[:-1][same]


def _agreements(
    key: str, codes: Mapping[str, Ints], luck: Mapping[str, float]
) -> dict[str, Agreement]:
    later, earlier = _pairs(codes[key])
    found = {}
    for name, cells in codes.items():
        ours, theirs = cells[later], cells[earlier]
        agree = (ours == theirs)[(ours >= 0) & (theirs >= 0)]
        if name != key and len(agree) >= _LEAST_PAIRS and luck[name] < 1:
            beyond = (agree.mean() - luck[name]) / (1 - luck[name])
            found[name] = Agreement(beyond, luck[name], len(agree))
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

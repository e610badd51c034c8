"""Find functional dependencies between columns, and the sources that report on entities."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import chi2_contingency

from prpmi.profile.groups import Repeats, codes_of
from prpmi.profile.sample import content_order
from prpmi.profile.schema import Rows
from prpmi.shared.arrays import Ints
from prpmi.values.column import Column
from prpmi.values.kinds import Kind

_SCREENED_ROWS = 20_000
_LEAST_PAIRS = 10
_MOST_KEYS = 3
_SETTLED, _SETTLED_FIRMLY = 0.6, 0.9
"""The agreement beyond chance from which a key settles a column. Numbers and flags, which
often agree without one following from the other, take the second."""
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
    keys = {name: _settling(name, under, columns) for name in codes}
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


def _settling(
    name: str, under: Mapping[str, Mapping[str, Agreement]], columns: Mapping[str, Column]
) -> list[str]:
    """The best keys of a column. Agreement counts for more than reach."""
    gains = {}
    for key, found in under.items():
        kinds = {columns[key].kind, columns[name].kind}
        least = _SETTLED_FIRMLY if any(k.numeric or k is Kind.BOOLEAN for k in kinds) else _SETTLED
        is_measure = columns[key].kind is Kind.NUMBER
        if name in found and found[name].beyond_luck >= least and not is_measure:
            gains[key] = found[name].beyond_luck ** 4 * found[name].pairs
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

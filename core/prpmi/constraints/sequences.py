"""Rules between a row and the one above: numberings, regular times, running balances and stocks."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations, product
from math import comb
from typing import NamedTuple, cast

import numpy as np
import pandas as pd

from prpmi.profile.groups import group_numbers
from prpmi.profile.schema import Rows
from prpmi.shared.arrays import Bools, Floats, Ints
from prpmi.values.column import Column
from prpmi.values.dates import DAY, DateNotation
from prpmi.values.forms import Form

SURE = 0.95
"""The least confidence at which other rows settle a gap."""
_COUNTER = re.compile(r"(.*?)([0-9]{1,15})([^0-9]*)")
_MONTH, _WORKING_DAY = "month", "working day"
_MOST_GROUPINGS, _MOST_SUMS, _PROBES = 4, 3_000, 12
_LEAST_HELD = 0.6
"""A numbering may skip so often, and still settle a gap that fits between its neighbours."""
_TRAINING_WEIGHT = 10
"""How many tests on the table being filled the whole of the training table counts for."""
_UNBROKEN_REACH = 2
_MARGIN_BITS = 6


class Derived(NamedTuple):
    """A gap that other rows settle."""

    row: int
    column: str
    text: str
    confidence: float
    read: tuple[int, ...]
    evidence: str


@dataclass(frozen=True)
class Recurrence:
    """A column is its `base` in the row above, plus a step or plus and minus other columns."""

    column: str
    base: str
    group: str = ""
    """The row above is the last one that has the same value in this column."""
    step: float = 0.0
    unit: str = ""
    """What the step of a date counts, if not the column's own unit."""
    terms: tuple[tuple[str, int], ...] = ()
    lagged: bool = False
    """Whether the terms are those of the row above, as in a statement with the newest first."""
    blank_is_zero: bool = False
    """As with debit and credit. A row that has none of the terms still lacks one."""
    held: int = 0
    tested: int = 0

    @property
    def columns(self) -> list[str]:
        names = (self.column, self.base, self.group, *dict(self.terms))
        return list(dict.fromkeys(filter(None, names)))

    def describe(self, columns: Mapping[str, Column]) -> str:
        form, size, where = columns[self.column].form, abs(self.step), " above" * self.lagged
        step = f"{size:.12g} {self.unit}{'s' * (size != 1)}" if self.unit else f"{size:.12g}"
        if form and isinstance(form.notation, DateNotation) and not self.unit:
            step = form.distance(size)
        parts = [(step, self.step), *((f"{name}{where}", sign) for name, sign in self.terms)]
        added = "".join(f" {'-' if sign < 0 else '+'} {part}" for part, sign in parts if sign)
        within = f" within each {self.group}" if self.group else ""
        return f"{self.column} = {self.base} above{added}{within}"


class Chain:
    """A recurrence laid along the rows of a table, group by group, in whole units."""

    def __init__(self, rule: Recurrence, rows: Rows, columns: Mapping[str, Column]) -> None:
        self.rule, self.rows, self.columns = rule, rows, columns
        forms = [columns[name].form for name in rule.columns if name != rule.group]
        self.scale = 10.0 ** min(max(form.decimals if form else 0 for form in forms), 6)
        self.order, self.linked = _in_groups(rows, rule.group)
        self.values = self._read(rule.column)
        self.terms = np.array([self._read(name) * sign for name, sign in rule.terms])
        self.terms = self.terms.reshape(len(rule.terms), len(self.order))
        if rule.lagged:
            self.terms = np.roll(self.terms, 1, axis=1)
        if rule.blank_is_zero:
            self.terms[np.isnan(self.terms) & ~np.isnan(self.terms).all(axis=0)] = 0
        changes = np.where(self.linked, self.terms.sum(axis=0), np.nan)
        changes += round(rule.step * self.scale)
        # Within a stretch of known changes, the value less their sum stays the same.
        self.stretches, self.sums = np.cumsum(np.isnan(changes)), np.nancumsum(changes)
        self.levels = self.values - self.sums

    def tests(self) -> Bools:
        """Whether the rule leads from each known cell to the next."""
        if self.rule.base != self.rule.column:
            misses = (self.values - np.roll(self._read(self.rule.base), 1))[self.linked]
            return misses[~np.isnan(misses)] == 0
        known = ~np.isnan(self.levels)
        return (np.diff(self.levels[known]) == 0)[np.diff(self.stretches[known]) == 0]

    def derive(self) -> Iterator[Derived]:
        """The cells that follow, if this table bears the rule out."""
        tests, rule = self.tests(), self.rule
        if not tests.any():
            return
        weight = min(rule.tested, _TRAINING_WEIGHT)
        broken = (~tests).sum() + weight * (1 - rule.held / rule.tested)
        chance = float(1 - (broken + 0.05) / (len(tests) + weight))
        if rule.base != rule.column:
            yield from self._carried(chance)
            return
        yield from self._values(chance, np.inf if broken else _UNBROKEN_REACH)
        yield from self._terms(chance)

    def _carried(self, chance: float) -> Iterator[Derived]:
        rule, text = self.rule, self.rule.describe(self.columns)
        lower, upper = self.order[self.linked], np.roll(self.order, 1)[self.linked]
        for name, rows, other, others in (
            (rule.column, lower, rule.base, upper),
            (rule.base, upper, rule.column, lower),
        ):
            due = ~self.rows.known(name)[rows] & self.rows.known(other)[others]
            for row, read in zip(rows[due].tolist(), others[due].tolist(), strict=True):
                value = self._write(name, self.rows.numbers[other][read], read)
                evidence = f"{text}, with {self._quote(other, read)}"
                yield Derived(row, name, value, chance, (read,), evidence)

    def _values(self, chance: float, reach: float) -> Iterator[Derived]:
        """A gap's value from the known cells above and below, which must agree."""
        name, text = self.rule.column, self.rule.describe(self.columns)
        known = np.flatnonzero(~np.isnan(self.levels))
        levels, stretches = self.levels[known], self.stretches[known]
        enclosed = (levels[2:] == levels[:-2]) & (stretches[2:] == stretches[:-2])
        between = 1 - ((levels[1:-1] != levels[2:])[enclosed].sum() + 0.02) / (enclosed.sum() + 1)
        gaps = np.flatnonzero(np.isnan(self.levels))
        for at, place in zip(gaps.tolist(), np.searchsorted(known, gaps).tolist(), strict=True):
            near = known[max(place - 1, 0) : place + 1].tolist()
            ends = [end for end in near if self.stretches[end] == self.stretches[at]]
            values = [self.levels[end] + self.sums[at] for end in ends]
            read = tuple(self.order[ends].tolist())
            spelt = {
                self._write(name, v / self.scale, r) for v, r in zip(values, read, strict=True)
            }
            if len(spelt) != 1:
                continue
            sure = float(between) if len(ends) > 1 else chance ** min(abs(ends[0] - at), reach)
            self.values[at] = values[0] if sure >= SURE else np.nan
            quotes = [self._quote(name, row) for row in read] + self._quoted_terms(at, name)
            evidence = f"{text}, with {'; '.join(quotes)}"
            yield Derived(int(self.order[at]), name, spelt.pop(), sure, read, evidence)

    def _terms(self, chance: float) -> Iterator[Derived]:
        """The one unknown term between two values."""
        rule, text, unknown = self.rule, self.rule.describe(self.columns), np.isnan(self.terms)
        rests = self.values - np.roll(self.values, 1) - np.nansum(self.terms, axis=0)
        for (name, sign), lacking in zip(rule.terms, unknown, strict=True):
            alone = rests * sign > 0 if rule.blank_is_zero else unknown.sum(axis=0) == 1
            for at in np.flatnonzero(lacking & alone & self.linked & ~np.isnan(rests)).tolist():
                row, read = int(self.order[at - rule.lagged]), self.order[at - 1 : at + 1].tolist()
                quotes = [self._quote(rule.column, one) for one in read]
                evidence = f"{text}, with {'; '.join(quotes + self._quoted_terms(at, name))}"
                value = self._write(name, rests[at] * sign / self.scale, row)
                yield Derived(row, name, value, chance, tuple(read), evidence)

    def _quote(self, name: str, row: int) -> str:
        return f"{name} in row {row + 1}: {self.rows.text[name][row] or '(filled)'}"

    def _quoted_terms(self, at: int, solved: str) -> list[str]:
        row, names = self.order[at - self.rule.lagged], dict(self.rule.terms)
        return [self._quote(n, row) for n in names if n != solved and self.rows.text[n][row]]

    def _read(self, name: str) -> Floats:
        values = _counted(self.rows, self.columns[name], self.rule.unit)
        return np.round(values[self.order] * self.scale)

    def _write(self, name: str, value: float, like: int) -> str:
        """Spell `value` as the cell in the row `like` is spelt."""
        form = self.columns[name].form
        if form is None:
            before, digits, after = cast(re.Match[str], _count(self.rows.text[name][like])).groups()
            width = len(digits) if self._padded(name) else 1
            return f"{before}{int(value):0{width}}{after}" if value >= 0 else ""
        if self.rule.unit == _WORKING_DAY:
            value = float(np.busday_offset(np.datetime64(0, "D"), int(value)).astype(int))
        elif self.rule.unit == _MONTH:
            model = pd.Timestamp(self.rows.numbers[name][like], unit="D")
            first = pd.Timestamp(np.datetime64(int(value), "M"))
            day = first.days_in_month if model.is_month_end else model.day
            value = first.timestamp() / DAY + day - 1
        return form.notation.write(value + 0.0, None)

    def _padded(self, name: str) -> bool:
        counts = filter(None, map(_count, self.rows.text[name][:_PROBES]))
        return any(one[2].startswith("0") for one in counts)


_count = _COUNTER.fullmatch


def _stem(text: str) -> tuple[str, ...]:
    """What stands around a text's last number. In a numbering it stays the same."""
    return found.group(1, 3) if (found := _count(text[-40:])) else ()


def _counted(rows: Rows, column: Column, unit: str) -> Floats:
    """A column's numbers, the last number in each of its texts, or its dates in a `unit`."""
    if column.form is None:
        found = (_count(text[-40:]) for text in rows.text[column.name])
        return np.array([float(one[2]) if one else np.nan for one in found])
    values = rows.numbers[column.name]
    if not unit:
        return values
    days = np.nan_to_num(values).astype("datetime64[D]")
    if unit == _MONTH:
        return values * 0 + days.astype("datetime64[M]").astype(float)
    return values * 0 + np.busday_count(np.datetime64(0, "D"), days)


def _in_groups(rows: Rows, group: str) -> tuple[Ints, Bools]:
    """The rows by group, and which follow the one before with no row of unknown group between."""
    groups = group_numbers(rows, [group] if group else [])
    order = np.argsort(groups, kind="stable")
    same = np.diff(groups[order], prepend=-1) == 0
    unbroken = np.diff(np.cumsum(groups < 0)[order], prepend=0) == 0
    return order, same & unbroken & (groups[order] >= 0)


def find_recurrences(
    rows: Rows, columns: Mapping[str, Column], filled: Collection[str]
) -> tuple[Recurrence, ...]:
    """The best rule of each column that bears on a `filled` one. Rows are in the table's order."""
    repeats = {name: len(set(texts)) for name, texts in rows.text.items()}
    groups = [
        name
        for name, column in columns.items()
        if 1 < repeats[name] <= len(rows) / 3 and not (column.form and column.form.decimals)
    ]
    groups.sort(key=lambda name: name in rows.numbers)
    best: dict[str, Recurrence] = {}
    for group in ["", *groups[:_MOST_GROUPINGS]]:
        order, linked = _in_groups(rows, group)
        pairs = rows.view(order[linked]), rows.view(np.roll(order, 1)[linked])
        steps = (one for name in filled for one in _steps(columns[name], *pairs))
        for rule in (*steps, *_balances(columns, *pairs)):
            if group in rule.columns or not any(name in filled for name in rule.columns):
                continue
            tests = Chain(replace(rule, group=group), rows, columns).tests()
            rule = replace(rule, group=group, held=int(tests.sum()), tested=len(tests))
            if _convincing(rule, columns) and _share(rule) > _share(best.get(rule.column)):
                best[rule.column] = rule
    return tuple(best.values())


def _share(rule: Recurrence | None) -> float:
    return rule.held / rule.tested if rule else 0.0


def _convincing(rule: Recurrence, columns: Mapping[str, Column]) -> bool:
    """Three cells show a numbering or a calendar, as in a spreadsheet. Amounts take more."""
    form = columns[rule.column].form
    counts = not form or rule.step == 1 or isinstance(form.notation, DateNotation)
    least = _LEAST_HELD if rule.step and not rule.group and rule.tested >= _PROBES else 0.85
    return rule.held >= max(2 if counts else 5, least * rule.tested)


def _steps(column: Column, lower: Rows, upper: Rows) -> Iterator[Recurrence]:
    """A rule for the commonest difference between neighbours, in each unit that may count it."""
    name = column.name
    both = np.flatnonzero(lower.known(name) & upper.known(name))[: 4 * _PROBES]
    alike = [at for at in both if _stem(lower.text[name][at]) == _stem(upper.text[name][at])]
    pairs = [rows.view(both if column.form else np.array(alike, int)) for rows in (lower, upper)]
    for unit in _units(column.form, lower.numbers[name][both] if column.form else ()):
        steps = _counted(pairs[0], column, unit) - _counted(pairs[1], column, unit)
        sizes, counts = np.unique(steps[~np.isnan(steps)].round(6), return_counts=True)
        if len(sizes) and sizes[counts.argmax()] and 2 * counts.max() > len(both):
            yield Recurrence(name, name, step=float(sizes[counts.argmax()]), unit=unit)


def _units(form: Form | None, values: Floats | Sequence[float]) -> list[str]:
    if not (form and isinstance(form.notation, DateNotation) and form.notation.unit == DAY):
        return [""]
    days = pd.to_datetime(values, unit="D")
    if days.day.nunique() == 1 or days.is_month_end.all():
        return [_MONTH, ""]
    return ["", _WORKING_DAY] if (days.day_of_week < 5).all() else [""]


def _balances(columns: Mapping[str, Column], lower: Rows, upper: Rows) -> Iterator[Recurrence]:
    """For each number column, the signed sum of others that its changes match best."""
    names, count = list(lower.numbers), min(len(lower), 20 * _PROBES)
    if len(names) < 2 or not count:
        return
    here, above = (
        np.column_stack([rows.numbers[name][:count] for name in names]) for rows in (lower, upper)
    )
    signs = _signs(len(names))
    for place, name in enumerate(names):
        changes = here[:, place] - above[:, place]
        probes = np.flatnonzero(np.abs(changes) > 0)[:_PROBES]
        worth = np.log2(max(len(set(changes[probes].round(6))), 1))
        least = max(len(probes) / 2, (np.log2(len(signs)) + _MARGIN_BITS) / max(worth, 0.1))
        if len(probes) < least:
            continue
        carried = (above[probes] == here[probes, place, None]).sum(axis=0)
        if carried.max() >= least:
            yield Recurrence(name, names[carried.argmax()])
        for lagged, values in enumerate((here[probes], above[probes])):
            values[:, place] = 0
            hits = (np.abs(signs @ np.nan_to_num(values).T - changes[probes]) < 1e-6).sum(axis=1)
            if hits.max() >= least:
                best = signs[hits.argmax()].astype(int).tolist()
                terms = [(other, sign) for other, sign in zip(names, best, strict=True) if sign]
                terms.sort(key=lambda term: -term[1])
                rule = Recurrence(name, name, terms=tuple(terms), lagged=bool(lagged))
                sparse = np.isnan(values[:, np.nonzero(best)[0]]).mean() > 1 / 3
                yield replace(rule, blank_is_zero=bool(sparse and len(terms) > 1))


@cache
def _signs(width: int) -> Floats:
    """(sums, columns): each way to add and subtract up to three columns, the shortest first."""
    sizes = [n for n in (1, 2, 3) if n == 1 or comb(width, n) * 2**n <= _MOST_SUMS]
    return np.array(
        [
            np.bincount(places, signs, width)
            for size in sizes
            for places in combinations(range(width), size)
            for signs in product((1, -1), repeat=size)
        ]
    )

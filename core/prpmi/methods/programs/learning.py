"""Learn programs from a column's known cells, a few of which may be wrong.

Programs are searched for on a few cells and tested on the others. Each is worth the bits of the
answers that it explains, less its own.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from math import log2
from typing import NamedTuple

import numpy as np

from prpmi.methods.programs.inputs import FEW, NARROW, Inputs
from prpmi.methods.programs.language import Row, Term, cheapest, columns_read, literal, shared_start
from prpmi.methods.programs.model import shape
from prpmi.methods.programs.numbers import plainest
from prpmi.methods.programs.search import Search
from prpmi.methods.programs.texts import tokens_of
from prpmi.shared.arrays import Bools, Floats, Texts
from prpmi.values.column import Column
from prpmi.values.kinds import Kind

_SEEDS, _CHECKS, _REFINEMENTS, _MOST_POOLS, _MOST_LEVELS, _BRANCHES = 4, 8, 3, 6, 6, 3
_PROGRAMS, _SHORT = 48, 24
_IF_BITS, _WRONG_BITS = 4, 6
_LUCK_BITS = 16
"""How unlikely it must be that a condition picks only right answers by chance."""


class Scored(NamedTuple):
    """A program, and how it does on the known cells."""

    gain: float
    term: Term
    right: Bools
    wrong: Bools


def same(column: Column, one: str | None, other: str) -> bool:
    """Whether two texts are one value of the column."""
    if one == other or not one or not (column.form or column.spellings):
        return one == other
    if not column.form:
        return one.casefold() == other.casefold()
    return bool(np.ptp(column.form.read([one, other])) <= 1e-9 * column.form.step)


@dataclass
class Learner:
    """Some known cells of a column, as they are written, with their rows."""

    column: Column
    inputs: Inputs
    rows: Sequence[Row]
    answers: Sequence[str]
    searches: int
    """How many more searches may be run, which bounds the time."""
    _found: dict[tuple[int, ...], list[Term]] = field(default_factory=dict)

    def learn(self) -> list[Scored]:
        """The programs that are worth most, the best first."""
        cells = list(range(len(self.rows)))
        found = self._learn(cells, _BRANCHES) + [self._score(t, cells) for t in self._bands()]
        found = [one for one in found if columns_read(one.term.expression)]
        return sorted(found, key=lambda one: -one.gain)[:_PROGRAMS]

    @cached_property
    def _bits(self) -> tuple[float, Floats]:
        """What it takes to write down what all answers share, and the rest of each."""
        start = shared_start(list(self.answers))
        end = shared_start([answer[len(start) :][::-1] for answer in self.answers])
        counts, seen, bits = Counter(self.answers), set(), []
        for answer in self.answers:
            own = answer[len(start) : len(answer) - len(end)]
            spelt = sum(3.3 if sign.isdigit() else 4 * sign.isalpha() for sign in own)
            bits.append(log2(len(self.answers) / counts[answer]) if answer in seen else spelt)
            seen.add(answer)
        return sum(
            literal(part, len(counts) > 1).cost + 2 for part in (start, end) if part
        ), np.array(bits)

    def _score(self, term: Term, cells: Sequence[int]) -> Scored:
        right, wrong = np.zeros((2, len(self.rows)), dtype=bool)
        for cell in cells:
            made = self.rows[cell](term.expression)
            right[cell] = same(self.column, made, self.answers[cell])
            wrong[cell] = made is not None and not right[cell]
        shared, bits = self._bits
        lost = _WRONG_BITS * (wrong.sum() if len(self.rows) >= FEW else len(cells) - right.sum())
        return Scored(shared + bits[right].sum() - lost - term.cost, term, right, wrong)

    def _learn(self, cells: list[int], branches: int) -> list[Scored]:
        """Programs for `cells`, with up to so many `branches`."""
        found: dict[object, Scored] = {}
        for pool, wide in self._pools(cells):
            found |= {one.term.expression: one for one in self._from_pool(pool, cells, wide)}
            # A long program for a few cells may yet lose to two short ones.
            done = (
                one
                for one in found.values()
                if one.right[cells].mean() > 0.7 + 3 * one.wrong[cells].mean()
            )
            if any(len(cells) > _SEEDS or one.term.cost < _SHORT for one in done):
                break
        ranked = sorted(found.values(), key=lambda one: -one.gain - _WRONG_BITS * one.wrong.sum())
        kinds = defaultdict[bytes, list[Scored]](list)
        for one in ranked[: None if len(cells) < FEW else 3] if branches > 1 else ():
            if not one.right[cells].all():
                kinds[one.right.tobytes()].append(one)
        for alike in list(kinds.values())[: 3 if len(self.rows) < FEW else 1]:
            ranked += [self._score(term, cells) for term in self._branched(alike, cells, branches)]
        return sorted(ranked, key=lambda one: -one.gain)

    def _pools(self, cells: list[int]) -> Iterator[tuple[list[int], bool]]:
        """Sets of cells that one program may explain, and whether to search widely in each."""
        amount = self.column.kind in (Kind.NUMBER, Kind.INTEGER)
        wide = bool(self.inputs.copied) or len(self.inputs.columns) <= NARROW or not amount
        yield cells, wide
        if len(cells) <= _SEEDS + 1:
            pairs = combinations(cells, len(cells) - 1) if len(cells) > 2 else ()
            yield from ((list(pool), wide) for pool in pairs)
            return
        if not (self.inputs.copied or self.column.form):
            return
        yield cells[len(cells) // 2 :], wide
        keys = [[shape(answer) for answer in self.answers]] if wide and not amount else []
        for name, column in self.inputs.columns.items():
            if not (column.mostly_unique or (column.form and column.form.decimals)):
                keys.append([row(("cell", name)) for row in self.rows])
        pools = []
        for key in keys:
            if 1 < len(levels := Counter(key[cell] for cell in cells)) <= _MOST_LEVELS:
                pools += [
                    [c for c in cells if key[c] == level] for level, _ in levels.most_common()
                ]
        pools = [pool for pool in pools if len(pool) >= min(_CHECKS, len(cells) // 4 + 1)]
        yield from (
            (pool, bool(self.inputs.copied) and place < 2)
            for place, pool in enumerate(pools[:_MOST_POOLS])
        )

    def _from_pool(self, pool: list[int], cells: list[int], wide: bool) -> list[Scored]:
        """Search on a few of the pool's cells, and again with one that the result gets wrong."""
        firsts = list({self.answers[cell]: cell for cell in reversed(pool)}.values())
        seeds = list(dict.fromkeys([*sorted(firsts), *pool]))[:_SEEDS]
        checks, found = [cell for cell in pool if cell not in seeds][:_CHECKS], list[Scored]()
        for _ in range(_REFINEMENTS):
            tried = (self._score(term, checks) for term in self._search(tuple(seeds), wide))
            hopeful = [one.term for one in tried if 2 * one.right.sum() >= one.wrong.sum()]
            scored = [self._score(term, cells) for term in hopeful]
            found += scored
            best = max(scored, key=lambda one: one.gain, default=None)
            missed = [cell for cell in pool if best and best.wrong[cell]]
            if not 0 < len(missed) <= 0.6 * len(pool):
                break
            seeds.append(missed[0])
        return found

    def _search(self, seeds: tuple[int, ...], wide: bool) -> list[Term]:
        if seeds not in self._found and self.searches > 0:
            rows, answers = zip(*((self.rows[at], self.answers[at]) for at in seeds), strict=True)
            effort = (_PROGRAMS, 60) if len(self.rows) < FEW else (FEW, 24)
            self._found[seeds] = Search(self.inputs, rows, answers, wide).programs(*effort)
            self.searches -= 1
        return self._found.get(seeds, [])

    def _branched(self, alike: list[Scored], cells: list[int], branches: int) -> Iterator[Term]:
        """Programs that keep to the cells where those `alike` are right, or do otherwise there."""
        right, wrong, firsts = alike[0].right, alike[0].wrong, [one.term for one in alike[:3]]
        tests = cheapest(self._conditions(right, wrong), 4) if wrong.any() else []
        rest = [cell for cell in cells if not right[cell]]
        scarce = len(rest) < _SEEDS and len(self.rows) >= FEW
        if scarce or not (tests or not wrong.any()) or not columns_read(firsts[0].expression):
            return
        others = [
            one.term
            for one in self._learn(rest, branches - 1)[:3]
            if one.right.sum() > 4 * one.wrong.sum()
        ]
        for first in firsts:
            if not wrong.any():
                yield from (first.then(_IF_BITS, "first_of", other) for other in others)
            for test, other in ((t, o) for t in tests for o in (*others, Term(0, None))):
                name, condition = test.expression
                sides = (first, other) if name == "if" else (other, first)
                yield Term(test.cost, condition).then(_IF_BITS, "if", *sides)

    def _conditions(self, right: Bools, wrong: Bools) -> Iterator[Term]:
        """Tests that tell the `right` cells from the `wrong`, each with "if" or "unless"."""
        cells = np.flatnonzero(right | wrong).tolist()
        rows, right = [self.rows[cell] for cell in cells], right[cells]
        needed = _LUCK_BITS if len(self.rows) >= FEW else 0
        for test in self._tests(rows, right):
            met = np.array([row(test.expression) for row in rows], dtype=object)
            for name, chosen in (("if", met == 1), ("unless", met == 0)):
                hits, misses = (chosen & right).sum(), (chosen & ~right).sum()
                lucky = -hits * log2(right.mean()) < needed
                if hits >= 0.75 * right.sum() and misses <= hits // 30 and not lucky:
                    yield Term(
                        test.cost + _WRONG_BITS * (right.sum() - hits + misses),
                        (name, test.expression),
                    )

    def _tests(self, rows: Sequence[Row], right: Bools) -> Iterator[Term]:
        numbers = list(self.inputs.values)
        for name, column in self.inputs.columns.items():
            cell = self.inputs.term(name)
            texts = [row(cell.expression) or "" for row in rows]
            if len(set(texts)) <= min(_MOST_LEVELS, len(rows) / 2):
                yield from (cell.then(3, "=", text) for text in dict.fromkeys(texts) if text)
            if name in self.inputs.copied and not column.form:
                for side in (right, ~right):
                    tokens = tokens_of([texts[at] for at in np.flatnonzero(side)[:_SEEDS]])
                    yield from (cell.then(1 + cost, "contains", t) for t, cost in tokens.items())
                numbers += [cell.then(2, "count", t) for t in ("<character>", "<word>", "<digits>")]
        for term in numbers:
            values = np.array([row(term.expression) for row in rows], dtype=float)
            for low, high in ((right, ~right), (~right, right)):
                ends = np.fmax.reduce(values[low]), np.fmin.reduce(values[high])
                yield from _thresholds(term, *ends) if ends[0] < ends[1] else ()

    def _bands(self) -> Iterator[Term]:
        """Programs that give each range of one number its own answer."""
        answers: Texts = np.array(self.answers, dtype=object)
        if not 1 < (count := len(set(self.answers))) <= min(_MOST_LEVELS, len(answers) / 3):
            return
        for term in self.inputs.values:
            values = np.array([row(term.expression) for row in self.rows], dtype=float)
            order = np.argsort(values)[: np.isfinite(values).sum()]
            steps = np.flatnonzero(answers[order][1:] != answers[order][:-1])
            ranked = values[order]
            distinct = len(set(ranked)) > 2 * count
            if distinct and len(steps) == count - 1 and (ranked[steps] < ranked[steps + 1]).all():
                tests = [_thresholds(term, ranked[at], ranked[at + 1]) for at in steps[::-1]]
                for choice, chosen in enumerate(zip(*tests, strict=True)):
                    program = literal(answers[order[-1]])
                    for test, at in zip(chosen, steps[::-1], strict=True):
                        program = test.then(1, "if", literal(answers[order[at]]), program)
                    yield program._replace(cost=program.cost - (count - 2) * bool(choice))


def _thresholds(number: Term, low: float, high: float) -> list[Term]:
    """Tests for being below a limit above `low`: the plainest, and the two extremes."""
    cost, limit = plainest(low + (high - low) / 1_000, high)
    limits = (limit, float(low + (high - low) / 1_000), float(high))
    return [number.then(1 + min(cost, 6) + bool(rank), "<", one) for rank, one in enumerate(limits)]

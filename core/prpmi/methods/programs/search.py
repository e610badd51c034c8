"""Find the shortest programs that give a few answers: a best-first search over their parts."""

import heapq
import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import chain

from prpmi.methods.programs.inputs import Inputs
from prpmi.methods.programs.language import (
    Row,
    Term,
    Values,
    cheapest,
    evaluated,
    literal,
    shared_start,
)
from prpmi.methods.programs.moments import Layouts, differences, moments_of, shifted
from prpmi.methods.programs.numbers import Arithmetic, combined
from prpmi.methods.programs.texts import Pieces, in_case
from prpmi.values.dates import MONTHS, WEEKDAYS

_NAMES = "|".join(name[:3] for name in (*MONTHS[0], *WEEKDAYS))
_FIGURED = re.compile(rf"[0-9]|\b(?:[ivxlcdm]+|[a-f]+|[ap]m)\b|\b(?:{_NAMES})", re.IGNORECASE)
"""What an answer holds if it shows a number or a date."""
_MOST_PAIRED = 5
_PART_BITS, _SPLIT_BITS = 2, 3
"""The cost of each further part, and of one that ends inside a word or a number."""
_LETTER_BITS = 2.5
"""What each character that is still to be explained is expected to cost."""

State = tuple[int, ...]
"""How much of each answer is explained."""


class Search:
    """The parts that some rows offer for their answers."""

    def __init__(self, inputs: Inputs, rows: Sequence[Row], answers: Values, wide: bool) -> None:
        """A search that is not `wide` looks only for one number or one date."""
        self._answers, figured = answers, all(map(_FIGURED.search, answers))
        numbers, moments = (inputs.numbers(rows), inputs.moments(rows)) if figured else ([], [])
        paired = list({values: term for term, values in reversed(numbers)}.values())
        paired = cheapest(paired, _MOST_PAIRED) if wide or len(paired) <= _MOST_PAIRED else []
        spans = evaluated(differences([term for term, _ in moments]), rows)
        numbers += spans + evaluated(combined(paired), rows)
        moments += evaluated(shifted(moments, numbers, answers), rows)
        if wide:
            moments += evaluated(moments_of(spans[len(spans) // 8 :] + numbers), rows)
        self._arithmetic, self._layouts = (
            Arithmetic(numbers, rows, answers[0] * wide),
            Layouts(moments),
        )
        self._pieces = Pieces(map(inputs.term, inputs.copied if wide else ()), rows, answers)

    def programs(self, count: int, states: int) -> list[Term]:
        """Up to `count` programs that give all the answers, after a visit to so many `states`."""
        end = tuple(map(len, self._answers))
        graph: dict[State, dict[State, list[Term]]] = {end: {}}
        queue, best = [(0.0, 0.0, (0,) * len(end))], float("inf")
        while queue and len(graph) <= states:
            _, cost, state = heapq.heappop(queue)
            best = min(best, cost) if state == end else best
            if state not in graph and cost < best:
                graph[state] = self._steps(state, count)
                for target, terms in graph[state].items():
                    total, left = cost + terms[0].cost, (sum(end) - sum(target)) / len(end)
                    heapq.heappush(queue, (total + _LETTER_BITS * left, total, target))

        @cache
        def paths(state: State) -> list[Term]:
            joined = (
                Term(term.cost + rest.cost, (term.expression, *rest.expression))
                for target, terms in graph.get(state, {}).items()
                for rank, term in enumerate(terms, 1)
                for rest in paths(target)[: count // rank]
                if not (
                    rest.expression and type(term.expression) is type(rest.expression[0]) is str
                )
            )
            return [Term(-_PART_BITS, ())] if state == end else cheapest(joined, count)

        found = paths((0,) * len(end))
        return [Term(cost, ("&", *parts) if parts[1:] else parts[0]) for cost, parts in found]

    def _steps(self, state: State, count: int) -> dict[State, list[Term]]:
        """The parts that may come next, by the state that they lead to."""
        rests = tuple(answer[at:] for answer, at in zip(self._answers, state, strict=True))
        steps: dict[State, dict[object, Term]] = {}
        for term, values in self._parts(rests) if all(rests) else ():
            target = tuple(at + len(value) for at, value in zip(state, values, strict=True))
            pairs = (
                answer[at - 1 : at + 1] for answer, at in zip(self._answers, target, strict=True)
            )
            splits = any(len(pair) > 1 and (pair.isdigit() or pair.isalpha()) for pair in pairs)
            cost = term.cost + _PART_BITS + _SPLIT_BITS * splits
            steps.setdefault(target, {}).setdefault(term.expression, Term(cost, term.expression))
        return {target: cheapest(terms.values(), count) for target, terms in steps.items()}

    def _parts(self, rests: Values) -> Iterator[tuple[Term, Values]]:
        shared = shared_start(rests)
        for size in range(1, len(shared) + 1):
            if not shared[size - 1 : size + 1].isalpha() or size == len(shared):
                yield (
                    literal(shared[:size], len(set(self._answers)) > 1),
                    (shared[:size],) * len(rests),
                )
        for term, values in chain(
            self._pieces.opening(rests),
            self._arithmetic.opening(rests),
            self._layouts.opening(rests),
        ):
            yield from in_case(term, values, rests)

"""A program is a tree of tuples, each the name of an operation and its arguments.

Only the operations that are registered here can run. Saved models hold their names, so what one
computes never changes.
"""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from os.path import commonprefix
from typing import Any, NamedTuple, TypeVar

from prpmi.profile.schema import Rows

F = TypeVar("F", bound=Callable[..., Any])
Expression = tuple[Any, ...]
Values = tuple[Any, ...]
"""What an expression gives in each of some rows."""

LONGEST = 400
"""No longer text is read or built."""
OPERATIONS: dict[str, Callable[..., Any]] = {"&": lambda *parts: "".join(parts)}
_RANKS = {"=": 0, "<": 0, "&": 1, "+": 2, "-": 2, "×": 3, "/": 3}
"""How tightly each infix operation binds."""
_COLUMNS = ("cell", "value")
_CONVERSIONS = ("number", "moment")
"""A spreadsheet does these unasked, so a formula does not show them."""
_SHOWN_AS = {"date_text": "text"}


class Term(NamedTuple):
    """An expression, with the bits that it takes to describe it."""

    cost: float
    expression: Any

    def then(self, cost: float, name: str, *arguments: Any) -> "Term":
        """An operation on this term. The arguments may be terms too."""
        cost += self.cost + sum(one.cost for one in arguments if isinstance(one, Term))
        plain = (one.expression if isinstance(one, Term) else one for one in arguments)
        return Term(cost, (name, self.expression, *plain))


def cheapest(terms: Iterable[Term], count: int) -> list[Term]:
    return sorted(terms, key=lambda term: term.cost)[:count]


def literal(text: str, shared: bool = False) -> Term:
    """A fixed text. One that is `shared` by several answers is the likelier for it."""
    letters, digits = sum(map(str.isalpha, text)), sum(map(str.isdigit, text))
    return Term(1 + len(text) + letters * (1 if shared else 3) + 3 * digits, text)


def shared_start(texts: Sequence[str]) -> str:
    return commonprefix(texts)  # noqa: RUF071 (these are no paths)


def operation(function: F) -> F:
    OPERATIONS[function.__name__] = function
    return function


class Row:
    """Works out expressions in one row, each once. None is the lack of an answer."""

    def __init__(self, rows: Rows, position: int) -> None:
        self._rows, self._position = rows, position
        self._known: dict[Expression, Any] = {}

    def __call__(self, expression: Any) -> Any:
        if type(expression) is not tuple:
            return expression
        if (value := self._known.get(expression, self)) is self:
            try:
                value = self._run(*expression)
            except (ArithmeticError, LookupError, ValueError):
                value = None
            value = self._known[expression] = None if value == "" or value != value else value
        return value

    def _run(self, name: str, *arguments: Any) -> Any:
        if name == "cell":
            text = self._rows.as_written(arguments[0])[self._position]
            return " ".join(text.split()) if len(text) <= LONGEST else None
        if name == "value":
            return float(self._rows.numbers[arguments[0]][self._position])
        if name == "if":
            met = self(arguments[0])
            return None if met is None else self(arguments[1 if met else 2])
        if name == "first_of":
            return self(arguments[0]) or self(arguments[1])
        values = [*map(self, arguments)]
        return None if None in values else OPERATIONS[name](*values)


def evaluated(terms: Iterable[Term], rows: Sequence[Row]) -> list[tuple[Term, Values]]:
    """The terms that have an answer in all `rows`, with those answers."""
    answered = (term for term in terms if rows[0](term.expression) is not None)
    found = ((term, tuple(row(term.expression) for row in rows)) for term in answered)
    return [(term, values) for term, values in found if None not in values]


def columns_read(expression: Any, ways: Sequence[str] = _COLUMNS) -> list[str]:
    if type(expression) is not tuple:
        return []
    if expression[0] in ways:
        return [expression[1]]
    return list(dict.fromkeys(name for part in expression[1:] for name in columns_read(part, ways)))


def spell(expression: Any, rank: int = 0) -> str:
    """The expression as a spreadsheet's formula, in brackets if it binds less than `rank`."""
    if isinstance(expression, str):
        is_class = expression[:1] + expression[-1:] == "<>"
        plain = re.sub(r"\$\{(\w+)\}", r"\1", expression)
        return plain if is_class else json.dumps(plain, ensure_ascii=False)
    if type(expression) is not tuple:
        return "unknown" if expression is None else f"{expression:.10g}"
    name, first, *rest = expression
    if name in _COLUMNS:
        return str(first)
    if name in _CONVERSIONS and not rest:
        return spell(first, rank)
    if name not in _RANKS:
        return f"{_SHOWN_AS.get(name, name)}({', '.join(map(spell, (first, *rest)))})"
    own = _RANKS[name]
    text = f" {name} ".join([spell(first, own), *(spell(part, own + 1) for part in rest)])
    return f"({text})" if own < rank else text

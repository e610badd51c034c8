"""Doubt the cells of a row that breaks an exact rule, such as total = price times quantity."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from prpmi.audit.suspects.records import LIKELY, Suspect
from prpmi.choose.equations.equation import Equation
from prpmi.choose.equations.rulebook import Rulebook
from prpmi.pipeline.exact import RULE
from prpmi.profile.rows import Rows
from prpmi.shared.arrays import Floats

_SINGLED_OUT = 0.9
"""The chance that the only cell whose change would mend the row is wrong."""


def doubt_sums(book: Rulebook, rows: Rows) -> Iterator[Suspect]:
    """One doubt for each row that breaks a rule."""
    broken: dict[int, list[Equation]] = defaultdict(list)
    for rule in book.equations:
        for row in np.flatnonzero(rule.breaks(_values(rule, rows))).tolist():
            broken[row].append(rule)
    for row, rules in broken.items():
        one, rule = rows.take(np.array([row])), rules[0]
        tries = ((name, _mend(book, each, one, name)) for each in rules for name in each.columns)
        mends = {name: text for name, text in tries if text}
        name, suggestion = mends.popitem() if len(mends) == 1 else (rule.columns[0], "")
        cells = "; ".join(f"{other}: {one.text[other][0]}" for other in rule.columns)
        evidence = f"the row breaks {rule}, with {cells}"
        if not suggestion:
            evidence += ", and any of these may be wrong"
        chance = _SINGLED_OUT if suggestion else LIKELY
        value = one.text[name][0]
        yield Suspect(row + 1, name, value, suggestion, chance, RULE, "this row", evidence)


def _mend(book: Rulebook, rule: Equation, row: Rows, name: str) -> str:
    """The value of `name` with which the row obeys every rule, or "" if there is none."""
    form, solved = book.forms[name], rule.solve(_values(rule, row), rule.columns.index(name))
    if np.isnan(solved[0]):
        return ""
    texts = form.format(solved, clip=False)
    mended = Rows(row.text, {**row.numbers, name: form.parse(texts)})
    still = any(other.breaks(_values(other, mended))[0] for other in book.equations)
    return "" if still else str(texts[0])


def _values(rule: Equation, rows: Rows) -> Floats:
    return np.column_stack([rows.numbers[name] for name in rule.columns])

"""Find the columns that are copied out of a text, in whatever way that spells them."""

from collections.abc import Iterator, Mapping

import numpy as np

from prpmi.shared.arrays import Texts
from prpmi.values.casing import caseless
from prpmi.values.column import Column
from prpmi.values.kinds import Kind

_SAMPLE = 300
_COPIED = 0.9
_FEWEST_VARIANTS = 2
_RESPELT = 0.1


def excerpts(cells: Mapping[str, Texts], columns: Mapping[str, Column]) -> Iterator[str]:
    """Such columns have no spelling of their own: "12 oz" stands beside "12 Oz" and "1 lb"."""
    for source in (
        name for name, one in columns.items() if one.kind in (Kind.TEXT, Kind.IDENTIFIER)
    ):
        copied, variants = [], 0
        for name, column in columns.items():
            known = np.flatnonzero(cells[name][: 10 * _SAMPLE] != "")[:_SAMPLE]
            values, texts = cells[name][known], cells[source][known]
            inside = sum(v.strip() in t and v != t for v, t in zip(values, texts, strict=True))
            if not inside or inside < _COPIED * len(known) or column.kind is Kind.DATE:
                continue
            if column.form and (
                column.form.notation.plain or np.mean(column.parse(values)[0] != values) < _RESPELT
            ):
                continue
            copied.append(name)
            variants += len(set(values)) - len(
                {caseless(v).replace("-", "").replace(" ", "") for v in values}
            )
        if variants >= _FEWEST_VARIANTS:
            yield from copied

"""A sum under some rows settles the one gap among them."""

import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from prpmi.constraints.sequences import Derived
from prpmi.io.table import Sum
from prpmi.profile.schema import Rows
from prpmi.shared.arrays import Bools, Floats, Ints
from prpmi.values.column import Column
from prpmi.values.forms import Form
from prpmi.values.kinds import Kind

_TOTAL = re.compile(r"(?:.{1,40} )?(?:sub-?)?total:?|total .{1,40}", re.IGNORECASE)
_UNTESTED = 0.96
"""The chance that a total is the sum, where no section without a gap can show it."""
_LABELS = 1_000


def total_labels(rows: Rows) -> tuple[str, ...]:
    """The columns in which a word such as "Total" marks some rows as sums."""
    labels = (name for name in rows.text if name not in rows.numbers)
    return tuple(n for n in labels if any(map(_TOTAL.fullmatch, set(rows.text[n][:_LABELS]))))


def derive_from_totals(
    rows: Rows, columns: Mapping[str, Column], labels: Sequence[str], asides: Sequence[Sum]
) -> Iterator[Derived]:
    """The gaps that totals settle, be those rows of the table or lines beside them."""
    is_total = np.zeros(len(rows), dtype=bool)
    for name in labels:
        is_total |= [bool(_TOTAL.fullmatch(text)) for text in rows.text[name]]
    own = np.flatnonzero(is_total)
    ends = np.array([*own, *(one.below for one in asides)], dtype=int)
    order = np.argsort(ends, kind="stable")
    for name, values in rows.numbers.items():
        form = columns[name].form
        if form and columns[name].kind is not Kind.DATE and np.isnan(values).any():
            beside = form.parse(np.array([one.cells.get(name, "") for one in asides], object))
            totals = np.append(values[own], beside)[order]
            sections = list(_sections(is_total, ends[order], totals))
            yield from _settle(name, form, values, sections)


def _sections(is_total: Bools, ends: Ints, totals: Floats) -> Iterator[tuple[Ints, float]]:
    """The rows that each total sums. One with none of its own is the grand total."""
    for start, end, total in zip([0, *ends[:-1]], ends, totals.tolist(), strict=False):
        parts = start + np.flatnonzero(~is_total[start:end])
        if not np.isnan(total):
            yield (parts if len(parts) else np.flatnonzero(~is_total)), total


def _settle(
    name: str, form: Form, values: Floats, sections: Sequence[tuple[Ints, float]]
) -> Iterator[Derived]:
    rests = [
        round(total - float(np.nansum(values[parts])), form.decimals) for parts, total in sections
    ]
    gaps = [parts[np.isnan(values[parts])] for parts, _ in sections]
    tests = [rest == 0 for rest, lacking in zip(rests, gaps, strict=True) if not len(lacking)]
    chance = (sum(tests) + _UNTESTED) / (len(tests) + 1)
    low, high = form.limits or (0, 0)
    for (parts, total), rest, lacking in zip(sections, rests, gaps, strict=True):
        # A spreadsheet's own sum counts a gap as zero, and so tells nothing about it.
        plausible = tests or min(3 * low, 0) <= rest <= max(3 * high, 0)
        if len(lacking) == 1 and rest and plausible:
            first, last, text = int(parts[0]), int(parts[-1]), form.notation.write(rest, None)
            whole, others = (form.notation.write(v, form.decimals) for v in (total, total - rest))
            evidence = (
                f"{name} = total - the others of rows {first + 1} to {last + 1}, "
                f"with total: {whole}; the others: {others}"
            )
            yield Derived(int(lacking[0]), name, text, chance, (first, last), evidence)

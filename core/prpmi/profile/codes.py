"""Find codes such as 99 or -999, which stand for "no answer" in a column of numbers."""

import re
import shlex
from dataclasses import replace

import numpy as np

from prpmi.profile.schema import Cells, Schema
from prpmi.shared.arrays import Bools, Floats, Ints
from prpmi.values.kinds import Kind

CUSTOMARY = re.compile(r"-?(9*[6-9]|9+0|9+\.9+|7{2,}|8{2,}|6{3,})|-1")
"""The values that code books use."""
MOST_CODES = 4
"""At either end of a column's range."""
FEWEST_REPEATS = 3
SPIKE = 5
"""A spike is this many times as frequent as an ordinary value."""
MANY_VALUES = 10
"""With fewer distinct values a column has no shape that an odd value could stand out from."""
FAR, VERY_FAR = 2, 10
"""Distances from the ordinary values, in multiples of their range."""
STEPS_APART = 10
"""A distance in multiples of the widest step between ordinary values."""
SCALE_TOP = 5
"""A few values up to this, like consecutive ones, are a rating scale."""
SHARED_ENDING = 0.25
"""Decimals that this share of the ordinary values has, such as .99, mark no code."""


def with_codes(schema: Schema, cells: Cells) -> Schema:
    """`schema` with the codes that `cells` show, which lie outside their columns' ranges."""
    rows, columns, notes = schema.parse(cells)[0], dict(schema.columns), list(schema.notes)
    for name, column in schema.columns.items():
        if not column.form or column.kind is Kind.DATE:
            continue
        numbers = rows.numbers[name]
        if codes := find_codes(numbers):
            valid = numbers[~np.isin(numbers, codes)]
            form = replace(column.form, limits=(float(np.nanmin(valid)), float(np.nanmax(valid))))
            columns[name] = replace(column, codes=codes, form=form)
            texts = [rows.text[name][np.argmax(numbers == code)] for code in codes]
            notes.append(_note(name, texts, len(numbers) - len(valid)))
    return Schema(columns, tuple(notes))


def _note(name: str, texts: list[str], count: int) -> str:
    options = " ".join(f"--missing {shlex.quote(f'{name}={text}')}" for text in texts)
    verb = "look like codes" if len(texts) > 1 else "looks like a code"
    return (
        f"{name}: {' and '.join(texts)} {verb} for no answer. These {count:,} cells "
        f"stay as they are and are not learned from ({options} fills them)."
    )


def find_codes(numbers: Floats) -> tuple[float, ...]:
    """The repeated, isolated extreme values among `numbers`."""
    values, counts = np.unique(numbers[np.isfinite(numbers)], return_counts=True)
    place = np.arange(len(values))
    # The widest choice comes first: beside 98, a 99 would not look isolated.
    ends = [(low, high) for low in range(MOST_CODES + 1) for high in range(MOST_CODES + 1)]
    for low, high in sorted(ends[1:], key=sum, reverse=True):
        if len(values) - low - high < 2:
            continue
        sides = [side for side in (place < low, place >= len(values) - high) if side.any()]
        ordinary = ~np.logical_or.reduce(sides)
        if all(_are_codes(values, counts, side, ordinary) for side in sides):
            return tuple(values[~ordinary].tolist())
    return ()


def _are_codes(values: Floats, counts: Ints, side: Bools, ordinary: Bools) -> bool:
    """Whether the values at one end of the range are codes, given the ordinary ones."""
    codes, usual = values[side], values[ordinary]
    customary = all(CUSTOMARY.fullmatch(f"{code:.15g}") for code in codes)
    if counts[side].max() < FEWEST_REPEATS or not (customary or len(codes) == 1):
        return False
    span = usual[-1] - usual[0]
    distance = max(codes[0] - usual[-1], usual[0] - codes[-1])
    varied = len(usual) >= MANY_VALUES
    alone_below_zero = varied and codes[-1] < 0 <= usual[0]
    if customary and _is_price_list(codes, usual, distance):
        return False
    if customary:
        apart = distance > span / 2 and distance > STEPS_APART * np.diff(usual).max()
        # -1 may simply be the next value below 0, and is then no more frequent than 0 is.
        stands_out = distance > 2 or counts[side].max() > SPIKE * counts[ordinary][0]
        return bool(distance > FAR * span or apart or (alone_below_zero and stands_out))
    spike = SPIKE * np.median(counts[ordinary]) <= counts[side].sum() < counts[ordinary].sum()
    far = distance > VERY_FAR * span or (alone_below_zero and distance > 2)
    return bool(varied and spike and far and codes[0] != 0)


def _is_price_list(codes: Floats, usual: Floats, distance: float) -> bool:
    """Whether the nines at the top are prices, as 99 is beside 9 and 29, or 99.99 beside 4.99."""
    if codes[0] < 0:
        return False
    few = len(usual) < MANY_VALUES
    if ending := round(codes[-1] % 1, 6):
        return bool(few or np.isclose(usual % 1, ending).mean() > SHARED_ENDING)
    is_scale = (np.diff(usual) == 1).any() or usual[-1] <= SCALE_TOP
    return bool(few and not is_scale and distance <= VERY_FAR * np.ptp(usual))

"""Bring the numbers of different tables to one spelling, so that they can meet."""

import pyarrow as pa
import pyarrow.compute as pc

from prpmi_plugins.lake.cells import MOSTLY, Cells

_WRITTEN = {
    mark: rf"^(?P<digits>[-+]?(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+)(?:[{mark}]\d+)?)"
    r"(?P<unit> ?[\pL\p{Sc}%°/²³]*)$"
    for mark, group in ((".", r"[,'’\p{Zs}]"), (",", r"[.'’\p{Zs}]"))
}
_LONGEST_UNIT = 8
"""Checked outside the pattern, which would take milliseconds to compile with such a bound."""
_OTHER_MARK = str.maketrans(".,", ",.")


def plain_numbers(texts: pa.Array, mark: str, *, with_unit: bool) -> pa.Array | None:
    """Each text as "1234.5", read with `mark` before the decimals; None unless nearly all can be.

    A unit is dropped, but only the commonest: "5 kg" among "7 lb" is not the number 5.
    """
    digits, units = pc.extract_regex(texts, _WRITTEN[mark]).flatten()
    units = pc.utf8_trim_whitespace(units)
    counts = {entry["values"]: entry["counts"] for entry in units.value_counts().to_pylist()}
    counts.pop(None, None)
    unit = max(counts, key=counts.__getitem__, default="") if with_unit else ""
    if len(unit) > _LONGEST_UNIT or counts.get(unit, 0) <= MOSTLY * len(texts):
        return None
    bare = pc.replace_substring_regex(digits, rf"[^-\d{mark}]", "")
    return pc.if_else(pc.equal(units, unit), pc.replace_substring(bare, mark, "."), None)


def with_decimal_point(cells: Cells, *, whole: bool) -> Cells | None:
    """Our column of numbers respelt, if it has decimal commas. It holds `whole` numbers or not."""
    if cells.numeric and whole == (not (cells.numbers % 1 > 0).any()):
        return None
    numbers = plain_numbers(cells.values, ",", with_unit=False)
    if numbers is None or numbers.equals(cells.values):
        return None
    return cells.respelt(cells.name, numbers)


def with_decimal_comma(number: str) -> str:
    """A number of the lake as such a column would read it."""
    return number.translate(_OTHER_MARK)

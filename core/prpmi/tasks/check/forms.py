"""Find cells that are unreadable, or written in another form than their column."""

import re
from collections import Counter
from collections.abc import Iterator

import numpy as np

from prpmi.shared.arrays import Bools, Floats
from prpmi.tasks.check.findings import Suspect, is_habit
from prpmi.tasks.reading import Contents, Unparsed
from prpmi.values.column import Column
from prpmi.values.dates import DateNotation
from prpmi.values.distinct import factorize, tally
from prpmi.values.forms import Form
from prpmi.values.kinds import Kind
from prpmi.values.numbers import Numeral, split_numeral

UNREADABLE = "unreadable"
_GARBLED, _MEANT = 0.95, 0.2
_BOUND = re.compile(r"[<>≤≥~]=? ?[-+]?\d.*|[\d.,]+ ?\+")
_DIGITS = re.compile(r"\d+")
_MOST_WORDS = 8


def doubt_unreadable(column: Column, form: Form, strays: Unparsed, cells: int) -> Iterator[Suspect]:
    """Doubt each of the `strays` in a column of so many known `cells`.

    A common word such as "withheld", or a common pattern such as "10-19", is meant.
    """
    counts = Counter(strays.values())
    patterns = tally((_DIGITS.sub("0", text), count) for text, count in counts.items())
    evidence = f"the column holds {'dates or times' if column.kind is Kind.DATE else 'numbers'}"
    verdicts = {}
    for text in counts:
        value = _opening_value(text, form)
        meant = _BOUND.fullmatch(text) or is_habit(patterns[_DIGITS.sub("0", text)], cells)
        verdicts[text] = (value, _MEANT if meant and not value else _GARBLED)
    for row, text in strays.items():
        yield Suspect(row + 1, column.name, text, *verdicts[text], UNREADABLE, evidence=evidence)


def _opening_value(text: str, form: Form) -> str:
    """The value that `text` opens with, if only a remark follows: "12 kg (estimated)"."""
    words = text.split()
    for count in range(min(len(words) - 1, _MOST_WORDS), 0, -1):
        opening = " ".join(words[:count])
        spelt = form.respell([opening], form.parse(np.array([opening], dtype=object)))[0]
        if spelt == opening and not _DIGITS.search(" ".join(words[count:])):
            return spelt
    return ""


METHOD = "other form"
_LETTERS = re.compile(r"[^\W\d]+")


def doubt_forms(column: Column, contents: Contents) -> Iterator[Suspect]:
    """The cells whose form is not that of their tidy text, which is the suggestion."""
    tidy, numbers = contents.rows.text[column.name], contents.rows.numbers.get(column.name)
    texts, positions = factorize(contents.written[column.name])
    counts = np.bincount(positions, tidy != "", len(texts)).astype(int)
    spelt = np.empty(len(texts), dtype=object)
    spelt[positions] = tidy
    pairs = enumerate(zip(texts, spelt, strict=True))
    odd = {place: form for place, pair in pairs if (form := _other_form(column, *pair))}
    if not odd:
        return
    alike = tally((form, counts[place]) for place, form in odd.items())
    is_odd = np.isin(positions, list(odd))
    ordinary = (tidy != "") & ~is_odd
    fits = np.ones(len(tidy), dtype=bool) if numbers is None else _in_range(numbers, ordinary)
    usual_cells, cells = int(ordinary.sum()), int(counts.sum())
    for row in np.flatnonzero(is_odd).tolist():
        text, count = texts[positions[row]], alike[odd[positions[row]]]
        units = _units(text, tidy[row]) if column.form else set()
        if len(units - {""}) > 1 and is_habit(count, cells):
            continue  # grams for small things and kilograms for large ones
        # Stripped of its sign, "5%" among fractions would be a hundred times too large.
        rescaled = len(units) > 1 and "" in units and not fits[row]
        suggestion = "" if rescaled else tidy[row]
        evidence = f"{usual_cells:,} cells have the column's usual form, and {count:,} this one"
        chance = usual_cells / (usual_cells + count)
        yield Suspect(
            row + 1, column.name, text, suggestion, chance, METHOD, "known rows", evidence
        )


def _other_form(column: Column, text: str, usual: str) -> str:
    """A name for the form of `text`, or "" if only spacing or precision sets it off `usual`."""
    if not usual or text == usual or text.split() == usual.split():
        return ""
    if not column.form:
        return text
    text, notation = " ".join(text.split()), column.form.notation
    if isinstance(notation, DateNotation):
        ours, theirs = (_DIGITS.sub("0", _LETTERS.sub("a", one)) for one in (text, usual))
        same_fields = len(re.findall("[0a]", ours)) == len(re.findall("[0a]", theirs))
        return ours if same_fields and ours != theirs else ""
    if not text.strip("0.,"):
        return ""  # zero needs no unit
    numeral, model = split_numeral(text), split_numeral(usual)
    if not numeral or not model:
        return text  # a dash for zero
    if _affixes(numeral) != _affixes(model):
        return _affixes(numeral)
    return "" if numeral.read_with(notation.mark) else "the other decimal mark"


def _affixes(numeral: Numeral) -> str:
    """What surrounds the digits, but for a sign that touches them."""
    return f"{numeral.before.rstrip('-+−–')}0{numeral.after}"


def _units(*texts: str) -> set[str]:
    return {numeral.unit for text in texts if (numeral := split_numeral(text.strip()))}


def _in_range(numbers: Floats, ordinary: Bools) -> Bools:
    low, high = numbers[ordinary].min(initial=np.inf), numbers[ordinary].max(initial=-np.inf)
    return np.asarray((low <= numbers) & (numbers <= high))

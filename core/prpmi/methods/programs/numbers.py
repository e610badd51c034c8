"""Operations on numbers, and the search for the arithmetic and the format that give an answer."""

import math
import operator
import re
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from decimal import ROUND_HALF_UP, Decimal
from fractions import Fraction
from functools import cache
from itertools import permutations

import numpy as np
from scipy import constants as si

from prpmi.methods.programs.language import OPERATIONS, Row, Term, Values, evaluated, operation
from prpmi.methods.programs.texts import CLASSES, place_cost, spans
from prpmi.shared.arrays import Floats
from prpmi.values.numbers import conversion, split_numeral

_FORMAT = re.compile(r"(?:#(.)##)?(0+)(?:([.,])(0*)(#*))?(?:([eE])(\+?)(0+))?")
_NUMERALS = [
    re.compile(
        rf"-?(?P<whole>[0-9]{{1,3}}(?:(?P<group>[{groups}])[0-9]{{3}})+(?![0-9])|[0-9]{{1,18}})"
        rf"(?:(?P<mark>[{mark}])(?P<decimals>[0-9]+))?(?P<exponent>[eE][-+]?[0-9]{{1,2}})?"
    )
    for groups, mark in ((",'", "."), (". ", ","))
] + [re.compile(r"(?P<whole>[0-9]{1,18})")]
_ROMAN = dict(
    zip(
        ("M", "CM", "D", "CD", "C", "XC", "L", "XL", "X", "IX", "V", "IV", "I"),
        (1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1),
        strict=True,
    )
)
_BASES = {2: "b", 8: "o", 16: "X"}
_NOTATIONS = ((2, 1), (2, 8), (8, 1), (16, 1), (16, 2), (16, 4), (16, 8))
"""Bases, each with a width to pad to."""
_METRIC = (1e-9, 1e-6, 1e-3, 1e-2, 1, 1e3)
_LIQUIDS = (si.gallon_imp, si.barrel, *(si.gallon / n for n in (1, 4, 8, 16, 128, 256, 768)))
_UNITS = (
    (*_METRIC, si.inch, si.foot, si.yard, si.mile, si.nautical_mile),
    (1e-6, 1e-4, 1, si.hectare, 1e6, si.inch**2, si.foot**2, si.yard**2, si.acre, si.mile**2),
    (1e-6, si.liter, 1, si.inch**3, si.foot**3, si.yard**3, *_LIQUIDS),
    (*_METRIC, si.grain, si.oz, si.troy_ounce, si.lb, si.stone, si.short_ton, si.long_ton),
    (1e-3, 1, si.minute, si.hour, si.day, si.week, si.year, si.Julian_year),
    (1, si.kmh, si.mph, si.knot, si.foot),
    (1, 1e3, si.bar, si.atm, si.psi, si.mmHg),
    (1, 1e3, si.calorie, 1e3 * si.calorie, si.Btu, 3.6e6, si.hp),
    (1, si.degree),
    (1 / 8, 1, si.kibi, si.mebi, si.gibi, si.tebi),
)
"""Lengths, areas, volumes, masses, times, speeds, pressures, energies, angles and bytes."""
_TEMPERATURES = ((1.8, 32), (1 / 1.8, -32 / 1.8), (1.8, -459.67), (1 / 1.8, 459.67 / 1.8))
_STEPS = (0.05, 0.25, 0.5, 5, 10, 25, 50, 100, 1_000)
_ALL_DECIMALS = 12
_MOST_SOURCES = 6

OPERATIONS.update({"+": operator.add, "-": operator.sub, "×": operator.mul, "/": operator.truediv})
OPERATIONS.update({"<": operator.lt, "=": operator.eq})
OPERATIONS.update(
    abs=abs,
    number=lambda text: float(text.replace(",", "")),
    numbers=lambda text: [float(text[a:b].replace(",", "")) for a, b in spans(text, "<number>")],
    sum=math.fsum,
    mean=statistics.fmean,
    min=min,
    max=max,
    round=lambda value, step: math.floor(round(value / step, 9) + 0.5) * step,
    round_even=lambda value, decimals: round(value, decimals),
    floor=lambda value, step: math.floor(round(value / step, 9)) * step,
    ceiling=lambda value, step: math.ceil(round(value / step, 9)) * step,
    significant=lambda value, digits: float(f"{value:.{digits}g}"),
    from_base=lambda text, base: float(int(text, base)),
    to_base=lambda value, base, width: f"{_whole(value):0{width}{_BASES[base]}}",
    to_fraction=lambda value: str(Fraction(value).limit_denominator(10_000)),
)


def _whole(value: float) -> int:
    return int(str(Fraction(value)))


@operation
def fraction(text: str) -> float:
    """The value of "2 1/2"."""
    if not (match := re.fullmatch(r"(-?)([0-9]+\b)? ?([0-9]+/[0-9]+)?[^0-9]*", text)):
        raise ValueError(text)
    return float(sum(map(Fraction, filter(None, match.groups()[1:])))) * (-1) ** len(match[1])


@operation
def convert(text: str, unit: str) -> float | None:
    """The sum of the quantities in "5 ft 3 in", or the value of "$1.2M" if there is no `unit`."""
    total = None
    for quantity in re.findall(rf"{CLASSES['<number>']} ?[A-Za-z]*", text):
        numeral = split_numeral(quantity.strip(), any_unit=True)
        factor = numeral and conversion(numeral.unit, unit, money=not unit)
        if not numeral or not factor or (unit and not numeral.unit):
            return None
        total = (total or 0) + numeral.value(".") * factor
    return total


@operation
def roman(value: float) -> str:
    rest, text = _whole(value), ""
    for signs, size in _ROMAN.items() if 0 < rest < 4_000 else ():
        text, rest = text + signs * (rest // size), rest % size
    return text


@operation
def arabic(text: str) -> float | None:
    value = sum(_ROMAN[signs] for signs in re.findall("CM|CD|XC|XL|IX|IV|.", text.upper()))
    return float(value) if roman(value) == text.upper() else None


@operation
def ordinal(value: float) -> str:
    last = 0 if _whole(value) % 100 // 10 == 1 else _whole(value) % 10
    return f"{value:.0f}{({1: 'st', 2: 'nd', 3: 'rd'}).get(last, 'th')}"


@operation
def text(value: float, layout: str) -> str:
    """Spell `value` in a spreadsheet's layout, such as "#,##0.0#" or "0.00E+00"."""
    [(group, zeros, mark, least, more, letter, plus, width)] = _FORMAT.findall(layout)
    exact, power = Decimal(f"{value:.15g}"), 0
    if letter and value:
        power = Decimal(f"{exact:.{len(least + more)}e}").adjusted()
    exact = exact.scaleb(-power).quantize(Decimal(10) ** -len(least + more), ROUND_HALF_UP)
    whole, _, decimals = f"{abs(exact):,f}".partition(".")
    decimals = decimals.rstrip("0").ljust(len(least), "0")
    exponent = letter and f"{letter}{'-' if power < 0 else plus}{abs(power):0{len(width)}}"
    digits = whole.replace(",", group).zfill(len(zeros)) + (decimals and mark + decimals)
    return "-" * (exact < 0) + digits + exponent


def numbers_in(cell: Term, sample: str) -> Iterator[Term]:
    """The numbers that a text like `sample` may hold."""
    yield from (cell.then(5, "count", "<character>"), cell.then(6, "count", "<word>"))
    yield from (cell.then(7, "count", sign) for sign in " ,;" if sign in sample)
    yield cell.then(5, "arabic")
    if found := re.fullmatch(r"(#|0x|)([0-9A-Fa-f]+)", sample):
        digits = cell.then(0, "right", -len(found[1])) if found[1] else cell
        yield from (digits.then(5, "from_base", base) for base in _BASES)
        for skipped in range(0, min(len(found[2]), 8), 2):
            pair = (digits.then(0, "right", -skipped) if skipped else digits).then(0, "left", 2)
            yield pair.then(7, "from_base", 16)
    if not (count := len(spans(sample, "<digits>"))):
        return
    for place in (*range(1, min(count, 8) + 1), -1, -2):
        for cost, token in enumerate(("<number>", "<digits>"), 1):
            yield cell.then(cost + place_cost(place), "find", token, place).then(0, "number")
    yield from (cell.then(3, "numbers").then(3, name) for name in ("sum", "mean", "min", "max"))
    large, small = (cell.then(0, "find", "<number>", place).then(0, "number") for place in (1, 2))
    for parts in (12, 16, 60):  # feet and inches, pounds and ounces, hours and minutes
        yield large.then(6, "×", parts).then(0, "+", small)
    yield cell.then(4, "fraction")
    yield from (cell.then(4, "convert", unit) for unit in ("", "g", "m", "l", "s", "mb"))


def combined(terms: Sequence[Term]) -> Iterator[Term]:
    """Arithmetic on two of the terms."""
    for (place, one), (later, other) in permutations(enumerate(terms), 2):
        names = ("-", "/", "+", "×", "min", "max") if place < later else ("-", "/")
        yield from (one.then(3, name, other) for name in names)


class Arithmetic:
    """Finds the numbers that some answers open with, from the numbers in their rows."""

    def __init__(
        self, sources: Sequence[tuple[Term, Values]], rows: Sequence[Row], answer: str
    ) -> None:
        """Notations besides decimals are tried where they show in the first row's `answer`."""
        self._terms, self._rows = [term for term, _ in sources], rows
        self._values = np.array([values for _, values in sources], float).reshape(-1, len(rows))
        wholes = [term for term, values in sources if not values[0] % 1]
        others = [
            term.then(5, "to_fraction") for term in self._terms[:_MOST_SOURCES] if "/" in answer
        ]
        for term in wholes[: 3 * _MOST_SOURCES] if answer else ():
            others += [term.then(5, name) for name in ("roman", "ordinal")]
            others += [
                term.then(5 + math.log2(width), "to_base", base, width)
                for base, width in _NOTATIONS
            ]
        shown = (term for term in others if str(rows[0](term.expression)).lower() in answer.lower())
        self._others = evaluated(shown, rows)

    def opening(self, rests: Values) -> Iterator[tuple[Term, Values]]:
        """Terms that `rests` may start with."""
        readings = dict[Values, list[re.Match[str] | None]]()
        for numeral in _NUMERALS if self._terms else ():
            if all(found := [numeral.match(rest) for rest in rests]):
                readings.setdefault(tuple(one[0] for one in found if one), found)
        for found in readings.values():
            with np.errstate(all="ignore"):
                terms = list(self._decimal([one for one in found if one]))
            yield from evaluated(terms, self._rows)
        yield from self._others

    def _decimal(self, numerals: Sequence[re.Match[str]]) -> Iterator[Term]:
        parts = [defaultdict(str, one.groupdict(""), all=one[0]) for one in numerals]
        targets = np.array(
            [float(p["all"].replace(p["group"], "").replace(",", ".")) for p in parts]
        )
        layouts = list(_layouts(parts))
        shown = max(len(part["decimals"]) for part in parts)
        digits = max(
            len((p["whole"].replace(p["group"], "") + p["decimals"]).lstrip("0")) for p in parts
        )
        sizes = 10 ** np.floor(np.log10(np.abs(targets) + 1e-300))
        if parts[0]["exponent"]:
            for term in self._scaled(targets, sizes / 10**shown / 2):
                yield term.then(2, "text", layouts[0][1])
            return
        for term in self._scaled(targets, np.full(len(targets), 0.5 / 10**shown)):
            yield from (term.then(cost, "text", layout) for cost, layout in layouts)
            yield term.then(4, "round_even", shown).then(1, "text", layouts[0][1])
        for term in self._scaled(targets, sizes / 10 ** (digits - 1) / 2) if digits > 2 else ():
            yield term.then(1.5, "significant", digits).then(1, "text", layouts[-1][1])
        for term in self._rounded(targets, 10.0**-shown):
            yield term.then(1, "text", layouts[0][1])

    def _scaled(self, targets: Floats, slack: Floats) -> Iterator[Term]:
        """The sources that give `targets` within `slack`, after a factor, an offset or both."""
        values, slack = self._values, slack * (1 + 1e-9) + 1e-13 * np.abs(targets)
        rows, least, most = np.arange(len(values)), values.argmin(axis=1), values.argmax(axis=1)
        runs = values[rows, most] - values[rows, least]
        slopes = np.nan_to_num((targets[most] - targets[least]) / runs, posinf=0, neginf=0)
        misses = (
            targets - targets[least, None] - slopes[:, None] * (values - values[rows, least, None])
        )
        linear = (np.abs(misses) <= slack + np.maximum(slack[least], slack[most])[:, None]).all(
            axis=1
        )
        # Some factor fits any few numbers, so it must take fewer bits than they do.
        worth = np.log2(1 + np.ptp(targets) / (2 * slack)).sum()
        for place in np.flatnonzero(linear)[:_MOST_SOURCES]:
            term, source = self._terms[place], values[place]
            if (np.abs(source - targets) <= slack).all():
                yield term
            elif runs[place] and slopes[place]:
                doubt = (slack[least[place]] + slack[most[place]]) / runs[place]
                fitted = _linear(term, source, targets, slack, slopes[place], doubt)
                yield from (one for one in fitted if one.cost < worth)

    def _rounded(self, targets: Floats, unit: float) -> Iterator[Term]:
        """The sources that give `targets` when cut off, or rounded to a step."""
        for step in (unit, *(s for s in _STEPS if not (np.round(targets / s, 9) % 1).any())):
            for divisor in (1, step, 60, 3_600, 86_400) if step == 1 else (1,):
                near = (np.abs(self._values / divisor - targets) < step).all(axis=1)
                for place in np.flatnonzero(near)[:_MOST_SOURCES]:
                    term = self._terms[place]
                    term = term.then(4, "/", divisor) if divisor > 1 else term
                    yield from (term.then(4, name, step) for name in ("round", "floor", "ceiling"))
        for place in np.flatnonzero((np.abs(self._values) == targets).all(axis=1))[:1]:
            yield self._terms[place].then(4, "abs")


def _layouts(parts: Sequence[dict[str, str]]) -> Iterator[tuple[float, str]]:
    """The layouts that the numerals may have, from the fewest decimals to all."""
    group, mark = (max(part[key] for part in parts) for key in ("group", "mark"))
    padded = [len(part["whole"]) for part in parts if part["whole"].startswith("0")]
    start = f"#{group}##" * bool(group) + "0" * max(padded, default=1)
    lengths = [len(part["decimals"]) for part in parts]
    kept = max((len(p["decimals"]) for p in parts if p["decimals"].endswith("0")), default=0)
    if exponent := parts[0]["exponent"]:
        plus = "+" * any("+" in part["exponent"] for part in parts)
        exponent = exponent[0] + plus + "0" * min(len(p["exponent"].lstrip("eE+-")) for p in parts)
    if min(lengths) == max(lengths):
        yield 1, start + (mark and mark + "0" * max(lengths)) + exponent
    if len({len(part["whole"]) for part in parts}) == 1 and not (padded or mark or group):
        yield 3, "0" * len(parts[0]["whole"])
    if mark and kept < max(lengths):
        yield 2.5, f"{start}{mark}{('0' * kept).ljust(max(lengths), '#')}{exponent}"
    yield 1.5, f"{start}{mark or '.'}{('0' * kept).ljust(_ALL_DECIMALS, '#')}{exponent}"


def _linear(
    term: Term, source: Floats, targets: Floats, slack: Floats, slope: float, doubt: float
) -> Iterator[Term]:
    """The plainest factors and offsets that lead from `source` to `targets`."""
    ends = np.sort([(targets - slack) / source, (targets + slack) / source], axis=0)[:, source != 0]
    low, high = ends[0].max(), ends[1].min()
    if low <= high and low * high > 0:
        units = _factors()
        for unit in units[(units >= low) & (units <= high)][:3].tolist():
            yield term.then(7, "×", unit) if unit > 1 else term.then(7, "/", 1 / unit)
        for name, (cost, number) in (
            ("×", plainest(low, high)),
            ("/", plainest(1 / high, 1 / low)),
        ):
            yield term.then(2 + cost, name, number)
        # Where the examples leave the factor open, its other values may give other answers.
        doubt = 6 + plainest(low, high)[0]
        yield from (term.then(doubt, "×", float(n)) for n in np.linspace(low, high, 5)[1::2])
        return
    for factor, offset in _TEMPERATURES:
        if (np.abs(source * factor + offset - targets) <= slack).all():
            yield _added(term.then(8, "×", factor), 0, offset)
    cost, factor = plainest(slope - doubt, slope + doubt)
    rests = targets - factor * source
    low, high = (rests - slack).max(), (rests + slack).min()
    if low <= high and (factor == 1 or len(set(source)) > 2):  # any two points lie on a line
        scaled = term if factor == 1 else term.then(5 + cost, "×", factor)
        yield _added(scaled, *plainest(low, high))


def _added(term: Term, cost: float, offset: float) -> Term:
    return term.then(3 + cost, "-" if offset < 0 else "+", abs(offset))


def plainest(low: float, high: float) -> tuple[float, float]:
    """The bits and the value of the number with the fewest digits from `low` to `high`."""
    if low <= 0 <= high:
        return 1, 0.0
    for digits in range(1, 16):
        if low <= (number := float(f"{(low + high) / 2:.{digits}g}")) <= high:
            break
    return (2 if f"{abs(number):e}".startswith("1.000000") else 2 + 3.3 * digits), number


@cache
def _factors() -> Floats:
    """Every ratio between two units of one kind."""
    ratios = {float(f"{a / b:.14g}") for units in _UNITS for a, b in permutations(units, 2)}
    return np.array(sorted(ratios))

"""Currencies and units that stand beside numbers, and which of them convert."""

CURRENCY = (
    r"[A-Z]{0,3}[$€£¥₹₩₽₺₪₫฿₴₦₱]|(?:USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|[SND][EOK]K|Rs\.?|kr\.?)"
)

_SPELLINGS = {
    "$": "usd us$ dollar",
    "€": "eur euro",
    "£": "gbp",
    "%": "percent pct",
    "mg": "milligram",
    "g": "gram gramme",
    "kg": "kilo kilogram",
    "oz": "ounce",
    "lb": "lbs pound",
    "mm": "millimetre millimeter",
    "cm": "centimetre centimeter",
    "m": "metre meter",
    "km": "kilometre kilometer",
    "in": 'inch inches "',
    "ft": "foot feet",
    "mi": "mile",
    "ml": "millilitre milliliter",
    "l": "litre liter",
    "s": "sec second",
    "min": "minute",
    "h": "hr hrs hour",
    "yr": "yrs year",
}
_ALIASES = {alias: unit for unit, aliases in _SPELLINGS.items() for alias in aliases.split()}

_FAMILIES: tuple[dict[str, float], ...] = (
    {"mg": 0.001, "g": 1, "kg": 1000, "oz": 28.349523125, "lb": 453.59237},
    {"mm": 1, "cm": 10, "m": 1e3, "km": 1e6, "in": 25.4, "ft": 304.8, "mi": 1_609_344},
    {"ml": 1, "cl": 10, "dl": 100, "l": 1000},
    {"ms": 1, "s": 1000, "min": 60_000, "h": 3_600_000},
    {"kb": 1, "mb": 1e3, "gb": 1e6, "tb": 1e9},
)
_MAGNITUDE_WORDS = {"": 1, "thousand": 1e3, "million": 1e6, "billion": 1e9}
_MAGNITUDES = _MAGNITUDE_WORDS | {"k": 1e3, "m": 1e6, "mn": 1e6, "b": 1e9, "bn": 1e9}
_KNOWN = {*_SPELLINGS, *(unit for family in _FAMILIES for unit in family)}
_KNOWN |= {"k", "x", "v", "w", "kw", "kwh", "hp", "cc", "hz", "mhz", "ghz", "mph", "kcal", "px"}


def unit_key(spelling: str) -> str:
    """One name for the spellings of a unit: "OZ.", "oz" and "ounces"."""
    key = spelling.strip().lower().rstrip(".")
    if key not in _ALIASES and len(key) > 3:
        key = key.removesuffix("s")
    return _ALIASES.get(key, key)


def is_known_unit(key: str, *, money: bool = False) -> bool:
    """Whether `key` is surely a unit, unlike the ends of "12B" and "3rd"."""
    return key in _KNOWN or not key.isalpha() or key in (_MAGNITUDES if money else _MAGNITUDE_WORDS)


def conversion(source: str, target: str, *, money: bool) -> float | None:
    """The factor from one unit to another, if there is one. With `money`, "m" means million."""
    if source == target:
        return 1.0
    for family in (_MAGNITUDES,) if money else (_MAGNITUDE_WORDS, *_FAMILIES):
        if source in family and target in family:
            return family[source] / family[target]
    return None if source else 1.0

"""Tell whether a heading elsewhere means the same as a column's name, however it is worded."""

import re
from collections.abc import Iterable
from functools import lru_cache

from prpmi.values.text import heading_words, without_note

_SYNONYMS = (
    "manufacturer maker brand vendor producer", "weight mass", "price cost", "color colour",
    "country nation", "city town", "phone telephone tel", "postcode zip zipcode postal",
    "maximum max", "minimum min", "release released launch launched", "frequency freq clock",
    "quantity qty", "founded established", "author writer", "website homepage url",
    "warranty guarantee", "display screen", "processor cpu", "memory ram", "number no num nr",
)  # fmt: skip
_USUAL = {word: group.split()[0] for group in _SYNONYMS for word in group.split()}
_FILLERS = {"the", "of", "a", "an", "its", "in", "s", "supported"}
_FORMS = frozenset({"name", "code", "type"})
_COUNTS = frozenset({"number", "count", "total"})
"""Words that say only in which form a thing is given, and those that do so for a plural."""


@lru_cache(maxsize=1 << 14)
def likeness(heading: str, name: str, description: str = "", subject: str = "") -> float:
    """From 0 to 1: how surely `heading` means the column with this `name` and `description`.

    Words of the `subject` add nothing: about a country, "country_capital" means "capital". But
    "capital_gain" does not.
    """
    if "".join(heading_words(heading)) == "".join(heading_words(name)):
        return 1.0
    ours, told, about = _stems(name), _stems(description), {*_stems(subject)}
    plural = any(word.endswith("s") for word in heading_words(name)) or _COUNTS & {*ours}
    idle = about | (_COUNTS if plural else _FORMS)
    theirs = _split(_stems(heading), {*ours, *told, *idle})
    own, other, said = {*ours} - about - (_COUNTS if plural else set()), {*theirs}, {*told} - idle
    if own and own <= other <= own | idle | {*told}:
        return 0.9 if other - about <= own or other - own <= {*told} else 0.8
    if _abbreviates(ours, theirs) or _abbreviates(theirs, ours):
        return 0.7
    return 0.6 * bool(other - idle and other - idle <= said and 2 * len(other & said) > len(said))


def _stems(heading: str) -> list[str]:
    """Its words that count, in the singular and without a unit in brackets."""
    kept = (w for w in heading_words(without_note(heading)) if w not in _FILLERS)
    singulars = (re.sub(r"(?<=\w\w[^s])s$", "", re.sub(r"(?<=\w\w)ies$", "y", w)) for w in kept)
    return [_USUAL.get(word, word) for word in singulars]


def _split(stems: Iterable[str], known: set[str]) -> list[str]:
    """Cut a word that is two `known` ones run together: "currencycode"."""
    parts: list[str] = []
    for stem in stems:
        cuts = ((stem[:at], stem[at:]) for at in range(2, len(stem) - 1))
        parts += next((pair for pair in cuts if known.issuperset(pair)), [stem])
    return parts


def _abbreviates(short: list[str], long: list[str]) -> bool:
    return len(long) > 2 and short == ["".join(word[0] for word in long)]

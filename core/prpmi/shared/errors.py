"""The one error that users are meant to read."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches


class PrpmiError(ValueError):
    """A fault that the user can mend. The message names the cause and the way out."""


def unknown_name(what: str, name: str, names: Iterable[str]) -> PrpmiError:
    """The error for a name that is not among `names`, with the nearest one that is."""
    by_lower = {known.lower(): known for known in names}
    if nearest := get_close_matches(name.lower(), by_lower, n=1):
        return PrpmiError(f"There is no {what} {name!r}. Did you mean {by_lower[nearest[0]]!r}?")
    choices = ", ".join(map(repr, list(by_lower.values())[:20])) or "none"
    return PrpmiError(f"There is no {what} {name!r}. The choices are: {choices}.")


def match_name(name: str, names: Collection[str], what: str = "column") -> str:
    """`name` as it is among `names`, where it may differ from one of them in case and spacing."""
    if name in names:
        return name
    if len(matches := [other for other in names if name_key(other) == name_key(name)]) == 1:
        return matches[0]
    raise unknown_name(what, name, matches or names)


def spellings(names: Collection[str], among: Collection[str]) -> dict[str, str]:
    """How `among` spells each of `names` that it has, if only in another case or spacing."""
    if not (others := set(among).difference(names)):
        return {name: name for name in names if name in among}
    spare: dict[str, list[str]] = {}
    for other in others:
        spare.setdefault(name_key(other), []).append(other)
    found = {name: [name] if name in among else spare.pop(name_key(name), []) for name in names}
    return {name: spelt[0] for name, spelt in found.items() if len(spelt) == 1}


def name_key(name: str) -> str:
    """A key shared by "Unit Price", "unit_price" and "UnitPrice"."""
    return "".join(name.casefold().replace("_", " ").split())

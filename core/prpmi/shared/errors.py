"""The one error that users are meant to read."""

from collections.abc import Iterable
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

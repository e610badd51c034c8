"""Take a document's title apart, to find what it names."""

import re

_NOTE = re.compile(r"\s*\([^()]*\)$")
_BREAK = re.compile(r":\s|\s[-–—|]\s")


def without_note(title: str) -> str:
    """The title less a closing note in brackets: "Heat" of "Heat (1995 film)"."""
    return _NOTE.sub("", title)


def title_parts(title: str) -> list[str]:
    """What stands between colons, dashes and bars: "KX-200" and "Care" of "KX-200: Care"."""
    return _BREAK.split(title)

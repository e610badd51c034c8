"""Keep text from becoming a formula when a spreadsheet opens a CSV file."""

import re

GUARD = "'"
OPENS_FORMULA = re.compile(r"'*(?:\s*[-=+@＝＋－＠]|[\t\r])")
"""Text that already starts with guards gets one more, so that one can always be taken off."""
HARMLESS = re.compile(r"[-+][$€£]?[\d.,' \u00a0\u202f]*(?:\d[eE][-+]?\d+)? ?[%$€£]?")
INNER_FORMULA = r"(?='*(?:[=@]|[-+](?![\d.,]*(?:$|;|\n))))"
OPENS_INNER_FORMULA = re.compile(rf"(?<=[;\n]){INNER_FORMULA}")
INNER_GUARD = re.compile(rf"(?<=[;\n]){GUARD}{INNER_FORMULA}")


def could_be_formula(text: str) -> bool:
    return bool(OPENS_FORMULA.match(text)) and not HARMLESS.fullmatch(text)


def guarded(text: str) -> str:
    """Guard the text, and its parts that are cells where Excel splits lines at semicolons."""
    if ";" in text or "\n" in text:  # far quicker than the search that it spares
        text = OPENS_INNER_FORMULA.sub(GUARD, text)
    return GUARD + text if could_be_formula(text) else text


def unguarded(text: str) -> str:
    """The inverse of `guarded`."""
    text = text[1:] if text.startswith(GUARD) and could_be_formula(text[1:]) else text
    return INNER_GUARD.sub("", text)

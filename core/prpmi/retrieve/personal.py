"""Recognise personal identifiers, by a column's name and in text."""

import re
from collections.abc import Callable, Sequence

from prpmi.values.names import is_personal_name

PERSONAL_SHARE = 0.5
"""A column is personal when this share of its cells holds little but an identifier."""


_CARD = re.compile(r"\b(?<!\d\.)[2-6]\d{3}([ -]?)(?:\d{4}\1\d{4}\1\d{4}|\d{6}\1\d{5})\b")
_IBAN = re.compile(r"\b[A-Z]{2}\d\d(?: ?[A-Z0-9]{4}){2,7}(?: ?[A-Z0-9]{1,3})?\b")
_OCTET = r"(?:25[0-5]|2[0-4]\d|1?\d?\d)"
_DATE = r"\d\d[./-]\d\d[./-]\d{4}"
_SHAPES = {
    "e-mail address": r"(?<![.%'-])[\w.+%'-]+(?:@| ?[\[(]at[\])] ?)(?:[\w-]+\.)+[^\W\d]{2,}",
    "international phone": r"\+ ?\(?\d(?:[ ./()-]{0,2}\d){7,14}",
    "North American phone": r"(?:1[ .-])?(?:\(\d{3}\) ?|\d{3}[ ./-] ?)\d{3}[ .-]\d{4}",
    "local phone": rf"(?<![.-])(?!{_DATE})\(?0[1-9]\d{{0,3}}\)?[ ./-](?:[ .-]?\d){{6,8}}(?![-:])",
    "British mobile": r"07\d{9}",
    "US social security": r"\d{3}-\d\d-\d{4}",
    "UK national insurance": r"[A-Z]{2} ?\d\d ?\d\d ?\d\d ?[A-D]",
    "Brazilian CPF": r"\d{3}\.\d{3}\.\d{3}-\d\d",
    "IPv4": rf"(?<!\.)(?:{_OCTET}\.){{3}}{_OCTET}(?!\.\d)",
    "IPv6 or MAC": r"(?i:(?:[0-9a-f]{1,4}:){5,7}[0-9a-f]{1,4})",
    "short IPv6": r"(?i:[0-9a-f]{4}(?::[0-9a-f]{1,4}){0,5}::[0-9a-f:]{1,29})",
    "birth date": r"(?i:dob|d\.o\.b\.|date of birth|born(?: on)?):? ?\d{1,4}[./-]\d\d?[./-]\d{1,4}",
    "labelled": r"(?i:phone|tel|mobile|fax|call|ssn|passport)[.:# ]{1,3}\d(?:[ .-]?\d){6,14}",
}
_IDENTIFIER = re.compile(rf"(?<![\w+])(?:{'|'.join(_SHAPES.values())})(?!\w)")


def is_personal(name: str, sample: Sequence[str]) -> bool:
    """Whether a column's name, or a sample of its known cells, shows personal identifiers."""
    if is_personal_name(name):
        return True
    bare = sum(2 * len(scrub(text)) < len(text) for text in sample)
    return bare > 0 and bare >= PERSONAL_SHARE * len(sample)


Cleaner = Callable[[str], str]


def cleaner_for(column: str, personal: bool, named: Sequence[str]) -> Cleaner | None:
    """What makes a column's texts fit to send, or None if they are kept back."""
    if column not in named if named else personal:
        return None
    return str if personal else scrub  # the user named a personal column so as to send it


def scrub(text: str) -> str:
    """`text` without e-mail and IP addresses, and phone, card, bank and national numbers."""
    # Checksums tell cards and accounts from the product codes that look like them.
    kept = _IBAN.sub(lambda match: " " if _starts_with_iban(match[0]) else match[0], text)
    kept = _CARD.sub(lambda match: " " if _passes_luhn(match[0]) else match[0], kept)
    kept = _IDENTIFIER.sub(" ", kept)
    return text if kept == text else " ".join(kept.split())


def _passes_luhn(number: str) -> bool:
    digits = [int(digit) for digit in reversed(number) if digit.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0


def _starts_with_iban(text: str) -> bool:
    """The pattern may have taken the next word in capitals for a last group."""
    for spaced in (text, text.rpartition(" ")[0]):
        code = spaced.replace(" ", "")
        if code and int("".join(str(int(sign, 36)) for sign in code[4:] + code[:4])) % 97 == 1:
            return True
    return False

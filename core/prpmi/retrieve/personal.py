"""Recognise personal identifiers, by a column's name and in text."""

import re
from collections.abc import Sequence

from prpmi.shared.text import words

PERSONAL_SHARE = 0.5
"""A column is personal when this share of its cells holds little but an identifier."""

_NUMBER = r"(id|no|nr|num|number)"
_PERSONAL_NAME = re.compile(
    rf"""\b(
      e\ ?mails?(address)? | mail | courriel | correo
    | (tele|cell|home|work|mobile)?phones?{_NUMBER}? | tel | telefono?(nummer)? | fax | msisdn
    | (mobile|cell|contact|whatsapp)\ ?{_NUMBER} | ^mobile$ | ^cell$
    | ssn | nino | cpf | dni | bsn | aadhaar | mrn | imei | social\ security | national\ insurance
    | passports?{_NUMBER}? | drivers?(\ s)?\ licen[cs]e | (licen[cs]e|number)\ plate
    | (national|tax|taxpayer|personal|citizen|nhs|insurance|policy|medical\ record)\ ?{_NUMBER}
    | (customer|client|patient|employee|student|member|user|person|device)\ ?{_NUMBER}
    | iban | (bank\ ?account) | (credit|debit)\ ?card | (card|cc|account|acct|routing)\ ?{_NUMBER}
    | cvv | ip(v[46])?(addr|address)? | mac\ ?address
    | dob | birth\ ?(date|day) | date\ ?of\ ?birth | geburtsdatum | date\ de\ naissance
    | (home|billing|shipping|mailing|residential|customer|patient|employee)\ ?addr(ess)?
    | user\ ?name | login | pass(word|wd|phrase) | pwd | secret | (api|access|auth)\ ?(key|token)
    )\b""",
    re.VERBOSE,
)
# "phone model" and "ip rating" describe things, not people.
_ABOUT_A_THING = re.compile(r"\b(brand|model|maker|type|rating|count|status|provider|service)$")
_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z0-9])|(?<=[A-Z])(?=[A-Z][a-z])")

_OCTET = r"(?:25[0-5]|2[0-4]\d|1?\d?\d)"
_IDENTIFIER = re.compile(
    rf"""
      (?<![\w.+%'-])[\w.+%'-]+\ ?(?:@|\[at\]|\(at\))\ ?[\w-]*[^\W\d][\w-]*(?:\.[\w-]+)+  # e-mail
    | (?<![\w+])(?:
        (?P<card>[2-6](?:[\ -]?\d){{14,15}})
      | (?P<iban>[A-Z]{{2}}\d\d(?:\ ?[A-Z0-9]{{4}}){{2,7}}(?:\ ?[A-Z0-9]{{1,3}})?)
      | \+\ ?\(?\d(?:[\ ./()-]{{0,2}}\d){{7,14}}                     # international phone
      | (?:1[\ .-])?(?:\(\d{{3}}\)\ ?|\d{{3}}[\ ./-]\ ?)\d{{3}}[\ .-]\d{{4}}  # North American phone
      | (?<![\d.-])\(?0[1-9]\d{{0,3}}\)?[\ ./-](?:[\ .-]?\d){{6,8}}(?!-)  # national phone
      | \d{{3}}-\d\d-\d{{4}}                                         # US social security
      | [A-Z]{{2}}\ ?\d\d\ ?\d\d\ ?\d\d\ ?[A-D]                      # UK national insurance
      | \d{{3}}\.\d{{3}}\.\d{{3}}-\d\d                               # Brazilian CPF
      | (?<![\d.])(?:{_OCTET}\.){{3}}{_OCTET}(?!\.\d)                # IPv4
      | (?i:(?:[0-9a-f]{{1,4}}:){{5,7}}[0-9a-f]{{1,4}})              # IPv6, MAC
      | (?i:[0-9a-f]{{4}}(?::[0-9a-f]{{1,4}}){{0,5}}::(?:[0-9a-f]{{1,4}}:?){{1,6}})
      | (?i:(?:dob|d\.o\.b\.|date\ of\ birth|born(?:\ on)?):?\ ?\d{{1,4}}[./-]\d\d?[./-]\d{{1,4}})
    )(?!\w)
    """,
    re.VERBOSE,
)


def is_personal(name: str, sample: Sequence[str]) -> bool:
    """Whether a column's name, or a sample of its known cells, shows personal identifiers."""
    spelt = " ".join(words(_WORD_BREAK.sub(" ", name)))
    if _PERSONAL_NAME.search(spelt) and not _ABOUT_A_THING.search(spelt):
        return True
    bare = sum(2 * len(scrub(text)) < len(text) for text in sample)
    return bare > 0 and bare >= PERSONAL_SHARE * len(sample)


def scrub(text: str) -> str:
    """`text` without e-mail and IP addresses, and phone, card, bank and national numbers."""
    kept, found = _IDENTIFIER.subn(_replacement, text)
    return " ".join(kept.split()) if found else text


def _replacement(match: re.Match[str]) -> str:
    """Checksums tell cards and accounts from the product codes that look like them."""
    if match["card"] and not _passes_luhn(match["card"]):
        return match[0]
    if match["iban"] and not _starts_with_iban(match["iban"]):
        return match[0]
    return " "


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

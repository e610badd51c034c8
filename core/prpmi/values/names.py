"""What a column's name suggests about its values. Patterns match its words, joined by spaces."""

import re

from prpmi.values.text import heading_words, words

_BEFORE_DIGITS = re.compile(r"(?<=[A-Za-z])(?=\d)")
ID_WORDS = frozenset(
    {"id", "no", "nr", "number", "code", "key", "index", "row", "unnamed", "subject", "patient"}
)
CALENDAR = (
    ("year", "yr"),
    ("quarter", "qtr"),
    ("month", "mo", "mon", "mnth"),
    ("week", "wk"),
    ("day", "day of month", "date of month", "day of year", "doy"),
    ("hour", "hr"),
    ("minute",),
)
"""The names of the parts of a time, from the coarsest down."""
TIME_WORDS = frozenset(
    {"year", "yr", "month", "week", "day", "hour", "years", "months", "weeks", "days", "date"}
    | {"time", "timestamp", "t", "period", "wave", "visit", "season", "step", "cycle", "epoch"}
)
UNIT_WORDS = frozenset({"s", "ms", "sec", "seconds", "min", "minutes", "h", "hours", "unix"})
MISSINGNESS_WORDS = frozenset(
    {"missing", "miss", "na", "nan", "null", "isna", "isnull", "imputed", "unknown"}
    | {"censored", "dropout", "nonresponse"}
)
"""A flag with such a name records that a value was not observed, not that there is none."""
COUNTER = re.compile(
    r"\d+(st|nd|rd|th)?|\b(first|second|third|fourth|fifth|sixth|jan(uary)?|feb(ruary)?"
    r"|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?|(nov|dec)(ember)?)\b"
)
"""What tells the columns of a series apart: a number, an ordinal or a month."""
OPTIONAL_NAME = re.compile(
    r"\b(comments?|remarks?|notes|kommentare?|bemerkung(en)?|commentaires?|remarques?"
    r"|comentarios|observaciones|middle (name|initial)|address line [23])$"
)
"""The names of fields that a form does not require."""
EVENT_NAME = re.compile(
    r"\b(death|died|deceased|terminat(ed|ion)|cancel(l?ed|lation)|churn(ed)?|deleted|closed"
    r"|resolved|returned|refunded)\b"
)
"""The names of dates that only some rows ever reach."""
CODE_NAME = re.compile(
    r"\b(zip|zip ?code|post ?code|postal|plz|cep|pin ?code|fips|isbn|ean|upc|gtin|sku|ssn|iban"
    r"|id|pid|uid|uuid|code|key|(tele)?phone|tele?fono?|tel|fax)( (no|nr|num|number))?( ?\d+)?$"
    r"|^(id|zip|postal|postleitzahl|code postal|codigo postal)\b|^(mobile|unnamed \d+)$"
)
GROUP_NAME = re.compile(
    r"(http )?status|type|category|store|shop|branch|department|region|district|zone"
)
"""Under these names, single digits may still be grades."""
NUMBER_NAME = re.compile(r"\b(no|nr|num|number|nummer|numero|mobile|account)$")
ORDER_NAME = re.compile(
    r"\b(t|time|timestamp|date|epoch|step|period|age|rank"
    r"|(second|minute|hour|day|week|month|year)s?)\b"
)
DOTTED_NAME = re.compile(r"\b(version|ver|firmware|code|id)( (no|nr|num|number))?$")
TITLE_NAME = re.compile(r"name|title", re.IGNORECASE)
"""This and the next match the name as it is written."""
PUBLIC_NUMBER_NAME = re.compile(r"(?<![a-z])(is[bs]n|ean|upc|gtin|barcode|zip|post)", re.IGNORECASE)
_NUMBER = r"(id|no|nr|num|number)"
_PERSONAL_NAME = re.compile(
    rf"""\b(
      e\ ?mails?(address)? | mail | courriel | correo
    | (tele|cell|home|work|mobile)?phones?{_NUMBER}? | tel | telefono?(nummer)? | fax | msisdn
    | (mobile|cell|contact|whatsapp)\ ?{_NUMBER} | ^(mobile|cell|contact)$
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
_ABOUT_A_THING = re.compile(r"\b(brand|model|maker|type|rating|count|status|provider|service)$")
_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z0-9])|(?<=[A-Z])(?=[A-Z][a-z])")


def name_words(name: str) -> list[str]:
    """The words of a column's name, however it joins them: "birthYear2" has three."""
    return heading_words(_BEFORE_DIGITS.sub(" ", name))


def is_personal_name(name: str) -> bool:
    """Whether a column is named as a personal identifier. A "phone model" describes a thing."""
    spelt = " ".join(words(_WORD_BREAK.sub(" ", name)))
    return bool(_PERSONAL_NAME.search(spelt)) and not _ABOUT_A_THING.search(spelt)

"""Recognise columns that people leave empty when there is nothing to record."""

import re

from prpmi.gaps.cells import name_words
from prpmi.profile.column import Column
from prpmi.profile.kinds import Kind
from prpmi.profile.rows import Rows
from prpmi.shared.arrays import Texts
from prpmi.shared.text import match_key

TICKS = frozenset(
    {"x", "✓", "✔", "☑", "*", "1", "y", "yes", "true", "checked", "selected", "ja", "oui", "si"}
)
FEWEST_TICKS = 3
EXTRAS = re.compile(
    r"\b(comments?|remarks?|notes|kommentare?|bemerkung(en)?|commentaires?|remarques?"
    r"|comentarios|observaciones|middle (name|initial)|address line [23])$"
)
"""The names of fields that a form does not require."""
EVENTS = re.compile(
    r"\b(death|died|deceased|terminat(ed|ion)|cancel(l?ed|lation)|churn(ed)?|deleted|closed"
    r"|resolved|returned|refunded)\b"
)
"""The names of dates that only some rows ever reach."""


def optional_reason(column: Column, rows: Rows) -> str | None:
    """Why a gap is an answer in itself, going by the column's name and values."""
    known, title = rows.text[column.name][rows.known(column.name)], name_words(column.name)
    if _are_ticks(known, column.name):
        return 'the column holds only ticks, so a gap may mean "no"'
    if len(known) and not column.form and EXTRAS.search(" ".join(title)):
        return 'such a field is optional, so a gap may mean "none"'
    if column.kind is Kind.DATE and EVENTS.search(" ".join(title)):
        return "a gap may mean that this has not happened"
    return None


def _are_ticks(known: Texts, name: str) -> bool:
    """A form's export may tick an option by repeating its name, which is also the column's."""
    if len(known) < FEWEST_TICKS or (known != known[0]).any():
        return False
    return match_key(known[0].removesuffix(".0")) in TICKS | {match_key(name)}

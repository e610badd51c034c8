"""Recognise columns that people leave empty when they have nothing to say."""

from prpmi.gaps.cells import name_words
from prpmi.profile.rows import Rows
from prpmi.shared.text import match_key

TICKS = frozenset(
    {"x", "✓", "✔", "☑", "*", "1", "y", "yes", "true", "checked", "selected", "ja", "oui", "si"}
)
REMARKS = frozenset(
    {"comment", "comments", "remark", "remarks", "notes", "kommentar", "bemerkung", "bemerkungen"}
    | {"commentaire", "commentaires", "remarque", "remarques", "comentarios", "observaciones"}
)
FEWEST_TICKS = 3


def optional_reason(name: str, rows: Rows) -> str | None:
    """Why a gap is an answer in itself, if the column holds tick boxes or remarks."""
    known = rows.text[name][rows.known(name)]
    if len(known) >= FEWEST_TICKS and (known == known[0]).all():
        # A form's export repeats the option, which is also the column's name, where it is ticked.
        if match_key(known[0].removesuffix(".0")) in TICKS | {match_key(name)}:
            return 'the column holds only ticks, so a gap may mean "no"'
    if len(known) and name not in rows.numbers and REMARKS & set(name_words(name)[-1:]):
        return 'the column holds remarks, so a gap may mean "none"'
    return None

"""Recognise optional and sensitive columns by their names and values."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from prpmi.profile.missingness.rules import AllEmpty, Rule, RuleKind
from prpmi.profile.schema import Rows
from prpmi.shared.arrays import Texts
from prpmi.values.column import Column
from prpmi.values.distinct import tally
from prpmi.values.kinds import Kind
from prpmi.values.names import EVENT_NAME, OPTIONAL_NAME, name_words
from prpmi.values.text import match_key

TICKS = frozenset(
    {"x", "✓", "✔", "☑", "*", "1", "y", "yes", "true", "checked", "selected", "ja", "oui", "si"}
)
FEWEST_TICKS = 3
MOST_CODES = 20
"""A column with more distinct numbers is a measurement, such as the time of a race."""
MOST_VALUES = 100
MOST_CELLS = 0.6
"""The share of a column's known cells that must use a trait's words."""
_DISEASES = (
    r"hiv|hepatitis|tuberculosis|covid|cancer|tumou?r|leukemia|diabet(es|ic)|asthma|copd|epilepsy"
    r"|hypertensi(on|ve)|stroke|heart (attack|failure)|arthritis|dementia|alzheimers?|parkinsons?"
    r"|depress(ion|ed)|anxiety|schizophrenia|bipolar|autis(m|tic)|adhd|ptsd|addiction|infect(ed|ion)"
)
_MEASURES = (
    r"load|count|level|titer|titre|score|index|scale|rate|ratio|percent(age)?|pct|share|size"
    r"|volume|dose|duration|age|date|year|cases|deaths|prevalence|incidence"
)
"""A number under such a name is a measurement or a statistic, whatever else the name holds."""


def optional_rules(rows: Rows, columns: Mapping[str, Column]) -> Iterator[Rule]:
    """A rule for each column whose name and values show that a gap is an answer in itself."""
    for name, column in columns.items():
        known, title = rows.text[name][rows.known(name)], " ".join(name_words(name))
        if _are_ticks(known, name):
            reason = 'the column holds only ticks, so a gap may mean "no"'
        elif len(known) and not column.form and OPTIONAL_NAME.search(title):
            reason = 'such a field is optional, so a gap may mean "none"'
        elif column.kind is Kind.DATE and EVENT_NAME.search(title):
            reason = "a gap may mean that this has not happened"
        else:
            continue
        yield Rule(name, RuleKind.OPTIONAL, AllEmpty(), reason)


def _are_ticks(known: Texts, name: str) -> bool:
    """A form's export may tick an option by repeating its name, which is also the column's."""
    if len(known) < FEWEST_TICKS or (known != known[0]).any():
        return False
    return match_key(known[0].removesuffix(".0")) in TICKS | {match_key(name)}


@dataclass(frozen=True)
class _Trait:
    label: str
    names: str
    """A pattern for the words of a column's name."""
    specific: str = "(?!)"
    """A pattern for values that say what the column is, whatever its name."""
    common: str = "(?!)"
    """A pattern for the trait's other values, which have further meanings too."""


TRAITS = (
    _Trait(
        "race or ethnicity",
        r"races?(?! (id|name|no|number|date|time|type|year|distance|length|track|class)\b)"
        r"|racial|raceeth\w*|ethnic\w*|ethnie|etnia|raza|hispanic|latino|caste",
        r"hispanic|latin[oax]|caucasian|african american|asian|pacific islander"
        r"|native american|american indian|multiracial|non ?white",
        r"white|black|mixed|other",
    ),
    _Trait(
        "religion",
        r"relig\w*|faith|konfession",
        r"christian\w*|catholic\w*|protestant\w*|muslim|islam|jewish|judaism|hindu\w*|buddhis\w+"
        r"|sikh\w*|atheis\w+|agnostic",
        r"orthodox|none|other",
    ),
    _Trait(
        "sexual orientation",
        r"sex(ual)? ?orient\w*|sexuality|sexual (identity|preference|minority)|lgb\w*",
        r"heterosexual|homosexual|bisexual|pansexual|asexual|gay|lesbian",
        r"straight|queer|other",
    ),
    _Trait(
        "gender identity",
        r"gender ?(identity|id)|transgender|cisgender|non ?binary",
        r"transgender|cisgender|trans (man|woman|male|female)|non ?binary|genderqueer"
        r"|genderfluid|agender",
        r"male|female|man|woman|other",
    ),
    _Trait(
        "a diagnosis or disability",
        r"diagnos[ie]s|diagnosed|diag|dx|icd|(?<!plant )diseases?|disorders?|illness(es)?|syndrome"
        r"|disab(led|ility|ilities)|handicap(ped)?|impair(ed|ment)|comorbid\w*|pregnan(t|cy)"
        rf"|serostatus|(medical|health|chronic) conditions?|mental health|{_DISEASES}",
        rf"{_DISEASES}|malignant|disabled person",
        r"none|other|healthy|benign|normal|control",
    ),
    _Trait(
        "a political view",
        r"(?<!third )(?<!3rd )(?<!counter )party(?= ?$| (id|affiliation|member\w*|preference))"
        r"|partyid|partei|politics|polviews|ideology|voted? for|vote choice"
        r"|political($| (party|view|affiliation|orientation|leaning|opinion|belief)s?)"
        r"|voting intention|^vote$",
        r"democrat\w*|republican|labour|tory|lib(eral)? dem\w*|libertarian|socialist|communist",
        r"conservative|liberal|independent|greens?|none|other",
    ),
    _Trait(
        "union membership",
        r"^(in )?union$|(trade|labou?r) union|union(ized|ised| member\w*| status)",
    ),
    _Trait(
        "a criminal record",
        r"criminal\w*|convict(ed|ions?)|felon(y|ies)?|arrest(ed|s)|incarcerat\w+|imprisoned"
        r"|parole|recidiv\w*|prior (arrest|offen[cs]e)s?|priors|offender",
    ),
    _Trait("consent", r"consent\w*|opt(ed)? ?(in|out)|einwilligung|(accepted|agreed)( to)? terms"),
)


def sensitive_rules(rows: Rows) -> Iterator[Rule]:
    """A rule for each column that holds a protected trait, going by its name or its values."""
    for name, cells in rows.text.items():
        counts, title = Counter(filter(None, cells)), " ".join(name_words(name))
        if name in rows.numbers and (len(counts) > MOST_CODES or _has(_MEASURES, title)):
            continue
        values = tally((match_key(v), n) for v, n in counts.items() if len(counts) <= MOST_VALUES)
        if trait := next((t for t in TRAITS if _has(t.names, title) or _fits(t, values)), None):
            yield Rule(name, RuleKind.SENSITIVE, AllEmpty(), f"{trait.label} is not guessed")


def _fits(trait: _Trait, values: Counter[str]) -> bool:
    if not any(_has(trait.specific, value) for value in values):
        return False
    counts = [n for value, n in values.items() if _has(f"{trait.specific}|{trait.common}", value)]
    return len(counts) > 1 and sum(counts) >= MOST_CELLS * values.total()


def _has(pattern: str, words: str) -> bool:
    return re.search(rf"\b({pattern})\b", words) is not None

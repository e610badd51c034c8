"""The signs that a passage is about a row, and that it tells a column's value."""

import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from operator import itemgetter

from prpmi.retrieve.relevance.pages import Page, Terms, misdated, terms
from prpmi.shared.text import as_line

TELLING_WORDS = 3
"""So many shared rare words tell a row apart, however long the rest of its name is."""
USUAL_WORDS = 30
STEM = 5

ABOUT = {
    "bias": -5.0,
    "name_in_passage": 4.0,
    "whole_name": 1.5,
    "name_as_phrase": 1.5,
    "name_in_title": 0.5,
    "title_is_name": 2.0,
    "row_in_passage": 0.5,
    "rare_words_shared": 2.0,
    "code_shared": 2.5,
    "title_adds_words": -4.0,
    "title_lacks_words": -4.0,
    "title_adds_number": -2.0,
    "code_missing": -1.0,
    "title_goes_on": -0.5,
    "titled_otherwise": -4.0,
    "title_names_another": -6.0,
    "own_page_elsewhere": -2.0,
    "sequel_or_namesake": -12.0,
}
"""Signs that a passage is about the row, with the weights that hold until labels say otherwise."""
TELLS = {"tells": 0.0, "column_in_passage": 0.5, "length": 0.0}
"""Signs that a passage about the row tells this column's value."""

_about, _tells = itemgetter(*ABOUT), itemgetter(*TELLS)
_CODE = re.compile(r"\d{5,}|(?=.*\d)(?=.*\D)\w{4,}")


@dataclass(frozen=True)
class Rarity:
    """How much each word tells: the fewer passages hold it, the more."""

    of_common: Mapping[str, float]
    most: float

    def mass(self, some: Collection[str]) -> float:
        """What the words tell together."""
        return sum([self.of_common.get(word, self.most) for word in some])

    def share(self, some: Collection[str], among: Collection[str]) -> float:
        """How much of `some` is among the others."""
        return Weighed(some, self).share_in(among)


class Weighed:
    """Words that are to be sought in many passages."""

    def __init__(self, some: Collection[str], rarity: Rarity) -> None:
        self._pairs = [(word, rarity.of_common.get(word, rarity.most)) for word in some]
        self.mass = rarity.mass(some)

    def share_in(self, among: Collection[str]) -> float:
        """How much of their mass is among other words."""
        found = 0.0
        for word, weight in self._pairs:
            if word in among:
                found += weight
        return found and found / self.mass


@dataclass(frozen=True)
class Subject:
    """A row, as it is compared with passages."""

    name: Terms
    further: Sequence[Terms]
    """The cells after the first."""
    year: str
    """The year that its own pages give, or ""."""
    rarity: Rarity
    titled: float
    """The share of rows with a passage titled by their name."""

    def signs(self, column: str, pages: Sequence[Page]) -> Iterator[list[float]]:
        """For each page: `ABOUT`, lacking the name, lacking each further cell, then `TELLS`."""
        name, rarity = self.name, self.rarity
        row = dict.fromkeys(word for cell in (name, *self.further) for word in cell)
        of_name, of_row = Weighed(name, rarity), Weighed(row, rarity)
        of_further = [Weighed(cell, rarity) for cell in self.further]
        phrase, telling = as_line(name), of_name.mass / (TELLING_WORDS * rarity.most)
        codes = set(filter(_CODE.fullmatch, name))
        numerals = {word for word in name if not word.isalpha()}
        stems = [f" {word} "[: STEM + 1] for word in terms(column) if len(word) > 2]
        has_own_page = any(page.is_titled(name) for page in pages)
        for page, namesake in zip(pages, misdated(pages, name, self.year), strict=True):
            held, in_title = of_name.share_in(page.words), of_name.share_in(page.title)
            titled = page.is_titled(name)
            near = 0.0 if titled else in_title
            misnamed = self.titled if page.title and not titled else 0.0
            signs = {
                "bias": 1,
                "name_in_passage": held,
                "whole_name": held and page.words.issuperset(name),
                "name_as_phrase": held and phrase in page.line,
                "name_in_title": in_title,
                "title_is_name": titled,
                "row_in_passage": of_row.share_in(page.words),
                "rare_words_shared": min(held * telling, 1),
                "code_shared": not codes.isdisjoint(page.words),
                "title_adds_words": near and near * (1 - rarity.share(page.subjects[0], row)),
                "title_lacks_words": 4 * near * (1 - near),
                "title_adds_number": in_title and in_title * page.adds_number(row),
                "code_missing": not numerals <= page.words,
                "title_goes_on": titled and name not in page.subjects[:2],
                "titled_otherwise": misnamed,
                "title_names_another": misnamed * (1 - in_title),
                "own_page_elsewhere": has_own_page and not titled,
                "sequel_or_namesake": namesake or page.is_another_in_series(name, row),
                "tells": 1,
                "column_in_passage": any(map(page.line.__contains__, stems)),
                "length": math.log((len(page.words) + 1) / USUAL_WORDS),
            }
            yield [
                *_about(signs),
                (1 - held) ** 2,
                *[cell.share_in(page.words) - 1 if cell.mass else 0.0 for cell in of_further],
                *_tells(signs),
            ]

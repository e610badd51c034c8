"""Score how surely two names mean the same thing, word by word."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from rapidfuzz.distance import OSA

from prpmi.shared.text import words

ASIDE_WEIGHT = 0.25
"""How much a word in brackets counts: it qualifies the name."""
TYPO_SIMILARITY = 0.8
ABBREVIATION_SIMILARITY = 0.75
REORDERED = 0.9
"""What is left of a score when the words come in another order."""

_ASIDE = re.compile(r"[(\[][^()\[\]]*[)\]]")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_ROMAN = "i ii iii iv v vi vii viii ix x xi xii xiii xiv xv xvi xvii xviii xix xx"
_SPELT = "one two three four five six seven eight nine ten"
_NUMERALS = {
    word: str(number)
    for series in (_ROMAN, _SPELT)
    for number, word in enumerate(series.split(), start=1)
}


@dataclass(frozen=True, slots=True)
class Name:
    """A key, taken apart for comparison."""

    weights: dict[str, float]
    """How much each word tells, in the order written."""
    numerals: frozenset[str]
    aside_numerals: frozenset[str]

    @classmethod
    def parse(cls, text: str, weigh: Callable[[str], float]) -> "Name":
        """Split `text` into words, with `weigh` saying how rare each is."""
        main, aside = words(_ASIDE.sub(" ", text)), words(" ".join(_ASIDE.findall(text)))
        if not main:
            main, aside = aside, []
        # Inside a name, a lone I, V or X is more often an initial than a number.
        read = [w if len(w) == 1 else _NUMERALS.get(w, w) for w in main[:-1]]
        read += [_NUMERALS.get(w, w) for w in main[-1:]]
        weights = {word: weigh(written) for word, written in zip(read, main, strict=True)}
        weights |= {word: ASIDE_WEIGHT * weigh(word) for word in aside if word not in weights}
        return cls(weights, _with_digits(read), _with_digits(aside))

    def numbered_apart(self, other: "Name") -> bool:
        """Whether numerals tell the two apart, as with "Rocky II" and "Rocky III"."""
        if self.aside_numerals and other.aside_numerals:
            return (self.numerals, self.aside_numerals) != (other.numerals, other.aside_numerals)
        return not (
            self.numerals <= other.numerals | other.aside_numerals
            and other.numerals <= self.numerals | self.aside_numerals
        )

    def similarity(self, other: "Name") -> float:
        """From 0 to 1: the geometric mean of the weight that each name finds in the other."""
        if self.numbered_apart(other):
            return 0.0
        shared = [word for word in self.weights if word in other.weights]
        mine = sum(self.weights[word] for word in shared)
        theirs = sum(other.weights[word] for word in shared)
        spare = [word for word in other.weights if word not in self.weights]
        for word in self.weights:
            if word in other.weights:
                continue
            for candidate in spare:
                if word[0] == candidate[0] and (alike := _alike(word, candidate, bool(shared))):
                    mine += alike * self.weights[word]
                    theirs += alike * other.weights[candidate]
                    spare.remove(candidate)
                    break
        if not mine:
            return 0.0
        score = (mine / sum(self.weights.values()) * theirs / sum(other.weights.values())) ** 0.5
        in_order = shared == [word for word in other.weights if word in self.weights]
        return score if in_order else score * REORDERED


def heading_similarity(first: str, second: str) -> float:
    """From 0 to 1: how alike two column names are, as "zipCode" and "ZIP code" are."""
    mine, theirs = (words(_CAMEL_HUMP.sub(" ", name)) for name in (first, second))
    if "".join(mine) == "".join(theirs):
        return 1.0
    shared = len(set(mine) & set(theirs))
    return shared / len({*mine, *theirs})


def _with_digits(tokens: list[str]) -> frozenset[str]:
    return frozenset(token.lstrip("0") for token in tokens if not token.isalpha())


def _alike(first: str, second: str, supported: bool) -> float:
    """How surely two words are one. Only other, shared words make an abbreviation credible."""
    if typo := OSA.normalized_similarity(first, second, score_cutoff=TYPO_SIMILARITY):
        return typo
    short, long = sorted((first, second), key=len)
    letters = iter(long)
    contracted = short[-1] == long[-1] and all(letter in letters for letter in short)
    return ABBREVIATION_SIMILARITY if supported and (long.startswith(short) or contracted) else 0.0

"""Score how surely two names mean the same thing, word by word."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from rapidfuzz.distance import OSA

from prpmi.shared.text import heading_words, words

ASIDE_WEIGHT = 0.25
"""How much a word in brackets counts: it qualifies the name."""
TYPO_LENGTHS = (5, 12)
"""The lengths from which a word may hold one typo, and two."""
ABBREVIATION_SIMILARITY = 0.75
REORDERED = 0.9
"""What is left of a score when the words come in another order."""

_ASIDE = re.compile(r"[(\[][^()\[\]]*[)\]]")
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
    numerals: tuple[str, ...]
    aside_numerals: tuple[str, ...]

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
        if self.numerals == other.numerals:
            asides = self.aside_numerals, other.aside_numerals
            return all(asides) and asides[0] != asides[1]
        return self.numerals + self.aside_numerals != other.numerals + other.aside_numerals

    def similarity(self, other: "Name") -> float:
        """From 0 to 1: the geometric mean of the weight that each name finds in the other."""
        if self.numbered_apart(other):
            return 0.0
        mine, theirs = _fused(self.weights, other.weights), _fused(other.weights, self.weights)
        shared = [word for word in mine if word in theirs]
        pairs = [(word, word, 1.0) for word in shared]
        spare = [word for word in theirs if word not in mine]
        for word in (word for word in mine if word not in theirs):
            for candidate in spare:
                if word[0] == candidate[0] and (alike := _alike(word, candidate, bool(shared))):
                    pairs.append((word, candidate, alike))
                    spare.remove(candidate)
                    break
        if not any(word.isalpha() for word, _, _ in pairs):
            return 0.0
        found = sum(alike * mine[word] for word, _, alike in pairs) / sum(mine.values())
        held = sum(alike * theirs[word] for _, word, alike in pairs) / sum(theirs.values())
        in_order = shared == [word for word in theirs if word in mine]
        return (found * held) ** 0.5 * (1.0 if in_order else REORDERED)


def heading_similarity(first: str, second: str) -> float:
    """From 0 to 1: how alike two column names are, as "zipCode" and "ZIP code" are."""
    mine, theirs = heading_words(first), heading_words(second)
    if "".join(mine) == "".join(theirs):
        return 1.0
    shared = len(set(mine) & set(theirs))
    return shared / len({*mine, *theirs})


def _with_digits(tokens: list[str]) -> tuple[str, ...]:
    return tuple(token.lstrip("0") for token in tokens if not token.isalpha())


def _fused(weights: dict[str, float], other: dict[str, float]) -> dict[str, float]:
    """Fuse each run of words that `other` writes as one: "La Guardia", or "Air Force Base"."""
    for word in other:
        own = list(weights)
        for start, first in enumerate(own if word not in weights else ()):
            if first[0] == word[0] and (run := _run_spelling(word, own[start:], other)):
                rest = {w: weight for w, weight in weights.items() if w not in run[1:]}
                rest[first] = sum(weights[w] for w in run)
                weights = {word if w == first else w: weight for w, weight in rest.items()}
                break
    return weights


def _run_spelling(word: str, following: list[str], other: dict[str, float]) -> list[str]:
    """The first few of `following`, if they or their initials spell `word`."""
    if len(following) > 1 and following[0] + following[1] == word:
        return following[:2]
    run = following[: len(word)]
    spelt = len(word) > 1 and "".join(w[0] for w in run) == word
    return run if spelt and not any(w in other for w in run) else []


def _alike(first: str, second: str, supported: bool) -> float:
    """How surely two words are one. Only other, shared words make an abbreviation credible."""
    short, long = sorted((first, second), key=len)
    typos = sum(len(long) >= length for length in TYPO_LENGTHS)
    if (edits := OSA.distance(short, long, score_cutoff=typos)) <= typos:
        return 1 - edits / len(long)
    letters = iter(long)
    contracted = short[-1] == long[-1] and all(letter in letters for letter in short)
    return ABBREVIATION_SIMILARITY if supported and (long.startswith(short) or contracted) else 0.0

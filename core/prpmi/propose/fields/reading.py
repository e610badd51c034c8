"""Turn one field's values into the column's: by copying, and by what known cells pair them with."""

from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

from prpmi.profile.casing import caseless
from prpmi.profile.distinct import factorize
from prpmi.propose.fields.spelling import Spelling
from prpmi.propose.fields.statements import Statements
from prpmi.shared.arrays import Bools, Floats, Ints, Texts
from prpmi.shared.text import words

_DIRECT_COPY_RATE = 0.9
"""What is expected of a field that claims to be the value, before any known cell is seen."""
_LEAST_COPY_RATE = 0.02
_COPY_PRIOR_CELLS = 3.0
_MOST_ANSWERS = 3
_MOST_WORDS = 12
_LEAST_SHARE = 0.05


@dataclass(frozen=True)
class Claims:
    """Values that statements point to."""

    statements: Ints
    values: Texts
    strengths: Floats
    """From 0 to 1, rising with the match and with the value's record. Not calibrated."""
    copied: Bools


@dataclass(frozen=True)
class Reading:
    """How to read one field."""

    copy_rate: float
    """How often its value is the answer as it stands."""
    answers: dict[str, dict[str, float]]
    """For each of its values and words: the weight of the answers that it came with most."""
    totals: dict[str, float]
    """For each of its values and words: the weight of all its known cells."""

    @classmethod
    def learn(cls, said: Statements, answers: Texts, hits: Bools, mapped: bool) -> "Reading":
        """Learn from statements about known cells. `hits` are those that state the answer."""
        weights = said.matches**2
        expected = _DIRECT_COPY_RATE * any(field.direct for field in said.fields)
        copy_rate = float((weights @ hits + expected) / (weights.sum() + 1))
        pairs: Counter[tuple[str, str]] = Counter()
        if mapped:
            for value, answer, weight in zip(said.values, answers, weights.tolist(), strict=True):
                pairs[value, answer] += weight
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        for (value, answer), weight in sorted(pairs.items()):
            for token in _tokens(value):
                counts[token][answer] += weight
        return cls(
            copy_rate if copy_rate >= _LEAST_COPY_RATE else 0.0,
            {token: dict(seen.most_common(_MOST_ANSWERS)) for token, seen in counts.items()},
            {token: seen.total() for token, seen in counts.items()},
        )

    def claims(self, said: Statements, spelling: Spelling) -> Claims:
        """The values that each statement points to."""
        distinct, positions = factorize(said.values)
        copies = spelling.spell(np.array(distinct, dtype=object))
        shares = [self._shares(value, copy) for value, copy in zip(distinct, copies, strict=True)]
        statements = np.arange(len(positions)).repeat([len(shares[place]) for place in positions])
        values = np.array([value for place in positions for value in shares[place]], dtype=object)
        strengths = np.array([share for place in positions for share in shares[place].values()])
        copied = values == copies[positions[statements]]
        return Claims(statements, values, strengths * said.matches[statements], copied)

    def _shares(self, value: str, copy: str) -> dict[str, float]:
        """The answers that `value` goes with. A copy starts from the field's own record."""
        whole, *parts = _tokens(value)
        total = self.totals.get(whole, 0.0)
        prior = 1 + (_COPY_PRIOR_CELLS - 1) * self.copy_rate
        shares = {answer: n / (total + prior) for answer, n in self.answers.get(whole, {}).items()}
        if total < prior:  # a rare value is better known by its words
            for word in parts:
                for answer, n in self.answers.get(word, {}).items():
                    share = (1 - self.copy_rate) * n / (self.totals[word] + 1)
                    shares[answer] = max(share, shares.get(answer, 0.0))
        shares = {answer: share for answer, share in shares.items() if share >= _LEAST_SHARE}
        if copy and self.copy_rate:
            seen = self.answers.get(whole, {}).get(copy, 0.0)
            shares[copy] = (seen + prior * self.copy_rate) / (total + prior)
        return dict(sorted(shares.items(), key=lambda pair: -pair[1])[:_MOST_ANSWERS])


def _tokens(value: str) -> list[str]:
    """The value as a whole, then its words."""
    spelt = dict.fromkeys(word for word in words(value)[:_MOST_WORDS] if word.isalpha())
    return [f"={caseless(value)}", *spelt]

"""The fitted span method: shortlist, rank, spell and cite."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd

from prpmi.profile.casing import caseless
from prpmi.profile.vocabulary import Vocabulary
from prpmi.propose.records import Candidates, Citation, Questions, batches
from prpmi.propose.spans.ranker import Ranker
from prpmi.propose.spans.reading import read
from prpmi.propose.spans.shortlist import Finder
from prpmi.propose.spans.sources import Text
from prpmi.propose.spans.tokens import SENTENCE_END
from prpmi.shared.arrays import Floats

BATCH = 2_000
"""Questions read at once, which bounds memory."""
BEST = 5
MIN_CHANCE = 0.003
FULL_SUPPORT = 0.5
"""Evidence less likely than this to be about the row scales down the chance of what it states."""
QUOTE_REACH = 150
_SIGNS = re.compile(r"[^\w\s,;.]{1,3}(?!\w)")


@dataclass(frozen=True)
class SpanProposer:
    """Proposes the values that a cell's row and evidence state."""

    method: ClassVar[str] = "span"
    origins: tuple[str, ...]
    longest: int
    finder: Finder
    vocabulary: Vocabulary
    ranker: Ranker

    def propose(self, questions: Questions) -> Candidates:
        """The best few values for each question."""
        found = []
        for cells in batches(len(questions), BATCH) or [np.arange(0)]:
            reading = read(questions.take(cells), self.origins, self.longest)
            places, features = self.finder.shortlist(reading)
            chances = self.ranker.chances(features, places["cell"].to_numpy())
            best = best_of(places, chances, reading.texts)
            found.append(best.assign(cell=cells[best["cell"]]))
        return candidates(pd.concat(found), self.vocabulary)


def best_of(places: pd.DataFrame, chances: Floats, texts: Sequence[Text]) -> pd.DataFrame:
    """The likeliest `places` of each cell, best first, with their texts and chances."""
    trust = np.minimum(places["support"].to_numpy() / FULL_SUPPORT, 1)
    ranked = places.assign(chance=chances * trust)
    ranked = ranked[ranked["chance"] >= MIN_CHANCE]
    ranked = ranked.sort_values(["cell", "chance"], ascending=[True, False])
    best = ranked.groupby("cell").head(BEST)
    return best.assign(text=pd.Series([texts[i] for i in best["text"]], best.index, object))


def candidates(best: pd.DataFrame, vocabulary: Vocabulary) -> Candidates:
    """Spell the lines of `best_of`, and turn them into a proposal."""
    values = [
        (_copied(line.text.text, line.begin, line.end, vocabulary) if line.stated else "")
        or line.known
        for line in best.itertuples()
    ]
    best = best.assign(value=pd.Series(values, best.index, object))
    best = best[best["value"] != ""]
    best = best.assign(chance=best.groupby(["cell", "value"])["chance"].transform("sum"))
    best = best.drop_duplicates(["cell", "value"])

    lines = list(
        zip(*(best[name].tolist() for name in ("text", "begin", "end", "stated")), strict=True)
    )

    def cite(entry: int) -> Citation:
        text, begin, end, stated = lines[entry]
        quote = _sentence(text.text, begin, end)
        if stated:
            return Citation(text.source, quote, text.outside)
        return Citation(text.source, f'inferred from "{text.text[begin:end]}" in: {quote}')

    features = np.column_stack([best["stated"], best["known"] == "", best["support"].clip(upper=1)])
    return Candidates(
        best["cell"].to_numpy(int),
        best["value"].to_numpy(object),
        best["chance"].to_numpy(float),
        cite,
        features.astype(float),
    )


def _copied(text: str, begin: int, end: int, vocabulary: Vocabulary) -> str:
    """A phrase as the column would spell it, with the signs that belong to it, or ""."""
    phrase = text[begin:end]
    signs = _SIGNS.match(text, end)
    for length in range(len(signs[0]) if signs else 0, 0, -1):  # "C++" is not "C"
        if known := vocabulary.spellings.get(caseless(text[begin : end + length])):
            return known
    for opening, closing in ("()", "[]"):
        if closing in phrase.partition(opening)[0]:  # it starts inside brackets and ends outside
            return ""
        if phrase.count(opening) > phrase.count(closing):
            phrase += closing
    return vocabulary.spell(phrase) or ""


def _sentence(text: str, begin: int, end: int) -> str:
    """The sentence around a phrase, cut at a word where it runs on."""
    before = SENTENCE_END.split(text[:begin])[-1]
    stop = SENTENCE_END.search(text, end)
    after = text[end : stop.start() if stop else None]
    if len(before) > QUOTE_REACH:
        before = "…" + before[-QUOTE_REACH:].split(" ", 1)[-1]
    if len(after) > QUOTE_REACH:
        after = after[:QUOTE_REACH].rsplit(" ", 1)[0] + "…"
    return before + text[begin:end] + after

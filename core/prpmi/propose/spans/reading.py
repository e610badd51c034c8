"""The words of a batch of questions, and the phrases that they form."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from prpmi.propose.records import Questions
from prpmi.propose.spans.sources import Text, texts_of
from prpmi.propose.spans.tokens import checksum, combined, hashed, plain_words, stem_key, tokenize
from prpmi.shared.arrays import Bools, Ints

FAR = 40
"""Words further than this from the column's name are all equally far."""


@dataclass(frozen=True)
class Reading:
    """Some cells' texts, and a line for each of their words."""

    texts: list[Text]
    tokens: pd.DataFrame
    """The columns of `tokenize`, and those that `read` adds."""
    longest: int
    """The most words in a phrase."""

    def __getitem__(self, name: str) -> Ints:
        return self.tokens[name].to_numpy()

    def of_cells(self, wanted: Bools) -> "Reading":
        """The words of the marked cells, which keep their numbers."""
        return Reading(self.texts, self.tokens[wanted[self["cell"]]], self.longest)

    def neighbour(self, traits: Ints, step: int) -> Ints:
        """For each word: the trait of the one `step` places on, or 0 beyond the text's ends."""
        inside = (self["position"] >= -step) & (self["remaining"] >= step)
        return np.roll(traits, -step) * inside

    @cached_property
    def phrases(self) -> Ints:
        """(words, longest): the key of the phrase that starts at a word, or 0 past the end."""
        keys = [self["word"]]
        for step in range(1, self.longest):
            longer = keys[-1] * self.neighbour(self["shift"], step) + self.neighbour(
                self["word"], step
            )
            keys.append(longer)
        return np.column_stack(keys)


def read(questions: Questions, origins: Collection[str], longest: int) -> Reading:
    """Tokenize the texts from `origins`, and note each word's circumstances."""
    texts = list(texts_of(questions, origins, range(len(questions))))
    tokens = tokenize([text.text for text in texts])
    owner = tokens["text"].to_numpy()
    tokens["cell"] = np.array([text.cell for text in texts], int)[owner]
    tokens["origin"] = hashed((text.origin for text in texts), checksum)[owner]
    tokens["trust"] = np.array([text.trust for text in texts], float)[owner]
    tokens["rank"] = np.array([text.rank for text in texts], int)[owner]
    tokens["in_row"] = _in_row(tokens, questions)
    tokens["since_name"], tokens["until_name"] = _name_distances(tokens, questions.column.name)
    return Reading(texts, tokens, longest)


def _in_row(tokens: pd.DataFrame, questions: Questions) -> Bools:
    """Which words of the evidence repeat a word of the row."""
    outside = tokens["rank"].to_numpy() > 0
    if not outside.any():
        return outside
    row = tokenize([" ".join(cells) for cells in zip(*questions.rows.text.values(), strict=True)])
    own = combined(row["text"].to_numpy(), row["word"].to_numpy())
    keys = pd.Series(combined(tokens["cell"].to_numpy(), tokens["word"].to_numpy()))
    return outside & keys.isin(own).to_numpy()


def _name_distances(tokens: pd.DataFrame, column: str) -> tuple[Ints, Ints]:
    """How many words ago, and in how many, the text uses a word of the column's name."""
    stems = hashed((word for word in plain_words(column) if len(word) > 2), stem_key)
    named = tokens["position"].where(tokens["stem"].isin(stems)).groupby(tokens["text"])
    since = (tokens["position"] - named.ffill()).fillna(FAR).clip(upper=FAR)
    until = (named.bfill() - tokens["position"]).fillna(FAR).clip(upper=FAR)
    return since.to_numpy(int), until.to_numpy(int)

"""The `llm` method: a generative model names a cell's value, and scores the other methods'."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from prpmi.methods.llm.backends import Local, Server
from prpmi.methods.llm.prompts import MOST_EXAMPLES, Prompt, excerpt, questions
from prpmi.settings import Settings
from prpmi.shared.arrays import Bools, Ints, Texts
from prpmi.shared.errors import PrpmiError
from prpmi.shared.keys import redact
from prpmi.shared.progress import track
from prpmi.types import Basis, Candidates, Citation, Reranker, Samples, TrainingData
from prpmi.values.text import as_line, words

_SPARE = 40
"""From so many cells in a trial, the examples among them are not worth a prompt of their own."""


@dataclass
class Llm(Reranker):
    """Asks `model`, or else the server at `chat.url`."""

    model: str
    settings: Settings = field(default_factory=Settings)
    name = "llm"

    def __post_init__(self) -> None:
        self.remote = bool(self.settings.chat.url)
        local = Local(self.model, self.settings.device)
        self._backend = Server(self.settings) if self.remote else local

    def start(self, settings: Settings) -> "Llm":
        return replace(self, settings=settings)

    def fit(self, data: TrainingData, column: str) -> Prompt | None:
        return Prompt.fit(data, column, self._backend.model)

    def predict(
        self, state: Prompt, samples: Samples, candidates: Texts, held_out: Ints | None = None
    ) -> tuple[Candidates, Bools]:
        if state.model != self._backend.model:
            raise PrpmiError(
                f"The model was fitted with {state.model}, and its confidences hold for no other. "
                "Name it as llm.model, or as chat.model with chat.url, or fit again."
            )
        posed, trial = questions(samples, state.shown, candidates.tolist()), held_out is not None
        own = np.full(len(posed), -1) if held_out is None else held_out
        own = np.where(own < len(state.examples), own, -1)
        asked, entries = (own < 0) | (len(posed) < _SPARE), []
        due = asked & np.array([bool(one.row) for one in posed], dtype=bool)
        for left_out in np.unique(own[due]):
            group = np.flatnonzero(due & (own == left_out)).tolist()
            examples = state.examples_without(left_out)
            answers = self._backend.ask(state, examples, [posed[cell] for cell in group], trial)
            steps = track(group, f"Asking {self.name} about {state.column}")
            for _, (place, said) in zip(steps, answers, strict=True):
                asked[group[place]] = said is not None
                entries += [(group[place], *pair) for pair in _spelt(state, said or {}).items()]
        cells, values, chances = np.array(entries, dtype=object).reshape(-1, 3).T

        def cite(entry: int) -> Citation:
            passage = excerpt(samples, cells[entry], candidates[cells[entry]].tolist())
            if as_line(words(values[entry])) in as_line(words(passage.text)) and passage.text:
                return Citation(passage.source, passage.text, True, Basis.QUOTED)
            return Citation(
                state.model, f"the model's answer, given {', '.join(posed[cells[entry]].row)}"
            )

        return Candidates(cells.astype(int), values, chances.astype(float), cite), asked

    def disclosure(self) -> list[str]:
        chat, retrieval = self.settings.chat, self.settings.retrieval
        lines = [
            f"The chat model {chat.model} ({redact(chat.url)}) gets up to "
            f"{retrieval.max_queries:,} rows with an unsure cell, each with a passage and up to "
            f"{MOST_EXAMPLES} known rows.",
            f"  Columns sent: {', '.join(retrieval.columns) or 'all but the personal ones'}",
        ]
        return lines if self.remote else []


def _spelt(prompt: Prompt, said: Mapping[str, float]) -> dict[str, float]:
    """The answers that can be values of the column, as it would write them."""
    values, form = defaultdict[str, float](float), prompt.vocabulary.form
    for text, chance in said.items():
        value = prompt.vocabulary.spell(text) if len(text) <= prompt.longest else None
        if value and form:
            value = next(filter(None, form.canonical(np.array([text, value], dtype=object))), None)
        if value and value.isprintable() and "\ufffd" not in value:
            values[value] += chance
    return values

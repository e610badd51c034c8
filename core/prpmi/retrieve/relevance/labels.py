"""Where a scorer's labels come from: the known cells, a file or a chat model."""

from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydantic import ValidationError

from prpmi.plugins.records import Passage
from prpmi.propose.records import Examples
from prpmi.retrieve.chat import score_passages
from prpmi.retrieve.relevance.pages import terms
from prpmi.retrieve.relevance.pairs import Pair, pairs_of
from prpmi.retrieve.relevance.settings import Relevance, as_share
from prpmi.settings import Settings
from prpmi.shared.arrays import Bools, Floats
from prpmi.shared.errors import PrpmiError
from prpmi.shared.options import Options
from prpmi.shared.text import as_line

MAX_PAIRS = 6_000
"""The most passages that one column's scorer learns from."""
STRANGERS = 100
"""The passages of other rows that show how often an answer turns up by chance."""


class Labels(NamedTuple):
    """Passages, and how relevant each is from 0 to 1."""

    pairs: list[Pair]
    relevant: Floats


class _Line(Options):
    """A line of a label file."""

    row: dict[str, str]
    text: str
    score: Relevance
    title: str = ""
    column: str = ""


def held_answers(examples: Examples) -> tuple[list[Pair], Bools, Floats]:
    """Known cells' passages, whether each holds the answer, and the chance that any would."""
    found = list(islice(pairs_of(examples.questions), MAX_PAIRS))
    lines = [pair.page.line for _, pair in found]
    keys = [as_line(terms(str(examples.answers[cell]))) for cell, _ in found]
    strangers = lines[:: len(lines) // STRANGERS + 1]
    # One sighting is no sign of a common answer, as it may be in the row's own passage.
    seen = {key: max(sum(key in line for line in strangers) - 1, 0.1) for key in set(keys)}
    holds = np.array([key in line for key, line in zip(keys, lines, strict=True)], bool)
    by_chance = np.array([seen[key] for key in keys]) / (len(strangers) + 1)
    return [pair for _, pair in found], holds, by_chance


def file_labels(path: Path, examples: Mapping[str, Examples]) -> dict[str, Labels]:
    """Each column's labels from a JSON Lines file. A line that names no column serves all."""
    lines = _read_lines(path)
    labels = {}
    for column, known in examples.items():
        readable = known.questions.rows.text.keys() - {column}
        pairs, scores = [], []
        for line in lines:
            row = {name: cell for name, cell in line.row.items() if cell and name in readable}
            if row and line.column in ("", column):
                pairs.append(Pair(column, row, Passage(line.text, str(path), line.title)))
                scores.append(as_share(line.score))
        if pairs:
            labels[column] = Labels(pairs, np.array(scores))
    if not labels:
        raise PrpmiError(
            f"No line of {path} is of use: `row` must hold cells under the table's column names, "
            "and `column`, where given, must be one that is filled."
        )
    return labels


def chat_labels(examples: Mapping[str, Examples], settings: Settings) -> dict[str, Labels]:
    """Each column's labels from the chat model, with `chat.max_labels` shared out evenly."""
    labels = {}
    budget = settings.chat.max_labels
    for done, (column, known) in enumerate(examples.items()):
        share = -(-budget // (len(examples) - done))
        pairs = [pair for _, pair in islice(pairs_of(known.questions), share)]
        budget -= len(pairs)
        if scored := score_passages(pairs, known, settings):
            shares = np.array([as_share(score) for _, score in scored])
            labels[column] = Labels([pair for pair, _ in scored], shares)
    return labels


def _read_lines(path: Path) -> Sequence[_Line]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise PrpmiError(f"Cannot read relevance.file {path} as UTF-8 text: {error}") from None
    lines = []
    for number, line in enumerate(text.split("\n"), 1):
        try:
            lines += [_Line.model_validate_json(line)] if line.strip() else []
        except ValidationError as error:
            fault = error.errors()[0]
            where = "".join(f", {part}" for part in fault["loc"])
            raise PrpmiError(f"{path}, line {number}{where}: {fault['msg']}.") from None
    return lines

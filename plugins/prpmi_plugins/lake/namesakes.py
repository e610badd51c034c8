"""Choose lake columns for a target that has no known cell, by their name and kind.

Nothing can measure such a column, so the join itself must be beyond doubt.
"""

from collections.abc import Iterable
from pathlib import PurePosixPath

import numpy as np

from prpmi import Kind
from prpmi.values.headings import likeness
from prpmi_plugins.lake.cells import Cells
from prpmi_plugins.lake.fuzzy import heading_similarity
from prpmi_plugins.lake.joins import Joiner, Lookup, stated_values
from prpmi_plugins.lake.judge import Trial
from prpmi_plugins.lake.profile import Table

SURE_MATCH = 0.75
"""Only a value matched this well fills a column that has no known cell."""
MIN_COVERAGE = 0.2
MAX_NAMESAKES = 3


def has_namesake(table: Table, target: str, description: str, ours: Iterable[str]) -> bool:
    """Whether any column of `table` may mean `target`, on some join with `ours`."""
    subjects = ("", " ".join(ours))
    return any(
        heading_similarity(target, name) or likeness(name, target, description, subject)
        for name in table.columns
        for subject in subjects
    )


def namesakes(
    target: str, description: str, kind: Kind, trials: Iterable[Trial], joiner: Joiner
) -> list[Lookup]:
    """The best-named columns of the right kind, each through its widest sure join."""
    found = []
    for trial in filter(_credible, trials):
        for column in trial.offered:
            naming = likeness(column.name, target, description, " ".join(trial.join.keys[0]))
            if naming and _fits(kind, column):
                stated = stated_values(joiner.run(trial.join, trial.keys), column)
                coverage = np.count_nonzero(stated.scores >= SURE_MATCH) / len(trial.rows)
                if coverage >= MIN_COVERAGE:
                    found.append((naming, coverage, trial, column))
    found.sort(key=lambda entry: entry[:2], reverse=True)
    chosen: dict[Table, Lookup] = {}
    for naming, coverage, trial, column in found:
        if naming == found[0][0] and trial.table not in chosen:
            lookup = trial.lookup(column, direct=True, agreement=None)
            chosen[trial.table] = lookup.model_copy(update={"coverage": coverage})
    return list(chosen.values())[:MAX_NAMESAKES]


def _fits(kind: Kind, column: Cells) -> bool:
    return column.numeric or kind not in (Kind.NUMBER, Kind.INTEGER)


def _credible(trial: Trial) -> bool:
    """Any two columns of numbers overlap, so numbers are keys only under the same name.

    The table's name may stand for part of it: "customer_id" is the "id" of "customers".
    """
    ours, theirs = trial.join.keys[0]
    subject = trial.table.part or PurePosixPath(trial.table.file).stem
    names = [theirs, f"{subject} {theirs}", f"{subject.removesuffix('s')} {theirs}"]
    return not trial.keys[0].numeric or any(heading_similarity(ours, name) == 1 for name in names)

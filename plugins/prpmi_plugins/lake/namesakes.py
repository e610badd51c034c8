"""Choose lake columns for a target that has no known cell, by their name and kind.

Nothing can measure such a column, so the join itself must be beyond doubt.
"""

from collections.abc import Iterable
from pathlib import PurePosixPath

import numpy as np

from prpmi import Kind
from prpmi.values.text import heading_words
from prpmi_plugins.lake.cells import Cells
from prpmi_plugins.lake.fuzzy import heading_similarity
from prpmi_plugins.lake.joins import Joiner, Lookup, stated_values
from prpmi_plugins.lake.judge import Trial
from prpmi_plugins.lake.profile import Table

_FORMS = {"name", "code"}
"""Words that only say in which form a lake column holds the thing that it is named after."""
SURE_MATCH = 0.75
"""Only a value matched this well fills a column that has no known cell."""
MIN_COVERAGE = 0.2
MAX_NAMESAKES = 3


def has_namesake(table: Table, target: str) -> bool:
    """Whether the name of any column of `table` has something in common with `target`."""
    return any(heading_similarity(target, name) > 0 for name in table.columns)


def namesakes(target: str, kind: Kind, trials: Iterable[Trial], joiner: Joiner) -> list[Lookup]:
    """The best-named columns of the right kind, each through its widest sure join."""
    found = []
    for trial in filter(_credible, trials):
        for column in trial.offered:
            naming = heading_similarity(target, column.name)
            if _same_meaning(target, column.name, trial) and _fits(kind, column):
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


def _same_meaning(target: str, column: str, trial: Trial) -> bool:
    """On the key "country", "country_capital" means "capital", but "capital_gain" does not."""
    if (naming := heading_similarity(target, column)) in (0, 1):
        return naming == 1
    subject = set(heading_words(" ".join(trial.join.keys[0])))
    ours, theirs = (set(heading_words(name)) - subject for name in (target, column))
    return bool(ours) and ours <= theirs <= ours | _FORMS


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

"""Discover, for each target, the lake columns to look up and the joins that reach them.

Exact joins go first, as they cost least. Fuzzy matching then takes up the keys that they left
over, and embeddings those that are still left, where a table seems to hold the answers.
"""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from prpmi import KnownCells
from prpmi.shared.arrays import Ints
from prpmi.shared.progress import track
from prpmi_plugins.lake.candidates import Shortlist, wordy
from prpmi_plugins.lake.cells import Cells
from prpmi_plugins.lake.fuzzy import common_words
from prpmi_plugins.lake.joins import Joiner
from prpmi_plugins.lake.namesakes import has_namesake, namesakes
from prpmi_plugins.lake.overlap import Overlap, overlaps
from prpmi_plugins.lake.records import Join, Lookup, Matching
from prpmi_plugins.lake.trials import Finding, Judge, Trial
from prpmi_plugins.lake.worth import Target

SAMPLE = 1000
"""How many known cells of each target judge the joins."""
MAX_EMBEDDED_KEYS = 3000
EMBEDDED_KEYS_PER_CELL = 100
"""Embedding a lake column must stand to recover a sampled cell for every so many keys."""
EMBEDDED_JOINS = 3
CHAINS_TRIED = 8
NAME_LIKE = 0.5
"""The share of distinct values from which a column may name things."""
MIN_UNSEEN = 0.02
"""The share of known values that occur once, from which a target needs a translation."""


def sample_rows(known: KnownCells) -> Ints:
    """Up to `SAMPLE` rows for each target, shared between targets where they can be."""
    order = np.random.default_rng(known.seed).permutation(len(known.folds))
    rows = [order[known.text[target][order] != ""][:SAMPLE] for target in known.targets]
    return np.unique(np.concatenate([order[:SAMPLE], *rows]))


class Discovery:
    """One search of the lake on behalf of one table."""

    def __init__(self, known: KnownCells, joiner: Joiner) -> None:
        rows = sample_rows(known)
        self._known = known
        self._joiner = joiner
        self._ours = {name: Cells.of(name, texts[rows]) for name, texts in known.text.items()}
        self._judges = {
            name: Judge(
                Target(cells, known.kinds[name].numeric and cells.numeric, known.folds[rows])
            )
            for name in known.targets
            if (cells := self._ours[name]).known.any()
        }
        self._empty = [name for name in known.targets if name not in self._judges]
        self._shortlist = Shortlist(overlaps(self._ours, joiner.tables.values()), known.targets)
        self._common: dict[Cells, tuple[tuple[str, float], ...]] = {}

    def lookups(self) -> dict[str, list[Lookup]]:
        """What to look up for each target, best first."""
        exact = self._shortlist.exact()
        seconds: dict[Overlap, list[Overlap]] = {}
        for key in track(exact, "Trying joins"):
            seconds[key] = self._shortlist.second_keys(key, self._joiner)
            self._try(key, seconds[key], Matching.EXACT, self._judges.values())
        for key, judges in track(list(self._fuzzy_keys(exact).items()), "Trying fuzzy joins"):
            self._try(key, seconds.get(key, []), Matching.FUZZY, judges)
        for judge in self._judges.values():
            if self._known.language_models:
                for key in self._embedding_keys(judge):
                    self._try(key, [], Matching.EMBEDDING, [judge])
            self._try_chain(judge)
        found = {name: [f.lookup() for f in judge.chosen()] for name, judge in self._judges.items()}
        return found | {name: self._by_name(name) for name in self._empty}

    def _try(
        self, key: Overlap, seconds: Sequence[Overlap], matching: Matching, judges: Iterable[Judge]
    ) -> None:
        """Run a join for each judge, with the best second key that is not the judge's target."""
        trials: dict[Overlap | None, Trial] = {}
        for judge in judges:
            if judge.target.cells is not key.ours:
                second = next((s for s in seconds if s.ours is not judge.target.cells), None)
                if second not in trials:
                    trials[second] = self._run([key, second] if second else [key], matching)
                judge.weigh(trials[second])

    def _run(self, keys: list[Overlap], matching: Matching, via: Lookup | None = None) -> Trial:
        first, ours = keys[0], [key.ours for key in keys]
        if matching is not Matching.EXACT and first.ours not in self._common:
            self._common[first.ours] = common_words(first.ours)
        join = Join(
            table=first.table.name,
            keys=tuple(key.pair for key in keys),
            matching=matching,
            common_words=() if matching is Matching.EXACT else self._common[first.ours],
        )
        rows, scores = self._joiner.run(join, ours).best(len(first.ours.codes))
        return Trial(join, first.table, ours, rows, scores, via)

    def _fuzzy_keys(self, exact: Sequence[Overlap]) -> dict[Overlap, list[Judge]]:
        """The keys that share many words, and those that proved useful when matched exactly."""
        tried = {(key.table, key.pair): key for key in exact if wordy(key)}
        keys = {key: list(self._judges.values()) for key in self._shortlist.fuzzy()}
        for judge in self._judges.values():
            for finding in judge.chosen():
                key = tried.get((finding.trial.table, finding.trial.join.keys[0]))
                if key and judge not in keys.setdefault(key, []):
                    keys[key].append(judge)
        return keys

    def _embedding_keys(self, judge: Judge) -> list[Overlap]:
        """Keys to tables that hold known values on lake rows that no join has reached."""
        target = judge.target.cells
        if judge.target.numeric:
            return []
        copies = [finding for finding in judge.chosen() if finding.copied]
        missed = target.known & ~np.any([copy.covered for copy in copies], axis=0)
        keys: list[tuple[float, Overlap]] = []
        for holder in self._shortlist.holders(target.name)[:EMBEDDED_JOINS]:
            reached = [copy for copy in copies if copy.trial.table is holder.table]
            spare = np.ones(len(holder.table), bool)
            for copy in reached:
                spare[copy.trial.rows[copy.trial.rows >= 0]] = False
            hopes = np.isin(target.row_keys[missed], holder.theirs.row_keys[spare]).sum()
            if hopes < 2 or (not reached and missed.sum() < NAME_LIKE * target.known.sum()):
                continue
            for key in self._name_pairs(holder, reached):
                if len(key.theirs.keys) <= min(MAX_EMBEDDED_KEYS, EMBEDDED_KEYS_PER_CELL * hopes):
                    keys.append((hopes * (1 + key.naming), key))
        return [key for _, key in sorted(keys, key=lambda pair: -pair[0])[:EMBEDDED_JOINS]]

    def _name_pairs(self, holder: Overlap, reached: Sequence[Finding]) -> Iterator[Overlap]:
        """The pair that already joins the holder's table, or else all its pairs of names."""
        table = holder.table
        if reached:
            ours, theirs = reached[0].trial.join.keys[0]
            pairs = [(self._ours[ours], table.columns[theirs])]
        else:
            pairs = [
                (ours, theirs)
                for ours in self._ours.values()
                for theirs in table.columns.values()
                if ours is not holder.ours and theirs is not holder.theirs
                if min(ours.distinctness, theirs.distinctness) >= NAME_LIKE
            ]
        return filter(wordy, (Overlap(ours, table, theirs, 0, 0.0) for ours, theirs in pairs))

    def _try_chain(self, judge: Judge) -> None:
        """Translate a mapped column through a second table, to reach values not seen in ours."""
        target = judge.target
        counts = np.bincount(target.labels[target.cells.known])
        mapped = [f for f in judge.chosen() if not f.copied and not f.pairing.column.numeric]
        if target.numeric or not mapped or (counts == 1).sum() < MIN_UNSEEN * counts.sum():
            return
        column = mapped[0].pairing.column
        bridge = Cells.of(column.name, column.texts(mapped[0].trial.rows))
        tables = dict.fromkeys(
            holder.table for holder in self._shortlist.holders(target.cells.name)
        )
        tables.pop(mapped[0].trial.table, None)
        found = overlaps({column.name: bridge}, tables)
        via = mapped[0].lookup()
        for key in sorted(filter(wordy, found), key=lambda key: -key.word_share)[:CHAINS_TRIED]:
            judge.weigh(self._run([key], Matching.FUZZY, via))

    def _by_name(self, target: str) -> list[Lookup]:
        """Lookups for a column with no known cell, which only names and kinds can vouch for."""
        tables = [table for table in self._joiner.tables.values() if has_namesake(table, target)]
        shortlist = Shortlist(overlaps(self._ours, tables), [target])
        trials = []
        for key in dict.fromkeys([*shortlist.exact(), *shortlist.fuzzy()]):
            keys = [key, *shortlist.second_keys(key, self._joiner)[:1]]
            trials.append(self._run(keys, Matching.FUZZY if wordy(key) else Matching.EXACT))
        return namesakes(target, self._known.kinds[target], trials, self._joiner)

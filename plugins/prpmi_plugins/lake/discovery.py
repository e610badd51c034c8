"""Discover, for each target, the lake columns to look up and the joins that reach them.

Exact joins go first, as they cost least. Fuzzy matching then takes up the keys that they left
over, and as-of joins the dates that the lake lacks. Last, the best joins learn to match.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import islice

import numpy as np

from prpmi import Kind, KnownCells
from prpmi.shared.arrays import Ints
from prpmi.shared.progress import track
from prpmi_plugins.lake.candidates import MAX_JOINS, Overlap, Shortlist, overlaps, wordy
from prpmi_plugins.lake.cells import Cells
from prpmi_plugins.lake.derived import date_columns, date_format, key_cells, with_decimal_point
from prpmi_plugins.lake.fuzzy import common_words
from prpmi_plugins.lake.join_scores import Target
from prpmi_plugins.lake.joins import Join, Joiner, Lookup, Matching
from prpmi_plugins.lake.judge import Finding, Judge, Trial
from prpmi_plugins.lake.learned import MAX_EMBEDDED, MAX_KEYS, learn, likelihoods, prior
from prpmi_plugins.lake.namesakes import has_namesake, namesakes
from prpmi_plugins.lake.profile import Table

SAMPLE = 1000
"""How many known cells of each target judge the joins."""
JOINS_LEARNED = 2
MIN_EMBEDDED = 0.1
"""The share of known cells that must stand to gain, for keys to be worth embedding."""
CHAINS_TRIED = 8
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
        self._formats = {
            name: spelling
            for name, texts in known.text.items()
            if known.kinds[name] is Kind.DATE
            if (spelling := date_format(list(dict.fromkeys(filter(None, texts[rows])))))
        }
        self._ours = {
            name: key_cells(name, texts[rows].tolist(), self._formats)
            for name, texts in known.text.items()
        }
        self._pointed = {
            name: cells
            for name in known.targets
            if (kind := known.kinds[name]).numeric and self._ours[name].known.any()
            if (cells := with_decimal_point(self._ours[name], whole=kind is Kind.INTEGER))
        }
        """The targets that have decimal commas, respelt."""
        self._judges = {
            name: Judge(
                Target(cells, known.kinds[name].numeric and cells.numeric, known.folds[rows])
            )
            for name in known.targets
            if (cells := self._pointed.get(name, self._ours[name])).known.any()
        }
        self._empty = [name for name in known.targets if name not in self._judges]
        self._shortlist = Shortlist(overlaps(self._ours, joiner.tables.values()), known.targets)
        self._seconds: dict[tuple[Table, tuple[str, str]], list[Overlap]] = {}
        self._common: dict[Cells, tuple[tuple[str, float], ...]] = {}

    def lookups(self) -> dict[str, list[Lookup]]:
        """What to look up for each target, best first."""
        exact = self._shortlist.exact()
        for key in track(exact, "Trying joins"):
            self._seconds[key.table, key.pair] = self._shortlist.second_keys(key, self._joiner)
            self._try(key, Matching.EXACT, self._judges.values())
        for key, judges in track(list(self._fuzzy_keys(exact).items()), "Trying fuzzy joins"):
            self._try(key, Matching.FUZZY, judges)
        for judge in self._judges.values():
            self._try_as_of(judge)
            self._try_chain(judge)
            if not judge.target.numeric and not any(one.copied for one in judge.chosen()):
                for key in self._shortlist.names(judge.target.cells.name, self._ours.values()):
                    self._try(key, Matching.FUZZY, [judge])
            copies = [one for one in judge.chosen() if one.copied and not one.trial.via]
            for copy in copies[:JOINS_LEARNED]:
                self._try_learning(judge, copy, self._known.language_models and copy is copies[0])
        found = {
            name: [finding.lookup(name in self._pointed) for finding in judge.chosen()]
            for name, judge in self._judges.items()
        }
        return found | {name: self._by_name(name) for name in self._empty}

    def _try(self, key: Overlap, matching: Matching, judges: Iterable[Judge]) -> None:
        """Run a join for each judge, with the best second key that is not the judge's target."""
        seconds = self._seconds.get((key.table, key.pair), [])
        trials: dict[Overlap | None, Trial] = {}
        for judge in judges:
            if (target := judge.target.cells.name) != key.ours.name:
                second = next((s for s in seconds if s.ours.name != target), None)
                if second not in trials:
                    trials[second] = self._run([key, second] if second else [key], matching)
                judge.weigh(trials[second])

    def _run(self, keys: list[Overlap], matching: Matching, via: Lookup | None = None) -> Trial:
        first, ours = keys[0], [key.ours for key in keys]
        if matching is Matching.FUZZY and first.ours not in self._common:
            self._common[first.ours] = common_words(first.ours)
        join = Join(
            table=first.table.name,
            keys=tuple(key.pair for key in keys),
            matching=matching,
            date_formats=tuple(
                (c.name, self._formats[c.name]) for c in ours if c.name in self._formats
            ),
            common_words=self._common[first.ours] if matching is Matching.FUZZY else (),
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

    def _try_learning(self, judge: Judge, copy: Finding, embed: bool) -> None:
        """Let the known cells that no equal key explains teach a join how to match."""
        trial, target, column = copy.trial, judge.target.cells, copy.pairing.column
        ours, theirs = trial.keys[0], trial.table.columns[trial.join.keys[0][1]]
        rows = np.flatnonzero(target.known & ours.known & ~np.isin(ours.row_keys, theirs.keys))
        within_reach = int(np.isin(target.row_keys[rows], column.keys).sum()) / judge.target.size
        if not (within_reach and ours.wordy and theirs.wordy and len(theirs.keys) <= MAX_KEYS):
            return
        start = prior(embed and within_reach >= MIN_EMBEDDED and len(theirs.keys) <= MAX_EMBEDDED)
        common = {"matching": Matching.LEARNED, "common_words": common_words(ours)}
        join = trial.join.model_copy(update={**common, "weights": start, "least_score": 0.0})
        options = self._joiner.learned_keys(join).candidates(ours.texts(rows))
        weights = learn(options, likelihoods(options, target.row_keys[rows], theirs, column), start)
        join = join.model_copy(update={"weights": weights})
        found, scores = self._joiner.run(join, trial.keys).best(len(ours.codes))
        judge.weigh(Trial(join, trial.table, trial.keys, found, scores))

    def _try_as_of(self, judge: Judge) -> None:
        """Take each row's value from the latest lake row on or before its date."""
        target = judge.target.cells
        if dates := [self._ours[name] for name in self._formats if name != target.name]:
            for keys in islice(self._shortlist.as_of(target, dates, self._dated), MAX_JOINS):
                judge.weigh(self._run(keys, Matching.AS_OF))

    @cached_property
    def _dated(self) -> dict[Table, list[Cells]]:
        tables = self._joiner.tables.values()
        return {table: found for table in tables if (found := date_columns(table.columns))}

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
        told, ours = self._known.descriptions.get(target, ""), self._ours.keys() - {target}
        tables = [t for t in self._joiner.tables.values() if has_namesake(t, target, told, ours)]
        shortlist = Shortlist(overlaps(self._ours, tables), [target])
        trials = []
        for key in dict.fromkeys([*shortlist.exact(), *shortlist.fuzzy()]):
            keys = [key, *shortlist.second_keys(key, self._joiner)[:1]]
            trials.append(self._run(keys, Matching.FUZZY if wordy(key) else Matching.EXACT))
        return namesakes(target, told, self._known.kinds[target], trials, self._joiner)

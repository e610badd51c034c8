"""Keep the joined columns that a target's known cells vouch for."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from prpmi.shared.arrays import Bools, Floats, Ints
from prpmi_plugins.lake.cells import MOSTLY, Cells
from prpmi_plugins.lake.fuzzy import heading_similarity
from prpmi_plugins.lake.join_scores import Pairing, Target
from prpmi_plugins.lake.joins import Join, Lookup, Matching
from prpmi_plugins.lake.profile import Table

DIRECT_AGREEMENT = 0.5


@dataclass(frozen=True, eq=False)
class Trial:
    """A join, run on the sample."""

    join: Join
    table: Table
    keys: Sequence[Cells]
    rows: Ints
    """The best lake row for each sampled row, or -1."""
    scores: Floats
    via: Lookup | None = None

    def covered(self, column: Cells) -> Bools:
        """The sampled rows to which `column` brings a value."""
        return column.codes_at(self.rows) >= 0

    def above(self, score: float) -> "Trial":
        """This trial without the matches that score `score` or less."""
        join = self.join.model_copy(update={"least_score": score})
        return replace(self, join=join, rows=np.where(self.scores > score, self.rows, -1))

    def witnesses(self, target: Target) -> Ints:
        """The matched rows with a known cell. Those that meet one lake row count as one."""
        rows = np.flatnonzero(target.cells.known & (self.rows >= 0))
        rows = rows[np.argsort(-self.scores[rows], kind="stable")]
        return rows[~pd.Index(self.rows[rows]).duplicated()]

    @cached_property
    def offered(self) -> list[Cells]:
        """The table's columns, less the keys and those that only echo them."""
        keys = [theirs for _, theirs in self.join.keys]
        ours = np.flatnonzero(self.rows >= 0)
        asked = np.array([key.row_keys[ours] for key in self.keys])
        return [
            cells
            for name, cells in self.table.columns.items()
            if name not in keys
            if (cells.row_keys[self.rows[ours]] == asked).sum(axis=1).max() < MOSTLY * len(ours)
        ]

    def lookup(self, column: Cells, direct: bool, agreement: float | None) -> Lookup:
        """The record of using `column` through this join."""
        covered = self.covered(column)
        met = self.table.columns[self.join.keys[0][1]].row_keys[self.rows[covered]]
        return Lookup(
            join=self.join,
            column=column.name,
            direct=direct,
            coverage=float(covered.mean()),
            inexact=float(np.mean(met != self.keys[0].row_keys[covered])),
            agreement=agreement,
            via=self.via,
        )


@dataclass(frozen=True, eq=False)
class Finding:
    """A joined column with some evidence for it."""

    trial: Trial
    pairing: Pairing
    evidence: float
    copied: bool

    @cached_property
    def covered(self) -> Bools:
        """The sampled rows to which it brings a value."""
        return self.trial.covered(self.pairing.column)

    @cached_property
    def whole(self) -> Pairing:
        """The pairing of every known cell that it covers, and not just of the witnesses."""
        rows = np.flatnonzero(self.covered & self.pairing.target.cells.known)
        theirs, scores = self.trial.rows[rows], self.trial.scores[rows]
        return replace(self.pairing, ours=rows, theirs=theirs, scores=scores)

    @property
    def novelty(self) -> float:
        """Witnesses over known cells. Where keys repeat, our own rows tell as much."""
        return len(self.pairing.ours) / len(self.whole.ours)

    @property
    def direct(self) -> bool:
        """Whether it holds the target's own values, more often than not."""
        return self.copied and self.whole.agreement >= DIRECT_AGREEMENT

    @cached_property
    def recovered(self) -> Bools:
        """The sampled rows whose known value it states."""
        right = np.zeros(len(self.covered), bool)
        right[self.whole.ours] = self.whole.hits
        return right

    def lookup(self, decimal_comma: bool = False) -> Lookup:
        """The record of using this column, for a target with a `decimal_comma` or without."""
        agreement = self.whole.hits.mean() if self.copied else self.pairing.mapped_agreement()
        lookup = self.trial.lookup(self.pairing.column, self.direct, float(agreement))
        return lookup.model_copy(update={"decimal_comma": decimal_comma and self.copied})


MARGIN = 4.0
"""Nats of evidence needed beyond the log of the number of columns tried."""
SINGLE_TRY = 2.5
"""Nats that suffice for what is not one try among many, as a copy with the target's name is."""
MIN_GAIN = 0.03
"""Nats for each known cell that a column must bring, if it is not a copy."""
CUTS = (0.55, 0.65, 0.75)
"""The scores at which weak matches may be cut off, where that strengthens the evidence."""
NEARLY_ALL = 0.98
MAX_COPIES = 6
MAX_CONTEXT = 3
MAX_CONTEXT_PER_TABLE = 2


class Judge:
    """Weighs the joined columns for one target."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self._findings: dict[tuple[object, ...], Finding] = {}
        self._tried = 0

    def weigh(self, trial: Trial) -> None:
        """Measure every column that the join offers, and keep the best finding for each."""
        rows = trial.witnesses(self.target)
        for column in trial.offered:
            self._tried += 1
            if not (finding := self._measure(trial, column, rows)):
                continue
            learned = trial.join.matching is Matching.LEARNED and finding.copied
            finding = finding if learned else self._without_weak_matches(finding)
            identity = (trial.table, trial.join.keys[0], column, finding.copied)
            rival = self._findings.get(identity, finding)
            # A learned match is better as a rule, so a known cell or two do not overrule it.
            as_good = finding.recovered.sum() + 1 >= NEARLY_ALL * rival.recovered.sum()
            if (learned and as_good) or finding.evidence >= rival.evidence:
                self._findings[identity] = finding

    def chosen(self) -> list[Finding]:
        """The copies that add something, then the few columns that best explain the rest."""
        findings = sorted(filter(self._convincing, self._findings.values()), key=_strength)
        copies = _distinct_copies(finding for finding in findings if finding.copied)
        settled = np.zeros(len(self.target.folds), bool)
        for copy in copies:
            settled |= copy.recovered & copy.direct
        others = [finding for finding in findings if not finding.copied]
        return [*copies, *self._context(others, copies, settled)]

    def _without_weak_matches(self, finding: Finding) -> Finding:
        """Cut off weak matches where that strengthens the evidence and loses no real copies."""
        for cut in CUTS:
            pairing = finding.pairing
            weak = pairing.scores <= cut
            if not weak.any():
                continue
            if finding.copied and pairing.where(weak).copy_evidence() >= SINGLE_TRY:
                break
            rival = self._measure(finding.trial.above(cut), pairing.column, pairing.ours[~weak])
            if rival and (rival.copied, rival.evidence) > (finding.copied, finding.evidence):
                finding = rival
        return finding

    def _measure(self, trial: Trial, column: Cells, rows: Ints) -> Finding | None:
        """A finding, if the column beats a shuffled join. The end of a chain must be a copy."""
        ours = rows[column.known[trial.rows[rows]]]
        if len(ours) < 2:
            return None
        pairing = Pairing(self.target, column, ours, trial.rows[ours], trial.scores[ours])
        copy = Finding(trial, pairing, pairing.copy_evidence(), copied=True)
        if trial.join.matching is Matching.AS_OF:
            # Equal dates do not show that a value stays in force: yesterday's weather does not.
            later = pairing.where(pairing.scores < 1)
            lasts = later.copy_evidence() >= SINGLE_TRY and later.agreement >= DIRECT_AGREEMENT
            return copy if lasts and self._convincing(copy) else None
        if self._convincing(copy):
            return copy
        if trial.via or len(ours) * self.target.entropy < MIN_GAIN * self.target.size:
            return None
        mapping = Finding(trial, pairing, pairing.mapping_evidence(), copied=False)
        if not self._convincing(mapping):
            return None
        return replace(mapping, evidence=mapping.evidence - _own_evidence(mapping))

    def _convincing(self, finding: Finding) -> bool:
        if finding.evidence >= math.log(self._tried) + MARGIN:
            return True
        return (
            finding.evidence >= SINGLE_TRY
            and finding.direct
            and heading_similarity(self.target.cells.name, finding.pairing.column.name) == 1
        )

    def _context(
        self, findings: list[Finding], copies: list[Finding], settled: Bools
    ) -> list[Finding]:
        gains = {
            f: f.evidence / self.target.size * f.novelty * (~settled[f.pairing.ours]).mean()
            for f in findings
        }
        columns = {copy.pairing.column for copy in copies}
        per_table: Counter[Table] = Counter()
        chosen = []
        for finding in sorted(findings, key=lambda finding: -gains[finding]):
            table, column = finding.trial.table, finding.pairing.column
            fresh = column not in columns and per_table[table] < MAX_CONTEXT_PER_TABLE
            if fresh and gains[finding] >= MIN_GAIN:
                columns.add(column)
                per_table[table] += 1
                chosen.append(finding)
        return chosen[:MAX_CONTEXT]


def _own_evidence(finding: Finding) -> float:
    """What the keys say about the same cells, which the joined column would pass off as its own.

    Under a numeric key, a column may also just follow the key's order, as opening years follow
    store numbers. It then says as much when each row takes its neighbour's partner.
    """
    pairing, evidence = finding.pairing, [0.0]
    for key in finding.trial.keys:
        rows = pairing.ours[key.known[pairing.ours]]
        evidence.append(
            Pairing(pairing.target, key, rows, rows, np.ones(len(rows))).mapping_evidence()
        )
    if (key := finding.trial.keys[0]).numeric:
        order = np.argsort(key.row_numbers[pairing.ours], kind="stable")
        shifted = replace(
            pairing, ours=pairing.ours[order], theirs=np.roll(pairing.theirs[order], 1)
        )
        return max(evidence) + max(shifted.mapping_evidence(), 0.0)
    return max(evidence)


def _strength(finding: Finding) -> float:
    return -finding.evidence


def _distinct_copies(copies: Iterable[Finding]) -> list[Finding]:
    """Those that recover the most new cells first; then second opinions from other tables."""
    left = {copy: copy.recovered for copy in copies}
    chosen: list[Finding] = []
    while left and len(chosen) < MAX_COPIES:
        best = max(left, key=lambda copy: left[copy].sum() * copy.whole.agreement)
        recovered = left.pop(best)
        chosen.append(best)
        left = {copy: new & ~recovered for copy, new in left.items()}
        left = {copy: new for copy, new in left.items() if _adds_to(chosen, copy, new)}
    return chosen


def _adds_to(chosen: list[Finding], copy: Finding, new: Bools) -> bool:
    if copy.direct:
        return bool(new.any()) or all(one.trial.table is not copy.trial.table for one in chosen)
    return bool(new.any()) and all(one.pairing.column is not copy.pairing.column for one in chosen)

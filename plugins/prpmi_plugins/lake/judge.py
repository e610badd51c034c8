"""Keep the joined columns that a target's known cells vouch for."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from prpmi.shared.arrays import Bools, Ints
from prpmi_plugins.lake.cells import Cells
from prpmi_plugins.lake.profile import Table
from prpmi_plugins.lake.similarity import heading_similarity
from prpmi_plugins.lake.trials import Finding, Trial
from prpmi_plugins.lake.worth import Pairing, Target

MARGIN = 4.0
"""Nats of evidence needed beyond the log of the number of columns tried."""
SINGLE_TRY = 2.5
"""Nats that suffice for what is not one try among many, as a copy with the target's name is."""
MIN_GAIN = 0.03
"""Nats for each known cell that a column must bring, if it is not a copy."""
CUTS = (0.55, 0.65, 0.75)
"""The scores at which weak matches may be cut off, where that strengthens the evidence."""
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
            finding = self._without_weak_matches(finding)
            identity = (trial.table, trial.join.keys[0], column, finding.copied)
            if finding.evidence >= self._findings.get(identity, finding).evidence:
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

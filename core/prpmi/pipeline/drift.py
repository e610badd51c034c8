"""Test a fitted model on a later table's known cells, and hold its scores against a floor."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from prpmi.io.added import WidenedTable
from prpmi.io.renamed import RenamedTable, renamed
from prpmi.io.table import Chunk, Table
from prpmi.pipeline.corrections import TaughtTable
from prpmi.pipeline.fill import Filler, for_column
from prpmi.pipeline.run import announce
from prpmi.pipeline.summary import CellOutcome, ColumnTest, Summary
from prpmi.profile.dittos import CopiedDown
from prpmi.profile.groups import in_words
from prpmi.profile.sample import Gaps, join_chunks, parse, row_hashes
from prpmi.profile.schema import Rows
from prpmi.shared.arrays import Bools, Floats
from prpmi.shared.errors import PrpmiError, match_name
from prpmi.stacking.choices import LIKELY, CVScores, wilson_interval
from prpmi.stacking.uncertainty import COVERAGE
from prpmi.types import N_FOLDS, LabeledSamples
from prpmi.validation.holdout import Holdout
from prpmi.values.casing import caseless
from prpmi.values.column import Column
from prpmi.values.kinds import Kind
from prpmi.values.scale import Transform

MOST_ROWS = 500
FEWEST_CELLS = 30
_Z = 2.0
_LEAST_FALL = 0.05
"""A share has fallen if its interval lies this far below that of the fit."""


class BelowFloorError(PrpmiError):
    """A column scores less than `fail_under` allows."""

    def __init__(self, message: str, summary: Summary) -> None:
        super().__init__(message)
        self.summary = summary

    def __reduce__(self) -> tuple[type, tuple[str, Summary]]:
        return BelowFloorError, (str(self), self.summary)


@dataclass(frozen=True)
class Assessment:
    """What the test showed, by the table's own column names."""

    tests: Mapping[str, ColumnTest]
    notes: list[str]

    def annotate(self, summary: Summary) -> Summary:
        """Put the test's figures in place of the fit's."""
        for name, test in self.tests.items():
            summary.columns[name].test = test
            summary.columns[name].scores = test.scores or summary.columns[name].scores
        summary.notes += self.notes
        return summary


@dataclass(frozen=True)
class _Sample:
    """Some of the rows that the fit never saw, and the columns with gaps anywhere in the table."""

    rows: Rows
    gaps: Gaps
    unreadable: Gaps
    gappy: set[str]


def assess(table: Table, filler: Filler, is_new: bool) -> Assessment:
    """Test the model if the table `is_new` to it, and raise if a column is below its floor."""
    fitted, model = RenamedTable(table, filler.model.header), filler.model
    floors, tests, notes, gappy = _floors(filler), {}, [], set(model.gappy)
    if is_new and model.version == 1 and floors:
        raise PrpmiError("A model of format 1 cannot be tested on a new table. Fit it again.")
    if is_new and filler.is_metered and not floors:
        notes.append("The figures are the fit's: a test would cost queries (--fail-under runs it).")
    elif is_new and model.version > 1:
        sample = _sample(fitted, filler)
        if filler.is_metered:
            announce([f"Up to {len(sample.rows):,} rows are asked about too, to test the model."])
        tests, gappy = dict(_tests(sample, filler)), sample.gappy
        notes += _notes(renamed(tests, fitted.own), len(sample.rows))
    assessment, failures = Assessment(renamed(tests, fitted.own), notes), []
    for name, (floor, is_named) in floors.items():
        scores = filler.scores(name)
        score = tests[name].score if name in tests else _score(scores, filler, name)
        is_filled = name in gappy and not for_column(name, model, filler.settings)
        if score is None and is_named:
            failures.append(f"{name} is unmeasured")
        elif score is not None and score < floor and (is_named or is_filled):
            failures.append(f"{name} scores {score:.1%}, under {floor:.1%}")
    if failures:
        message = f"Nothing was filled (--fail-under): {'; '.join(failures)}."
        raise BelowFloorError(message, assessment.annotate(filler.summary(table)))
    return assessment


def _floors(filler: Filler) -> dict[str, tuple[float, bool]]:
    """Each column's floor, and whether it is the column's own."""
    floors, columns = {}, filler.model.schema.columns
    for entry in sorted(filler.settings.fail_under, key=lambda entry: "=" in entry):
        named, _, floor = entry.rpartition("=")
        for name in [match_name(named, columns)] if named else _modelled(filler):
            floors[name] = float(floor), bool(named)
    return floors


def _modelled(filler: Filler) -> list[str]:
    dictated = {*filler.settings.fill_down, *(one.column for one in filler.settings.lookup)}
    return [name for name in filler.model.columns if name not in dictated]


def _sample(table: Table, filler: Filler) -> _Sample:
    model, settings = filler.model, filler.settings
    rng, gappy, kept, ranks = (
        np.random.default_rng(settings.seed),
        set(),
        list[Chunk](),
        np.empty(0),
    )
    table = TaughtTable(WidenedTable(table, settings.added), model.schema, model.rulings)
    table = CopiedDown(table, model.schema, settings.fill_down)
    for chunk in table.chunks():
        rows, gaps = parse(model.schema, chunk)
        gappy |= {name for name, gap in gaps.items() if gap.any()}
        is_new = ~np.isin(row_hashes(rows), model.unique_rows)
        both = join_chunks([*((one, slice(None)) for one in kept), (chunk, is_new)])
        ranks = np.append(ranks, rng.random(is_new.sum()))
        first = np.argsort(np.argsort(ranks)) < MOST_ROWS
        kept, ranks = [join_chunks([(both, first)])], ranks[first]
    rows, gaps = parse(model.schema, kept[0])
    unreadable = {n: ~rows.known(n) & ~gaps[n] & (kept[0].cells[n] != "") for n in gaps}
    return _Sample(rows, gaps, unreadable, gappy)


def _tests(sample: _Sample, filler: Filler) -> Iterator[tuple[str, ColumnTest]]:
    """Hide each column's known cells in turn, masked as its gaps are, and fill them."""
    holdout = Holdout(sample.rows, sample.gaps, np.arange(len(sample.rows)) % N_FOLDS, None, 0)
    for name in _modelled(filler):
        column, known = filler.model.schema.columns[name], int(sample.rows.known(name).sum())
        unreadable = int(sample.unreadable[name].sum())
        moves_on = column.mostly_unique or column.kind is Kind.DATE
        if unreadable >= max(known, FEWEST_CELLS) and not (column.codes or column.maybe_zero):
            yield name, ColumnTest(None, 0.0, "most values cannot be read as those of the fit were")
        elif known >= FEWEST_CELLS and (name in sample.gappy or not moves_on):
            examples = holdout.hold_out(column, sample.gaps[name])
            lifted = {"every_gap": True, "min_confidence": 0.0, "precision": None, "tolerance": ()}
            settings = filler.settings.changed(fill=(name,), leave=(), **lifted)
            rows = examples.samples.rows.take(np.arange(len(examples)))
            hidden = {other: ~rows.known(other) for other in rows.text}
            attempt = replace(filler, settings=settings).attempt(rows, hidden, only=[name])
            if test := _test(examples, attempt.outcomes, filler):
                yield name, test


def _test(
    examples: LabeledSamples, outcomes: list[CellOutcome], filler: Filler
) -> ColumnTest | None:
    column, name = examples.samples.column, examples.name
    values, lows, highs = np.array([(one.value, one.low, one.high) for one in outcomes], object).T
    confidences = np.array([one.confidence or 0.0 for one in outcomes])
    covered: Bools = np.ones(len(values), dtype=bool)
    if (form := column.form) and examples.numbers is not None:
        truth, nearest = examples.numbers, (column.transform or Transform()).nearest
        fills, low, high = map(form.parse, (values, lows, highs))
        errors = nearest(fills, truth) - truth
        inside = (low <= truth, truth <= high)
        covered = np.where(low <= high, np.logical_and(*inside), np.logical_or(*inside))
        right = np.abs(errors) <= 1e-6 * form.step
        scores = CVScores(confidences, right, errors, fills, np.abs(high - low) / 2)
        scores, covered = scores.where(~np.isnan(errors)), covered[~np.isnan(errors)]
    else:
        pairs = zip(values, examples.answers, strict=True)
        scores = CVScores(confidences, np.array([caseless(a) == caseless(b) for a, b in pairs]))
    if len(scores) < FEWEST_CELLS:
        return None
    before, scores = filler.scores(name), filler.within_tolerance(name, scores)
    shown = scores if examples.comparable and not examples.grouped else None
    if before is not None and _is_estimated(before, filler, name):
        return _test_of_estimates(before, scores, covered, column, shown)
    drift = ""
    if before is not None and _has_fallen(before.right, scores.right):
        drift = f"{scores.accuracy():.0%} right, against {before.accuracy():.0%} in the fit"
    return ColumnTest(shown, scores.accuracy(), drift and drift + _shift(before, scores, column))


def _test_of_estimates(
    before: CVScores, now: CVScores, covered: Bools, column: Column, shown: CVScores | None
) -> ColumnTest:
    """The score is the share of the intervals' promise and of the fit's precision that is kept."""
    old, new = _sizes(before), _sizes(now)
    typical, coverage, drift = float(np.median(old)), float(covered.mean()), ""
    score, promised = coverage / COVERAGE, np.arange(len(old)) < COVERAGE * len(old)
    if _has_fallen(old <= typical, new <= typical) or _has_fallen(promised, covered):
        assert column.form
        error, distance = float(np.median(new)), column.form.distance
        score = min(score, typical / error if error else 1.0)
        drift = (
            f"typical error {distance(error)}, against {distance(typical)} in the fit, and its "
            f"{COVERAGE:.0%} intervals hold {coverage:.0%}{_shift(before, now, column)}"
        )
    return ColumnTest(shown, min(score, 1.0), drift, coverage)


def _is_estimated(scores: CVScores, filler: Filler, name: str) -> bool:
    """Whether most of a column's fills are estimates that no tolerance makes right or wrong."""
    is_free = scores.errors is not None and name not in filler.tolerances
    return is_free and bool(np.median(scores.confidences) <= LIKELY)


def _score(scores: CVScores | None, filler: Filler, name: str) -> float | None:
    """The score of a column by the fit's own held-back cells."""
    if scores is None:
        return None
    return 1.0 if _is_estimated(scores, filler, name) else scores.accuracy()


def _sizes(scores: CVScores) -> Floats:
    return np.abs(np.asarray(scores.errors))


def _has_fallen(before: Bools, now: Bools) -> bool:
    least, most = (wilson_interval(one.mean(), len(one), _Z) for one in (before, now))
    return most[1] < least[0] - _LEAST_FALL


def _shift(before: CVScores | None, now: CVScores, column: Column) -> str:
    """A clause on the median of a number column, if it has left the middle half of the fit's."""
    if not (before and column.form):
        return ""
    old, new = (np.subtract(one.fills, one.errors) for one in (before, now))  # type: ignore[arg-type]
    low, middle, high = np.quantile(old, [0.25, 0.5, 0.75])
    was, is_now = column.form.format(np.array([middle, np.median(new)]), clip=False)
    return "" if low <= np.median(new) <= high else f"; its median went from {was} to {is_now}"


def _notes(tests: Mapping[str, ColumnTest], rows: int) -> Iterator[str]:
    if tested := [name for name, test in tests.items() if test.scores]:
        yield f"The figures of {in_words(tested)} come from {rows:,} rows that the fit never saw."
    elif not tests:
        yield "The figures are the fit's: too few known cells are new to the model to test it."
    for name, test in sorted(tests.items(), key=lambda item: item[1].score):
        if test.drift:
            yield f"Drift in {name}: {test.drift}."

"""Find the exact rules among a table's number columns.

Each column is regressed on the others, one added at a time, as it stands for sums and in
logarithms for products. A regression that leaves nothing but rounding is put to the proof.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import combinations

import numpy as np

from prpmi.choose.equations.equation import Equation
from prpmi.choose.equations.proof import SPARE_ROWS, Trial, regress
from prpmi.profile.column import Column
from prpmi.profile.rows import Rows
from prpmi.shared.arrays import Floats, Ints

MOST_TERMS = 16
_TESTED_ROWS = 5_000
_SEARCHED_ROWS = 300
_MOST_TRIPLES = 200
_FREE_STEPS = 2
"""So many terms are tried however little they explain, as the first may mean nothing alone."""
_LEAST_GAIN = 0.02
_MOST_UNEXPLAINED = 0.3
"""A few wrong cells can leave this share of the variance, though a rule holds elsewhere."""
_NEGLIGIBLE = 0.5
_TAIL = 0.03


def find_equations(rows: Rows, columns: Mapping[str, Column]) -> tuple[Equation, ...]:
    """The rules that nearly all rows obey, too well for chance. The rows are in random order."""
    steps = {
        name: 10.0**-form.decimals
        for name, numbers in rows.numbers.items()
        if (form := columns[name].form) and len(np.unique(numbers[:_TESTED_ROWS])) > 2
    }
    if len(steps) < 2:
        return ()
    values = np.column_stack([rows.numbers[name][:_TESTED_ROWS] for name in steps])
    trial = Trial(tuple(steps), values, np.array(list(steps.values())))
    with np.errstate(all="ignore"):
        found = _search(trial, ())
        # A multiple of another column can stand in for it, which makes for a roundabout rule.
        pairs = {names: one for names, one in found.items() if len(names) == 2}
        copies = {one.columns[0] for one in pairs.values() if not one.product}
        if any(names & copies for names in found.keys() - pairs.keys()):
            found = _search(trial, copies) | pairs
        sums = _sums_of_shares(trial, pairs.values())
    kept = (
        equation
        for names, equation in found.items()
        if names not in sums
        and not any(_supersedes(found[other], equation) for other in found if other != names)
    )
    return (*sums.values(), *kept)


def _sums_of_shares(trial: Trial, pairs: Iterable[Equation]) -> dict[frozenset[str], Equation]:
    """Exact sums among columns that are also rounded multiples of one another.

    Gross is 1.19 times net to within a cent, which hides that it is net plus tax to the cent.
    """
    rounded = [frozenset(pair.columns) for pair in pairs if pair.rounding.any()]
    triples = sorted({a | b for a, b in combinations(rounded, 2) if a & b}, key=sorted)
    sums = {}
    for names in triples[:_MOST_TRIPLES]:
        equation = trial.prove(np.sort([trial.names.index(name) for name in names]), False)
        if equation and not equation.rounding.any():
            sums[names] = equation
    return sums


def _search(trial: Trial, skipped: Collection[str]) -> dict[frozenset[str], Equation]:
    """A rule for each column that has one, by its columns. A sum comes before a product."""
    values = np.where([name in skipped for name in trial.names], np.nan, trial.values)
    found: dict[frozenset[str], Equation] = {}
    for product in (False, True):
        scores = _standardised(np.log(np.abs(values)) if product else values)
        for target in range(len(trial.names)):
            if equation := _explain(trial, scores, target, product):
                found.setdefault(frozenset(equation.columns), equation)
    return found


def _supersedes(one: Equation, other: Equation) -> bool:
    """Whether `one` is `other` with a term that is seldom needed, or without a needless one."""
    names, others = set(one.columns), set(other.columns)
    shares = [equation.held / equation.tested for equation in (one, other)]
    return (names > others and shares[0] > shares[1]) or (names < others and shares[0] >= shares[1])


def _explain(trial: Trial, scores: Floats, target: int, product: bool) -> Equation | None:
    """The rule that tells one column in the most rows."""
    best = None
    for places, sample in _regressions(scores, target):
        weights, errors = regress(sample)
        needed = np.abs(weights) > _NEGLIGIBLE * np.median(np.abs(errors)) + 1e-7
        equation = trial.prove(places[np.append(True, needed)], product) if needed.any() else None
        if equation and (best is None or equation.trust > best.trust):
            best = equation
        if equation and equation.held == equation.tested:
            return equation
    return best


def _regressions(scores: Floats, target: int) -> Iterator[tuple[Ints, Floats]]:
    """Ever larger sets of columns that explain most of the first, with rows that know them all."""
    places, rows = [target], np.flatnonzero(~np.isnan(scores[:, target]))
    while len(places) <= MOST_TERMS and len(rows) >= len(places) + SPARE_ROWS:
        gains, left = _gains(scores[rows[:_SEARCHED_ROWS]], places)
        best = int(gains.argmax())
        if gains[best] < (_LEAST_GAIN if len(places) > _FREE_STEPS else -1):
            return
        places.append(best)
        rows = rows[~np.isnan(scores[rows, best])]
        if left[best] < _MOST_UNEXPLAINED:
            yield np.array(places), scores[np.ix_(rows[:_SEARCHED_ROWS], places)]


def _gains(sample: Floats, places: list[int]) -> tuple[Floats, Floats]:
    """What each column would explain of the first place's remaining variance, and what is left.

    Each is judged on the rows that know it, so the table needs no complete row.
    """
    known, values = ~np.isnan(sample), np.nan_to_num(sample)
    design = np.column_stack([np.ones(len(sample)), sample[:, places[1:]], sample[:, places[0]]])
    size = design.shape[1]
    pairs = (design[:, :, None] * design[:, None, :]).reshape(len(sample), -1)
    grams, crosses = (known.T @ pairs).reshape(-1, size, size), values.T @ design
    # The target and each candidate, with what the chosen columns explain taken out of both.
    shared = np.stack([grams[:, :-1, -1], crosses[:, :-1]], axis=2)
    slopes = np.linalg.solve(grams[:, :-1, :-1] + 1e-9 * np.eye(size - 1), shared)
    explained = shared.transpose(0, 2, 1) @ slopes
    before = grams[:, -1, -1] - explained[:, 0, 0]
    own = (values**2).sum(axis=0) - explained[:, 1, 1]
    shares = ((crosses[:, -1] - explained[:, 0, 1]) ** 2 / (own * before)).clip(0, 1)
    spare = known.sum(axis=0) - size
    usable = (spare >= SPARE_ROWS - 1) & (own > 1e-6) & (before > 1e-12)
    usable[places] = False
    by_chance = np.minimum(2 * np.log(sample.shape[1]) / spare, 0.9)
    gains = np.where(usable, shares - by_chance, -np.inf)
    return gains, before * (1 - shares) / known.sum(axis=0)


def _standardised(values: Floats) -> Floats:
    """Standard scores, with wild values blank, since one would decide a regression alone."""
    scores = np.full(values.shape, np.nan)
    for place, column in enumerate(values.T):
        if len(finite := column[np.isfinite(column)]):
            low, high = np.quantile(finite, (_TAIL, 1 - _TAIL))
            reach = high - low or np.inf
            tame = np.isfinite(column) & (column >= low - reach) & (column <= high + reach)
            scores[tame, place] = (column[tame] - column[tame].mean()) / column[tame].std()
    return np.where(np.isfinite(scores), scores, np.nan)

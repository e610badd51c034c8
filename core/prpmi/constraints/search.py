"""Find the exact rules among a table's number columns.

Each column is regressed on the others by forward selection: as it stands for sums, and in
logarithms for products. Where the residuals are no more than rounding, the rule is tested.
Where they are merely small, the columns are tried in a sum of products.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from itertools import combinations

import numpy as np

from prpmi.constraints.equation import Equation
from prpmi.constraints.formulas import Formula, bases, monomials, pruned
from prpmi.profile.schema import Rows
from prpmi.shared.arrays import Floats, Ints
from prpmi.values.column import Column
from prpmi.values.kinds import Kind

SPARE_ROWS = 3
"""A rule needs this many more different rows than it has terms."""
_FITTED_ROWS = 500
_LEAST_SHARE = 0.97
_LEAST_UNUSUAL_SHARE = 0.85
_MOST_SURVIVING = 0.35
"""The share of rows in which a rule may still hold when one column is permuted."""
_NEAR = 2
_MOST_NEAR_MISSES = 0.002
_WIDEST_TOLERANCE = 0.15
"""In standard deviations."""
_DOUBLE_NOISE, _SINGLE_NOISE = 1e-11, 2e-7
_SHORT_NOISE = 2.5e-4
"""Of floats kept to four digits or three bytes. Only a plain sum or product is allowed this."""
_DIGITS = (2, 3, 4, 6, 9)
_LARGEST_DENOMINATOR = 12
_LARGEST_POWER = 3
_FITTED_NUMBER_BITS = 5
_MARGIN_BITS = 6
_HALF_UNIT = 0.5
_TRIMS = 3
_OUTLYING = 6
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
_MOST_FACTORS, _MOST_PRODUCTS, _FORMULA_ROWS = 4, 4, 100


@dataclass(frozen=True)
class RuleTester:
    """Tests sets of columns for an exact rule, each set once."""

    names: tuple[str, ...]
    values: Floats
    steps: Floats
    dates: frozenset[str]
    _tested: dict[tuple[int, ...], Equation | None] = field(default_factory=dict)

    def test(self, places: Ints, product: bool) -> Equation | None:
        """The rule between the columns at `places`, if there is one."""
        key, values = (product, *sorted(places.tolist())), self.values[:, places]
        values = values[~np.isnan(values).any(axis=1)]
        if key not in self._tested and self._plausible(places, values[:_FITTED_ROWS], product):
            self._tested[key] = self._best_form(places, values, product)
        return self._tested.get(key)

    def formula(self, places: Ints) -> Equation | None:
        """The sum of products of the other columns that gives the first, if there is one."""
        values = self.values[:, places]
        values = values[~np.isnan(values).any(axis=1)]
        for powers in bases(len(places) - 1) if len(values) > 2 ** len(places) / 2 + 2 else ():
            sample = np.column_stack(
                [values[:_FORMULA_ROWS, 0], monomials(values[:_FORMULA_ROWS, 1:], powers)]
            )
            sample = sample[np.isfinite(sample).all(axis=1)]
            if len(sample) < len(powers) + SPARE_ROWS:
                continue
            slack = self.steps[places[0]] + _SINGLE_NOISE * np.abs(sample[:, 0])
            close = np.abs(_trimmed_regression(sample, intercept=False)[1]) <= slack
            if close.mean() >= _LEAST_UNUSUAL_SHARE:
                kept, weights = pruned(sample[close, 1:], sample[close, 0], slack[close])
                if found := self._formula(places, powers[kept], weights):
                    return found
        return None

    def _formula(self, places: Ints, powers: Floats, weights: Floats) -> Equation | None:
        if (
            not 1 < len(powers) <= _MOST_PRODUCTS
            or (powers.sum(axis=1) == np.abs(powers).sum(axis=1).clip(max=1)).all()
        ):
            return None
        places, powers = places[np.append(True, used := powers.any(axis=0))], powers[:, used]
        names, values = tuple(self.names[place] for place in places), self.values[:, places]
        own = self.steps[places] / 2 * (np.arange(len(places)) == 0)
        for simple in list(_simplified(weights))[:4]:
            rule = Formula(names, False, simple, 0.0, own, _DOUBLE_NOISE, powers=powers)
            known = values[~np.isnan(rule.residuals(values))]
            rule = replace(rule, held=int(rule.holds(known).sum()), tested=len(known))
            if _fitted_numbers(rule) <= 2 and _convincing(rule, known, 4 * len(self.names)):
                return rule
        return None

    def _best_form(self, places: Ints, values: Floats, product: bool) -> Equation | None:
        sample, forms = values[:_FITTED_ROWS], []
        for first in np.argsort(-places):  # a computed column tends to follow its inputs
            order = np.array([first, *(i for i in np.argsort(places) if i != first)])
            found = self._candidates(places[order], sample[:, order], product)
            forms += [(form, order) for form in found if self._keeps_units(form)]
        if not forms:
            return None
        if product:  # half a unit of tolerance in a count would pass the wrong rows as well
            forms = [f for f in forms if f[0].rounding.max() < _HALF_UNIT] or forms
        # A looser or more complex form must hold in clearly more rows.
        most = max(form.held for form, _ in forms) - len(sample) // 200
        best, order = min((f for f in forms if f[0].held >= most), key=lambda f: _complexity(f[0]))
        values = values[:, order][~np.isnan(best.residuals(values[:, order]))]
        best = replace(best, held=int(best.holds(values).sum()), tested=len(values))
        return best if _convincing(best, values, len(self.names)) else None

    def _keeps_units(self, form: Equation) -> bool:
        """Whether dates occur only as differences. A year is no multiple of its date."""
        pairs = zip(form.columns, (-1, *form.weights), strict=True)
        dated = [weight for name, weight in pairs if name in self.dates]
        return not dated or (len(dated) > 1 and not form.product)

    def _plausible(self, places: Ints, sample: Floats, product: bool) -> bool:
        """A quick test: whether the best fit misses most rows by no more than rounding."""
        slack = self.steps[places] + 2 * _SHORT_NOISE * np.abs(sample)
        if product:
            slack, sample = (slack / np.abs(sample))[sample.all(axis=1)], _logarithms(sample)
        if len(sample) < len(places) - 1 + SPARE_ROWS:
            return False
        weights, errors = _trimmed_regression(sample)
        tolerance = slack @ np.abs(np.append(1, weights)) / 2
        tolerance = np.minimum(tolerance, 2 * _WIDEST_TOLERANCE * sample[:, 0].std())
        return (np.abs(errors) <= tolerance).mean() >= _LEAST_UNUSUAL_SHARE

    def _candidates(self, places: Ints, sample: Floats, product: bool) -> Iterator[Equation]:
        """Ways to write the first column by the others, each with the least rounding it needs."""
        names, halves = tuple(self.names[place] for place in places), self.steps[places] / 2
        own = halves * (np.arange(len(places)) == 0)
        allowances = [(0 * own, _DOUBLE_NOISE), (own, _DOUBLE_NOISE), (halves, _SINGLE_NOISE)]
        allowances.append((halves, _SHORT_NOISE))
        for weights, constant in (_products if product else _sums)(sample):
            for rounding, noise in allowances:
                form = Equation(names, product, weights, constant, rounding, noise)
                if noise == _SHORT_NOISE and _fitted_numbers(form):
                    continue
                held, tested = form.holds(sample).sum(), np.isfinite(form.residuals(sample)).sum()
                if held >= _LEAST_SHARE * tested:
                    yield replace(form, held=int(held), tested=int(tested))
                if held == len(sample):
                    return


def _trimmed_regression(sample: Floats, intercept: bool = True) -> tuple[Floats, Floats]:
    """The first column's coefficients on the others, and its residuals. Outliers are trimmed."""
    centred = sample - sample.mean(axis=0) * intercept
    scales = np.abs(centred).mean(axis=0) + 1e-300
    design = np.column_stack([centred[:, 1:] / scales[1:], np.full(len(sample), intercept)])
    kept = np.ones(len(sample), dtype=bool)
    for _ in range(_TRIMS + 1):
        weights = np.linalg.lstsq(design[kept], centred[kept, 0])[0]
        errors = centred[:, 0] - design @ weights
        usual = np.abs(errors) <= _OUTLYING * np.median(np.abs(errors)) + 1e-9 * scales[0]
        if (usual == kept).all():
            break
        kept = usual
    return weights[:-1] / scales[1:], errors


def _sums(sample: Floats) -> Iterator[tuple[Floats, float]]:
    """Factors and constants near the best fit, the simplest first."""
    free, through_zero = (
        _trimmed_regression(sample)[0],
        _trimmed_regression(sample, intercept=False)[0],
    )
    for plain, shifted in zip(_simplified(through_zero), _simplified(free), strict=True):
        if plain.all():
            yield plain, 0.0
        if shifted.all():
            constant = np.median(sample[:, 0] - sample[:, 1:] @ shifted)
            yield from ((shifted, one) for one in _constants(constant))


def _products(sample: Floats) -> Iterator[tuple[Floats, float]]:
    """Whole powers, and constants near the best fit."""
    powers = _trimmed_regression(_logarithms(sample))[0].round()
    if powers.all() and np.abs(powers).max() <= _LARGEST_POWER:
        sample = sample[sample.all(axis=1)]
        constant = np.median(sample[:, 0] / (sample[:, 1:] ** powers).prod(axis=1))
        yield from ((powers, one) for one in _constants(constant))


def _logarithms(sample: Floats) -> Floats:
    return np.log(np.abs(sample[sample.all(axis=1)]))


def _simplified(numbers: Floats) -> Iterator[Floats]:
    """The nearest simple fractions, then ever more digits."""
    numbers = np.nan_to_num(numbers)
    yield np.array([float(Fraction(n).limit_denominator(_LARGEST_DENOMINATOR)) for n in numbers])
    for digits in _DIGITS:
        yield np.array([float(f"{number:.{digits}g}") for number in numbers])


def _constants(number: float) -> list[float]:
    return list(dict.fromkeys(float(one[0]) for one in _simplified(np.array([number])) if one[0]))


def _fitted_numbers(equation: Equation) -> int:
    """How many of the rule's numbers are not the plain ones of a sum or a product."""
    return len(set(np.abs(equation.weights)) - {1}) + (equation.constant != equation.product)


def _complexity(equation: Equation) -> tuple[float, ...]:
    numbers = (*equation.weights, equation.constant)
    scaled = equation.product and equation.constant != 1  # such as a percentage, which divides
    return (
        _fitted_numbers(equation),
        int(np.count_nonzero(equation.rounding)),
        equation.noise,
        0 if scaled else int((equation.weights < 0).sum()),
        sum(len(f"{abs(number):g}") for number in numbers),
    )


def _approximate(equation: Equation, values: Floats) -> bool:
    """Whether this is only a close fit. Where a true rule fails, it fails by much."""
    errors, tolerance = np.abs(equation.residuals(values)), equation.tolerance(values)
    near_misses = (errors > tolerance) & (errors <= _NEAR * tolerance)
    coarse = np.median(tolerance) > _WIDEST_TOLERANCE * values[:, 0].std()
    return bool(coarse or near_misses.mean() > _MOST_NEAR_MISSES)


def _convincing(equation: Equation, values: Floats, choices: int) -> bool:
    """Whether the rule holds, needs each column, and survives a multiple-testing correction."""
    if equation.held < _LEAST_SHARE * equation.tested or not equation.held:
        return False
    if _approximate(equation, values):
        return False
    values = values[np.sort(np.unique(values, axis=0, return_index=True)[1])]
    holds, width = equation.holds(values), values.shape[1]
    needed_bits = (width - 1) * np.log2(choices) + _FITTED_NUMBER_BITS * _fitted_numbers(equation)
    for place, column in enumerate(values.T):
        # Columns that are mostly zero agree in most rows, whatever they hold elsewhere.
        unusual = column != np.median(column)
        if holds[unusual].sum() < _LEAST_UNUSUAL_SHARE * unusual.sum():
            return False
        swapped = values.copy()
        swapped[:, place] = np.roll(column, 1)
        survives, changed = equation.holds(swapped), swapped[:, place] != column
        bits = -holds.sum() * np.log2((survives.sum() + 1) / (len(values) + 1))
        if survives[changed].sum() > _MOST_SURVIVING * changed.sum():
            return False
        if bits < needed_bits + _MARGIN_BITS:
            return False
    return True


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
    dates = frozenset(name for name in steps if columns[name].kind is Kind.DATE)
    tester = RuleTester(tuple(steps), values, np.array(list(steps.values())), dates)
    with np.errstate(all="ignore"):
        found = _search(tester, ())
        # A multiple of another column can stand in for it, which makes for a roundabout rule.
        pairs = {names: one for names, one in found.items() if len(names) == 2}
        copies = {one.columns[0] for one in pairs.values() if not one.product}
        if any(names & copies for names in found.keys() - pairs.keys()):
            found = _search(tester, copies) | pairs
        sums = _sums_of_shares(tester, pairs.values())
    kept = (
        equation
        for names, equation in found.items()
        if names not in sums
        and not any(_supersedes(found[other], equation) for other in found if other != names)
    )
    return (*sums.values(), *kept)


def _sums_of_shares(
    tester: RuleTester, pairs: Iterable[Equation]
) -> dict[frozenset[str], Equation]:
    """Exact sums among columns that are also rounded multiples of one another.

    Gross is 1.19 times net to within a cent, which hides that it is net plus tax to the cent.
    """
    rounded = [frozenset(pair.columns) for pair in pairs if pair.rounding.any()]
    triples = sorted({a | b for a, b in combinations(rounded, 2) if a & b}, key=sorted)
    sums = {}
    for names in triples[:_MOST_TRIPLES]:
        equation = tester.test(np.sort([tester.names.index(name) for name in names]), False)
        if equation and not equation.rounding.any():
            sums[names] = equation
    return sums


def _search(tester: RuleTester, skipped: Collection[str]) -> dict[frozenset[str], Equation]:
    """A rule for each column that has one, by its columns. A sum comes before a product."""
    values = np.where([name in skipped for name in tester.names], np.nan, tester.values)
    found: dict[frozenset[str], Equation] = {}
    nearly: dict[tuple[int, ...], None] = {}
    for product in (False, True):
        scores = _standardised(np.log(np.abs(values)) if product else values)
        for target in range(len(tester.names)):
            if equation := _best_rule(tester, scores, target, product, nearly):
                found.setdefault(frozenset(equation.columns), equation)
    usable = [at for at, name in enumerate(tester.names) if name not in {*skipped, *tester.dates}]
    if len(usable) <= _MOST_FACTORS + 1:
        nearly |= {(target, *(at for at in usable if at != target)): None for target in usable}
    for target, *others in sorted(nearly, reverse=True):  # a computed column tends to come last
        names = {tester.names[at] for at in (target, *others)}
        fresh = names.isdisjoint(tester.dates) and not any(known <= names for known in found)
        if fresh and others and (rule := tester.formula(np.array([target, *sorted(others)]))):
            found[frozenset(rule.columns)] = rule
    return found


def _supersedes(one: Equation, other: Equation) -> bool:
    """Whether `one` is `other` with a term that is seldom needed, or without a needless one."""
    names, others = set(one.columns), set(other.columns)
    shares = [equation.held / equation.tested for equation in (one, other)]
    return (names > others and shares[0] > shares[1]) or (names < others and shares[0] >= shares[1])


def _best_rule(
    tester: RuleTester,
    scores: Floats,
    target: int,
    product: bool,
    nearly: dict[tuple[int, ...], None],
) -> Equation | None:
    """The rule that determines one column in the most rows. Adds the close fits to `nearly`."""
    best = None
    for places, sample in _forward_selection(scores, target):
        if 2 < len(places) <= _MOST_FACTORS + 1:
            nearly[target, *sorted(places[1:].tolist())] = None
        weights, errors = _trimmed_regression(sample)
        needed = np.abs(weights) > _NEGLIGIBLE * np.median(np.abs(errors)) + 1e-7
        equation = tester.test(places[np.append(True, needed)], product) if needed.any() else None
        if equation and (best is None or equation.reliability > best.reliability):
            best = equation
        if equation and equation.held == equation.tested:
            return equation
    return best


def _forward_selection(scores: Floats, target: int) -> Iterator[tuple[Ints, Floats]]:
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
    coefficients = np.linalg.solve(grams[:, :-1, :-1] + 1e-9 * np.eye(size - 1), shared)
    explained = shared.transpose(0, 2, 1) @ coefficients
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
    """Standard scores, with outliers blank, since one would decide a regression alone."""
    scores = np.full(values.shape, np.nan)
    for place, column in enumerate(values.T):
        if len(finite := column[np.isfinite(column)]):
            low, high = np.quantile(finite, (_TAIL, 1 - _TAIL))
            reach = high - low or np.inf
            inliers = np.isfinite(column) & (column >= low - reach) & (column <= high + reach)
            scores[inliers, place] = (column[inliers] - column[inliers].mean()) / column[
                inliers
            ].std()
    return np.where(np.isfinite(scores), scores, np.nan)

"""Work out the cells that rules settle, and move estimates until they obey the rules."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from prpmi.constraints.equation import Equation
from prpmi.shared.arrays import Bools, Floats, Ints
from prpmi.values.dates import DateNotation
from prpmi.values.forms import Form

NO_RULE = -1
_PROJECTIONS = 8
_PROJECTED_ENTRIES = 2_000_000
_SEARCHED_STEPS = 40
_EXTRA_DECIMALS = 8
_FINER = 2


@dataclass(frozen=True)
class System:
    """Rules that are linked by their columns. Arrays are (rows, columns), NaN where unknown."""

    equations: tuple[Equation, ...]
    forms: dict[str, Form]
    """By column, with those that rules compute last."""
    levels: Mapping[str, Floats] = field(default_factory=dict)
    """The values of each column that has no others."""

    @cached_property
    def placed(self) -> list[tuple[Equation, Ints]]:
        """Each rule, with the positions of its columns."""
        names = list(self.forms)
        return [(one, np.array([names.index(n) for n in one.columns])) for one in self.equations]

    def derive(self, values: Floats, wanted: Bools, finer: bool = True) -> tuple[Floats, Ints]:
        """Fill each `wanted` cell that is a rule's last unknown, and tell which rule it was.

        With `finer`, a value gets more decimals than its column has where the rule needs them.
        """
        values, rules = values.copy(), np.full(values.shape, NO_RULE)
        forms, derived = list(self.forms.values()), -1
        while derived < (derived := int((rules != NO_RULE).sum())):
            for number, (equation, places) in enumerate(self.placed):
                unknown = np.isnan(values[:, places])
                last = unknown & wanted[:, places] & (unknown.sum(axis=1, keepdims=True) == 1)
                last &= self._solvable[number]
                for term in np.flatnonzero(last.any(axis=0)).tolist():
                    rows, place = np.flatnonzero(last[:, term]), places[term]
                    known = values[np.ix_(rows, places)]
                    values[rows, place] = _solved(equation, known, term, forms[place], finer)
                    rules[rows[~np.isnan(values[rows, place])], place] = number
        return values, rules

    def reconcile(self, values: Floats, guesses: Floats, widths: Floats) -> tuple[Floats, Ints]:
        """Fill the gaps of `values` with numbers near the `guesses` that obey the rules.

        A guess gives way in proportion to its interval's width. Also tells the rule behind each
        cell that was derived from the others.
        """
        guessed = np.isnan(values) & ~np.isnan(guesses)
        values, rules = self.derive(values, guessed)
        size = max(1, _PROJECTED_ENTRIES // (len(self.equations) * len(self.forms)))
        for place in range(len(self.forms)):
            waiting = np.flatnonzero(guessed[:, place] & np.isnan(values[:, place]))
            for start in range(0, len(waiting), size):
                rows = waiting[start : start + size]
                free = guessed[rows] & np.isnan(values[rows])
                point = np.where(free, guesses[rows], values[rows])
                nearest = self._project(point, free * widths[rows])
                values[rows, place] = self._snap(values[rows], free, nearest, place)
                values[rows], found = self.derive(values[rows], free)
                rules[rows] = np.maximum(rules[rows], found)
        return values, rules

    def broken(self, values: Floats, marked: Bools) -> Bools:
        """The rows that break a rule in which they have a `marked` cell."""
        broken = np.zeros(len(values), dtype=bool)
        for equation, places in self.placed:
            part, ours = values[:, places], marked[:, places].any(axis=1)
            broken |= ours & equation.breaks(part)
        return broken

    def wrongly_signed(self, values: Floats) -> Bools:
        """The rows with a negative value in a column that has none."""
        return ((values < 0) & (self._limits[0] >= 0)).any(axis=1)

    def down_to_zero(self) -> "System":
        """The same rules, with the range of each positive column extended to zero."""
        ranges = zip(self.forms.items(), *self._limits.tolist(), strict=True)
        forms = {
            name: form
            if isinstance(form.notation, DateNotation)
            else replace(form, limits=(min(low, low % form.step), high))
            for (name, form), low, high in ranges
        }
        return System(self.equations, forms)

    def slack(self, values: Floats, widths: Floats) -> Floats:
        """For each cell, the narrowest half width that a rule propagates from its other cells'."""
        slack = np.full(values.shape, np.inf)
        for equation, places in self.placed:
            gradients = np.abs(equation.gradients(values[:, places]))
            squares = (gradients * widths[:, places]) ** 2
            others = np.sqrt((squares[:, None, :] * (1 - np.eye(len(places)))).sum(axis=2))
            tolerance = equation.tolerance(values[:, places])[:, None]
            with np.errstate(all="ignore"):
                slack[:, places] = np.fmin(slack[:, places], (others + tolerance) / gradients)
        return slack

    @cached_property
    def _solvable(self) -> list[Bools]:
        """For each rule, the columns to solve it for: not one that another rule fixes more exactly.

        A tax rounded to cents fixes the total only within a few cents, but price and quantity do.
        """
        typical = self._limits.mean(axis=0, keepdims=True)
        steps = np.array([10.0**-form.decimals for form in self.forms.values()])
        exact = np.zeros((len(self.equations), len(steps)), dtype=bool)
        for number, (equation, places) in enumerate(self.placed):
            gradients = np.abs(equation.gradients(typical[:, places])[0])
            exact[number, places] = (
                equation.tolerance(typical[:, places]) < gradients * steps[places]
            )
        solvable = exact | ~exact.any(axis=0)
        return [solvable[number, places] for number, (_, places) in enumerate(self.placed)]

    @cached_property
    def _limits(self) -> Floats:
        return np.array([form.limits or (0.0, 0.0) for form in self.forms.values()]).T

    def _project(self, values: Floats, widths: Floats, limited: bool = True) -> Floats:
        """Gauss-Newton steps towards the rules. If `limited`, a cell stops at its range's end."""
        variances, (low, high) = widths**2, self._limits if limited else (-np.inf, np.inf)
        for _ in range(_PROJECTIONS):
            gradients = np.zeros((len(values), len(self.equations), len(self.forms)))
            errors, tolerances = np.zeros((2, *gradients.shape[:2]))
            for number, (equation, places) in enumerate(self.placed):
                part = values[:, places]
                errors[:, number] = equation.residuals(part)
                gradients[:, number, places] = equation.gradients(part)
                tolerances[:, number] = equation.tolerance(part)
            idle = np.isnan(errors + tolerances)
            gradients[idle] = errors[idle] = tolerances[idle] = 0
            weighted = gradients * variances[:, None, :]
            covariance = weighted @ gradients.transpose(0, 2, 1)
            own = np.einsum("rii->ri", covariance)
            own += np.where(own > 0, 1e-10 * own + tolerances**2, 1)
            moved = values - (np.linalg.solve(covariance, errors[:, :, None]) * weighted).sum(
                axis=1
            )
            values = np.where(variances > 0, moved.clip(low, high), values)
            variances = np.where(values == moved, variances, 1e-6 * variances)
        return values

    def _snap(self, values: Floats, guessed: Bools, nearest: Floats, place: int) -> Floats:
        """The value near `nearest` with which the cells it determines keep their ranges and steps.

        For a total of 10.00 that is 4 at 2.50, rather than 3 at 3.33.
        """
        form, (low, high) = list(self.forms.values())[place], self._limits
        start = form.parse(form.format(nearest[:, place]))
        chosen, rows = start.copy(), np.arange(len(values))
        for candidates, on_levels in self._nearby(start, place):
            tester = values[rows]
            tester[:, place] = candidates[rows].clip(low[place], high[place])
            fits = self._fits(tester, guessed[rows], on_levels)
            moved = fits & (candidates[rows] != start[rows])
            chosen[rows[moved]] = _rounded(tester[moved, place], form.decimals)
            if not len(rows := rows[~fits]):
                return chosen
        # Where nothing else serves, the rules outrank the column's range and its decimals.
        tester, free = values[rows], guessed[rows]
        tester[:, place] = start[rows]
        broken = self.broken(self.derive(tester, free)[0], free)
        exact = self._project(nearest[rows], free * (high - low), limited=False)[:, place]
        finer = _rounded(exact, form.decimals and form.decimals + _FINER)
        chosen[rows[broken]] = finer[broken]
        return chosen

    def _nearby(self, start: Floats, place: int) -> Iterator[tuple[Floats, bool]]:
        """Values to try, the nearest first, and whether all columns must keep to their levels."""
        name, form = list(self.forms.items())[place]
        steps = sorted(range(-_SEARCHED_STEPS, _SEARCHED_STEPS + 1), key=abs)
        if (levels := self.levels.get(name)) is not None:
            ranked = levels[np.argsort(np.abs(levels[:, None] - start), axis=0, kind="stable")]
            yield from ((one, strict) for strict in (True, False) for one in ranked)
        elif not self.levels.keys().isdisjoint(self.forms):
            yield from ((start + count * form.step, True) for count in steps)
        yield from ((start + count * form.step, False) for count in steps)

    def _fits(self, values: Floats, guessed: Bools, on_levels: bool) -> Bools:
        """Whether what follows from `values` obeys the rules, and keeps its range and decimals."""
        (values, rules), (low, high) = self.derive(values, guessed, finer=False), self._limits
        outside = ((rules != NO_RULE) & ((values < low) | (values > high))).any(axis=1)
        for place, name in enumerate(self.forms) if on_levels else ():
            if name in self.levels:
                strange = ~np.isclose(values[:, place, None], self.levels[name]).any(axis=1)
                outside |= strange & (rules[:, place] != NO_RULE)
        return ~outside & ~self.broken(values, guessed)


def linked_systems(
    equations: Sequence[Equation], forms: Mapping[str, Form], levels: Mapping[str, Floats]
) -> Iterator[System]:
    """Gather the rules that share columns into systems."""
    groups: list[set[str]] = []
    for equation in equations:
        linked = [group for group in groups if not group.isdisjoint(equation.columns)]
        groups = [group for group in groups if group not in linked]
        groups.append(set(equation.columns).union(*linked))
    computed = {equation.columns[0] for equation in equations}
    ordered = sorted(forms, key=lambda name: (forms[name].decimals, name in computed))
    for group in groups:
        # The most reliable rule is tried first.
        ours = sorted(
            (one for one in equations if one.columns[0] in group), key=lambda e: -e.reliability
        )
        names = sorted((name for name in ordered if name in group), key=computed.__contains__)
        yield System(tuple(ours), {name: forms[name] for name in names}, levels)


def _solved(equation: Equation, values: Floats, term: int, form: Form, finer: bool) -> Floats:
    """One term's value, with the fewest decimals that the rule allows. Whole numbers stay whole."""
    exact = equation.solve(values, term)
    best = _rounded(exact, form.decimals)
    for extra in range(_EXTRA_DECIMALS if finer and form.decimals else 0):
        values[:, term] = best
        if (holds := equation.holds(values)).all():
            break
        best = np.where(holds, best, _rounded(exact, form.decimals + extra + 1))
    return best


def _rounded(values: Floats, decimals: int) -> Floats:
    return np.array([round(value, decimals) + 0.0 for value in values.tolist()])

"""Describe the known numbers around a gap, for the model that improves on a straight line."""

from dataclasses import dataclass

import numpy as np

from prpmi.profile.rows import Rows
from prpmi.propose.series.history import History, Neighbours, at
from prpmi.shared.arrays import Floats, Ints


@dataclass(frozen=True)
class Surroundings:
    """What the neighbours of some cells say. Each cell has at least one."""

    line: Floats
    """The straight line between the nearest known values, or the nearest where there is one."""
    pulls: Floats
    """(cells, pulls): ways in which the truth may leave the line, in the column's units."""
    owners: Ints
    """The companion that each pull comes from, or -1."""
    offsets: Floats
    """(cells, offsets): where the neighbours and their trends lie, from the line."""
    context: Floats
    """(cells, features): times, distances and the companions' movements."""
    doubts: Floats
    """(cells, doubts): signs of a large error."""

    @classmethod
    def of(cls, history: History, rows: Rows, near: Neighbours, floor: float) -> "Surroundings":
        """Read the neighbours. `floor` is a small movement, which no scale falls under."""
        values = history.rows.numbers[history.column]
        sides = np.stack([near.before, near.after])
        known, away = at(values, sides), np.abs(at(history.times, sides) - near.times[:, None])
        both = (near.before[:, 0] >= 0) & (near.after[:, 0] >= 0)
        # Each side weighs as much as the other is far.
        weights = np.where(both, away[::-1, :, 0] / away[:, :, 0].sum(axis=0), sides[:, :, 0] >= 0)
        line = np.nansum(weights * known[:, :, 0], axis=0)

        window = np.hstack([known[0, :, ::-1], known[1]])
        steps = np.abs(np.diff(window, axis=1))
        scale = _mean(steps, default=10 * floor) + floor
        own = _own_pulls(known, away, weights, line, window)

        current = history.companions.encode(rows)
        beside = at(history.companion_numbers, sides[:, :, 0])
        expected = np.where(weights[..., None] > 0, weights[..., None] * beside, 0).sum(axis=0)
        shifts = current - expected
        ratios = _ratio(shifts, (np.abs(current) + np.abs(expected)) / 2)
        pulls = np.nan_to_num(np.hstack([own, shifts, ratios * np.abs(line)[:, None]]))
        owners = np.r_[np.full(own.shape[1], -1), np.tile(np.arange(shifts.shape[1]), 2)]

        distance = np.nanmin(away[:, :, 0], axis=0)
        level = np.abs(window - line[:, None])
        doubts = [
            *np.log([scale, distance, np.nanmax(away[:, :, 0], axis=0), np.abs(line) + scale]),
            np.log(_mean(np.abs(own[:, :2]), default=0) + floor),
            np.log(_mean(np.abs(np.diff(window, n=2, axis=1)), default=10 * floor) + floor),
            np.log(_mean(level, default=0) + floor),
            ~both,
            ~both * np.log(distance),
            np.isnan(steps).all(axis=1),
            np.isnan(shifts[:, :1]).any(axis=1),
        ]
        return cls(
            line,
            # Between known values and past the last of them, the same pull means different things.
            np.hstack([pulls * both[:, None], pulls * ~both[:, None]]),
            np.tile(owners, 2),
            np.column_stack([own, *(known[:, :, :2] - line[:, None])]),
            np.column_stack([*away[:, :, 0], near.times, line, scale, shifts, ratios]),
            np.column_stack(doubts),
        )

    def features(self, unit: Floats) -> Floats:
        """What trees read, with the offsets in each cell's `unit`."""
        return np.hstack([self.offsets / unit[:, None], self.context])


def _own_pulls(
    known: Floats, away: Floats, weights: Floats, line: Floats, window: Floats
) -> Floats:
    """How far from the line each side's trend leads, near and far, and the level around."""
    nearest, distance = known[:, :, 0], away[:, :, 0]
    slopes = _ratio(nearest[..., None] - known[:, :, 1:], away[:, :, 1:] - distance[..., None])
    spacing = away[:, :, 1] - distance
    pulls = []
    for slope, reach in (
        (slopes[:, :, 0], distance),
        (slopes[:, :, 0], np.sqrt(distance * spacing)),
        (_mean(slopes, default=np.nan), distance),
        (_mean(slopes, default=np.nan), np.sqrt(distance * spacing)),
    ):
        # The squared weights make the first of these the cubic through both sides' slopes.
        leads = nearest + slope * reach - line - (nearest - line) * (1 - _ratio(reach, distance))
        pulls.append(np.nansum(weights**2 * leads, axis=0))
    middle = window.shape[1] // 2
    pulls.append(_mean(window[:, middle - 2 : middle + 2], default=0) - line)
    pulls.append(_mean(window, default=0) - line)
    pulls.append(np.nanmedian(window, axis=1) - line)
    return np.column_stack(pulls)


def _mean(values: Floats, default: float) -> Floats:
    """The mean of the last axis without its NaNs, or `default` where nothing else is left."""
    counts = np.isfinite(values).sum(axis=-1)
    return np.where(counts > 0, np.nansum(values, axis=-1) / np.maximum(counts, 1), default)


def _ratio(top: Floats, bottom: Floats) -> Floats:
    return top / np.where(bottom == 0, np.nan, bottom)

"""Follows each row of traces across the page, through crossings, names and gaps."""

from dataclasses import dataclass

import cv2
import numpy as np

from clinfer.arrays import Array
from clinfer.tasks.ecg.digitise.segment import (
    CELL,
    HEIGHT_UNIT,
    OFFSET_UNIT,
    PX_PER_MM,
    Maps,
    cell_middle,
    probability,
)

MOST_ROWS = 16
SHORTEST_ROW_PX = 60 * PX_PER_MM
CHOICES = 4  # crossings weighed for each row in each column, beside "none"
# What a route through a row pays:
DOUBT_COST = 0.5  # for each nat of doubt that a crossing is one
STRAY_COST = 0.2 / PX_PER_MM  # for each pixel between the baseline it implies and the row's
RANK_COST = 2.0  # for being out of the rows' order, top to bottom
LEAP_COST = 0.6  # for each cell of bare paper between two crossings
STEP_COST = 0.01  # for each cell between them, inked or not
SKIP_COST, LIFT_COST = 4.0, 3.0  # for a column without a crossing; to start or end such a gap


@dataclass(frozen=True)
class Crossings:
    """Where traces may cross each column's centre line, sorted by column and then downward."""

    column: Array
    cell: Array
    chance: Array
    baseline: Array  # the y of the baseline that the network thinks it belongs to


def follow_rows(maps: Maps) -> Array:
    """Each row's y in every column, top row first: (rows, width), NaN where there is no trace."""
    width = maps.point.shape[1]
    crossings = _crossings(maps)
    baselines = _baselines(crossings, width)
    if not len(baselines):
        return baselines
    cells, costs = _choices(crossings, baselines)
    route = _cheapest(costs, _moves(cells, maps.path))
    return _refined(np.take_along_axis(cells, route[None], axis=0)[0].T, maps)


def _crossings(maps: Maps) -> Crossings:
    summit = maps.point >= cv2.dilate(maps.point, np.ones((3, 1), np.uint8))
    column, cell = np.divmod(np.flatnonzero((summit & (maps.path > -1.5)).T), len(summit))
    baseline = cell_middle(cell) + HEIGHT_UNIT * maps.height[cell, column // CELL]
    return Crossings(column, cell, probability(maps.point[cell, column]), baseline)


def _baselines(crossings: Crossings, width: int) -> Array:
    """Count the rows, and take their course from the columns that show each of them once."""
    sure = crossings.chance > 0.5
    column, baseline = crossings.column[sure], crossings.baseline[sure]
    counts = np.bincount(column, minlength=width)
    rows = int(np.percentile(counts[counts > 0], 65, method="lower")) if len(column) else 0
    if np.count_nonzero(counts) < SHORTEST_ROW_PX or rows > MOST_ROWS:
        return np.empty((0, width))
    levels = baseline[counts[column] == rows].reshape(-1, rows)
    stretches = np.array_split(np.arange(len(levels)), max(1, len(levels) // 100))
    whole = np.flatnonzero(counts == rows)
    knots = [whole[stretch].mean() for stretch in stretches]
    medians = np.array([np.median(levels[stretch], axis=0) for stretch in stretches])
    return np.array([np.interp(np.arange(width), knots, course) for course in medians.T])


def _choices(crossings: Crossings, baselines: Array) -> tuple[Array, Array]:
    """The likeliest cells and their costs: (choices, width, rows). Cell -1 is "none"."""
    rows, width = baselines.shape
    column, chance = crossings.column, crossings.chance
    first = np.searchsorted(column, np.arange(width + 1))
    slot = np.arange(len(column)) - first[column]
    weight = np.minimum(2 * chance, 1)
    passed = np.concatenate([[0], np.cumsum(weight)])
    above, below = passed[:-1] - passed[first[column]], passed[first[column + 1]] - passed[1:]
    row = np.arange(rows)[:, None]
    disorder = np.minimum(abs(above - row), abs(below - row[::-1])).clip(0, 1)
    stray = abs(crossings.baseline - baselines[:, column])
    cost = STRAY_COST * stray + RANK_COST * disorder - DOUBT_COST * np.log(chance + 1e-3)

    slots = max(slot.max() + 1, CHOICES)
    costs, cells = np.full((width, rows, slots), 1e3, np.float32), np.full((width, 1, slots), -1)
    costs[column, :, slot], cells[column, 0, slot] = cost.T, crossings.cell
    best = np.argsort(costs, axis=2)[..., :CHOICES]
    cells, costs = (np.take_along_axis(a, best, axis=2).transpose(2, 0, 1) for a in (cells, costs))
    none = np.ones((1, width, rows), np.int8)
    return np.concatenate([cells, -none]), np.concatenate([costs, np.float32(SKIP_COST) * none])


def _moves(cells: Array, path: Array) -> Array:
    """The cost from each choice to each in the next column: (from, to, width - 1, rows)."""
    bare = (np.maximum(path[:, :-1], path[:, 1:]) < -1).astype(np.float32)
    toll = np.cumsum(LEAP_COST * bare + STEP_COST, axis=0)
    between = np.arange(bare.shape[1])[:, None]
    here, there = cells[:, :-1], cells[:, 1:]
    moves = np.minimum(abs(toll[here, between][:, None] - toll[there, between]), 2 * LIFT_COST)
    lifted, lifted_next = here[:, None] < 0, there < 0
    costs: Array = np.where(
        lifted | lifted_next, np.float32(LIFT_COST) * (lifted != lifted_next), moves
    )
    return costs


def _cheapest(costs: Array, moves: Array) -> Array:
    """Viterbi's algorithm, run from both ends at once: the choice in each (column, row)."""
    onward = (moves + costs[:, None, :-1]).transpose(2, 0, 1, 3)
    backward = (moves + costs[None, :, 1:]).transpose(2, 1, 0, 3)[::-1]
    steps = np.concatenate([onward, backward], axis=3)
    totals = np.zeros((costs.shape[1], len(costs), 1, steps.shape[3]), np.float32)
    for total, step, following in zip(totals, steps, totals[1:, :, 0], strict=False):
        np.minimum.reduce(total + step, out=following)
    from_left, from_right = np.split(totals[:, :, 0], 2, axis=2)
    route: Array = (from_left + from_right[::-1] + costs.transpose(1, 0, 2)).argmin(axis=1)
    return route


def _refined(cells: Array, maps: Maps) -> Array:
    """To a fraction of a pixel: the mean of what the cells around each crossing say."""
    reach = np.arange(-3, 4)[:, None, None]
    around, column = (cells + reach).clip(0, len(maps.point) - 1), np.arange(cells.shape[1])
    chance = probability(maps.point[around, column])
    # Only the slopes of this summit count: where they rise again, another trace begins.
    for side in (chance[3:], chance[3::-1]):
        side[1:] *= np.logical_and.accumulate(side[1:] <= side[:-1] + 0.02)
    votes = cell_middle(around) + OFFSET_UNIT * maps.offset[around, column]
    weights = chance**2 + 1e-9
    return np.where(cells < 0, np.nan, (votes * weights).sum(axis=0) / weights.sum(axis=0))

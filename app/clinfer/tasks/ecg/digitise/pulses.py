"""Measures the calibration pulses, whose height is one millivolt."""

from dataclasses import dataclass

import cv2
import numpy as np

from clinfer.arrays import Array
from clinfer.tasks.ecg.digitise.columns import Columns, row_levels
from clinfer.tasks.ecg.digitise.layouts import Layout
from clinfer.tasks.ecg.digitise.segment import CELL, PX_PER_MM, probability

GAINS = np.array([2.5, 5, 10, 20])  # mm/mV
GAIN_TOLERANCE = 0.2  # in the logarithm
SURE = 0.85
FEWEST_CELLS = 6
OFF_ROW_PX = 12 * PX_PER_MM


@dataclass(frozen=True)
class Pulse:
    x: float
    row: int
    height_mm: float
    step_mm: float  # of its lower level, if it has two: that one is the chest leads'


def find_pulses(pulse: Array, rows: Array) -> list[Pulse]:
    """The pulses that stand on a row's baseline."""
    levels = row_levels(rows)
    boxes = cv2.connectedComponentsWithStats((pulse > 0).astype(np.uint8))[2][1:]
    pulses = []
    for left, top, width, height, cells in boxes:
        under = probability(pulse[max(top - 1, 0) : top + height + 1, left : left + width])
        off_row = abs(levels - (top + height) * CELL)
        if cells < FEWEST_CELLS or under.max() < SURE or off_row.min() > OFF_ROW_PX or top == 0:
            continue
        heights = (under / under.max(axis=0)).sum(axis=0) * CELL / PX_PER_MM
        full = under.max(axis=0) > SURE
        tall = float(np.median(heights[full & (heights > 0.8 * heights[full].max())]))
        halved = full & (abs(heights / tall - 0.5) < 0.13)
        step = tall / 2 if halved.sum() >= max(2, width / 4) else tall
        pulses.append(Pulse((left + width / 2) * CELL, int(off_row.argmin()), tall, step))
    return pulses


def pulse_heights(pulses: list[Pulse], layout: Layout, columns: Columns) -> tuple[float, float]:
    """Millimetres to a millivolt, for the limb and for the chest leads. Needs a pulse."""

    def nearest(place: int) -> Pulse:
        column, row = divmod(place, layout.rows)
        start = columns.starts[column] + columns.width / 4
        # A pulse holds for what follows it in its row, or else for the whole row or page.
        return min(pulses, key=lambda p: (abs(p.row - row), p.x > start, abs(p.x - start)))

    limb = np.median([nearest(place).height_mm for place in range(6)])
    chest = np.median([nearest(place).step_mm for place in range(6, 12)])
    return float(limb), float(chest)


def standard_gain(height_mm: float) -> float | None:
    misses = abs(np.log(GAINS / height_mm))
    return float(GAINS[misses.argmin()]) if misses.min() < GAIN_TOLERANCE else None

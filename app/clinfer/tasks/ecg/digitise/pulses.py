"""Measures the calibration pulses, whose height is one millivolt."""

from dataclasses import dataclass
from itertools import compress

import cv2
import numpy as np

from clinfer.arrays import Array
from clinfer.tasks.ecg.digitise.columns import Columns, row_levels
from clinfer.tasks.ecg.digitise.layouts import Layout
from clinfer.tasks.ecg.digitise.segment import BLOCK, CELL, PX_PER_MM, Maps, probability

GAINS = np.array([2.5, 5, 10, 20])  # mm/mV
GAIN_TOLERANCE = 0.12  # in the logarithm; a pulse further off shows that the grid was misread
SURE = 0.85
FEWEST_CELLS = 6
IN_LINE_PX = 4 * PX_PER_MM
OFF_ROW_PX = 13 * PX_PER_MM


@dataclass(frozen=True)
class Pulse:
    x: float
    row: int
    height_mm: float
    hangs: bool  # below the baseline, as in a mirror
    stepped: bool  # it has a second level, for chest leads at half the gain


def find_pulses(maps: Maps, rows: Array) -> list[Pulse]:
    """The pulses that stand on a row's baseline."""
    pulse, levels = maps.pulse, row_levels(rows)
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
        x, y = (left + width / 2) * CELL, (top + height / 2) * CELL
        steps_down = heights[full][-1] < 0.8 * tall  # a cropped pulse may fool the network
        stepped = steps_down and maps.stepped[int(y) // BLOCK, int(x) // BLOCK] > 0
        row = int(off_row.argmin())
        hangs = abs(levels[row] - top * CELL) < off_row[row] / 3
        pulses.append(Pulse(x, row, tall, hangs, stepped))
    # Pulses stand in columns. Where some do, a lone one is a corner of the frame, or a letter.
    xs = np.array([pulse.x for pulse in pulses])
    in_line = (abs(xs - xs[:, None]) < IN_LINE_PX).sum(axis=1) > 1
    return list(compress(pulses, in_line)) if in_line.any() else pulses


def pulse_heights(pulses: list[Pulse], layout: Layout, columns: Columns) -> tuple[float, float]:
    """Millimetres to a millivolt, for the limb and for the chest leads. Needs a pulse."""

    def nearest(place: int) -> Pulse:
        column, row = divmod(place, layout.rows)
        start = columns.starts[column] + columns.width / 4
        # A pulse holds for what follows it in its row, or else for the whole row or page.
        return min(pulses, key=lambda p: (abs(p.row - row), p.x > start, abs(p.x - start)))

    limb = np.median([nearest(place).height_mm for place in range(6)])
    chest = np.median([nearest(place).height_mm for place in range(6, 12)])
    stepped = np.mean([pulse.stepped for pulse in pulses]) > 0.6
    return float(limb), float(limb / 2 if stepped else chest)


def standard_gain(height_mm: float) -> float | None:
    misses = abs(np.log(GAINS / height_mm))
    return float(GAINS[misses.argmin()]) if misses.min() < GAIN_TOLERANCE else None

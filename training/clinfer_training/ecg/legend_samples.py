"""Scraps of ECG paper with print on them, and the maps that the legend reader should answer."""

from collections import defaultdict
from collections.abc import Mapping

import cv2
import numpy as np

from clinfer.arrays import Array
from clinfer.tasks.ecg.digitise import legend
from clinfer.tasks.ecg.digitise.segment import PX_PER_MM, ink_planes
from clinfer.tasks.ecg.leads import LEAD_NAMES, Leads
from clinfer_training.ecg.render import Page, photograph, random_style, scan, synthetic_ecg
from clinfer_training.ecg.render.page import DrawnTrace
from clinfer_training.ecg.render.sheet import Sheet
from clinfer_training.ecg.render.style import pick, random_words

SIZE = 512, 256  # pixels across and down
GAIN_UNITS = {"mm/mV": 14.0, "mm/mv": 3, "MM/MV": 1, "mm / mV": 1}
SPEED_UNITS = {"mm/s": 12.0, "mm/sec": 5, "mm/S": 1, "mm/Sec": 1, "MM/S": 1, "mm / s": 1}
LIKE_UNITS = dict.fromkeys(["mV", "mm", "ms", "mmHg", "Hz", "/min", "bpm"], 1.0)
OTHER_GAINS = {"5": 9, "5.0": 3, "5,0": 1, "5.00": 1, "20": 4, "20.0": 1, "2.5": 2, "40": 0.3}
SPLIT_GAINS = {"10/5": 2, "10.0/5.0": 0.5, "20/10": 0.5, "5/10": 0.5, "5/2.5": 0.5}
# The map that marks a phrase, if any, and how often each number and unit is drawn for it.
PHRASES: list[tuple[int | None, Mapping[str, float], Mapping[str, float]]] = [
    (legend.USUAL_GAIN, {"10": 12, "10.0": 4, "10,0": 1, "10.00": 1, "10/10": 0.5}, GAIN_UNITS),
    (legend.OTHER_GAIN, OTHER_GAINS | SPLIT_GAINS, GAIN_UNITS),
    (legend.SLOW, {"25": 12, "25.0": 4, "25,0": 1, "25.00": 1}, SPEED_UNITS),
    (legend.FAST, {"50": 12, "50.0": 4, "50,0": 1, "50.00": 1}, SPEED_UNITS),
    (
        legend.OTHER_SPEED,
        {"12.5": 10, "12,5": 2, "10": 2, "5": 1, "6.25": 1, "100": 1},
        SPEED_UNITS,
    ),
    (None, dict.fromkeys(["5", "10", "25", "50", "12.5", "0.05-150", "120/80"], 1), LIKE_UNITS),
]
BEFORE = ("", "", "", "", "Speed: ", "Limb: ", "Chest: ", "Gain:", "150Hz ", "0.67~25Hz AC50 ")
MARK_REACH_PX = 10, 6


def scrap_sample(seed: int) -> tuple[Array, Array]:
    """Ink planes, and maps of 0 and 1."""
    rng = np.random.default_rng(seed)
    page = _scrap(rng)
    kind = rng.random()
    if kind < 0.55:
        page = photograph(page, rng, tilt=0.1) if kind < 0.3 else scan(page, rng, skew_degrees=1)
    zoom = SIZE / np.array(page.rgb.shape[1::-1])
    rgb = cv2.resize(page.rgb, SIZE)
    maps = np.zeros((legend.MAPS, SIZE[1] // legend.STRIDE, SIZE[0] // legend.STRIDE), np.uint8)
    y, x = (np.indices(maps.shape[1:])[..., None] + 0.5) * legend.STRIDE
    for channel, points in page.marks.items():
        across, down = (points * zoom).T
        near = (abs(x - across) < MARK_REACH_PX[0]) & (abs(y - down) < MARK_REACH_PX[1])
        maps[channel] = near.any(axis=2)
    if rng.random() < 0.15:
        axis = int(rng.integers(2))
        text = np.flip(maps[legend.UPRIGHT], axis).copy()
        rgb, maps[:] = cv2.flip(rgb, axis), 0
        maps[legend.MIRRORED] = text
    return ink_planes(rgb), maps


def _scrap(rng: np.random.Generator) -> Page:
    """Its sides differ from `SIZE`'s at random, which makes the fonts narrower or wider."""
    style = random_style(rng)
    width, height = np.array(SIZE) / PX_PER_MM * (rng.uniform(0.8, 1.35), 1)
    sheet = Sheet(width, height, style)
    signal = synthetic_ecg(rng, rng.uniform(50, 160))
    points = np.column_stack([np.arange(1000) / 4, rng.uniform(-20, 20) * rng.choice(signal)])
    points[:, 1] += rng.uniform(0, height)
    sheet.line(points, style.pen_mm)
    marks: dict[int, list[tuple[float, float]]] = defaultdict(list)
    y = rng.uniform(0, 3)
    while (y := y + (size := rng.uniform(2.2, 5.5)) + rng.exponential(2)) < height - 1:
        x = rng.uniform(1, 15)
        while x < width:
            start, end, channel = _phrase(rng)
            middle, last = (x + sheet.length(text, size) for text in (start, start + end))
            if last < width:
                sheet.write(x, y, start + end, size)
                marks[legend.UPRIGHT] += [(at, y - size / 3) for at in np.arange(x + 1, last, 2)]
                if channel is not None:
                    marks[channel].append((middle, y - size / 3))
            x = last + size / 3 + rng.exponential(8)
    rgb = sheet.finish(height * rng.integers(2) * rng.uniform(0.5, 2), rng)
    trace = DrawnTrace("", sheet.pixels(points[points[:, 0] < width - 1]), points[:, 1], False)
    found = {channel: sheet.pixels(np.array(own)) for channel, own in marks.items() if own}
    return Page(rgb, Leads(signal), [trace], [], style, found)


def _phrase(rng: np.random.Generator) -> tuple[str, str, int | None]:
    """The text up to a unit and from it on, and the map that marks it, if any."""
    if rng.random() < 0.35:
        return "", str(rng.choice(LEAD_NAMES)) if rng.random() < 0.5 else random_words(rng, 3), None
    channel, numbers, units = PHRASES[rng.integers(len(PHRASES))]
    return (
        f"{rng.choice(BEFORE)}{pick(rng, numbers)}{' ' * rng.integers(2)}",
        pick(rng, units),
        channel,
    )

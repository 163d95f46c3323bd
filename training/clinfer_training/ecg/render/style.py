"""How a page looks. The defaults are a clean export; `random_style` covers other recorders."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from clinfer.tasks.ecg.digitise.layouts import LAYOUTS

Choice = TypeVar("Choice")
Colour = tuple[float, float, float]

# Matplotlib's own fonts, so that pages come out the same on every machine.
FONTS = (
    "DejaVuSans",
    "DejaVuSans-Bold",
    "DejaVuSansMono",
    "DejaVuSansMono-Bold",
    "DejaVuSerif",
    "DejaVuSerif-Bold",
    "STIXGeneral",
    "STIXGeneralBol",
    "cmss10",
    "cmtt10",
)
GRID_COLOURS: Mapping[Colour, float] = {
    (240, 70, 70): 4,
    (245, 110, 150): 3,
    (235, 125, 60): 2,
    (165, 70, 70): 2,
    (70, 170, 110): 1,
    (90, 140, 220): 1,
    (120, 120, 120): 2,
    (20, 20, 20): 2,
}
INK_COLOURS: Mapping[Colour, float] = {
    (0, 0, 0): 10,
    (45, 40, 45): 5,
    (95, 85, 90): 2,
    (15, 25, 150): 1.5,
    (31, 119, 180): 0.4,
    (10, 90, 40): 0.3,
    (170, 0, 90): 0.3,
}
ROW_PITCH_MM = {3: (28, 48), 4: (26, 42), 5: (24, 34), 6: (19, 30), 7: (18, 26)}


@dataclass(frozen=True)
class Style:
    layout: str = "3x4+1"
    px_per_mm: float = 7.87
    speed: float = 25  # mm/s
    seconds: float = 10  # across the page
    gain: float = 10  # mm/mV
    half_gain_chest: bool = False
    cabrera: bool = False
    simultaneous: bool = False  # every column shows the first seconds, not the next ones
    strips: tuple[str, ...] = ()  # by default II; II and V5; or V1, II and V5
    row_pitch_mm: float | None = None  # by default the rows fill an A4 page
    column_gap_mm: float = 0
    joined: bool = False  # a line links each lead to the next in its row
    grid: str = "lines"  # or "dots", "lines and dots", "major", "none"
    grid_colour: Colour = (240, 90, 90)
    major_line: tuple[float, float] = (0.2, 0.7)  # width in mm, and opacity
    minor_line: tuple[float, float] = (0.12, 0.35)
    paper: Colour = (255, 255, 255)
    ink: Colour = (0, 0, 0)
    pen_mm: float = 0.25
    smooth: bool = True  # antialiased ink and grid
    rounded: bool = True  # a spline through the samples, not straight lines
    tremor_mv: float = 0  # muscle noise and mains hum, which the ground truth leaves out
    pulse: str = "left"  # or "right", "each" (lead), "one" (for the page), "none"
    pulse_seconds: float = 0.2
    separator: str = "tick"  # or "bar", "split", "line", "dotted", "none"
    font: str = "DejaVuSans"
    font_mm: float = 3.2
    name_offset_mm: tuple[float, float] = (1.5, -7)  # from the start of a lead's baseline
    header: tuple[str, ...] = ("12-lead ECG",)
    clutter: int = 0  # stray words, rules and pen marks
    seed: int = 0  # of the remaining details


def pick(rng: np.random.Generator, weights: Mapping[Choice, float]) -> Choice:
    shares = np.array(list(weights.values()))
    return list(weights)[rng.choice(len(shares), p=shares / shares.sum())]


def random_style(rng: np.random.Generator, layout: str | None = None) -> Style:
    """A legible page at 25 mm/s and 10 mm/mV in standard order, at 100 to 230 dpi."""
    layout = layout or pick(
        rng, {"3x4+1": 8, "3x4": 2, "3x4+3": 3, "6x2": 3, "6x2+1": 2, "12x1": 2}
    )
    rows = LAYOUTS[layout].rows + LAYOUTS[layout].strips
    colour = pick(rng, GRID_COLOURS)
    opacity = rng.uniform(0.3, 0.8 if max(colour) < 100 else 1)
    tint = rng.uniform(0, 0.14) * (rng.random() < 0.5)
    return Style(
        layout=layout,
        px_per_mm=rng.uniform(3.94, 9),
        row_pitch_mm=rng.uniform(*ROW_PITCH_MM.get(rows, (14, 22))),
        column_gap_mm=pick(rng, {0: 8, 1: 1, 3: 1}),
        joined=rng.random() < 0.35,
        grid=pick(rng, {"lines": 10, "lines and dots": 4, "dots": 3, "major": 1, "none": 1}),
        grid_colour=colour,
        major_line=(rng.uniform(0.13, 0.32), opacity),
        minor_line=(rng.uniform(0.07, 0.15), opacity * rng.uniform(0.35, 0.9)),
        paper=tuple(255 - tint * (255 - np.array(colour))),
        ink=pick(rng, INK_COLOURS),
        pen_mm=float(np.exp(rng.uniform(np.log(0.15), np.log(0.55)))),
        smooth=rng.random() < 0.75,
        pulse=pick(rng, {"left": 7, "right": 2, "one": 1, "none": 1}),
        pulse_seconds=pick(rng, {0.2: 6, 0.16: 1, 0.1: 2, 0.08: 1}),
        separator=pick(rng, {"tick": 2, "bar": 2, "split": 2, "line": 2, "dotted": 1, "none": 3}),
        font=str(rng.choice(FONTS)),
        font_mm=rng.uniform(2.6, 5.2),
        name_offset_mm=(
            rng.uniform(-0.5, 3) + pick(rng, {0: 17, -3: 1, 4: 1, 25: 1}),
            pick(rng, {-9: 2, -2.5: 2, 6: 2}) + rng.uniform(-3, 3),
        ),
        header=tuple(random_words(rng, 8) for _ in range(rng.integers(5))),
        seed=int(rng.integers(2**31)),
    )


def random_words(rng: np.random.Generator, most: int) -> str:
    letters = list("aaeeiioulmnrstvwhgpy" * 2 + "AVIMNWQRSTLF0123456789/:.-")
    sizes = rng.integers(1, 10, rng.integers(1, most + 1))
    return " ".join("".join(rng.choice(letters, size)) for size in sizes)

"""Lays twelve leads out on a page, and keeps the truth about what was drawn where."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.interpolate import CubicSpline, make_interp_spline

from clinfer.arrays import Array
from clinfer.tasks.ecg.digitise.layouts import FIRST_CHEST_LEAD, LAYOUTS, printed_order
from clinfer.tasks.ecg.leads import LEAD_NAMES, RATE_HZ, SAMPLES, SECONDS, Leads
from clinfer_training.ecg.render.sheet import Sheet
from clinfer_training.ecg.render.style import Style, random_words

DRAWN_HZ = 500
MARGIN_MM = 6
HEADER_MM = 24
ROWS_MM = 160
USUAL_STRIPS = ((), ("II",), ("II", "V5"), ("V1", "II", "V5"))


@dataclass(frozen=True)
class DrawnTrace:
    lead: str
    points: Array  # (n, 2): x and y in pixels
    heights_mm: Array  # of each point above the trace's median
    follows_another: bool  # it is not the first in its row


@dataclass(frozen=True)
class Page:
    rgb: Array
    leads: Leads  # the parts that the page shows
    traces: list[DrawnTrace]
    pulses: list[Array]  # each calibration pulse's outline, in pixels
    style: Style
    marks: Mapping[int, Array] = field(default_factory=dict)  # any other points, in pixels

    def moved(self, rgb: Array, move: Callable[[Array], Array]) -> "Page":
        """The same page in another picture; `move` takes (n, 2) points there."""
        traces = [replace(trace, points=move(trace.points)) for trace in self.traces]
        marks = {kind: move(points) for kind, points in self.marks.items()}
        pulses = list(map(move, self.pulses))
        return replace(self, rgb=rgb, traces=traces, pulses=pulses, marks=marks)


@dataclass(frozen=True)
class _Place:
    lead: int
    sign: int
    row: int
    column: int
    x_mm: float  # from the start of the row
    start_s: float
    seconds: float


def render_page(millivolts: Array, style: Style = Style()) -> Page:  # noqa: B008  (it is frozen)
    """Draw (12, SAMPLES) millivolts."""
    rng = np.random.default_rng(style.seed)
    layout = LAYOUTS[style.layout]
    rows = layout.rows + layout.strips
    pitch = style.row_pitch_mm or max(ROWS_MM / rows, 17)
    baselines = HEADER_MM + 18 + pitch * np.arange(rows)
    pulse_room = style.pulse_seconds * style.speed + rng.uniform(1.5, 6)
    left = MARGIN_MM + rng.uniform(0, 6) + pulse_room * (style.pulse in ("left", "each", "one"))
    right = left + style.seconds * style.speed + style.column_gap_mm * (layout.columns - 1)
    width = right + MARGIN_MM + pulse_room * (style.pulse == "right")
    sheet = Sheet(width, baselines[-1] + 24, style)

    seconds = np.arange(SAMPLES) / RATE_HZ
    signal = make_interp_spline(seconds, millivolts, k=3 if style.rounded else 1, axis=1)
    drawn = signal(np.minimum(np.arange(SECONDS * DRAWN_HZ + 1) / DRAWN_HZ, seconds[-1]))
    shown = np.full((12, SAMPLES), np.nan, np.float32)
    traces = []
    for place in _places(style):
        x, y = left + place.x_mm, baselines[place.row]
        traces.append(_draw_lead(sheet, drawn[place.lead], place, x, y, rng))
        if place.column and style.joined:  # the pen stays down between leads
            ends = np.array([traces[-1 - layout.rows].points[-1], traces[-1].points[0]])
            sheet.line((ends + 0.5) / style.px_per_mm, style.pen_mm)
        window = _window(place, RATE_HZ)
        shown[place.lead, window] = millivolts[place.lead, window]
        if place.column and place.row == 0:
            _draw_separator(sheet, x - style.column_gap_mm / 2, baselines[: layout.rows], rng)

    pulse_x = right + rng.uniform(0, 1.5) if style.pulse == "right" else left - pulse_room
    spots = [(pulse_x, y) for y in baselines] if style.pulse != "none" else []
    if style.pulse == "each":
        later = [place for place in _places(style) if place.column]
        spots += [(left + p.x_mm - style.column_gap_mm + 1, baselines[p.row]) for p in later]
    pulses = _draw_pulses(sheet, spots[-1:] if style.pulse == "one" else spots, rng)
    _draw_text(sheet, width, baselines[-1] + 21, rng)
    rgb = sheet.finish(HEADER_MM * (rng.random() < 0.6), rng)
    return Page(rgb, Leads(shown), traces, pulses, style)


def _places(style: Style) -> Iterator[_Place]:
    layout = LAYOUTS[style.layout]
    seconds = style.seconds / layout.columns
    for index, (lead, sign) in enumerate(zip(*printed_order(style.cabrera), strict=True)):
        column, row = divmod(index, layout.rows)
        x = column * (seconds * style.speed + style.column_gap_mm)
        yield _Place(
            lead, sign, row, column, x, 0 if style.simultaneous else column * seconds, seconds
        )
    for index, name in enumerate(style.strips or USUAL_STRIPS[layout.strips]):
        yield _Place(LEAD_NAMES.index(name), 1, layout.rows + index, 0, 0, 0, style.seconds)


def _window(place: _Place, rate: int) -> slice:
    return slice(round(place.start_s * rate), round((place.start_s + place.seconds) * rate))


def _draw_lead(
    sheet: Sheet, lead: Array, place: _Place, x: float, y: float, rng: np.random.Generator
) -> DrawnTrace:
    style, name = sheet.style, LEAD_NAMES[place.lead]
    halved = style.half_gain_chest and place.lead >= FIRST_CHEST_LEAD
    gain = style.gain / 2 if halved else style.gain
    window = _window(place, DRAWN_HZ)
    values = place.sign * lead[window.start : window.stop + 1]
    heights = gain * (values - np.median(values))
    seconds = np.arange(len(values)) / DRAWN_HZ
    # Recorders centre each lead only roughly, so one lead ends above or below the next.
    points = np.column_stack([x + style.speed * seconds, y - heights + rng.normal(0, 0.5)])
    muscle = np.convolve(rng.normal(0, 0.5, len(values)), np.ones(3), "same") * rng.random()
    hum = np.sin(2 * np.pi * 50 * seconds) * rng.random() * (style.seed % 3 == 0)
    sheet.line(points + np.outer(gain * style.tremor_mv * (muscle + hum), (0, 1)), style.pen_mm)
    across, down = style.name_offset_mm
    sheet.write(x + across, y + down, name if place.sign > 0 else f"-{name}", style.font_mm)
    return DrawnTrace(name, sheet.pixels(points), heights, place.column > 0)


def _draw_separator(sheet: Sheet, x: float, baselines: Array, rng: np.random.Generator) -> None:
    style = sheet.style
    reach, top, bottom = rng.uniform(2, 7), baselines[0] - 8, baselines[-1] + 8
    spans = {
        "tick": [(y - reach - 4, y - reach) for y in baselines],
        "bar": [(y - reach, y + reach) for y in baselines],
        "split": [(y + side, y + side * reach) for y in baselines for side in (-1.2, 1.2)],
        "line": [(top, bottom)],
        "dotted": [(y, y + reach / 12) for y in np.arange(top, bottom, 1.2)],
        "none": [],
    }[style.separator]
    width = rng.uniform(0.2, 0.9) if style.separator == "bar" else style.pen_mm
    for start, end in spans:
        sheet.line([(x, start), (x, end)], width)


def _draw_pulses(
    sheet: Sheet, spots: list[tuple[float, float]], rng: np.random.Generator
) -> list[Array]:
    """A step down in a pulse's top tells that the chest leads have half the gain."""
    style = sheet.style
    foot, width = rng.uniform(0.2, 1.5), style.pulse_seconds * style.speed
    first, second = style.gain, style.gain / 2 if style.half_gain_chest else style.gain
    across = np.array([0, 0, 0, 0.5, 0.5, 1, 1, 1]) * width + foot * np.array([0, *[1] * 6, 2])
    up = np.array([0, 0, first, first, second, second, 0, 0])
    outlines = [np.column_stack([x + across, y - up]) for x, y in spots]
    for outline in outlines:
        sheet.line(outline, style.pen_mm)
    return [sheet.pixels(outline[1:-1]) for outline in outlines]


def _draw_text(sheet: Sheet, width: float, footer_y: float, rng: np.random.Generator) -> None:
    style = sheet.style
    for index, line in enumerate(style.header):
        sheet.write(MARGIN_MM, 6 + 4.5 * index, line, style.font_mm)
    sheet.write(MARGIN_MM, footer_y, f"{style.speed:g} mm/s   {style.gain:g} mm/mV", style.font_mm)
    for _ in range(style.clutter):
        x, y = rng.uniform(0, width), rng.uniform(0, footer_y)
        kind = rng.random()
        if kind < 0.55:
            sheet.write(x, y, random_words(rng, 5), rng.uniform(2.2, 6))
        elif kind < 0.7:  # a rule under the header or above the footer
            y = rng.choice([rng.uniform(1, HEADER_MM + 4), footer_y + rng.uniform(-6, 2)])
            sheet.line([(rng.uniform(0, 9), y), (width - 4, y)], rng.uniform(0.15, 0.7))
        elif kind < 0.8:  # a frame
            x, y, far = rng.uniform(0, 5), rng.uniform(0, HEADER_MM), footer_y - rng.uniform(-2, 5)
            corners = [(x, y), (width - x, y), (width - x, far), (x, far), (x, y)]
            sheet.line(corners, rng.uniform(0.15, 0.5))
        else:  # handwriting
            knots = rng.normal(0, rng.uniform(1, 4), (12, 2))
            knots[:, 0] += np.arange(12) * rng.uniform(0, 2.5)
            stroke = CubicSpline(np.arange(12), knots + np.array([x, y]))(np.linspace(0, 11, 150))
            sheet.line(stroke, rng.uniform(0.2, 0.6))

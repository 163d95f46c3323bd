"""Finds where the rows begin and end, and where one lead gives way to the next."""

from dataclasses import dataclass

import numpy as np

from clinfer.arrays import Array
from clinfer.tasks.ecg.digitise.segment import CELL, PX_PER_MM, Maps, cell_middle, probability

SCRAP_PX = 15 * PX_PER_MM  # a shorter piece, lying apart at a row's end, is no part of it
APART_PX = 2 * PX_PER_MM
PEN_PX = 0.12  # ink reaches about this far past a trace's true end
LONGEST_FOOT_PX = 6 * PX_PER_MM
SEARCH_PX = 9 * PX_PER_MM  # how far from an even split a change of lead is sought
EVEN_PX = 1.2 * PX_PER_MM
NARROWEST_GAP_PX = 3
NO_CHANGE, CLEAR_CHANGE, SURE_CHANGE = 0.12, 0.3, 0.65
USUAL_ROW_PX = 250 * PX_PER_MM


@dataclass(frozen=True)
class Columns:
    """Columns of equal width. The first may start, and the last end, outside a cropped picture."""

    starts: Array
    width: float

    def pixels(self, column: int, limit: int, margin: float = 0) -> slice:
        start, end = self.starts[column] + margin, self.starts[column] + self.width - margin
        return slice(max(int(np.ceil(start)), 0), min(int(np.ceil(end)), limit))


def without_scraps(rows: Array) -> Array:
    """Blank the stray pieces beyond each row's ends, and drop rows that are no traces."""
    rows = rows.copy()
    for row in rows:
        inked = np.flatnonzero(~np.isnan(row))
        pieces = np.split(inked, np.flatnonzero(np.diff(inked) > APART_PX) + 1)
        long = [piece for piece in pieces if len(piece) >= SCRAP_PX]
        first, last = (long[0][0], long[-1][-1]) if long else (0, -1)
        row[:first] = row[last + 1 :] = np.nan
    lengths = (~np.isnan(rows)).sum(axis=1)
    whole = np.flatnonzero(lengths > 0.4 * lengths.max(initial=0))
    inner = slice(whole[0], whole[-1] + 1) if len(whole) else slice(0)
    return rows[inner].compress(lengths[inner] > 0, axis=0)


def row_levels(rows: Array) -> Array:
    """The y of each row's baseline."""
    return np.array([np.median(row[~np.isnan(row)]) for row in rows])


def extent(rows: Array, path: Array) -> tuple[float, float]:
    """Where most rows start and end, to a fraction of a pixel."""
    ends = []
    for row in rows:
        outermost = np.flatnonzero(~np.isnan(row))[[0, -1]]
        beyond = [_around(path, row[x], x, 3).sum() - 3.5 - PEN_PX for x in outermost]
        ends.append(outermost + np.array([-1, 1]) * beyond)
    start, end = np.median(ends, axis=0).tolist()
    return start, end


def _around(log_odds: Array, y: float, column: int, reach: int) -> Array:
    """A map's highest chance near `y`, in each of its columns within `reach`."""
    cell = max(int(y) // CELL, 0)
    near = log_odds[max(cell - 2, 0) : cell + 3, max(column - reach, 0) : column + reach + 1]
    return probability(near.max(axis=0, initial=-20))


def _ten_seconds(
    rows: Array, pulse: Array, start: float, end: float, gaps: float
) -> tuple[float, float]:
    """The ends of the recording itself, in rows that are about ten seconds long without `gaps`."""
    excess = end - start - gaps - USUAL_ROW_PX
    if -2.2 < excess < -0.7:  # some recorders stop a sample short
        return start, end - excess
    if EVEN_PX / 2 < excess < LONGEST_FOOT_PX:  # a pulse's foot may run on into the trace
        levels = row_levels(rows)
        chances = [
            [_around(pulse, y, int(x) // CELL, 4).max(initial=0) for x in (start, end)]
            for y in levels
        ]
        at_start, at_end = np.median(chances, axis=0) > 0.5
        if at_start != at_end:
            return (start + excess, end) if at_start else (start, end - excess)
    return start, end


def _change_profile(rows: Array, change: Array) -> Array:
    """For each column of cells, the chance that these rows change lead there."""
    cells = row_levels(rows).astype(int) // CELL
    bands = [change[max(cell - 6, 0) : cell + 7].max(axis=0) for cell in cells]
    profile: Array = probability(np.array(bands)).mean(axis=0)
    return profile


def find_columns(count: int, rows: Array, strips: Array, maps: Maps) -> Columns | None:
    """Split the rows into `count` columns; None if the page plainly has fewer."""
    start, end = extent(rows, maps.path)
    gap = _gap_by_strips(count, start, end, strips, maps.path) or _blank_gap(
        count, start, end, rows
    )
    start, end = _ten_seconds(rows, maps.pulse, start, end, gap * (count - 1))
    if gap:
        pitch = (end - start + gap) / count
        return Columns(start + pitch * np.arange(count), pitch - gap)
    width = (end - start) / count
    even, profile = start + width * np.arange(count), _change_profile(rows, maps.change)
    seen, chances = np.reshape([_change_near(x, profile) for x in even[1:]], (-1, 2)).T
    if count == 4 and chances[1] > SURE_CHANGE and chances[[0, 2]].max() < NO_CHANGE:
        return None
    # A separator is seen to a pixel; a change that only a lead's name shows, to millimetres.
    leeway = EVEN_PX if count > 1 and np.median(chances) > SURE_CHANGE else 2 * EVEN_PX
    clear = chances > CLEAR_CHANGE
    if clear.sum() < count / 2 or np.median(abs(seen - even[1:])[clear]) < leeway:
        return Columns(even, width)
    # The leads change elsewhere than at even steps, so an end is cropped or hidden.
    index = np.arange(1, count)[clear]
    if count == 2:
        width = max(seen[0] - start, end - seen[0])
    else:
        width = float(np.polyfit(index, seen[clear], 1)[0])
    return Columns(np.mean(seen[clear] - width * index) + width * np.arange(count), width)


def _gap_by_strips(count: int, start: float, end: float, strips: Array, path: Array) -> float:
    """Some recorders part the columns, and may draw across the gaps. The rows are then longer than
    a ten-second strip that starts with them."""
    if count == 1 or not len(strips):
        return 0
    strip_start, strip_end = extent(strips, path)
    is_whole = -EVEN_PX < strip_end - strip_start - USUAL_ROW_PX < LONGEST_FOOT_PX
    gap = (end - strip_end) / (count - 1)
    is_plausible = NARROWEST_GAP_PX <= gap < LONGEST_FOOT_PX
    return gap if is_whole and is_plausible and abs(strip_start - start) < EVEN_PX else 0


def _blank_gap(count: int, start: float, end: float, rows: Array) -> float:
    """The width of the blank between columns, or 0."""
    blank = np.isnan(rows).mean(axis=0) > 0.6
    near = np.linspace(start, end, count + 1)[1:-1]
    widths = [blank[max(int(x - SEARCH_PX), 0) : int(x + SEARCH_PX)].sum() for x in near]
    if min(widths, default=0) < NARROWEST_GAP_PX:
        return 0
    # Separators and the pen's width eat into a blank, so ten whole seconds say more.
    blank_px, implied = float(np.median(widths)), (end - start - USUAL_ROW_PX) / (count - 1)
    return implied if 0 < implied - blank_px < NARROWEST_GAP_PX else blank_px


def _change_near(x: float, profile: Array) -> tuple[float, float]:
    """Where the likeliest change of lead near `x` lies, and its chance."""
    middles = cell_middle(np.arange(len(profile)))
    near = profile * (abs(middles - x) < SEARCH_PX)
    summit = near * (abs(middles - middles[near.argmax()]) <= 2 * CELL)
    return float(np.average(middles, weights=summit**2 + 1e-12)), float(near.max())

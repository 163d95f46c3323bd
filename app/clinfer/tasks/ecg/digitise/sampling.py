"""Turns rows of pixels into twelve leads in millivolts, and checks the rhythm strips."""

from dataclasses import dataclass

import cv2
import numpy as np

from clinfer.arrays import Array
from clinfer.tasks.ecg.digitise import refusals
from clinfer.tasks.ecg.digitise.arrangement import EDGE_PX, Arrangement, waves_of
from clinfer.tasks.ecg.digitise.layouts import FIRST_CHEST_LEAD, printed_order
from clinfer.tasks.ecg.digitise.segment import PX_PER_MM
from clinfer.tasks.ecg.leads import LEAD_NAMES, RATE_HZ, SAMPLES, Leads

BRIDGED_PX = 8  # shorter gaps in a trace are filled in
LEAST_SHOWN = 0.5  # of a lead's window
FLAT_MV = 0.05
MOST_LEADS_LOST = 2
LENGTH_TOLERANCE = 0.018  # columns this close to 2.5, 5 or 10 s are taken as exactly that
SAME_TRACE, SAME_BEAT = 0.8, 0.7  # correlations
STRIP_LAG_PX = 6
BEAT_PX = 40  # on each side of a complex
STRIP_ODDS = np.array([0, 0.06, 0, 0, 0, 0, 0.02, 0, 0, 0, 0.02, 0])  # II, V1 and V5 are usual

_Window = tuple[int, slice, Array]  # a lead of the block: its index, its pixels and its wave


@dataclass(frozen=True)
class Scale:
    speed: float  # mm/s
    limb_gain: float  # mm/mV
    chest_gain: float

    def px_per_mv(self, lead: int) -> float:
        return PX_PER_MM * (self.chest_gain if lead >= FIRST_CHEST_LEAD else self.limb_gain)


@dataclass(frozen=True)
class Trace:
    lead: str
    points: Array  # float32 (n, 2): x and y in pixels


def sample_leads(
    rows: Array, arrangement: Arrangement, scale: Scale
) -> tuple[Leads, list[Trace], list[str]]:
    """The leads, their traces in the rows' own pixels, and warnings."""
    layout, columns = arrangement.layout, arrangement.columns
    px_per_sample = PX_PER_MM * scale.speed / RATE_HZ
    window = min(round(columns.width / px_per_sample), SAMPLES // layout.columns)
    for usual in (SAMPLES / layout.columns, SAMPLES / layout.columns / 2):
        if abs(columns.width / px_per_sample / usual - 1) < LENGTH_TOLERANCE:
            px_per_sample, window = columns.width / usual, round(usual)

    millivolts = np.full((12, SAMPLES), np.nan, np.float32)
    traces, lost = [], []
    for place, (lead, sign) in enumerate(zip(*printed_order(arrangement.cabrera), strict=True)):
        column, row = divmod(place, layout.rows)
        points = _points(rows[row], columns.pixels(column, rows.shape[1], margin=0.4))
        values = _resampled(points, columns.starts[column] + np.arange(window) * px_per_sample)
        values *= sign / scale.px_per_mv(lead)
        if _is_lost(values, lead):
            lost.append(LEAD_NAMES[lead])
            continue
        millivolts[lead, column * window : (column + 1) * window] = values
        traces.append(Trace(LEAD_NAMES[lead], points))
    if len(lost) > MOST_LEADS_LOST:
        raise refusals.leads_missing()
    warnings = [f"Lead {name} is flat or illegible, and was left out." for name in lost]

    windows = _windows(rows, arrangement) if layout.strips else []
    for row in range(layout.rows, len(rows)):
        match = _strip_lead(rows[row], windows)
        if match is not None:
            lead, lag = match
            points = _points(rows[row], slice(0, rows.shape[1]))
            at = columns.starts[0] + lag + np.arange(SAMPLES) * px_per_sample
            strip = _resampled(points, at) / scale.px_per_mv(lead)
            if _continue_lead(millivolts[lead], strip):
                traces.append(Trace(LEAD_NAMES[lead], points))
                continue
        if not _shows_same_beats(rows[row], windows):
            raise refusals.strip_disagrees()
        warnings.append("A rhythm strip is not in step with the twelve leads, and was left out.")
    return Leads(millivolts), traces, list(dict.fromkeys(warnings))


def _points(row: Array, part: slice) -> Array:
    x = part.start + np.flatnonzero(~np.isnan(row[part]))
    return np.column_stack([x, row[x]]).astype(np.float32)


def _resampled(points: Array, at: Array) -> Array:
    """Height above the trace's median at each x, by cubic interpolation; NaN far from any point."""
    if len(points) < 2:
        return np.full(len(at), np.nan)
    x, y = points.T
    heights = np.interp(np.arange(x[0] - 1, x[-1] + 3), x, np.median(y) - y)
    inside = at.clip(x[0], x[-1]) - x[0]
    a, b, c, d = heights[inside.astype(int) + np.arange(4)[:, None]]
    t = inside % 1
    values = b + t / 2 * (c - a + t * (2 * a - 5 * b + 4 * c - d + t * (3 * (b - c) + d - a)))
    fenced = np.concatenate([[x[0] - BRIDGED_PX / 2], x, [x[-1] + BRIDGED_PX / 2]])
    gaps = np.concatenate([[np.inf], np.diff(fenced), [np.inf]])
    return np.where(gaps[np.searchsorted(fenced, at)] > BRIDGED_PX, np.nan, values)


def _is_lost(values: Array, lead: int) -> bool:
    shown = values[~np.isnan(values)]
    if len(shown) < LEAST_SHOWN * len(values):
        return True
    # A limb lead may truly be flat, and its neighbours vouch for it. No chest lead is.
    return lead >= FIRST_CHEST_LEAD and bool(np.ptp(shown[5:-5]) < FLAT_MV)


def _windows(rows: Array, arrangement: Arrangement) -> list[_Window]:
    found = []
    for place, (lead, sign) in enumerate(zip(*printed_order(arrangement.cabrera), strict=True)):
        column, row = divmod(place, arrangement.layout.rows)
        part = arrangement.columns.pixels(column, rows.shape[1] - STRIP_LAG_PX, EDGE_PX)
        part = slice(max(part.start, STRIP_LAG_PX), part.stop)
        if part.stop - part.start > 2 * BEAT_PX:
            found.append((int(lead), part, sign * waves_of(rows[None, row, part])[0]))
    return found


def _correlations(wave: Array, template: Array) -> Array:
    pair = (part[None].astype(np.float32) for part in (wave, template))
    return np.asarray(cv2.matchTemplate(*pair, cv2.TM_CCOEFF_NORMED)[0])


def _strip_lead(row: Array, windows: list[_Window]) -> tuple[int, float] | None:
    """The lead whose window the strip repeats, and by how many pixels the strip lags."""
    matches = []
    for lead, part, wave in windows:
        around = waves_of(row[None, part.start - STRIP_LAG_PX : part.stop + STRIP_LAG_PX])[0]
        correlations = _correlations(around, wave)
        best = int(correlations.argmax())
        if correlations[best] > SAME_TRACE:
            strip = around[best : best + len(wave)]
            unlike = np.std(strip - wave) / (np.std(strip) + np.std(wave) + 1e-9)
            matches.append((unlike - STRIP_ODDS[lead], lead, float(best - STRIP_LAG_PX)))
    return min(matches)[1:] if matches else None


def _continue_lead(lead: Array, strip: Array) -> bool:
    """Fill in the rest of a lead from its strip, if the two agree where both are shown."""
    both = ~np.isnan(lead + strip)
    if both.sum() < RATE_HZ / 2:
        return False
    pair = np.array([lead[both], strip[both]])
    smooth = cv2.blur(pair, (5, 1))
    if _correlations(*smooth)[0] < SAME_TRACE - 0.1:
        return False
    lead += np.median(pair[1] - pair[0])
    np.copyto(lead, strip, where=np.isnan(lead))
    return True


def _shows_same_beats(row: Array, windows: list[_Window]) -> bool:
    """Whether a strip that was recorded at another time still looks like one of the leads."""
    strip = waves_of(row[None])[0]
    for _, _, wave in windows:
        peak = int(abs(wave[BEAT_PX:-BEAT_PX]).argmax())
        if _correlations(strip, wave[peak : peak + 2 * BEAT_PX]).max() > SAME_BEAT:
            return True
    return False

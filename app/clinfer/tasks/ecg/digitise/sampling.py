"""Turns rows of pixels into twelve leads in millivolts."""

from dataclasses import dataclass

import numpy as np

from clinfer.arrays import Array
from clinfer.tasks.ecg.digitise import refusals
from clinfer.tasks.ecg.digitise.arrangement import Arrangement
from clinfer.tasks.ecg.digitise.layouts import FIRST_CHEST_LEAD, printed_order
from clinfer.tasks.ecg.digitise.segment import PX_PER_MM
from clinfer.tasks.ecg.digitise.strips import continue_a_lead
from clinfer.tasks.ecg.leads import LEAD_NAMES, RATE_HZ, SAMPLES, Leads

BRIDGED_PX = 8  # shorter gaps in a trace are filled in
LEAST_SHOWN = 0.5  # of a lead's window
FLAT_MV = 0.05
MOST_LEADS_LOST = 2
LENGTH_TOLERANCE = 0.018  # columns this close to 2.5, 5 or 10 s are taken as exactly that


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

    windows = millivolts.copy()
    for row in rows[layout.rows :]:
        points = _points(row, slice(0, len(row)))
        strip = _resampled(points, columns.starts[0] + np.arange(SAMPLES) * px_per_sample)
        as_each_lead = strip / np.array([[scale.px_per_mv(lead)] for lead in range(12)])
        lead = continue_a_lead(millivolts, windows, as_each_lead)
        if lead is None:
            warnings.append(
                "A rhythm strip is not in step with the twelve leads, and was left out."
            )
        else:
            traces.append(Trace(LEAD_NAMES[lead], points))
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

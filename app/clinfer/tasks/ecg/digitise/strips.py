"""Tells which lead a rhythm strip shows, by comparing it with each lead's own window."""

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from clinfer.arrays import Array
from clinfer.tasks.ecg.digitise import refusals
from clinfer.tasks.ecg.digitise.arrangement import waves_of
from clinfer.tasks.ecg.leads import LEAD_NAMES

# How unlike a lead's window a strip may be, and still be that lead. Recorders favour three.
TOLERANCE = np.array([{"II": 0.4, "V1": 0.3, "V5": 0.3}.get(name, 0.15) for name in LEAD_NAMES])
MOST_LAG = 5  # samples
BEAT = 30  # samples on each side of a complex
SAME_BEAT = 0.7  # correlation


def continue_a_lead(millivolts: Array, windows: Array, strips: Array) -> int | None:
    """Fill in the lead that the strip continues, and return it; `strips` has it at each gain.

    None if the strip was recorded at another moment. One that is none of the leads is refused.
    """
    parts = {}
    for lead, window in enumerate(windows):
        shown = np.flatnonzero(~np.isnan(window))
        if len(shown) > 2 * (BEAT + MOST_LAG):
            parts[lead] = slice(shown[0] + MOST_LAG, shown[-1] + 1 - MOST_LAG)
    matches = [(*_compare(windows[lead], strips[lead], part), lead) for lead, part in parts.items()]
    unlike, lag, lead = min(
        matches, key=lambda match: match[0] / TOLERANCE[match[2]], default=(1, 0, 0)
    )
    if unlike < TOLERANCE[lead]:
        strip = np.pad(strips[lead], MOST_LAG, constant_values=np.nan)[MOST_LAG + lag :][
            : windows.shape[1]
        ]
        both = ~np.isnan(strip + windows[lead])
        level = np.median((windows[lead] - strip)[both])
        np.copyto(millivolts[lead], strip + level, where=np.isnan(millivolts[lead]))
        return lead
    if not any(_has_same_beat(windows[lead, part], strips[lead]) for lead, part in parts.items()):
        raise refusals.strip_disagrees()
    return None


def _compare(window: Array, strip: Array, part: slice) -> tuple[float, int]:
    """How unlike they are at best, from 0 to 1, and by how many samples the strip then lags."""
    wider = slice(part.start - MOST_LAG, part.stop + MOST_LAG)
    own, other = waves_of(np.array([window[wider], strip[wider]]))
    own = own[MOST_LAG:-MOST_LAG]
    lagged = sliding_window_view(other, len(own))
    unlike = ((lagged - own).std(axis=1) + 1e-9) / (lagged.std(axis=1) + own.std() + 1e-9)
    return float(unlike.min()), int(unlike.argmin()) - MOST_LAG


def _has_same_beat(window: Array, strip: Array) -> bool:
    # In the slopes, the complexes stand out.
    own, other = (np.diff(waves_of(wave[None])).astype(np.float32) for wave in (window, strip))
    start = int(abs(own[0, BEAT - 1 : -BEAT + 1]).argmax())
    correlations = cv2.matchTemplate(
        other, own[:, start : start + 2 * BEAT - 1], cv2.TM_CCOEFF_NORMED
    )
    return bool(correlations.max() > SAME_BEAT)

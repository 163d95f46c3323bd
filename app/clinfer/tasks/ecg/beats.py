"""Finds the heartbeats in the shown parts of the leads.

On a page, only the leads of one column were surely recorded together: some recorders print
consecutive columns, others the same seconds in each. So beats are found for each set of leads
that is shown together, with help from those other sets that beat in step with it.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from clinfer.arrays import Array
from clinfer.tasks.ecg.leads import RATE_HZ, SAMPLES

# Times are in samples of 10 ms.
WANDER_SIGMA = 50
QRS_BAND_SIGMAS = (0.7, 2.0)  # their difference passes about 9 to 27 Hz
QRS_SIGMA = 3.0
REFRACTORY = 20
T_WAVE_WITHIN = 38
SPAN_SLACK = 50  # leads whose shown parts start and end this close are shown together
IN_STEP_CORRELATION = 0.5
# As shares of a typical beat's strength, and of the beat before.
WEAKEST_BEAT = 0.38
STRONGEST_T_WAVE = 0.6
SATURATION = 2.0


@dataclass(frozen=True)
class Block:
    """Leads that are shown together, from `start` to before `stop`, and their beats."""

    leads: Array
    start: int
    stop: int
    beats: Array  # the middle of each QRS complex, in fractional samples
    background: float  # the strength between the beats, as a share of theirs


def smooth(rows: Array, sigma: float) -> Array:
    kernel = cv2.getGaussianKernel(2 * int(3 * sigma + 0.5) + 1, sigma, cv2.CV_32F)
    as_is = np.ones(1, np.float32)
    return cv2.sepFilter2D(rows, -1, kernel, as_is, borderType=cv2.BORDER_REPLICATE)


def without_wander(millivolts: Array) -> Array:
    """The leads about their own slow baseline, with gaps bridged and the ends held."""
    shown = np.isfinite(millivolts)
    times = np.arange(SAMPLES)
    bridged = np.zeros(millivolts.shape, np.float32)
    for lead in np.flatnonzero(shown.any(axis=1)):
        bridged[lead] = np.interp(times, times[shown[lead]], millivolts[lead, shown[lead]])
    weights = shown.astype(np.float32) + np.float32(1e-6)
    level: Array = bridged - smooth(bridged * weights, WANDER_SIGMA) / smooth(weights, WANDER_SIGMA)
    return level


def find_blocks(level: Array, shown: Array) -> list[Block]:
    """`level` is from `without_wander`."""
    spans = _spans(shown)
    narrow, wide = (smooth(level, sigma) for sigma in QRS_BAND_SIGMAS)
    energy = smooth(np.square(narrow - wide) * shown, QRS_SIGMA)
    strengths = np.zeros((len(spans), SAMPLES), np.float32)
    for strength, (leads, start, stop) in zip(strengths, spans, strict=True):
        strength[start:stop] = _joint_strength(np.sqrt(energy[leads, start:stop]))
    blocks = []
    for strength, (leads, start, stop) in zip(strengths, spans, strict=True):
        total, votes = np.zeros((2, SAMPLES), np.float32)
        for other, (other_leads, other_start, other_stop) in zip(strengths, spans, strict=True):
            both = slice(max(start, other_start), min(stop, other_stop))
            if other_leads is leads or _in_step(strength[both], other[both]):
                total[both] += len(other_leads) * other[both]
                votes[both] += len(other_leads)
        joint = total[start:stop] / votes[start:stop]
        background = float(np.sort(joint)[len(joint) // 4])
        blocks.append(Block(leads, start, stop, start + _beat_times(joint, background), background))
    return blocks


def beat_intervals(blocks: list[Block]) -> Array:
    """Seconds from beat to beat: along a rhythm strip if there is one, else within each column."""
    intervals, covered = [np.empty(0)], np.zeros(SAMPLES, bool)
    for block in sorted(blocks, key=lambda block: block.start - block.stop):
        if covered[block.start : block.stop].mean() < 0.5:
            covered[block.start : block.stop] = True
            intervals.append(np.diff(block.beats))
    return np.concatenate(intervals) / RATE_HZ


def mean_rate(intervals: Array) -> float:
    """Beats a minute; 0 if no two beats are shown in a row."""
    return 60 / float(intervals.mean()) if len(intervals) else 0


def _spans(shown: Array) -> list[tuple[Array, int, int]]:
    starts, stops = shown.argmax(axis=1), SAMPLES - shown[:, ::-1].argmax(axis=1)
    left = np.asarray(shown.any(axis=1))
    spans = []
    while left.any():
        first = left.argmax()
        near = np.maximum(abs(starts - starts[first]), abs(stops - stops[first])) <= SPAN_SLACK
        leads = np.flatnonzero(left & near)
        spans.append((leads, int(starts[leads].min()), int(stops[leads].max())))
        left[leads] = False
    return spans


def _joint_strength(each: Array) -> Array:
    """The leads' vote, about 1 at a beat. An artefact in one lead, however tall, is outvoted."""
    typical = np.array([_typical_peak(strength) for strength in each], np.float32)
    votes = np.tanh(each / (SATURATION * typical[:, None]))
    joint: Array = np.minimum(typical, np.median(typical)) @ votes
    return joint / _typical_peak(joint)


def _peaks(strength: Array) -> Array:
    highest_near = cv2.dilate(strength[None], np.ones((1, 2 * REFRACTORY + 1), np.uint8))[0]
    return np.flatnonzero((strength == highest_near) & (np.diff(strength, prepend=-1) != 0))


def _typical_peak(strength: Array) -> float:
    """The height that a beat in every two seconds reaches, so that no lone spike sets it."""
    heights = np.sort(strength[_peaks(strength)])[::-1]
    rank = min(len(heights) - 1, (len(strength) - 1) // (2 * RATE_HZ))
    only_one_beat = rank == 1 and heights[1] < WEAKEST_BEAT * heights[0]
    return max(float(heights[0 if only_one_beat else rank]), 1e-6)


def _in_step(first: Array, second: Array) -> bool:
    if len(first) < RATE_HZ:
        return False
    first, second = first - first.mean(), second - second.mean()
    spread = np.sqrt((first @ first) * (second @ second))
    return bool(first @ second > IN_STEP_CORRELATION * spread)


def _beat_times(strength: Array, background: float) -> Array:
    peaks = _peaks(strength)
    weakest = background + WEAKEST_BEAT * max(1 - background, 0.5)
    beats: list[int] = []
    for peak in peaks[strength[peaks] > weakest].tolist():
        soon = bool(beats) and peak - beats[-1] < T_WAVE_WITHIN
        if not (soon and strength[peak] < STRONGEST_T_WAVE * strength[beats[-1]]):
            beats.append(peak)
    around = np.array(beats, int)[:, None] + np.arange(-8, 9)
    weights = strength[around.clip(0, len(strength) - 1)] ** 4
    times: Array = (around * weights).sum(axis=1) / weights.sum(axis=1)
    return times

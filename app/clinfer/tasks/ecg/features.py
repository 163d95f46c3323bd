"""What the default model's network reads: a typical beat of each lead, and the rhythm."""

from dataclasses import dataclass

import cv2
import numpy as np

from clinfer.arrays import Array
from clinfer.tasks.ecg.beats import Block, beat_intervals, find_blocks, mean_rate, without_wander
from clinfer.tasks.ecg.leads import LEAD_NAMES, SAMPLES, Leads

BEAT_OFFSETS = np.arange(-30, 50)  # samples about the middle of the QRS complex
QRS = slice(20, 44)  # within those
LIKE_THE_TYPICAL = 0.8  # the correlation of QRS complexes below which a beat is left out
# Where several leads are shown at one time, the rhythm is read in the first of these.
RHYTHM_PREFERENCE = [LEAD_NAMES.index(name) for name in ("II", "V1", "aVF", "V5")]
TIMING_FEATURES = 8


@dataclass(frozen=True)
class Features:
    beat: Array  # (12, 80) millivolts; zero for a lead with no beat
    strip: Array  # (2, SAMPLES): a lead in millivolts, and a mark at each beat
    timing: Array  # (TIMING_FEATURES,)
    heart_rate: float  # from `mean_rate`
    background: float  # near 0 where the beats stand out, near 1 in noise

    def inputs(self) -> dict[str, Array]:
        """A batch of one, by the graph's input names."""
        return {"beat": self.beat[None], "strip": self.strip[None], "timing": self.timing[None]}


def features_of(leads: Leads) -> Features:
    shown = leads.shown
    level = without_wander(leads.millivolts)
    blocks = find_blocks(level, shown)
    beat = np.zeros((len(LEAD_NAMES), len(BEAT_OFFSETS)), np.float32)
    for block in blocks:
        if len(block.beats):
            beat[block.leads] = _typical_beat(level[block.leads], shown[block.leads], block.beats)
    intervals = beat_intervals(blocks)
    return Features(
        beat=beat,
        strip=_strip(level, shown, blocks),
        timing=_timing(intervals),
        heart_rate=mean_rate(intervals),
        background=float(np.median([block.background for block in blocks] or 0)),
    )


def _typical_beat(level: Array, shown: Array, beats: Array) -> Array:
    """The mean of the beats that look like most others, so without ectopic ones."""
    times = (beats[:, None] + BEAT_OFFSETS).astype(np.float32).ravel()
    columns, rows = np.meshgrid(times, np.arange(len(level), dtype=np.float32))
    shape = (len(level), len(beats), -1)
    cuts = cv2.remap(level, columns, rows, cv2.INTER_CUBIC).reshape(shape)
    seen = cv2.remap(shown.astype(np.float32), columns, rows, cv2.INTER_NEAREST).reshape(shape)
    complexes = np.diff(cuts[:, :, QRS]).transpose(1, 0, 2).reshape(len(beats), -1)
    sizes = np.linalg.norm(complexes, axis=1) + 1e-6
    likeness = complexes @ complexes.T / np.outer(sizes, sizes)
    whole = seen[:, :, QRS].mean(axis=(0, 2))
    # Between two unlike beats, the smaller is more often the conducted one.
    typical = np.argmax(likeness.sum(axis=1) + 2 * whole - 0.1 * sizes / sizes.max())
    weights = seen * (likeness[typical] >= LIKE_THE_TYPICAL)[:, None]
    mean = (cuts * weights).sum(axis=1) / np.maximum(weights.sum(axis=1), 1)
    beat: Array = mean - np.sort(mean, axis=1)[:, len(BEAT_OFFSETS) // 2, None]
    return beat


def _strip(level: Array, shown: Array, blocks: list[Block]) -> Array:
    """The rhythm strip, or else one lead of each column, end to end."""
    strip = np.zeros((2, SAMPLES), np.float32)
    block_of = {int(lead): block for block in blocks for lead in block.leads}
    preferred = dict.fromkeys([*RHYTHM_PREFERENCE, *block_of])
    leads = [lead for lead in preferred if lead in block_of]
    leads.sort(key=lambda lead: -round(shown[lead].sum() / (SAMPLES / 4)))
    for lead in reversed(leads):
        block = block_of[lead]
        span = slice(block.start, block.stop)
        strip[0, span], strip[1, span] = level[lead, span] * shown[lead, span], 0
        strip[1, np.rint(block.beats).astype(int).clip(block.start, block.stop - 1)] = 1
    return strip


def _timing(intervals: Array) -> Array:
    """The rate and how uneven it is, each scaled to a spread of about one."""
    if not len(intervals):
        return np.zeros(TIMING_FEATURES, np.float32)
    logs = np.log(intervals)
    middle = np.median(logs)
    offsets = logs - middle
    steps = np.abs(np.diff(logs)) if len(logs) > 1 else np.zeros(1)
    unevenness = [offsets.std(), -offsets.min(), offsets.max(), np.median(steps), steps.max()]
    rate = mean_rate(intervals)
    return np.array(
        [
            4 * (middle + 0.25),
            np.tanh((rate - 100) / 5),
            np.tanh((rate - 55) / 5),
            *(np.log(np.array(unevenness) + 0.01) + 3),
        ],
        np.float32,
    )

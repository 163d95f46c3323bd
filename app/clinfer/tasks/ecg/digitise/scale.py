"""Settles a page's speed and gain: from its pulses, traces and print, or the caller's word."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from clinfer.tasks.ecg.beats import beat_intervals, find_blocks, mean_rate, without_wander
from clinfer.tasks.ecg.digitise import refusals
from clinfer.tasks.ecg.digitise.arrangement import Arrangement
from clinfer.tasks.ecg.digitise.columns import USUAL_ROW_PX
from clinfer.tasks.ecg.digitise.legend import Legend
from clinfer.tasks.ecg.digitise.pulses import find_pulses, pulse_heights, standard_gain
from clinfer.tasks.ecg.digitise.sampling import Scale
from clinfer.tasks.ecg.digitise.sighting import Sighting
from clinfer.tasks.ecg.leads import Leads

USUAL_GAIN, USUAL_SPEED, FAST_SPEED = 10.0, 25.0, 50.0
# Shares of the traces that look drawn at 50 mm/s. A slow heart with wide complexes looks so too.
SURELY_SLOW, LIKELY_SLOW, LIKELY_FAST = 0.1, 0.35, 0.85
SHORTEST_UNLABELLED = 0.6  # of the usual row; half of it may be ten seconds at 12.5 mm/s
NEAR_SIZE = 0.15  # in the logarithm
DOUBLED_BPM = 90  # what a heart at 45 seems to do at 12.5 mm/s


@dataclass(frozen=True)
class Stated:
    """What the caller says of a page that does not show it."""

    gain: float | None = None  # mm/mV
    speed: float | None = None  # mm/s


@dataclass(frozen=True)
class FoundScale:
    printed: Scale
    in_view: Scale
    warnings: tuple[str, ...] = ()


def find_scale(
    sighting: Sighting, found: Arrangement, stated: Stated, legend: Callable[[], Legend]
) -> FoundScale:
    """`legend` reads the print, which takes time and which few pages need."""
    size = found.columns.width * found.layout.columns / USUAL_ROW_PX
    fast = sighting.share(sighting.maps.fast)
    speed = _speed(fast, size, stated.speed, legend)
    usual_size = abs(np.log(size)) < NEAR_SIZE
    pulses = find_pulses(sighting.maps, sighting.rows)
    if not pulses:
        if not (sighting.view.from_grid and usual_size):
            raise refusals.no_scale()
        return _without_pulse(speed, stated.gain, legend())
    if np.mean([pulse.hangs for pulse in pulses]) > 0.6:
        raise refusals.mirrored()
    zoom = 1.0 if sighting.view.from_grid else size
    heights = pulse_heights(pulses, found.layout, found.columns)
    limb, chest = (standard_gain(height / zoom) for height in heights)
    usual_pulses = np.mean([standard_gain(p.height_mm / zoom) == USUAL_GAIN for p in pulses]) > 0.5
    if limb is None or chest is None or not (usual_size or (limb == USUAL_GAIN and usual_pulses)):
        raise refusals.no_scale()
    # With no grid, an unusual pulse may mean rows of another length: short and blurred ones if it
    # is tall, and in any case ones that no printed or stated speed fits.
    is_plain = fast < SURELY_SLOW and speed == USUAL_SPEED and limb < USUAL_GAIN
    if not (sighting.view.from_grid or limb == USUAL_GAIN or is_plain):
        raise refusals.no_scale()
    if stated.gain not in (None, limb):
        raise refusals.other_gain()
    in_view = Scale(speed * zoom, limb * zoom, chest * zoom)
    return FoundScale(Scale(speed, limb, chest), in_view)


def check_fast_heart(leads: Leads, legend: Callable[[], Legend]) -> None:
    """Twenty seconds at 12.5 mm/s fill the usual rows, and look like ten of a fast heart."""
    blocks = find_blocks(without_wander(leads.millivolts), leads.shown)
    is_fast = mean_rate(beat_intervals(blocks)) >= DOUBLED_BPM
    if is_fast and legend().says_other_speed and not legend().speeds:
        raise refusals.unsupported_speed()


def _without_pulse(speed: float, stated_gain: float | None, legend: Legend) -> FoundScale:
    """The traces' size proves no gain: recorders halve it for just the hearts that draw tall."""
    if legend.is_mirrored:
        raise refusals.mirrored()
    gain = stated_gain or USUAL_GAIN
    scale = Scale(speed, gain, gain)
    if stated_gain:
        return FoundScale(scale, scale)
    if legend.says_other_gain:
        raise refusals.unusual_gain()
    if not legend.says_usual_gain:
        raise refusals.unknown_gain()
    warning = "No calibration pulse was found, so 10 mm/mV was assumed, as the page's text says."
    return FoundScale(scale, scale, (warning,))


def _speed(fast: float, size: float, stated: float | None, legend: Callable[[], Legend]) -> float:
    is_short = size < SHORTEST_UNLABELLED
    if fast < SURELY_SLOW and not is_short and stated in (None, USUAL_SPEED):
        return USUAL_SPEED
    if legend().says_other_speed:
        raise refusals.unsupported_speed()
    if len(printed := legend().speeds) == 1:
        if stated not in (None, *printed):
            raise refusals.other_speed()
        return min(printed)
    if stated:
        return stated
    if fast < LIKELY_SLOW and not is_short:
        return USUAL_SPEED
    if fast > LIKELY_FAST and abs(np.log(size / 2)) < NEAR_SIZE:  # no page holds twenty seconds
        return FAST_SPEED
    raise refusals.unclear_speed()

"""A run as region signals: the checks on it, and the cleaning that the training series had."""

from dataclasses import dataclass

import numpy as np

from clinfer import limits
from clinfer.arrays import Array
from clinfer.errors import TooLarge, Unjudgeable
from clinfer.tasks.fmri import atlas

TR_SECONDS = (0.1, 5.0)  # sampled more slowly, a run cannot hold 0.1 Hz
LEAST_SECONDS = 120
MOST_SECONDS = 3 * 3600
MOST_EMPTY_REGIONS = 15  # the training runs have up to 14
BAND_HZ = (0.01, 0.1)
# With less than this share of the regions' variance in common, the global signal is already gone,
# and a second regression would remove real signal. The training series have 0.3% to 2.7%.
GLOBAL_SHARE = 0.04
_UPPER_BAND_HZ = 0.04
_LEAST_UPPER_SHARE = 0.05  # of the power; the training series have 43% or more
_FLAT = 1e-9  # relative to a signal's size, what is left by rounding alone


@dataclass(frozen=True)
class Series:
    signals: Array  # (frames, regions)
    tr: float
    global_signal: Array | None = None  # the mean of the whole brain, where it is known

    @property
    def seconds(self) -> float:
        return len(self.signals) * self.tr

    @property
    def is_empty(self) -> Array:
        empty: Array = self.signals.max(axis=0) == self.signals.min(axis=0)
        return empty


def check_timing(frames: int, tr: float) -> None:
    if not TR_SECONDS[0] <= tr <= TR_SECONDS[1]:
        raise Unjudgeable(
            "implausible-tr",
            f"The repetition time (TR) must be {TR_SECONDS[0]:g} to {TR_SECONDS[1]:g} seconds. "
            "Give the true one as `tr`, in seconds, not milliseconds.",
        )
    if frames > limits.FRAMES or frames * tr > MOST_SECONDS:
        raise TooLarge(
            "run-too-long",
            f"A run may have {limits.FRAMES:,} frames and last {MOST_SECONDS // 3600} hours. "
            "Send one run.",
        )
    if round(frames * tr, 3) < LEAST_SECONDS:
        raise Unjudgeable(
            "run-too-short",
            f"This run is too short: it lasts under two minutes ({LEAST_SECONDS} s). Send a "
            "longer run, five minutes or more if you can, and check `tr`.",
        )


def clean(series: Series) -> Series:
    """Band-pass, remove trends and the global signal, and scale each region to unit variance.

    Cleaning twice changes nothing. Empty regions come out as zeros.
    """
    check_timing(len(series.signals), series.tr)
    signals = _filtered(series.signals, series.tr)
    common = signals.sum(axis=1, keepdims=True) / max(signals.any(axis=0).sum(), 1)
    if common.var() > GLOBAL_SHARE:
        if series.global_signal is not None:
            common = _filtered(series.global_signal[:, None], series.tr)
        signals = _standardised(_without(signals, common))
    cleaned = Series(signals, series.tr)
    if cleaned.is_empty.sum() > MOST_EMPTY_REGIONS:
        raise Unjudgeable(
            "empty-regions",
            f"More than {MOST_EMPTY_REGIONS} of the {atlas.REGIONS} AAL regions are empty or hold "
            "no signal of their own. Send a run that covers the whole brain, on a grid of 6 mm or "
            "finer.",
        )
    _check_band(cleaned)
    return cleaned


def _check_band(series: Series) -> None:
    power = np.square(cosine_spectrum(series.signals)).sum(axis=1)
    if power[int(2 * series.seconds * _UPPER_BAND_HZ) :].sum() < _LEAST_UPPER_SHARE * power.sum():
        raise Unjudgeable(
            "narrow-band",
            f"The signals hold almost nothing above {_UPPER_BAND_HZ} Hz. Check that `tr` is right, "
            f"and send a run that is unfiltered or keeps {BAND_HZ[0]} to {BAND_HZ[1]} Hz.",
        )


def cosine_spectrum(signals: Array) -> Array:
    """The DCT-II along time. Row k is the amplitude at k / (2 × duration) Hz."""
    frames = len(signals)
    mirrored = np.fft.rfft(np.concatenate([signals, signals[::-1]]), axis=0)[:frames]
    spectrum: Array = (mirrored * half_frame_shift(frames, frames).conj()).real / frames
    return spectrum


def half_frame_shift(rows: int, frames: int) -> Array:
    """The phase, for each row of a spectrum, between a frame's start and its middle."""
    shift: Array = np.exp(0.5j * np.pi * np.arange(rows) / frames)[:, None]
    return shift


def _filtered(signals: Array, tr: float) -> Array:
    """In the band, free of linear and quadratic trends, and standardised."""
    size = np.abs(signals).max(axis=0)
    time = np.linspace(-1, 1, len(signals))
    trends = _band_passed(np.column_stack([time, time**2]), tr)
    return _standardised(_without(_band_passed(signals / np.where(size, size, 1), tr), trends))


def _band_passed(signals: Array, tr: float) -> Array:
    """An ideal filter, as DPARSF's is. Mirroring the run keeps its two ends from ringing."""
    frames = len(signals)
    spectrum = np.fft.rfft(np.concatenate([signals, signals[::-1]]), axis=0)
    hertz = np.fft.rfftfreq(2 * frames, tr).round(6)
    spectrum[(hertz < BAND_HZ[0]) | (hertz > BAND_HZ[1])] = 0
    return np.fft.irfft(spectrum, axis=0)[:frames]


def _without(signals: Array, confounds: Array) -> Array:
    residuals: Array = signals - confounds @ (np.linalg.pinv(confounds) @ signals)
    return residuals


def _standardised(signals: Array) -> Array:
    deviation = signals.std(axis=0)
    standardised: Array = signals / np.where(deviation > _FLAT, deviation, np.inf)
    return standardised

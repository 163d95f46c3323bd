"""The voltage signals of a DICOM waveform file (PS3.3 C.10.9)."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from clinfer import limits
from clinfer.arrays import Array
from clinfer.errors import TooLarge, Unreadable
from clinfer.formats.dicom import KIND
from clinfer.formats.guards import damaged, refusing_damage

if TYPE_CHECKING:
    from pydicom import Dataset

SAMPLE_TYPES = {"SB": "i1", "UB": "u1", "SS": "i2", "US": "u2", "SL": "i4", "UL": "u4"}
MILLIVOLTS_PER_UNIT = {"nv": 1e-6, "uv": 1e-3, "mv": 1.0, "v": 1e3}


@dataclass(frozen=True)
class Channel:
    scheme: str  # with `code`, what was recorded: MDC 2:1 is lead I
    code: str
    millivolts: Array  # NaN where the device padded


@dataclass(frozen=True)
class Waveform:
    """One multiplex group: channels that were sampled together."""

    rate: float  # Hz
    start: float  # seconds after the first group
    original: bool  # False for what the device derived, such as a median beat
    channels: list[Channel]  # only those that state a voltage


def has_waveform(dataset: "Dataset") -> bool:
    return "WaveformSequence" in dataset


def read_waveforms(dataset: "Dataset") -> list[Waveform]:
    with refusing_damage(KIND):
        groups = dataset.WaveformSequence
        samples = sum(g.NumberOfWaveformChannels * g.NumberOfWaveformSamples for g in groups)
        if samples > limits.WAVEFORM_SAMPLES:
            raise TooLarge(
                "too-many-samples",
                f"The waveform has over {limits.WAVEFORM_SAMPLES:,} samples. Send a shorter one.",
            )
        byte_order = "<" if dataset.original_encoding[1] else ">"
        return [_read_group(group, byte_order) for group in groups]


def _read_group(group: "Dataset", byte_order: str) -> Waveform:
    if group.WaveformSampleInterpretation not in SAMPLE_TYPES:
        raise Unreadable(
            "unsupported-waveform", "The waveform's samples are not linear. Export them as 16-bit."
        )
    sample = np.dtype(byte_order + SAMPLE_TYPES[group.WaveformSampleInterpretation])
    shape = (group.NumberOfWaveformSamples, group.NumberOfWaveformChannels)
    rate = float(group.SamplingFrequency)
    start = float(group.get("MultiplexGroupTimeOffset") or 0) / 1000
    sane = 0 < rate < np.inf and np.isfinite(start)
    if not sane or group.WaveformBitsAllocated != 8 * sample.itemsize:
        raise damaged(KIND)
    stored = np.frombuffer(group.WaveformData, sample, shape[0] * shape[1]).reshape(shape)
    values = stored.T.astype(np.float64)
    if padding := group.get("WaveformPaddingValue"):
        values[np.frombuffer(padding, sample, 1) == stored.T] = np.nan
    channels = [
        _read_channel(definition, row)
        for definition, row in zip(group.ChannelDefinitionSequence, values, strict=True)
    ]
    original = group.get("WaveformOriginality") != "DERIVED"
    return Waveform(rate, start, original, [channel for channel in channels if channel])


def _read_channel(definition: "Dataset", stored: Array) -> Channel | None:
    sources = definition.get("ChannelSourceSequence")
    units = definition.get("ChannelSensitivityUnitsSequence")
    unit = MILLIVOLTS_PER_UNIT.get(str(units[0].get("CodeValue")).lower()) if units else None
    if not sources or not unit or not definition.get("ChannelSensitivity"):
        return None
    correction = float(definition.get("ChannelSensitivityCorrectionFactor") or 1)
    step = float(definition.ChannelSensitivity) * correction
    baseline = float(definition.get("ChannelBaseline") or 0)
    scheme, code = (str(sources[0].get(f, "")) for f in ("CodingSchemeDesignator", "CodeValue"))
    return Channel(scheme, code, (stored * step + baseline) * unit)

"""The twelve leads of a DICOM waveform ECG."""

from functools import lru_cache

import numpy as np

from clinfer.arrays import Array
from clinfer.errors import Unjudgeable
from clinfer.formats.dicom_waveform import Waveform
from clinfer.tasks.ecg.beats import without_wander
from clinfer.tasks.ecg.leads import LEAD_NAMES, LIMB_FROM_I_AND_II, RATE_HZ, SAMPLES, SECONDS, Leads

# SCP-ECG's lead numbers, which both of DICOM's coding schemes use (PS3.16, CID 3001).
LEAD_NUMBERS = (1, 2, 61, 62, 63, 64, 3, 4, 5, 6, 7, 8)
INVERTED_AVR = 65
CODE_PREFIXES = {"MDC": "2:", "SCPECG": "5.6.3-9-"}
LEAD_AND_SIGN = {
    (scheme, f"{prefix}{number}"): place
    for scheme, prefix in CODE_PREFIXES.items()
    for number, place in [
        *((number, (lead, 1)) for lead, number in enumerate(LEAD_NUMBERS)),
        (INVERTED_AVR, (LEAD_NAMES.index("aVR"), -1)),
    ]
}
LIMBS = len(LIMB_FROM_I_AND_II)
HIGHEST_RATE_HZ = 20_000
CUTOFF_HZ = 42  # under the mains frequencies
FILTER_LOBES = 5
LIMB_MISFIT = 0.3  # of the limb leads' size
LARGEST_MV = 1000


def leads_of(waveforms: list[Waveform]) -> tuple[Leads, list[str]]:
    """The first ten seconds, and warnings. Of two recordings of a lead, the longer is taken."""
    longest: dict[int, tuple[float, Array, Waveform]] = {}
    for waveform in sorted(waveforms, key=lambda waveform: not waveform.original):
        for channel in waveform.channels:
            if place := LEAD_AND_SIGN.get((channel.scheme, channel.code)):
                lead, sign = place
                seconds = len(channel.millivolts) / waveform.rate
                if seconds > (longest[lead][0] if lead in longest else 0):
                    longest[lead] = seconds, sign * channel.millivolts, waveform
    if not longest:
        raise Unjudgeable(
            "not-an-ecg",
            "The DICOM waveform has no channel with a voltage and the MDC or SCP-ECG code of a "
            "standard lead. Send a resting 12-lead ECG.",
        )
    millivolts = np.full((len(LEAD_NAMES), SAMPLES), np.nan, np.float32)
    for lead, (_, values, waveform) in longest.items():
        millivolts[lead] = _resampled(values, waveform)
    _complete_limbs(millivolts)
    cut = any(seconds > SECONDS + 1 for seconds, _, _ in longest.values())
    return Leads(millivolts), [f"Only the first {SECONDS} seconds were read."] if cut else []


def _resampled(values: Array, waveform: Waveform) -> Array:
    """Lanczos resampling onto our ten seconds, in which a part keeps its place if it fits."""
    rate = waveform.rate
    if not RATE_HZ <= rate <= HIGHEST_RATE_HZ:
        raise Unjudgeable(
            "unsupported-rate", f"Send a waveform sampled at {RATE_HZ} to {HIGHEST_RATE_HZ:,} Hz."
        )
    start = waveform.start if 0 <= waveform.start <= SECONDS - len(values) / rate else 0
    places, near, weights = _lanczos(rate, round(start * RATE_HZ))
    taken = values.clip(-LARGEST_MV, LARGEST_MV).take(near, mode="clip")
    resampled = np.einsum("st,st->s", taken, weights)
    return np.where((places >= 0) & (places < len(values)), resampled, np.nan)


@lru_cache(maxsize=1)  # a file's leads share it
def _lanczos(rate: float, first_sample: int) -> tuple[Array, Array, Array]:
    """Where each of our samples lies among the stored ones, those near it, and their weights."""
    places = (np.arange(SAMPLES) - first_sample) * (rate / RATE_HZ)
    lobe = 1 if rate == RATE_HZ else rate / (2 * CUTOFF_HZ)
    reach = int(FILTER_LOBES * lobe)
    near = np.rint(places).astype(int)[:, None] + np.arange(-reach, reach + 1)
    distance = (near - places[:, None]) / lobe
    weights = np.sinc(distance) * np.sinc(distance / FILTER_LOBES)
    return places, near, weights / weights.sum(axis=1, keepdims=True)


def _complete_limbs(millivolts: Array) -> None:
    """Any two limb leads give the other four, and must agree with those that are stored."""
    limbs = millivolts[:LIMBS]
    stored = np.isfinite(limbs).any(axis=1)
    together = np.isfinite(limbs[stored]).all(axis=0)
    if stored.sum() < 2 or not together.any():
        return
    from_stored = LIMB_FROM_I_AND_II @ np.linalg.pinv(LIMB_FROM_I_AND_II[stored])
    level = without_wander(limbs[stored])[:, together]
    if np.linalg.norm(from_stored[stored] @ level - level) > LIMB_MISFIT * np.linalg.norm(level):
        raise Unjudgeable(
            "inconsistent-leads",
            "The limb leads contradict one another (III is not II − I), so a channel is "
            "mislabelled or faulty. Export the ECG again.",
        )
    limbs[~stored] = from_stored[~stored] @ limbs[stored]

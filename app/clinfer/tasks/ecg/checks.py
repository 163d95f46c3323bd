"""Refuses leads that no model can judge, whether they came from a page or a waveform."""

import numpy as np

from clinfer.errors import Unjudgeable
from clinfer.tasks.ecg.features import Features
from clinfer.tasks.ecg.leads import LEAD_NAMES

MOST_MISSING_LEADS = 2  # the network is trained with leads left out
# From the top of a typical beat to its bottom; the range is that of the middle lead.
FLAT_MV = 0.04
PLAUSIBLE_MV = (0.12, 6)
MOST_BACKGROUND = 0.45  # PTB-XL stays under 0.3, and noise is near 0.8
SLOWEST_BPM, FASTEST_BPM = 20, 260


def check_leads(features: Features) -> list[str]:
    """Refuse, or give the warnings."""
    if features.background > MOST_BACKGROUND or features.heart_rate > FASTEST_BPM:
        raise Unjudgeable(
            "no-heartbeats",
            "No separate heartbeats stand out in the leads. That is noise, or a rhythm too fast "
            "for this model: have the ECG read by a clinician now.",
        )
    sizes = np.ptp(features.beat, axis=1)
    missing = [name for name, size in zip(LEAD_NAMES, sizes, strict=True) if size < FLAT_MV]
    if len(missing) > MOST_MISSING_LEADS:
        raise Unjudgeable(
            "missing-leads",
            f"These leads are missing, flat or show no beat: {', '.join(missing)}. Send a 12-lead "
            f"ECG that lacks {MOST_MISSING_LEADS} at most.",
        )
    if features.heart_rate < SLOWEST_BPM:
        raise Unjudgeable(
            "too-few-beats",
            "No lead shows two heartbeats in a row. Send ten seconds of a lead, or if the heart "
            "is that slow, have the ECG read by a clinician now.",
        )
    if not PLAUSIBLE_MV[0] <= np.median(sizes) <= PLAUSIBLE_MV[1]:
        raise Unjudgeable(
            "implausible-voltage",
            "The beats are far smaller or larger than a heart's. Check the ECG's gain or units.",
        )
    return [f"Lead {name} is missing or flat, and the answer is less sure." for name in missing]

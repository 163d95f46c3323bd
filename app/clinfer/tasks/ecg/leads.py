"""The twelve leads: what the digitiser and the waveform reader give the classifier."""

from dataclasses import dataclass

import numpy as np

from clinfer.arrays import Array

LEAD_NAMES = ("I", "II", "III", "aVR", "aVL", "aVF", "V1", "V2", "V3", "V4", "V5", "V6")
RATE_HZ = 100
SECONDS = 10
SAMPLES = RATE_HZ * SECONDS

# Each limb lead as a mix of I and II (Einthoven's and Goldberger's identities).
LIMB_FROM_I_AND_II = np.array([[1, 0], [0, 1], [-1, 1], [-0.5, -0.5], [1, -0.5], [-0.5, 1]])


@dataclass(frozen=True)
class Leads:
    """Ten seconds of the leads in `LEAD_NAMES`, at `RATE_HZ`. Each lead's zero is arbitrary."""

    millivolts: Array  # float32 (12, SAMPLES); NaN where the source does not show the lead

    @property
    def shown(self) -> Array:
        shown: Array = ~np.isnan(self.millivolts)
        return shown


def twelve_from_eight(independent: Array) -> Array:
    """(..., 8, samples) of I, II and V1 to V6, as (..., 12, samples)."""
    limbs = LIMB_FROM_I_AND_II.astype(independent.dtype) @ independent[..., :2, :]
    return np.concatenate([limbs, independent[..., 2:, :]], axis=-2)

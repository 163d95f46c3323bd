"""A made-up sinus rhythm, for examples and tests."""

import numpy as np

from clinfer.arrays import Array
from clinfer.tasks.ecg.leads import RATE_HZ, SAMPLES, SECONDS, twelve_from_eight

# Each wave's time after the R peak (s), its width (s), and its size in I, II and V1 to V6 (mV).
WAVES = (
    (-0.160, 0.022, (0.07, 0.12, 0.04, 0.05, 0.05, 0.06, 0.06, 0.06)),
    (-0.024, 0.008, (-0.06, -0.08, 0.16, 0.30, 0.15, -0.03, -0.09, -0.10)),
    (0.000, 0.011, (0.70, 1.10, 0.05, 0.30, 0.75, 1.40, 1.45, 1.10)),
    (0.026, 0.012, (-0.12, -0.18, -0.85, -1.25, -0.85, -0.50, -0.25, -0.10)),
    (0.205, 0.055, (0.07, 0.09, 0.02, 0.19, 0.18, 0.14, 0.10, 0.07)),
    (0.260, 0.036, (0.18, 0.24, 0.00, 0.38, 0.40, 0.36, 0.30, 0.22)),
)


def synthetic_ecg(rng: np.random.Generator, heart_rate: float = 72) -> Array:
    """Twelve leads in millivolts: float32 (12, SAMPLES)."""
    interval = 60 / heart_rate
    count = int(SECONDS / interval) + 3
    beats = np.cumsum(rng.normal(interval, 0.015 * interval, count)) - rng.uniform(1, 2) * interval
    since_beat = np.arange(SAMPLES)[:, None] / RATE_HZ - beats
    leads = np.zeros((8, SAMPLES))
    for delay, width, sizes in WAVES:
        stretch = np.sqrt(interval / 0.85) if delay > 0.1 else 1.0  # QT follows the rate
        wave = np.exp(-0.5 * ((since_beat / stretch - delay) / width) ** 2).sum(axis=1)
        leads += np.outer(sizes * rng.uniform(0.85, 1.15, 8), wave)
    return twelve_from_eight(leads.astype(np.float32))

"""Generated region signals that are connected roughly as a brain's are. They are no one's."""

import io

import numpy as np

from clinfer.arrays import Array
from clinfer.tasks.fmri import atlas

EXAMPLE_TR = 2.0
EXAMPLE_FRAMES = 180
_NEARNESS_MM = 15.0


def generated_signals(random: np.random.Generator, frames: int = EXAMPLE_FRAMES) -> Array:
    """Neighbouring and mirrored regions share signal, and all share a global one."""
    mixing = atlas.nearness(_NEARNESS_MM)
    shared = random.normal(size=(frames, atlas.REGIONS)) @ (mixing / np.linalg.norm(mixing, axis=0))
    own = random.normal(size=shared.shape)
    signals: Array = 1000 + 3 * shared + 2 * own + 2 * random.normal(size=(frames, 1))
    return signals


def as_table(signals: Array) -> bytes:
    table = io.BytesIO()
    np.savetxt(table, signals, "%.6g", ",", header=",".join(atlas.NAMES), comments="")
    return table.getvalue()


def example_table() -> bytes:
    return as_table(generated_signals(np.random.default_rng(0)))

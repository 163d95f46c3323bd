"""Brings pixel values of any depth to 8 bits."""

import numpy as np

from clinfer.arrays import Array


def to_8_bits(values: Array) -> Array:
    """Keep black at 0, and drop only the bits that the picture uses beyond eight.

    So a 12-bit scan in a 16-bit file is not left dark, and a widened 8-bit picture comes back
    exactly. Fractions from 0 to 1 are stretched to 255.
    """
    if values.dtype == np.uint8:
        return values
    if values.dtype.kind != "u":
        values = np.nan_to_num(values.astype(np.float32), copy=False, posinf=0, neginf=0)
        values -= min(0, values.min())
        top = float(values.max())
        scale = 255 if top <= 1 else min(1, 65535 / top)
        values = np.rint(values * scale).astype(np.uint16)
    shift = max(0, int(values.max()).bit_length() - 8)
    if 0 < shift < 8 and not ((values % 257).any() and (values % 256).any()):
        shift = 8
    return (values >> shift).astype(np.uint8)

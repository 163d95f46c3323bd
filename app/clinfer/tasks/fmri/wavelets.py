"""The Morlet transform of region signals, and the covariance between regions that it gives."""

import numpy as np

from clinfer.arrays import Array
from clinfer.tasks.fmri import atlas
from clinfer.tasks.fmri.series import Series, cosine_spectrum, half_frame_shift

# Stored models depend on these. The wavelets are set in hertz, so that the TR does not matter.
LEVELS_HZ = np.array([0.015, 0.028, 0.05, 0.085])
CYCLES = 3.0  # each wavelet's centre frequency over its bandwidth
SAMPLE_SECONDS = 5.0  # ample for complex coefficients that hold nothing above 0.1 Hz
# Slow levels hold fewer independent samples, so they count for less.
LEVEL_WEIGHTS = np.array([1.0, 2.0, 3.0, 3.0])


def morlet(series: Series) -> Array:
    """Complex coefficients (samples, levels, regions) of a cleaned run.

    Each level has a mean power of 1 over the run and the regions.
    """
    samples = round(series.seconds / SAMPLE_SECONDS)
    spectrum = cosine_spectrum(series.signals)[: 2 * samples]
    spectrum = spectrum * half_frame_shift(len(spectrum), samples)
    hertz = np.arange(len(spectrum))[:, None] / (2 * series.seconds)
    wavelets = np.exp(-0.5 * (CYCLES * (hertz / LEVELS_HZ - 1)) ** 2)
    coefficients = np.fft.ifft(wavelets[:, :, None] * spectrum[:, None], 2 * samples, axis=0)
    coefficients = coefficients[:samples]
    power = np.mean(np.abs(coefficients) ** 2, axis=(0, 2), keepdims=True)
    scaled: Array = (coefficients / np.sqrt(power)).astype(np.complex64)
    return scaled


def correlation(coefficients: Array) -> Array:
    """The regions' covariance over time and levels, with ones on the diagonal."""
    weighted = coefficients * np.sqrt(LEVEL_WEIGHTS)[:, None]
    rows = np.concatenate([weighted.real, weighted.imag]).reshape(-1, atlas.REGIONS)
    lengths = np.linalg.norm(rows, axis=0)
    rows /= np.where(lengths, lengths, 1)
    matrix: Array = rows.T @ rows
    np.fill_diagonal(matrix, 1)
    return matrix


def shrunk(correlations: Array, shrinkage: float) -> Array:
    """Drawn towards the identity: a run has fewer independent samples than regions."""
    matrices: Array = (1 - shrinkage) * correlations + shrinkage * np.eye(atlas.REGIONS)
    return matrices


def measured_pairs(matrix: Array) -> Array:
    """1 for each connection, but 0 for those of an empty region, which must weigh nothing."""
    measured: Array = (matrix[atlas.PAIRS] != 0).astype(np.float32)
    return measured


def tangent(matrix: Array, whitener: Array) -> Array:
    """A matrix's connections in the tangent space at the reference that `whitener` whitens."""
    values, vectors = np.linalg.eigh(whitener @ matrix @ whitener)
    connections: Array = ((vectors * np.log(values)) @ vectors.T)[atlas.PAIRS].astype(np.float32)
    return connections

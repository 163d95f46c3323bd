"""Fits one smooth coordinate of the paper, in grid squares, to what the tiles saw of its lines."""

from dataclasses import dataclass

import numpy as np

from clinfer.arrays import Array
from clinfer.tasks.ecg.digitise.grid import FEWEST_TILES, Lines

# A polynomial covers rotation, perspective and a gentle bend alike.
POWERS = np.array([(i, degree - i) for degree in range(5) for i in range(degree + 1)])
# The usual size of each degree's terms, as a share of the linear ones.
USUAL_SIZE = np.array([1e3, 1e3, 0.08, 0.02, 0.008])[POWERS.sum(axis=1)]
WAVE_ERROR = 0.004  # as a share of the wave vector
PHASE_ERROR = 0.03  # squares
STRETCHES = np.linspace(0.96, 1.04, 41)  # all tiles may misjudge the spacing alike
SLOPE_SAY = 0.15  # beside the lines' positions, since the tiles' slopes tend to err together
AGREEMENT = 0.04  # tiles whose wave is further than this from the fit saw something else


@dataclass(frozen=True)
class Surface:
    middle: Array  # of the picture
    reach: float  # pixels from there to its furthest edge
    weights: Array
    support: Array  # the centres of the tiles that agree

    def __call__(self, points: Array) -> Array:
        """Squares from an arbitrary origin, at (n, 2) pixels."""
        squares: Array = _terms((points - self.middle) / self.reach) @ self.weights
        return squares


def fit_surface(lines: Lines, size: Array) -> Surface | None:
    """None if too few tiles agree, which means that they saw no grid."""
    middle, reach = size / 2, float(size.max() / 2)
    points = (lines.centres - middle) / reach
    terms, slopes = _terms(points), _slopes(points)
    waves = lines.waves * reach
    usual = np.median(waves, axis=0)
    scale = float(np.hypot(*usual))
    prior = np.diag((scale * USUAL_SIZE) ** -2.0)

    fitted = np.broadcast_to(usual, waves.shape)
    for tolerance in (0.12, 0.06, 0.03, 0.015, 0.01):  # outliers lose their say by degrees
        trust = (1 + (np.hypot(*(waves - fitted).T) / (scale * tolerance)) ** 2) ** -2
        weighted = slopes * (trust / (scale * max(WAVE_ERROR, tolerance / 4)) ** 2)[:, None, None]
        normal = prior + np.einsum("nak,nal->kl", weighted, slopes)
        evidence = np.einsum("nak,na->k", weighted, waves)
        weights = np.linalg.solve(normal, evidence)
        fitted = slopes @ weights
    agree = np.hypot(*(waves - fitted).T) < AGREEMENT * scale
    if agree.sum() < max(FEWEST_TILES, 0.4 * len(agree)):
        return None

    # Slopes add up their errors across the page; the lines' positions pin the surface down.
    phases = lines.phases(fitted / reach)[agree]
    terms, clarity = terms[agree], np.minimum(abs(phases) / np.median(abs(phases)), 1) ** 2
    fits = np.exp(-2j * np.pi * np.outer(STRETCHES, terms @ weights)) @ np.exp(
        1j * np.angle(phases)
    )
    best = abs(fits).argmax()
    weights, evidence = weights * STRETCHES[best], evidence * STRETCHES[best]
    weights[0] = np.angle(fits[best]) / (2 * np.pi)
    normal, evidence = prior + (normal - prior) * SLOPE_SAY, evidence * SLOPE_SAY
    for tolerance in (0.4, 0.3, 0.2, 0.1):
        misses = np.angle(phases * np.exp(-2j * np.pi * (terms @ weights))) / (2 * np.pi)
        weighted = terms.T * clarity * (1 + (misses / tolerance) ** 2) ** -2 / PHASE_ERROR**2
        positions = terms @ weights + misses
        weights = np.linalg.solve(normal + weighted @ terms, evidence + weighted @ positions)
    return Surface(middle, reach, weights, lines.centres[agree])


def _terms(points: Array, powers: Array = POWERS) -> Array:
    terms: Array = (points[:, None] ** powers).prod(axis=2)
    return terms


def _slopes(points: Array) -> Array:
    """Each term's derivative along x and y: (points, 2, terms)."""
    lowered = [(POWERS - axis).clip(0) for axis in np.eye(2, dtype=int)]
    return np.stack([_terms(points, lowered[a]) * POWERS[:, a] for a in (0, 1)], axis=1)

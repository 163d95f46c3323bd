"""Generated slices, and the changes that scanners and users make to real ones."""

from collections.abc import Callable

import cv2
import numpy as np

from clinfer.arrays import Array
from clinfer.tasks.mri.atlas import WHITE_MATTER, blur

Change = Callable[[Array, np.random.Generator], Array]


def phantom(mean: Array, random: np.random.Generator, atrophy: float = 0.0) -> Array:
    """Nobody's brain: one of the atlas's means, with random folds. `atrophy` is from 0 to 1."""
    folds = blur(random.standard_normal(mean.shape, np.float32), 2.6)
    closeness = np.exp(-((folds / folds.std() / 0.55) ** 2))  # 1 along winding lines
    share = mean / WHITE_MATTER
    folded = np.clip((1 - share) * 4, 0, 1) * np.clip(share * 2.5 - 0.5, 0, 1)
    depth = share + folded * (0.2 - 0.55 * closeness) - 0.12 * atrophy
    levels = np.interp(depth, [0.3, 0.5, 0.7, 0.85], [30, 115, 145, WHITE_MATTER])
    return _bytes((blur(levels, 0.6) + random.normal(0, 3, mean.shape)) * (mean > 0))


def with_skull(picture: Array, random: np.random.Generator) -> Array:
    """Add dark bone and a bright scalp around a stripped slice."""
    padded = np.pad(picture, 16)
    brain = np.zeros_like(padded)
    cv2.fillConvexPoly(
        brain, cv2.convexHull(cv2.findNonZero(cv2.inRange(padded, (20,), (255,)))), (1,)
    )
    distance = cv2.distanceTransform(1 - brain, cv2.DIST_L2, 5)
    bone, scalp = random.uniform(3, 8), random.uniform(4, 9)
    level = np.percentile(padded[brain > 0], 85) * random.uniform(0.7, 1.3)
    layers = np.where(distance < bone, 15, level) * (distance > 0) * (distance < bone + scalp)
    return _bytes(np.where(brain, padded, blur(layers, 0.8)))


def rescaled(picture: Array, random: np.random.Generator) -> Array:
    factor = 2 ** random.uniform(-1, 1)
    method = cv2.INTER_AREA if factor < 1 else cv2.INTER_LINEAR
    return cv2.resize(picture, None, fx=factor, fy=factor, interpolation=method)


def padded(picture: Array, random: np.random.Generator) -> Array:
    return np.pad(picture, random.integers(0, 100, (2, 2)))


def rotated(picture: Array, random: np.random.Generator) -> Array:
    picture = np.pad(picture, 12)
    rows, columns = picture.shape
    matrix = cv2.getRotationMatrix2D((columns / 2, rows / 2), random.uniform(-15, 15), 1)
    return cv2.warpAffine(picture, matrix, (columns, rows))


def rescanned(picture: Array, random: np.random.Generator) -> Array:
    """Another scanner's contrast, shading, sharpness, noise and compression."""
    values = (picture / np.float32(255)) ** 2 ** random.uniform(-0.6, 0.5) * (picture > 12)
    y, x = (np.linspace(-1, 1, length) for length in picture.shape)
    values *= 1 + random.normal(0, 0.08) * x + random.normal(0, 0.08) * y[:, None]
    values += random.uniform(-1, 1.2) * (values - blur(values, 1))
    values += random.normal(0, random.uniform(0, 0.05), picture.shape) * (picture > 12)
    quality = [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(70, 101))]
    return np.asarray(cv2.imdecode(cv2.imencode(".jpg", _bytes(values * 220), quality)[1], 0))


CHANGES: dict[str, Change] = {
    "skull added": with_skull,
    "rescaled by 0.5 to 2": rescaled,
    "padded": padded,
    "rotated up to 15°": rotated,
    "another scanner simulated": rescanned,
}


def _bytes(values: Array) -> Array:
    return np.clip(np.rint(values), 0, 255).astype(np.uint8)

"""Finds the paper's 5 mm grid, tile by tile, in the spectrum.

Each family of grid lines is a wave with harmonics. A tile's wave vector says which way the lines
run there and how far apart they are, whatever the light and whatever is printed over them.
"""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from clinfer.arrays import Array

SQUARE_MM = 5
TILES_ALONG = 8
ANGLES = 120  # over half a turn
FREQUENCY_STEP = 0.02  # in the logarithm
FEWEST_SQUARES = 3.2  # in a tile
USUAL_SQUARES = 60  # along a picture, which tells the 5 mm grid from its harmonics
SMALLEST_SQUARE_PX = 7
HARMONICS = (1, 2, 3, 4, 5)
# How far perspective may take one tile from the page's usual lines, in steps of each kind.
ANGLE_REACH, FREQUENCY_REACH = 11, 13
CLEAR_COMB = 2.5
FEWEST_TILES = 6
FAINT_LINE = 60  # grey levels; darker ink counts for no more
SAME_IN_BANDS = 0.65


@dataclass(frozen=True)
class Lines:
    """One family of grid lines, in the tiles that show it clearly."""

    centres: Array  # (tiles, 2): x and y in pixels
    waves: Array  # (tiles, 2): squares per pixel, along x and y
    tiles: Array  # (tiles, side, side): their fine detail, faded toward the edges

    def phases(self, waves: Array) -> Array:
        """Where each tile's centre lies within a square, as a complex number's angle."""
        offsets = np.arange(self.tiles.shape[1]) - (self.tiles.shape[1] - 1) / 2
        along_x, along_y = np.exp(-2j * np.pi * waves.T[..., None] * offsets).astype(np.complex64)
        phases: Array = (along_y[:, None] @ self.tiles @ along_x[..., None]).ravel()
        return phases


def find_grid(grey: Array) -> tuple[Lines, Lines] | None:
    """The lines that count squares rightward, and those that count them downward."""
    side = min(128 if max(grey.shape) < 1500 else 192, min(grey.shape) // 32 * 32)
    centres, tiles = _tiles(grey, side)
    combs = np.stack([_comb(tile) for tile in tiles])
    # Both families at once, as they are near right angles and about equally spaced.
    tolerant = np.stack([cv2.dilate(comb, np.ones((3, 3))) for comb in combs]).clip(0)
    votes = cv2.GaussianBlur(np.tile((tolerant**2).sum(axis=0), (2, 1)), (0, 0), 1.5)
    quarter = ANGLES // 2
    first = votes[ANGLES - quarter // 2 : ANGLES + quarter // 2]
    second = votes[quarter // 2 : quarter // 2 + quarter]
    joint = first * cv2.dilate(second, np.ones((9, 9)))
    squares = FEWEST_SQUARES * np.exp(np.arange(joint.shape[1]) * FREQUENCY_STEP) / side
    joint *= np.exp(-((np.log(squares * max(grey.shape) / USUAL_SQUARES) / 0.5) ** 2))
    angle, frequency = map(int, np.unravel_index(joint.argmax(), joint.shape))
    families = []
    for usual in (angle - quarter // 2, angle + quarter // 2):
        waves, clarity = _waves_near(combs, usual, frequency, side)
        clear = clarity > CLEAR_COMB
        if clear.sum() < FEWEST_TILES:
            return None
        families.append(Lines(centres[clear], waves[clear], tiles[clear]))
    return families[0], families[1]


def upright_frequency(grey: Array, rough: float) -> float | None:
    """Squares per pixel along x, to a few parts in 100,000; None unless the lines are upright.

    Upright lines, as an export has them, look the same in every band across the picture.
    """
    darkness = cv2.min(cv2.dilate(grey, np.ones((1, 5), np.uint8)) - grey, FAINT_LINE)
    bands = np.diff(
        [
            cv2.reduce(band, 0, cv2.REDUCE_AVG, dtype=cv2.CV_32F)[0]
            for band in np.array_split(darkness, 4)
        ]
    )
    bands /= np.linalg.norm(bands, axis=1, keepdims=True) + 1e-9
    profile = bands.mean(axis=0)
    if profile @ profile < SAME_IN_BANDS:
        return None
    length = 32 * 2048
    spectrum = abs(np.fft.rfft(profile * np.hanning(len(profile)) ** 0.25, length))
    near = rough * np.linspace(0.985, 1.015, 1201)
    harmonics = np.interp(np.outer(HARMONICS, near) * length, np.arange(len(spectrum)), spectrum)
    return float(near[np.square(harmonics).sum(axis=0).argmax()])


def _tiles(grey: Array, side: int) -> tuple[Array, Array]:
    detail = cv2.dilate(grey, np.ones((7, 7), np.uint8)) - grey
    step = max(grey.shape) / TILES_ALONG
    tops, lefts = (
        np.linspace(0, size - side, max(4, round(size / step))).astype(int) for size in grey.shape
    )
    corners = np.array([(left, top) for top in tops for left in lefts])
    tiles = np.array([detail[y : y + side, x : x + side] for x, y in corners], np.float32)
    # Ink is much darker than the grid, and would drown it.
    sample = np.sort(tiles[:, ::5, ::5].reshape(len(tiles), -1))
    np.minimum(tiles, 1.5 * sample[:, sample.shape[1] * 3 // 4, None, None] + 6, out=tiles)
    tiles -= tiles.mean(axis=(1, 2), keepdims=True)
    tiles *= cv2.createHanningWindow((side, side), cv2.CV_32F)
    return corners + (side - 1) / 2, tiles


@cache
def _polar_mesh(side: int) -> tuple[Array, Array]:
    """Where in a tile's spectrum each angle and logarithm of frequency lies."""
    radii = np.exp(np.arange(np.log(FEWEST_SQUARES / 2), np.log(side / 2), FREQUENCY_STEP))
    angles = np.arange(ANGLES)[:, None] * np.pi / ANGLES
    x, y = (radii * np.cos(angles)) % side, radii * np.sin(angles)
    return x.astype(np.float32), y.astype(np.float32)


def _steps(ratio: float) -> int:
    return round(float(np.log(ratio)) / FREQUENCY_STEP)


def _comb(tile: Array) -> Array:
    """By angle and frequency: how far the harmonics stand out, less what lies between them."""
    side = len(tile)
    spectrum = cv2.dft(tile, flags=cv2.DFT_COMPLEX_OUTPUT)[: side // 2 + 2]
    strength = abs(spectrum.view(np.complex64)[..., 0])
    polar = cv2.remap(strength, *_polar_mesh(side), cv2.INTER_LINEAR, None, cv2.BORDER_WRAP)
    background = cv2.blur(polar.mean(axis=0, keepdims=True), (31, 1)) + 1
    count = _steps(side / SMALLEST_SQUARE_PX / FEWEST_SQUARES)
    peaks = cv2.log(cv2.max(polar / background, 1.0))
    peaks = cv2.copyMakeBorder(peaks, 0, 0, 0, _steps(2), cv2.BORDER_CONSTANT)
    comb = np.zeros((ANGLES, count), np.float32)
    for harmonic in HARMONICS:
        on, between = _steps(2 * harmonic), _steps(2 * harmonic - 1)
        comb += peaks[:, on : on + count]
        comb -= peaks[:, between : between + count]
    return comb


def _waves_near(combs: Array, angle: int, frequency: int, side: int) -> tuple[Array, Array]:
    """Each tile's clearest wave near the usual one, and its comb's value."""
    angles = np.arange(angle - ANGLE_REACH, angle + ANGLE_REACH + 1)
    lowest = max(frequency - FREQUENCY_REACH, 0)
    near = combs[:, angles % ANGLES, lowest : frequency + FREQUENCY_REACH + 1]
    inner = near[:, 1:-1, 1:-1]
    best = np.unravel_index(inner.reshape(len(near), -1).argmax(axis=1), inner.shape[1:])
    tile, row, column = np.arange(len(near)), best[0] + 1, best[1] + 1
    top = near[tile, row, column]

    def summit(before: Array, after: Array) -> Array:
        shift: Array = (after - before) / np.maximum(2 * (2 * top - before - after), 1e-6)
        return shift.clip(-1, 1)

    turn = angles[row] + summit(near[tile, row - 1, column], near[tile, row + 1, column])
    step = lowest + column + summit(near[tile, row, column - 1], near[tile, row, column + 1])
    radians, per_pixel = (
        turn * np.pi / ANGLES,
        FEWEST_SQUARES * np.exp(step * FREQUENCY_STEP) / side,
    )
    return np.column_stack([np.cos(radians), np.sin(radians)]) * per_pixel[:, None], top

"""Resamples a picture so that the paper lies flat and square, at the working scale."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.polynomial.polynomial import polyvander, polyvander2d

from clinfer.arrays import Array
from clinfer.tasks.ecg.digitise.grid import SQUARE_MM, find_grid, upright_frequency
from clinfer.tasks.ecg.digitise.segment import BLOCK, PX_PER_MM
from clinfer.tasks.ecg.digitise.surface import fit_surface

SURVEY_PX = 2200  # a picture is halved until it is shorter than this, to look for the grid
SQUARE_PX = SQUARE_MM * PX_PER_MM
INVERSION_STEPS = 12
BEYOND_GRID_PX = 60 * PX_PER_MM  # traces are sought this far from where the grid was seen
LARGEST_FLAT_PX = 5_000_000  # A3 with margins; it bounds the segmenter's time and memory
USUAL_PAGE_MM = 285
DEGREE = 4
SKEWS = np.radians(np.arange(-12, 12.1, 0.25))
UNIT_SQUARE = np.stack(np.meshgrid(*[np.linspace(0, 1, 9)] * 2), axis=-1).reshape(-1, 2)


class Picture:
    """An RGB picture and its halvings, which are made when first needed."""

    def __init__(self, rgb: Array) -> None:
        self.size = np.array(rgb.shape[1::-1])
        self._levels = [rgb]

    def halved(self, times: int) -> Array:
        while len(self._levels) <= times:
            last = self._levels[-1]
            height, width = last.shape[0] // 2, last.shape[1] // 2
            even = last[: 2 * height, : 2 * width]
            self._levels.append(cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA))
        return self._levels[times]

    def survey(self) -> tuple[Array, int]:
        """A small copy of the darkest colour, in which any grid shows, and how much smaller."""
        times = max(0, int(np.log2(self.size.max() / SURVEY_PX) + 1))
        red, green, blue = cv2.split(self.halved(times))
        return cv2.min(cv2.min(red, green), blue), 2**times


@dataclass(frozen=True)
class View:
    """A rectangle of paper: a polynomial takes its unit square to the picture's pixels."""

    size: Array  # width and height when flat, in pixels
    weights: Array  # (terms, 2)
    from_grid: bool

    @classmethod
    def through(cls, flat: Array, seen: Array, from_grid: bool) -> "View":
        """The view that shows the points `seen` at `flat`, and no more than their bounding box."""
        low, size = flat.min(axis=0), np.ptp(flat, axis=0)
        return cls(size, _fit((flat - low) / size, seen), from_grid)

    def to_picture(self, flat: Array) -> Array:
        points: Array = _terms(flat / self.size) @ self.weights
        return points

    def turned(self) -> "View":
        """A quarter turn."""
        seen = _terms(UNIT_SQUARE) @ self.weights
        turned = np.column_stack([1 - UNIT_SQUARE[:, 1], UNIT_SQUARE[:, 0]])
        return View(self.size[::-1], _fit(turned, seen), self.from_grid)

    def sheared(self, slant: float) -> "View":
        """Straighten lines that run `slant` pixels to the right for each pixel down."""
        flat = UNIT_SQUARE * self.size
        seen = self.to_picture(flat + np.outer(flat[:, 1] - self.size[1] / 2, (slant, 0)))
        return replace(self, weights=_fit(UNIT_SQUARE, seen))

    def rescaled(self, factor: float) -> "View":
        return replace(self, size=self.size * factor, from_grid=False)

    def stretch(self) -> float:
        """The logarithm of how much more it enlarges the picture one way than the other."""
        across, down = np.linalg.norm(self._steps(), axis=1)
        return float(abs(np.log(across / down)))

    def _steps(self) -> Array:
        """In the picture, at the view's middle: one pixel across, and one down."""
        around = self.to_picture(self.size / 2 + np.array([[0, 0], [1, 0], [0, 1]]))
        steps: Array = around[1:] - around[0]
        return steps

    def flatten(self, picture: Picture) -> Array:
        """RGB, with sides that the segmenter takes."""
        width, height = (np.ceil(self.size / BLOCK) * BLOCK).astype(int).tolist()
        stride = np.sqrt(abs(np.linalg.det(self._steps())))
        times = max(0, int(np.log2(stride * 1.1)))  # sampling more sparsely would lose thin lines
        across = polyvander(np.arange(width) / self.size[0], DEGREE)
        down = polyvander(np.arange(height) / self.size[1], DEGREE)
        weights = self.weights / 2**times
        weights[0] += 0.5 / 2**times - 0.5
        x, y = (
            (down @ axis.reshape(DEGREE + 1, -1).T).astype(np.float32) @ across.T.astype(np.float32)
            for axis in weights.T
        )
        source = picture.halved(times)
        paper = np.median(source[::23, ::23], axis=(0, 1)).tolist()
        return cv2.remap(source, x, y, cv2.INTER_LINEAR, None, cv2.BORDER_CONSTANT, paper)


def view_by_grid(picture: Picture) -> View | None:
    grey, shrink = picture.survey()
    size = np.array(grey.shape[::-1])
    families = find_grid(grey)
    if families is None:
        return None
    across, down = (fit_surface(lines, size) for lines in families)
    if across is None or down is None:
        return None

    def flat_of(points: Array) -> Array:
        flat: Array = np.column_stack([across(points), down(points)]) * SQUARE_PX
        return flat

    support = np.concatenate([across.support, down.support])
    marks = flat_of(support)
    if np.ptp(support, axis=0).min() < BLOCK:
        return None
    to_seen = np.linalg.lstsq(marks - marks.mean(axis=0), support - support.mean(axis=0))[0]
    seen = UNIT_SQUARE * (size - 1)
    # The lines are compared only where the grid was seen: a header has none.
    (left, top), (right, bottom) = np.percentile(support, [0, 100], axis=0).astype(int)
    strips = grey[top : bottom + 1], cv2.transpose(grey[:, left : right + 1])
    rough = 1 / (SQUARE_PX * np.diag(to_seen))
    exact = list(map(upright_frequency, strips, rough))
    if None not in exact:  # an export needs no correction, and would only take on the fit's noise
        flat = seen * SQUARE_PX * np.array(exact)
    else:
        in_sight = flat_of(seen)
        low = np.maximum(marks.min(axis=0) - BEYOND_GRID_PX, in_sight.min(axis=0))
        high = np.minimum(marks.max(axis=0) + BEYOND_GRID_PX, in_sight.max(axis=0))
        flat = low + UNIT_SQUARE * (high - low)
        seen = support.mean(axis=0) + (flat - marks.mean(axis=0)) @ to_seen
        for _ in range(INVERSION_STEPS):
            seen = (seen + 0.8 * (flat - flat_of(seen)) @ to_seen).clip(-size, 2 * size)
    view = View.through(flat, (seen + 0.5) * shrink - 0.5, from_grid=True)
    return view if view.size.prod() <= LARGEST_FLAT_PX and view.size.min() > BLOCK else None


def view_by_ink(picture: Picture) -> View:
    """Without a grid: turn the picture until its ink lies in rows, and guess that it is a page."""
    grey, _ = picture.survey()
    zoom = 500 / max(grey.shape)
    small = cv2.resize(grey, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    ink = cv2.morphologyEx(small, cv2.MORPH_BLACKHAT, np.ones((5, 5), np.uint8))
    y, x = np.nonzero(ink >= max(np.percentile(ink, 95), 8))

    def sharpness(skew: float) -> float:
        cos, sin = np.cos(skew), np.sin(skew)
        profiles = (
            np.bincount((p + 500.5).astype(int)) for p in (y * cos - x * sin, x * cos + y * sin)
        )
        return max(float(np.square(np.diff(profile)).sum()) for profile in profiles)

    skew = max(sorted(SKEWS, key=abs), key=sharpness)
    turn = np.array([[np.cos(skew), -np.sin(skew)], [np.sin(skew), np.cos(skew)]])
    seen = UNIT_SQUARE * (picture.size - 1)
    return View.through(seen @ turn * USUAL_PAGE_MM * PX_PER_MM / picture.size.max(), seen, False)


def _terms(unit: Array) -> Array:
    return polyvander2d(unit[:, 0], unit[:, 1], (DEGREE, DEGREE))


def _fit(unit: Array, seen: Array) -> Array:
    return np.linalg.lstsq(_terms(unit), seen)[0]

"""Cuts the atlas's axial slices out of a whole head, however it lay in the scanner."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from clinfer.arrays import Array
from clinfer.tasks.mri.alignment import Aligner, Fit
from clinfer.tasks.mri.atlas import CENTRE, HEIGHTS, TOP
from clinfer.tasks.mri.checks import MIN_MATCH
from clinfer.tasks.mri.head import find_head

FIELD_MM = 272
SEARCH_REACH_MM, SEARCH_STEP_MM = 132, 8
SEARCH_PITCHES = np.radians([0, -16, 16])
SEARCH_FINALISTS = 8
PROBE_PIXEL_MM = 2
PROBE_HEIGHTS = (7, 15.5, 24)
LEVELLING_ROUNDS = 6
BRAIN_SIZES = (0.7, 1.3)  # mm in the head for each mm in the atlas
CUT_HEIGHTS = np.arange(0.5, HEIGHTS - 1, 2)


@dataclass(frozen=True)
class Plane:
    """In mm, with the volume's middle at 0."""

    centre: Array
    axes: Array  # orthonormal columns: along a row, down a column, and the normal

    def raised(self, millimetres: float) -> "Plane":
        return Plane(self.centre + millimetres * self.axes[:, 2], self.axes)


class Volume:
    def __init__(self, frames: Array, steps: Array, depths: Array) -> None:
        """`steps` has as columns the mm moved by one column, one row and 1 mm of `depths`."""
        self._frames = frames
        self._to_indices = np.linalg.inv(steps)
        self._depths = depths
        self._middle = np.array([frames.shape[2] - 1, frames.shape[1] - 1, depths[-1]]) / 2
        self._background = frames[::4, ::4, ::4].min()

    def cut(self, plane: Plane, pixel_mm: int = 1) -> Array:
        """A square picture of the plane, interpolated linearly."""
        along = np.arange(-FIELD_MM // 2, FIELD_MM // 2, pixel_mm, dtype=np.float32)
        origin = (self._to_indices @ plane.centre + self._middle).tolist()
        slopes = (self._to_indices @ plane.axes[:, :2]).tolist()
        x, y, depth = (
            o + u * along + v * along[:, None] for o, (u, v) in zip(origin, slopes, strict=True)
        )
        count, rows, columns = self._frames.shape
        inside = (x >= 0) & (x < columns - 1) & (y >= 0) & (y < rows - 1)
        inside &= (depth >= 0) & (depth < self._depths[-1])
        z = np.interp(depth[inside], self._depths, np.arange(count))
        points = np.stack([np.minimum(z, count - 1.001), y[inside], x[inside]])
        corners = points.astype(np.intp)
        first = np.ravel_multi_index(tuple(corners), self._frames.shape)
        others = np.ravel_multi_index(tuple(np.indices((2, 2, 2))), self._frames.shape)
        values = self._frames.take(first + others[..., None])
        for share in (points - corners).astype(np.float32):
            values = values[0] + (values[1] - values[0]) * share
        picture = np.full(inside.shape, self._background, np.float32)
        picture[inside] = values
        return picture


@dataclass(frozen=True)
class _Sighting:
    """What one cut says about the plane through the atlas's middle height."""

    plane: Plane  # the cut, centred on the brain
    fit: Fit
    size: float
    slope: Array  # mm that the true plane's normal leans for each mm of the cut's own

    @property
    def middle(self) -> Array:
        return self.plane.raised((TOP / 2 - self.fit.height - self.fit.beyond) * self.size).centre


def atlas_cuts(volume: Volume, aligner: Aligner) -> Iterator[list[Array]]:
    """Slices at CUT_HEIGHTS, for each axis across which a brain is found.

    The header's vertical comes first; the others are for headers that are wrong or absent.
    """
    for turn in range(3):
        found = _search(volume, aligner, np.roll(np.eye(3), turn, axis=0))
        if found:
            plane, size = _levelled(volume, aligner, found)
            yield [volume.cut(plane.raised((h - TOP / 2) * size)) for h in CUT_HEIGHTS]


def _search(volume: Volume, aligner: Aligner, axes: Array) -> _Sighting | None:
    scored = []
    for pitch in SEARCH_PITCHES:
        through_middle = Plane(np.zeros(3), axes @ cv2.Rodrigues(np.array([pitch, 0, 0]))[0])
        for offset in range(-SEARCH_REACH_MM, SEARCH_REACH_MM, SEARCH_STEP_MM):
            plane = through_middle.raised(offset)
            if head := find_head(volume.cut(plane, 2 * PROBE_PIXEL_MM)):
                start = aligner.starts(head.clipped, head.ellipse)[0]
                if _size(start, head.to_original * 2 * PROBE_PIXEL_MM):
                    scored.append((start.match, plane))
    scored.sort(key=lambda pair: -pair[0])
    sightings = filter(None, (_sight(volume, aligner, p) for _, p in scored[:SEARCH_FINALISTS]))
    return max(sightings, key=lambda sighting: sighting.fit.match, default=None)


def _levelled(volume: Volume, aligner: Aligner, found: _Sighting) -> tuple[Plane, float]:
    """The plane through the atlas's middle height, with its normal upward, and the brain's size."""
    below, above = (_sight(volume, aligner, found.plane.raised(mm)) or found for mm in (-6, 6))
    plane, size = found.plane, found.size
    if below.fit.height > above.fit.height:
        plane = Plane(plane.centre, plane.axes * [1, -1, -1])
    plane = plane.raised((TOP / 2 - found.fit.height) * size)
    for _ in range(LEVELLING_ROUNDS):
        probes = (plane.raised((height - TOP / 2) * size) for height in PROBE_HEIGHTS)
        seen = [s for probe in probes if (s := _sight(volume, aligner, probe))]
        if not seen:
            break
        lean = np.cross([0, 0, 1], np.r_[np.mean([s.slope for s in seen], axis=0), 0])
        middle = np.median([s.middle for s in seen], axis=0)
        plane = Plane(middle, plane.axes @ cv2.Rodrigues(lean)[0])
        size = float(np.median([s.size for s in seen]))
    return plane, size


def _sight(volume: Volume, aligner: Aligner, plane: Plane) -> _Sighting | None:
    head = find_head(volume.cut(plane, PROBE_PIXEL_MM))
    if head is None:
        return None
    fit = aligner.align(head.clipped, head.ellipse)
    size = _size(fit, head.to_original * PROBE_PIXEL_MM)
    if not size or fit.match < MIN_MATCH:
        return None
    to_mm = (head.to_original @ fit.pose * PROBE_PIXEL_MM)[:2]
    centre = plane.centre + plane.axes[:, :2] @ (to_mm @ [*CENTRE, 1] - FIELD_MM // 2)
    slope = np.linalg.solve(to_mm[:, :2].T, fit.tilt) * size
    return _Sighting(Plane(centre, plane.axes), fit, size, slope)


def _size(fit: Fit, to_mm: Array) -> float | None:
    """The brain's size beside the atlas's, if a person's could be so."""
    size = float(np.sqrt(abs(np.linalg.det((to_mm @ fit.pose)[:2, :2]))))
    return size if BRAIN_SIZES[0] < size < BRAIN_SIZES[1] else None

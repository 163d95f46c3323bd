"""Finds rows of traces in a picture, trying the views of it in turn."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from clinfer.arrays import Array
from clinfer.runtime import Graph
from clinfer.tasks.ecg.digitise.columns import USUAL_ROW_PX, extent, without_scraps
from clinfer.tasks.ecg.digitise.flatten import (
    LARGEST_FLAT_PX,
    Picture,
    View,
    view_by_grid,
    view_by_ink,
)
from clinfer.tasks.ecg.digitise.rows import follow_rows
from clinfer.tasks.ecg.digitise.segment import BLOCK, CELL, Maps, probability, segment

FEWEST_ROWS = 3
NEAR_SCALE = 0.1  # in the logarithm: the segmenter does as well this far from the working scale


@dataclass(frozen=True)
class Sighting:
    """The rows of traces in one view of the picture."""

    view: View
    flat: Array  # the picture in that view
    maps: Maps
    rows: Array
    upside_down: bool = False

    def half_turned(self) -> "Sighting":
        rows = len(self.maps.path) * CELL - 1 - self.rows[::-1, ::-1]
        return Sighting(self.view, self.flat, self.maps.half_turned(), rows, not self.upside_down)

    def upright(self) -> Array:
        return cv2.rotate(self.flat, cv2.ROTATE_180) if self.upside_down else self.flat

    def to_picture(self, points: Array) -> Array:
        far_corner = np.array(self.maps.change.shape[::-1]) * CELL - 1
        flat = far_corner - points if self.upside_down else points
        return self.view.to_picture(flat).astype(np.float32)

    def length(self) -> float:
        start, end = extent(self.rows, self.maps.path)
        return end - start

    def share(self, log_odds: Array) -> float:
        """The mean chance that a map of blocks gives along the traces."""
        row, x = np.nonzero(~np.isnan(self.rows))
        block = (self.rows[row, x] // BLOCK).astype(int).clip(0, len(log_odds) - 1)
        return float(probability(log_odds[block, x // BLOCK]).mean())


def sightings(picture: Picture, graph: Graph) -> Iterator[Sighting]:
    """Ways to see the page, most trusted first: the grid may be missing, or of another size."""
    for find_view in (view_by_grid, view_by_ink):
        view = find_view(picture)
        for way in sorted([view, view.turned()], key=lambda way: -way.size[0]) if view else []:
            sighting = look(picture, way, graph)
            if len(sighting.rows) < FEWEST_ROWS:
                continue
            zoom = USUAL_ROW_PX / sighting.length()
            near_scale = abs(np.log(zoom)) < NEAR_SCALE
            if not near_scale and way.stretch() > NEAR_SCALE:
                break  # one family of the grid's lines was miscounted
            if way.from_grid or near_scale:
                yield sighting
            if not near_scale and way.size.prod() * zoom**2 <= LARGEST_FLAT_PX:
                yield look(picture, way.rescaled(zoom), graph)
            break


def look(picture: Picture, view: View, graph: Graph) -> Sighting:
    flat = view.flatten(picture)
    maps = segment(flat, graph)
    sighting = Sighting(view, flat, maps, without_scraps(follow_rows(maps)))
    upside_down = len(sighting.rows) and sighting.share(maps.upside_down) > 0.5
    return sighting.half_turned() if upside_down else sighting

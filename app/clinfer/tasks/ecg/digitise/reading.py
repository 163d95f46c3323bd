"""The digitiser's steps in order: flatten, segment, follow, arrange, scale and sample."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from clinfer.arrays import Array
from clinfer.errors import Unjudgeable
from clinfer.runtime import Graph
from clinfer.tasks.ecg.digitise import refusals
from clinfer.tasks.ecg.digitise.arrangement import (
    Arrangement,
    arrangements,
    check_limb_leads,
    print_slant,
)
from clinfer.tasks.ecg.digitise.columns import USUAL_ROW_PX, extent, without_scraps
from clinfer.tasks.ecg.digitise.flatten import (
    LARGEST_FLAT_PX,
    Picture,
    View,
    view_by_grid,
    view_by_ink,
)
from clinfer.tasks.ecg.digitise.pulses import find_pulses, pulse_heights, standard_gain
from clinfer.tasks.ecg.digitise.rows import follow_rows
from clinfer.tasks.ecg.digitise.sampling import Scale, Trace, sample_leads
from clinfer.tasks.ecg.digitise.segment import BLOCK, CELL, Maps, probability, segment
from clinfer.tasks.ecg.leads import Leads

SHORTEST_PX, NARROWEST_PX = 600, 160
LONGEST_SHAPE = 8  # length to width; three rows at 50 mm/s are about 6
DARK_SCREEN = 60  # grey levels
FEWEST_ROWS = 3
NEAR_SCALE = 0.1  # in the logarithm: the segmenter does as well this far from the working scale
SURELY_SLOW, SURELY_FAST = 0.6, 0.85  # shares of the traces that look drawn at 50 mm/s
USUAL_GAIN = 10.0
# A lead's mean span. Under it lie 7% of PTB-XL's records, and 89% of them at half their size.
SMALLEST_WITHOUT_PULSE_MV = 0.9


@dataclass(frozen=True)
class Reading:
    leads: Leads
    layout: str
    speed_mm_s: float
    limb_gain_mm_mv: float
    chest_gain_mm_mv: float
    order: Literal["standard", "cabrera"]
    warnings: list[str]
    traces: list[Trace]  # in the pixels of the picture that was read


@dataclass(frozen=True)
class _Sighting:
    """The rows of traces in one view of the picture."""

    view: View
    maps: Maps
    rows: Array
    upside_down: bool = False

    def half_turned(self) -> "_Sighting":
        rows = len(self.maps.path) * CELL - 1 - self.rows[::-1, ::-1]
        return _Sighting(self.view, self.maps.half_turned(), rows, not self.upside_down)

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


def digitise(pixels: Array, graph: Graph, gain: float | None = None) -> Reading:
    """Read a uint8 picture, RGB or grey, with the segmenter `graph`; or raise `Unjudgeable`.

    `gain`, in mm/mV, is for a page that shows no calibration pulse.
    """
    if max(pixels.shape[:2]) < SHORTEST_PX or min(pixels.shape[:2]) < NARROWEST_PX:
        raise refusals.too_small(SHORTEST_PX)
    if max(pixels.shape[:2]) > LONGEST_SHAPE * min(pixels.shape[:2]):
        raise refusals.no_traces()
    rgb = pixels if pixels.ndim == 3 else cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB)
    picture = Picture(_dark_on_light(rgb))
    refusal = None
    for sighting in _sightings(picture, graph):
        try:
            return _read(*_arrange(picture, sighting, graph), gain)
        except Unjudgeable as error:
            refusal = refusal or error
    raise refusal or refusals.no_traces()


def _dark_on_light(rgb: Array) -> Array:
    """Invert a screenshot of bright traces on black. Paper on a dark desk has bright areas."""
    step = max(1, max(rgb.shape) // 200)
    if np.percentile(rgb[::step, ::step, 1], 85) > DARK_SCREEN:
        return rgb
    red, green, blue = cv2.split(rgb)
    return cv2.cvtColor(255 - cv2.max(cv2.max(red, green), blue), cv2.COLOR_GRAY2RGB)


def _sightings(picture: Picture, graph: Graph) -> Iterator[_Sighting]:
    """Ways to see the page, most trusted first: the grid may be missing, or of another size."""
    for find_view in (view_by_grid, view_by_ink):
        view = find_view(picture)
        for way in sorted([view, view.turned()], key=lambda way: -way.size[0]) if view else []:
            sighting = _look(picture, way, graph)
            if len(sighting.rows) < FEWEST_ROWS:
                continue
            zoom = USUAL_ROW_PX / sighting.length()
            near_scale = abs(np.log(zoom)) < NEAR_SCALE
            if way.from_grid or near_scale:
                yield sighting
            if not near_scale and way.size.prod() * zoom**2 <= LARGEST_FLAT_PX:
                yield _look(picture, way.rescaled(zoom), graph)
            break


def _look(picture: Picture, view: View, graph: Graph) -> _Sighting:
    maps = segment(view.flatten(picture), graph)
    sighting = _Sighting(view, maps, without_scraps(follow_rows(maps)))
    upside_down = len(sighting.rows) and sighting.share(maps.upside_down) > 0.5
    return sighting.half_turned() if upside_down else sighting


def _arrange(picture: Picture, sighting: _Sighting, graph: Graph) -> tuple[_Sighting, Arrangement]:
    """Find how the leads are laid out, after squaring a print that leans against the grid."""
    found = arrangements(sighting.rows, sighting.maps)
    if slant := print_slant(sighting.rows, found):
        sighting = _look(picture, sighting.view.sheared(slant), graph)
        found = arrangements(sighting.rows, sighting.maps)
    return sighting, found[0]


def _read(sighting: _Sighting, arrangement: Arrangement, gain: float | None) -> Reading:
    check_limb_leads(sighting.rows, arrangement)
    scale, stretch, is_assumed = _scale(sighting, arrangement, gain)
    leads, traces, warnings = sample_leads(sighting.rows, arrangement, stretch)
    if is_assumed:
        if np.ma.masked_invalid(leads.millivolts).ptp(axis=1).mean() < SMALLEST_WITHOUT_PULSE_MV:
            raise refusals.unknown_gain()
        warnings.insert(0, "No calibration pulse was found, so 10 mm/mV was assumed.")
    return Reading(
        leads=leads,
        layout=arrangement.layout.name,
        speed_mm_s=scale.speed,
        limb_gain_mm_mv=scale.limb_gain,
        chest_gain_mm_mv=scale.chest_gain,
        order="cabrera" if arrangement.cabrera else "standard",
        warnings=warnings,
        traces=[Trace(trace.lead, sighting.to_picture(trace.points)) for trace in traces],
    )


def _scale(
    sighting: _Sighting, found: Arrangement, gain: float | None
) -> tuple[Scale, Scale, bool]:
    """The scale as printed and as it is in this view, and whether its gain is only assumed."""
    fast = sighting.share(sighting.maps.fast)
    if SURELY_SLOW < fast < SURELY_FAST:
        raise refusals.unclear_speed()
    speed = 50.0 if fast >= SURELY_FAST else 25.0
    size = found.columns.width * found.layout.columns / USUAL_ROW_PX
    usual_size = abs(np.log(size)) < 0.15
    pulses = find_pulses(sighting.maps, sighting.rows)
    if not pulses:
        if not (sighting.view.from_grid and usual_size):
            raise refusals.no_scale()
        scale = Scale(speed, gain or USUAL_GAIN, gain or USUAL_GAIN)
        return scale, scale, gain is None
    if np.mean([pulse.hangs for pulse in pulses]) > 0.6:
        raise refusals.mirrored()
    zoom = 1.0 if sighting.view.from_grid else size
    heights = pulse_heights(pulses, found.layout, found.columns)
    limb, chest = (standard_gain(height / zoom) for height in heights)
    if limb is None or chest is None or not (usual_size or limb == USUAL_GAIN):
        raise refusals.no_scale()
    if gain not in (None, limb):
        raise refusals.other_gain()
    return Scale(speed, limb, chest), Scale(speed * zoom, limb * zoom, chest * zoom), False

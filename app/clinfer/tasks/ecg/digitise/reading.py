"""The digitiser's steps in order: flatten, segment, follow, arrange, scale and sample."""

from dataclasses import dataclass
from functools import cache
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
from clinfer.tasks.ecg.digitise.flatten import Picture
from clinfer.tasks.ecg.digitise.legend import read_legend
from clinfer.tasks.ecg.digitise.sampling import Trace, sample_leads
from clinfer.tasks.ecg.digitise.scale import Stated, check_fast_heart, find_scale
from clinfer.tasks.ecg.digitise.sighting import Sighting, look, sightings
from clinfer.tasks.ecg.leads import Leads

SHORTEST_PX, NARROWEST_PX = 600, 160
LONGEST_SHAPE = 8  # length to width; three rows at 50 mm/s are about 6
DARK_SCREEN = 60  # grey levels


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


def digitise(
    pixels: Array, graph: Graph, gain: float | None = None, speed: float | None = None
) -> Reading:
    """Read a uint8 picture, RGB or grey, with the segmenter `graph`; or raise `Unjudgeable`.

    `gain` in mm/mV, and `speed` in mm/s, are for a page that does not show its own.
    """
    if max(pixels.shape[:2]) < SHORTEST_PX or min(pixels.shape[:2]) < NARROWEST_PX:
        raise refusals.too_small(SHORTEST_PX)
    if max(pixels.shape[:2]) > LONGEST_SHAPE * min(pixels.shape[:2]):
        raise refusals.no_traces()
    rgb = pixels if pixels.ndim == 3 else cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB)
    picture = Picture(_dark_on_light(rgb))
    refusal = None
    for sighting in sightings(picture, graph):
        try:
            return _read(*_arrange(picture, sighting, graph), Stated(gain, speed))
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


def _arrange(picture: Picture, sighting: Sighting, graph: Graph) -> tuple[Sighting, Arrangement]:
    """Find how the leads are laid out, after squaring a print that leans against the grid."""
    found = arrangements(sighting.rows, sighting.maps)
    if slant := print_slant(sighting.rows, found):
        sighting = look(picture, sighting.view.sheared(slant), graph)
        found = arrangements(sighting.rows, sighting.maps)
    return sighting, found[0]


def _read(sighting: Sighting, arrangement: Arrangement, stated: Stated) -> Reading:
    check_limb_leads(sighting.rows, arrangement)
    legend = cache(lambda: read_legend(sighting.upright()))
    scale = find_scale(sighting, arrangement, stated, legend)
    leads, traces, warnings = sample_leads(sighting.rows, arrangement, scale.in_view)
    check_fast_heart(leads, legend)
    return Reading(
        leads=leads,
        layout=arrangement.layout.name,
        speed_mm_s=scale.printed.speed,
        limb_gain_mm_mv=scale.printed.limb_gain,
        chest_gain_mm_mv=scale.printed.chest_gain,
        order="cabrera" if arrangement.cabrera else "standard",
        warnings=[*scale.warnings, *warnings],
        traces=[Trace(trace.lead, sighting.to_picture(trace.points)) for trace in traces],
    )

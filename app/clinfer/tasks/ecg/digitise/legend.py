"""Finds the gain and the speed in a page's print, where its pulse and traces leave them open."""

from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from clinfer.arrays import Array
from clinfer.runtime import Graph
from clinfer.tasks.ecg.digitise.segment import ink_planes, probability

GRAPH_FILE = "legend.onnx"
STRIDE = 8  # pixels between the cells of its maps
# The maps, all log-odds: "10 mm/mV", any other gain, "25 mm/s", "50 mm/s", any other speed, and any
# text the right way round or mirrored.
USUAL_GAIN, OTHER_GAIN, SLOW, FAST, OTHER_SPEED, UPRIGHT, MIRRORED, MAPS = range(8)
SURE, SUSPECTED = 0.9, 0.5
FEWEST_MIRRORED_CELLS = 10  # about two leads' names


@dataclass(frozen=True)
class Legend:
    says_usual_gain: bool
    says_other_gain: bool  # for any of the leads
    speeds: set[float]  # of 25 and 50 mm/s
    says_other_speed: bool
    is_mirrored: bool


def read_legend(flat: Array) -> Legend:
    """`flat` is the RGB page at the working scale, the right way up."""
    chances = probability(_graph()(ink=ink_planes(flat)[None])["maps"][0])
    upright, mirrored = (chances[[UPRIGHT, MIRRORED]] > SURE).sum(axis=(1, 2))
    return Legend(
        says_usual_gain=bool(chances[USUAL_GAIN].max() > SURE),
        says_other_gain=bool(chances[OTHER_GAIN].max() > SUSPECTED),
        speeds={speed for speed, own in ((25.0, SLOW), (50.0, FAST)) if chances[own].max() > SURE},
        says_other_speed=bool(chances[OTHER_SPEED].max() > SURE),
        is_mirrored=bool(mirrored > max(upright, FEWEST_MIRRORED_CELLS)),
    )


@cache
def _graph() -> Graph:
    """It is part of the service and not of a model's folder, so that it guards every model."""
    return Graph(files(__package__).joinpath(GRAPH_FILE).read_bytes())

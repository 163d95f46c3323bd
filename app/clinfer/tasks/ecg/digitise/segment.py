"""Runs the segmenter, a small network that tells traces from grid, text and dirt."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from clinfer.arrays import Array
from clinfer.runtime import Graph

PX_PER_MM = 5.0  # the scale that pages are flattened to
CELL = 4  # the network answers for cells of 4 × 4 pixels; its first three maps, for each column
BLOCK = 32  # its verdicts on the print are for blocks of 32 × 32, which must tile the picture
PAPER_CELL = 32  # pixels over which the paper's brightness is taken as even

# The channels of its output `cells`, and then of `blocks`.
PATH, POINT, OFFSET = slice(0, 4), slice(4, 8), slice(8, 12)
HEIGHT, PULSE, CHANGE, CHANNELS = range(12, 16)
FAST, UPSIDE_DOWN, STEPPED, VERDICTS = range(4)
OFFSET_UNIT = 4.0  # pixels
HEIGHT_UNIT = 50.0


@dataclass(frozen=True)
class Maps:
    """What the network saw. Its maps have a row for each row of cells, or of blocks."""

    # One column for each column of pixels:
    path: Array  # log-odds that a trace passes through
    point: Array  # log-odds that a trace crosses the column's centre line here
    offset: Array  # from the cell's middle down to that crossing, in `OFFSET_UNIT`
    # One column for each cell:
    height: Array  # of the trace above its own baseline, in `HEIGHT_UNIT`
    pulse: Array  # log-odds of being under a calibration pulse
    change: Array  # log-odds that one lead gives way to the next
    # One column for each block, all log-odds:
    fast: Array  # that the traces were drawn at 50 mm/s
    upside_down: Array
    stepped: Array  # that a pulse has two levels, the lower for chest leads at half the gain

    def half_turned(self) -> "Maps":
        """The maps of the same picture upside down."""
        maps = Maps(*(values[::-1, ::-1] for values in vars(self).values()))
        return replace(
            maps, offset=-maps.offset, height=-maps.height, upside_down=-maps.upside_down
        )


def segment(flat: Array, graph: Graph) -> Maps:
    answer = graph(ink=ink_planes(flat)[None])
    cells = answer["cells"][0]
    path, point, offset = (
        cv2.merge(list(cells[part])).reshape(cells.shape[1], -1) for part in (PATH, POINT, OFFSET)
    )
    return Maps(path, point, offset, *cells[HEIGHT:], *answer["blocks"][0])


def ink_planes(rgb: Array) -> Array:
    """Darkness against the paper nearby, in the brighter of red and green, and in any colour.

    Black or blue ink is dark in both planes, and a red or green grid in the second alone.
    """
    height, width = rgb.shape[:2]
    sparse = cv2.resize(rgb, (width // 4, height // 4), interpolation=cv2.INTER_NEAREST)
    step = PAPER_CELL // 4
    paper = cv2.dilate(cv2.blur(sparse, (2, 2)), np.ones((step, step), np.uint8))
    paper = cv2.blur(paper[step // 2 :: step, step // 2 :: step], (3, 3))
    red, green, blue = cv2.split(cv2.divide(rgb, cv2.resize(paper, (width, height)), scale=255))
    brightest = cv2.max(red, green)
    darkest = cv2.min(cv2.min(red, green), blue)
    return 255 - np.stack([brightest, darkest])


def probability(log_odds: Array) -> Array:
    probabilities: Array = 0.5 + 0.5 * np.tanh(0.5 * log_odds)
    return probabilities


def cell_middle(cell: Array) -> Array:
    """The pixel coordinate of a cell's middle."""
    middle: Array = cell * CELL + (CELL - 1) / 2
    return middle

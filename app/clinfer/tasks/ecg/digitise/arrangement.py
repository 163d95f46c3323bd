"""Tells the layout and the order of the leads from physiology, so that no text need be read.

The six limb leads are mixes of two signals. Only under the true arrangement do the traces in
their places add up as they must.
"""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from clinfer.arrays import Array
from clinfer.tasks.ecg.digitise import refusals
from clinfer.tasks.ecg.digitise.columns import (
    Columns,
    find_columns,
    row_levels,
)
from clinfer.tasks.ecg.digitise.layouts import LAYOUTS, Layout, printed_order
from clinfer.tasks.ecg.digitise.segment import PX_PER_MM, Maps
from clinfer.tasks.ecg.leads import LIMB_FROM_I_AND_II

EDGE_PX = 2 * PX_PER_MM  # left out at each end of a lead, where separators and names lie
DRIFT_PX = 101  # slower changes are the paper's bends and each lead's own zero
FAINT = 0.03  # square pixels; traces that swing no more than this prove nothing
SLANTS = np.linspace(-0.03, 0.03, 17)  # pixels across for each pixel down
SLANT_GAIN = 0.7  # a slant has to shrink the misfit to this share
WORST_MISFIT = 0.5
CABRERA_HANDICAP = 1.6  # neighbouring chest leads come close to obeying that order's sums
CLOSE_FIT = 0.15


@dataclass(frozen=True)
class Arrangement:
    layout: Layout
    cabrera: bool
    columns: Columns
    misfit: float  # 0 if the limb leads agree exactly; about 1 for unrelated traces


def arrangements(rows: Array, maps: Maps) -> list[Arrangement]:
    """Those with this many rows, the likeliest first."""
    found = []
    for layout in LAYOUTS.values():
        if layout.rows + layout.strips == len(rows):
            columns = find_columns(layout.columns, rows[: layout.rows], rows[layout.rows :], maps)
            if columns is None:
                continue
            for cabrera in (False, True):
                misfit = limb_misfit(rows, layout, cabrera, columns)
                found.append(Arrangement(layout, cabrera, columns, misfit))
    if not found:
        raise refusals.unknown_layout()
    return sorted(found, key=lambda arrangement: arrangement.misfit)


def print_slant(rows: Array, found: list[Arrangement]) -> float:
    """How far the print leans against the grid, as it does when paper runs askew; or 0."""
    if found[0].misfit < CLOSE_FIT:
        return 0
    levels, x = row_levels(rows), np.arange(rows.shape[1])

    def misfit(slant: float) -> float:
        lags = slant * (levels - levels[1])
        moved = np.array(
            [np.interp(x + lag, x, row) for row, lag in zip(rows[:6], lags, strict=False)]
        )
        # Not in Cabrera order, whose sums any one trace obeys once it is shifted by even steps.
        return min(limb_misfit(moved, a.layout, False, a.columns) for a in found if not a.cabrera)

    misfits = np.array([misfit(slant) for slant in SLANTS])
    worthwhile = misfits.min() < min(SLANT_GAIN * found[0].misfit, WORST_MISFIT)
    return float(SLANTS[misfits.argmin()]) if worthwhile else 0


def check_limb_leads(rows: Array, found: Arrangement) -> None:
    if found.misfit > WORST_MISFIT:
        raise refusals.limb_leads_disagree()
    if found.layout.columns == 2:
        beside = limb_misfit(rows, found.layout, found.cabrera, found.columns, first_column=1)
        if beside < min(2 * found.misfit + 0.05, WORST_MISFIT):
            raise refusals.no_chest_leads()


def waves_of(rows: Array) -> Array:
    """Upward deflections without drift or fine noise; zero in the gaps."""
    inked = ~np.isnan(rows)
    levels = np.where(inked, rows, 0).astype(np.float64)
    drift = cv2.blur(levels, (DRIFT_PX, 1)) / np.maximum(cv2.blur(1.0 * inked, (DRIFT_PX, 1)), 1e-6)
    return cv2.GaussianBlur((drift - levels) * inked, (9, 1), 1.5)


def limb_misfit(
    rows: Array, layout: Layout, cabrera: bool, columns: Columns, first_column: int = 0
) -> float:
    """What is left of the limb leads' sums, as a share of the leads; for the worse column."""
    misfits = []
    for index, (to_excess, count) in enumerate(_limb_sums(layout.rows, cabrera)):
        leads = rows[:count, columns.pixels(first_column + index, rows.shape[1], EDGE_PX)]
        if not leads.size:
            return np.inf
        leads = waves_of(leads)
        excess = np.linalg.norm(to_excess @ leads, axis=0)
        if cabrera:  # any similar traces roughly obey its sums, so judge by how they differ
            leads -= leads.mean(axis=0)
        size = np.linalg.norm(leads, axis=0) * np.sqrt(len(to_excess) / count)
        # Weighted by size, so that the complexes count and the noise between them does not.
        misfits.append(float((np.mean(excess * size) + FAINT) / (np.mean(size**2) + FAINT)))
    return max(misfits) * (CABRERA_HANDICAP if cabrera else 1)


@cache
def _limb_sums(rows: int, cabrera: bool) -> list[tuple[Array, int]]:
    """For each column of limb leads: the weighted sums that must be zero, and its lead count."""
    leads, signs = printed_order(cabrera)
    mixes = LIMB_FROM_I_AND_II[leads[:6]] * signs[:6, None]
    groups = np.split(mixes, max(1, 6 // rows))
    return [(np.linalg.svd(group)[0][:, 2:].T, len(group)) for group in groups]

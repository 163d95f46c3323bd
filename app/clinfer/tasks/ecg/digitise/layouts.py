"""The ways that recorders arrange twelve leads on a page."""

from dataclasses import dataclass

import numpy as np

from clinfer.arrays import Array

# Cabrera order is aVL, I, -aVR, II, aVF, III, and then the chest leads.
CABRERA_LEADS = np.array([4, 0, 3, 1, 5, 2, 6, 7, 8, 9, 10, 11])
AVR = 3
FIRST_CHEST_LEAD = 6


@dataclass(frozen=True)
class Layout:
    """A block of twelve leads that runs down each column in turn, above any rhythm strips."""

    rows: int
    strips: int = 0

    @property
    def columns(self) -> int:
        return 12 // self.rows

    @property
    def name(self) -> str:
        return f"{self.rows}x{self.columns}" + (f"+{self.strips}" if self.strips else "")


LAYOUTS = {
    layout.name: layout
    for rows, most_strips in ((3, 3), (6, 3), (12, 1))
    for layout in (Layout(rows, strips) for strips in range(most_strips + 1))
}


def printed_order(cabrera: bool) -> tuple[Array, Array]:
    """The lead in each of the block's twelve places, and the sign that it is drawn with."""
    leads = CABRERA_LEADS if cabrera else np.arange(12)
    return leads, np.where(cabrera & (leads == AVR), -1, 1)

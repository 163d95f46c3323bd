"""Picks the slices that the models can judge from loose pictures, a stack or a volume."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from clinfer.arrays import Array
from clinfer.errors import Unjudgeable
from clinfer.formats.series import Stack
from clinfer.tasks.mri.atlas import TOP
from clinfer.tasks.mri.checks import EXPECTED, not_a_brain_slice
from clinfer.tasks.mri.preparation import Prepared, Preparer
from clinfer.tasks.mri.reslicing import Volume, atlas_cuts

Source = Literal["slices", "series", "volume"]

# Cutting a volume anew needs thin slices and most of a head. Otherwise its own slices are used.
MAX_VOLUME_GAP_MM = 2.2
MAX_MISSING_MM = 4.5
MIN_VOLUME_MM = 80
MAX_AXIAL_TILT = np.radians(40)
MAX_ASPECT, MAX_SQUARED_SIDE = 4, 2048
HEIGHT_TOLERANCE_MM = 7
RANGE_TOLERANCE_MM = 2
# One slice that passes among many that fail is a chance likeness.
MIN_SHARE_OF_LOOSE = 0.05
MIN_SHARE_IN_RANGE = 0.5


@dataclass(frozen=True)
class Selection:
    slices: list[Prepared]
    source: Source
    left_out: int = 0  # loose slices that were refused


def from_pictures(pictures: Iterable[Array], preparer: Preparer) -> Selection:
    outcomes = [_attempt(picture, preparer) for picture in pictures]
    kept = [outcome for outcome in outcomes if isinstance(outcome, Prepared)]
    if not kept or len(kept) < MIN_SHARE_OF_LOOSE * len(outcomes):
        raise _commonest(outcomes)
    return Selection(kept, "slices", len(outcomes) - len(kept))


def from_stack(stack: Stack, preparer: Preparer) -> Selection:
    if stack.depths is None:
        return from_pictures(pictures_of(stack), preparer)
    gaps = np.diff(stack.depths)
    thin = np.median(gaps) <= MAX_VOLUME_GAP_MM and gaps.max() <= MAX_MISSING_MM
    whole = stack.depths[-1] >= MIN_VOLUME_MM and min(stack.frames.shape) > 1
    if thin and whole and stack.axes is not None and stack.pixel_mm:
        volume = Volume(stack.frames, stack.axes * [*stack.pixel_mm, 1], stack.depths)
        return _from_volume(volume, preparer)
    outcomes = [_attempt(picture, preparer) for picture in pictures_of(stack)]
    return Selection(_in_order(outcomes, stack.depths), "series")


def is_axial(stack: Stack) -> bool:
    """As far as the header tells."""
    return stack.normal is None or bool(abs(stack.normal[2]) >= np.cos(MAX_AXIAL_TILT))


def pictures_of(stack: Stack) -> Iterable[Array]:
    """The stack's own slices, with square pixels."""
    if not is_axial(stack):
        raise Unjudgeable(
            "wrong-plane",
            "The header says that the slices are sagittal or coronal, and they are too few or too "
            f"thick to cut axial ones from. {EXPECTED}",
        )
    width, height = stack.pixel_mm or (1, 1)
    if not 1 / MAX_ASPECT < width / height < MAX_ASPECT:
        raise not_a_brain_slice()
    if width == height:
        return stack.frames
    extent = np.array(stack.frames.shape[:0:-1]) * [width, height]
    size = np.ceil(extent / max(min(width, height), extent.max() / MAX_SQUARED_SIDE) - 1e-6)
    return (cv2.resize(frame, size.astype(int)) for frame in stack.frames)


def _from_volume(volume: Volume, preparer: Preparer) -> Selection:
    refusal = not_a_brain_slice()
    for attempt, cuts in enumerate(atlas_cuts(volume, preparer.aligner)):
        outcomes = [_attempt(cut, preparer) for cut in cuts]
        try:
            return Selection(_in_order(outcomes, 2.0 * np.arange(len(cuts))), "volume")
        except Unjudgeable as error:
            refusal = refusal if attempt else error
    raise refusal


def _in_order(outcomes: list[Prepared | Unjudgeable], depths: Array) -> list[Prepared]:
    """The slices whose heights rise in step with their depths, one way or the other."""
    heights = np.array([o.height if isinstance(o, Prepared) else np.nan for o in outcomes])
    if np.isnan(heights).all():
        raise _commonest(outcomes)
    # Slices past the atlas's ends look like its end slices, so the middle ones know best.
    trust = np.nan_to_num(1 + np.minimum(heights, TOP - heights))
    lines = [
        heights[anchor] + way * (depths - depths[anchor])
        for anchor in np.flatnonzero(trust)
        for way in (1, -1)
    ]
    expected = max(
        lines,
        key=lambda line: np.nansum(
            trust * np.maximum(HEIGHT_TOLERANCE_MM - abs(heights - line), 0)
        ),
    )
    in_range = abs(expected - TOP / 2) <= TOP / 2 + RANGE_TOLERANCE_MM
    agreeing = in_range & (abs(heights - expected) <= HEIGHT_TOLERANCE_MM)
    if agreeing.sum() < MIN_SHARE_IN_RANGE * in_range.sum():
        if np.isnan(heights).any():
            raise _commonest(outcomes)
        agreeing[:] = True  # every slice passed, so it is the stated depths that are wrong
    return [
        o for o, kept in zip(outcomes, agreeing, strict=True) if kept and isinstance(o, Prepared)
    ]


def _attempt(picture: Array, preparer: Preparer) -> Prepared | Unjudgeable:
    try:
        return preparer.prepare(picture)
    except Unjudgeable as refusal:
        return refusal.detached()


def _commonest(outcomes: list[Prepared | Unjudgeable]) -> Unjudgeable:
    refusals = Counter((o.cause, o.detail) for o in outcomes if isinstance(o, Unjudgeable))
    return Unjudgeable(*refusals.most_common(1)[0][0]) if refusals else not_a_brain_slice()

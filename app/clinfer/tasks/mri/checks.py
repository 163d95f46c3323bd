"""Refuses aligned slices that are not what the models learned from."""

import cv2
import numpy as np

from clinfer.arrays import Array
from clinfer.errors import Unjudgeable
from clinfer.tasks.mri.alignment import Fit
from clinfer.tasks.mri.atlas import (
    CENTRE,
    COARSE_MM,
    WHITE_MATTER,
    Level,
    blur,
    coarsen,
    percentile,
    shadings,
    shrink,
)
from clinfer.tasks.mri.head import Head

EXPECTED = (
    "Send an axial T1-weighted MRI slice through the lateral ventricles, or the whole series."
)

MIN_MATCH = 0.47
MIN_LIKENESS = 0.47
MAX_BEYOND_MM = 3.5
MAX_STRETCH = 1.55  # a tall picture that was resized to a square is at about 1.4
MAX_PIXEL_MM = 2.5
MAX_CORTEX_LEVEL = 0.92  # of white matter's; FLAIR and CT are over 1
MIN_DETAIL, MAX_NOISE = 15, 26  # in grey levels; training slices have 19 or more, 14 or less
MIN_EDGE_SHARE = 0.85
MAX_EMPTY_SHARE = 0.1
EDGE_RAYS = 48


def not_a_brain_slice() -> Unjudgeable:
    return Unjudgeable(
        "not-a-t1-brain-slice",
        "The picture does not match an axial T1 brain slice at the height of the ventricles: it "
        f"shows another plane, height, contrast or body part, or is no MRI. {EXPECTED}",
    )


def wrong_contrast() -> Unjudgeable:
    return Unjudgeable(
        "wrong-contrast",
        "The scan is not T1-weighted: it has the contrast of T2, FLAIR, proton density, "
        f"diffusion or CT. {EXPECTED}",
    )


def wrong_height() -> Unjudgeable:
    return Unjudgeable(
        "wrong-height",
        "No slice lies between the thalamus and the top of the lateral ventricles, where the "
        f"models were trained. {EXPECTED}",
    )


def check_fit(fit: Fit) -> None:
    if fit.match < MIN_MATCH or np.linalg.cond(fit.pose[:2, :2]) > MAX_STRETCH:
        raise not_a_brain_slice()


def check_picture(head: Head, fit: Fit) -> None:
    """For a picture that is known to show a brain."""
    if not head.alone:
        raise Unjudgeable(
            "several-slices",
            "The picture shows several slices, or something else as large as the head. "
            "Send each slice as a file of its own.",
        )
    if np.linalg.norm((head.to_original @ fit.pose)[:2, :2], -2) * MAX_PIXEL_MM < 1:
        raise Unjudgeable(
            "low-resolution",
            f"The pixels are over {MAX_PIXEL_MM} mm wide. Send the slice at its full resolution.",
        )


def check_anatomy(even: Array, level: Level, fit: Fit) -> None:
    """`even` is the aligned slice with its skull, and with white matter at 1."""
    if likeness(even, level) < MIN_LIKENESS:
        raise not_a_brain_slice()
    if cortex_level(even, level) > MAX_CORTEX_LEVEL:
        raise wrong_contrast()
    if abs(fit.beyond) > MAX_BEYOND_MM:
        raise wrong_height()
    edged, empty = edge_shares(even, level)
    if edged < MIN_EDGE_SHARE:
        raise not_a_brain_slice()
    if empty > MAX_EMPTY_SHARE:
        raise Unjudgeable(
            "incomplete-brain",
            "Part of the brain is cut off, covered or missing. Send the whole slice.",
        )


def check_quality(prepared: Array, level: Level) -> None:
    picture = prepared.astype(np.float32)
    smooth, inner = blur(picture, 1), level.depth > 6
    detail = (smooth - blur(picture, 3))[::2, ::2][inner].std()
    noise = (picture - smooth)[::2, ::2][inner].std()
    if detail < MIN_DETAIL or noise > MAX_NOISE:
        raise Unjudgeable(
            "poor-quality",
            "The slice is too blurred or too noisy to show the brain's folds. "
            "Send the scanner's own image.",
        )


def likeness(even: Array, level: Level) -> float:
    """The share of the core's variance, shading apart, that normal anatomy explains."""
    core = coarsen(even).ravel() * level.core
    parts = (level.looks @ core) ** 2
    shading = parts[: len(shadings(COARSE_MM))].sum()
    return float((parts.sum() - shading) / max(core @ core - shading, 1e-3))


def cortex_level(even: Array, level: Level) -> float:
    """How bright the cortex is beside the deep white matter."""
    half = shrink(even, 2)
    deep = (level.mean[::2, ::2] > 0.92 * WHITE_MATTER) & (level.depth > 10)
    cortex = (level.depth > 2) & (level.depth < 10)
    return percentile(half[cortex], 60) / max(percentile(half[deep], 65), 1e-3)


def edge_shares(even: Array, level: Level) -> tuple[float, float]:
    """The shares of the outline with fluid or bone around it, and with no tissue within it."""
    outline = max(
        cv2.findContours(level.mean, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0], key=len
    )
    points = outline[np.linspace(0, len(outline), EDGE_RAYS, endpoint=False).astype(int)]
    outward = (points - CENTRE) / np.linalg.norm(points - CENTRE, axis=-1, keepdims=True)
    millimetres = np.arange(-10, 7)
    x, y = np.moveaxis(points + outward * millimetres[:, None], -1, 0).astype(np.float32, order="C")
    rays = cv2.remap(blur(even, 0.8), x, y, cv2.INTER_LINEAR)
    edged = rays[:, millimetres >= -4].min(axis=1) < 0.6
    empty = rays[:, millimetres <= 0].max(axis=1) < 0.15
    return float(edged.mean()), float(empty.mean())

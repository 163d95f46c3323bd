"""Crops of rendered pages, with the maps that the segmenter should answer for them."""

from dataclasses import replace

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter1d

from clinfer.arrays import Array
from clinfer.tasks.ecg.digitise import segment as maps
from clinfer.tasks.ecg.digitise.segment import CELL, PX_PER_MM, cell_middle, ink_planes
from clinfer.tasks.ecg.leads import SAMPLES
from clinfer_training.ecg.render import Page, photograph, random_style, render_page, scan
from clinfer_training.ecg.render.page import DrawnTrace
from clinfer_training.ecg.render.style import pick

CROP = 320
CROPS_PER_PAGE = 8


def page_samples(job: tuple[Array, int]) -> tuple[Array, Array, Array]:
    """For a record and a seed: crops of the ink planes, their maps, and their true verdicts."""
    millivolts, seed = job
    rng = np.random.default_rng(seed)
    page = _as_flattened(_hard_page(_varied(millivolts, rng), rng), rng)
    ink, targets = ink_planes(page.rgb), target_maps(page)
    facts = np.zeros((CROPS_PER_PAGE, maps.VERDICTS), np.float32)
    facts[:, maps.FAST] = page.style.speed == 50
    facts[:, maps.UPSIDE_DOWN] = any(t.points[0, 0] > t.points[-1, 0] for t in page.traces)
    facts[:, maps.STEPPED] = page.style.half_gain_chest
    side = CROP // CELL
    room = np.array(targets.shape[1:]) - side
    # Crops pile up at the edges, where the pulses, the text and the traces' ends are.
    corners = (rng.uniform(-0.15, 1.15, (CROPS_PER_PAGE, 2)).clip(0, 1) * room).astype(int)
    return (
        np.stack([ink[:, y : y + CROP, x : x + CROP] for y, x in corners * CELL]),
        np.stack([targets[:, y : y + side, x : x + side] for y, x in corners]).astype(np.float16),
        facts,
    )


def _varied(millivolts: Array, rng: np.random.Generator) -> Array:
    """Another size and filter; or quicker, as 100 Hz records lack the sharpest complexes."""
    signal = millivolts * np.exp(rng.uniform(-0.5, 0.6))
    kind = rng.random()
    if kind < 0.3:
        times = np.arange(SAMPLES) * rng.uniform(1, 1.5) % (SAMPLES - 1)
        mesh = np.meshgrid(times.astype(np.float32), np.arange(12, dtype=np.float32))
        return cv2.remap(signal.astype(np.float32), mesh[0], mesh[1], cv2.INTER_CUBIC)
    return gaussian_filter1d(signal, rng.uniform(0.4, 1)) if kind < 0.5 else np.asarray(signal)


def _hard_page(millivolts: Array, rng: np.random.Generator) -> Page:
    style = random_style(rng)
    fast = rng.random() < 0.2
    style = replace(
        style,
        speed=50 if fast else 25,
        seconds=5 if fast else 10,
        pulse_seconds=style.pulse_seconds / (2 if fast and rng.random() < 0.5 else 1),
        rounded=rng.random() < 0.6,
        gain=pick(rng, {10: 17, 5: 2, 20: 1}),
        half_gain_chest=rng.random() < 0.2,
        cabrera=rng.random() < 0.1,
        px_per_mm=rng.uniform(2.9, 4.5) if rng.random() < 0.2 else style.px_per_mm,
        tremor_mv=rng.exponential(0.025) * (rng.random() < 0.4),
        clutter=int(rng.integers(14)),
    )
    if rng.random() < 0.08:  # bold grids, as plotting libraries and fax machines make them
        style = replace(style, major_line=(rng.uniform(0.2, 0.45), 1), minor_line=(0.18, 0.7))
    if rng.random() < 0.05:  # a pulse before each lead
        style = replace(
            style, pulse="each", column_gap_mm=style.pulse_seconds * style.speed + 5, joined=False
        )
    page = render_page(millivolts, style)
    kind = rng.random()
    if kind < 0.4:
        return photograph(page, rng, tilt=rng.uniform(0, 0.08))
    return scan(page, rng, skew_degrees=0.4) if kind < 0.65 else page


def _as_flattened(page: Page, rng: np.random.Generator) -> Page:
    """The page as the digitiser hands it over: near the working scale, and any way up."""
    zoom = PX_PER_MM / page.style.px_per_mm * np.exp(rng.normal(0, pick(rng, {0.02: 3, 0.15: 1})))
    sides = np.array(page.rgb.shape[1::-1])
    size = (sides * zoom // CELL * CELL).astype(int)
    rgb = cv2.resize(page.rgb, size.tolist())
    page = page.moved(rgb, lambda points: (points + 0.5) * size / sides - 0.5)
    if page.pulses and rng.random() < 0.3:  # cropped, or out of the camera's view, near the pulses
        cut = (
            int(min(page.pulses[0][:, 0].max(), 25 * PX_PER_MM) * rng.uniform(0.3, 1.1))
            // CELL
            * CELL
        )
        if page.style.pulse != "right":
            fill = int(rng.integers(2) * rng.integers(cut // CELL + 1)) * CELL
            rgb = rgb[:, cut - fill :].copy()
            rgb[:, :fill] = np.median(rgb[::23, ::23], axis=(0, 1))
            page = page.moved(rgb, lambda points: points - (cut - fill, 0))
            page = replace(
                page, pulses=[outline.clip((fill, -np.inf), np.inf) for outline in page.pulses]
            )
            size = np.array(rgb.shape[1::-1])
    turn = rng.random()
    if turn < 0.03:  # on its side, a page has no traces to read
        return replace(page, rgb=cv2.rotate(rgb, cv2.ROTATE_90_CLOCKWISE), traces=[], pulses=[])
    if turn < 0.25:
        page = page.moved(cv2.rotate(rgb, cv2.ROTATE_180), lambda points: size - 1 - points)
        return replace(page, traces=[replace(t, heights_mm=-t.heights_mm) for t in page.traces])
    return page


def target_maps(page: Page) -> Array:
    """The maps of `segment.Maps`, as probabilities and plain values: (channels, rows, columns)."""
    height, width = page.rgb.shape[:2]
    rows, columns = height // CELL, width // CELL
    fine = np.zeros((4, rows, width), np.float32)
    fine[2] = np.inf
    targets = np.zeros((maps.CHANNELS, rows, columns), np.float32)
    y, x = cell_middle(np.arange(rows)), cell_middle(np.arange(columns))
    for trace in page.traces:
        _mark_trace(fine, trace)
        if trace.follows_another:
            start_x, level = trace.points[0, 0], np.median(trace.points[:, 1])
            mark = np.outer(abs(y - level) < 4 * PX_PER_MM, np.exp(-0.5 * ((x - start_x) / 3) ** 2))
            targets[maps.CHANGE] = np.maximum(targets[maps.CHANGE], mark)
    fine[2][np.isinf(fine[2])] = 0
    by_cell = fine.reshape(4, rows, columns, CELL).transpose(0, 3, 1, 2)
    targets[maps.PATH], targets[maps.POINT], targets[maps.OFFSET] = by_cell[:3]
    targets[maps.HEIGHT] = (by_cell[3] * by_cell[0]).sum(0) / by_cell[0].sum(0).clip(1e-6)
    under_pulses = np.zeros((height, width), np.uint8)
    for outline in page.pulses:
        cv2.fillPoly(under_pulses, [outline.round().astype(np.int32)], 255)
    targets[maps.PULSE] = (
        cv2.resize(under_pulses, (columns, rows), None, 0, 0, cv2.INTER_AREA) / 255
    )
    return targets


def _mark_trace(fine: Array, trace: DrawnTrace) -> None:
    """Add one trace to the path, point, offset and height maps, which have a column a pixel."""
    forward = 1 if trace.points[0, 0] < trace.points[-1, 0] else -1
    (x, y), heights = trace.points[::forward].T, trace.heights_mm[::forward]
    x = np.maximum.accumulate(x)
    columns = np.arange(max(round(x[0]), 0), min(round(x[-1]) + 1, fine.shape[2]))
    covered = (np.minimum(columns + 0.5, x[-1]) - np.maximum(columns - 0.5, x[0])).clip(0, 1)
    within = np.interp(columns + np.linspace(-0.5, 0.5, 5)[:, None], x, y)
    middles = cell_middle(np.arange(fine.shape[1]))[:, None]
    top, bottom = within.min(axis=0) - CELL + 1, within.max(axis=0) + CELL - 1
    row, index = np.nonzero((middles > top) & (middles < bottom))
    at = row, columns[index]
    offset = within[2, index] - middles[row, 0]
    nearest = abs(offset) < abs(fine[2][at]) * maps.OFFSET_UNIT
    height = np.interp(columns, x, heights)[index] * PX_PER_MM + offset
    fine[0][at] = np.maximum(fine[0][at], covered[index])
    fine[1][at] = np.maximum(fine[1][at], (1.25 - abs(offset) / CELL).clip(0, 1) * covered[index])
    fine[2][at] = np.where(nearest, offset / maps.OFFSET_UNIT, fine[2][at])
    fine[3][at] = np.where(nearest, height / maps.HEIGHT_UNIT, fine[3][at])

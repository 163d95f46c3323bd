"""What scanners, photocopiers and phones do to a page."""

from dataclasses import replace

import cv2
import numpy as np

from clinfer.arrays import Array
from clinfer_training.ecg.render.page import Page

MESH = 8  # pixels between the nodes of a warp


def scan(page: Page, rng: np.random.Generator, skew_degrees: float = 3) -> Page:
    """A skewed scan, in colour or grey, or a black-and-white photocopy."""
    height, width = page.rgb.shape[:2]
    turn = cv2.getRotationMatrix2D((width / 2, height / 2), rng.uniform(-1, 1) * skew_degrees, 1)
    border = abs(turn[0, 1]) * np.array([height, width]) / 2
    turn[:, 2] += border
    size = round(width + 2 * border[0]), round(height + 2 * border[1])
    rgb = cv2.warpAffine(page.rgb, turn, size, borderValue=(250, 250, 250))
    rgb = _blurred(rgb, rng.uniform(0.02, 0.09) * page.style.px_per_mm)
    kind = rng.random()
    if kind < 0.45:
        grey = _noisy(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), rng.uniform(2, 10), rng)
        if kind < 0.2:  # the copier's threshold is set so that the traces survive
            points = cv2.transform(page.traces[0].points[None], turn)[0].round().astype(int)
            ink = np.median(
                grey[points[:, 1].clip(0, size[1] - 1), points[:, 0].clip(0, size[0] - 1)]
            )
            level = ink + rng.uniform(0.35, 0.65) * (np.percentile(grey[::7, ::7], 80) - ink)
            grey = cv2.threshold(grey, level, 255, cv2.THRESH_BINARY)[1]
        rgb = cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)
    rgb = _compressed(_noisy(rgb, rng.uniform(0, 4), rng), rng)
    return page.moved(rgb, lambda points: cv2.transform(points[None], turn)[0])


def photograph(page: Page, rng: np.random.Generator, tilt: float = 1) -> Page:
    """A phone's view of slightly bent paper on a desk, in uneven light.

    At `tilt` 1 the page turns by up to 8°, each corner moves by up to 5% of its side, and the
    paper bends by about a millimetre. At 0 only the light and the camera do harm.
    """
    page = _on_desk(page, rng, tilt)
    rgb = cv2.multiply(page.rgb, _light(page.rgb.shape[1::-1], rng), scale=1 / 255)
    rgb = _blurred(rgb, rng.uniform(0.04, 0.13) * page.style.px_per_mm)
    rgb = _noisy(
        cv2.convertScaleAbs(rgb, alpha=0.92, beta=rng.uniform(0, 25)), rng.uniform(1, 6), rng
    )
    if rng.random() < 0.5:  # phones sharpen
        amount = rng.uniform(0.3, 1.2)
        rgb = cv2.addWeighted(rgb, 1 + amount, _blurred(rgb, 1.5), -amount, 0)
    return replace(page, rgb=_compressed(rgb, rng))


def _on_desk(page: Page, rng: np.random.Generator, tilt: float) -> Page:
    sides = np.array(page.rgb.shape[1::-1])
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * sides
    angle = np.radians(rng.uniform(-8, 8)) * tilt
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    seen = (corners + rng.uniform(-0.05, 0.05, (4, 2)) * sides * tilt) @ turn
    seen += rng.uniform(0, 0.06, 2) * sides - seen.min(axis=0)
    nodes = np.ceil((seen.max(axis=0) + rng.uniform(0, 0.06, 2) * sides) / MESH).astype(int)
    size = int(nodes[0] * MESH), int(nodes[1] * MESH)
    view = cv2.getPerspectiveTransform(corners.astype(np.float32), seen.astype(np.float32))
    waves, phases = rng.normal(0, 3.5, (2, 2)) / sides[0], rng.uniform(0, 2 * np.pi, 2)
    depth = rng.uniform(0, (0.6, 1.2)) * page.style.px_per_mm * tilt

    def bend(points: Array) -> Array:
        shift: Array = depth * np.sin(points @ waves + phases)
        return shift

    def move(points: Array) -> Array:
        flat = points
        for _ in range(3):  # the inverse of adding the bend
            flat = points - bend(flat)
        return np.asarray(cv2.perspectiveTransform(flat[None], view)[0])

    mesh = (np.stack(np.meshgrid(*map(np.arange, nodes)), axis=-1) + 0.5) * MESH - 0.5
    source = cv2.perspectiveTransform(mesh, np.linalg.inv(view))
    source = cv2.resize((source + bend(source)).astype(np.float32), size)
    desk = (
        rng.uniform(20, 230) + rng.normal(0, 15, 3) + rng.normal(0, 14, (rng.integers(3, 99), 9, 1))
    )
    rgb = cv2.resize(desk.clip(0, 255).astype(np.uint8), size)
    cv2.remap(
        page.rgb, source[..., 0], source[..., 1], cv2.INTER_LINEAR, rgb, cv2.BORDER_TRANSPARENT
    )
    return page.moved(rgb, move)


def _light(size: tuple[int, ...], rng: np.random.Generator) -> Array:
    """Tinted, uneven light with a shadow and a few creases: uint8 RGB."""
    shape = size[1] // 4, size[0] // 4
    light = cv2.resize(rng.uniform(0.65, 1, (3, 4)).astype(np.float32), shape[::-1], None, 0, 0, 2)
    shadow = np.ones(shape, np.float32)
    outline = rng.uniform(-0.3, 1.3, (4, 2)) * shape[::-1]
    cv2.fillPoly(shadow, [outline.astype(np.int32)], rng.uniform(0.5, 1))
    softness = int(rng.integers(3, 50))
    light = cv2.multiply(light, cv2.blur(shadow, (softness, softness)))
    for _ in range(rng.integers(4)):
        ends = (rng.uniform(-0.2, 1.2, (2, 2)) * shape[::-1]).astype(np.int32)
        crease = cv2.polylines(np.zeros(shape, np.uint8), [ends], False, 255, 1, cv2.LINE_AA)
        light = light * (1 - crease * np.float32(rng.uniform(0, 0.2) / 255))
    tint = 255 * rng.uniform((0.9, 0.88, 0.75), 1)
    return cv2.resize((light[..., None] * tint).clip(0, 255).astype(np.uint8), size)


def _blurred(picture: Array, sigma: float) -> Array:
    return cv2.GaussianBlur(picture, (0, 0), sigma)


def _noisy(picture: Array, sigma: float, rng: np.random.Generator) -> Array:
    tile = rng.normal(0, sigma, (211, 223, *picture.shape[2:])).round().astype(np.int8)
    height, width = picture.shape[:2]
    noise = cv2.repeat(tile, height // len(tile) + 1, width // tile.shape[1] + 1)
    return cv2.add(picture, noise[:height, :width], dtype=cv2.CV_8U)


def _compressed(rgb: Array, rng: np.random.Generator) -> Array:
    quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(50, 95))]
    jpeg = cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), quality)[1]
    return np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR_RGB))

"""A sheet of ECG paper to draw on, measured in millimetres."""

from pathlib import Path

import cv2
import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from clinfer.arrays import Array
from clinfer_training.ecg.render.style import Colour, Style

FINE_PX_PER_MM = 14  # ink is drawn at least this finely, and averaged down
FRACTION_BITS = 4


class Sheet:
    def __init__(self, width_mm: float, height_mm: float, style: Style) -> None:
        self.style = style
        self.size = round(width_mm * style.px_per_mm), round(height_mm * style.px_per_mm)
        self._zoom = int(np.ceil(FINE_PX_PER_MM / style.px_per_mm))
        self._ink = np.zeros((self.size[1] * self._zoom, self.size[0] * self._zoom), np.uint8)
        self._text = Image.new("L", self.size)
        self._font = Path(matplotlib.get_data_path(), "fonts", "ttf", f"{style.font}.ttf")

    def pixels(self, points_mm: Array, zoom: int = 1) -> Array:
        """Coordinates in which a pixel's centre is a whole number."""
        return points_mm * self.style.px_per_mm * zoom - 0.5

    def line(self, points_mm: Array | list[tuple[float, float]], width_mm: float) -> None:
        points = self.pixels(np.asarray(points_mm), self._zoom) * 2**FRACTION_BITS
        thickness = self._thickness(width_mm)
        whole = [points.round().astype(np.int32)]
        kind = cv2.LINE_AA if thickness == 1 else cv2.LINE_8
        cv2.polylines(self._ink, whole, False, 255, thickness, kind, FRACTION_BITS)

    def write(self, x_mm: float, y_mm: float, text: str, size_mm: float) -> None:
        scale = self.style.px_per_mm
        font = ImageFont.truetype(self._font, size_mm * scale)
        ImageDraw.Draw(self._text).text((x_mm * scale, y_mm * scale), text, 255, font, "ls")

    def length(self, text: str, size_mm: float) -> float:
        scale = self.style.px_per_mm
        return ImageFont.truetype(self._font, size_mm * scale).getlength(text) / scale

    def finish(self, grid_top_mm: float, rng: np.random.Generator) -> Array:
        """The RGB picture, with the grid under the ink."""
        style = self.style
        ink = cv2.resize(self._ink, self.size, interpolation=cv2.INTER_AREA)
        ink = cv2.max(ink, np.asarray(self._text))
        if not style.smooth:
            widest = min(1, self._thickness(style.pen_mm) / self._zoom)
            ink = cv2.threshold(ink, 120 * widest, 255, cv2.THRESH_BINARY)[1]
        grid = self._grid(rng)
        grid[: round(grid_top_mm * style.px_per_mm)] = 0
        paper = _tinted(grid, style.paper, style.grid_colour)
        return cv2.multiply(paper, _tinted(ink, (255, 255, 255), style.ink), scale=1 / 255)

    def _thickness(self, width_mm: float) -> int:
        """OpenCV's lines come out about a pixel wider than asked."""
        return max(1, round(width_mm * self.style.px_per_mm * self._zoom - 1))

    def _grid(self, rng: np.random.Generator) -> Array:
        style = self.style
        (major_mm, major), (minor_mm, minor) = style.major_line, style.minor_line
        shifts = rng.uniform(0, 5, 2)

        def rules(pitch_mm: float, width_mm: float, opacity: float) -> tuple[Array, Array]:
            across, down = (
                (255 * opacity * self._cover(pixels, shift, pitch_mm, width_mm)).astype(np.uint8)
                for pixels, shift in zip(self.size, shifts, strict=True)
            )
            return across[None, :], down[:, None]

        layers = [np.zeros(self.size[::-1], np.uint8)]
        if style.grid in ("lines", "lines and dots", "major"):
            layers.append(np.maximum(*rules(5, major_mm, major)))
        if style.grid == "lines":
            layers.append(np.maximum(*rules(1, minor_mm, minor)))
        if style.grid in ("dots", "lines and dots"):
            layers.append(np.minimum(*rules(1, 2 * minor_mm, major)))
        if style.grid == "dots":
            on_major = np.maximum(*rules(5, major_mm, major))
            layers.append(np.minimum(on_major, np.minimum(*rules(0.5, 0.3, 1))))
        grid: Array = np.maximum.reduce(layers)
        return grid

    def _cover(self, pixels: int, shift_mm: float, pitch_mm: float, width_mm: float) -> Array:
        """The share of each pixel that evenly spaced lines cover."""
        edges = np.arange(pixels + 1) / self.style.px_per_mm + shift_mm + width_mm / 2
        if not self.style.smooth:
            whole_pixels = max(1, round(width_mm * self.style.px_per_mm))
            return 1.0 * (edges[:-1] % pitch_mm < whole_pixels / self.style.px_per_mm)
        inked = edges // pitch_mm * width_mm + np.minimum(edges % pitch_mm, width_mm)
        return np.diff(inked) * self.style.px_per_mm


def _tinted(cover: Array, bare: Colour, covered: Colour) -> Array:
    ramps = np.linspace(bare, covered, 256).round().astype(np.uint8)
    return cv2.merge([cv2.LUT(cover, ramp.copy()) for ramp in ramps.T])

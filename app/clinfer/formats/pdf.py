"""Draws one page of a PDF."""

import math
from typing import Any

import numpy as np

from clinfer.arrays import Array
from clinfer.errors import Unreadable
from clinfer.formats.guards import check_pixels, chosen_index
from clinfer.formats.isolation import run_isolated

POINTS_PER_INCH = 72
DRAWING_DPI = 200
DRAWING_LONG_SIDE = 4000  # pixels; A3 at 200 dpi is 3,307
SCAN_SHARE = 0.25  # a picture that covers this much of the page sets the resolution


def read_pdf(data: bytes, page: int | None = None, background: int = 255) -> Array:
    """The page in RGB: a scan at its own resolution, a drawing at 200 dpi."""
    return run_isolated("PDF", _draw, data, page, background)


def _draw(data: bytes, number: int | None, background: int) -> Array:
    import pypdfium2
    from pypdfium2 import raw

    try:
        document = pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise Unreadable(
                "encrypted-pdf", "The PDF is protected by a password. Send it without one."
            ) from None
        raise
    with document:
        page = document[chosen_index(number, len(document), "page")]
        scale = _pixels_per_point(page)
        width, height = (max(1, round(side * scale)) for side in page.get_size())
        check_pixels(width, height)
        bitmap = pypdfium2.PdfBitmap.new_native(width, height, raw.FPDFBitmap_BGR, True)
        bitmap.fill_rect((background,) * 3 + (255,), 0, 0, width, height)
        # Without annotations: a reader's marks are no part of the picture.
        raw.FPDF_RenderPageBitmap(bitmap, page, 0, 0, width, height, 0, raw.FPDF_REVERSE_BYTE_ORDER)
        return np.array(bitmap.to_numpy())


def _pixels_per_point(page: Any) -> float:
    from pypdfium2 import raw

    width, height = page.get_size()
    for_drawing = min(DRAWING_DPI / POINTS_PER_INCH, DRAWING_LONG_SIDE / max(width, height))
    scales = []
    for part in page.get_objects():
        if part.type == raw.FPDF_PAGEOBJ_IMAGE:
            columns, rows = part.get_px_size()
            check_pixels(columns, rows)
            a, b, c, d, _, _ = part.get_matrix().get()
            area = abs(a * d - b * c)
            is_scan = part.level == 0 and area >= SCAN_SHARE * width * height
            scales.append(math.sqrt(columns * rows / area) if is_scan else for_drawing)
        elif part.type == raw.FPDF_PAGEOBJ_PATH:
            scales.append(for_drawing)
    return float(max(scales, default=for_drawing))

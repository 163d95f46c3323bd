"""One picture from any file that holds one.

A picture is uint8 and upright: (height, width) if the file is grey, else (height, width, 3) RGB.
It may be read-only. `page` and `frame` count from 1; a file of several needs one of them.
"""

from typing import TYPE_CHECKING

from clinfer.arrays import Array
from clinfer.errors import Unreadable
from clinfer.formats.dicom import encapsulated_pdf, open_dicom
from clinfer.formats.dicom_pixels import read_frame
from clinfer.formats.guards import chosen_index
from clinfer.formats.levels import to_8_bits
from clinfer.formats.pdf import read_pdf
from clinfer.formats.raster import read_raster
from clinfer.formats.sniff import sniff

if TYPE_CHECKING:
    from pydicom import Dataset


def read_picture(
    data: bytes, page: int | None = None, frame: int | None = None, background: int = 255
) -> Array:
    """`background` is the grey level that shows where the picture is transparent."""
    kind = sniff(data)
    if kind == "dicom":
        return dicom_picture(open_dicom(data), page, frame, background)
    if kind not in ("raster", "pdf"):
        raise Unreadable(
            "unsupported-format",
            "The file is no picture. Send JPEG, PNG, TIFF, WebP, BMP, HEIC, PDF or DICOM.",
        )
    chosen_index(frame, 1, "frame")
    return (read_pdf if kind == "pdf" else read_raster)(data, page, background)


def dicom_picture(
    dataset: "Dataset", page: int | None = None, frame: int | None = None, background: int = 255
) -> Array:
    """The same for a DICOM file that is already open: its wrapped PDF, or else its pixels."""
    if document := encapsulated_pdf(dataset):
        chosen_index(frame, 1, "frame")
        return read_pdf(document, page, background)
    chosen_index(page, 1, "page")
    return to_8_bits(read_frame(dataset, frame))

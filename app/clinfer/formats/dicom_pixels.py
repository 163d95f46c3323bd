"""The pixel frames of a DICOM file."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from clinfer import limits
from clinfer.arrays import Array
from clinfer.errors import TooLarge, Unjudgeable, Unreadable
from clinfer.formats.dicom import KIND
from clinfer.formats.guards import check_pixels, chosen_index, refusing_damage
from clinfer.formats.isolation import run_isolated

if TYPE_CHECKING:
    from pydicom import Dataset
    from pydicom.uid import UID

PIXEL_FIELDS = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")


def frame_count(dataset: "Dataset") -> int:
    """0 for a file without pixels."""
    with refusing_damage(KIND):
        if not any(field in dataset for field in PIXEL_FIELDS):
            return 0
        return max(1, int(dataset.get("NumberOfFrames") or 1))


def read_frame(dataset: "Dataset", frame: int | None = None) -> Array:
    """The only frame, or the one with this number, counted from 1."""
    index = chosen_index(frame, max(1, frame_count(dataset)), "frame")
    chosen: Array = _read(dataset, index)[0]
    return chosen


def read_frames(dataset: "Dataset") -> Array:
    """(frames, rows, columns) of rescaled float32, brighter upward; or (..., 3) of stored RGB."""
    return _read(dataset, None)


def _read(dataset: "Dataset", index: int | None) -> Array:
    from pydicom.pixels.processing import apply_color_lut
    from pydicom.pixels.utils import as_pixel_options

    if not (count := frame_count(dataset)):
        raise Unjudgeable("no-picture", "The DICOM file holds no picture. Send one that does.")
    with refusing_damage(KIND):
        indices = range(count) if index is None else range(index, index + 1)
        check_pixels(dataset.Columns, dataset.Rows)
        if len(indices) * dataset.Columns * dataset.Rows > limits.VOXELS:
            raise TooLarge(
                "too-many-voxels",
                f"The frames hold over {limits.VOXELS:,} pixels. Choose one with `frame`.",
            )
        syntax = dataset.file_meta.TransferSyntaxUID
        _check_decoder(syntax, dataset.BitsAllocated)
        field = next(field for field in PIXEL_FIELDS if field in dataset)
        options = as_pixel_options(dataset, pixel_keyword=field, pixel_vr=dataset[field].VR)
        job = (syntax, dataset[field].value, options, indices)
        stored = run_isolated(KIND, _decode, *job) if syntax.is_encapsulated else _decode(*job)
        if dataset.PhotometricInterpretation == "PALETTE COLOR":
            return apply_color_lut(stored, dataset)[..., :3]
        return stored if stored.ndim == 4 else _grey_values(stored, dataset, indices)


def _check_decoder(syntax: "UID", bits: int) -> None:
    from pydicom import uid
    from pydicom.pixels.decoders.base import get_decoder

    with suppress(NotImplementedError):
        if get_decoder(syntax).is_available and not (syntax == uid.JPEGExtended12Bit and bits > 8):
            return
    name = f"{syntax.name} ({syntax})" if syntax.name != syntax else syntax
    raise Unreadable(
        "unsupported-transfer-syntax",
        f"There is no decoder for the DICOM transfer syntax{f' {name}' if syntax.is_valid else ''}."
        " Export the file uncompressed, or as RLE, JPEG Lossless, JPEG-LS or JPEG 2000.",
    )


def _decode(syntax: "UID", pixels: bytes, options: dict[str, Any], indices: range) -> Array:
    from pydicom.pixels.decoders.base import get_decoder

    decoder = get_decoder(syntax)
    if len(indices) == 1:
        return decoder.as_array(pixels, index=indices[0], **options)[0][None]
    options["allow_excess_frames"] = False
    return decoder.as_array(pixels, **options)[0]


def _grey_values(stored: Array, dataset: "Dataset", indices: range) -> Array:
    values = stored.astype(np.float32)
    for frame, index in zip(values, indices, strict=True):
        macro = "PixelValueTransformationSequence"
        frame *= float(frame_field(dataset, index, macro, "RescaleSlope") or 1)
        frame += float(frame_field(dataset, index, macro, "RescaleIntercept") or 0)
    np.nan_to_num(values, copy=False, posinf=0, neginf=0)
    if dataset.PhotometricInterpretation == "MONOCHROME1":
        white = 255 if stored.dtype == np.uint8 and values.max() == stored.max() else values.max()
        np.subtract(white, values, out=values)
    return values


def frame_field(dataset: "Dataset", index: int, macro: str, keyword: str) -> Any:
    """A frame's field. An enhanced file has it in the frame's own or shared functional group."""
    own = dataset.get("PerFrameFunctionalGroupsSequence") or []
    shared = dataset.get("SharedFunctionalGroupsSequence") or []
    for group in (*own[index : index + 1], *shared):
        if (items := group.get(macro)) and keyword in items[0]:
            return items[0].get(keyword)
    return dataset.get(keyword)

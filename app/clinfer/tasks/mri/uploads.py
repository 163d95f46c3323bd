"""From one person's files to prepared slices."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import cv2
import numpy as np

from clinfer import limits
from clinfer.arrays import Array
from clinfer.errors import TooLarge, Unjudgeable, Unreadable
from clinfer.formats.archive import read_zip
from clinfer.formats.guards import chosen_index
from clinfer.formats.nifti import open_nifti
from clinfer.formats.picture import read_picture
from clinfer.formats.series import Stack, read_stacks
from clinfer.formats.sniff import Format, sniff
from clinfer.tasks.mri.headers import t1_datasets
from clinfer.tasks.mri.preparation import Preparer
from clinfer.tasks.mri.stacks import (
    MAX_VOLUME_GAP_MM,
    MIN_VOLUME_MM,
    Selection,
    from_pictures,
    from_stack,
    is_axial,
    pictures_of,
)

LARGEST_VALUE = 1e20  # far over any scanner's, and far under where float32 overflows


def select_slices(
    files: Sequence[bytes], preparer: Preparer, page: int | None = None, frame: int | None = None
) -> Selection:
    by_format = _by_format(files)
    if volumes := by_format.get("nifti"):
        if len(volumes) > 1 or len(by_format) > 1:
            raise Unjudgeable("several-series", "Send one NIfTI volume, with no other image.")
        chosen_index(page, 1, "page")
        chosen_index(frame, 1, "frame")
        return from_stack(_nifti_stack(volumes[0]), preparer)
    pictures = [*by_format.get("raster", ()), *by_format.get("pdf", ())]
    stacks: list[Stack] = []
    if "dicom" in by_format:
        chosen_index(page, 1, "page")
        stacks = read_stacks(t1_datasets(by_format["dicom"]), frame)
        for stack in stacks:
            _tame(stack.frames)
        largest = max(stacks, key=lambda stack: len(stack.frames))
        if largest.depths is not None and 2 * len(largest.frames) > sum(
            len(s.frames) for s in stacks
        ):
            return from_stack(largest, preparer)
        stacks = list(filter(is_axial, stacks)) or stacks
    loose = chain(*map(pictures_of, stacks), (grey_picture(p, page, frame) for p in pictures))
    return from_pictures(_within_limit(loose), preparer)


def grey_picture(data: bytes, page: int | None = None, frame: int | None = None) -> Array:
    picture = read_picture(data, page, frame, background=0)
    return picture if picture.ndim == 2 else cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)


def _by_format(files: Sequence[bytes]) -> dict[Format, list[bytes]]:
    """The distinct files. Of an archive only the images count: it may hold notes or a viewer."""
    if len(files) == 1 and sniff(files[0]) == "zip":
        files = [f for f in read_zip(files[0]) if sniff(f) in ("dicom", "nifti", "raster")]
    by_format: dict[Format, list[bytes]] = {}
    for data in dict.fromkeys(files):
        by_format.setdefault(sniff(data), []).append(data)
    if not by_format or by_format.keys() & {"zip", "gzip", "other"}:
        raise Unreadable(
            "unsupported-format",
            "Send pictures (JPEG, PNG, TIFF, WebP, BMP, HEIC, PDF), DICOM files, one NIfTI volume, "
            "or one zip archive of such images.",
        )
    return by_format


def _nifti_stack(data: bytes) -> Stack:
    """Sliced along the axis on which the voxels are thick or few, if there is one."""
    image = open_nifti(data)
    voxels, sizes = image.volume(), image.voxel_mm
    extents = sizes * image.shape
    thick = sizes.max() > max(MAX_VOLUME_GAP_MM, 1.2 * np.median(sizes))
    flat = extents.min() < MIN_VOLUME_MM
    across = int(sizes.argmax() if thick else extents.argmin() if flat else 2)
    order = [*(axis for axis in range(3) if axis != across), across]
    frames = np.ascontiguousarray(voxels.transpose(order[::-1]))
    _tame(frames)
    # Files that are made from pictures claim some orientation; there the pixels decide.
    axes = None if flat and not thick else (image.affine[:3, :3] / sizes)[:, order]
    depths = np.arange(len(frames)) * sizes[across] if len(frames) > 1 else None
    return Stack(frames, (float(sizes[order[0]]), float(sizes[order[1]])), axes, depths)


def _tame(frames: Array) -> None:
    np.clip(frames, -LARGEST_VALUE, LARGEST_VALUE, out=frames)


def _within_limit(pictures: Iterable[Array]) -> Iterator[Array]:
    pixels = 0
    for picture in pictures:
        pixels += picture.size
        if pixels > limits.VOXELS:
            raise TooLarge(
                "too-many-voxels",
                f"The pictures hold over {limits.VOXELS:,} pixels. Send fewer or smaller ones.",
            )
        yield picture

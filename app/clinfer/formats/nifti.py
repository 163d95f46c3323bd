"""NIfTI-1 and NIfTI-2 in one file, gzipped or not: a whole volume, or a run frame by frame."""

import logging
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from clinfer import limits
from clinfer.arrays import Array
from clinfer.errors import TooLarge, Unjudgeable, Unreadable
from clinfer.formats.inflate import inflating

Space = Literal["unknown", "scanner", "aligned", "talairach", "mni", "template"]

_SPACES: tuple[Space, ...] = ("unknown", "scanner", "aligned", "talairach", "mni", "template")
_MILLIMETRES = {1: 1000.0, 3: 0.001}  # by the code in `xyzt_units`; no unit means millimetres
_SECONDS = {0: 1.0, 8: 1.0, 16: 1e-3, 24: 1e-6}  # the other codes are not times
_VOXEL_MM = (0.01, 100.0)
_FARTHEST_MM = 1e5
_DATA_OFFSET_BYTES = 64 * limits.MIB  # header extensions; DICOM dumps there reach a few MiB
_DEFLATE_RATIO = 1032  # no gzip stream expands more
_TRAILING_BYTES = limits.MIB
_SILENT = logging.Logger(__name__, level=logging.CRITICAL + 1)  # nibabel would log header values


@dataclass(frozen=True)
class Nifti:
    """A checked header. No voxel is read until it is asked for."""

    shape: tuple[int, int, int]
    frame_count: int  # 1 for a 3-D file
    affine: Array  # voxel indices (i, j, k, 1) to millimetres: right, anterior, superior
    space: Space  # what the header says the affine leads to; "unknown" has no true orientation
    time_step: float | None  # in seconds as the header states it, however implausible
    _dtype: np.dtype[Any]
    _slope: float
    _intercept: float
    _offset: int
    _data: bytes = field(repr=False)

    @property
    def voxel_mm(self) -> Array:
        sizes: Array = np.linalg.norm(self.affine[:3, :3], axis=0)
        return sizes

    def volume(self) -> Array:
        """A 3-D file's voxels as float32, indexed [i, j, k]."""
        if self.frame_count > 1:
            raise Unjudgeable(
                "four-dimensional", "This NIfTI file is a 4-D series. Send one 3-D volume."
            )
        (stored,) = self.stored_frames()
        return self.scaled(stored).reshape(self.shape, order="F")

    def stored_frames(self) -> Iterator[Array]:
        """Each frame's numbers as stored: flat, with i fastest, and before `scaled`.

        A gzip checksum is verified when the iterator ends, so exhaust it.
        """
        size = math.prod(self.shape)
        frame_bytes = size * self._dtype.itemsize
        if not _is_gzip(self._data):
            for start in range(self.frame_count):
                yield np.frombuffer(
                    self._data, self._dtype, size, self._offset + start * frame_bytes
                )
            return
        with inflating(self._data) as stream:
            stream.read(self._offset)
            for _ in range(self.frame_count):
                frame = stream.read(frame_bytes)
                if len(frame) < frame_bytes:
                    raise _damaged("it ends before its last voxel")
                yield np.frombuffer(frame, self._dtype)
            if len(stream.read(_TRAILING_BYTES)) == _TRAILING_BYTES:
                raise _damaged("it holds more voxels than its header says")

    def scaled(self, stored: Array) -> Array:
        """Stored numbers as float32 values. What is not finite, as outside a mask, becomes 0."""
        with np.errstate(over="ignore", invalid="ignore"):
            values = stored.astype(np.float32)
            if (self._slope, self._intercept) != (1.0, 0.0):
                values *= np.float32(self._slope)
                values += np.float32(self._intercept)
        values[~np.isfinite(values)] = 0
        return values


def open_nifti(data: bytes) -> Nifti:
    """Read and check the header of a .nii or .nii.gz file."""
    header = _read_header(data)
    rank, *lengths = (int(length) for length in header["dim"])
    lengths = lengths[:rank] + [1] * (7 - rank)
    if not 1 <= rank <= 7 or min(lengths) < 1:
        raise _damaged("its header has impossible dimensions")
    dtype = header.get_data_dtype()
    # AFNI and ANTs may leave the fourth axis at 1 and put a series on the fifth.
    if dtype.kind not in "iuf" or dtype.itemsize > 8 or sum(n > 1 for n in lengths[3:]) > 1:
        raise Unjudgeable(
            "unsupported-nifti",
            "This NIfTI file holds colours, complex numbers or several values a voxel. "
            "Send a magnitude image with one number for each voxel and frame.",
        )
    offset = float(header["vox_offset"])
    if not len(header.binaryblock) <= offset <= _DATA_OFFSET_BYTES:
        raise _damaged("its header does not say where the voxels start")
    _check_size(data, lengths, dtype.itemsize, int(offset))
    slope, intercept = float(header["scl_slope"]), float(header["scl_inter"])
    if slope == 0 or not math.isfinite(slope):  # the standard's way to say "not scaled"
        slope, intercept = 1.0, 0.0
    affine, space = _placement(header)
    return Nifti(
        shape=(lengths[0], lengths[1], lengths[2]),
        frame_count=math.prod(lengths[3:]),
        affine=affine,
        space=space,
        time_step=_time_step(header) if lengths[3] > 1 else None,
        _dtype=dtype,
        _slope=slope,
        _intercept=intercept if math.isfinite(intercept) else 0.0,
        _offset=int(offset),
        _data=data,
    )


def _read_header(data: bytes) -> Any:
    import nibabel
    from nibabel.spatialimages import HeaderDataError

    start = data[:540]
    if _is_gzip(data):
        with inflating(data) as stream:
            start = stream.read(540)
    kind: Any = nibabel.Nifti2Header if start[4:8] == b"n+2\x00" else nibabel.Nifti1Header
    if len(start) < kind.sizeof_hdr:
        raise _damaged("it ends inside its header")
    order = "<" if int.from_bytes(start[:4], "little") == kind.sizeof_hdr else ">"
    header = kind(start[: kind.sizeof_hdr], order, check=False)
    if header["sizeof_hdr"] != kind.sizeof_hdr or header["magic"] != kind.single_magic:
        raise _damaged("it does not start with the header of a single-file NIfTI")
    try:
        with np.errstate(all="ignore"):
            header.check_fix(logger=_SILENT)
    except (HeaderDataError, ValueError, OverflowError):
        raise _damaged("its header has an invalid data type or offset") from None
    return header


def _check_size(data: bytes, lengths: list[int], item_bytes: int, offset: int) -> None:
    voxels, needed = math.prod(lengths[:3]), offset + math.prod(lengths) * item_bytes
    if voxels > limits.VOXELS or voxels * item_bytes > limits.INFLATED_BYTES:
        raise TooLarge(
            "too-many-voxels",
            f"A volume may have {limits.VOXELS:,} voxels and take "
            f"{limits.INFLATED_BYTES // limits.GIB} GiB. Resample it to a coarser grid.",
        )
    if needed > limits.STREAMED_BYTES:
        raise TooLarge(
            "run-too-large",
            f"A run may take {limits.STREAMED_BYTES // limits.GIB} GiB uncompressed. "
            "Resample it to a coarser grid.",
        )
    if needed > len(data) * (_DEFLATE_RATIO if _is_gzip(data) else 1):
        raise _damaged("it ends before its last voxel")


def _placement(header: Any) -> tuple[Array, Space]:
    """The sform if there is one, else the qform, as FSL, SPM and nibabel choose."""
    code = int(header["sform_code"]) or int(header["qform_code"])
    with np.errstate(all="ignore"):
        try:
            affine = np.array(header.get_best_affine(), np.float64)
        except ValueError:
            raise _damaged("its header has an invalid rotation") from None
        affine[:3] *= _MILLIMETRES.get(int(header["xyzt_units"]) & 0x07, 1.0)
        sizes = np.linalg.norm(affine[:3, :3], axis=0)
        sound = (
            (np.abs(affine) < _FARTHEST_MM).all()
            and _VOXEL_MM[0] <= sizes.min() <= sizes.max() <= _VOXEL_MM[1]
            and abs(np.linalg.det(affine[:3, :3] / sizes)) > 0.1
        )
    if not sound:
        raise _damaged("its header has impossible voxel sizes or axes")
    return affine, _SPACES[code]


def _time_step(header: Any) -> float | None:
    step, unit = float(header["pixdim"][4]), int(header["xyzt_units"]) & 0x38
    if unit not in _SECONDS or (step, unit) == (1, 0):  # 1 with no unit is a blank header's value
        return None
    return step * _SECONDS[unit]


def _is_gzip(data: bytes) -> bool:
    return data.startswith(b"\x1f\x8b")


def _damaged(reason: str) -> Unreadable:
    return Unreadable(
        "damaged-file", f"This NIfTI file is damaged: {reason}. Export or copy it again."
    )

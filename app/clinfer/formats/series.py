"""DICOM slices, in many files or in one, as stacks with their place in the patient."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from clinfer import limits
from clinfer.arrays import Array
from clinfer.errors import TooLarge
from clinfer.formats.dicom import KIND, open_dicom
from clinfer.formats.dicom_pixels import frame_count, frame_field, read_frame, read_frames
from clinfer.formats.guards import chosen_index, refusing_damage

if TYPE_CHECKING:
    from pydicom import Dataset

LPS_TO_RAS = np.array([-1.0, -1.0, 1.0])
PIXEL_MM = (0.01, 100.0)
FARTHEST_MM = 1e4
INTERLEAVED_STACKS = 8  # a frame is compared with no more, so that time stays linear
SAME_PLACE_MM = 0.01
SAME_DIRECTION = 0.01  # the largest difference between direction cosines within a stack


@dataclass(frozen=True)
class Stack:
    """Parallel grey slices."""

    frames: Array  # float32 (slices, rows, columns)
    pixel_mm: tuple[float, float] | None = None  # width and height
    # Columns: the directions along a row, down a column, and from slice to slice, as unit
    # vectors (right, anterior, superior).
    axes: Array | None = None
    depths: Array | None = None  # mm along the third axis, rising from 0; None if not all differ

    @property
    def normal(self) -> Array | None:
        return None if self.axes is None else np.cross(self.axes[:, 0], self.axes[:, 1])


@dataclass(frozen=True)
class _Frame:
    file: int
    index: int
    shape: tuple[int, int]
    spacing: Array | None  # between rows, then between columns, as DICOM orders them
    cosines: Array | None
    position: Array | None

    def is_parallel_to(self, other: "_Frame") -> bool:
        pairs = (self.spacing, other.spacing), (self.cosines, other.cosines)
        return self.shape == other.shape and all(
            a is b if a is None or b is None else np.abs(a - b).max() < SAME_DIRECTION
            for a, b in pairs
        )


def open_series(files: Sequence[bytes]) -> list[list["Dataset"]]:
    """The files that hold pixels, by series. A DICOMDIR or a report holds none."""
    series: dict[str, list[Dataset]] = {}
    inflated = 0
    with refusing_damage(KIND):
        for dataset in filter(frame_count, map(open_dicom, files)):
            inflated += dataset.buffer.seek(0, io.SEEK_END)
            if inflated > limits.INFLATED_BYTES:
                raise TooLarge(
                    "inflates-too-large",
                    f"The DICOM files inflate to over {limits.INFLATED_BYTES // limits.MIB:,} MiB. "
                    "Send one series only.",
                )
            series.setdefault(str(dataset.get("SeriesInstanceUID")), []).append(dataset)
    return list(series.values())


def read_stacks(series: Sequence["Dataset"], frame: int | None = None) -> list[Stack]:
    """One stack for each size and orientation in a series. `frame` picks one from each file."""
    with refusing_damage(KIND):
        counts = [frame_count(dataset) for dataset in series]
        pixels = sum(
            d.Rows * d.Columns * (1 if frame else n) for d, n in zip(series, counts, strict=True)
        )
        if pixels > limits.VOXELS or (not frame and sum(counts) > limits.FILES):
            raise TooLarge(
                "too-many-voxels",
                f"The series holds over {limits.FILES:,} slices or {limits.VOXELS:,} pixels. "
                "Send a part of it.",
            )
        groups: list[list[_Frame]] = []
        for file, count in enumerate(counts):
            for index in [chosen_index(frame, count, "frame")] if frame else range(count):
                found, recent = _describe(series[file], file, index), groups[-INTERLEAVED_STACKS:]
                if group := next((g for g in recent if found.is_parallel_to(g[0])), None):
                    group.append(found)
                else:
                    groups.append([found])
    stacks = []
    places: dict[tuple[int, int], Array] = {}
    for group in groups:
        stack, ordered = _arrange(group)
        stacks.append(stack)
        places |= {(f.file, f.index): row for f, row in zip(ordered, stack.frames, strict=True)}
    for file, dataset in enumerate(series):
        frames = [read_frame(dataset, frame)] if frame else read_frames(dataset)
        for index, values in enumerate(frames, frame - 1 if frame else 0):
            places[file, index][:] = values.mean(axis=-1) if values.ndim == 3 else values
    return stacks


def _describe(dataset: "Dataset", file: int, index: int) -> _Frame:
    def numbers(macro: str, keyword: str, count: int) -> Array | None:
        values = np.array(frame_field(dataset, index, macro, keyword) or [], float)
        usable = values.shape == (count,) and (np.abs(values) < FARTHEST_MM).all()
        return values if usable else None

    spacing = numbers("PixelMeasuresSequence", "PixelSpacing", 2)
    if spacing is not None and not PIXEL_MM[0] <= spacing.min() <= spacing.max() <= PIXEL_MM[1]:
        spacing = None
    cosines = numbers("PlaneOrientationSequence", "ImageOrientationPatient", 6)
    if cosines is not None:
        cosines = cosines.reshape(2, 3) * LPS_TO_RAS
        if not np.allclose(cosines @ cosines.T, np.eye(2), atol=0.05):
            cosines = None
    position = numbers("PlanePositionSequence", "ImagePositionPatient", 3)
    return _Frame(file, index, (dataset.Rows, dataset.Columns), spacing, cosines, position)


def _arrange(group: list[_Frame]) -> tuple[Stack, list[_Frame]]:
    """An empty stack with the frames' geometry, and the frames in its order."""
    first = group[0]
    frames = np.empty((len(group), *first.shape), np.float32)
    pixel_mm = None if first.spacing is None else (float(first.spacing[1]), float(first.spacing[0]))
    if first.cosines is None:
        return Stack(frames, pixel_mm), group
    normal = np.cross(*first.cosines)
    unplaced = Stack(frames, pixel_mm, np.column_stack([*first.cosines, normal]))
    positions = np.array([f.position * LPS_TO_RAS for f in group if f.position is not None])
    if len(positions) < max(len(group), 2):
        return unplaced, group
    order = np.argsort(positions @ normal)
    if np.diff(positions[order] @ normal).min() < SAME_PLACE_MM:
        return unplaced, group
    offsets = positions[order] - positions[order[0]]
    through = offsets[-1] / np.linalg.norm(offsets[-1])  # not the normal, if the stack is sheared
    axes = np.column_stack([*first.cosines, through])
    return Stack(frames, pixel_mm, axes, offsets @ through), [group[i] for i in order]

"""Generated heads, and the files that hold them."""

import io
import zipfile
from functools import cache

import cv2
import nibabel
import numpy as np
from pydicom import Dataset, uid

from clinfer.catalog import SHIPPED_MODELS
from clinfer.tasks.mri.atlas import CENTRE, COLUMNS, ROWS, TOP
from clinfer_training.mri.simulate import phantom, with_skull
from tests.formats.files import picture_dataset, written

AXIAL = [1, 0, 0, 0, 1, 0]
SAGITTAL = [0, 1, 0, 0, 0, -1]
CAP_MM = 36


@cache
def atlas_mean():
    return np.load(SHIPPED_MODELS / "mri" / "default" / "atlas.npz")["mean"]


def brain(height=16, seed=0, atrophy=0.0):
    """Forehead down, with no skull, as the training slices are."""
    return phantom(atlas_mean()[height], np.random.default_rng(seed), atrophy)


def head(height=16, seed=0):
    """Forehead up, with a skull, as scanners store them."""
    return with_skull(brain(height, seed), np.random.default_rng(seed))[::-1]


def _cap(millimetres):
    """A slice beyond the atlas: smaller, and with no ventricles."""
    size = np.sqrt(1 - (millimetres / (CAP_MM + 4)) ** 2)
    mean = np.zeros((ROWS, COLUMNS), np.uint8)
    cv2.ellipse(mean, (tuple(CENTRE), (130 * size, 160 * size), 0), 155, -1)
    folded = phantom(mean, np.random.default_rng(millimetres))
    return with_skull(folded, np.random.default_rng(0))[::-1]


@cache
def whole_head():
    """(slices upward, rows from the forehead, columns) at 1 mm; the atlas starts at CAP_MM."""
    caps = [_cap(millimetres) for millimetres in range(1, CAP_MM + 1)]
    return np.stack([*caps[::-1], *(head(height) for height in range(TOP + 1)), *caps])


def png(picture):
    return cv2.imencode(".png", picture)[1].tobytes()


def nifti(frames, slice_mm=1.0, turn=(0, 0, 0)):
    affine = np.eye(4)
    affine[:3, :3] = cv2.Rodrigues(np.radians(turn))[0] @ np.diag([1, -1, slice_mm])
    return nibabel.Nifti1Image(frames.T, affine)


def dicom_slice(picture, position=(0, 0, 0), **fields):
    described = {
        "sop_class": uid.MRImageStorage,
        "Modality": "MR",
        "PatientID": "1",
        "SeriesInstanceUID": "1.2.3.4",
        "PixelSpacing": [1, 1],
        "ImageOrientationPatient": AXIAL,
        "ImagePositionPatient": list(position),
    }
    return written(picture_dataset(np.ascontiguousarray(picture), **described | fields))


def dicom_series(frames, slice_mm=1.0, **fields):
    return [dicom_slice(f, (0, 0, i * slice_mm), **fields) for i, f in enumerate(frames)]


def _item(**fields):
    item = Dataset()
    item.update(fields)
    return [item]


def enhanced_dicom(frames, depths, contrast="T1"):
    shared = _item(
        PixelMeasuresSequence=_item(PixelSpacing=[1, 1]),
        PlaneOrientationSequence=_item(ImageOrientationPatient=AXIAL),
        MRImageFrameTypeSequence=_item(AcquisitionContrast=contrast),
    )
    places = [_item(PlanePositionSequence=_item(ImagePositionPatient=[0, 0, d]))[0] for d in depths]
    dataset = picture_dataset(
        np.ascontiguousarray(frames),
        sop_class=uid.EnhancedMRImageStorage,
        Modality="MR",
        SharedFunctionalGroupsSequence=shared,
        PerFrameFunctionalGroupsSequence=places,
    )
    return written(dataset)


def zipped(files, method=zipfile.ZIP_DEFLATED):
    """`files` is contents by name, or a list of contents."""
    named = files if isinstance(files, dict) else {f"IM{i}": f for i, f in enumerate(files)}
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method, compresslevel=1) as archive:
        for name, content in named.items():
            archive.writestr(name, content)
    return buffer.getvalue()

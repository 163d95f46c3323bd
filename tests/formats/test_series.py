import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydicom import uid

from clinfer import limits
from clinfer.errors import TooLarge
from clinfer.formats.dicom import open_dicom
from clinfer.formats.series import open_series, read_stacks
from tests.formats.files import picture_dataset, sample, written
from tests.mri.heads import SAGITTAL, dicom_series, dicom_slice, enhanced_dicom

FRAMES = np.arange(5 * 4 * 6, dtype=np.uint16).reshape(5, 4, 6)


def stacks_of(files, frame=None):
    return read_stacks([open_dicom(data) for data in files], frame)


@given(st.permutations(range(5)))
def test_slices_are_ordered_by_position_in_files_or_frames(order):
    files = dicom_series(FRAMES, 2.5)
    in_one = enhanced_dicom(FRAMES[order], [2.5 * i for i in order])
    for (stack,) in (stacks_of(files[i] for i in order), stacks_of([in_one])):
        assert stack.frames.tolist() == FRAMES.tolist()
        assert stack.depths.tolist() == [0, 2.5, 5, 7.5, 10]


def test_geometry_is_in_ras_with_the_pixels_width_first():
    """DICOM's axes run left, back and up, and PixelSpacing starts with the rows' distance."""
    (stack,) = stacks_of(dicom_series(FRAMES, PixelSpacing=[0.5, 2]))
    assert stack.pixel_mm == (2, 0.5)
    assert stack.axes.T.tolist() == [[-1, 0, 0], [0, -1, 0], [0, 0, 1]]


def test_a_sheared_stack_keeps_its_true_direction():
    (stack,) = stacks_of(dicom_slice(f, (0, 3 * i, 4 * i)) for i, f in enumerate(FRAMES))
    assert stack.axes[:, 2] == pytest.approx([0, -0.6, 0.8])
    assert stack.depths == pytest.approx([0, 5, 10, 15, 20])
    assert stack.normal.tolist() == [0, 0, 1]


def test_each_file_has_its_own_rescale():
    files = [dicom_slice(FRAMES[0], (0, 0, i), RescaleSlope=i, RescaleIntercept=0) for i in (1, 3)]
    assert stacks_of(files)[0].frames[:, 0, 1].tolist() == [1, 3]


def test_another_orientation_or_size_is_another_stack():
    odd = [dicom_slice(FRAMES[0], ImageOrientationPatient=SAGITTAL), dicom_slice(FRAMES[0].T)]
    assert [len(stack.frames) for stack in stacks_of(dicom_series(FRAMES) + odd)] == [5, 1, 1]


@pytest.mark.parametrize(
    "fields",
    [
        {"ImagePositionPatient": [0, 0, 0]},
        {"ImagePositionPatient": None},
        {"ImageOrientationPatient": [0] * 6},
        {"ImageOrientationPatient": None},
    ],
)
def test_without_usable_geometry_the_order_is_kept_and_no_depth_is_made_up(fields):
    (stack,) = stacks_of(dicom_series(FRAMES[::-1], **fields))
    assert stack.depths is None
    assert stack.frames.tolist() == FRAMES[::-1].tolist()


def test_frame_picks_by_stored_order():
    (stack,) = stacks_of([enhanced_dicom(FRAMES, [4, 3, 2, 1, 0])], frame=2)
    assert stack.frames.tolist() == [FRAMES[1].tolist()]


def test_files_without_pixels_are_in_no_series():
    files = [*dicom_series(FRAMES), dicom_slice(FRAMES[0], SeriesInstanceUID="1.9")]
    assert list(map(len, open_series([*files, sample("waveform_ecg.dcm")]))) == [5, 1]


def test_deflated_files_share_one_limit(monkeypatch):
    content = written(
        picture_dataset(np.zeros((300, 300), np.uint8)), uid.DeflatedExplicitVRLittleEndian
    )
    monkeypatch.setattr(limits, "INFLATED_BYTES", 200_000)
    assert len(open_series([content] * 2)[0]) == 2
    with pytest.raises(TooLarge):
        open_series([content] * 3)


@pytest.mark.parametrize(("limit", "value"), [("VOXELS", FRAMES.size - 1), ("FILES", 4)])
def test_the_limits_hold_for_the_whole_series(monkeypatch, limit, value):
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(TooLarge):
        stacks_of(dicom_series(FRAMES))

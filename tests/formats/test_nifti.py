import gzip
import struct

import nibabel
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clinfer.errors import Refusal, TooLarge, Unjudgeable, Unreadable
from clinfer.formats.nifti import open_nifti

AFFINE = np.array([[-2.0, 0, 0, 10], [0, 0, 3, -20], [0, 2.5, 0, 5], [0, 0, 0, 1]])
VOXELS = np.arange(4 * 5 * 6, dtype=np.int16).reshape(4, 5, 6)
RUN = np.stack([VOXELS + frame for frame in range(3)], axis=-1)


def nifti(voxels=VOXELS, kind=nibabel.Nifti1Image, order="<", **fields):
    """A file whose header fields are set after nibabel has had its say."""
    image = kind(voxels, AFFINE, kind.header_class(endianness=order), dtype=voxels.dtype)
    data, size = image.to_bytes(), kind.header_class.sizeof_hdr
    header = kind.header_class(data[:size], check=False)
    for name, value in fields.items():
        header[name] = value
    return header.binaryblock + data[size:]


@pytest.mark.parametrize("kind", [nibabel.Nifti1Image, nibabel.Nifti2Image])
@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float32, np.float64])
def test_every_encoding_gives_the_same_volume(kind, order, pack, dtype):
    image = open_nifti(pack(nifti(VOXELS.astype(dtype), kind, order)))
    assert (image.shape, image.frame_count, image.space) == ((4, 5, 6), 1, "aligned")
    np.testing.assert_array_equal(image.affine, AFFINE)
    np.testing.assert_array_equal(image.volume(), VOXELS)


@pytest.mark.parametrize(
    ("slope", "intercept", "expected"),
    [(2, -3, 2 * VOXELS - 3), (0, 7, VOXELS), (np.nan, np.nan, VOXELS), (2, np.nan, 2 * VOXELS)],
)
def test_scaling(slope, intercept, expected):
    image = open_nifti(nifti(scl_slope=slope, scl_inter=intercept))
    np.testing.assert_array_equal(image.volume(), expected)


def test_values_that_are_not_finite_become_zero():
    voxels = np.array([[[np.nan, np.inf, 1e300, 4.0]]])
    assert open_nifti(nifti(voxels)).volume().ravel().tolist() == [0, 0, 0, 4]


def in_two_members(data):
    return gzip.compress(data[:500]) + gzip.compress(data[500:])


@pytest.mark.parametrize("pack", [bytes, gzip.compress, in_two_members])
@pytest.mark.parametrize("run", [RUN, RUN[:, :, :, None]])
def test_frames_come_in_order(pack, run):
    frames = list(open_nifti(pack(nifti(run))).stored_frames())
    np.testing.assert_array_equal(np.stack(frames, axis=-1).reshape(RUN.shape, order="F"), RUN)


@pytest.mark.parametrize(
    ("step", "units", "seconds"),
    [(2, 2 | 8, 2), (2000, 2 | 16, 2), (2, 0, 2), (2, 2 | 32, None), (1, 2, None)],
)
def test_the_time_unit_is_honoured(step, units, seconds):
    data = nifti(RUN, pixdim=[1, 2, 2.5, 3, step, 1, 1, 1], xyzt_units=units)
    assert open_nifti(data).time_step == seconds


def test_the_qform_stands_in_for_a_missing_sform():
    image = open_nifti(nifti(sform_code=0, srow_x=0, qform_code=1))
    assert image.space == "scanner"
    np.testing.assert_allclose(image.affine, AFFINE, atol=1e-5)
    assert open_nifti(nifti(sform_code=0, qform_code=0)).space == "unknown"


def test_metres_become_millimetres():
    rows = dict(zip(("srow_x", "srow_y", "srow_z"), AFFINE[:3] / 1000, strict=True))
    np.testing.assert_allclose(open_nifti(nifti(xyzt_units=1, **rows)).affine, AFFINE, atol=1e-5)


def with_wrong_checksum(data):
    packed = gzip.compress(data)
    return packed[:-8] + struct.pack("<I", 1) + packed[-4:]


@pytest.mark.parametrize(
    ("data", "refusal"),
    [
        (nifti()[:-1], Unreadable),
        (gzip.compress(nifti()[:-1]), Unreadable),
        (gzip.compress(nifti())[:-20], Unreadable),
        (with_wrong_checksum(nifti()), Unreadable),
        (nifti(srow_x=0), Unreadable),
        (nifti(datatype=3), Unreadable),
        (nifti(vox_offset=np.nan), Unreadable),
        (nifti(dim=[3, 4, -5, 6, 1, 1, 1, 1]), Unreadable),
        (nifti(dim=[3, 900, 900, 900, 1, 1, 1, 1]), TooLarge),
        (nifti(dim=[4, 200, 200, 200, 30000, 1, 1, 1]), TooLarge),
        (nifti(VOXELS.astype(np.complex64)), Unjudgeable),
        (nifti(RUN), Unjudgeable),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_refusals(data, refusal):
    with pytest.raises(refusal):
        open_nifti(data).volume()


@pytest.mark.filterwarnings("error")
@settings(max_examples=400)
@given(
    kind=st.sampled_from([nibabel.Nifti1Image, nibabel.Nifti2Image]),
    packed=st.booleans(),
    edits=st.lists(st.tuples(st.integers(0, 540), st.sampled_from([0, 1, 127, 128, 255]))),
)
def test_a_damaged_header_is_read_or_refused(kind, packed, edits):
    data = bytearray(nifti(kind=kind, qform_code=1))
    for position, value in edits:
        data[position] = value
    try:
        image = open_nifti(gzip.compress(data) if packed else bytes(data))
        volume = image.volume()
    except Refusal:
        return
    assert volume.shape == image.shape
    assert np.isfinite(volume).all()
    assert np.isfinite(np.linalg.inv(image.affine)).all()

"""Several slices, series and volumes: one answer for the person."""

import gzip

import nibabel
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clinfer.card import Calibration
from clinfer.tasks.mri.atlas import TOP
from clinfer.tasks.mri.pooling import Pooling, slice_weights
from clinfer.tasks.mri.predictor import BEYOND_TESTED
from tests.mri.heads import (
    CAP_MM,
    SAGITTAL,
    brain,
    dicom_series,
    dicom_slice,
    enhanced_dicom,
    head,
    nifti,
    png,
    whole_head,
    zipped,
)


@pytest.fixture(scope="module")
def of_volume(ask):
    return ask(nifti(whole_head()).to_bytes())


def assert_alike(found, expected):
    assert found.source == expected.source
    assert found.probabilities == pytest.approx(expected.probabilities, abs=0.06)


def test_several_slices_come_as_parts_or_as_a_zip(serve):
    files = [png(head(height)) for height in (4, 14, 24)]
    client = serve("mri")
    parts = client.post("/predict/mri", files=[("file", content) for content in files]).json()
    archive = zipped({"b/1.png": files[2], "a.png": files[0], "c": files[1], "notes.txt": b"hello"})
    assert parts["heights_mm"] == pytest.approx([4, 14, 24], abs=2)
    assert client.post("/predict/mri", content=archive).json() == parts


def test_copies_of_a_slice_add_no_confidence(ask):
    assert ask(png(head()), png(head()), png(head()[::-1, ::-1])) == ask(png(head()))


def test_unusable_slices_are_left_out_with_a_warning(ask):
    answer = ask(png(head()), png(whole_head()[0]))
    assert answer.probabilities == ask(png(head())).probabilities
    assert answer.warnings[-1].startswith("1 of the slices")


def test_one_likeness_among_many_other_slices_is_refused(refusal_of):
    others = [png(np.full((9, 9), level, np.uint8)) for level in range(30)]
    assert refusal_of(png(head()), *others) == (422, "not-a-t1-brain-slice")


def test_a_volume_is_cut_at_the_trained_heights(of_volume):
    assert of_volume.source == "volume"
    assert of_volume.slices_used >= 14
    assert of_volume.heights_mm[0] < 3 < 28 < of_volume.heights_mm[-1]


@pytest.mark.parametrize("turn", [(18, 0, 0), (-12, 8, 15), (90, 0, 0)])
def test_a_volume_is_levelled_whatever_its_header_says(ask, of_volume, turn):
    assert_alike(ask(nifti(whole_head(), turn=turn).to_bytes()), of_volume)


def test_axis_order_scaling_and_gzip_make_no_difference(ask, of_volume):
    image = nifti(whole_head()).as_reoriented([[2, -1], [0, 1], [1, -1]])
    voxels = np.where(image.get_fdata() > 0, image.get_fdata() * 7.5, np.nan).astype(np.float32)
    content = nibabel.Nifti2Image(voxels, image.affine).to_bytes()
    assert_alike(ask(gzip.compress(content, 1)), of_volume)


def test_a_shuffled_series_with_a_gap_is_the_same_volume(ask, of_volume):
    files = dicom_series(whole_head())
    del files[20]
    assert_alike(ask(zipped(files[1::2] + files[::2])), of_volume)


def test_a_sagittal_series_is_cut_anew(ask, of_volume):
    sides = whole_head()[::-1].transpose(2, 0, 1)
    files = [
        dicom_slice(side, (x, 0, 0), ImageOrientationPatient=SAGITTAL)
        for x, side in enumerate(sides)
    ]
    assert_alike(ask(*files), of_volume)


def test_thick_slices_are_used_as_they_are(ask):
    frames = whole_head()[1::5]
    answer = ask(*dicom_series(frames, 5))
    assert answer.source == "series"
    assert answer.heights_mm == pytest.approx(range(0, 31, 5), abs=3)
    assert ask(nifti(frames, 5).to_bytes()) == answer
    assert ask(enhanced_dicom(frames, range(0, 5 * len(frames), 5))) == answer


def test_wrong_depths_do_not_lose_good_slices(ask):
    frames = [head(height) for height in range(0, 32, 2)]
    assert ask(*dicom_series(frames, 12)).slices_used >= 14


def test_frame_picks_one_of_a_multi_frame_file(ask, refusal_of):
    content = enhanced_dicom(np.stack([head(4), head(24)]), [0, 20])
    assert ask(content).slices_used == 2
    assert ask(content, frame=2).heights_mm == pytest.approx([24], abs=2)
    assert refusal_of(content, frame=3) == (422, "no-such-frame")


def test_the_t1_series_is_picked_from_a_study(ask, refusal_of):
    frames = whole_head()[CAP_MM : CAP_MM + TOP : 6]
    t1 = dicom_series(frames, 6)
    t2 = dicom_series(255 - frames, 6, SeriesInstanceUID="1.9", EchoTime=90)
    assert ask(zipped(t2 + t1)) == ask(*t1)
    again = dicom_series(frames, 6, SeriesInstanceUID="1.8")
    assert refusal_of(zipped(t1 + again)) == (422, "several-series")


def test_what_is_not_one_persons_t1_is_refused(refusal_of):
    volume = nifti(whole_head()[::2, ::2, ::2]).to_bytes()
    run = nibabel.Nifti1Image(np.ones((8, 8, 8, 3), np.int16), np.eye(4)).to_bytes()
    other = dicom_slice(head(20), PatientID="2")
    t2 = enhanced_dicom(np.stack([head(), head()]), [0, 5], "T2")
    assert refusal_of(dicom_slice(head()), other) == (422, "several-people")
    assert refusal_of(volume, png(head())) == (422, "several-series")
    assert refusal_of(run) == (422, "four-dimensional")
    assert refusal_of(t2) == (422, "wrong-contrast")
    assert refusal_of(*dicom_series(whole_head()[-30::4], 4)) == (422, "not-a-t1-brain-slice")
    assert refusal_of(zipped({"notes.txt": b"hello"})) == (415, "unsupported-format")
    assert refusal_of(png(head()), b"hello") == (415, "unsupported-format")


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("size", [255, 3e38])
def test_a_volume_with_no_brain_is_refused(refusal_of, size):
    noise = np.random.default_rng(0).uniform(-size, size, (90, 90, 90)).astype(np.float32)
    assert refusal_of(nifti(noise).to_bytes()) == (422, "not-a-t1-brain-slice")


@given(st.lists(st.floats(0, TOP), min_size=1, max_size=50))
def test_slice_weights_are_shares_that_copies_do_not_change(heights):
    weights, fullness = slice_weights(np.array(heights), 0.25)
    assert weights.sum() == pytest.approx(1)
    assert 0 <= fullness <= 1
    assert slice_weights(np.array(heights * 2), 0.25)[1] == fullness


def test_pooling_uses_the_calibration_for_its_input():
    def favouring(label):
        return Calibration(scale=0, bias=(9.0 * np.eye(4)[label]).tolist())

    kinds = ("lowest_slice", "highest_slice", "few_slices", "all_slices")
    pooling = Pooling(top_weight=1, **{kind: favouring(i) for i, kind in enumerate(kinds)})
    for label, heights in enumerate([[0], [TOP], [3, 6, 15, 20], range(TOP + 1)]):
        probabilities, _ = pooling.probabilities(np.zeros((len(heights), 4)), np.array(heights))
        assert probabilities[label] > 0.9


def test_a_score_beyond_all_tested_people_is_held_and_flagged(ask, predictors):
    pooling = predictors["default"].pooling
    probabilities, held = pooling.probabilities(np.array([[0, -9, -14, -18]]), np.array([5.0]))
    assert held
    assert probabilities[1:].sum() == pytest.approx(pooling.tested_risks[0])
    assert BEYOND_TESTED not in ask(png(brain())).warnings

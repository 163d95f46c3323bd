"""The shipped models' floors, and real scans."""

import cv2
import numpy as np
import pytest

from clinfer_training.mri.simulate import padded, rescaled, rotated, with_skull
from tests.mri.heads import png, zipped


@pytest.fixture(scope="module")
def slices(shared_data):
    paths = sorted((shared_data / "mri").glob("*Demented/*.jpg"))[::97]
    return [cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in paths]


def test_the_cards_meet_the_floors(predictors):
    default, paper = (predictors[name].card for name in ("default", "paper"))
    assert default.measured.figures["auroc"].value >= 0.74
    assert default.subgroups["age: 60 and over"].people < default.measured.people
    for inputs in ("one slice", "4 slices at random"):
        for figures in (default.measured.figures, default.further[inputs].figures):
            assert figures["brier"].value < default.baseline["brier"]
        for figures in (paper.measured.figures, paper.further[inputs].figures):
            assert figures["log_loss"].value < 1.02 * paper.baseline["log_loss"]


@pytest.mark.parametrize("change", [with_skull, rescaled, padded, rotated])
def test_a_changed_picture_moves_the_probability_little(ask, slices, change):
    random = np.random.default_rng(1)
    moves = [
        ask(png(change(picture, random))).dementia_probability
        - ask(png(picture)).dementia_probability
        for picture in slices
    ]
    assert np.median(np.abs(moves)) < 0.05


@pytest.mark.parametrize("model", ["default", "paper"])
def test_the_hospital_files(ask, refusal_of, shared_data, model):
    folder = shared_data / "mri" / "formats"
    files = [path.read_bytes() for path in (folder / "t1_axial_dicom_series").iterdir()]
    series = ask(zipped(files), model=model)
    volume = ask((folder / "t1_head_lia.nii.gz").read_bytes(), model=model)
    assert (series.source, volume.source) == ("series", "volume")
    assert min(series.slices_used, volume.slices_used) >= 10
    for name, cause in [("t1_sagittal_siemens", "wrong-plane"), ("pd_axial_ge", "wrong-contrast")]:
        assert refusal_of((folder / f"{name}.dcm").read_bytes(), model=model) == (422, cause)


def test_other_planes_and_heights_of_a_real_head_are_refused(ask, refusal_of, shared_data):
    import nibabel

    image = nibabel.load(shared_data / "mri" / "formats" / "t1_head_lia.nii.gz")
    voxels = np.asarray(nibabel.as_closest_canonical(image).dataobj)
    for height in range(119, 142, 4):
        assert ask(png(voxels[..., height].T)).slices_used == 1
    far = [voxels[..., height] for height in (*range(60, 105, 8), *range(158, 200, 6))]
    for picture in (*far, *voxels[70:190:10], *voxels.transpose(1, 0, 2)[50:210:10]):
        assert refusal_of(png(picture))[0] == 422


def test_ecg_pages_are_refused(refusal_of, shared_data):
    for path in sorted((shared_data / "ecg" / "other_devices").glob("*.jpg"))[:4]:
        assert refusal_of(path.read_bytes()) == (422, "not-a-t1-brain-slice")

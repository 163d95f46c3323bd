import gzip
import tracemalloc
from pathlib import Path

import nibabel
import numpy as np
import pytest
from isal import igzip
from scipy.spatial.transform import Rotation

from clinfer.formats.nifti import open_nifti
from clinfer.tasks.fmri import atlas
from clinfer.tasks.fmri.volumes import read_volume
from tests.fmri.runs import TR, image, nifti, painted, signals, table

VALUES = signals()
VOXELS, AFFINE = painted(VALUES)


def moved(shift=(0, 0, 0), degrees=(0, 0, 0), scale=1.0):
    motion = np.eye(4)
    motion[:3, :3] = scale * Rotation.from_euler("xyz", degrees, degrees=True).as_matrix()
    motion[:3, 3] = shift
    return motion @ AFFINE


def reoriented(axes):
    return image(VOXELS, AFFINE).as_reoriented(np.array(axes)).to_bytes()


def scaled_integers():
    result = image(VOXELS, AFFINE)
    result.set_data_dtype(np.int16)
    return result.to_bytes()


def unmasked():
    noise = np.random.default_rng(0).uniform(0, 60, VOXELS.shape).astype(np.float32)
    return nifti(np.where(VOXELS > 0, VOXELS, noise), AFFINE)


SAME = {
    "gzip": lambda: gzip.compress(nifti(VOXELS, AFFINE), 1),
    "NIfTI-2": lambda: nifti(VOXELS, AFFINE, kind=nibabel.Nifti2Image),
    "left to right": lambda: reoriented([[0, -1], [1, 1], [2, 1]]),
    "sagittal": lambda: reoriented([[2, 1], [0, -1], [1, -1]]),
    "scl_slope": scaled_integers,
    "NaN outside": lambda: nifti(np.where(VOXELS > 0, VOXELS, np.nan), AFFINE),
    "not masked": unmasked,
    "mean removed": lambda: nifti(VOXELS - VOXELS.mean(axis=3, keepdims=True), AFFINE),
    "milliseconds": lambda: nifti(VOXELS, AFFINE, tr=2000, unit="msec"),
    "labelled scanner, as by ANTs": lambda: nifti(VOXELS, AFFINE, code=1),
    "labelled aligned, as by SPM": lambda: nifti(VOXELS, AFFINE, code=2),
}


@pytest.mark.parametrize("make", SAME.values(), ids=SAME)
def test_the_same_run_in_another_file(ask, risk, make):
    answer = ask(make())
    assert (answer.source, answer.tr, answer.frames) == ("volume", TR, 90)
    assert answer.probabilities["autism"] == pytest.approx(risk(nifti(VOXELS, AFFINE)), abs=1e-3)


@pytest.mark.parametrize("millimetres", [3, 4.4])
def test_any_grid_gives_the_painted_signals(risk, millimetres):
    data = nifti(*painted(VALUES, millimetres))
    np.testing.assert_allclose(read_volume(open_nifti(data), None).signals, VALUES, rtol=1e-6)
    assert risk(data) == pytest.approx(risk(table(VALUES), tr=TR), abs=0.05)


def test_tr_overrides_the_header(ask):
    assert ask(nifti(VOXELS, AFFINE, tr=2000), tr=2.5).tr == 2.5
    assert "differs" in ask(nifti(VOXELS, AFFINE), tr=2.5).warnings[0]
    assert ask(nifti(VOXELS, AFFINE, tr=1.667)).tr == 1.667


REFUSED = {
    "3-D": (lambda: nifti(VOXELS[..., 0], AFFINE), "three-dimensional"),
    "one frame": (lambda: nifti(VOXELS[..., :1], AFFINE), "three-dimensional"),
    "short": (lambda: nifti(VOXELS[..., :59], AFFINE), "run-too-short"),
    "TR 0": (lambda: nifti(VOXELS, AFFINE, tr=0), "implausible-tr"),
    "TR NaN": (lambda: nifti(VOXELS, AFFINE, tr=np.nan), "implausible-tr"),
    "2000 seconds": (lambda: nifti(VOXELS, AFFINE, tr=2000), "implausible-tr"),
    "blank TR": (lambda: nifti(VOXELS, AFFINE, tr=1, unit="unknown"), "missing-tr"),
    "too long": (lambda: nifti(np.zeros((1, 1, 1, 20_001), "u1"), AFFINE), "run-too-long"),
    "Talairach": (lambda: nifti(VOXELS, AFFINE, code=3), "not-mni-space"),
    "oblique": (lambda: nifti(VOXELS, moved(degrees=(4, 0, 0)), code=2), "not-mni-space"),
    "scanner's grid": (lambda: nifti(VOXELS, moved((0, 0, 1.37)), code=1), "not-mni-space"),
    "shifted": (lambda: nifti(VOXELS, moved((0, 15, 0))), "not-mni-space"),
    "elsewhere": (lambda: nifti(VOXELS, moved((900, 0, 0))), "not-mni-space"),
    "tilted": (lambda: nifti(VOXELS, moved(degrees=(25, 0, 0))), "not-mni-space"),
    "back to front": (lambda: nifti(VOXELS[:, ::-1], AFFINE), "not-mni-space"),
    "its own size": (lambda: nifti(VOXELS, moved(scale=0.85)), "not-mni-space"),
    "blank": (lambda: nifti(0 * VOXELS, AFFINE), "not-mni-space"),
    "noise": (
        lambda: nifti(np.random.default_rng(0).random(VOXELS.shape, "f4"), AFFINE),
        "not-mni-space",
    ),
    "no cerebellum": (lambda: nifti(*painted(VALUES * (np.arange(116) < 90))), "empty-regions"),
    "still": (lambda: nifti(VOXELS[..., [0] * 90], AFFINE), "empty-regions"),
    "cut short": (lambda: gzip.compress(nifti(VOXELS, AFFINE), 1)[:-999], "damaged-file"),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("make", "expected"), REFUSED.values(), ids=REFUSED)
def test_refusals(cause, make, expected):
    assert cause(make()) == expected


def test_a_long_fine_run_is_read_in_little_memory(ask):
    """1,200 frames at 2 mm, which are 1 GB even as bytes. Each frame is its own gzip member."""
    values = np.rint(signals(frames=100) - 900)
    voxels, affine = painted(values, 2)
    header = image(voxels[..., :2].astype("u1"), affine).header
    header.set_data_shape((*voxels.shape[:3], 1200))
    header["vox_offset"] = 352
    frames = (voxels[..., at].astype("u1").tobytes("F") for at in range(100))
    data = gzip.compress(header.binaryblock + bytes(4)) + 12 * b"".join(map(igzip.compress, frames))
    tracemalloc.start()
    answer = ask(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert answer.frames == 1200
    assert peak < 100e6


@pytest.fixture(scope="module")
def forrest(shared_data):
    return shared_data / "fmri/volumes/forrest_mni_4mm_bold.nii.gz"


@pytest.mark.filterwarnings("ignore")
def test_region_signals_are_nilearns(forrest):
    from nilearn.maskers import NiftiLabelsMasker

    masker = NiftiLabelsMasker(
        Path(atlas.__file__).with_name("aal") / "aal.nii.gz", standardize=None
    )
    theirs = masker.fit_transform(forrest)
    ours = read_volume(open_nifti(forrest.read_bytes()), None)
    used = np.flatnonzero(~ours.is_empty)
    assert len(used) == 113
    assert min(np.corrcoef(ours.signals[:, r], theirs[:, r])[0, 1] for r in used) > 0.99


@pytest.mark.filterwarnings("ignore")
def test_a_run_that_nilearn_cleaned_gives_the_same_answer(risk, forrest):
    from nilearn.signal import clean

    run = nibabel.load(forrest)
    voxels = run.get_fdata(dtype=np.float32)
    brain = voxels.std(axis=3) > 0
    raw = voxels[brain].T
    band = {"t_r": TR, "low_pass": 0.1, "high_pass": 0.01}
    voxels[brain] = clean(raw, confounds=raw.mean(axis=1), standardize=None, **band).T
    voxels[~brain] = 0
    assert risk(nifti(voxels, run.affine)) == pytest.approx(risk(forrest.read_bytes()), abs=0.03)


def test_real_runs_that_cannot_be_judged(cause, forrest):
    scanner = forrest.with_name("forrest_scanner_space_bold.nii.gz")
    assert cause(scanner.read_bytes()) == "not-mni-space"
    run = nibabel.load(scanner)
    assert cause(nifti(run.get_fdata(dtype=np.float32), run.affine, code=4)) == "not-mni-space"
    assert (
        cause(forrest.with_name("niak_subject1_mni_10mm_bold.nii.gz").read_bytes())
        == "run-too-short"
    )


def test_a_volume_painted_with_the_other_aal_image_gives_the_tables_answer(
    risk, abide, shared_data
):
    other = nibabel.load(shared_data / "fmri/atlas/aal_mask_pad.nii.gz")
    labels = np.searchsorted([0, *atlas.CODES], np.asarray(other.dataobj)).T
    gaps = []
    for values, tr in abide[::2]:
        palette = np.column_stack([np.zeros(len(values)), values]).astype(np.float32)
        volume = nifti(palette.take(labels, axis=1).T, other.affine, tr, code=1)
        gaps.append(abs(risk(volume) - risk(table(values), tr=tr)))
    assert np.median(gaps) < 0.05

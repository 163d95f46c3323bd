"""One slice at a time: what is answered alike, and what is refused."""

import base64
import io

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image
from pydicom import uid

from clinfer.errors import Unjudgeable
from clinfer.tasks.mri.atlas import TOP, blur
from clinfer_training.mri.simulate import with_skull
from tests.formats.files import PATIENT, compressed, sample, saved
from tests.mri.heads import SAGITTAL, brain, dicom_slice, head, png

heights, seeds = st.integers(0, TOP), st.integers(0, 1000)


def turned(picture, degrees, scale=1.0):
    picture = np.pad(picture, 130)
    centre = (picture.shape[1] / 2, picture.shape[0] / 2)
    matrix = cv2.getRotationMatrix2D(centre, degrees, scale)
    return cv2.warpAffine(picture, matrix, picture.shape[::-1], flags=cv2.INTER_CUBIC)


def with_exif_turn(picture):
    exif = Image.Exif()
    exif[0x0112] = 6
    return saved(np.rot90(picture), "PNG", exif=exif)


@given(heights, seeds, st.floats(0, 360), st.floats(0.7, 1.8), st.booleans())
def test_any_pose_is_undone(predictors, height, seed, degrees, scale, skull):
    prepare = predictors["default"].preparer.prepare
    picture = brain(height, seed)
    upload = with_skull(picture, np.random.default_rng(seed)) if skull else picture
    plain, found = prepare(picture), prepare(turned(upload, degrees, scale))
    assert found.height == pytest.approx(height, abs=3)
    assert np.corrcoef(plain.picture.ravel(), found.picture.ravel())[0, 1] > 0.97


@pytest.mark.parametrize("model", ["default", "paper"])
def test_a_half_turn_changes_nothing(ask, model):
    for seed in range(4):
        picture = head(8 * seed, seed)
        assert ask(png(picture), model=model) == ask(png(picture[::-1, ::-1]), model=model)


def test_left_and_right_are_alike(ask):
    plain, mirrored = (ask(png(p)).dementia_probability for p in (head(), head()[:, ::-1]))
    assert mirrored == pytest.approx(plain, abs=0.02)


def test_atrophy_raises_the_probability(ask):
    def risk(atrophy):
        return ask(*(png(brain(h, 1, atrophy)) for h in range(2, 30, 4))).dementia_probability

    assert risk(1) > risk(-1) + 0.2


SAME_PICTURE = {
    "16-bit PNG": lambda p: png(p.astype(np.uint16) * 257),
    "16-bit TIFF": lambda p: saved(p.astype(np.uint16) * 257, "TIFF"),
    "RGB": lambda p: saved(p, "BMP", "RGB"),
    "CMYK": lambda p: saved(p, "TIFF", "CMYK"),
    "WebP": lambda p: saved(p, "WEBP", lossless=True),
    "EXIF rotation": with_exif_turn,
    "transparent margin": lambda p: png(
        np.dstack([p | (p == 0) * np.uint8(99)] * 3 + [(p > 0) * np.uint8(255)])
    ),
    "white margin": lambda p: png(np.pad(np.pad(p, 5), 40, constant_values=255)),
    "DICOM": dicom_slice,
    "DICOM, rescaled": lambda p: dicom_slice(
        p * np.uint16(9), RescaleSlope=2, RescaleIntercept=-500
    ),
    "DICOM, MONOCHROME1": lambda p: dicom_slice(255 - p, photometric="MONOCHROME1"),
    "DICOM, no preamble": lambda p: dicom_slice(p)[132:],
    "DICOM, RLE": lambda p: compressed(p, uid.RLELossless),
}


@pytest.mark.parametrize("form", SAME_PICTURE)
def test_each_form_of_a_slice_gets_the_same_answer(ask, form):
    picture = np.ascontiguousarray(head())
    found, expected = ask(SAME_PICTURE[form](picture)), ask(png(picture))
    assert found.probabilities == pytest.approx(expected.probabilities, abs=0.02)


def test_oblong_pixels_are_made_square(ask, refusal_of):
    wide = head().repeat(2, axis=1)
    assert ask(dicom_slice(wide, PixelSpacing=[1, 0.5])).heights_mm == pytest.approx([16], abs=2)
    assert refusal_of(dicom_slice(wide)) == (422, "not-a-t1-brain-slice")


def test_a_tiff_of_several_pages_needs_page(ask, refusal_of):
    buffer = io.BytesIO()
    first, second = Image.fromarray(head(4)), Image.fromarray(head(24))
    first.save(buffer, "TIFF", save_all=True, append_images=[second])
    assert refusal_of(buffer.getvalue()) == (422, "several-pages")
    assert ask(buffer.getvalue(), page=2) == ask(png(head(24)))


def remapped(picture, *levels):
    """With new levels for fluid, grey matter and white matter."""
    return (np.interp(picture, [30, 130, 200], levels) * (picture > 0)).astype(np.uint8)


def as_ct():
    picture = remapped(brain(), 20, 120, 95)
    inside = (picture > 0).astype(np.uint8)
    return np.where(cv2.dilate(inside, np.ones((13, 13))) > inside, 255, picture).astype(np.uint8)


def text_page():
    page = np.full((600, 500), 255, np.uint8)
    for row in range(40, 580, 24):
        cv2.putText(page, "The quick brown fox jumps over", (20, row), 0, 0.8, 0)
    return page


NOISE = np.random.default_rng(0).integers(0, 256, (208, 176), np.uint8)
NOT_BRAINS = {
    "black": lambda: np.zeros((200, 200), np.uint8),
    "noise": lambda: NOISE,
    "noise in a brain's outline": lambda: NOISE * (brain() > 0),
    "plain oval": lambda: (brain() > 0) * np.uint8(200),
    "text": text_page,
    "negative": lambda: 255 - head(),
    "T2": lambda: remapped(brain(), 250, 130, 80),
    "FLAIR": lambda: remapped(brain(), 20, 200, 150),
    "CT": as_ct,
    "half a brain": lambda: brain()[:, :100],
}


@pytest.mark.parametrize("model", ["default", "paper"])
@pytest.mark.parametrize("kind", NOT_BRAINS)
def test_what_is_no_t1_brain_slice_is_refused(ask, kind, model):
    with pytest.raises(Unjudgeable, match="axial T1"):
        ask(png(NOT_BRAINS[kind]()), model=model)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda p: blur(p, 3), "poor-quality"),
        (lambda p: cv2.addWeighted(p, 0.65, NOISE * (p > 0), 0.35, 0), "poor-quality"),
        (lambda p: cv2.resize(p, (58, 68), interpolation=cv2.INTER_AREA), "low-resolution"),
        (lambda p: np.hstack([p, p]), "several-slices"),
        (lambda p: p[:160], "incomplete-brain"),
    ],
)
def test_a_spoilt_slice_is_refused_with_its_cause(refusal_of, spoil, cause):
    assert refusal_of(png(spoil(brain()))) == (422, cause)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"Modality": "CT"}, "not-mri"),
        ({"EchoTime": 100}, "wrong-contrast"),
        ({"ScanningSequence": "SE", "RepetitionTime": 2500, "EchoTime": 15}, "wrong-contrast"),
        ({"ImageOrientationPatient": SAGITTAL}, "wrong-plane"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "LOCALIZER"]}, "localizer"),
    ],
)
def test_a_header_can_rule_a_slice_out(serve, fields, cause):
    response = serve("mri").post("/predict/mri", content=dicom_slice(head(), **fields))
    assert response.status_code == 422
    assert response.json()["type"].endswith(cause)
    assert PATIENT not in response.text


@pytest.mark.parametrize(
    "fields",
    [
        {"ScanningSequence": ["GR", "IR"], "RepetitionTime": 2300, "EchoTime": 3},
        {"ScanningSequence": "SE", "RepetitionTime": 550, "EchoTime": 12},
        {"ScanningSequence": "SE", "RepetitionTime": 2000, "EchoTime": 22, "InversionTime": 800},
    ],
)
def test_the_usual_t1_sequences_are_answered(ask, fields):
    assert ask(dicom_slice(head(), **fields)).slices_used == 1


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("CT_small.dcm", "not-mri"),
        ("waveform_ecg.dcm", "no-picture"),
        ("examples_overlay.dcm", "not-a-t1-brain-slice"),  # an abdomen
    ],
)
def test_other_dicom_files_are_refused(refusal_of, name, cause):
    assert refusal_of(sample(name)) == (422, cause)


@given(
    arrays(
        np.float32,
        array_shapes(min_dims=2, max_dims=2, max_side=40),
        elements=st.floats(-(2.0**66), 2.0**66, width=32),
    ),
    st.integers(1, 8),
)
@pytest.mark.filterwarnings("error")
def test_arbitrary_pixels_are_refused_and_nothing_else(predictors, pixels, zoom):
    with pytest.raises(Unjudgeable):
        predictors["default"].preparer.prepare(pixels.repeat(zoom, 0).repeat(zoom, 1))


@pytest.mark.parametrize("model", ["default", "paper"])
def test_explain_shows_the_prepared_slice_and_a_map(ask, model):
    def decoded(url):
        kind, _, content = url.partition(",")
        assert kind == "data:image/png;base64"
        return np.asarray(Image.open(io.BytesIO(base64.b64decode(content)))).astype(int)

    answer = ask(png(head()), model=model, explain=True)
    prepared, tinted = decoded(answer.explanation.slice), decoded(answer.explanation.map)
    forehead_down, forehead_up = np.corrcoef(
        [p.ravel() for p in (prepared, brain(), brain()[::-1])]
    )[0, 1:]
    assert forehead_down > max(0.85, forehead_up)
    assert np.abs(tinted[..., 0] - tinted[..., 2]).max() > 100
    assert answer.probabilities == ask(png(head()), model=model).probabilities


def test_the_map_is_redder_for_more_atrophy(predictors):
    predictor = predictors["default"]

    def outputs(atrophy):
        picture = predictor.preparer.prepare(brain(10, 1, atrophy)).picture
        return predictor.model.graphs["model"](slices=picture[None], heights=np.float32([10]))

    less, more = outputs(-1), outputs(1)
    rise = (more["evidence"] - less["evidence"])[0, 2:-2, 2:-2].mean()
    assert rise == pytest.approx(more["scores"][0, 1] - less["scores"][0, 1], rel=0.25)
    assert rise > 0

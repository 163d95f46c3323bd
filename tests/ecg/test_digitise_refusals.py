from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clinfer.errors import Unjudgeable
from clinfer.runtime import Graph
from clinfer.tasks.ecg.digitise import digitise
from clinfer_training.ecg.render import Style, render_page, synthetic_ecg
from clinfer_training.ecg.render.sheet import Sheet
from clinfer_training.ecg.render.style import random_words
from clinfer_training.ecg.segmenter import pretrained_segmenter

GRAPH = Graph(pretrained_segmenter().onnx)
STYLE = Style(px_per_mm=5, row_pitch_mm=28)
SIGNAL = synthetic_ecg(np.random.default_rng(0))


def cause_of(pixels):
    with pytest.raises(Unjudgeable) as refusal:
        digitise(np.ascontiguousarray(pixels), GRAPH)
    return refusal.value.cause


def paper(rng, curves=(), grid="lines"):
    sheet = Sheet(280, 160, replace(STYLE, grid=grid))
    for row, curve in enumerate(curves):
        baseline = 160 * (row + 1) / (len(curves) + 1)
        sheet.line(np.column_stack([np.linspace(15, 265, len(curve)), baseline - curve]), 0.3)
    return sheet.finish(0, rng)


def text_page(rng):
    sheet = Sheet(210, 297, replace(STYLE, grid="none"))
    for y in range(20, 280, 6):
        sheet.write(15, y, random_words(rng, 12) + random_words(rng, 12), 4)
    return sheet.finish(0, rng)


def scenery(rng):
    layers = [cv2.resize(rng.random((n, n, 3)), (1200, 900)) / n**0.5 for n in (3, 9, 40, 200)]
    return cv2.normalize(sum(layers), None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)


def head_slice(rng):
    inside = cv2.ellipse(np.zeros((800, 800), np.uint8), ((400, 400), (520, 660), 0), 1, -1)
    return cv2.resize(rng.integers(40, 220, (50, 50), np.uint8), (800, 800)) * inside


def walks(rng, count):
    steps = rng.normal(0, 0.3, (count, 500)).cumsum(axis=1)
    return steps - steps.mean(axis=1, keepdims=True)


def sines(rng, count):
    return 5 * np.sin(np.outer(rng.uniform(20, 150, count), np.linspace(0, 1, 900)))


NO_ECGS = {
    "white": lambda rng: np.full((900, 1300, 3), 255, np.uint8),
    "black": lambda rng: np.zeros((900, 1300), np.uint8),
    "noise": lambda rng: rng.integers(0, 256, (900, 1300, 3), np.uint8),
    "ribbon": lambda rng: np.full((160, 90_000), 255, np.uint8),
    "scenery": scenery,
    "head slice": head_slice,
    "text": text_page,
    "graph paper": paper,
    "ruled lines": lambda rng: paper(rng, np.zeros((4, 2))),
    "line chart": lambda rng: paper(rng, walks(rng, 4), grid="major"),
    "twelve random walks": lambda rng: paper(rng, walks(rng, 12)),
    "sine waves": lambda rng: paper(rng, sines(rng, 3)),
    "one wave repeated": lambda rng: paper(rng, sines(rng, 1).repeat(6, axis=0)),
    "one lead": lambda rng: paper(rng, 10 * SIGNAL[1:2]),
    "one lead in four rows": lambda rng: paper(rng, 10 * SIGNAL[[1] * 4]),
    "three leads": lambda rng: paper(rng, 10 * SIGNAL[:3]),
    "chest leads alone": lambda rng: paper(rng, 10 * SIGNAL[6:]),
}


@pytest.mark.parametrize("name", NO_ECGS)
def test_a_picture_that_is_no_twelve_lead_ecg_is_refused(name):
    cause = cause_of(NO_ECGS[name](np.random.default_rng(1)))
    assert cause in {"not-an-ecg", "unknown-layout", "limb-leads-disagree"}


def test_limb_leads_alone_are_refused():
    assert cause_of(paper(np.random.default_rng(0), 10 * SIGNAL[:6])) == "chest-leads-missing"


def test_a_thumbnail_is_refused():
    assert cause_of(render_page(SIGNAL, STYLE).rgb[::4, ::4]) == "picture-too-small"


@pytest.mark.parametrize("layout", ["3x4", "6x2"])
@pytest.mark.parametrize("axis", [0, 1])
def test_a_mirrored_page_is_refused(layout, axis):
    assert cause_of(np.flip(render_page(SIGNAL, replace(STYLE, layout=layout)).rgb, axis))


def test_limb_leads_in_the_wrong_places_are_refused():
    swapped = SIGNAL[[1, 0, *range(2, 12)]]
    assert cause_of(render_page(swapped, STYLE).rgb) == "limb-leads-disagree"


@pytest.mark.parametrize("kept", [np.s_[:, :760], np.s_[:, 420:], np.s_[:, :1090], np.s_[290:]])
def test_a_page_with_leads_cut_off_is_refused(kept):
    assert cause_of(render_page(SIGNAL, STYLE).rgb[kept])


def test_a_strip_that_is_none_of_the_leads_is_refused():
    page, other = (
        render_page(SIGNAL, STYLE),
        render_page(sines(np.random.default_rng(0), 12).repeat(2, 1)[:, :1000] / 20, STYLE),
    )
    page.rgb[560:] = other.rgb[560:]
    assert cause_of(page.rgb) == "strip-disagrees"


def test_several_flat_chest_leads_are_refused():
    signal = SIGNAL * ~np.isin(np.arange(12), [6, 7, 11])[:, None]
    assert cause_of(render_page(signal, STYLE).rgb) == "leads-missing"


def test_a_page_with_neither_grid_nor_pulse_is_refused():
    assert (
        cause_of(render_page(SIGNAL, replace(STYLE, grid="none", pulse="none")).rgb)
        == "unknown-scale"
    )


@settings(max_examples=12)
@given(st.integers(0, 2**32), st.integers(160, 1500), st.integers(600, 3000))
def test_any_crop_of_any_shape_is_read_or_refused(seed, height, width):
    rng = np.random.default_rng(seed)
    top, left = rng.integers(0, 400, 2)
    pixels = cv2.resize(render_page(SIGNAL, STYLE).rgb[top:, left:], (width, height))
    try:
        reading = digitise(pixels, GRAPH)
    except Unjudgeable:
        return
    assert reading.layout in {"3x4+1", "3x4"}
    assert reading.leads.shown.any(axis=1).sum() >= 10

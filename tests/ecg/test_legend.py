"""Pages whose pulse or traces leave the scale open, so that their print has to be read."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from clinfer.runtime import Graph
from clinfer.tasks.ecg.digitise import legend
from clinfer.tasks.ecg.digitise.legend import read_legend
from clinfer.tasks.ecg.digitise.segment import PX_PER_MM
from clinfer_training.ecg.legend import train_legend_reader
from clinfer_training.ecg.render import render_page, synthetic_ecg
from clinfer_training.recipe import Run
from tests.ecg.test_digitise import SIGNAL, STYLE, assert_follows, read
from tests.ecg.test_digitise_refusals import cause_of

NO_PULSE = replace(STYLE, pulse="none")
WITHOUT_FOOTER = np.s_[:-48]


def printed(text):
    """In Pillow's own font, which the reader was not trained on."""
    paper = Image.new("RGB", (1280, 192), "white")
    ImageDraw.Draw(paper).text((40, 70), text, "black", ImageFont.load_default(34))
    return np.asarray(paper.reduce(2))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("25 mm/s  10 mm/mV  150Hz", (True, False, {25})),
        ("50mm/sec  5mm/mV", (False, True, {50})),
        ("25.0 mm/s  20.0 mm/mV", (False, True, {25})),
        ("Limb: 10 mm/mV  Chest: 5.0 mm/mV", (True, True, set())),
        ("12.5 mm/s  10 mm/mV", (True, False, set())),
        ("10/5 mm/mV", (False, True, set())),
        ("Rate 50 bpm  QT 425 ms  RV5 1.10 mV", (False, False, set())),
    ],
)
def test_gain_and_speed_are_found_in_the_print(text, expected):
    found = read_legend(printed(text))
    assert (found.says_usual_gain, found.says_other_gain, found.speeds) == expected


@pytest.mark.parametrize("changes", [{"gain": 5}, {"gain": 20, "row_pitch_mm": 60}])
def test_another_gain_with_no_pulse_is_refused_however_tall_the_traces(changes):
    signal = SIGNAL * 12 / changes["gain"]
    assert cause_of(render_page(signal, replace(NO_PULSE, **changes)).rgb) == "unknown-gain"


def test_a_low_voltage_with_no_pulse_is_read_by_the_printed_gain():
    page = render_page(0.5 * SIGNAL, NO_PULSE)
    assert_follows(read(page.rgb), page)


@pytest.mark.parametrize(("voltage", "gain"), [(0.5, 10), (1, 10), (2.4, 5)])
def test_a_page_that_shows_its_gain_nowhere_needs_the_callers_word(voltage, gain):
    page = render_page(voltage * SIGNAL, replace(NO_PULSE, gain=gain))
    assert cause_of(page.rgb[WITHOUT_FOOTER]) == "unknown-gain"
    assert_follows(read(page.rgb[WITHOUT_FOOTER], gain=gain), page)


@pytest.mark.parametrize("axis", [0, 1])
def test_a_mirrored_page_with_neither_pulse_nor_strip_is_refused(axis):
    page = render_page(SIGNAL, replace(NO_PULSE, layout="3x4"))
    assert cause_of(np.flip(page.rgb[WITHOUT_FOOTER], axis)) == "mirrored"


def test_a_slow_heart_with_wide_complexes_is_not_taken_for_fast_paper():
    escape = cv2.resize(synthetic_ecg(np.random.default_rng(0), 64)[:, :500], (1000, 12))
    page = render_page(escape, STYLE)
    assert read(page.rgb).speed_mm_s == 25
    assert cause_of(page.rgb[WITHOUT_FOOTER]) == "unknown-speed"


@pytest.mark.parametrize("true_rate", [50, 70])
def test_twenty_seconds_on_slow_paper_are_not_taken_for_a_fast_heart(true_rate):
    seems = synthetic_ecg(np.random.default_rng(0), 2 * true_rate)
    page = render_page(seems, STYLE).rgb
    assert read(page).speed_mm_s == 25
    footer = printed("12.5 mm/s  10 mm/mV")
    footer = np.pad(footer, [(0, 0), (0, page.shape[1] - footer.shape[1]), (0, 0)], "edge")
    assert cause_of(np.vstack([page[WITHOUT_FOOTER], footer])) == "unsupported-speed"


def on_a4(page):
    return np.pad(page.rgb, [(0, 0), (0, 900), (0, 0)], constant_values=255)


def test_short_rows_need_a_printed_speed_that_is_supported():
    half_speed = on_a4(render_page(SIGNAL, replace(STYLE, speed=12.5)))
    five_seconds = render_page(SIGNAL, replace(STYLE, seconds=5))
    assert cause_of(half_speed) == "unsupported-speed"
    assert cause_of(half_speed[WITHOUT_FOOTER]) == "unknown-speed"
    assert_follows(read(on_a4(five_seconds)), five_seconds)


def test_a_printed_speed_is_not_applied_to_rows_of_unknown_length():
    five_seconds = render_page(SIGNAL, replace(STYLE, seconds=5, grid="none"))
    assert cause_of(five_seconds.rgb) in {"unknown-scale", "unknown-speed"}


def test_a_real_recorders_footer_is_read(shared_data):
    with Image.open(shared_data / "ecg/mendeley/jpeg_examples/normal_0200.jpg") as page:
        zoom = PX_PER_MM / 7.87
        flat = cv2.resize(np.asarray(page.convert("RGB")), None, fx=zoom, fy=zoom)
    assert read_legend(flat) == legend.Legend(True, False, {25}, False, False)


def test_the_reader_trains_and_exports():
    graph = Graph(train_legend_reader(Run((), quick=True)).onnx)
    assert graph(ink=np.zeros((1, 2, 64, 96), np.uint8))["maps"].shape == (1, legend.MAPS, 8, 12)

from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image

from clinfer.runtime import Graph
from clinfer.tasks.ecg.digitise import digitise
from clinfer_training.ecg.render import Style, photograph, render_page, scan, synthetic_ecg
from clinfer_training.ecg.segmenter import pretrained_segmenter
from clinfer_training.ecg.segmenter_command import aligned_snr

GRAPH = Graph(pretrained_segmenter().onnx)
STYLE = Style(px_per_mm=6, row_pitch_mm=26)
SIGNAL = synthetic_ecg(np.random.default_rng(0))


def read(pixels, gain=None):
    return digitise(np.ascontiguousarray(pixels), GRAPH, gain)


def assert_follows(reading, page, least_db=12):
    snr = aligned_snr(reading.leads, page.leads)
    assert np.median(snr) > least_db
    assert snr.min() > 5
    assert (reading.leads.shown == page.leads.shown).mean() > 0.98
    assert reading.layout == page.style.layout


@pytest.mark.parametrize("layout", ["3x4", "3x4+1", "3x4+3", "6x2", "6x2+1", "12x1"])
def test_each_layout_is_read(layout):
    page = render_page(SIGNAL, Style(layout=layout))
    reading = read(page.rgb)
    assert_follows(reading, page, least_db=17)
    assert (reading.speed_mm_s, reading.limb_gain_mm_mv, reading.chest_gain_mm_mv) == (25, 10, 10)
    assert (reading.order, reading.warnings) == ("standard", [])


@pytest.mark.parametrize(
    "changes",
    [
        {"px_per_mm": 3.94},
        {"px_per_mm": 11.8},
        {"grid": "none"},
        {"grid": "dots"},
        {"grid_colour": (0, 0, 0)},
        {"ink": (0, 0, 255)},
        {"pulse": "right", "separator": "bar", "joined": True},
        {"name_offset_mm": (1, 1), "font": "DejaVuSerif-Bold", "separator": "line"},
        {"column_gap_mm": 3, "layout": "3x4"},
        {"column_gap_mm": 1, "joined": True},
        {"column_gap_mm": 3, "joined": True, "layout": "6x2+1"},
        {"pulse": "each", "column_gap_mm": 10, "layout": "6x2"},
        {"strips": ("V1",)},
    ],
    ids=str,
)
def test_other_recorders_styles_are_read(changes):
    page = render_page(SIGNAL, replace(STYLE, **changes))
    assert_follows(read(page.rgb), page)


@pytest.mark.parametrize(
    ("changes", "settings"),
    [
        ({"speed": 50, "seconds": 5}, (50, 10, 10, "standard")),
        ({"gain": 5}, (25, 5, 5, "standard")),
        ({"gain": 20, "row_pitch_mm": 45}, (25, 20, 20, "standard")),
        ({"half_gain_chest": True}, (25, 10, 5, "standard")),
        ({"cabrera": True}, (25, 10, 10, "cabrera")),
        ({"cabrera": True, "layout": "6x2", "speed": 50, "seconds": 5}, (50, 10, 10, "cabrera")),
    ],
    ids=str,
)
def test_speed_gain_and_order_are_told(changes, settings):
    page = render_page(SIGNAL, replace(STYLE, **changes))
    found = read(page.rgb)
    assert (
        found.speed_mm_s,
        found.limb_gain_mm_mv,
        found.chest_gain_mm_mv,
        found.order,
    ) == settings
    assert_follows(found, page)


@pytest.mark.parametrize("turns", range(4))
def test_traces_lie_on_the_ink_of_a_turned_photograph(turns):
    page = photograph(render_page(SIGNAL, STYLE), np.random.default_rng(turns))
    truth = np.full(page.rgb.shape[:2], 255, np.uint8)
    cv2.polylines(truth, [trace.points.round().astype(np.int32) for trace in page.traces], False, 0)
    distance = cv2.distanceTransform(np.ascontiguousarray(np.rot90(truth, turns)), cv2.DIST_L2, 3)
    reading = read(np.rot90(page.rgb, turns))
    x, y = np.concatenate([trace.points for trace in reading.traces]).round().astype(int).T
    assert np.percentile(distance[y, x], 98) < 1.5
    assert_follows(reading, page, least_db=10)


@pytest.mark.parametrize("seed", range(4))
def test_scans_and_photocopies_are_read(seed):
    page = scan(render_page(SIGNAL, STYLE), np.random.default_rng(seed))
    assert_follows(read(page.rgb), page)


@pytest.mark.parametrize(
    "change",
    [
        lambda rgb: cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY),
        lambda rgb: 255 - rgb,
        lambda rgb: np.asarray(
            Image.fromarray(rgb).rotate(30, Image.BICUBIC, expand=True, fillcolor="brown")
        ),
    ],
    ids=["grey", "dark screen", "at 30 degrees"],
)
def test_other_views_of_a_page_are_read(change):
    page = render_page(SIGNAL, STYLE)
    assert_follows(read(change(page.rgb)), page)


def test_a_print_that_leans_against_its_grid_is_squared():
    page = render_page(SIGNAL, replace(STYLE, grid="none"))
    grid = render_page(SIGNAL, replace(STYLE, ink=(255, 255, 255))).rgb
    lean = np.array([[1, 0.02, -10], [0, 1, 0]])
    ink = cv2.warpAffine(page.rgb, lean, grid.shape[1::-1], borderValue=(255, 255, 255))
    assert_follows(read(cv2.multiply(ink, grid, scale=1 / 255)), page)


def test_printed_text_does_not_change_the_leads():
    texts = [("Normal ECG",), ("*** ACUTE MI ***", "50 mm/s  5 mm/mV  Cabrera")]
    first, second = (read(render_page(SIGNAL, replace(STYLE, header=t)).rgb).leads for t in texts)
    assert np.median(aligned_snr(first, second)) > 25


def test_a_cropped_end_does_not_shift_the_columns():
    page = render_page(SIGNAL, replace(STYLE, separator="bar"))
    reading = read(page.rgb[:, :-130])
    assert np.median(aligned_snr(reading.leads, page.leads)[:9]) > 12
    assert not reading.leads.shown[11, -40:].any()


def test_a_missing_pulse_is_warned_of():
    page = render_page(SIGNAL, replace(STYLE, pulse="none"))
    reading = read(page.rgb)
    assert_follows(reading, page)
    assert "10 mm/mV was assumed" in reading.warnings[0]


def test_a_flat_chest_lead_is_left_out():
    reading = read(render_page(SIGNAL * (np.arange(12) != 8)[:, None], STYLE).rgb)
    assert reading.leads.shown.any(axis=1).tolist() == [lead != 8 for lead in range(12)]
    assert "V3" in reading.warnings[0]


def test_a_strip_from_another_moment_is_left_out():
    page = render_page(SIGNAL, STYLE)
    page.rgb[640:] = render_page(np.roll(SIGNAL, 37, axis=1), STYLE).rgb[640:]
    reading = read(page.rgb)
    assert reading.leads.shown[1].sum() <= 250
    assert "strip" in reading.warnings[0]


def test_pages_from_other_recorders_are_read(shared_data):
    paths = sorted((shared_data / "ecg" / "other_devices").glob("*.jpg"))
    no_pulse, *others = (np.asarray(Image.open(path).convert("RGB")) for path in paths)
    layouts = [read(no_pulse, gain=10).layout, *(read(picture).layout for picture in others)]
    assert layouts == ["3x4+1", "3x4", "3x4", *["3x4+1"] * 6]


def test_a_published_jpeg_reads_like_its_lossless_copy(shared_data):
    root = shared_data / "ecg" / "mendeley"
    paths = root / "jpeg_examples" / "normal_0200.jpg", root / "normal" / "normal_0200.webp"
    jpeg, lossless = (read(np.asarray(Image.open(path).convert("RGB"))).leads for path in paths)
    assert np.median(aligned_snr(jpeg, lossless)) > 20

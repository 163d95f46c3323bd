from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clinfer.runtime import Graph
from clinfer.tasks.ecg.digitise import segment
from clinfer.tasks.ecg.digitise.rows import follow_rows
from clinfer_training.ecg.render import (
    Style,
    photograph,
    random_style,
    render_page,
    scan,
    synthetic_ecg,
)
from clinfer_training.ecg.segmenter import train_segmenter
from clinfer_training.ecg.segmenter_samples import target_maps
from clinfer_training.recipe import Run

SIGNAL = synthetic_ecg(np.random.default_rng(0))


def darkness_along_traces(page):
    x, y = np.concatenate([trace.points for trace in page.traces]).round().astype(int).T
    grey = page.rgb.mean(axis=2)
    return 1 - np.median(grey[y, x]) / np.median(grey[y + 6, x])


@pytest.mark.parametrize(
    ("layout", "samples"),
    [("3x4", [250] * 12), ("6x2+1", [500, 1000, *[500] * 10]), ("12x1", [1000] * 12)],
)
def test_the_truth_holds_what_the_page_shows(layout, samples):
    leads = render_page(SIGNAL, Style(layout=layout, px_per_mm=4)).leads
    assert leads.shown.sum(axis=1).tolist() == samples
    assert np.array_equal(leads.millivolts[leads.shown], SIGNAL[leads.shown])


def test_traces_and_pulses_are_to_scale():
    page = render_page(SIGNAL, Style(px_per_mm=4, rounded=False))
    width, height = np.ptp(page.traces[-1].points, axis=0) / 4
    assert (width, height) == pytest.approx((250, 10 * np.ptp(SIGNAL[1])), abs=0.01)
    assert np.ptp(page.pulses[0], axis=0) / 4 == pytest.approx((5, 10))


@settings(max_examples=10)
@given(st.integers(0, 2**32))
def test_the_truth_lies_on_the_ink_in_any_style(seed):
    assert (
        darkness_along_traces(render_page(SIGNAL, random_style(np.random.default_rng(seed)))) > 0.1
    )


def test_a_thin_unsmoothed_pen_leaves_ink():
    style = Style(px_per_mm=4.2, pen_mm=0.15, smooth=False, grid="none")
    assert darkness_along_traces(render_page(SIGNAL, style)) > 0.9


@pytest.mark.parametrize("damage", [photograph, scan])
def test_the_truth_moves_with_the_damage(damage):
    page = render_page(SIGNAL, Style(px_per_mm=6, pen_mm=0.4))
    damaged = damage(page, np.random.default_rng(3))
    assert abs(damaged.traces[0].points - page.traces[0].points).max() > 5
    assert darkness_along_traces(damaged) > 0.4


def test_the_target_maps_lead_back_to_the_traces():
    page = render_page(SIGNAL, Style(layout="12x1", px_per_mm=segment.PX_PER_MM))
    targets = target_maps(replace(page, rgb=page.rgb[:, :1300]))
    path, point, offset = (
        targets[part].transpose(1, 2, 0).reshape(targets.shape[1], -1)
        for part in (segment.PATH, segment.POINT, segment.OFFSET)
    )
    unused = [np.zeros(0)] * 5
    maps = segment.Maps(12 * path - 6, 12 * point - 6, offset, targets[segment.HEIGHT], *unused)
    rows = follow_rows(maps)
    x = np.arange(200, 1200)
    true = [np.interp(x, *trace.points.T) for trace in page.traces]
    assert np.percentile(abs(rows[:, x] - true), 99) < 0.05


def test_training_gives_a_graph_for_pictures_of_any_size():
    graph = Graph(train_segmenter(Run((), quick=True), SIGNAL[None]).onnx)
    maps = segment.segment(np.full((96, 160, 3), 255, np.uint8), graph)
    assert (maps.point.shape, maps.pulse.shape, maps.fast.shape) == ((24, 160), (24, 40), (3, 5))

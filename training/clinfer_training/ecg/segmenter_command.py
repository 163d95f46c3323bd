"""Retrains the segmenter, or measures the digitiser on pages rendered from PTB-XL's test fold."""

import argparse
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from clinfer.arrays import Array
from clinfer.errors import SetupError, Unjudgeable
from clinfer.runtime import Graph
from clinfer.tasks.ecg.digitise import digitise
from clinfer.tasks.ecg.leads import Leads
from clinfer_training.ecg.figures import snr_db
from clinfer_training.ecg.ptbxl import CALIBRATION_FOLD, TEST_FOLD, find_ptbxl, read_ptbxl
from clinfer_training.ecg.render import Page, Style, photograph, random_style, render_page, scan
from clinfer_training.ecg.segmenter import PRETRAINED, ROUNDS, train_segmenter
from clinfer_training.recipe import Run

SHIFTS = np.arange(-1.5, 1.6, 0.25)  # samples


def _varied(signal: Array, rng: np.random.Generator, **changes: object) -> Page:
    style = random_style(rng)
    if changes or style.grid == "none":  # nothing else would show the scale
        style = replace(style, pulse="left")
    if changes.get("pulse") == "none":
        style = replace(style, grid="lines")
    return render_page(signal, replace(style, **changes))  # type: ignore[arg-type]


def _turned(page: Page, turns: int) -> Page:
    return replace(page, rgb=np.ascontiguousarray(np.rot90(page.rgb, turns)))


PAGES: dict[str, Callable[[Array, np.random.Generator], Page]] = {
    "clean": lambda signal, rng: render_page(signal, Style(seed=int(rng.integers(2**31)))),
    "clean at 100 dpi": lambda signal, rng: render_page(
        signal, Style(px_per_mm=3.94, seed=int(rng.integers(2**31)))
    ),
    "varied": _varied,
    "scanned": lambda signal, rng: scan(_varied(signal, rng), rng),
    "photographed and turned": lambda signal, rng: _turned(
        photograph(_varied(signal, rng), rng), int(rng.integers(4))
    ),
    "50 mm/s": partial(_varied, speed=50, seconds=5),
    "5 mm/mV": partial(_varied, gain=5),
    "no pulse": partial(_varied, pulse="none"),
    "no pulse, 5 mm/mV": partial(_varied, pulse="none", gain=5),
    "half-gain chest leads": partial(_varied, half_gain_chest=True),
    "Cabrera order": partial(_varied, cabrera=True),
}


def aligned_snr(found: Leads, true: Leads) -> Array:
    """Each lead's signal-to-noise ratio in dB, at its best shift of up to 15 ms."""
    samples = np.arange(found.millivolts.shape[1])

    def at_shift(read: Array, drawn: Array, shift: float) -> float:
        moved = np.where(np.isnan(drawn), np.nan, np.interp(samples + shift, samples, read))
        return snr_db(moved[None], np.nan_to_num(drawn)[None])

    pairs = zip(found.millivolts, true.millivolts, strict=True)
    return np.array([max(at_shift(*pair, shift) for shift in SHIFTS) for pair in pairs])


def _outcome(graph: Graph, kind: str, job: tuple[Array, int]) -> tuple[bool, bool, float]:
    """Whether the page was refused or its print settings mistaken, and its median lead's SNR."""
    page = PAGES[kind](job[0], np.random.default_rng(job[1]))
    try:
        found = digitise(page.rgb, graph)
    except Unjudgeable:
        return True, False, 0
    style = page.style
    chest_gain = style.gain / 2 if style.half_gain_chest else style.gain
    printed = style.layout, style.speed, style.gain, chest_gain, style.cabrera
    gains = found.limb_gain_mm_mv, found.chest_gain_mm_mv
    told = found.layout, found.speed_mm_s, *gains, found.order == "cabrera"
    return False, told != printed, float(np.median(aligned_snr(found.leads, page.leads)))


def measure(run: Run, graph: Graph, signals: Array) -> None:
    rng = np.random.default_rng(run.seed)
    print("| pages | refused | mistaken | SNR, dB (95% interval) |\n| --- | --- | --- | --- |")
    for kind in PAGES:
        jobs = [(signal, int(rng.integers(2**63))) for signal in signals]
        refused, mistaken, snr = np.transpose(run.map(partial(_outcome, graph, kind), jobs, kind))
        low, high = np.percentile(np.median(rng.choice(snr, (999, len(snr))), axis=1), [2.5, 97.5])
        figure = f"{np.median(snr):.1f} ({low:.1f}–{high:.1f})"
        print(f"| {kind} | {refused.sum():.0f} | {mistaken.sum():.0f} | {figure} |", flush=True)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["train", "measure"])
    parser.add_argument("--data", type=Path, required=True, help="PTB-XL's folder")
    parser.add_argument("--graph", type=Path, help="the file to write, or to measure")
    parser.add_argument("--rounds", type=int, default=ROUNDS, help="of training")
    parser.add_argument("--pages", type=int, default=60, help="of each kind, to measure on")
    parser.add_argument("--scheduler", help="a Dask cluster's address, to render pages on")
    options = parser.parse_args(arguments)
    if options.action == "train" and not options.graph:
        parser.error(f"train needs --graph. The recipes bundle {PRETRAINED}.")
    run = Run((options.data,), scheduler=options.scheduler)
    try:
        root = find_ptbxl(run.data)
        records = read_ptbxl(root, options.pages if options.action == "measure" else None)
    except SetupError as error:
        parser.error(str(error))
    if options.action == "train":
        signals = records.millivolts[records.folds < CALIBRATION_FOLD]
        options.graph.write_bytes(train_segmenter(run, signals, options.rounds).onnx)
    else:
        graph = Graph((options.graph or PRETRAINED).read_bytes())
        measure(run, graph, records.millivolts[records.folds == TEST_FOLD])


if __name__ == "__main__":
    main()

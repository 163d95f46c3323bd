"""Training examples for the default model: what pages would show of each ECG, and its labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from clinfer.arrays import Array
from clinfer.tasks.ecg.beats import smooth
from clinfer.tasks.ecg.classes import CLASSES
from clinfer.tasks.ecg.features import features_of
from clinfer.tasks.ecg.leads import LEAD_NAMES, SAMPLES, Leads
from clinfer_training.ecg.pages import DigitisedPages
from clinfer_training.ecg.ptbxl import Records
from clinfer_training.recipe import Run

INPUTS = ("beat", "strip", "timing")
VIEWS = 4  # of each ECG
# Columns, and the leads that are shown whole. The commonest page is listed most often.
LAYOUTS = [(4, [1]), (4, [1]), (4, [1]), (4, [1, 6, 10]), (4, []), (2, []), (2, [1]), (1, [])]
SIMULTANEOUS_SHARE = 0.15
FAST_PAPER_SHARE = 0.08  # at 50 mm/s, a page holds five seconds
MOST_BLUR = 0.8  # a Gaussian's sigma in samples; recorders filter down to 25 Hz
MEAN_AGE, AGE_SPREAD = 60, 17


@dataclass(frozen=True)
class Examples:
    """One entry an ECG in every field. Targets that a data set lacks are NaN."""

    beat: Array  # (ECGs, views, ...), like `strip` and `timing`
    strip: Array
    timing: Array
    is_page: Array  # or else a PTB-XL record
    allowed: Array  # (ECGs, classes): those that fit its label
    flags: Array  # the findings, then PTB-XL's statements
    person: Array  # age and sex, scaled

    def __len__(self) -> int:
        return len(self.allowed)

    def select(self, chosen: Array) -> "Examples":
        return Examples(**{name: values[chosen] for name, values in vars(self).items()})

    def plus(self, other: "Examples") -> "Examples":
        theirs = vars(other)
        return Examples(**{k: np.concatenate([v, theirs[k]]) for k, v in vars(self).items()})

    def inputs(self) -> dict[str, Array]:
        """The network's inputs for each ECG's first view."""
        return {name: getattr(self, name)[:, 0].astype(np.float32) for name in INPUTS}


def record_examples(run: Run, records: Records) -> Examples:
    def compute() -> dict[str, Array]:
        jobs = [(mv, (run.seed, index)) for index, mv in enumerate(records.millivolts)]
        return _stacked(run.map(_record_views, jobs, "Laying out records"))

    person = np.c_[(records.age - MEAN_AGE) / AGE_SPREAD, 2 * records.female - 1]
    return Examples(
        **run.cached("ecg-record-views", compute),
        allowed=records.allowed,
        is_page=np.zeros(len(records), bool),
        flags=np.c_[records.findings, records.statements].astype(np.float32),
        person=person.astype(np.float32),
    )


def page_examples(run: Run, pages: DigitisedPages, like: Examples) -> Examples:
    """Examples with the same targets as `like`."""
    return Examples(
        **_stacked(run.map(_page_views, list(pages.millivolts), "Finding beats")),
        allowed=np.eye(len(CLASSES), dtype=bool)[pages.labels],
        is_page=np.ones(len(pages), bool),
        flags=np.full((len(pages), like.flags.shape[1]), np.nan, np.float32),
        person=np.full((len(pages), like.person.shape[1]), np.nan, np.float32),
    )


def random_view(millivolts: Array, random: np.random.Generator) -> Leads:
    """What some page shows of ten whole seconds. Any column may take any part of them."""
    columns, strips = LAYOUTS[random.integers(len(LAYOUTS))]
    signal = smooth(millivolts, random.uniform(0.2, MOST_BLUR))
    half = random.random() < FAST_PAPER_SHARE
    signal = signal[:, : SAMPLES // 2] if half else signal
    places = random.permutation(columns)
    sources = np.full(columns, places[0]) if random.random() < SIMULTANEOUS_SHARE else places
    parts = signal.reshape(columns, len(LEAD_NAMES) // columns, columns, -1)
    shown = np.full_like(parts, np.nan)
    for column, (place, source) in enumerate(zip(places, sources, strict=True)):
        start, end = random.integers(1, 6, 2)  # a separator hides the ends
        shown[column, :, place, start:-end] = parts[column, :, source, start:-end]
    view = shown.reshape(signal.shape)
    view[strips] = signal[strips]
    return Leads(np.c_[view, np.full_like(view, np.nan)] if half else view)


def _record_views(job: tuple[Array, tuple[int, int]]) -> dict[str, Array]:
    millivolts, seed = job
    random = np.random.default_rng(seed)
    return _inputs_of([random_view(millivolts, random) for _ in range(VIEWS)])


def _page_views(millivolts: Array) -> dict[str, Array]:
    """The page, and once without its rhythm strip: Mendeley has no normal page that lacks one."""
    no_strip = millivolts.copy()
    no_strip[1, np.isnan(millivolts[0])] = np.nan
    return _inputs_of([*[Leads(millivolts)] * (VIEWS - 1), Leads(no_strip)])


def _inputs_of(views: Sequence[Leads]) -> dict[str, Array]:
    features = [features_of(view) for view in views]
    return {name: np.array([getattr(f, name) for f in features], np.float16) for name in INPUTS}


def _stacked(each: Sequence[dict[str, Array]]) -> dict[str, Array]:
    return {name: np.stack([inputs[name] for inputs in each]) for name in INPUTS}

"""Measures the default model through the serving code, on rendered pages of held-out records."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from hashlib import sha256

import numpy as np

from clinfer.arrays import Array
from clinfer.card import Measurement
from clinfer.errors import Refusal
from clinfer.runtime import Graph
from clinfer.tasks.ecg.classes import (
    CLASSES,
    FINDINGS,
    INFARCTION,
    PAPER_CLASSES,
    STANDARDS,
    SUPERCLASSES,
)
from clinfer.tasks.ecg.features import features_of
from clinfer.tasks.ecg.leads import Leads
from clinfer.tasks.ecg.recording import recording_of
from clinfer_training.assessment import SUBGROUP_FIGURES, HeldOut, measure, measurement_of
from clinfer_training.ecg.pages import DigitisedPages, open_graph
from clinfer_training.ecg.ptbxl import Records
from clinfer_training.ecg.render import photograph, random_style, render_page
from clinfer_training.metrics import auroc_of, calibration_error_of
from clinfer_training.recipe import Run

RATE_TOLERANCE_BPM = 5
IS_INFARCTION = np.isin(CLASSES, INFARCTION)
NORMAL, ACUTE = CLASSES.index("normal"), CLASSES.index("myocardial_infarction")


@dataclass(frozen=True)
class Answers:
    """One entry an ECG in every field; NaN where it was refused."""

    probabilities: Array
    findings: Array
    mendeley: Array
    ptbxl: Array
    heart_rate: Array
    threshold: Array  # of the model that answered

    @property
    def given(self) -> Array:
        given: Array = ~np.isnan(self.heart_rate)
        return given

    def fill(self, places: Array, graph: Graph, threshold: float, millivolts: Array) -> None:
        """Answer leads that passed the service's checks. Those of a refused page are all NaN."""
        for place, leads in zip(places, map(Leads, millivolts), strict=True):
            if leads.shown.any():
                features = features_of(leads)
                for name, output in graph(**features.inputs()).items():
                    getattr(self, name)[place] = output[0]
                self.heart_rate[place], self.threshold[place] = features.heart_rate, threshold


def no_answers(count: int) -> Answers:
    tables = (np.full((count, len(n)), np.nan) for n in (CLASSES, FINDINGS, *STANDARDS.values()))
    return Answers(*tables, *np.full((2, count), np.nan))


def answers_of(graph: Graph, threshold: float, millivolts: Array) -> Answers:
    answers = no_answers(len(millivolts))
    answers.fill(np.arange(len(millivolts)), graph, threshold, millivolts)
    return answers


def read_rendered(run: Run, records: Records, segmenter: bytes) -> dict[str, Array]:
    """The leads read from a `clean` page of each record, and from a `photo` of that page."""

    def compute() -> dict[str, Array]:
        jobs = [(mv, (run.seed, index)) for index, mv in enumerate(records.millivolts)]
        both = np.stack(run.map(partial(_render_and_read, segmenter), jobs, "Reading test pages"))
        return {"clean": both[:, 0], "photo": both[:, 1]}

    return run.cached(f"ecg-rendered-{sha256(segmenter).hexdigest()[:8]}", compute)


def _render_and_read(segmenter: bytes, job: tuple[Array, tuple[int, int]]) -> Array:
    millivolts, seed = job
    random = np.random.default_rng(seed)
    clean = render_page(millivolts, random_style(random))
    read = np.full((2, *millivolts.shape), np.nan, np.float32)
    for index, page in enumerate([clean, photograph(clean, random)]):
        with suppress(Refusal):
            read[index] = recording_of(page.rgb, open_graph(segmenter)).leads.millivolts
    return read


def snr_db(read: Array, true: Array) -> float:
    """Over all that was read of a page, each lead about its own mean. A refused page has 0."""
    signal = np.ma.masked_array(true, np.isnan(read))
    if not signal.count():
        return 0
    power, error = (np.square(part.anom(axis=1)).sum() for part in (signal, signal - read))
    return float(10 * np.log10(power / error))


def record_figures(
    records: Records, read: dict[str, Array], answers: dict[str, Answers]
) -> dict[str, Measurement]:
    """`answers` are for the `clean` pages, the `photo` pages and the whole `waveform`."""
    each = {name: _finding_statistics(records, own) for name, own in answers.items()}
    rate_error = np.abs(answers["clean"].heart_rate - answers["waveform"].heart_rate)
    snr = np.array(list(map(snr_db, read["clean"], records.millivolts)))

    def clean(weights: Array) -> dict[str, float]:
        return each["clean"](weights) | {
            "heart_rate_within_5_bpm": _share(rate_error <= RATE_TOLERANCE_BPM, weights),
            "median_snr_db": float(np.median(np.repeat(snr, weights.astype(int)))),
        }

    def photo(weights: Array) -> dict[str, float]:
        figures = each["photo"](weights)
        loss = each["clean"](weights)["superclass_auroc"] - figures["superclass_auroc"]
        return figures | {"superclass_auroc_loss": loss}

    return {
        "PTB-XL fold 10, clean pages": measurement_of(clean, records.people),
        "PTB-XL fold 10, simulated photos": measurement_of(photo, records.people),
        "PTB-XL fold 10, waveforms": measurement_of(each["waveform"], records.people),
    }


def _finding_statistics(records: Records, answers: Answers) -> Callable[[Array], dict[str, float]]:
    """In AUROC, a refused page answers each finding's frequency."""
    truth, given = records.findings, answers.given
    findings = np.where(given[:, None], answers.findings, truth.mean(axis=0))
    aurocs = dict(zip(FINDINGS, map(auroc_of, findings.T, truth.T), strict=True))
    errors = list(map(calibration_error_of, findings.T, truth.T))
    screening = _screening_statistics(answers, truth[:, FINDINGS.index("MI")])
    blocked = truth[:, FINDINGS.index("CD")] & ~truth[:, FINDINGS.index("NORM")]
    called_normal = given & (answers.probabilities.argmax(axis=1) == NORMAL)

    def statistics(weights: Array) -> dict[str, float]:
        each = {name: auroc(weights) for name, auroc in aurocs.items()}
        return {
            "superclass_auroc": float(np.mean([each[name] for name in SUPERCLASSES])),
            **{f"auroc_{name}": value for name, value in each.items()},
            "findings_calibration_error": float(np.mean([error(weights) for error in errors])),
            "conduction_disturbance_called_normal": _share(called_normal, weights * blocked),
            **screening(weights),
        }

    return statistics


def _screening_statistics(answers: Answers, ill: Array) -> Callable[[Array], dict[str, float]]:
    flagged = answers.probabilities[:, IS_INFARCTION].sum(axis=1) >= answers.threshold
    return lambda weights: {
        "screening_sensitivity": _share(flagged, weights * answers.given * ill),
        "screening_specificity": _share(~flagged, weights * answers.given * ~ill),
        "refused": _share(~answers.given, weights),
    }


def page_figures(pages: DigitisedPages, answers: Answers) -> dict[str, Measurement]:
    """A refused page counts as wrong, and as a 3×4 page unless the manifest says otherwise."""
    four = answers.probabilities[:, : len(PAPER_CLASSES)]
    right = answers.given & (four.argmax(axis=1) == pages.labels)
    other = answers.given & (answers.probabilities.argmax(axis=1) >= len(PAPER_CLASSES))
    screening = _screening_statistics(answers, IS_INFARCTION[pages.labels])

    def statistics(chosen: Array, own_weights: Array) -> dict[str, float]:
        weights = np.zeros(len(pages))
        weights[chosen] = own_weights
        return {
            "accuracy_of_four_classes": _share(right, weights),
            "called_other_abnormal": _share(other, weights),
            **screening(weights),
        }

    layouts = np.where(pages.stated_layouts != "", pages.stated_layouts, pages.layouts)
    usual = (layouts == "") | np.strings.startswith(layouts, "3x4")
    sets = {
        "Mendeley, 3×4 pages": usual,
        "Mendeley, other layouts": ~usual,
        "Mendeley, the paper's pages": usual & (pages.copies > 0),
    }
    return {
        name: measurement_of(partial(statistics, chosen), pages.people[chosen])
        for name, chosen in sets.items()
        if chosen.any()
    }


def standard_figures(
    records: Records, record_answers: Answers, pages: DigitisedPages, page_answers: Answers
) -> dict[str, Measurement]:
    """Each of `standards` against its own set's labels, on the answered pages."""
    condition = np.flatnonzero(IS_INFARCTION).tolist()
    ptbxl = HeldOut(record_answers.ptbxl, records.labels, records.people)
    mendeley = HeldOut(page_answers.mendeley, pages.labels, pages.people)
    return {
        name: measure(cases, condition, SUBGROUP_FIGURES)
        for name, cases in [
            ("standards.ptbxl, on PTB-XL's clean pages", ptbxl.select(record_answers.given)),
            ("standards.mendeley, on Mendeley", mendeley.select(page_answers.given)),
        ]
    }


def called_normal(held_out: HeldOut) -> dict[str, Measurement]:
    """What the strict label gains, and what it costs."""
    data, labels = held_out.subgroups["data"], held_out.labels
    is_called = held_out.probabilities.argmax(axis=1) == NORMAL

    def among(chosen: Array) -> Measurement:
        return measurement_of(
            lambda weights: {"called_normal": _share(is_called[chosen], weights)},
            held_out.people[chosen],
        )

    sets = {"Acute infarctions of both sets": labels == ACUTE}
    for name in np.unique(data):
        sets[f"Normal ECGs of {name}"] = (labels == NORMAL) & (data == name)
    return {name: among(chosen) for name, chosen in sets.items() if chosen.any()}


def _share(flags: Array, weights: Array) -> float:
    return float(weights @ flags / weights.sum())

"""The `default` recipe: an ensemble that learns from PTB-XL's signals and digitised pages."""

from collections.abc import Sequence
from dataclasses import asdict

import numpy as np
from torch import nn

from clinfer.arrays import Array
from clinfer.errors import SetupError
from clinfer.runtime import Graph
from clinfer.tasks.ecg.classes import CLASSES, FINDINGS, INFARCTION, PAPER_CLASSES
from clinfer.tasks.ecg.features import features_of
from clinfer.tasks.ecg.leads import Leads
from clinfer_training.assessment import HeldOut, operating_point
from clinfer_training.calibration import fit_calibration, threshold_for_sensitivity
from clinfer_training.ecg import figures
from clinfer_training.ecg.cards import DEFAULT_DESCRIPTION, SENSITIVITY
from clinfer_training.ecg.ensemble import (
    PAGE_SHARE,
    Calibrations,
    Ensemble,
    calibrate_findings,
    calibrate_on_sets,
)
from clinfer_training.ecg.examples import page_examples, record_examples
from clinfer_training.ecg.figures import IS_INFARCTION, Answers
from clinfer_training.ecg.fitting import Settings, trained_network
from clinfer_training.ecg.network import FINDING_SCORES, PAGE_SCORES, RECORD_SCORES
from clinfer_training.ecg.pages import DigitisedPages, digitise_pages
from clinfer_training.ecg.ptbxl import CALIBRATION_FOLD, TEST_FOLD, Records, find_ptbxl, read_ptbxl
from clinfer_training.ecg.render import synthetic_ecg
from clinfer_training.ecg.segmenter import pretrained_segmenter
from clinfer_training.export import ExportedGraph, TrainedModel
from clinfer_training.networks import export_network, run_network
from clinfer_training.recipe import Run
from clinfer_training.splits import person_folds, report_overlap

NETWORKS = 6  # each leaves out one fold of the pages
QUICK_RECORDS_PER_FOLD = 8


def train_default(run: Run) -> TrainedModel:
    settings = Settings(epochs=1) if run.quick else Settings()
    segmenter = pretrained_segmenter()
    records = read_ptbxl(find_ptbxl(run.data), QUICK_RECORDS_PER_FOLD if run.quick else None)
    if not {1, CALIBRATION_FOLD, TEST_FOLD} <= set(records.folds):
        raise SetupError("PTB-XL needs records of fold 1 to train, 9 to calibrate and 10 to test.")
    pages = digitise_pages(run, PAPER_CLASSES, segmenter.onnx)
    folds = person_folds(pages.labels, pages.people, 2 if run.quick else NETWORKS, run.seed)
    report_overlap(pages.fingerprints, folds)

    from_records = record_examples(run, records)
    from_pages = page_examples(run, pages, like=from_records)
    training = from_records.select(records.folds < CALIBRATION_FOLD)
    held = from_records.select(records.folds == CALIBRATION_FOLD)
    networks = [
        trained_network(run, training.plus(from_pages.select(fit[pages.read[fit]])), settings, n)
        for n, (fit, _) in enumerate(folds)
    ]

    held_scores = np.mean([run_network(n, *held.inputs().values()) for n in networks], axis=0)
    page_scores = np.empty((len(pages), held_scores.shape[1]))
    for network, (_, test) in zip(networks, folds, strict=True):
        page_scores[test] = run_network(network, *from_pages.select(test).inputs().values())
    by_records = calibrate_on_sets(held_scores[:, RECORD_SCORES], held.allowed)
    findings = calibrate_findings(held_scores[:, FINDING_SCORES], held.flags[:, : len(FINDINGS)])

    def exported(members: Sequence[nn.Module], calibrate_on: Array) -> ExportedGraph:
        chosen = calibrate_on[pages.read[calibrate_on]]
        by_pages = fit_calibration(page_scores[chosen, PAGE_SCORES], pages.labels[chosen])
        return export_network(
            Ensemble(members, Calibrations(by_pages, by_records, findings)),
            features_of(Leads(synthetic_ecg(np.random.default_rng(0)))).inputs(),
            check_on=held.select(np.arange(len(held))[:64]).inputs(),
            outputs=["probabilities", "findings"],
        )

    page_answers = figures.no_answers(len(pages))
    for network, (fit, test) in zip(networks, folds, strict=True):
        page_answers.fill(test, Graph(exported([network], fit).onnx), pages.millivolts[test])
    model = exported(networks, np.arange(len(pages)))
    threshold = _screening_threshold(
        (Graph(model.onnx)(**held.inputs())["probabilities"], held.allowed),
        (page_answers.probabilities[pages.read], from_pages.allowed[pages.read]),
    )

    tested = records.select(records.folds == TEST_FOLD)
    read = figures.read_rendered(run, tested, segmenter.onnx) | {"waveform": tested.millivolts}
    answers = {name: figures.answers_of(Graph(model.onnx), leads) for name, leads in read.items()}
    held_out = _held_out(tested, answers["clean"], pages, page_answers)
    return TrainedModel(
        description=DEFAULT_DESCRIPTION,
        settings={"networks": len(networks), "page_share": PAGE_SHARE, **asdict(settings)},
        graphs={"model": model, "segmenter": segmenter},
        held_out=held_out,
        screening=operating_point(held_out, CLASSES, INFARCTION, threshold),
        further={
            **figures.record_figures(tested, read, answers, threshold),
            **figures.page_figures(pages, page_answers, threshold),
            **figures.missed_infarctions(held_out),
        },
    )


def _screening_threshold(*data_sets: tuple[Array, Array]) -> float:
    """The one that reaches the sensitivity in each set of probabilities and allowed classes."""
    return min(
        threshold_for_sensitivity(probabilities[:, IS_INFARCTION].sum(axis=1), ill, SENSITIVITY)
        for probabilities, allowed in data_sets
        if (ill := allowed @ IS_INFARCTION).any()
    )


def _held_out(
    records: Records, record_answers: Answers, pages: DigitisedPages, page_answers: Answers
) -> HeldOut:
    """The answered pages of both sets."""
    given = np.r_[record_answers.given, page_answers.given]
    unstaged = records.allowed.sum(axis=1) > 1
    labels = np.where(unstaged, CLASSES.index("history_of_mi"), records.allowed.argmax(axis=1))
    unknown = [""] * len(pages)
    ages = [records.age < 50, records.age < 70, records.age >= 70]
    subgroups = {
        "data": np.repeat(["PTB-XL", "Mendeley"], [len(records), len(pages)]),
        "sex": np.append(np.where(records.female, "female", "male"), unknown),
        "age": np.append(np.select(ages, ["under 50", "50 to 69", "70 and over"], ""), unknown),
    }
    return HeldOut(
        probabilities=np.r_[record_answers.probabilities, page_answers.probabilities][given],
        labels=np.r_[labels, pages.labels][given],
        people=np.r_[records.people, -1 - pages.people][given],
        subgroups={name: values[given] for name, values in subgroups.items()},
    )

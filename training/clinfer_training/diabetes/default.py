"""The `default` recipe: a small network trained with fields hidden, at the real prevalence."""

from dataclasses import asdict, dataclass, replace
from functools import partial

import numpy as np
import torch
from torch import nn

from clinfer.arrays import Array
from clinfer.card import Calibration, Description, Measurement
from clinfer.runtime import Graph
from clinfer.tasks.diabetes.records import BMI
from clinfer_training.assessment import (
    SUBGROUP_FIGURES,
    HeldOut,
    measure,
    operating_point,
)
from clinfer_training.calibration import fit_calibration, threshold_for_sensitivity
from clinfer_training.diabetes import data, masked
from clinfer_training.diabetes.ada import measure_ada
from clinfer_training.diabetes.data import CLASSES, DIABETES
from clinfer_training.export import ExportedGraph, TrainedModel
from clinfer_training.metrics import log_loss
from clinfer_training.nested import FEWEST_FOLDS, NestedFits
from clinfer_training.networks import calibrated, export_network, run_network
from clinfer_training.recipe import Run
from clinfer_training.splits import person_folds, report_overlap

# Past it the survey's BMIs are mostly errors: diabetes is no commoner there than among everyone.
CREDIBLE_BMI = 70
QUICK_PEOPLE = 4_000
QUICK = masked.Settings(folds=FEWEST_FOLDS, candidates=((), (32,)), epochs=3)


@dataclass(frozen=True)
class Choice:
    """A design, with all that its inner folds decide."""

    hidden: tuple[int, ...]
    log_loss: float
    calibration: Calibration
    threshold: float


def train_default(run: Run) -> TrainedModel:
    settings = QUICK if run.quick else masked.Settings()
    survey = data.read_survey(run, needs_all=False)
    if run.quick:
        survey = data.Survey(*(values[:QUICK_PEOPLE] for values in vars(survey).values()))
    records, labels = survey.features, survey.labels
    folds = person_folds(labels, survey.people, settings.folds, run.seed)
    report_overlap(survey.fingerprints, folds)
    # Complete and incomplete records together, so that the threshold finds about 80% of either.
    mixed = masked.hide_fields(torch.tensor(records), settings.share_complete).numpy()

    def fit(hidden: tuple[int, ...], rows: Array) -> nn.Sequential:
        credible = rows[records[rows, BMI] <= CREDIBLE_BMI]
        return masked.fit_classifier(records[credible], labels[credible], hidden, settings)

    fits = {hidden: NestedFits(folds, partial(fit, hidden)) for hidden in settings.candidates}

    def tried(hidden: tuple[int, ...], train: Array) -> Choice:
        scores = fits[hidden].inner_scores(
            train, lambda network, part: run_network(network, mixed[part], batch_size=8192)
        )
        calibration = fit_calibration(scores, labels[train])
        found = calibration.of_scores(scores)
        ill = labels[train] == DIABETES
        threshold = threshold_for_sensitivity(found[:, DIABETES], ill, data.SENSITIVITY)
        return Choice(hidden, log_loss(found, labels[train]), calibration, threshold)

    def chosen(train: Array) -> Choice:
        return min((tried(hidden, train) for hidden in fits), key=lambda choice: choice.log_loss)

    views = _views(records)
    probabilities = {name: np.empty((len(records), len(CLASSES))) for name in views}
    thresholds = np.empty(len(records))
    for train, test in folds:
        choice = chosen(train)
        graph = Graph(_export(fits[choice.hidden].on(train), choice.calibration).onnx)
        thresholds[test] = choice.threshold
        for name, view in views.items():
            probabilities[name][test] = graph(features=view[test])["probabilities"]

    everyone = np.arange(len(records))
    choice = chosen(everyone)
    final = fits[choice.hidden].on(everyone)
    held_out = HeldOut(
        probabilities.pop("all fields"), labels, survey.people, survey.subgroups(), thresholds
    )
    further = {
        name: _measure(replace(held_out, probabilities=found), choice.threshold)
        for name, found in probabilities.items()
    }
    further["the ADA risk score"] = measure_ada(records, survey.has_diabetes, survey.people)
    gains = masked.fit_gains(final, records, settings)
    return TrainedModel(
        description=_DESCRIPTION,
        settings=asdict(settings) | {"hidden": choice.hidden},
        graphs={
            "model": _export(final, choice.calibration, mixed[:2000]),
            "gains": export_network(gains, _reference(), outputs=["gains"]),
        },
        held_out=held_out,
        screening=operating_point(held_out, CLASSES, ["diabetes"], choice.threshold),
        further=further,
    )


def _views(records: Array) -> dict[str, Array]:
    is_optional = ~np.isin(np.arange(records.shape[1]), masked.REQUIRED)
    coin = np.random.default_rng(0).random(records.shape) < 0.5
    return {
        "all fields": records,
        "half of the optional fields": np.where(is_optional & coin, np.nan, records),
        "age, sex and BMI alone": np.where(is_optional, np.nan, records),
    }


def _measure(held_out: HeldOut, threshold: float) -> Measurement:
    measured = measure(held_out, [DIABETES], SUBGROUP_FIGURES)
    point = operating_point(held_out, CLASSES, ["diabetes"], threshold)
    rates = {"screening_sensitivity": point.sensitivity, "screening_specificity": point.specificity}
    return measured.model_copy(update={"figures": measured.figures | rates})


def _reference() -> dict[str, Array]:
    records = data.generated_records()
    records[::2, ::2] = np.nan
    return {"features": records}


def _export(
    network: nn.Sequential, calibration: Calibration, real: Array | None = None
) -> ExportedGraph:
    check_on = None if real is None else {"features": real}
    return export_network(
        nn.Sequential(calibrated(network, calibration), nn.Softmax(dim=1)),
        _reference(),
        check_on=check_on,
    )


_DESCRIPTION = Description(
    purpose="Whether an adult has been diagnosed with diabetes or prediabetes, from whichever "
    "health indicators are known.",
    cautions=[
        *data.CAUTIONS,
        "Prediabetes is rarely diagnosed, so it is almost never the label, and its probability is "
        "far under its true prevalence.",
        "A missing field is taken to be missing by chance.",
        "The screening figures in an answer are for complete records; `further` has them for "
        "incomplete ones.",
    ],
    classes=CLASSES,
    condition=["diabetes"],
    input="Age, sex and BMI (or height and weight), and any of 18 other indicators.",
    data=[data.SOURCE],
    split="Nested 5-fold by person: each fold's network size, calibration and screening threshold "
    "come from a cross-validation of the other four. The shipped network is then chosen and "
    "fitted in the same way, on everyone.",
    paper=data.PAPER,
    departures=[
        "It is a supervised network on all 21 indicators, with three classes.",
        "It is trained at the real prevalence, with fields hidden at random.",
        f"People with a BMI over {CREDIBLE_BMI} are left out of fitting, but not of the figures.",
    ],
    parameters={"highest_bmi": masked.HIGHEST_BMI},
)

"""The `paper` recipe: robust scaling, MapReduce feature selection, and a deep Q-network."""

import copy
from dataclasses import asdict

import numpy as np
import torch
from torch import nn

from clinfer.arrays import Array
from clinfer.card import Description
from clinfer.runtime import Graph
from clinfer.tasks.diabetes.records import BMI
from clinfer_training.assessment import HEADLINE_FIGURES, HeldOut, measure, operating_point
from clinfer_training.calibration import fit_calibration, threshold_for_sensitivity
from clinfer_training.diabetes import data, dqn
from clinfer_training.diabetes.selection import FEATURE_NAMES, Features, Scaling, select_features
from clinfer_training.export import TrainedModel
from clinfer_training.metrics import auroc_of
from clinfer_training.networks import Calibrate, export_network, run_network
from clinfer_training.recipe import Run
from clinfer_training.splits import inner_folds, person_folds, report_overlap

CLASSES = ["no_diabetes", "diabetes"]
SAMPLE = 48_000

DEPARTURES = [
    "Scaling: the paper's formula is undefined where the MAD is 0. Each column is clipped to six "
    "MADs around its median, unless the MAD is 0, and then scaled to 0-1.",
    "The five statistics are taken over a record's own scaled values, so one record can be scored.",
    "The ranking is w² + tanh|w| × separation, on standardised features; the reducer keeps the ten "
    "features with the best mean rank over eight partitions.",
    "The paper gives no rewards or discount: we use ±1 and 0.1, with ε-greedy actions.",
    "Of the 50 epochs, the one with the best AUROC on validation people is kept.",
    "Q-values are not probabilities, and a balanced sample has the wrong prevalence: the scores "
    "are calibrated on validation people at the survey's prevalence, in place of a plain softmax.",
]


def balanced_sample(rows: Array, labels: Array, size: int, seed: int) -> Array:
    """Up to `size` of `rows`, half of each class."""
    shuffled = np.random.default_rng(seed).permutation(rows)
    classes = [shuffled[labels[shuffled] == label] for label in (0, 1)]
    each = min(size // 2, *map(len, classes))
    return np.sort(np.concatenate([members[:each] for members in classes]))


def settings_for(run: Run) -> dqn.Settings:
    return dqn.Settings(epochs=2, target_refresh_steps=20) if run.quick else dqn.Settings()


def sample_size(run: Run) -> int:
    return 2_000 if run.quick else SAMPLE


def train_paper(run: Run) -> TrainedModel:
    survey = data.read_survey(run, needs_all=True)
    records, labels = survey.features, survey.has_diabetes
    development, test = person_folds(labels, survey.people, 5, run.seed)[0]
    report_overlap(survey.fingerprints, [(development, test)])
    pool, validation = inner_folds(development, labels, survey.people, 18, run.seed)[0]
    train = balanced_sample(pool, labels, sample_size(run), run.seed)

    scaling = Scaling.robust(records[train])
    kept = select_features(run, records[train], labels[train], scaling)
    scorer = nn.Sequential(Features(scaling, kept), dqn.q_network(), dqn.LogChances())
    states = torch.tensor(run_network(scorer[0], records[train]))
    epochs = []
    for _ in dqn.learn(scorer[1], states, torch.tensor(labels[train]), settings_for(run)):
        margins = np.diff(run_network(scorer, records[validation]))[:, 0]
        auroc = auroc_of(margins, labels[validation])(np.ones(len(validation)))
        epochs.append((auroc, copy.deepcopy(scorer.state_dict())))
    scorer.load_state_dict(max(epochs, key=lambda epoch: epoch[0])[1])

    calibration = fit_calibration(run_network(scorer, records[validation]), labels[validation])
    exported = export_network(
        nn.Sequential(scorer, Calibrate(calibration)),
        {"features": data.generated_records()},
        check_on={"features": records[test[:2000]]},
    )
    graph = Graph(exported.onnx)
    probabilities = graph(features=records[test])["probabilities"]
    held_out = HeldOut(probabilities, labels[test], survey.people[test], survey.subgroups(test))
    risk = graph(features=records[validation])["probabilities"][:, 1]
    threshold = threshold_for_sensitivity(risk, labels[validation] == 1, data.SENSITIVITY)
    return TrainedModel(
        description=_description(scaling, records[train]),
        settings=asdict(settings_for(run))
        | {"sample": len(train), "features": [FEATURE_NAMES[index] for index in kept]},
        graphs={"model": exported},
        held_out=held_out,
        screening=operating_point(held_out, CLASSES, ["diabetes"], threshold),
        further={"balanced, as in the paper": measure(_balanced(held_out), [1], HEADLINE_FIGURES)},
    )


def _balanced(held_out: HeldOut) -> HeldOut:
    """Equal classes, with the probabilities moved to that prevalence."""
    rows = balanced_sample(np.arange(len(held_out.labels)), held_out.labels, SAMPLE, seed=0)
    odds = held_out.probabilities[rows] / np.bincount(held_out.labels)
    return HeldOut(odds / odds.sum(axis=1)[:, None], held_out.labels[rows], held_out.people[rows])


def _description(scaling: Scaling, records: Array) -> Description:
    return Description(
        purpose="The published method: whether an adult has been diagnosed with diabetes.",
        cautions=[*data.CAUTIONS, "Prediabetes counts as no_diabetes."],
        classes=CLASSES,
        condition=["diabetes"],
        input="All 21 indicators, as readable fields or as the survey's columns.",
        data=[data.SOURCE],
        split="A fifth of the people are held out for these figures, at the survey's prevalence. "
        "The rest give the balanced training sample and the validation people.",
        paper=data.PAPER,
        departures=DEPARTURES,
        parameters={
            "highest_bmi": int(scaling.high[BMI]),
            "typical_record": np.quantile(records, 0.5, axis=0, method="lower").tolist(),
        },
    )

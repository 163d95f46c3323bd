"""The three recipes. Every fold's model is exported, and measured through the serving code."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np
from torch import nn
from tqdm import tqdm

from clinfer.arrays import Array
from clinfer.card import Calibration, Description
from clinfer.runtime import Graph
from clinfer.tasks.fmri import atlas
from clinfer.tasks.fmri.classifiers import (
    Classifier,
    NetworkClassifier,
    TangentClassifier,
    tangent_inputs,
)
from clinfer.tasks.fmri.example import EXAMPLE_TR, generated_signals
from clinfer.tasks.fmri.predictor import likeness
from clinfer.tasks.fmri.series import LEAST_SECONDS, Series, clean
from clinfer.tasks.fmri.wavelets import morlet
from clinfer_training.assessment import HEADLINE_FIGURES, HeldOut, measure
from clinfer_training.calibration import fit_calibration
from clinfer_training.duplicates import Fold
from clinfer_training.export import ExportedGraph, TrainedModel
from clinfer_training.fmri import descriptions, network, ridge
from clinfer_training.fmri.data import Runs, read_runs
from clinfer_training.fmri.files import DIAGNOSES, SEVERITIES
from clinfer_training.networks import Calibrate, export_network
from clinfer_training.recipe import Run
from clinfer_training.splits import leave_one_out, person_folds, report_overlap

FURTHER_FIGURES = (*HEADLINE_FIGURES, "calibration_error")
INNER_FOLDS = 5
# A run is refused when it is less like the usual connections than this share of the least alike
# training runs are. Reordered columns and noise fall well under it.
LIKENESS_SHARE = 2 / 3
LEAST_ALIKE_QUANTILE = 0.005


@dataclass(frozen=True)
class Exported:
    graph: ExportedGraph
    learned: dict[str, Array]
    kind: type[Classifier]

    def probabilities(self, runs: Sequence[Array]) -> Array:
        classifier = self.kind(Graph(self.graph.onnx), self.learned)
        return np.array(list(map(classifier.probabilities, runs)))


def train_default(run: Run) -> TrainedModel:
    runs, settings = read_runs(run, DIAGNOSES), ridge.Settings()
    folds, repeats = (2, 1) if run.quick else (10, 5)
    splits = _repeated_folds(runs, folds, repeats, run.seed)

    def fit(train: Array) -> tuple[ridge.FittedRidge, Exported]:
        inner = person_folds(runs.labels[train], runs.people[train], INNER_FOLDS, run.seed)
        fitted = ridge.fit_ridge(runs.correlations[train], runs.labels[train], inner, settings)
        learned = {"whitener": fitted.whitener, "shrinkage": np.array(settings.shrinkage)}
        graph = export_network(
            fitted.network,
            tangent_inputs(_generated_run(), learned),
            check_on=tangent_inputs(runs.coefficients[train[0]], learned),
            outputs=("probabilities", "contributions"),
        )
        return fitted, Exported(graph, learned, TangentClassifier)

    whole, short = np.zeros((2, repeats, len(runs.labels), 2))
    beginnings = [_beginning(series) for series in runs.series]
    for repeat, (train, test) in tqdm(_each_fold(splits), desc="folds"):
        _, model = fit(train)
        whole[repeat, test] = model.probabilities(runs.coefficients_of(test))
        short[repeat, test] = model.probabilities([beginnings[at] for at in test])
    further = {"first two minutes only": short}

    sites = runs.subgroups["site"]
    if "" not in sites and len(set(sites)) > 2 and not run.quick:
        further["leaving one site out"] = elsewhere = np.zeros_like(whole[0])
        for train, test in tqdm(leave_one_out(sites), desc="sites"):
            _, model = fit(train[~np.isin(runs.people[train], runs.people[test])])
            elsewhere[test] = model.probabilities(runs.coefficients_of(test))

    fitted, model = fit(np.arange(len(runs.labels)))
    description = descriptions.default(
        f"The mean of {repeats} repeats of {folds}-fold cross-validation by person. The tangent "
        "reference, the regions' penalties and the calibration are fitted inside each fold."
    )
    trained = _trained(description, {**asdict(settings), "focus": fitted.focus}, model, runs, whole)
    measured = {
        name: measure(HeldOut(probabilities, runs.labels, runs.people), [1], FURTHER_FIGURES)
        for name, probabilities in further.items()
    }
    return replace(trained, further=measured)


def train_paper(run: Run) -> TrainedModel:
    return _train_network(run, DIAGNOSES, descriptions.paper, repeats=2)


def train_severity(run: Run) -> TrainedModel:
    return _train_network(run, SEVERITIES, descriptions.severity, repeats=3)


def _train_network(
    run: Run, classes: list[str], describe: Callable[[str], Description], repeats: int
) -> TrainedModel:
    runs = read_runs(run, classes)
    settings = network.Settings(epochs=1) if run.quick else network.Settings()
    folds, repeats = (3, 1) if run.quick else (5, repeats)
    splits = _repeated_folds(runs, folds, repeats, run.seed)
    fits: dict[bytes, network.FittedNetwork] = {}
    progress = tqdm(desc="networks", total=repeats * folds * (folds + 1) // 2 + 1)

    def fit(train: Array) -> network.FittedNetwork:
        """A fit that leaves out two folds is an inner fit of both, and is made once."""
        if train.tobytes() not in fits:
            fits[train.tobytes()] = network.FittedNetwork.fit(
                runs.coefficients_of(train), runs.labels[train], len(classes), settings
            )
            progress.update()
        return fits[train.tobytes()]

    def calibrated(train: Array, parts: Sequence[Array]) -> Exported:
        """Calibrated on the scores that each part of `train` gets from a fit to the others."""
        scores = [fit(np.setdiff1d(train, p)).scores(runs.coefficients_of(p)) for p in parts]
        calibration = fit_calibration(np.concatenate(scores), runs.labels[np.concatenate(parts)])
        return _export_network(fit(train), calibration, runs.coefficients[train[0]])

    probabilities = np.zeros((repeats, len(runs.labels), len(classes)))
    with progress:
        for repeat, (train, test) in _each_fold(splits):
            model = calibrated(train, [part for _, part in splits[repeat] if part is not test])
            probabilities[repeat, test] = model.probabilities(runs.coefficients_of(test))
        everyone = np.arange(len(runs.labels))
        model = calibrated(everyone, [test for _, (_, test) in _each_fold(splits)])
    description = describe(
        f"The mean of {repeats} repeats of {folds}-fold cross-validation by person. The PCA, the "
        "network and the calibration are fitted inside each fold."
    )
    return _trained(description, asdict(settings), model, runs, probabilities)


def _export_network(
    fitted: network.FittedNetwork, calibration: Calibration, real_run: Array
) -> Exported:
    graph = export_network(
        nn.Sequential(fitted.network, Calibrate(calibration)),
        {"clips": fitted.clips(_generated_run())[:, :2]},
        check_on={"clips": fitted.clips(real_run)},
        free_axes={"clips": (0, 1)},
    )
    return Exported(graph, asdict(fitted.projection), NetworkClassifier)


def _trained(
    description: Description,
    settings: dict[str, object],
    model: Exported,
    runs: Runs,
    held_out: Array,
) -> TrainedModel:
    usual = runs.correlations.mean(axis=0)[atlas.PAIRS].astype(np.float32)
    alike = [likeness(correlations, usual) for correlations in runs.correlations]
    least = LIKENESS_SHARE * np.quantile(alike, LEAST_ALIKE_QUANTILE)
    return TrainedModel(
        description=description,
        settings=settings,
        graphs={"model": model.graph},
        arrays={
            "features": model.learned,
            "usual": {"connections": usual, "least_likeness": np.array(least)},
        },
        held_out=HeldOut(held_out, runs.labels, runs.people, runs.subgroups),
    )


def _repeated_folds(runs: Runs, folds: int, repeats: int, seed: int) -> list[list[Fold]]:
    splits = [person_folds(runs.labels, runs.people, folds, seed + at) for at in range(repeats)]
    report_overlap(runs.fingerprints, splits[0])
    return splits


def _each_fold(splits: list[list[Fold]]) -> list[tuple[int, Fold]]:
    return [(repeat, fold) for repeat, folds in enumerate(splits) for fold in folds]


def _beginning(series: Series) -> Array:
    """The shortest part of a run that the service accepts."""
    frames = int(np.ceil(LEAST_SECONDS / series.tr))
    return morlet(clean(Series(series.signals[:frames], series.tr)))


def _generated_run() -> Array:
    return morlet(clean(Series(generated_signals(np.random.default_rng(0)), EXAMPLE_TR)))

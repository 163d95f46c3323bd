"""The three recipes. Every fold's model is exported, and measured through the serving code."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import partial

import numpy as np
from tqdm import tqdm

from clinfer.arrays import Array
from clinfer.card import Description
from clinfer.runtime import Graph
from clinfer.tasks.fmri import atlas
from clinfer.tasks.fmri.classifiers import (
    Classifier,
    NetworkClassifier,
    TangentClassifier,
    network_inputs,
    tangent_inputs,
)
from clinfer.tasks.fmri.example import EXAMPLE_TR, generated_signals
from clinfer.tasks.fmri.predictor import likeness
from clinfer.tasks.fmri.series import Series, clean
from clinfer.tasks.fmri.wavelets import morlet
from clinfer_training.assessment import SUBGROUP_FIGURES, HeldOut, measure
from clinfer_training.calibration import calibrated_log_loss
from clinfer_training.duplicates import Fold
from clinfer_training.export import ExportedGraph, TrainedModel
from clinfer_training.fmri import descriptions, network, ridge
from clinfer_training.fmri.data import Runs, read_runs
from clinfer_training.fmri.files import DIAGNOSES, SEVERITIES
from clinfer_training.fmri.lengths import CalibrateByLength
from clinfer_training.nested import FEWEST_FOLDS, NestedFits
from clinfer_training.networks import export_network
from clinfer_training.recipe import Run
from clinfer_training.splits import leave_one_out, person_folds, report_overlap

RunsOf = Callable[[Array], list[Array]]
NetworksByNoise = dict[float, NestedFits[network.FittedNetwork]]

NOISES = (0.0, 2.0)  # what each fold chooses from, for the networks
REFERENCE_FRAMES = 75  # two clips
INNER_FOLDS = 5
# A run is refused when it is less like the usual connections than this share of the least alike
# training runs are. Reordered columns and noise fall well under it.
LIKENESS_SHARE = 2 / 3
LEAST_ALIKE_QUANTILE = 0.005
MOST_LIKENESS_ASKED = 0.26  # runs from a few good scanners must not shut out all others


@dataclass(frozen=True)
class Exported:
    graph: ExportedGraph
    learned: dict[str, Array]
    kind: type[Classifier]

    def probabilities(self, runs: Runs, test: Array) -> Array:
        """For the whole runs, then for their first two minutes: (2, runs, classes)."""
        classifier = self.kind(Graph(self.graph.onnx), self.learned)
        parts = (runs.coefficients_of(test), runs.beginnings_of(test))
        return np.array([list(map(classifier.probabilities, part)) for part in parts])


def train_default(run: Run) -> TrainedModel:
    runs = read_runs(run, DIAGNOSES)
    folds, repeats = (2, 1) if run.quick else (10, 5)
    splits = _repeated_folds(runs, folds, repeats, run.seed)

    def fit(train: Array) -> tuple[Exported, ridge.Settings]:
        inner = person_folds(runs.labels[train], runs.people[train], INNER_FOLDS, run.seed)
        fitted = ridge.fit_ridge(runs, train, inner)
        graph = export_network(
            fitted.network,
            tangent_inputs(_generated_run(), fitted.learned),
            check_on=tangent_inputs(runs.coefficients[train[0]], fitted.learned),
            outputs=("probabilities", "contributions"),
        )
        return Exported(graph, fitted.learned, TangentClassifier), fitted.settings

    held_out = np.zeros((repeats, 2, len(runs.labels), len(DIAGNOSES)))
    for repeat, (train, test) in tqdm(_each_fold(splits), desc="folds"):
        held_out[repeat][:, test] = fit(train)[0].probabilities(runs, test)

    further = {}
    sites = runs.subgroups["site"]
    if "" not in sites and len(set(sites)) > 2:
        further["leaving one site out"] = elsewhere = np.zeros_like(held_out[0, 0])
        for train, test in tqdm(leave_one_out(sites), desc="sites"):
            model, _ = fit(train[~np.isin(runs.people[train], runs.people[test])])
            elsewhere[test] = model.probabilities(runs, test)[0]

    model, settings = fit(np.arange(len(runs.labels)))
    description = descriptions.default(
        f"The mean of {repeats} repeats of {folds}-fold cross-validation by person. The tangent "
        "reference, the regions' penalties and the calibration are fitted inside each fold, and "
        "the shrinkage, penalty and focus are chosen there."
    )
    return _trained(description, asdict(settings), model, runs, held_out, further)


def train_paper(run: Run) -> TrainedModel:
    return _train_network(run, DIAGNOSES, descriptions.paper)


def train_severity(run: Run) -> TrainedModel:
    return _train_network(run, SEVERITIES, descriptions.severity)


def _train_network(
    run: Run, classes: list[str], describe: Callable[[str], Description]
) -> TrainedModel:
    runs = read_runs(run, classes)
    settings = network.Settings(epochs=1) if run.quick else network.Settings()
    folds, repeats = FEWEST_FOLDS, 1 if run.quick else 2
    splits = _repeated_folds(runs, folds, repeats, run.seed)

    def fit(noise: float, train: Array) -> network.FittedNetwork:
        return network.FittedNetwork.fit(
            runs.coefficients_of(train),
            runs.labels[train],
            len(classes),
            replace(settings, noise=noise),
        )

    def scores(fits: NestedFits[network.FittedNetwork], train: Array, of: RunsOf) -> Array:
        return fits.inner_scores(train, lambda model, part: model.scores(of(part)))

    def chosen(fits: NetworksByNoise, train: Array) -> tuple[Exported, float]:
        labels = runs.labels[train]
        whole = {noise: scores(fits[noise], train, runs.coefficients_of) for noise in fits}
        noise = min(whole, key=lambda noise: calibrated_log_loss(whole[noise], labels))
        short = scores(fits[noise], train, runs.beginnings_of)
        calibrate = CalibrateByLength(whole[noise], short, runs.seconds[train], labels)
        fitted = fits[noise].on(train)
        graph = export_network(
            network.WholeRun(fitted.network, calibrate),
            network_inputs(fitted.projection.tokens(_generated_run())),
            check_on=network_inputs(fitted.projection.tokens(runs.coefficients[train[0]])),
            free_axes={"clips": (0, 1)},
        )
        return Exported(graph, asdict(fitted.projection), NetworkClassifier), noise

    fits = [{noise: NestedFits(own, partial(fit, noise)) for noise in NOISES} for own in splits]
    held_out = np.zeros((repeats, 2, len(runs.labels), len(classes)))
    for repeat, (train, test) in tqdm(_each_fold(splits), desc="folds"):
        held_out[repeat][:, test] = chosen(fits[repeat], train)[0].probabilities(runs, test)
    model, noise = chosen(fits[0], np.arange(len(runs.labels)))
    description = describe(
        f"The mean of {repeats} repeats of {folds}-fold cross-validation by person. The PCA, the "
        "network and the calibration are fitted inside each fold, and the noise is chosen there."
    )
    return _trained(description, asdict(settings) | {"noise": noise}, model, runs, held_out, {})


def _trained(
    description: Description,
    settings: dict[str, object],
    model: Exported,
    runs: Runs,
    held_out: Array,
    further: dict[str, Array],
) -> TrainedModel:
    """`held_out` is (repeats, whole run or its beginning, runs, classes)."""
    condition = description.condition_indices
    further = further | {"first two minutes only": held_out[:, 1]}
    usual = runs.correlations.mean(axis=0)[atlas.PAIRS].astype(np.float32)
    alike = [likeness(correlations, usual) for correlations in runs.correlations]
    least = min(LIKENESS_SHARE * np.quantile(alike, LEAST_ALIKE_QUANTILE), MOST_LIKENESS_ASKED)
    return TrainedModel(
        description=description,
        settings=settings,
        graphs={"model": model.graph},
        arrays={
            "features": model.learned,
            "usual": {"connections": usual, "least_likeness": np.array(least)},
        },
        held_out=HeldOut(held_out[:, 0], runs.labels, runs.people, runs.subgroups),
        further={
            name: measure(HeldOut(each, runs.labels, runs.people), condition, SUBGROUP_FIGURES)
            for name, each in further.items()
        },
    )


def _repeated_folds(runs: Runs, folds: int, repeats: int, seed: int) -> list[list[Fold]]:
    splits = [person_folds(runs.labels, runs.people, folds, seed + at) for at in range(repeats)]
    report_overlap(runs.fingerprints, splits[0])
    return splits


def _each_fold(splits: list[list[Fold]]) -> list[tuple[int, Fold]]:
    return [(repeat, fold) for repeat, folds in enumerate(splits) for fold in folds]


def _generated_run() -> Array:
    signals = generated_signals(np.random.default_rng(0), REFERENCE_FRAMES)
    return morlet(clean(Series(signals, EXAMPLE_TR)))

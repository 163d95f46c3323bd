"""The default model: an ordered stage, learned from SqueezeNet layers and tissue measures."""

from collections import defaultdict

import numpy as np

from clinfer.arrays import Array
from clinfer.card import Measurement
from clinfer_training.assessment import measurement_of
from clinfer_training.export import TrainedModel
from clinfer_training.metrics import auroc_of
from clinfer_training.mri.candidates import Comparison
from clinfer_training.mri.description import describe
from clinfer_training.mri.features import GRIDS, Features
from clinfer_training.mri.graph import export_ridge
from clinfer_training.mri.manifest import OLD
from clinfer_training.mri.ridge import STAGES
from clinfer_training.mri.slices import Slices, prepare_study, slice_features
from clinfer_training.mri.validation import Protocol, Results
from clinfer_training.networks import export_network
from clinfer_training.recipe import Run

REPEATS = 5


def train_default(run: Run) -> TrainedModel:
    study, protocol = prepare_study(run), Protocol.of(run, REPEATS)
    whole = study.whole
    reference = {"slices": whole.reference()["slices"]}
    extractor = export_network(Features(list(GRIDS)), reference, outputs=list(GRIDS)).onnx

    results = Results(whole, protocol.repeats)
    risks: dict[str, Array] = defaultdict(lambda: np.zeros((protocol.repeats, len(whole.labels))))
    for half, slices in study.halves:
        features = slice_features(run, slices, extractor, "features")
        for repeat, train, test in protocol.splits(slices.labels, half):
            comparison = Comparison(features, slices, train)
            best = comparison.best_servable()
            stages = (best.ridge.stages(slices.of(test), changed) for changed in (False, True))
            scores = [np.outer(each, STAGES) for each in stages]
            results.record(repeat, slices, test, best.pooling(), scores)
            for name, risk in comparison.risks(test, run.seed).items():
                risks[name][repeat, test] = risk

    features = slice_features(run, whole, extractor, "features")
    final = Comparison(features, whole, np.arange(len(whole.labels))).best_servable()
    return TrainedModel(
        description=describe(
            "Estimates the stage of dementia from a T1 brain MRI. It ranks people moderately "
            "well, and cannot diagnose or rule out anyone.",
            [
                "An inner SqueezeNet layer or tissue shares, pooled by region, replace the 1,000 "
                "ImageNet outputs.",
                "Ridge regression on the ordered stage replaces PCA and KNN.",
            ],
            protocol,
            final.pooling(),
        ),
        settings={**whole.settings, "features": list(final.names), "penalty": final.ridge.penalty},
        graphs={"model": export_ridge(final.ridge, final.names)},
        arrays={"atlas": whole.atlas},
        held_out=results.held_out(),
        further=results.further()
        | {f"candidate: {name}": _measure_risks(risk, whole) for name, risk in risks.items()},
    )


def _measure_risks(risks: Array, slices: Slices) -> Measurement:
    aurocs = [auroc_of(repeat, slices.labels > 0) for repeat in risks]
    groups = {"auroc": 1, "auroc_60_and_over": slices.subgroups["age"] == OLD}
    return measurement_of(
        lambda w: {name: float(np.mean([a(w * g) for a in aurocs])) for name, g in groups.items()},
        np.arange(len(slices.labels)),
    )

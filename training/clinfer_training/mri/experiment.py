"""The paper's experiment, on the files as they are: with no alignment and no calibration."""

from functools import partial

import cv2
import numpy as np

from clinfer.arrays import Array
from clinfer.errors import Refusal, SetupError
from clinfer.tasks.mri.atlas import COLUMNS, ROWS
from clinfer.tasks.mri.uploads import grey_picture
from clinfer_training.experiment import Experiment, Split, Variant
from clinfer_training.mri.classifiers import CLASSIFIERS, COMPONENTS, classify, fit_pca
from clinfer_training.mri.data import read_training_scans
from clinfer_training.mri.description import PAPER
from clinfer_training.mri.paper import imagenet_graph
from clinfer_training.mri.slices import run_graph
from clinfer_training.recipe import Run
from clinfer_training.splits import person_folds

FOLDS = 5
VARIANCES = (0.9, 0.95, 0.96, 0.99)


def paper_experiment(run: Run) -> Experiment:
    scans, fingerprints = read_training_scans(run)

    def extract() -> dict[str, Array]:
        pictures = []
        for path in scans.paths:
            try:
                pictures.append(cv2.resize(grey_picture(path.read_bytes()), (COLUMNS, ROWS)))
            except Refusal as refusal:
                raise SetupError(f"{path}: {refusal}") from None
        return run_graph(run, imagenet_graph(), np.stack(pictures), "imagenet")

    features = run.cached("mri-unprepared", extract)["scores"]

    def fit_and_score(name: str, keep: float | None, train: Array, test: Array) -> Array:
        points = fit_pca(features[train], keep).transform(features) if keep else features
        return classify(name, points[train], scans.labels[train], points[test], run.seed)

    def variant(name: str, keep: float | None, claimed: float | None = None) -> Variant:
        pca = "no PCA" if not keep else f"PCA to {keep:.0%}" if keep < 1 else f"PCA to {keep}"
        return Variant(f"SqueezeNet, {pca}, {name}", partial(fit_and_score, name, keep), claimed)

    slices = np.arange(len(scans.labels))
    return Experiment(
        labels=scans.labels,
        people=scans.people,
        fingerprints=fingerprints,
        paper_split=Split(
            f"{FOLDS}-fold by slice", person_folds(scans.labels, slices, FOLDS, run.seed)
        ),
        person_split=Split(
            f"{FOLDS}-fold by person", person_folds(scans.labels, scans.people, FOLDS, run.seed)
        ),
        headline=variant("KNN", COMPONENTS, PAPER.claimed_accuracy),
        others=[
            *(variant(name, COMPONENTS) for name in CLASSIFIERS if name != "KNN"),
            *(variant("KNN", keep) for keep in (*VARIANCES, None)),
        ],
    )

"""The paper's experiment: its 928 files, of which many are copies, split at random or by group."""

from collections.abc import Callable
from functools import cache, partial

import cv2
import numpy as np
from sklearn.base import ClassifierMixin, clone
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.tree import DecisionTreeClassifier

from clinfer.arrays import Array
from clinfer.tasks.ecg import gabor
from clinfer.tasks.ecg.classes import PAPER_CLASSES
from clinfer_training.ecg.cards import PAPER
from clinfer_training.ecg.paper import fit_network, picture_of, readable_pages
from clinfer_training.experiment import Experiment, Split, Variant
from clinfer_training.networks import run_network
from clinfer_training.recipe import Run
from clinfer_training.splits import person_folds

FOLDS = 5
POOLED = (24, 12)  # the size of each Gabor map for the classifiers that take a vector

Preparation = Callable[[Array], Array]


def _as_in_the_paper(picture: Array) -> Array:
    return gabor.gabor_maps(gabor.denoise(picture))


def _without_denoising(picture: Array) -> Array:
    return gabor.gabor_maps((picture - picture.mean()) / picture.std())


def _without_gabor(picture: Array) -> Array:
    shrink = 1 / gabor.STRIDE
    return cv2.resize(gabor.denoise(picture), None, None, shrink, shrink, cv2.INTER_AREA)[None]


def _as_a_vector(picture: Array) -> Array:
    maps = _as_in_the_paper(picture)
    return np.ravel([cv2.resize(m, POOLED, interpolation=cv2.INTER_AREA) for m in maps])


def experiment(run: Run) -> Experiment:
    distinct = readable_pages(run)
    pages = distinct.select(np.repeat(np.arange(len(distinct)), distinct.copies))
    labels = pages.labels
    pictures = run.map(picture_of, list(pages.millivolts), "Drawing pages")

    @cache
    def prepared(prepare: Preparation) -> Array:
        return np.stack(run.map(prepare, pictures, "Preparing features"))

    def network(prepare: Preparation, with_lstm: bool, train: Array, test: Array) -> Array:
        maps = prepared(prepare)
        return run_network(fit_network(run, maps[train], labels[train], with_lstm), maps[test])

    def classic(classifier: ClassifierMixin, train: Array, test: Array) -> Array:
        vectors = prepared(_as_a_vector)
        fitted = clone(classifier).fit(vectors[train], labels[train])
        scores = np.zeros((len(test), len(PAPER_CLASSES)))
        scores[:, fitted.classes_] = fitted.predict_proba(vectors[test])
        return scores

    count = 2 if run.quick else FOLDS
    by_file = person_folds(labels, np.arange(len(labels)), count, run.seed)
    by_group = person_folds(labels, pages.people, count, run.seed)
    perceptron = MLPClassifier(early_stopping=not run.quick, random_state=run.seed)
    tree = DecisionTreeClassifier(random_state=run.seed)
    return Experiment(
        labels=labels,
        people=pages.people,
        fingerprints=pages.fingerprints,
        paper_split=Split(f"{count} folds of files at random, copies included", by_file),
        person_split=Split(f"{count} folds by group", by_group),
        headline=Variant(
            "Gabor CNN-LSTM", partial(network, _as_in_the_paper, True), PAPER.claimed_accuracy
        ),
        others=[
            Variant("KNN", partial(classic, KNeighborsClassifier()), 0.853),
            Variant("ANN", partial(classic, perceptron), 0.889),
            Variant("Decision tree", partial(classic, tree), 0.832),
            Variant("Without denoising", partial(network, _without_denoising, True)),
            Variant("Without Gabor filters", partial(network, _without_gabor, True)),
            Variant("Without the LSTM", partial(network, _as_in_the_paper, False)),
        ],
    )

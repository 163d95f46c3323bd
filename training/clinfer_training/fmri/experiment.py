"""The paper's experiment: many samples are cut from each run, and then split at random."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from sklearn.neighbors import KNeighborsClassifier
from torch import nn

from clinfer.arrays import Array
from clinfer.tasks.fmri.classifiers import CLIP_STEPS, clips_of, steps_of
from clinfer_training.duplicates import Fingerprints
from clinfer_training.experiment import Experiment, Split, Variant
from clinfer_training.fmri.data import Runs, read_runs
from clinfer_training.fmri.descriptions import CLAIMED_DIAGNOSIS
from clinfer_training.fmri.files import DIAGNOSES
from clinfer_training.fmri.network import DualAttentionLstm, Projection, Settings, fit_network
from clinfer_training.networks import run_network
from clinfer_training.recipe import Run
from clinfer_training.splits import person_folds

FOLDS = 3  # the least of the paper's 3, 5, 7 and 8
EPOCHS = 12  # each of every clip: about as many steps as the recipe's 100 of one clip a run
NEAR_CLIP = 0.6  # clips that share three of their four steps


class _Clips:
    """Every two-minute clip of every run, 30 s apart."""

    def __init__(self, runs: Runs) -> None:
        self._runs = runs
        counts = [len(steps_of(run)) - CLIP_STEPS + 1 for run in runs.coefficients]
        self.run = np.repeat(np.arange(len(counts)), counts)
        self.labels = runs.labels[self.run]

    def features(self, train: Array) -> Array:
        """All clips, after a PCA of the runs that the training clips come from."""
        projection = Projection.fit(self._runs.coefficients_of(np.unique(self.run[train])))
        return np.concatenate([clips_of(projection.tokens(c)) for c in self._runs.coefficients])


def experiment(run: Run) -> Experiment:
    runs = read_runs(run, DIAGNOSES)
    clips = _Clips(runs)
    labels, people, everything = clips.labels, runs.people[clips.run], np.arange(len(clips.run))
    settings = Settings(epochs=1 if run.quick else EPOCHS)

    def network(name: str, build: Callable[[int], nn.Module], how: Settings = settings) -> Variant:
        def fit_and_score(train: Array, test: Array) -> Array:
            features, model = clips.features(train), build(len(DIAGNOSES))
            fit_network(model, lambda batch: features[train[batch]], labels[train], how)
            return run_network(model, features[test])

        return Variant(name, fit_and_score)

    def nearest_neighbour(train: Array, test: Array) -> Array:
        features = clips.features(train).mean(axis=1).reshape(len(labels), -1)
        model = KNeighborsClassifier(1, metric="cosine").fit(features[train], labels[train])
        votes: Array = model.predict_proba(features[test])
        return votes

    plain = partial(DualAttentionLstm, attention=False)
    headline = network("Neuro-DANet", DualAttentionLstm)
    return Experiment(
        labels=labels,
        people=people,
        fingerprints=Fingerprints(clips.features(everything).mean(axis=1), NEAR_CLIP),
        paper_split=Split(
            f"{FOLDS}-fold by two-minute clip, so that each person's clips are on both sides",
            person_folds(labels, everything, FOLDS, run.seed),
        ),
        person_split=Split(
            f"{FOLDS}-fold by person, scored by clip", person_folds(labels, people, FOLDS, run.seed)
        ),
        headline=replace(headline, claimed_accuracy=CLAIMED_DIAGNOSIS),
        others=[
            network("LSTM", plain),
            network("Bi-LSTM", partial(plain, bidirectional=True)),
            network("GRU", partial(plain, recurrent=nn.GRU)),
            network("DNN", partial(plain, recurrent=None)),
            network("Neuro-DANet with noise", DualAttentionLstm, replace(settings, noise=2)),
            Variant("Nearest neighbour", nearest_neighbour),
        ],
    )

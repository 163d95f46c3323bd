"""The designs that a fold compares, each judged on training people that it left out."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product

import numpy as np

from clinfer.arrays import Array
from clinfer.tasks.mri.pooling import Pooling
from clinfer_training.calibration import fit_calibration
from clinfer_training.metrics import log_loss
from clinfer_training.mri.classifiers import CLASSIFIERS, classify, fit_pca
from clinfer_training.mri.ridge import STAGES, Block, Ridge
from clinfer_training.mri.slices import Slices
from clinfer_training.mri.validation import fit_pooling, person_scores
from clinfer_training.splits import person_folds

Names = tuple[str, ...]

SERVABLE: tuple[Names, ...] = (("tissue",), ("fire5",), ("fire5", "tissue"))
TOO_SLOW: tuple[Names, ...] = (("fire9",), ("fire5", "fire9", "tissue"))  # only compared
PENALTIES = (0.25, 0.5, 1.0, 2.0)
TOP_WEIGHTS = (0.25, 1.0)  # of the highest slice, where the lowest has 1
PCA_VARIANCE = 0.95
INNER_FOLDS = 5


@dataclass(frozen=True)
class Tuned:
    names: Names
    ridge: Ridge
    top_weight: float
    left_out: Array  # stages of the training slices, each person left out in turn

    def left_out_people(self) -> Array:
        return person_scores(self.ridge.slices, self.ridge.people, self.left_out, self.top_weight)

    def error(self) -> float:
        """The share of the stages' variance that is left, from all slices plus from one."""
        slices, people, targets = self.ridge.slices, self.ridge.people, self.ridge.targets
        owners = np.searchsorted(people, slices.people[slices.of(people)])
        pairs = (self.left_out_people(), targets), (self.left_out, targets[owners])
        return sum(1 - max(float(np.corrcoef(*pair)[0, 1]), 0) ** 2 for pair in pairs)

    def stages_of(self, people: Array) -> Array:
        slices = self.ridge.slices
        return person_scores(slices, people, self.ridge.stages(slices.of(people)), self.top_weight)

    def pooling(self) -> Pooling:
        scores = np.outer(self.left_out, STAGES)
        return fit_pooling(self.ridge.slices, self.ridge.people, scores, self.top_weight)


class Comparison:
    """Every design, fitted to the `train` people."""

    def __init__(self, features: Mapping[str, list[Array]], slices: Slices, train: Array) -> None:
        self._slices, self._train = slices, train
        self._blocks = {
            name: Block.fit(own, changed, slices, train)
            for name, (own, changed) in features.items()
        }
        self._ridges = {names: self._tune(names) for names in (*SERVABLE, *TOO_SLOW)}

    def best_servable(self) -> Tuned:
        return min((self._ridges[names] for names in SERVABLE), key=Tuned.error)

    def risks(self, test: Array, seed: int) -> dict[str, Array]:
        """Each design's calibrated probability of dementia for the `test` people."""
        demented = np.minimum(self._slices.labels[self._train], 1)
        scores = {
            f"ridge on {' + '.join(names)}": (tuned.left_out_people(), tuned.stages_of(test))
            for names, tuned in self._ridges.items()
        } | self._papers_classifiers(demented, test, seed)
        risks, losses = {}, {}
        for name, both in scores.items():
            left_out, new = (np.outer(each, [0, 1]) for each in both)
            calibration = fit_calibration(left_out, demented)
            losses[name] = log_loss(calibration.of_scores(left_out), demented)
            risks[name] = calibration.of_scores(new)[:, 1]
        best = min(losses, key=losses.__getitem__)
        return risks | {"whichever does best inside the fold": risks[best]}

    def _tune(self, names: Names) -> Tuned:
        blocks = [self._blocks[name] for name in names]
        ridges = [Ridge(blocks, self._slices, self._train, penalty) for penalty in PENALTIES]
        fits = [(ridge, ridge.left_out_stages()) for ridge in ridges]
        tried = (
            Tuned(names, ridge, top_weight, left_out)
            for (ridge, left_out), top_weight in product(fits, TOP_WEIGHTS)
        )
        return min(tried, key=Tuned.error)

    def _papers_classifiers(
        self, demented: Array, test: Array, seed: int
    ) -> dict[str, tuple[Array, Array]]:
        """Scores for the training people, from inner folds, and for the `test` people."""
        means = np.hstack([block.person_means for block in self._blocks.values()])
        points = fit_pca(means[self._train], PCA_VARIANCE).transform(means)
        known = points[self._train]
        scores = {}
        for name in CLASSIFIERS:
            left_out = np.empty(len(known))
            for fit, held in person_folds(demented, self._train, INNER_FOLDS, seed):
                left_out[held] = classify(name, known[fit], demented[fit], known[held], seed)[:, 1]
            scores[name] = left_out, classify(name, known, demented, points[test], seed)[:, 1]
        return scores

"""Nested cross-validation: what is chosen, calibrated or thresholded never sees the test fold."""

from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

import numpy as np

from clinfer.arrays import Array
from clinfer_training.duplicates import Fold

Fitted = TypeVar("Fitted")

FEWEST_FOLDS = 3  # one to test, one to choose on and one to fit


class NestedFits(Generic[Fitted]):
    """One design's fits. A training set's inner folds are the outer folds that lie within it, so
    a fit that leaves out two folds serves both, and is made once."""

    def __init__(self, folds: Sequence[Fold], fit: Callable[[Array], Fitted]) -> None:
        self._parts = [test for _, test in folds]
        self._fit = fit
        self._fits: dict[bytes, Fitted] = {}

    def on(self, train: Array) -> Fitted:
        if train.tobytes() not in self._fits:
            self._fits[train.tobytes()] = self._fit(train)
        return self._fits[train.tobytes()]

    def inner(self, train: Array) -> list[tuple[Fitted, Array]]:
        """Each fold within `train`, after the fit to the rest of `train`."""
        parts = [part for part in self._parts if np.isin(part, train).all()]
        return [(self.on(np.setdiff1d(train, part)), part) for part in parts]

    def inner_scores(self, train: Array, score: Callable[[Fitted, Array], Array]) -> Array:
        """A row for each of `train`, which is sorted, from the inner fit that left it out."""
        inner = self.inner(train)
        scores = np.concatenate([score(fitted, part) for fitted, part in inner])
        return scores[np.argsort(np.concatenate([part for _, part in inner]))]

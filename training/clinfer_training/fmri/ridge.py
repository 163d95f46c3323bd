"""Ridge regression on tangent-space connections, with a penalty that is learned for each region.

What differs in autism gathers on the connections of a few regions. A first fit finds those
regions, and a second shrinks their connections less and all others more.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
import torch
from sklearn.metrics import roc_auc_score
from torch import Tensor, nn

from clinfer.arrays import Array
from clinfer.tasks.fmri import atlas
from clinfer.tasks.fmri.classifiers import tangent_inputs
from clinfer.tasks.fmri.wavelets import shrunk
from clinfer_training.duplicates import Fold
from clinfer_training.fmri.data import Runs
from clinfer_training.fmri.lengths import CalibrateByLength

_NO_DEVIATION = 1e-6


@dataclass(frozen=True)
class Settings:
    shrinkage: float = 0.5
    penalty: float = 3.0  # for feature vectors of unit length
    focus: tuple[float, ...] = (0.0, 1.2)  # chosen in the inner folds; 0 is plain ridge


class TangentRidge(nn.Module):
    def __init__(
        self, mean: Array, deviation: Array, weights: Array, calibrate: CalibrateByLength
    ) -> None:
        super().__init__()
        self.mean, self.deviation, self.weights = (
            nn.Buffer(torch.tensor(values, dtype=torch.float32))
            for values in (mean, deviation, weights)
        )
        self.calibrate = calibrate

    def forward(
        self, connections: Tensor, measured: Tensor, seconds: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The probabilities, and each connection's share of the log odds of the second class."""
        features = nn.functional.normalize(measured * (connections - self.mean) / self.deviation)
        shares = features * self.weights
        score = shares.sum(dim=1)
        scores = torch.stack([torch.zeros_like(score), score], dim=1)
        probabilities, scale = self.calibrate(scores, seconds)
        return probabilities, scale * shares


@dataclass(frozen=True)
class FittedRidge:
    learned: dict[str, Array]  # what `tangent_inputs` reads
    network: TangentRidge
    focus: float


def fit_ridge(runs: Runs, train: Array, inner: list[Fold], settings: Settings) -> FittedRidge:
    """`inner` splits `train` by person, to choose the focus and to calibrate."""
    labels = runs.labels[train]
    reference = shrunk(runs.correlations[train].mean(axis=0), settings.shrinkage)
    values, vectors = np.linalg.eigh(reference)
    whitener = (vectors / np.sqrt(values)) @ vectors.T
    learned = {"whitener": whitener, "shrinkage": np.array(settings.shrinkage)}

    connections, measured = _connections(runs.coefficients_of(train), learned)
    counts = np.maximum(measured.sum(axis=0), 1)
    mean = (measured * connections).sum(axis=0) / counts
    deviation = np.sqrt((measured * np.square(connections - mean)).sum(axis=0) / counts)
    deviation[deviation < _NO_DEVIATION] = 1  # a region that is empty in every training run

    def standardised(connections: Array, measured: Array) -> Array:
        centred = measured * (connections - mean) / deviation
        features: Array = centred / np.linalg.norm(centred, axis=1, keepdims=True)
        return features

    whole = standardised(connections, measured)
    beginnings = standardised(*_connections(runs.beginnings_of(train), learned))
    scores = {focus: np.zeros((2, len(train), 2)) for focus in settings.focus}
    for focus, (fit, held) in product(settings.focus, inner):
        weights = _focused_weights(whole[fit], labels[fit], settings.penalty, focus)
        scores[focus][:, held, 1] = whole[held] @ weights, beginnings[held] @ weights
    focus = max(scores, key=lambda focus: roc_auc_score(labels, scores[focus][0, :, 1]))
    calibrate = CalibrateByLength(scores[focus][0], scores[focus][1], runs.seconds[train], labels)
    weights = _focused_weights(whole, labels, settings.penalty, focus)
    return FittedRidge(learned, TangentRidge(mean, deviation, weights, calibrate), focus)


def _connections(runs: list[Array], learned: dict[str, Array]) -> tuple[Array, Array]:
    inputs = [tangent_inputs(coefficients, learned) for coefficients in runs]
    connections, measured = (
        np.concatenate([each[name] for each in inputs]) for name in ("connections", "measured")
    )
    return connections, measured


def _focused_weights(features: Array, labels: Array, penalty: float, focus: float) -> Array:
    weights = _ridge_weights(features, labels, penalty)
    if not focus or not weights.any():
        return weights
    first, second = atlas.PAIRS
    of_region = np.bincount(np.r_[first, second], np.tile(weights**2, 2))
    scale = (of_region[first] * of_region[second]) ** focus
    scale = (scale / np.sqrt(np.mean(scale**2))).astype(np.float32)
    focused: Array = scale * _ridge_weights(features * scale, labels, penalty)
    return focused


def _ridge_weights(features: Array, labels: Array, penalty: float) -> Array:
    """In the dual form, since there are far fewer runs than connections."""
    kernel = features @ features.T + penalty * np.eye(len(features))
    dual = np.linalg.solve(kernel, 2 * (labels - labels.mean()))
    weights: Array = dual.astype(np.float32) @ features
    return weights

"""Ridge regression on tangent-space connections, with a penalty that is learned for each region.

What differs in autism gathers on the connections of a few regions. A first fit finds those
regions, and a second shrinks their connections less and all others more.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from clinfer.arrays import Array, log_probabilities
from clinfer.card import Calibration
from clinfer.tasks.fmri import atlas
from clinfer.tasks.fmri.wavelets import measured_pairs, shrunk, tangent
from clinfer_training.calibration import fit_calibration
from clinfer_training.duplicates import Fold
from clinfer_training.networks import Calibrate

_NO_DEVIATION = 1e-6


@dataclass(frozen=True)
class Settings:
    shrinkage: float = 0.5
    penalty: float = 3.0  # for feature vectors of unit length
    focus: tuple[float, ...] = (0.0, 1.2)  # chosen in the inner folds; 0 is plain ridge


class TangentRidge(nn.Module):
    def __init__(self, mean: Array, deviation: Array, weights: Array, calibration: Calibration):
        super().__init__()
        self.mean, self.deviation, self.weights = (
            nn.Buffer(torch.tensor(values, dtype=torch.float32))
            for values in (mean, deviation, weights)
        )
        self.calibrate = Calibrate(calibration)

    def forward(self, connections: Tensor, measured: Tensor) -> tuple[Tensor, Tensor]:
        """The probabilities, and each connection's share of the log odds of the second class."""
        features = nn.functional.normalize(measured * (connections - self.mean) / self.deviation)
        shares = features * self.weights
        score = shares.sum(dim=1)
        probabilities = self.calibrate(torch.stack([torch.zeros_like(score), score], dim=1))
        return probabilities, self.calibrate.scale * shares


@dataclass(frozen=True)
class FittedRidge:
    whitener: Array
    network: TangentRidge
    focus: float


def fit_ridge(
    correlations: Array, labels: Array, inner: list[Fold], settings: Settings
) -> FittedRidge:
    """`inner` splits these runs by person, to choose the focus and to calibrate."""
    matrices = shrunk(correlations, settings.shrinkage)
    values, vectors = np.linalg.eigh(matrices.mean(axis=0))
    whitener = (vectors / np.sqrt(values)) @ vectors.T
    connections = np.array([tangent(matrix, whitener) for matrix in matrices])
    measured = np.array(list(map(measured_pairs, matrices)))
    counts = np.maximum(measured.sum(axis=0), 1)
    mean = (measured * connections).sum(axis=0) / counts
    centred = measured * (connections - mean)
    deviation = np.sqrt(np.square(centred).sum(axis=0) / counts)
    deviation[deviation < _NO_DEVIATION] = 1  # a region that is empty in every training run
    features = centred / deviation
    features /= np.linalg.norm(features, axis=1, keepdims=True)

    def tried(focus: float) -> tuple[float, float, Calibration]:
        scores = np.zeros((len(labels), 2))
        for fit, held in inner:
            weights = _focused_weights(features[fit], labels[fit], settings.penalty, focus)
            scores[held, 1] = features[held] @ weights
        calibration = fit_calibration(scores, labels)
        of_truth = calibration.of_scores(scores)[np.arange(len(labels)), labels]
        return -float(log_probabilities(of_truth).mean()), focus, calibration

    _, focus, calibration = min(map(tried, settings.focus), key=lambda trial: trial[0])
    weights = _focused_weights(features, labels, settings.penalty, focus)
    network = TangentRidge(mean, deviation, weights, calibration)
    return FittedRidge(whitener, network, focus)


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

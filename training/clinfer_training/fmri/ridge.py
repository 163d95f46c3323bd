"""Ridge regression on tangent-space connections, with a penalty that is learned for each region.

What differs in autism gathers on the connections of a few regions. A first fit finds those
regions, and a second shrinks their connections less and all others more.
"""

from collections import defaultdict
from dataclasses import dataclass
from itertools import product

import numpy as np
import torch
from torch import Tensor, nn

from clinfer.arrays import Array
from clinfer.tasks.fmri import atlas
from clinfer.tasks.fmri.classifiers import tangent_inputs
from clinfer.tasks.fmri.wavelets import shrunk
from clinfer_training.duplicates import Fold
from clinfer_training.fmri.data import Runs
from clinfer_training.fmri.lengths import CalibrateByLength
from clinfer_training.metrics import auroc_of

_NO_DEVIATION = 1e-6


# What each fold chooses from.
SHRINKAGES = (0.25, 0.5, 0.75)
PENALTIES = (1.0, 3.0)  # for feature vectors of unit length
FOCUSES = (0.0, 0.6, 1.2)  # 0 is plain ridge


@dataclass(frozen=True)
class Settings:
    shrinkage: float
    penalty: float
    focus: float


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
    settings: Settings


class TangentSpace:
    """The training runs' connections about their own mean, standardised."""

    def __init__(self, runs: Runs, train: Array, shrinkage: float) -> None:
        values, vectors = np.linalg.eigh(shrunk(runs.correlations[train].mean(axis=0), shrinkage))
        whitener = (vectors / np.sqrt(values)) @ vectors.T
        self.learned = {"whitener": whitener, "shrinkage": np.array(shrinkage)}
        connections, measured = _connections(runs.coefficients_of(train), self.learned)
        counts = np.maximum(measured.sum(axis=0), 1)
        self.mean = (measured * connections).sum(axis=0) / counts
        squares = measured * np.square(connections - self.mean)
        self.deviation = np.sqrt(squares.sum(axis=0) / counts)
        self.deviation[self.deviation < _NO_DEVIATION] = 1  # a region empty in every training run
        self.features = self.standardised(connections, measured)

    def standardised(self, connections: Array, measured: Array) -> Array:
        centred = measured * (connections - self.mean) / self.deviation
        features: Array = centred / np.linalg.norm(centred, axis=1, keepdims=True)
        return features


def fit_ridge(runs: Runs, train: Array, inner: list[Fold]) -> FittedRidge:
    """`inner` splits `train` by person, to choose the settings and to calibrate."""
    labels = runs.labels[train]
    spaces = {shrinkage: TangentSpace(runs, train, shrinkage) for shrinkage in SHRINKAGES}
    tried: dict[Settings, list[Array]] = defaultdict(list)  # each inner fold's weights
    for shrinkage, (fit, _) in product(SHRINKAGES, inner):
        for choice, weights in _all_weights(spaces[shrinkage].features[fit], labels[fit]).items():
            tried[Settings(shrinkage, *choice)].append(weights)

    def left_out_scores(features: Array, settings: Settings) -> Array:
        scores = np.zeros((len(train), 2))
        for (_, held), weights in zip(inner, tried[settings], strict=True):
            scores[held, 1] = features[held] @ weights
        return scores

    def auroc(settings: Settings) -> float:
        scores = left_out_scores(spaces[settings.shrinkage].features, settings)
        return auroc_of(scores[:, 1], labels)(np.ones(len(labels)))

    best = max(tried, key=auroc)
    space = spaces[best.shrinkage]
    beginnings = space.standardised(*_connections(runs.beginnings_of(train), space.learned))
    whole, short = (left_out_scores(features, best) for features in (space.features, beginnings))
    calibrate = CalibrateByLength(whole, short, runs.seconds[train], labels)
    weights = _all_weights(space.features, labels)[best.penalty, best.focus]
    network = TangentRidge(space.mean, space.deviation, weights, calibrate)
    return FittedRidge(space.learned, network, best)


def _connections(runs: list[Array], learned: dict[str, Array]) -> tuple[Array, Array]:
    inputs = [tangent_inputs(coefficients, learned) for coefficients in runs]
    connections, measured = (
        np.concatenate([each[name] for each in inputs]) for name in ("connections", "measured")
    )
    return connections, measured


def _all_weights(features: Array, labels: Array) -> dict[tuple[float, float], Array]:
    """By penalty and focus."""
    first, second = atlas.PAIRS
    found = {}
    for penalty in PENALTIES:
        plain = _ridge_weights(features, labels, penalty)
        of_region = np.bincount(np.r_[first, second], np.tile(plain**2, 2))
        for focus in FOCUSES:
            found[penalty, focus] = plain
            if focus and plain.any():
                scale = (of_region[first] * of_region[second]) ** focus
                scale = (scale / np.sqrt(np.mean(scale**2))).astype(np.float32)
                found[penalty, focus] = scale * _ridge_weights(features * scale, labels, penalty)
    return found


def _ridge_weights(features: Array, labels: Array, penalty: float) -> Array:
    """In the dual form, since there are far fewer runs than connections."""
    kernel = features @ features.T + penalty * np.eye(len(features))
    dual = np.linalg.solve(kernel, 2 * (labels - labels.mean()))
    weights: Array = dual.astype(np.float32) @ features
    return weights

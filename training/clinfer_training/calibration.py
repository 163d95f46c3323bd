"""Fits the map from a model's scores to probabilities."""

import numpy as np
from scipy.optimize import minimize

from clinfer.arrays import Array, log_probabilities, softmax
from clinfer.card import Calibration
from clinfer_training.metrics import log_loss

# Keeps the fit finite when the held-out cases are all right, or lack a class. In units of cases.
RIDGE = 0.01


def fit_calibration(
    scores: Array, labels: Array, weights: Array | None = None, trust: float = 0.0
) -> Calibration:
    """The scale and class biases with the least log loss on cases that the model never saw.

    `scores` is (cases, classes): logits, Q-values or votes. The scale cannot go under zero, so
    scores that know nothing give the class frequencies. `weights` can restore a prevalence.
    `trust`, in cases, pulls the fit toward leaving the scores as they are.
    """
    count, classes = scores.shape
    weight = np.ones(count) if weights is None else weights / weights.mean()
    centred = scores.astype(np.float64) - scores.mean(axis=1, keepdims=True)
    spread = float(centred.std()) or 1.0
    centred /= spread
    truth = np.eye(classes)[labels]
    unchanged = np.r_[spread, np.zeros(classes)]

    def loss_and_gradient(parameters: Array) -> tuple[float, Array]:
        probabilities = softmax(parameters[0] * centred + parameters[1:])
        loss = -weight @ log_probabilities(probabilities[np.arange(count), labels])
        residual = (probabilities - truth) * weight[:, None]
        gradient = np.r_[(residual * centred).sum(), residual.sum(axis=0)]
        change = parameters - unchanged
        loss += (RIDGE * parameters @ parameters + trust * change @ change) / 2
        return float(loss) / count, (gradient + RIDGE * parameters + trust * change) / count

    bounds = [(0.0, np.inf)] + [(-np.inf, np.inf)] * classes
    start = np.r_[1.0, np.zeros(classes)]
    best = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    return Calibration(scale=float(best[0] / spread), bias=best[1:].tolist())


def calibrated_log_loss(scores: Array, labels: Array) -> float:
    """Compares designs by their left-out scores, whatever the scale of those."""
    return log_loss(fit_calibration(scores, labels).of_scores(scores), labels)


def threshold_for_sensitivity(risk: Array, positive: Array, sensitivity: float) -> float:
    """The highest threshold at which `risk >= threshold` finds that share of the positives."""
    return float(np.quantile(risk[positive], 1 - sensitivity, method="lower"))

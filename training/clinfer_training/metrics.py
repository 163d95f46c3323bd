"""Figures of merit, with intervals from resampling people.

A statistic is a function of case weights, so that one resample is one weight vector.
"""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from clinfer.arrays import Array, log_probabilities
from clinfer.card import Figure

Statistics = Callable[[Array], Mapping[str, float]]

RESAMPLES = 200
CALIBRATION_BINS = 10


def with_intervals(statistics: Statistics, people: Array) -> dict[str, Figure]:
    """Each statistic with its 95% bootstrap interval. Those that are undefined are left out."""
    person = np.unique(people, return_inverse=True)[1]
    count = int(person.max()) + 1
    random = np.random.default_rng(0)
    with np.errstate(divide="ignore", invalid="ignore"):
        values = statistics(np.ones(len(person)))
        resampled = [
            statistics(
                np.bincount(random.integers(count, size=count), minlength=count)[person] * 1.0
            )
            for _ in range(RESAMPLES)
        ]
    figures = {}
    for name, value in values.items():
        if np.isfinite(value):
            low, high = np.nanpercentile([value, *(r[name] for r in resampled)], [2.5, 97.5])
            low, high = min(low, value), max(high, value)  # resampling inflates a calibration error
            if low == high and value in (0, 1):
                reach = _exact_reach(statistics, name, person)
                low, high = max(value - reach, 0), min(value + reach, 1)
            figures[name] = Figure(value=round(value, 4), low=round(low, 4), high=round(high, 4))
    return figures


def _exact_reach(statistics: Statistics, name: str, person: Array) -> float:
    """Resampling cannot move a share of none or all. This is Clopper and Pearson's bound, for the
    people whom the share is about: those for whom alone it is defined. Of many, some are tried."""
    count = int(person.max()) + 1
    tried = np.random.default_rng(0).permutation(count)[:RESAMPLES]
    with np.errstate(divide="ignore", invalid="ignore"):
        alone = [statistics(1.0 * (person == one))[name] for one in tried]
    concerned = count * float(np.isfinite(alone).mean())
    return 1 - 0.025 ** (1 / concerned) if concerned else 0


def mean_figure(values: Array, people: Array) -> Figure | None:
    """The mean of a value for each case, such as a hit; None if there are no cases."""
    if not len(values):
        return None
    return with_intervals(lambda w: {"mean": float(w @ values / w.sum())}, people)["mean"]


def log_loss(probabilities: Array, labels: Array) -> float:
    return float(-log_probabilities(probabilities[np.arange(len(labels)), labels]).mean())


def auroc_of(scores: Array, positive: Array) -> Callable[[Array], float]:
    """AUROC as a function of case weights. Ties count half; it is NaN with one class only."""
    rank = np.unique(scores, return_inverse=True)[1]

    def auroc(weights: Array) -> float:
        positives = np.bincount(rank, weights * positive)
        negatives = np.bincount(rank, weights) - positives
        won = positives @ (np.cumsum(negatives) - negatives / 2)
        return float(won / (positives.sum() * negatives.sum()))

    return auroc


def calibration_error_of(risk: Array, happened: Array) -> Callable[[Array], float]:
    """The mean gap between stated and observed rates, over ten bins of equal width."""
    bins = np.minimum((risk * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    gap = risk - happened
    return lambda weights: float(np.abs(np.bincount(bins, weights * gap)).sum() / weights.sum())


def confusion_matrix(labels: Array, answers: Array, classes: int, weights: Array) -> Array:
    """Rows are true classes, columns answers."""
    return np.bincount(labels * classes + answers, weights, classes**2).reshape(classes, classes)


def classification_statistics(
    probabilities: Array, labels: Array, condition: Sequence[int]
) -> Statistics:
    """All our figures for (cases, classes) probabilities.

    With `condition`, the two-class figures set those classes against the rest, and the
    calibration error is that of their summed probability. Without it they are means over the
    classes present, and the calibration error is that of the label's probability.
    """
    count, classes = probabilities.shape
    answers = probabilities.argmax(axis=1)
    losses = -log_probabilities(probabilities[np.arange(count), labels])
    squared_errors = np.square(probabilities - np.eye(classes)[labels]).sum(axis=1)
    present = np.unique(labels)
    if condition:
        sides = np.isin(np.arange(classes), condition)[None]
        risk = probabilities[:, sides[0]].sum(axis=1)
        calibration_error = calibration_error_of(risk, sides[0][labels])
    else:
        sides = np.eye(classes, dtype=bool)[present]
        calibration_error = calibration_error_of(probabilities.max(axis=1), answers == labels)
    aurocs = [auroc_of(probabilities[:, side].sum(axis=1), side[labels]) for side in sides]

    def statistics(weights: Array) -> dict[str, float]:
        total = weights.sum()
        matrix = confusion_matrix(labels, answers, classes, weights)
        return {
            "accuracy": float(np.trace(matrix) / total),
            "balanced_accuracy": _defined_mean(np.diag(matrix) / matrix.sum(axis=1)),
            "auroc": _defined_mean(np.array([auroc(weights) for auroc in aurocs])),
            "log_loss": float(weights @ losses / total),
            "brier": float(weights @ squared_errors / total),
            "calibration_error": calibration_error(weights),
            **_two_class_rates(matrix, sides),
        }

    return statistics


def _two_class_rates(matrix: Array, sides: Array) -> dict[str, float]:
    hits = ((sides @ matrix) * sides).sum(axis=1)
    ill, called = sides @ matrix.sum(axis=1), sides @ matrix.sum(axis=0)
    well, cleared = matrix.sum() - ill, matrix.sum() - called
    rightly_cleared = well - (called - hits)
    agreement = hits * rightly_cleared - (called - hits) * (ill - hits)
    rates = {
        "sensitivity": hits / ill,
        "specificity": rightly_cleared / well,
        "precision": hits / called,
        "npv": rightly_cleared / cleared,
        "f1": 2 * hits / (ill + called),
        "mcc": agreement / np.sqrt(ill * well * called * cleared),
    }
    # A resample can lack a class, whose precision of 0 would drag the interval off the value.
    counted = (ill > 0) | (len(sides) == 1)
    return {name: _defined_mean(values[counted]) for name, values in rates.items()}


def _defined_mean(values: Array) -> float:
    defined = values[np.isfinite(values)]
    return float(defined.mean()) if len(defined) else float("nan")

"""Fits a copy of a model to one site's prevalences and patients."""

from dataclasses import replace

import numpy as np

from clinfer.arrays import Array, log_probabilities, softmax
from clinfer.card import Calibration, Card, OperatingPoint
from clinfer.errors import SetupError
from clinfer.tasks.answers import screened_classes
from clinfer_training.assessment import (
    HeldOut,
    frequency_baseline,
    measure,
    measure_subgroups,
    uncertainty_rule,
)
from clinfer_training.calibration import fit_calibration, threshold_for_sensitivity
from clinfer_training.duplicates import Fold
from clinfer_training.metrics import mean_figure
from clinfer_training.splits import person_folds

FOLDS = 5
MIN_PEOPLE = 30
MIN_PEOPLE_A_SIDE = 5
TRUST = 1.0  # in people: keeps a small site's fit near the model's own calibration
MATCHING_STEPS = 20
CAUTION = "Recalibrated to one site. Its probabilities hold for patients like those it was fit on."


def recalibrated(card: Card, site: HeldOut, seed: int) -> Card:
    """The card with a site calibration, and with figures cross-validated at that site."""
    _check_enough(card, site)
    folds = person_folds(site.labels, site.people, FOLDS, seed)
    crossed = np.empty_like(site.probabilities)
    for train, test in folds:
        crossed[test] = _fit(site, train).of_probabilities(site.probabilities[test])
    held_out = replace(site, probabilities=crossed)
    calibration = _fit(site, np.arange(len(crossed)))
    screening = card.screening and _screening(card, card.screening, site, folds)
    condition = card.condition_indices
    changes = {
        "site_calibration": _after(card.site_calibration, calibration),
        "cautions": list(dict.fromkeys([CAUTION, *card.cautions])),
        "split": f"The site's cases; calibration is cross-validated in {FOLDS} folds by person.",
        "measured": measure(held_out, condition),
        "baseline": frequency_baseline(site.labels, len(card.classes), condition),
        "subgroups": measure_subgroups(held_out, condition),
        "further": {"before recalibration, at this site": measure(site, condition)},
        "uncertainty": uncertainty_rule(held_out, card.classes, screening),
        "screening": screening,
    }
    return card.model_copy(update=changes).sealed()


def _check_enough(card: Card, site: HeldOut) -> None:
    sides = site.labels
    if card.screening:
        sides = screened_classes(card.classes, card.screening)[sides]
    people = [len(np.unique(site.people[sides == side])) for side in np.unique(sides)]
    if len(np.unique(site.people)) < MIN_PEOPLE or sum(n >= MIN_PEOPLE_A_SIDE for n in people) < 2:
        raise SetupError(
            f"Recalibration needs {MIN_PEOPLE} answered people, with {MIN_PEOPLE_A_SIDE} in each "
            "of two classes (with and without the condition, if the model screens for one)."
        )


def _fit(site: HeldOut, cases: Array) -> Calibration:
    """Each person weighs the same. A class that the site never labels keeps its mean probability:
    that the site has no name for it does not show that it never occurs."""
    _, person, counts = np.unique(site.people[cases], return_inverse=True, return_counts=True)
    labelled, labels = np.unique(site.labels[cases], return_inverse=True)
    scores = log_probabilities(site.probabilities[cases])
    fitted = fit_calibration(scores[:, labelled], labels, 1 / counts[person], TRUST * counts.mean())
    bias = np.zeros(scores.shape[1])
    bias[labelled] = fitted.bias
    kept = log_probabilities(site.probabilities[cases].mean(axis=0))
    for _ in range(MATCHING_STEPS):
        shift = kept - log_probabilities(softmax(fitted.scale * scores + bias).mean(axis=0))
        shift[labelled] = 0
        bias += shift
    return Calibration(scale=fitted.scale, bias=bias.tolist())


def _after(first: Calibration | None, second: Calibration) -> Calibration:
    """One calibration that does both, since the site's answers already passed `first`."""
    if first is None:
        return second
    bias = second.scale * np.array(first.bias) + second.bias
    return Calibration(scale=first.scale * second.scale, bias=bias.tolist())


def _screening(card: Card, old: OperatingPoint, site: HeldOut, folds: list[Fold]) -> OperatingPoint:
    """The threshold that keeps the card's sensitivity at this site."""
    screened = screened_classes(card.classes, old)
    ill = screened[site.labels] > 0

    def risks_and_threshold(train: Array) -> tuple[Array, float]:
        probabilities = _fit(site, train).of_probabilities(site.probabilities)
        risk = probabilities @ screened
        return risk, threshold_for_sensitivity(risk[train], ill[train], old.sensitivity.value)

    flagged = np.zeros_like(ill)
    for train, test in folds:
        risk, threshold = risks_and_threshold(train)
        flagged[test] = risk[test] >= threshold
    return old.model_copy(
        update={
            "threshold": risks_and_threshold(np.arange(len(ill)))[1],
            "sensitivity": mean_figure(flagged[ill], site.people[ill]),
            "specificity": mean_figure(~flagged[~ill], site.people[~ill]),
        }
    )

"""Turns predictions on held-out people into the figures and rules of a card."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from clinfer.arrays import Array
from clinfer.card import Measurement, OperatingPoint, Uncertainty
from clinfer.errors import SetupError
from clinfer.tasks.answers import is_uncertain, screened_classes
from clinfer_training.metrics import (
    Statistics,
    classification_statistics,
    mean_figure,
    with_intervals,
)

UNCERTAIN_BELOW = 0.7
HEADLINE_FIGURES = ("accuracy", "auroc", "log_loss", "brier")
SUBGROUP_FIGURES = (*HEADLINE_FIGURES, "calibration_error")


@dataclass(frozen=True)
class HeldOut:
    """Calibrated probabilities for cases whose people the predicting model never saw."""

    probabilities: Array  # (cases, classes), or (repeats, cases, classes) to average figures over
    labels: Array  # indices into the classes
    people: Array
    subgroups: Mapping[str, Array] = field(default_factory=dict)  # "sex": "female"...; "" unknown
    # Each case's screening threshold, where the folds set their own; else the card's applies.
    thresholds: Array | None = None

    @property
    def repeats(self) -> Array:
        return self.probabilities.reshape(-1, *self.probabilities.shape[-2:]).astype(np.float64)

    def select(self, chosen: Array) -> "HeldOut":
        return HeldOut(self.repeats[:, chosen], self.labels[chosen], self.people[chosen])

    def pooled(self) -> "HeldOut":
        """The repeats laid end to end."""
        count = len(self.repeats)
        labels, people = np.tile(self.labels, count), np.tile(self.people, count)
        return HeldOut(np.concatenate(self.repeats), labels, people)

    def flagged(self, screened: Array, threshold: float) -> Array:
        """Which of the pooled cases screen positive. `screened` is 1 for those classes."""
        limits = threshold if self.thresholds is None else self.thresholds
        flagged: Array = (self.repeats @ screened >= limits).ravel()
        return flagged


def measurement_of(statistics: Statistics, people: Array) -> Measurement:
    """For figures of a task's own, such as a signal-to-noise ratio."""
    figures = with_intervals(statistics, people)
    return Measurement(cases=len(people), people=len(np.unique(people)), figures=figures)


def measure(
    held_out: HeldOut, condition: Sequence[int] = (), only: Sequence[str] | None = None
) -> Measurement:
    """The standard figures, or `only` some. `condition` holds the positive classes' indices."""
    each = [classification_statistics(p, held_out.labels, condition) for p in held_out.repeats]

    def averaged(weights: Array) -> dict[str, float]:
        repeats = [statistics(weights) for statistics in each]
        return {name: sum(r[name] for r in repeats) / len(each) for name in only or repeats[0]}

    return measurement_of(averaged, held_out.people)


def measure_subgroups(held_out: HeldOut, condition: Sequence[int]) -> dict[str, Measurement]:
    return {
        f"{name}: {value}": measure(held_out.select(values == value), condition, SUBGROUP_FIGURES)
        for name, values in held_out.subgroups.items()
        for value in np.unique(values)
        if value != ""
    }


def frequency_baseline(labels: Array, classes: int, condition: Sequence[int]) -> dict[str, float]:
    frequencies = np.bincount(labels, minlength=classes) / len(labels)
    with np.errstate(divide="ignore", invalid="ignore"):
        answers = np.tile(frequencies, (len(labels), 1))
        values = classification_statistics(answers, labels, condition)(np.ones(len(labels)))
    return {name: round(values[name], 4) for name in HEADLINE_FIGURES if np.isfinite(values[name])}


def operating_point(
    held_out: HeldOut, classes: list[str], screened: list[str], threshold: float
) -> OperatingPoint:
    cases = held_out.pooled()
    is_screened = np.isin(classes, screened)
    ill, flagged = is_screened[cases.labels], held_out.flagged(is_screened, threshold)
    sensitivity = mean_figure(flagged[ill], cases.people[ill])
    specificity = mean_figure(~flagged[~ill], cases.people[~ill])
    if sensitivity is None or specificity is None:
        raise SetupError(f"Screening needs cases with and without {' or '.join(screened)}.")
    return OperatingPoint(
        classes=screened, threshold=threshold, sensitivity=sensitivity, specificity=specificity
    )


def uncertainty_rule(
    held_out: HeldOut, classes: list[str], screening: OperatingPoint | None
) -> Uncertainty:
    cases = held_out.pooled()
    positive = np.zeros(len(cases.labels), bool)
    if screening:
        positive = held_out.flagged(screened_classes(classes, screening), screening.threshold)
    labels, chances = cases.probabilities.argmax(axis=1), cases.probabilities.max(axis=1)
    uncertain = is_uncertain(labels, chances, UNCERTAIN_BELOW, positive)
    right = labels == cases.labels
    return Uncertainty(
        threshold=UNCERTAIN_BELOW,
        share_uncertain=round(float(uncertain.mean()), 4),
        accuracy_when_certain=mean_figure(right[~uncertain], cases.people[~uncertain]),
        accuracy_when_uncertain=mean_figure(right[uncertain], cases.people[uncertain]),
    )

"""Repeated cross-validation by person, with the calibration fitted inside each fold."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from tqdm import tqdm

from clinfer.arrays import Array
from clinfer.card import Calibration, Measurement
from clinfer.tasks.mri.atlas import TOP
from clinfer.tasks.mri.pooling import Pooling, slice_weights
from clinfer.tasks.mri.schema import CLASSES
from clinfer_training.assessment import SUBGROUP_FIGURES, HeldOut, measure, measurement_of
from clinfer_training.calibration import fit_calibration
from clinfer_training.mri.manifest import OLD
from clinfer_training.mri.slices import CHANGE_NAMES, Slices
from clinfer_training.recipe import Run
from clinfer_training.splits import person_folds

DEMENTIA = (1, 2, 3)
FEW_SLICES = 4  # at random, they have a fullness of about a half
DRAWS = 8


@dataclass(frozen=True)
class Protocol:
    repeats: int
    folds: int
    seed: int

    @classmethod
    def of(cls, run: Run, repeats: int) -> "Protocol":
        return cls(1, 2, run.seed) if run.quick else cls(repeats, 10, run.seed)

    def splits(self, labels: Array) -> Iterator[tuple[int, Array, Array]]:
        """The repeat, the people to train on and those to test on."""
        everyone = np.arange(len(labels))
        splits = [
            (repeat, *fold)
            for repeat in range(self.repeats)
            for fold in person_folds(labels, everyone, self.folds, self.seed + repeat)
        ]
        yield from tqdm(splits, desc="cross-validation")

    def __str__(self) -> str:
        return (
            f"Means of {self.repeats} repeats of {self.folds}-fold cross-validation by person, one "
            "answer a person from all their slices. Fitting, selection and calibration are inside "
            "each fold. The atlas, which sees no label, is made from everybody."
        )


def person_scores(slices: Slices, people: Array, scores: Array, top_weight: float) -> Array:
    """Pool `scores`, which has a row for each slice of these people."""
    chosen = slices.of(people)
    owners, heights = slices.people[chosen], slices.heights[chosen]
    return np.array(
        [slice_weights(heights[owners == p], top_weight)[0] @ scores[owners == p] for p in people]
    )


def fit_pooling(slices: Slices, people: Array, scores: Array, top_weight: float) -> Pooling:
    """`scores` are for these people's slices, each from a model that never saw its person."""
    chosen = slices.of(people)
    labels, up = slices.labels[slices.people[chosen]], slices.heights[chosen] / TOP
    heights = slices.heights[chosen]
    own_slices = [np.flatnonzero(slices.people[chosen] == person) for person in people]
    random = np.random.default_rng(0)
    draws = [random.permutation(own)[:FEW_SLICES] for own in own_slices for _ in range(DRAWS)]

    def calibration(sets: list[Array]) -> Calibration:
        pooled = [slice_weights(heights[rows], top_weight)[0] @ scores[rows] for rows in sets]
        return fit_calibration(np.array(pooled), labels[[rows[0] for rows in sets]])

    pooling = Pooling(
        top_weight=top_weight,
        lowest_slice=fit_calibration(scores, labels, (1.01 - up) ** 2),
        highest_slice=fit_calibration(scores, labels, (0.01 + up) ** 2),
        few_slices=calibration(draws),
        all_slices=calibration(own_slices),
    )
    risks = [1 - pooling.probabilities(scores[own], heights[own])[0][0] for own in own_slices]
    return pooling.model_copy(update={"tested_risks": (float(min(risks)), float(max(risks)))})


class Results:
    """The answers for held-out people, from all their slices, from a few and from each one."""

    def __init__(self, slices: Slices, repeats: int) -> None:
        self.slices = slices
        self._all, self._few = np.zeros((2, repeats, len(slices.labels), len(CLASSES)))
        self._one, self._changed = np.zeros((2, repeats, len(slices.heights), len(CLASSES)))

    def record(
        self, repeat: int, people: Array, pooling: Pooling, scores: Array, changed_scores: Array
    ) -> None:
        slices, chosen = self.slices, self.slices.of(people)
        heights, changed_heights = slices.heights[chosen], slices.changed_heights[chosen]
        for person in people:
            own = np.flatnonzero(slices.people[chosen] == person)
            few = np.random.default_rng([repeat, person]).permutation(own)[:FEW_SLICES]
            self._all[repeat, person] = pooling.probabilities(scores[own], heights[own])[0]
            self._few[repeat, person] = pooling.probabilities(scores[few], heights[few])[0]
        for row, index in enumerate(chosen):
            self._one[repeat, index] = pooling.probabilities(scores[[row]], heights[[row]])[0]
            self._changed[repeat, index] = pooling.probabilities(
                changed_scores[[row]], changed_heights[[row]]
            )[0]

    def held_out(self) -> HeldOut:
        labels = self.slices.labels
        return HeldOut(self._all, labels, np.arange(len(labels)), self.slices.subgroups)

    def further(self) -> dict[str, Measurement]:
        slices = self.slices
        one = HeldOut(self._one, slices.labels[slices.people], slices.people)
        few = HeldOut(self._few, slices.labels, np.arange(len(slices.labels)))
        inputs = {"one slice": one, f"{FEW_SLICES} slices at random": few}
        if (old := slices.subgroups["age"][slices.people] == OLD).any():
            inputs[f"one slice, age {OLD}"] = one.select(old)
        further = {
            name: measure(cases, DEMENTIA, SUBGROUP_FIGURES) for name, cases in inputs.items()
        }
        for change in np.unique(slices.changes):
            further[f"one slice, {CHANGE_NAMES[change]}"] = self._stability(
                slices.changes == change
            )
        return further

    def _stability(self, chosen: Array) -> Measurement:
        """How far a change to the picture moves the probability of dementia."""
        moves = np.abs(self._one[:, chosen, 0] - self._changed[:, chosen, 0]).mean(axis=0)
        refused = self.slices.change_refused[chosen]
        moves[refused] = 1

        def statistics(weights: Array) -> dict[str, float]:
            median = np.median(np.repeat(moves, weights.astype(int)))
            return {
                "median_move": float(median),
                "refused": float(weights @ refused / weights.sum()),
            }

        return measurement_of(statistics, self.slices.people[chosen])

"""Repeated cross-validation by person, with the calibration fitted inside each fold."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from tqdm import tqdm

from clinfer.arrays import Array
from clinfer.card import Calibration, Measurement
from clinfer.tasks.mri.atlas import TOP
from clinfer.tasks.mri.pooling import Pooling, slice_weights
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
        return cls(1, 4, run.seed) if run.quick else cls(repeats, 10, run.seed)

    def splits(self, labels: Array, half: Array) -> Iterator[tuple[int, Array, Array]]:
        """The folds that test one half: the repeat, the people to train on and those to test."""
        everyone = np.arange(len(labels))
        tests = [
            (repeat, half[test])
            for repeat in range(self.repeats)
            for _, test in person_folds(labels[half], half, self.folds // 2, self.seed + repeat)
        ]
        for repeat, test in tqdm(tests, desc="cross-validation"):
            yield repeat, np.setdiff1d(everyone, test), test

    def __str__(self) -> str:
        return (
            f"Means of {self.repeats} repeats of {self.folds}-fold cross-validation by person, one "
            "answer a person from all their slices. Fitting, selection and calibration are inside "
            "each fold. A fold lies within one half of the people, and a learned atlas comes from "
            "the other half."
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


@dataclass(frozen=True)
class Answered:
    """One held-out person's probabilities."""

    all_slices: Array
    few_slices: Array
    each_slice: Array
    each_changed: Array
    changes: Array  # these two as in `Slices`
    change_refused: Array


class Results:
    """The answers for held-out people, from all their slices, from a few and from each one."""

    def __init__(self, slices: Slices, repeats: int) -> None:
        self._labels, self._subgroups = slices.labels, slices.subgroups
        self._people = np.arange(len(slices.labels))
        self._repeats: list[dict[np.integer, Answered]] = [{} for _ in range(repeats)]

    def record(
        self, repeat: int, slices: Slices, people: Array, pooling: Pooling, scores: Sequence[Array]
    ) -> None:
        """`scores` are for these people's slices, and then for the changed copies."""
        chosen = slices.of(people)
        heights = slices.heights[chosen], slices.changed_heights[chosen]

        def answer(rows: Array, changed: bool = False) -> Array:
            return pooling.probabilities(scores[changed][rows], heights[changed][rows])[0]

        for person in people:
            own = np.flatnonzero(slices.people[chosen] == person)
            self._repeats[repeat][person] = Answered(
                answer(own),
                answer(np.random.default_rng([repeat, person]).permutation(own)[:FEW_SLICES]),
                np.array([answer(row) for row in own[:, None]]),
                np.array([answer(row, changed=True) for row in own[:, None]]),
                slices.changes[chosen[own]],
                slices.change_refused[chosen[own]],
            )

    def held_out(self) -> HeldOut:
        return HeldOut(self._joined("all_slices"), self._labels, self._people, self._subgroups)

    def further(self) -> dict[str, Measurement]:
        owners = self._people.repeat([len(self._repeats[0][p].changes) for p in self._people])
        each, changed = (self._joined(name) for name in ("each_slice", "each_changed"))
        one = HeldOut(each, self._labels[owners], owners)
        few = HeldOut(self._joined("few_slices"), self._labels, self._people)
        inputs = {"one slice": one, f"{FEW_SLICES} slices at random": few}
        if (old := self._subgroups["age"][owners] == OLD).any():
            inputs[f"one slice, age {OLD}"] = one.select(old)
        further = {
            name: measure(cases, DEMENTIA, SUBGROUP_FIGURES) for name, cases in inputs.items()
        }
        changes, refused = (
            np.concatenate([getattr(self._repeats[0][person], name) for person in self._people])
            for name in ("changes", "change_refused")
        )
        moves = np.where(refused, 1, np.abs(each - changed)[..., 0].mean(axis=0))
        for change in np.unique(changes):
            own = changes == change
            stability = _stability(moves[own], refused[own], owners[own])
            further[f"one slice, {CHANGE_NAMES[change]}"] = stability
        return further

    def _joined(self, name: str) -> Array:
        """(repeats, cases, classes), in the people's order."""
        return np.array(
            [np.vstack([getattr(each[p], name) for p in self._people]) for each in self._repeats]
        )


def _stability(moves: Array, refused: Array, people: Array) -> Measurement:
    """How far a change to the picture moves the probability of dementia."""
    return measurement_of(
        lambda weights: {
            "median_move": float(np.median(np.repeat(moves, weights.astype(int)))),
            "refused": float(weights @ refused / weights.sum()),
        },
        people,
    )

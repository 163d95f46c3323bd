"""Splits that keep each person, group or template on one side."""

from collections.abc import Sequence

import numpy as np
from tqdm import tqdm

from clinfer.arrays import Array
from clinfer.errors import SetupError
from clinfer_training.duplicates import Fingerprints, Fold, find_overlap


def person_folds(labels: Array, people: Array, count: int, seed: int) -> list[Fold]:
    """`count` folds of whole people, each class's people dealt out evenly.

    With `people=np.arange(n)` this is a stratified split by row, as the papers use.
    """
    _, first_case, person = np.unique(people, return_index=True, return_inverse=True)
    if len(first_case) < count:
        raise SetupError(f"The data has {len(first_case)} people: too few for {count} folds.")
    order = np.random.default_rng(seed).permutation(len(first_case))
    order = order[np.argsort(labels[first_case][order], kind="stable")]
    fold_of_person = np.empty(len(order), int)
    fold_of_person[order] = np.arange(len(order)) % count
    return leave_one_out(fold_of_person[person])


def leave_one_out(sites: Array) -> list[Fold]:
    """One fold for each distinct value, which it tests on."""
    return [(np.flatnonzero(sites != s), np.flatnonzero(sites == s)) for s in np.unique(sites)]


def inner_folds(train: Array, labels: Array, people: Array, count: int, seed: int) -> list[Fold]:
    """Folds within `train`, as indices into the whole set: for selecting and calibrating."""
    folds = person_folds(labels[train], people[train], count, seed)
    return [(train[fit], train[held]) for fit, held in folds]


def report_overlap(fingerprints: Fingerprints, folds: Sequence[Fold]) -> None:
    """Say, before training, how many inputs stand on both sides of the split."""
    tqdm.write(str(find_overlap(fingerprints, folds)))

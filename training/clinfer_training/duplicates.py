"""Finds identical and near-identical inputs, above all on opposite sides of a split."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from clinfer.arrays import Array

Fold = tuple[Array, Array]  # the indices to train on, and those to test on

BLOCK_ROWS = 1024


@dataclass(frozen=True)
class Fingerprints:
    """A short vector for each input, such as a thumbnail or the record itself.

    Equal vectors are identical inputs. Vectors whose cosine, about the mean of all, reaches
    `near` are near-identical; None skips that search, whose time grows with the square.
    """

    vectors: Array
    near: float | None = None

    def identities(self) -> Array:
        """A number for each input, shared by identical ones."""
        rows = np.ascontiguousarray(self.vectors).reshape(len(self.vectors), -1)
        return np.unique(rows.view(f"V{rows[0].nbytes}").ravel(), return_inverse=True)[1]

    def near_pairs(self) -> Iterator[tuple[Array, Array]]:
        """Blocks of index pairs that are near-identical, each pair in both orders."""
        if self.near is None:
            return
        rows = self.vectors.reshape(len(self.vectors), -1).astype(np.float32)
        rows -= rows.mean(axis=0)
        rows /= np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12)
        for start in range(0, len(rows), BLOCK_ROWS):
            first, second = np.nonzero(rows[start : start + BLOCK_ROWS] @ rows.T >= self.near)
            yield first + start, second

    def merge_people(self, people: Sequence[str] | Array) -> Array:
        """Group numbers that join each person's inputs with all their copies and near copies."""
        count = len(self.vectors)
        own = np.arange(count)
        person = np.unique(np.asarray(people), return_inverse=True)[1]
        links = [(own, count + person), (own, 2 * count + self.identities()), *self.near_pairs()]
        first, second = (np.concatenate(side) for side in zip(*links, strict=True))
        graph = coo_array((np.ones(len(first), bool), (first, second)), shape=(3 * count,) * 2)
        groups: Array = connected_components(graph, directed=False)[1][:count]
        return groups


@dataclass(frozen=True)
class Overlap:
    """How many test inputs have a copy, or else a near copy, on the training side."""

    tested: int
    identical: int
    near_identical: int

    def __str__(self) -> str:
        return (
            f"Of {self.tested:,} test inputs, {self.identical:,} have an identical input on the "
            f"training side and {self.near_identical:,} more a near-identical one."
        )


def find_overlap(fingerprints: Fingerprints, folds: Sequence[Fold]) -> Overlap:
    identical, near = map(np.concatenate, zip(*find_copies(fingerprints, folds), strict=True))
    return Overlap(len(identical), int(identical.sum()), int((near & ~identical).sum()))


def find_copies(fingerprints: Fingerprints, folds: Sequence[Fold]) -> list[tuple[Array, Array]]:
    """For each fold's test inputs: whether training holds a copy, and whether a near copy."""
    identities = fingerprints.identities()
    in_training = np.zeros((len(folds), len(identities)), bool)
    for side, (train, _) in zip(in_training, folds, strict=True):
        side[train] = True
    has_near_copy = np.zeros_like(in_training)
    for first, second in fingerprints.near_pairs():
        for found, side in zip(has_near_copy, in_training, strict=True):
            found[first[side[second]]] = True
    return [
        (np.isin(identities[test], identities[train]), found[test])
        for (train, test), found in zip(folds, has_near_copy, strict=True)
    ]


def count_repeats(fingerprints: Fingerprints) -> tuple[int, int]:
    """How many inputs repeat an earlier one, and how many more nearly do."""
    identities = fingerprints.identities()
    repeated = np.ones(len(identities), bool)
    repeated[np.unique(identities, return_index=True)[1]] = False
    nearly = np.zeros_like(repeated)
    for first, second in fingerprints.near_pairs():
        nearly[first[second < first]] = True
    return int(repeated.sum()), int((nearly & ~repeated).sum())

"""Ridge regression of the stage on a person's features, with one head for each of three heights.

Besides large weights, it is penalised for what varies between one person's slices, and for what
a change of scanner, scale or skull does to a slice. People are fewer than features, so it is
solved in the dual, where leaving one person out has a closed form.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.linalg import solve

from clinfer.arrays import Array
from clinfer_training.mri import features
from clinfer_training.mri.slices import Slices

STAGES = np.array([0, 1, 1.6, 2])  # where each class stands on the one scale that is learned
HEADS, NORM_HEIGHTS = 3, 9
OTHER_HEIGHTS = 0.15  # each head also learns a little from the slices that are far from it
WITHIN_PENALTY, CHANGE_PENALTY, WEIGHT_PENALTY = 0.2, 1.5, 0.3
SCALE_FLOOR = 0.2  # of the mean spread, so that a channel that is all but dead stays small


def hats(heights: Array, count: int) -> Array:
    return features.hats(torch.as_tensor(heights), count).numpy()


@dataclass(frozen=True)
class Block:
    """One block of features, whitened on the training people. No label went into it."""

    norms: Array  # (NORM_HEIGHTS, features): their mean at each height
    directions: Array  # (HEADS, features, people): weights are sums of these
    kernels: Array  # (HEADS, people, people)
    likeness: Array  # (HEADS, all slices, people)
    changed_likeness: Array
    person_means: Array  # standardised, for everybody

    @classmethod
    def fit(cls, values: Array, changed: Array, slices: Slices, people: Array) -> "Block":
        train = slices.of(people)
        basis = hats(slices.heights, NORM_HEIGHTS)
        overall = values[train].mean(axis=0)
        gram = basis[train].T @ basis[train] + np.eye(NORM_HEIGHTS, dtype=np.float32)
        norms = overall + np.linalg.solve(gram, basis[train].T @ (values[train] - overall))
        own = values - basis @ norms
        scale = own[train].std(axis=0)
        scale += SCALE_FLOOR * scale.mean()
        own /= scale
        altered = (changed - hats(slices.changed_heights, NORM_HEIGHTS) @ norms) / scale

        membership = np.eye(len(slices.labels), dtype=np.float32)[:, slices.people]
        means = membership @ own / membership.sum(axis=1, keepdims=True)
        shares = membership[people] * (hats(slices.heights, HEADS).T[:, None] + OTHER_HEIGHTS)
        persons = shares @ own / shares.sum(axis=2, keepdims=True)
        within, moves = (own - means[slices.people])[train], (altered - own)[train]
        penalty = WITHIN_PENALTY * (within.T @ within) + CHANGE_PENALTY * (moves.T @ moves)
        penalty *= len(people) / len(train)
        size = np.square(means[people]).sum(axis=1).mean()
        penalty[np.diag_indices_from(penalty)] += WEIGHT_PENALTY * size
        solved = solve(penalty, np.concatenate(persons).T, assume_a="pos")
        directions = np.stack(np.split(solved, HEADS, axis=1))
        return cls(
            norms,
            directions / scale[:, None],
            persons @ directions,
            own @ directions,
            altered @ directions,
            means / np.sqrt(size),
        )


class Ridge:
    """The mean of several blocks' kernels, fitted to the training people's stages."""

    def __init__(
        self, blocks: Sequence[Block], slices: Slices, people: Array, penalty: float
    ) -> None:
        self.blocks, self.slices, self.people, self.penalty = blocks, slices, people, penalty
        stages = STAGES[slices.labels[people]]
        self.targets = stages - stages.mean()
        kernels = np.mean([block.kernels for block in blocks], axis=0, dtype=np.float64)
        self._inverses = np.linalg.inv(kernels + penalty * np.eye(len(people)))
        self._duals = self._inverses @ self.targets

    def stages(self, chosen: Array, changed: bool = False) -> Array:
        """For slices of people that were not trained on: the stage, less the training mean."""
        heights = (self.slices.changed_heights if changed else self.slices.heights)[chosen]
        return self._blend(heights, chosen, self._duals[:, None], changed)

    def left_out_stages(self) -> Array:
        """For each training slice, from the fit to everybody but its own person."""
        chosen = self.slices.of(self.people)
        ratios = self._duals / np.diagonal(self._inverses, axis1=1, axis2=2)
        duals = self._duals[:, None] - ratios[..., None] * self._inverses
        owners = np.searchsorted(self.people, self.slices.people[chosen])
        return self._blend(self.slices.heights[chosen], chosen, duals[:, owners], False)

    def weights(self, block: Block) -> Array:
        """(HEADS, features), for features less their norms."""
        weights: Array = np.einsum("hfp,hp->hf", block.directions, self._duals) / len(self.blocks)
        return weights

    def _blend(self, heights: Array, chosen: Array, duals: Array, changed: bool) -> Array:
        likeness = sum(
            (b.changed_likeness if changed else b.likeness)[:, chosen] for b in self.blocks
        )
        by_head = (likeness * duals).sum(axis=2) / len(self.blocks)
        stages: Array = (hats(heights, HEADS).T * by_head).sum(axis=0)
        return stages

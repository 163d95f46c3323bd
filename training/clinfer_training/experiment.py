"""A paper's experiment as data: its cases, two ways to split them, and a table of variants."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from clinfer.arrays import Array
from clinfer_training.duplicates import Fingerprints, Fold


@dataclass(frozen=True)
class Variant:
    name: str
    # Fits on the first indices, and gives (cases, classes) scores for the second; highest wins.
    fit_and_score: Callable[[Array, Array], Array]
    claimed_accuracy: float | None = None


@dataclass(frozen=True)
class Split:
    description: str
    folds: Sequence[Fold]


@dataclass(frozen=True)
class Experiment:
    labels: Array  # indices into the classes
    people: Array
    fingerprints: Fingerprints
    paper_split: Split
    person_split: Split
    headline: Variant
    others: Sequence[Variant]  # the paper's comparison models and ablations

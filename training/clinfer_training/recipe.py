"""What every task gives the training commands, and what they give it."""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TypeVar

import numpy as np
from tqdm import tqdm

from clinfer.arrays import Array
from clinfer.parallel import map_in_order
from clinfer_training.cases import Cohort
from clinfer_training.experiment import Experiment
from clinfer_training.export import TrainedModel

Item = TypeVar("Item")
Result = TypeVar("Result")

SEED = 2026


@dataclass(frozen=True)
class Run:
    """The arguments of one train, evaluate or reproduce command."""

    data: tuple[Path, ...]  # one for each --data
    manifest: Path | None = None  # says which files belong to one person
    seed: int = SEED
    quick: bool = False  # a run of seconds that tries every step; its model is of no use
    cache: Path | None = None
    scheduler: str | None = None

    def map(
        self, function: Callable[[Item], Result], items: Sequence[Item], label: str
    ) -> list[Result]:
        """Map with a progress bar, on the cluster if there is one. Items carry their own data."""
        results = map_in_order(function, items, self.scheduler)
        return list(tqdm(results, desc=label, total=len(items)))

    def cached(self, name: str, compute: Callable[[], Mapping[str, Array]]) -> dict[str, Array]:
        """Keep `compute()`'s arrays under --cache, until the data, the seed or `name` changes."""
        if self.cache is None:
            return dict(compute())
        stamps = [(str(p), p.stat().st_size, p.stat().st_mtime_ns) for p in self._input_files()]
        key = hashlib.sha256(repr((stamps, self.seed, self.quick)).encode()).hexdigest()[:12]
        path = self.cache / f"{name}-{key}.npz"
        if not path.exists():
            self.cache.mkdir(parents=True, exist_ok=True)
            partial = path.with_suffix(".partial.npz")
            np.savez(partial, allow_pickle=False, **compute())
            partial.replace(path)
        return dict(np.load(path))

    def _input_files(self) -> Iterable[Path]:
        for root in filter(None, (*self.data, self.manifest)):
            yield from sorted(root.resolve().rglob("*")) if root.is_dir() else [root.resolve()]


@dataclass(frozen=True)
class Training:
    """Each task's package exposes one as `TRAINING`. Unusable data raises `SetupError`."""

    recipes: Mapping[str, Callable[[Run], TrainedModel]]  # by the name of the model they make
    cohort: Callable[[Run, list[str]], Cohort]  # labelled cases, for a model with these classes
    experiment: Callable[[Run], Experiment]


def get_training(task: str) -> Training:
    training: Training = import_module(f"{__package__}.{task}").TRAINING
    return training

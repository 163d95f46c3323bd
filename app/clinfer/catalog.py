"""Finds the model folders and holds a verified predictor for each."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import clinfer_models
from clinfer.errors import NotFound, SetupError
from clinfer.runtime import Model
from clinfer.tasks import TASK_NAMES, get_task
from clinfer.tasks.answers import Fields
from clinfer.tasks.base import FilePredictor, Predictor

SHIPPED_MODELS = Path(clinfer_models.__file__).parent
BEST_FIRST = ("default", "paper")


def find_models(*roots: Path) -> dict[tuple[str, str], Path]:
    """The ROOT/TASK/NAME folders. A later root's model replaces an earlier one of its name."""
    folders: dict[tuple[str, str], Path] = {}
    for root in roots:
        found = {
            (task, folder.name): folder
            for task in TASK_NAMES
            for folder in sorted(root.glob(f"{task}/[!._]*/"))
        }
        if not found:
            raise SetupError(f"{root} holds no model: expected folders such as diabetes/default.")
        folders |= found
    return folders


def model_roots(own_models: Path | None) -> tuple[Path, ...]:
    return (SHIPPED_MODELS, own_models) if own_models else (SHIPPED_MODELS,)


def choose_name(task: str, names: list[str], wanted: str | None) -> str:
    """The model that answers: the one asked for, or else the task's best."""
    for name in BEST_FIRST if wanted is None else (wanted,):
        if name in names:
            return name
    choices = ", ".join(names) or "none"
    raise NotFound("unknown-model", f"There is no such {task} model. The choices are: {choices}.")


def find_model(task: str, name: str | None, own_models: Path | None) -> Path:
    folders = find_models(*model_roots(own_models))
    return folders[task, choose_name(task, [n for t, n in folders if t == task], name)]


def load_predictor(folder: Path) -> Predictor:
    model = Model.load(folder)
    if (model.card.task, model.card.name) != (folder.parent.name, folder.name):
        raise SetupError(f"{folder} holds the model {model.card.task}/{model.card.name}.")
    return get_task(model.card.task).predictor(model)


def predict_from_folder(
    folder: str, version: str, files: Sequence[bytes], query: Mapping[str, Any]
) -> Fields | None:
    """For a helper process. None if the folder no longer holds that version of the model."""
    predictor = _loaded_once(folder, version)
    if not isinstance(predictor, FilePredictor):
        return None
    options = get_task(predictor.card.task).options
    return predictor.fields(files, options(**{key: query[key] for key in options.model_fields}))


@cache
def _loaded_once(folder: str, version: str) -> Predictor | None:
    try:
        predictor = load_predictor(Path(folder))
    except SetupError:
        return None
    return predictor if predictor.card.version == version else None


class Catalog:
    def __init__(self, predictors: Iterable[Predictor]) -> None:
        self._by_task: dict[str, dict[str, Predictor]] = {}
        for predictor in predictors:
            self._by_task.setdefault(predictor.card.task, {})[predictor.card.name] = predictor
        self.get = cache(self._find)

    @classmethod
    def load(cls, *roots: Path) -> "Catalog":
        return cls(map(load_predictor, find_models(*roots).values()))

    @property
    def tasks(self) -> list[str]:
        return [task for task in TASK_NAMES if task in self._by_task]

    def _find(self, task: str, name: str | None = None) -> Predictor:
        predictors = self._by_task.get(task, {})
        return predictors[choose_name(task, list(predictors), name)]

    def __iter__(self) -> Iterator[Predictor]:
        for task in self.tasks:
            yield from self._by_task[task].values()

"""The units of work. They run on a thread here, or on a Dask worker that sees the same paths."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, cast

from pydantic import ValidationError

from clinfer.catalog import find_model, load_predictor
from clinfer.errors import (
    Refusal,
    SetupError,
    Unjudgeable,
    Unreadable,
    invalid_fields,
    too_many_bytes,
    too_many_files,
)
from clinfer.process import prepare_process
from clinfer.runtime import read_card
from clinfer.tasks import get_task
from clinfer.tasks.answers import Prediction
from clinfer.tasks.base import FilePredictor, FileTask, Options, Predictor

_loading = threading.Lock()


@dataclass(frozen=True)
class ModelSource:
    """Names a model, so that each process can load its own copy, once."""

    task: str
    name: str
    version: str
    own_models: Path | None

    @classmethod
    def find(cls, task: str, name: str | None, own_models: Path | None) -> "ModelSource":
        folder = find_model(task, name, own_models)
        version = read_card(folder).version
        return cls(task, folder.name, version, own_models and own_models.resolve())

    def folder(self) -> Path:
        return find_model(self.task, self.name, self.own_models)

    def predictor(self) -> Predictor:
        with _loading:
            return _load(self)

    def options(self, given: Mapping[str, Any]) -> Options:
        try:
            return get_task(self.task).options.model_validate(given)
        except ValidationError as error:
            detail = f"These options do not suit {self.task}."
            raise Unjudgeable("invalid-query", detail, invalid_fields(error).errors) from None


@cache
def _load(source: ModelSource) -> Predictor:
    prepare_process()  # a Dask worker has not run our command line
    predictor = load_predictor(source.folder())
    if predictor.card.version != source.version:
        raise SetupError(f"This worker has another version of {source.task}/{source.name}.")
    return predictor


def predict_files(
    source: ModelSource, options: Mapping[str, Any], paths: Sequence[Path]
) -> Prediction | Refusal:
    """What /predict/TASK answers for these files."""
    predictor = cast(FilePredictor[Any], source.predictor())
    task = cast(FileTask, get_task(source.task))
    try:
        if len(paths) > task.max_files:
            raise too_many_files(task.max_files)
        if sum(path.stat().st_size for path in paths) > task.max_bytes:
            raise too_many_bytes(task.max_bytes)
        return predictor.predict([path.read_bytes() for path in paths], source.options(options))
    except OSError as error:
        return unopened(error)
    except Refusal as refusal:
        return refusal.detached()


def unopened(error: OSError) -> Refusal:
    return Unreadable("unopened", f"The file cannot be read: {error.strerror}.")

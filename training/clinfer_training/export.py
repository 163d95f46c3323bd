"""Turns a recipe's result into a model folder: graphs, arrays, reference and card."""

import hashlib
import io
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from clinfer.arrays import Array
from clinfer.card import CARD_FILE, Card, Description, Measurement, OperatingPoint, Recipe
from clinfer.errors import SetupError
from clinfer.runtime import REFERENCE_FILE, Graph, Model
from clinfer_training.assessment import (
    HeldOut,
    frequency_baseline,
    measure,
    measure_subgroups,
    uncertainty_rule,
)


@dataclass(frozen=True)
class ExportedGraph:
    onnx: bytes
    reference: Mapping[str, Array]  # generated inputs, never a patient's


@dataclass(frozen=True)
class TrainedModel:
    description: Description
    settings: dict[str, Any]
    graphs: Mapping[str, ExportedGraph]  # the classifier is named "model"
    held_out: HeldOut
    arrays: Mapping[str, Mapping[str, Array]] = field(default_factory=dict)  # such as a template
    screening: OperatingPoint | None = None
    further: Mapping[str, Measurement] = field(default_factory=dict)


def assemble(
    task: str, name: str, seed: int, trained: TrainedModel
) -> tuple[Card, dict[str, bytes]]:
    """The card and the files."""
    files = {f"{stem}.onnx": graph.onnx for stem, graph in trained.graphs.items()}
    files |= {f"{stem}.npz": _npz(arrays) for stem, arrays in trained.arrays.items()}
    files[REFERENCE_FILE] = _npz(_reference(trained.graphs))
    classes, held_out = trained.description.classes, trained.held_out
    condition = trained.description.condition_indices
    card = Card(
        **dict(trained.description),
        task=task,
        name=name,
        version="",
        measured=measure(held_out, condition),
        baseline=frequency_baseline(held_out.labels, len(classes), condition),
        subgroups=measure_subgroups(held_out, condition),
        further=dict(trained.further),
        uncertainty=uncertainty_rule(held_out, classes, trained.screening),
        screening=trained.screening,
        recipe=Recipe(name=name, seed=seed, settings=trained.settings),
        files={file: hashlib.sha256(content).hexdigest() for file, content in files.items()},
    )
    return Card.model_validate_json(card.model_dump_json()).sealed(), files


def check_destination(folder: Path, replace: bool) -> None:
    """Refuse to overwrite a model unasked, or anything that is no model."""
    if folder.exists() and not (folder / CARD_FILE).exists():
        raise SetupError(f"{folder} exists and is no model folder. Choose another folder.")
    if folder.exists() and not replace:
        raise SetupError(
            f"{folder} already holds a model. Add --replace, or choose another folder."
        )


def write_model(root: Path, card: Card, files: Mapping[str, bytes]) -> Path:
    """Write ROOT/TASK/NAME. An earlier model stays until the new one is whole and verified."""
    folder = root / card.task / card.name
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=folder.parent) as scratch:
        staged = Path(scratch, "new")
        staged.mkdir()
        for name, content in files.items():
            (staged / name).write_bytes(content)
        (staged / CARD_FILE).write_text(card.model_dump_json(indent=1) + "\n", encoding="utf-8")
        Model.load(staged)
        if folder.exists():
            shutil.move(folder, Path(scratch, "old"))
        staged.rename(folder)
    return folder


def _reference(graphs: Mapping[str, ExportedGraph]) -> dict[str, Array]:
    reference: dict[str, Array] = {}
    for stem, graph in graphs.items():
        outputs = Graph(graph.onnx)(**graph.reference)
        reference |= {f"{stem}.input.{key}": value for key, value in graph.reference.items()}
        reference |= {f"{stem}.output.{key}": value for key, value in outputs.items()}
    return reference


def _npz(arrays: Mapping[str, Array]) -> bytes:
    buffer = io.BytesIO()
    np.savez_compressed(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()

"""Opens a model folder, verifies it, and runs its ONNX graphs."""

import hashlib
import io
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import onnxruntime
from pydantic import ValidationError

from clinfer.arrays import Array
from clinfer.card import CARD_FILE, Card
from clinfer.errors import SetupError, invalid_fields

REFERENCE_FILE = "reference.npz"
# Wider than the export check, because kernels round differently from one processor to the next.
REFERENCE_TOLERANCE = 1e-3


class Graph:
    """One ONNX graph. It runs on the caller's thread; several threads may call it at once."""

    def __init__(self, onnx: bytes) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # the default counts the host's cores, not the container's
        options.inter_op_num_threads = 1
        options.log_severity_level = 4
        self._session = onnxruntime.InferenceSession(onnx, options, ["CPUExecutionProvider"])
        self.inputs: list[str] = [node.name for node in self._session.get_inputs()]
        self.outputs: list[str] = [node.name for node in self._session.get_outputs()]

    def __call__(self, **inputs: Array) -> dict[str, Array]:
        return dict(zip(self.outputs, self._session.run(self.outputs, inputs), strict=True))


class Model:
    """A card with its files: `NAME.onnx` is `graphs[NAME]`, `NAME.npz` is `arrays[NAME]`."""

    def __init__(self, card: Card, files: Mapping[str, bytes], folder: Path | None = None) -> None:
        self.card = card
        self.folder = folder
        self.graphs: dict[str, Graph] = {}
        self.arrays: dict[str, dict[str, Array]] = {}
        for name, content in files.items():
            stem, _, kind = name.partition(".")
            if kind == "onnx":
                self.graphs[stem] = Graph(content)
            else:
                self.arrays[stem] = dict(np.load(io.BytesIO(content), allow_pickle=False))

    @classmethod
    def load(cls, folder: Path) -> "Model":
        """Open a folder after checking each file's hash and each graph's reference output."""
        card = read_card(folder)
        files = {name: _read_verified(folder / name, digest) for name, digest in card.files.items()}
        model = cls(card, files, folder.absolute())
        reference = model.arrays.pop(Path(REFERENCE_FILE).stem)
        for name, graph in model.graphs.items():
            outputs = graph(**{key: reference[f"{name}.input.{key}"] for key in graph.inputs})
            for key, output in outputs.items():
                if not agrees(output, reference[f"{name}.output.{key}"], REFERENCE_TOLERANCE):
                    raise SetupError(f"{folder / name}.onnx does not give its reference output.")
        return model


def agrees(found: Array, expected: Array, tolerance: float) -> bool:
    """Within `tolerance`, which is relative to the largest value where that is over 1."""
    allowed = tolerance * max(1.0, float(np.abs(expected).max()))
    return found.shape == expected.shape and np.allclose(found, expected, rtol=0, atol=allowed)


def read_card(folder: Path) -> Card:
    path = folder / CARD_FILE
    try:
        card = Card.model_validate_json(_read(path))
    except ValidationError as error:
        faults = "; ".join(f"{e.pointer}: {e.detail}" for e in invalid_fields(error).errors[:3])
        reason = faults or "it is not JSON"
        raise SetupError(f"{path} is damaged or from a later release ({reason}).") from None
    if card.version != card.content_version():
        raise SetupError(f"{path} is damaged: its contents do not match its version.")
    return card


def _read_verified(path: Path, digest: str) -> bytes:
    content = _read(path)
    if hashlib.sha256(content).hexdigest() != digest:
        raise SetupError(f"{path} is damaged: its SHA-256 differs from the card's.")
    return content


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise SetupError(f"{path} cannot be read: {error.strerror}.") from None

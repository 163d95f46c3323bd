"""Opens a model folder, verifies it, and runs its ONNX graphs."""

import hashlib
import io
from pathlib import Path
from weakref import WeakValueDictionary

import numpy as np
import onnxruntime
from pydantic import ValidationError

from clinfer.arrays import Array
from clinfer.card import CARD_FILE, Card
from clinfer.errors import SetupError, invalid_fields

REFERENCE_FILE = "reference.npz"
# Wider than the export check, because kernels round differently from one processor to the next.
REFERENCE_TOLERANCE = 1e-3

# One pool of working memory for all graphs, where each would keep its own largest need.
onnxruntime.create_and_register_allocator(
    onnxruntime.OrtMemoryInfo(
        "Cpu", onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, onnxruntime.OrtMemType.DEFAULT
    ),
    None,
)


class Graph:
    """One ONNX graph. It runs on the caller's thread; several threads may call it at once."""

    def __init__(self, onnx: bytes | Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # the default counts the host's cores, not the container's
        options.inter_op_num_threads = 1
        options.log_severity_level = 4
        options.add_session_config_entry("session.use_env_allocators", "1")
        self._session = onnxruntime.InferenceSession(onnx, options, ["CPUExecutionProvider"])
        self.inputs: list[str] = [node.name for node in self._session.get_inputs()]
        self.outputs: list[str] = [node.name for node in self._session.get_outputs()]

    def __call__(self, **inputs: Array) -> dict[str, Array]:
        return dict(zip(self.outputs, self._session.run(self.outputs, inputs), strict=True))


# By hash: models that hold the same graph, such as the ECG segmenter, share it.
_open_graphs: WeakValueDictionary[str, Graph] = WeakValueDictionary()


class Model:
    """A card with its files: `NAME.onnx` is `graphs[NAME]`, `NAME.npz` is `arrays[NAME]`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self.card = read_card(folder)
        self.graphs: dict[str, Graph] = {}
        self.arrays: dict[str, dict[str, Array]] = {}
        for name, digest in self.card.files.items():
            path = folder / name
            content = _read_verified(path, digest)
            if path.suffix == ".onnx":
                # By its path, since ONNX Runtime would keep the bytes for good.
                graph = _open_graphs.get(digest) or Graph(path)
                self.graphs[path.stem] = _open_graphs[digest] = graph
            else:
                self.arrays[path.stem] = dict(np.load(io.BytesIO(content), allow_pickle=False))

    @classmethod
    def load(cls, folder: Path) -> "Model":
        """Open a folder, checking each file's hash and each graph's reference output."""
        model = cls(folder)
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

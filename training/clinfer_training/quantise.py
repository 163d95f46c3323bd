"""Turns a convolutional graph into one that computes in 8 bits, which is much quicker."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import onnx
from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static

from clinfer.arrays import Array
from clinfer_training.export import ExportedGraph


class _Inputs(CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, inputs: Iterable[Mapping[str, Array]]) -> None:
        self._inputs = iter(inputs)

    def get_next(self) -> Mapping[str, Array] | None:
        return next(self._inputs, None)


def quantised(graph: ExportedGraph, typical: Iterable[Mapping[str, Array]]) -> ExportedGraph:
    """`typical` inputs set each layer's range. The output layers stay in floats."""
    model = onnx.load_from_string(graph.onnx)
    outputs = {output.name for output in model.graph.output}
    with TemporaryDirectory() as folder:
        path = Path(folder, "graph.onnx")
        quantize_static(
            model,
            path,
            _Inputs(typical),
            activation_type=QuantType.QUInt8,  # signed ones are slower than floats on x86
            per_channel=True,
            reduce_range=True,  # or sums saturate on processors without VNNI, and answers differ
            nodes_to_exclude=[node.name for node in model.graph.node if outputs & {*node.output}],
        )
        return replace(graph, onnx=path.read_bytes())

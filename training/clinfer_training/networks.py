"""The PyTorch parts that recipes share: a training loop, calibration, and export to ONNX."""

import io
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy

import numpy as np
import onnx
import torch
from torch import Tensor, nn
from tqdm import trange

from clinfer.arrays import Array
from clinfer.card import Calibration
from clinfer.runtime import Graph, agrees
from clinfer_training.export import ExportedGraph

EXPORT_TOLERANCE = 1e-4
OPSET = 20


def train_epochs(
    network: nn.Module,
    loss_of: Callable[[Tensor], Tensor],
    optimizer: torch.optim.Optimizer,
    *,
    cases: int,
    batch_size: int,
    epochs: int,
    label: str,
    schedule: torch.optim.lr_scheduler.LRScheduler | None = None,
) -> Iterator[int]:
    """Minimise `loss_of(indices)` over shuffled batches; `schedule` steps after each batch.

    Yields after each epoch, in evaluation mode, so that the caller can validate or stop.
    """
    with trange(epochs, desc=label, leave=False) as progress:
        for epoch in progress:
            network.train()
            losses = []
            for batch in torch.split(torch.randperm(cases), batch_size):
                optimizer.zero_grad()
                loss = loss_of(batch)
                torch.autograd.backward(loss)
                optimizer.step()
                if schedule:
                    schedule.step()
                losses.append(loss.item())
            progress.set_postfix(loss=f"{np.mean(losses):.4f}")
            network.eval()
            yield epoch


def train_one_cycle(
    network: nn.Module,
    loss_of: Callable[[Tensor], Tensor],
    *,
    cases: int,
    batch_size: int,
    epochs: int,
    learning_rate: float,
    weight_decay: float,
    label: str,
    warm_up: float = 0.3,
) -> None:
    """AdamW, with a rate that rises over the `warm_up` share of the steps and then falls."""
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=weight_decay, fused=True)
    steps = epochs * -(-cases // batch_size) + 1
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, learning_rate, steps, pct_start=warm_up
    )
    progress = train_epochs(
        network,
        loss_of,
        optimizer,
        cases=cases,
        batch_size=batch_size,
        epochs=epochs,
        label=label,
        schedule=schedule,
    )
    deque(progress, maxlen=0)


def run_network(network: nn.Module, *inputs: Array, batch_size: int = 256) -> Array:
    """A network's one output for many cases."""
    network.eval()
    batches = zip(
        *(torch.split(torch.as_tensor(values), batch_size) for values in inputs), strict=True
    )
    with torch.no_grad():
        return torch.cat([network(*batch) for batch in batches]).numpy()


class Calibrate(nn.Module):
    """Scores to probabilities, as a graph's last layer."""

    def __init__(self, calibration: Calibration) -> None:
        super().__init__()
        self.scale = calibration.scale
        self.bias = nn.Buffer(torch.tensor(calibration.bias, dtype=torch.float32))

    def forward(self, scores: Tensor) -> Tensor:
        return torch.softmax(self.scale * scores + self.bias, dim=-1)


def calibrated(network: nn.Sequential, calibration: Calibration) -> nn.Sequential:
    """A copy whose last, linear layer holds the calibration, so that its graph has fewer steps."""
    copy = deepcopy(network)
    last = copy[-1]
    assert isinstance(last, nn.Linear)
    last.weight.data *= calibration.scale
    last.bias.data = calibration.scale * last.bias.data + torch.tensor(calibration.bias)
    return copy


def export_network(
    network: nn.Module,
    reference: Mapping[str, Array],
    *,
    check_on: Mapping[str, Array] | None = None,
    outputs: Sequence[str] = ("probabilities",),
    free_axes: Mapping[str, Sequence[int]] | None = None,
) -> ExportedGraph:
    """Export, and check that ONNX Runtime agrees with PyTorch on `reference` and `check_on`.

    `reference` is a small generated input, in the order of `forward`'s arguments; `check_on` is
    real data. Axis 0 of every input and output may vary, unless `free_axes` lists others for it.
    """
    network.eval()
    axes = {name: [0] for name in (*reference, *outputs)} | dict(free_axes or {})
    buffer = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # the check below judges the trace
        torch.onnx.export(
            network,
            tuple(map(torch.as_tensor, reference.values())),
            buffer,  # type: ignore[arg-type]
            input_names=list(reference),
            output_names=list(outputs),
            dynamic_axes={name: {a: f"{name}_{a}" for a in free} for name, free in axes.items()},
            opset_version=OPSET,
            dynamo=False,
        )
    onnx.checker.check_model(buffer.getvalue())
    exported = ExportedGraph(buffer.getvalue(), reference)
    for inputs in filter(None, (reference, check_on)):
        _check_agreement(network, Graph(exported.onnx), inputs)
    return exported


def _check_agreement(network: nn.Module, graph: Graph, inputs: Mapping[str, Array]) -> None:
    with torch.no_grad():
        expected = network(*map(torch.as_tensor, inputs.values()))
    wanted = expected if isinstance(expected, tuple) else (expected,)
    for (name, found), tensor in zip(graph(**inputs).items(), wanted, strict=True):
        if not agrees(found, tensor.numpy(), EXPORT_TOLERANCE):
            raise RuntimeError(f"The exported `{name}` is over {EXPORT_TOLERANCE} from PyTorch's.")

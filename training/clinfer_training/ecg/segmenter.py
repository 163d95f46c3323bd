"""Trains the digitiser's segmenter, a small U-Net, on rendered pages."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from clinfer.arrays import Array
from clinfer.tasks.ecg.digitise import segment as maps
from clinfer_training.ecg.segmenter_samples import CROPS_PER_PAGE, page_samples
from clinfer_training.export import ExportedGraph
from clinfer_training.networks import export_network, train_epochs
from clinfer_training.quantise import quantised
from clinfer_training.recipe import Run

PRETRAINED = Path(__file__).with_suffix(".onnx")
ROUNDS = 16  # each renders new pages, so that memory stays flat
PAGES_PER_ROUND = 256
EPOCHS_PER_ROUND = 3
RANGE_PAGES = 32  # which set the ranges of the 8-bit layers
BATCH = 32
LEARNING_RATE = 4e-3
WIDTHS = (32, 48, 64, 64)  # multiples of 16 suit ONNX Runtime's blocked convolutions


def conv_layer(
    inputs: int, outputs: int, size: int | tuple[int, int] = 3, stride: int = 1, gap: int = 1
) -> nn.Module:
    """Padded so that only `stride` changes a map's size."""
    shape = (size, size) if isinstance(size, int) else size
    down, across = ((gap * (side - 1) + 2 - stride) // 2 for side in shape)
    convolution = nn.Conv2d(inputs, outputs, shape, stride, (down, across), gap, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())


class Segmenter(nn.Module):
    """Ink planes to `segment.Maps`. It works on cells, never on single pixels, to stay quick."""

    def __init__(self) -> None:
        super().__init__()
        a, b, c, d = WIDTHS
        self.down = nn.ModuleList(
            [
                nn.Sequential(conv_layer(2, a, 8, maps.CELL), conv_layer(a, a)),
                nn.Sequential(conv_layer(a, b, stride=2), conv_layer(b, b)),
                nn.Sequential(
                    conv_layer(b, c, stride=2), conv_layer(c, c), conv_layer(c, c, gap=2)
                ),
                nn.Sequential(
                    conv_layer(c, d, stride=2), conv_layer(d, d), conv_layer(d, d, gap=2)
                ),
            ]
        )
        self.up = nn.ModuleList(
            [
                conv_layer(d, c, 1),
                nn.Sequential(conv_layer(c, c), conv_layer(c, b, 1)),
                conv_layer(b, a),
            ]
        )
        last = nn.Conv2d(a, maps.CHANNELS, 1)
        assert last.bias is not None
        for rare in (maps.PATH, maps.POINT, maps.PULSE, maps.CHANGE):
            last.bias.data[rare] = -4
        self.head = nn.Sequential(conv_layer(a, a), last)
        self.verdicts = nn.Sequential(conv_layer(d, d, gap=2), nn.Conv2d(d, maps.VERDICTS, 1))

    def forward(self, ink: Tensor) -> tuple[Tensor, Tensor]:
        features, skips = ink.float(), []
        for stage in self.down:
            features = stage(features)
            skips.append(features)
        for stage, skip in zip(self.up, skips[-2::-1], strict=True):
            features = skip + functional.interpolate(stage(features), scale_factor=2.0)
        return self.head(features), self.verdicts(skips[-1])


def map_loss(found: Tensor, verdicts: Tensor, wanted: Tensor, facts: Tensor) -> Tensor:
    def mean_over(errors: Tensor, weights: Tensor) -> Tensor:
        return (errors * weights).sum() / (weights.sum() + 1)

    def surprise(channels: slice | int) -> Tensor:
        return functional.binary_cross_entropy_with_logits(
            found[:, channels], wanted[:, channels], reduction="none"
        )

    def miss(channels: slice | int) -> Tensor:
        return functional.smooth_l1_loss(
            found[:, channels], wanted[:, channels], reduction="none", beta=0.05
        )

    path, point = wanted[:, maps.PATH], wanted[:, maps.POINT]
    on_trace = path.amax(dim=1)
    # Where a trace ends it covers part of a column, and the page's time axis hangs on how much.
    at_ends = functional.max_pool2d(
        ((path > 0) & (path < 1)).any(1, keepdim=True).float(), (1, 3), 1, (0, 1)
    )
    at_ends = at_ends.expand_as(path)
    traced, pulsed = (
        functional.avg_pool2d(cells, maps.BLOCK // maps.CELL)
        for cells in (on_trace, wanted[:, maps.PULSE])
    )
    doubt = functional.binary_cross_entropy_with_logits(
        verdicts, facts[..., None, None].expand_as(verdicts), reduction="none"
    )
    return (
        30 * (surprise(maps.PATH).mean() + surprise(maps.POINT).mean())
        + 0.2 * mean_over(surprise(maps.PATH), at_ends)
        + 40 * (surprise(maps.PULSE).mean() + surprise(maps.CHANGE).mean())
        + 2 * mean_over(miss(maps.OFFSET), point + 0.1 * path)
        + 2 * mean_over(miss(maps.HEIGHT), on_trace)
        + 0.5 * mean_over(doubt[:, maps.FAST] + doubt[:, maps.UPSIDE_DOWN], traced)
        + 0.2 * mean_over(doubt[:, maps.STEPPED], pulsed)
    )


def pretrained_segmenter() -> ExportedGraph:
    """The graph that the recipes bundle with their models."""
    return ExportedGraph(PRETRAINED.read_bytes(), _reference())


def train_segmenter(run: Run, signals: Array, rounds: int = ROUNDS) -> ExportedGraph:
    """Train on pages drawn from `signals`, (records, 12, SAMPLES) millivolts of training people."""
    network = _fit(run, signals, 1 if run.quick else rounds)
    axes = dict.fromkeys(("ink", "cells", "blocks"), (2, 3))
    graph = export_network(network, _reference(), outputs=["cells", "blocks"], free_axes=axes)
    return in_8_bits(run, graph, signals)


def in_8_bits(run: Run, graph: ExportedGraph, signals: Array) -> ExportedGraph:
    [(ink, *_)] = _rendered_rounds(run, signals, 1, 2 if run.quick else RANGE_PAGES)
    return quantised(graph, ({"ink": crop[None]} for crop in ink))


def _reference() -> dict[str, Array]:
    return {"ink": np.random.default_rng(0).integers(0, 64, (1, 2, 32, 64), np.uint8)}


def _rendered_rounds(run: Run, signals: Array, rounds: int, pages: int) -> Iterator[list[Array]]:
    """Each round's crops and targets. The next round is rendered while one is learned."""
    rng = np.random.default_rng(run.seed)

    def render() -> list[Array]:
        jobs = [(rng.choice(signals), int(rng.integers(2**63))) for _ in range(pages)]
        samples = run.map(page_samples, jobs, "Rendering pages")
        return [np.concatenate(part) for part in zip(*samples, strict=True)]

    with ThreadPoolExecutor(1) as ahead:
        ready = render()
        for _ in range(rounds - 1):
            upcoming = ahead.submit(render)
            yield ready
            ready = upcoming.result()
        yield ready


def _fit(run: Run, signals: Array, rounds: int) -> Segmenter:
    torch.manual_seed(run.seed)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    network = Segmenter().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    pages = 4 if run.quick else PAGES_PER_ROUND
    steps = rounds * EPOCHS_PER_ROUND * pages * CROPS_PER_PAGE // BATCH
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.02, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, LEARNING_RATE, steps, pct_start=0.1)

    def loss_of(batch: Tensor) -> Tensor:
        contrast = torch.empty(len(batch), 1, 1, 1, device=device).uniform_(0.7, 1.15)
        faded = (ink[batch] * contrast).contiguous(memory_format=torch.channels_last)
        with torch.autocast(device.type, torch.bfloat16):
            cells, blocks = network(faded)
        return map_loss(cells.float(), blocks.float(), targets[batch].float(), facts[batch])

    for samples in _rendered_rounds(run, signals, rounds, pages):
        ink, targets, facts = (torch.as_tensor(part).to(device) for part in samples)
        for _ in train_epochs(
            network,
            loss_of,
            optimizer,
            cases=len(ink),
            batch_size=BATCH,
            epochs=EPOCHS_PER_ROUND,
            label="Training the segmenter",
            schedule=schedule,
        ):
            pass
    trained: Segmenter = network.cpu()
    return trained

"""Trains the digitiser's legend reader, on generated print alone."""

import argparse
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from clinfer.tasks.ecg.digitise import legend
from clinfer_training.ecg.legend_samples import scrap_sample
from clinfer_training.ecg.segmenter import conv_layer
from clinfer_training.export import ExportedGraph
from clinfer_training.networks import export_network, train_one_cycle
from clinfer_training.quantise import quantised
from clinfer_training.recipe import Run

SCRAPS = 12_000
RANGE_SCRAPS = 256  # which set the ranges of the 8-bit layers
EPOCHS = 6
BATCH = 8
LOSS_WEIGHTS = (8.0,) * legend.UPRIGHT + (1.0, 1.0)  # a gain covers far fewer cells than text


class LegendReader(nn.Module):
    """Ink planes to the maps of `legend`. Its later layers reach along a line of text."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            conv_layer(2, 16, (4, 4), stride=2),
            conv_layer(16, 32, (4, 4), stride=2),
            conv_layer(32, 32, (3, 3)),
            conv_layer(32, 48, (4, 4), stride=2),
            conv_layer(48, 48, (3, 5)),
            conv_layer(48, 48, (1, 5), gap=2),
            conv_layer(48, 48, (1, 3)),
            last := nn.Conv2d(48, legend.MAPS, 1),
        )
        assert last.bias is not None
        last.bias.data[:] = -4

    def forward(self, ink: Tensor) -> Tensor:
        maps: Tensor = self.layers(ink.float())
        return maps


def train_legend_reader(run: Run) -> ExportedGraph:
    torch.manual_seed(run.seed)
    seeds = range(run.seed, run.seed + (BATCH if run.quick else SCRAPS))
    samples = run.map(scrap_sample, seeds, "Rendering print")
    ink, maps = (torch.as_tensor(np.stack(part)) for part in zip(*samples, strict=True))
    network = LegendReader().to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    weights = torch.tensor(LOSS_WEIGHTS)[:, None, None]

    def loss_of(batch: Tensor) -> Tensor:
        contrast = torch.empty(len(batch), 1, 1, 1).uniform_(0.6, 1.15)
        faded = (ink[batch] * contrast).contiguous(memory_format=torch.channels_last)
        with torch.autocast("cpu", torch.bfloat16):
            found = network(faded)
        wanted = maps[batch].float()
        return functional.binary_cross_entropy_with_logits(found.float(), wanted, weights)

    train_one_cycle(
        network,
        loss_of,
        cases=len(ink),
        batch_size=BATCH,
        epochs=EPOCHS,
        learning_rate=6e-3,
        weight_decay=0.05,
        label="Training the legend reader",
        warm_up=0.1,
    )
    axes = dict.fromkeys(("ink", "maps"), (2, 3))
    graph = export_network(network, {"ink": ink[:1].numpy()}, outputs=["maps"], free_axes=axes)
    return quantised(graph, ({"ink": scrap[None]} for scrap, _ in samples[:RANGE_SCRAPS]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graph", type=Path, help="the file to write")
    parser.parse_args().graph.write_bytes(train_legend_reader(Run(())).onnx)

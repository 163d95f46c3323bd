"""The default model's graph: the fitted ridge as a network that also maps its evidence."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from clinfer.arrays import Array
from clinfer.runtime import Graph, agrees
from clinfer_training.export import ExportedGraph
from clinfer_training.mri.features import MARGIN, Features, Regions, hats
from clinfer_training.mri.ridge import HEADS, NORM_HEIGHTS, STAGES, Ridge
from clinfer_training.networks import EXPORT_TOLERANCE, export_network

EVIDENCE_SIZE = (22, 18)  # 8 mm a pixel, like the margin around it
TYPICAL_SLICES = 400


class StageNetwork(nn.Module):
    """Class scores that keep the stages in order, and a map of the evidence."""

    def __init__(self, ridge: Ridge, names: Sequence[str]) -> None:
        super().__init__()
        self.features = Features(names)
        weights = [ridge.weights(block) for block in ridge.blocks]
        offsets = sum(w @ block.norms.T for w, block in zip(weights, ridge.blocks, strict=True))
        self.weights = nn.ParameterList(torch.tensor(w, dtype=torch.float32) for w in weights)
        self.offsets = nn.Buffer(torch.tensor(offsets, dtype=torch.float32))
        self.loadings = nn.Buffer(torch.tensor(STAGES, dtype=torch.float32))
        self.typical = nn.Buffer(torch.zeros(NORM_HEIGHTS, EVIDENCE_SIZE[0] * EVIDENCE_SIZE[1]))

    def forward(self, slices: Tensor, heights: Tensor) -> tuple[Tensor, Tensor]:
        heads, norms = hats(heights, HEADS), hats(heights, NORM_HEIGHTS)
        stage = -(heads @ self.offsets * norms).sum(dim=1)
        evidence = -(norms @ self.typical).reshape(-1, *EVIDENCE_SIZE)
        for mirrored in (False, True):
            blocks = self.features.maps(slices.flip(2) if mirrored else slices)
            for maps, regions, weights in zip(
                blocks, self.features.regions, self.weights, strict=True
            ):
                assert isinstance(regions, Regions)
                shares = regions.spread(heads @ weights, maps) / 2
                stage = stage + shares.sum(dim=(1, 2))
                density = (shares.flip(2) if mirrored else shares) * shares[0].numel()
                resized = functional.interpolate(density[:, None], EVIDENCE_SIZE, mode="bilinear")
                evidence = evidence + resized[:, 0]
        return stage[:, None] * self.loadings, functional.pad(evidence, [MARGIN // 8] * 4)

    @torch.no_grad()
    def learn_typical(self, slices: Array, heights: Array) -> None:
        """From now on the evidence is a slice's own, less the average at its height."""
        pictures, levels = torch.tensor(slices), torch.tensor(heights)
        maps = torch.cat([self(p[None], h[None])[1] for p, h in zip(pictures, levels, strict=True)])
        weights = hats(levels, NORM_HEIGHTS).T + 1e-6
        maps = functional.pad(maps, [-MARGIN // 8] * 4)
        self.typical.add_(weights @ maps.flatten(1) / weights.sum(dim=1, keepdim=True))


def export_ridge(ridge: Ridge, names: Sequence[str]) -> ExportedGraph:
    network, slices = StageNetwork(ridge, names), ridge.slices
    sample = slices.sample(min(TYPICAL_SLICES, len(slices.heights)))
    network.learn_typical(sample["slices"], sample["heights"])
    graph = export_network(
        network, slices.reference(), check_on=slices.sample(4), outputs=["scores", "evidence"]
    )
    first = np.arange(4)
    served = Graph(graph.onnx)(slices=slices.pictures[first], heights=slices.heights[first])
    if not agrees(served["scores"], np.outer(ridge.stages(first), STAGES), EXPORT_TOLERANCE):
        raise RuntimeError("The exported graph does not score as the validated ridge does.")
    return graph

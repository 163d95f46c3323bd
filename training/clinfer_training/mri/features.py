"""The default model's features: maps of a slice, averaged over a few regions.

Left and right are never told apart, since nobody knows which is which in the training set.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from clinfer.tasks.mri.atlas import COLUMNS, ROWS, TOP
from clinfer.tasks.mri.intensity import GREY_MATTER
from clinfer_training.mri.squeezenet import SqueezeNet

# Each block's grid of regions, front to back and side to side. Mirrored regions are one.
GRIDS = {"fire5": (3, 3), "fire9": (3, 1), "tissue": (11, 9)}
MARGIN = 16  # black in every prepared slice
TISSUE_MM = 8
TISSUE_SPREAD = 50


def hats(heights: Tensor, count: int) -> Tensor:
    """For each height, the weights that interpolate between `count` evenly spaced ones."""
    return (1 - (heights[:, None] * ((count - 1) / TOP) - torch.arange(count)).abs()).relu()


def _tissue_maps(slices: Tensor) -> Tensor:
    """The local shares of fluid (and so of the ventricles), grey matter and white matter."""
    fluid = ((GREY_MATTER - 30 - slices) / TISSUE_SPREAD).clamp(0, 1)
    grey = (1 - (slices - GREY_MATTER).abs() / TISSUE_SPREAD).relu()
    white = ((slices - GREY_MATTER - 30) / TISSUE_SPREAD).clamp(0, 1)
    return functional.avg_pool2d(torch.stack([fluid, grey, white], dim=1), TISSUE_MM)


class Regions(nn.Module):
    """Averages (cases, channels, rows, columns) maps over a grid that is folded on its midline."""

    def __init__(self, size: Sequence[int], grid: tuple[int, int]) -> None:
        super().__init__()
        down, across = (
            functional.adaptive_avg_pool1d(torch.eye(length), cells)
            for length, cells in zip(size, grid, strict=True)
        )
        folded = (across + across.flip(1))[:, : (grid[1] + 1) // 2] / 2
        self.shares = nn.Buffer(torch.kron(down, folded))  # (places, regions)

    def forward(self, maps: Tensor) -> Tensor:
        return (maps.flatten(2) @ self.shares).flatten(1)

    def spread(self, weights: Tensor, maps: Tensor) -> Tensor:
        """Each place's share in the dot product of the features with `weights`."""
        by_region = weights.reshape(-1, maps.shape[1], self.shares.shape[1]).transpose(1, 2)
        places = (by_region @ maps.flatten(2) * self.shares.T).sum(dim=1)
        return places.reshape(-1, *maps.shape[2:])


class Features(nn.Module):
    def __init__(self, blocks: Sequence[str]) -> None:
        super().__init__()
        self.blocks = list(blocks)
        fires = [int(name.removeprefix("fire")) for name in blocks if name != "tissue"]
        self.squeezenet = SqueezeNet(max(fires, default=1))
        sizes = [maps.shape[2:] for maps in self.maps(torch.zeros(1, ROWS, COLUMNS))]
        self.regions = nn.ModuleList(map(Regions, sizes, (GRIDS[name] for name in blocks)))

    def maps(self, slices: Tensor) -> list[Tensor]:
        slices = slices[:, MARGIN:-MARGIN, MARGIN:-MARGIN]
        fires = self.squeezenet.fires(slices)
        return [
            fires[name] if name in fires else _tissue_maps(slices.float()) for name in self.blocks
        ]

    def forward(self, slices: Tensor) -> tuple[Tensor, ...]:
        return tuple(
            (regions(plain) + regions(mirrored)) / 2
            for regions, plain, mirrored in zip(
                self.regions, self.maps(slices), self.maps(slices.flip(2)), strict=True
            )
        )

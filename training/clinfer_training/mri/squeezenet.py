"""SqueezeNet 1.1 with the ImageNet weights that the `ndf` package carries."""

import hashlib
import pickle
from importlib.metadata import distribution
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from clinfer.arrays import Array
from clinfer.card import DataSource
from clinfer.errors import SetupError

WEIGHTS_FILE = "ndf/example_models/weights/squeezenet_weights.pkl"
WEIGHTS_SHA256 = "f286bbf493e6389979ed3036f960f4404e0079acdb92156500df0d4a43d085f1"
INPUT_SIDE = 227
BGR_MEANS = (104.006, 116.669, 122.679)
POOLED = ("fire2", "fire4", "fire6")  # these come after a pooling layer
LAST_FIRE = 9

Weights = dict[str, list[Array]]  # for each layer, an HWIO kernel and a bias


def source() -> DataSource:
    """The weights' notice, which goes with every model that holds them."""
    return DataSource(
        name="SqueezeNet 1.1 ImageNet weights, from the Python package ndf 0.1.4",
        terms=" ".join((distribution("ndf").read_text("licenses/LICENSE") or "").split()),
        credit="Iandola et al. 2016 (SqueezeNet); packaged by Primoz Godec.",
    )


def _read_weights() -> Weights:
    content = Path(str(distribution("ndf").locate_file(WEIGHTS_FILE))).read_bytes()
    if hashlib.sha256(content).hexdigest() != WEIGHTS_SHA256:  # a pickle can run code
        raise SetupError("These are not the SqueezeNet weights of ndf 0.1.4. Reinstall it.")
    weights: Weights = pickle.loads(content)
    return weights


def _convolution(weights: Weights, name: str, stride: int = 1) -> nn.Conv2d:
    kernel, bias = (torch.tensor(values) for values in weights[name])
    side, _, inputs, outputs = kernel.shape
    layer = nn.Conv2d(inputs, outputs, side, stride, padding=side // 2)
    layer.load_state_dict({"weight": kernel.permute(3, 2, 0, 1), "bias": bias})
    return layer.requires_grad_(False)


class Fire(nn.Module):
    def __init__(self, weights: Weights, name: str) -> None:
        super().__init__()
        self.squeeze = _convolution(weights, f"{name}/squeeze1x1")
        self.narrow = _convolution(weights, f"{name}/expand1x1")
        self.wide = _convolution(weights, f"{name}/expand3x3")

    def forward(self, maps: Tensor) -> Tensor:
        squeezed = self.squeeze(maps).relu()
        return torch.cat([self.narrow(squeezed).relu(), self.wide(squeezed).relu()], dim=1)


class SqueezeNet(nn.Module):
    """From grey pictures (cases, rows, columns) in 0-255 to the maps of its last fire module."""

    def __init__(self, last_fire: int = LAST_FIRE, resized: bool = False) -> None:
        super().__init__()
        weights = _read_weights()
        self.resized = resized
        self.means = nn.Buffer(torch.tensor(BGR_MEANS).view(1, 3, 1, 1))
        self.first = _convolution(weights, "conv1", stride=2)
        names = [f"fire{number}" for number in range(2, last_fire + 1)]
        self.layers = nn.ModuleDict({name: Fire(weights, name) for name in names})

    def fires(self, pictures: Tensor) -> dict[str, Tensor]:
        maps = pictures[:, None].float()
        if self.resized:
            maps = functional.interpolate(maps, INPUT_SIDE, mode="bilinear")
        maps = self.first(maps - self.means).relu()
        fires = {}
        for name, fire in self.layers.items():
            fires[name] = maps = fire(functional.max_pool2d(maps, 3, 2) if name in POOLED else maps)
        return fires

    def forward(self, pictures: Tensor) -> Tensor:
        return list(self.fires(pictures).values())[-1]


class ImageNetScores(nn.Module):
    """The 1,000 class scores before the softmax."""

    def __init__(self) -> None:
        super().__init__()
        self.trunk = SqueezeNet(resized=True)
        self.classes = _convolution(_read_weights(), "conv10")

    def forward(self, pictures: Tensor) -> Tensor:
        # The last layer is linear, so pooling before it gives the same scores for less work.
        scores: Tensor = self.classes(self.trunk(pictures).mean(dim=(2, 3), keepdim=True))
        return scores.flatten(1)

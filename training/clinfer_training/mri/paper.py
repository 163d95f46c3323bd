"""Qasim et al.: SqueezeNet's 1,000 outputs, PCA, and the two nearest Manhattan neighbours."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from clinfer.arrays import Array
from clinfer.tasks.mri.atlas import COLUMNS, ROWS
from clinfer.tasks.mri.pooling import Pooling
from clinfer.tasks.mri.schema import CLASSES
from clinfer_training.export import TrainedModel
from clinfer_training.mri.classifiers import NEIGHBOURS, fit_pca
from clinfer_training.mri.description import describe
from clinfer_training.mri.slices import Slices, prepare_study, run_graph, slice_features
from clinfer_training.mri.squeezenet import ImageNetScores
from clinfer_training.mri.validation import Protocol, Results, fit_pooling
from clinfer_training.networks import export_network
from clinfer_training.recipe import Run

REPEATS = 3
TOP_WEIGHT = 1.0
TOUCHING = 1e-3  # keeps the weight of a neighbour at no distance finite
FAR = 1e9


def imagenet_graph() -> bytes:
    blank = {"slices": np.zeros((1, ROWS, COLUMNS), np.uint8)}
    return export_network(ImageNetScores(), blank, outputs=["scores"]).onnx


def votes(distances: Tensor, truth: Tensor) -> Tensor:
    """The nearest neighbours' one-hot `truth`, weighted by the inverse of their distance."""
    nearest, indices = distances.topk(NEIGHBOURS, largest=False)
    weights = 1 / (nearest + TOUCHING)
    return (weights[..., None] * truth[indices]).sum(dim=1) / weights.sum(dim=1, keepdim=True)


@dataclass(frozen=True)
class Neighbours:
    pca: Any
    points: Tensor
    truth: Tensor

    @classmethod
    def fit(cls, features: Array, labels: Array) -> "Neighbours":
        pca = fit_pca(features)
        points = torch.tensor(pca.transform(features), dtype=torch.float32)
        return cls(pca, points, torch.eye(len(CLASSES))[labels])

    def distances(self, features: Array) -> Tensor:
        points = torch.tensor(self.pca.transform(features), dtype=torch.float32)
        return torch.cdist(points, self.points, p=1)


class PaperNetwork(nn.Module):
    def __init__(self, neighbours: Neighbours, sample: Array) -> None:
        super().__init__()
        imagenet = ImageNetScores()
        self.trunk = imagenet.trunk
        # SqueezeNet's last layer and the PCA are both linear, so they are stored as one.
        components = torch.tensor(neighbours.pca.components_)
        assert imagenet.classes.bias is not None
        offset = components @ (imagenet.classes.bias - torch.tensor(neighbours.pca.mean_))
        self.projection = nn.Buffer(
            (components @ imagenet.classes.weight.flatten(1).double()).float()
        )
        self.points = nn.Buffer(neighbours.points - offset.float())
        self.truth = nn.Buffer(neighbours.truth)
        self.typical = nn.Buffer(self.trunk(torch.tensor(sample)).mean(dim=0))

    def forward(self, slices: Tensor) -> tuple[Tensor, Tensor]:
        maps = self.trunk(slices)
        point = maps.mean(dim=(2, 3)) @ self.projection.T
        distances = (point[:, None] - self.points).abs().sum(dim=2)
        # The evidence is what brings the slice nearer to a demented neighbour than a healthy one.
        healthy = self.truth[:, 0]
        from_healthy = point - self.points[(distances + FAR * (1 - healthy)).argmin(dim=1)]
        from_demented = point - self.points[(distances + FAR * healthy).argmin(dim=1)]
        direction = (from_healthy.tanh() - from_demented.tanh()) @ self.projection
        evidence = (direction[..., None, None] * (maps - self.typical)).sum(dim=1)
        return votes(distances, self.truth), evidence


def _fit(slices: Slices, features: Array, people: Array) -> tuple[Neighbours, Pooling]:
    """The calibration sees each training slice's votes with its own person left out."""
    chosen = slices.of(people)
    owners = slices.people[chosen]
    neighbours = Neighbours.fit(features[chosen], slices.labels[owners])
    distances = neighbours.distances(features[chosen])
    distances[owners[:, None] == owners] = FAR
    unseen = votes(distances, neighbours.truth).numpy()
    return neighbours, fit_pooling(slices, people, unseen, TOP_WEIGHT)


def train_paper(run: Run) -> TrainedModel:
    study, protocol = prepare_study(run), Protocol.of(run, REPEATS)
    imagenet = imagenet_graph()
    results = Results(study.whole, protocol.repeats)
    for half, slices in study.halves:
        both = slice_features(run, slices, imagenet, "imagenet")["scores"]
        for repeat, train, test in protocol.splits(slices.labels, half):
            neighbours, pooling = _fit(slices, both[0], train)
            distances = (neighbours.distances(values[slices.of(test)]) for values in both)
            scores = [votes(each, neighbours.truth).numpy() for each in distances]
            results.record(repeat, slices, test, pooling, scores)

    slices = study.whole
    features = run_graph(run, imagenet, slices.pictures, "imagenet")["scores"]
    neighbours, pooling = _fit(slices, features, np.arange(len(slices.labels)))
    graph = export_network(
        PaperNetwork(neighbours, slices.sample(8 if run.quick else 64)["slices"]),
        {"slices": slices.reference()["slices"]},
        check_on={"slices": slices.sample(8)["slices"][..., ::-1].copy()},  # not its own neighbours
        outputs=["scores", "evidence"],
    )
    return TrainedModel(
        description=describe(
            "The paper's method, for comparison. It knows little about new people, and its "
            "probabilities stay near the class frequencies to say so.",
            [
                "The votes are calibrated on people left out, and pooled over a person's slices.",
                f"PCA keeps {neighbours.pca.n_components_} components; the paper tries 90 to 99% "
                "of the variance and reports about 100.",
            ],
            protocol,
            pooling,
        ),
        settings={
            **slices.settings,
            "neighbours": NEIGHBOURS,
            "components": int(neighbours.pca.n_components_),
            "variance_kept": round(float(neighbours.pca.explained_variance_ratio_.sum()), 4),
        },
        graphs={"model": graph},
        arrays={"atlas": slices.atlas},
        held_out=results.held_out(),
        further=results.further(),
    )

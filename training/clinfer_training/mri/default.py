"""The default model: an ordered stage, learned from SqueezeNet layers and tissue measures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from clinfer.arrays import Array
from clinfer.card import Measurement
from clinfer.runtime import Graph, agrees
from clinfer.tasks.mri.pooling import Pooling
from clinfer_training.assessment import measurement_of
from clinfer_training.export import ExportedGraph, TrainedModel
from clinfer_training.metrics import auroc_of
from clinfer_training.mri.classifiers import CLASSIFIERS, classify, fit_pca
from clinfer_training.mri.description import describe
from clinfer_training.mri.features import GRIDS, MARGIN, Features, Regions, hats
from clinfer_training.mri.manifest import OLD
from clinfer_training.mri.ridge import HEADS, NORM_HEIGHTS, STAGES, Block, Ridge
from clinfer_training.mri.slices import Slices, prepare_slices, run_graph
from clinfer_training.mri.validation import Protocol, Results, fit_pooling, person_scores
from clinfer_training.networks import EXPORT_TOLERANCE, export_network
from clinfer_training.recipe import Run

REPEATS = 5
CANDIDATES: tuple[tuple[str, ...], ...] = (
    ("tissue",),
    ("fire5",),
    ("fire9",),
    ("fire5", "tissue"),
    ("fire5", "fire9", "tissue"),
)
SHIPPED = ("fire5", "tissue")  # fire9 adds time and no accuracy
PENALTIES = (0.25, 0.5, 1.0, 2.0)
TOP_WEIGHT = 0.25  # the low slices, which cross the temporal lobes, tell the most
PCA_VARIANCE = 0.95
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


@dataclass(frozen=True)
class Tuned:
    ridge: Ridge
    left_out: Array  # stages of the training slices
    error: float  # of the training people's, each left out in turn

    def pooling(self) -> Pooling:
        ridge = self.ridge
        return fit_pooling(ridge.slices, ridge.people, np.outer(self.left_out, STAGES), TOP_WEIGHT)


def _tune(blocks: Sequence[Block], slices: Slices, people: Array) -> Tuned:
    tried = []
    for penalty in PENALTIES:
        ridge = Ridge(blocks, slices, people, penalty)
        stages = ridge.left_out_stages()
        errors = person_scores(slices, people, stages, TOP_WEIGHT) - ridge.targets
        tried.append(Tuned(ridge, stages, float(np.square(errors).mean())))
    return min(tried, key=lambda tuned: tuned.error)


def _rivals(
    tuned: Mapping[tuple[str, ...], Tuned], slices: Slices, train: Array, test: Array, seed: int
) -> dict[str, Array]:
    """Each candidate's risk for the test people."""
    ridges = {f"ridge on {' + '.join(names)}": one for names, one in tuned.items()}
    ridges["the ridge that does best inside the fold"] = min(tuned.values(), key=lambda t: t.error)
    risks = {
        name: person_scores(slices, test, one.ridge.stages(slices.of(test)), TOP_WEIGHT)
        for name, one in ridges.items()
    }
    means = np.hstack([block.person_means for block in tuned[CANDIDATES[-1]].ridge.blocks])
    points = fit_pca(means[train], PCA_VARIANCE).transform(means)
    demented = np.minimum(slices.labels[train], 1)
    for name in CLASSIFIERS:
        risks[name] = classify(name, points[train], demented, points[test], seed)[:, 1]
    return risks


def _measure_risks(risks: Array, slices: Slices) -> Measurement:
    aurocs = [auroc_of(repeat, slices.labels > 0) for repeat in risks]
    groups = {"auroc": 1, "auroc_60_and_over": slices.subgroups["age"] == OLD}
    return measurement_of(
        lambda w: {name: float(np.mean([a(w * g) for a in aurocs])) for name, g in groups.items()},
        np.arange(len(slices.labels)),
    )


def _export(ridge: Ridge, slices: Slices) -> ExportedGraph:
    network = StageNetwork(ridge, SHIPPED)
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


def train_default(run: Run) -> TrainedModel:
    slices = prepare_slices(run)

    def extract() -> dict[str, Array]:
        reference = {"slices": slices.reference()["slices"]}
        graph = export_network(Features(list(GRIDS)), reference, outputs=list(GRIDS))
        both = np.concatenate([slices.pictures, slices.changed_pictures])
        return run_graph(run, graph.onnx, both, "features")

    features = {
        name: np.split(both, 2) for name, both in run.cached("mri-features", extract).items()
    }

    def fit_blocks(people: Array) -> dict[str, Block]:
        return {
            name: Block.fit(own, changed, slices, people)
            for name, (own, changed) in features.items()
        }

    protocol = Protocol.of(run, REPEATS)
    results = Results(slices, protocol.repeats)
    risks: dict[str, Array] = {}
    for repeat, train, test in protocol.splits(slices.labels):
        blocks = fit_blocks(train)
        tuned = {names: _tune([blocks[n] for n in names], slices, train) for names in CANDIDATES}
        stages = (
            tuned[SHIPPED].ridge.stages(slices.of(test), changed) for changed in (False, True)
        )
        results.record(
            repeat, test, tuned[SHIPPED].pooling(), *(np.outer(s, STAGES) for s in stages)
        )
        for name, risk in _rivals(tuned, slices, train, test, run.seed).items():
            risks.setdefault(name, np.zeros((protocol.repeats, len(slices.labels))))[
                repeat, test
            ] = risk

    everybody = np.arange(len(slices.labels))
    blocks = fit_blocks(everybody)
    final = _tune([blocks[name] for name in SHIPPED], slices, everybody)
    return TrainedModel(
        description=describe(
            "Estimates the stage of dementia from a T1 brain MRI. It ranks people moderately "
            "well, and cannot diagnose or rule out anyone.",
            [
                "Inner SqueezeNet layers and tissue shares, pooled by region, replace the 1,000 "
                "ImageNet outputs.",
                "Ridge regression on the ordered stage replaces PCA and KNN. The features and "
                "fixed penalties were explored on these same people, so the figures may be a "
                "little high.",
            ],
            protocol,
            final.pooling(),
        ),
        settings={**slices.settings, "features": list(SHIPPED), "penalty": final.ridge.penalty},
        graphs={"model": _export(final.ridge, slices)},
        arrays={"atlas": slices.atlas},
        held_out=results.held_out(),
        further=results.further()
        | {f"candidate: {name}": _measure_risks(risk, slices) for name, risk in risks.items()},
    )

"""The paper's preprocessing: robust scaling, statistical features, and SVM-RFE as MapReduce."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.stats import trim_mean
from sklearn.svm import LinearSVC
from torch import Tensor, nn

from clinfer.arrays import Array
from clinfer.tasks.diabetes.records import COLUMNS
from clinfer_training.networks import run_network
from clinfer_training.recipe import Run

FEATURE_NAMES = [*COLUMNS, "mean", "median", "deviation", "skewness", "kurtosis"]
KEPT = 10
DROPPED_SHARE = 0.1
PARTITIONS = 8
OUTLIER_MADS = 6


@dataclass(frozen=True)
class Scaling:
    low: Array
    high: Array

    @classmethod
    def robust(cls, features: Array) -> "Scaling":
        """Min-max over the values within some MADs of the median, or over all if the MAD is 0."""
        median = np.median(features, axis=0)
        reach = OUTLIER_MADS * np.median(np.abs(features - median), axis=0)
        reach[reach == 0] = np.inf
        low = np.maximum(features.min(axis=0), median - reach)
        return cls(low, np.minimum(features.max(axis=0), median + reach))


class Features(nn.Module):
    """Scales a record, if there is a scaling, and adds five statistics of its 21 values."""

    def __init__(self, scaling: Scaling | None, kept: Sequence[int] = range(len(FEATURE_NAMES))):
        super().__init__()
        self.is_scaled = scaling is not None
        if scaling:
            self.low = nn.Buffer(torch.tensor(scaling.low))
            self.span = nn.Buffer(torch.tensor(scaling.high - scaling.low).clamp(min=1))
        self.kept = nn.Buffer(torch.tensor(list(kept)))

    def forward(self, records: Tensor) -> Tensor:
        values = ((records - self.low) / self.span).clamp(0, 1) if self.is_scaled else records
        mean = values.mean(dim=1, keepdim=True)
        median = values.topk(len(COLUMNS) // 2 + 1, dim=1).values[:, -1:]
        deviation = ((values - mean).square().mean(dim=1, keepdim=True) + 1e-6).sqrt()
        standard = (values - mean) / deviation
        squares = standard * standard
        skewness = (squares * standard).mean(dim=1, keepdim=True)
        kurtosis = (squares * squares).mean(dim=1, keepdim=True) - 3
        features = torch.cat([values, mean, median, deviation, skewness, kurtosis], dim=1)
        return features.index_select(1, self.kept)


@dataclass(frozen=True)
class Partition:
    records: Array
    labels: Array
    scaling: Scaling | None
    uses_separation: bool


def select_features(
    run: Run, records: Array, labels: Array, scaling: Scaling | None, uses_separation: bool = True
) -> list[int]:
    """Map partitions to rankings, and reduce those to the best features by mean rank."""
    dealt = np.argsort(labels, kind="stable")
    partitions = [
        Partition(records[rows], labels[rows], scaling, uses_separation)
        for rows in (dealt[start::PARTITIONS] for start in range(PARTITIONS))
    ]
    ranks = np.mean(run.map(rank_features, partitions, "SVM-RFE mappers"), axis=0)
    return sorted(np.argsort(ranks, kind="stable")[:KEPT].tolist())


def rank_features(partition: Partition) -> Array:
    """The mapper: each feature's rank, from 0 for the best, by recursive elimination."""
    features = run_network(Features(partition.scaling), partition.records, batch_size=8192)
    features = (features - features.mean(axis=0)) / (features.std(axis=0) + 1e-6)
    separation = _separation(features, partition.labels) * partition.uses_separation
    remaining, worst_first = np.arange(features.shape[1]), []
    while len(remaining):
        svm = LinearSVC(C=0.01, dual=False).fit(features[:, remaining], partition.labels)
        weights = np.abs(svm.coef_[0])
        merit = weights**2 + np.tanh(weights) * separation[remaining]
        remaining = remaining[np.argsort(merit, kind="stable")]
        surplus = len(remaining) - KEPT
        dropped = min(max(1, round(DROPPED_SHARE * len(remaining))), surplus) or KEPT
        worst_first += remaining[:dropped].tolist()
        remaining = remaining[dropped:]
    return np.argsort(worst_first[::-1])


def _separation(features: Array, labels: Array) -> Array:
    """The gap between the classes' interquartile means, over the sum of their deviations."""
    ill, well = features[labels == 1], features[labels == 0]
    gap = np.abs(trim_mean(ill, 0.25) - trim_mean(well, 0.25))
    ratio: Array = gap / (ill.std(axis=0) + well.std(axis=0) + 1e-6)
    return ratio

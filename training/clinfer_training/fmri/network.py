"""The paper's network (Neuro-DANet): PCA, dual self-attention and an LSTM."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from clinfer.arrays import Array
from clinfer.tasks.fmri import atlas
from clinfer.tasks.fmri.classifiers import CLIP_STEPS, clips_of, region_tokens
from clinfer_training.fmri.lengths import CalibrateByLength
from clinfer_training.networks import run_network, train_epochs

COMPONENTS = 16
CHANNELS = 8
WIDTH = 32
_STEP_VARIANCE = 4.0  # about how much more a step's cross-power varies than a whole run's


@dataclass(frozen=True)
class Settings:
    epochs: int = 100
    batch_size: int = 16
    rate: float = 0.01
    decay: float = 0.91  # of the rate, after each epoch
    l2: float = 1e-4
    noise: float = 0.0  # added to the tokens, whose deviation is 1


@dataclass(frozen=True)
class Projection:
    """The PCA of the rows of runs' cross-power, scaled so that tokens have unit variance."""

    components: Array  # (levels, regions, components)
    mean: Array  # (regions, components)
    cross_power: Array  # the mean, (regions, levels, regions)

    @classmethod
    def fit(cls, runs: Sequence[Array]) -> "Projection":
        total, scatter = np.float64(0), np.float64(0)
        for coefficients in runs:
            parts = np.concatenate([coefficients.real, coefficients.imag]).swapaxes(0, 1)
            rows = np.hstack(list(parts.swapaxes(1, 2) @ parts / len(coefficients)))
            total, scatter = total + rows, scatter + rows.T @ rows
        mean = np.asarray(total / len(runs))
        covariance = (scatter / len(runs) - mean.T @ mean) / atlas.REGIONS
        variances, axes = (part[..., -COMPONENTS:] for part in np.linalg.eigh(covariance))
        components = axes / np.sqrt(variances * _STEP_VARIANCE)
        return cls(
            components.reshape(-1, atlas.REGIONS, COMPONENTS).astype(np.float32),
            (mean @ components).astype(np.float32),
            mean.reshape(atlas.REGIONS, -1, atlas.REGIONS).astype(np.float32),
        )

    def tokens(self, coefficients: Array) -> Array:
        return region_tokens(coefficients, self.components, self.mean)


class SelfAttention(nn.Module):
    """Residual attention among the tokens on axis 1."""

    def __init__(self, features: int) -> None:
        super().__init__()
        self.query_and_key = nn.Linear(features, 2 * WIDTH)
        self.gain = nn.Parameter(torch.tensor(0.1))

    def forward(self, tokens: Tensor) -> Tensor:
        flat = tokens.flatten(2)
        query, key = self.query_and_key(flat).split(WIDTH, dim=-1)
        attention = torch.softmax(query / WIDTH**0.5 @ key.transpose(1, 2), dim=-1)
        return tokens + self.gain * (attention @ flat).reshape_as(tokens)


class DualAttentionLstm(nn.Module):
    """Scores for clips of (steps, regions, components). Its options are the paper's comparisons."""

    def __init__(
        self,
        classes: int,
        *,
        attention: bool = True,
        recurrent: type[nn.LSTM] | type[nn.GRU] | None = nn.LSTM,
        bidirectional: bool = False,
    ) -> None:
        super().__init__()

        def attending(features: int) -> nn.Module:
            return SelfAttention(features) if attention else nn.Identity()

        self.dense = nn.Sequential(nn.Linear(COMPONENTS, CHANNELS), nn.Tanh())
        self.among_regions = attending(CLIP_STEPS * CHANNELS)
        self.among_steps = attending(atlas.REGIONS * CHANNELS)
        self.merge = nn.Sequential(
            nn.Flatten(2), nn.Linear(atlas.REGIONS * CHANNELS, WIDTH), nn.LayerNorm(WIDTH), nn.ELU()
        )
        self.after_sum = attending(WIDTH)
        self.recurrent: nn.Module | None = None
        if recurrent:
            self.recurrent = recurrent(WIDTH, WIDTH, batch_first=True, bidirectional=bidirectional)
        self.head = nn.Linear(WIDTH * (1 + bidirectional), classes)

    def forward(self, clips: Tensor) -> Tensor:
        features = self.dense(clips)
        by_region = self.among_regions(features.transpose(1, 2)).transpose(1, 2)
        steps = self.after_sum(self.merge(by_region + self.among_steps(features)))
        if self.recurrent:
            steps = self.recurrent(steps)[0]
        scores: Tensor = self.head(steps.mean(dim=1))
        return scores


class WholeRun(nn.Module):
    """A run's probabilities, from the mean score of its clips."""

    def __init__(self, network: nn.Module, calibrate: CalibrateByLength) -> None:
        super().__init__()
        self.network = network
        self.calibrate = calibrate

    def forward(self, clips: Tensor, seconds: Tensor) -> Tensor:
        scores = self.network(clips.flatten(0, 1)).reshape(clips.shape[0], clips.shape[1], -1)
        probabilities: Tensor = self.calibrate(scores.mean(dim=1), seconds)[0]
        return probabilities


def fit_network(
    network: nn.Module, clips_of_batch: Callable[[Array], Array], labels: Array, settings: Settings
) -> None:
    """`clips_of_batch` gives one clip for each of some indices into `labels`."""
    targets = torch.as_tensor(labels)

    def loss_of(batch: Tensor) -> Tensor:
        clips = torch.as_tensor(clips_of_batch(batch.numpy()))
        noisy = clips + settings.noise * torch.randn_like(clips)
        return nn.functional.cross_entropy(network(noisy), targets[batch])

    optimizer = torch.optim.Adam(
        network.parameters(), settings.rate, weight_decay=settings.l2, fused=True
    )
    schedule = torch.optim.lr_scheduler.ExponentialLR(optimizer, settings.decay)
    epochs = train_epochs(
        network,
        loss_of,
        optimizer,
        cases=len(labels),
        batch_size=settings.batch_size,
        epochs=settings.epochs,
        label="network",
    )
    torch.set_flush_denormal(True)  # L2 drives idle weights there, where arithmetic is slow
    try:
        for _ in epochs:
            schedule.step()
    finally:
        torch.set_flush_denormal(False)


@dataclass(frozen=True)
class FittedNetwork:
    projection: Projection
    network: DualAttentionLstm

    @classmethod
    def fit(
        cls, runs: Sequence[Array], labels: Array, classes: int, settings: Settings
    ) -> "FittedNetwork":
        """An epoch shows one clip of each run, from a random place."""
        projection = Projection.fit(runs)
        tokens = [projection.tokens(run) for run in runs]
        choices = np.array([len(steps) - CLIP_STEPS + 1 for steps in tokens])

        def random_clips(batch: Array) -> Array:
            starts = torch.randint(2**30, batch.shape).numpy() % choices[batch]
            return np.array(
                [tokens[run][at : at + CLIP_STEPS] for run, at in zip(batch, starts, strict=True)]
            )

        network = DualAttentionLstm(classes)
        fit_network(network, random_clips, labels, settings)
        return cls(projection, network)

    def scores(self, runs: Sequence[Array]) -> Array:
        clips = (clips_of(self.projection.tokens(run)) for run in runs)
        return np.array([run_network(self.network, each).mean(axis=0) for each in clips])

"""Networks for records with missing fields: one gives the classes, one the worth of each field."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn

from clinfer.arrays import Array
from clinfer.tasks.diabetes.records import AGE, BMI, COLUMNS, SEX
from clinfer_training.diabetes.data import CLASSES
from clinfer_training.networks import train_one_cycle

REQUIRED = [BMI, SEX, AGE]
HIGHEST_BMI = 60
# Each field enters as ramps from one knot to the next, so its effect can bend at them.
KNOTS = {
    "BMI": [15, 20, 23, 26, 29, 32, 36, 42, 50, HIGHEST_BMI],
    "GenHlth": [1, 2, 3, 4, 5],
    "MentHlth": [0, 1, 10, 30],
    "PhysHlth": [0, 1, 10, 30],
    "Age": [1, 3, 5, 7, 9, 11, 12, 13],
    "Education": [1, 3, 4, 6],
    "Income": [1, 4, 7, 8],
}
GAINS_HIDDEN = (64,)
_MISSING = -1.0  # under every field's lowest code


@dataclass(frozen=True)
class Settings:
    folds: int = 5
    # The hidden layers of the networks that each fold chooses from. With none it is logistic.
    candidates: tuple[tuple[int, ...], ...] = ((), (48,), (64, 32), (128, 64))
    epochs: int = 30
    batch_size: int = 1024
    learning_rate: float = 0.005
    weight_decay: float = 0.2
    share_complete: float = 0.55
    # So that explanations can start from a record with nothing in it.
    share_without_required: float = 0.03


class Ramps(nn.Module):
    """A record as ramps between −½ and ½, and for each field a last ramp that says it was given.

    A missing field is at the foot of all its ramps, which no answer is.
    """

    def __init__(self) -> None:
        super().__init__()
        ramps = [
            (place, low, high)
            for place, name in enumerate(COLUMNS)
            for low, high in [(_MISSING, 0), *pairwise(KNOTS.get(name, [0, 1]))]
        ]
        slopes = torch.zeros(len(COLUMNS), len(ramps))
        for index, (place, low, high) in enumerate(ramps):
            slopes[place, index] = 1 / (high - low)
        self.slopes = nn.Buffer(slopes)
        self.offsets = nn.Buffer(torch.tensor([-lo / (hi - lo) - 0.5 for _, lo, hi in ramps]))

    def forward(self, records: Tensor) -> Tensor:
        filled = torch.where(records.isnan(), _MISSING, records)
        return torch.addmm(self.offsets, filled, self.slopes).clamp(-0.5, 0.5)


class OnlyMissing(nn.Module):
    """The gains from their logarithms, and 0 for the fields that were given."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, records: Tensor) -> Tensor:
        return torch.where(records.isnan(), self.network(records).exp(), 0)


def hide_fields(records: Tensor, share_complete: float) -> Tensor:
    """Leave some records whole, and hide a random share, up to all, of the others' options."""
    rates = 1.15 * (torch.rand(len(records), 1) - share_complete) / (1 - share_complete)
    hidden = torch.rand(records.shape) < rates
    hidden[:, REQUIRED] = False
    return records.masked_fill(hidden, torch.nan)


def fit_classifier(
    records: Array, labels: Array, hidden: tuple[int, ...], settings: Settings
) -> nn.Sequential:
    network = _network(hidden, len(CLASSES))
    inputs, truth = torch.tensor(records), torch.tensor(labels)

    def loss_of(rows: Tensor) -> Tensor:
        seen = hide_fields(inputs[rows], settings.share_complete)
        # Batches are shuffled, so their first rows are a random few.
        few = seen[: round(settings.share_without_required * len(rows))]
        few[torch.rand(few.shape) < 1.15 * torch.rand(len(few), 1)] = torch.nan
        return nn.functional.cross_entropy(network(seen), truth[rows])

    _minimise(network, loss_of, len(inputs), settings, "masked network")
    return network


def fit_gains(classifier: nn.Module, records: Array, settings: Settings) -> nn.Module:
    """Learn each missing field's information gain: the expected divergence between the answer with
    it and without it, over the people who gave the same other answers."""
    network = _network(GAINS_HIDDEN, len(COLUMNS))
    inputs = torch.tensor(records)
    each_field = torch.eye(len(COLUMNS), dtype=torch.bool)

    def loss_of(rows: Tensor) -> Tensor:
        seen = hide_fields(inputs[rows], share_complete=0)
        revealed = torch.where(each_field, inputs[rows, None], seen[:, None])
        with torch.no_grad():
            before = classifier(seen).log_softmax(dim=1)[:, None]
            after = classifier(revealed.flatten(0, 1)).log_softmax(dim=1).unflatten(0, seen.shape)
            gains = 1000 * (after.exp() * (after - before)).sum(dim=2).clamp(min=0)
        losses = nn.functional.poisson_nll_loss(network(seen), gains, reduction="none")
        return (losses * (seen.isnan() & ~inputs[rows].isnan())).mean()

    briefly = Settings(epochs=max(1, settings.epochs // 10), batch_size=256, weight_decay=0)
    _minimise(network, loss_of, len(inputs), briefly, "worth of each field")
    return OnlyMissing(network)


def _network(hidden: tuple[int, ...], outputs: int) -> nn.Sequential:
    ramps = Ramps()
    sizes = (len(ramps.offsets), *hidden)
    layers = [layer for pair in pairwise(sizes) for layer in (nn.Linear(*pair), nn.SiLU())]
    return nn.Sequential(ramps, *layers, nn.Linear(sizes[-1], outputs))


def _minimise(
    network: nn.Module,
    loss_of: Callable[[Tensor], Tensor],
    cases: int,
    settings: Settings,
    label: str,
) -> None:
    train_one_cycle(
        network,
        loss_of,
        cases=cases,
        # A hospital's few thousand rows need about as many steps as the survey's.
        batch_size=min(settings.batch_size, max(16, cases // 50)),
        epochs=settings.epochs,
        learning_rate=settings.learning_rate,
        weight_decay=settings.weight_decay,
        label=label,
        warm_up=0.1,
    )

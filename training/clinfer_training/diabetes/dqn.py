"""The paper's classifier: a deep Q-network whose state is a record and whose action is a class."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from clinfer_training.diabetes.selection import KEPT
from clinfer_training.networks import train_epochs

ACTIONS = 2


@dataclass(frozen=True)
class Settings:
    epochs: int = 50
    batch_size: int = 32
    learning_rate: float = 0.001
    discount: float = 0.1
    memory: int = 20_000
    target_refresh_steps: int = 500
    final_exploration: float = 0.3


def q_network() -> nn.Sequential:
    """10×1 → 8×32 → 6×64 → 384 → 128 → 128 → 2. The paper's pooling keeps the size: a no-op."""
    return nn.Sequential(
        nn.Unflatten(1, (1, KEPT)),
        nn.Conv1d(1, 32, 3),
        nn.ReLU(),
        nn.Conv1d(32, 64, 3),
        nn.ReLU(),
        nn.Dropout(0.2),
        nn.MaxPool1d(1),
        nn.Flatten(),
        nn.Linear(384, 128),
        nn.ReLU(),
        nn.Linear(128, 128),
        nn.ReLU(),
        nn.Linear(128, ACTIONS),
    )


class ReplayMemory:
    """The latest transitions: state, action, reward and next state, with states as row numbers."""

    def __init__(self, capacity: int) -> None:
        self._transitions = torch.zeros(capacity, 4, dtype=torch.long)
        self._added = 0

    def add(self, *fields: Tensor) -> None:
        places = (self._added + torch.arange(len(fields[0]))) % len(self._transitions)
        self._transitions[places] = torch.stack(fields, dim=1)
        self._added += len(places)

    def sample(self, count: int) -> tuple[Tensor, ...]:
        filled = min(self._added, len(self._transitions))
        return self._transitions[torch.randint(filled, (count,))].unbind(dim=1)


def learn(network: nn.Module, states: Tensor, labels: Tensor, settings: Settings) -> Iterator[int]:
    """Q-learning, with a reward of 1 for the right class and −1 for the wrong one.

    Between two refreshes of the target network, it plays as many records as the updates will
    replay. Yields after each epoch.
    """
    memory = ReplayMemory(settings.memory)
    all_steps = settings.epochs * len(states) / settings.batch_size
    played = settings.target_refresh_steps * settings.batch_size
    next_values = torch.zeros(len(states))
    step = 0

    @torch.no_grad()
    def refresh_target_and_play() -> None:
        target = copy.deepcopy(network).eval()
        values = torch.cat([target(part) for part in torch.split(states, 1024)])
        next_values[:], greedy = values.max(dim=1)
        rows = torch.randperm(len(states))[: min(played, settings.memory)]
        exploration = max(settings.final_exploration, 1 - 2 * step / all_steps)
        explores = torch.rand(len(rows)) < exploration
        actions = torch.where(explores, torch.randint(ACTIONS, rows.shape), greedy[rows])
        memory.add(rows, actions, 2 * (actions == labels[rows]).long() - 1, rows.roll(-1))

    def temporal_difference_loss(batch: Tensor) -> Tensor:
        nonlocal step
        if step % settings.target_refresh_steps == 0:
            refresh_target_and_play()
        step += 1
        rows, actions, rewards, next_rows = memory.sample(len(batch))
        chosen = network(states[rows]).gather(1, actions[:, None])[:, 0]
        return nn.functional.mse_loss(chosen, rewards + settings.discount * next_values[next_rows])

    return train_epochs(
        network,
        temporal_difference_loss,
        torch.optim.Adam(network.parameters(), settings.learning_rate, fused=True),
        cases=len(states),
        batch_size=settings.batch_size,
        epochs=settings.epochs,
        label="deep Q-network",
    )


class LogChances(nn.Module):
    """Q-values to scores that a softmax can calibrate. With rewards of ±1, an action's Q-value
    lies 2p − 1 above the mean of the two, where p is its chance of being right."""

    def forward(self, values: Tensor) -> Tensor:
        advantages = values - values.mean(dim=1, keepdim=True)
        return nn.functional.softplus((1 + advantages) / 2, beta=30).clamp(min=1e-3).log()

"""The default model: a small network on groups of near-synonyms, and Bayes' rule for denials."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from clinfer.arrays import Array
from clinfer.card import Calibration
from clinfer.tasks.symptoms.records import DENIED
from clinfer.tasks.symptoms.vocabulary import GROUP
from clinfer_training.export import ExportedGraph
from clinfer_training.networks import calibrated, export_network, train_one_cycle
from clinfer_training.symptoms import data, questions
from clinfer_training.symptoms.also_reported import also_reported
from clinfer_training.symptoms.data import CLASSES, OTHER
from clinfer_training.symptoms.simulation import Mixture, Sources, simulate, source_weights

ALSO_REPORTED_CHANCE = 0.4
SIMULATIONS = 10  # one large one would take ten times the memory

# (symptoms, groups): near-synonyms are one input.
_MEMBERS = (GROUP[:, None] == np.unique(GROUP)).astype(np.float32)
_DIP = 1 / 256


@dataclass(frozen=True)
class Settings:
    folds: int = 5
    patients: int = 1_000_000
    held_out_patients: int = 8_000
    hidden: int = 192
    epochs: int = 3
    batch_size: int = 512
    learning_rate: float = 0.01
    weight_decay: float = 0.05


class Diagnosis(nn.Module):
    """Answers to probabilities. A denial counts only if no near-synonym is present."""

    def __init__(self, network: nn.Module, chances: Array) -> None:
        super().__init__()
        self.network = network
        self.members = nn.Buffer(torch.tensor(_MEMBERS) / (DENIED * _DIP))
        self.log_chance_of_no = nn.Buffer(torch.tensor(np.log1p(-chances[:, np.unique(GROUP)]).T))

    def forward(self, answers: Tensor) -> Tensor:
        # A parabola through the three codes, in few steps: a symptom not asked adds 0 to its group,
        # a denied one -1, and a present one more than all its near-synonyms' denials.
        codes = answers.float()
        groups = (codes * (DENIED - _DIP - codes)) @ self.members
        scores = self.network(groups.clamp(0, 1))
        return torch.softmax(scores - groups.clamp(-1, 0) @ self.log_chance_of_no, dim=1)


def grouped(present: Array) -> Array:
    groups: Array = np.minimum(present.astype(np.float32) @ _MEMBERS, 1)
    return groups


def spread(present: Array) -> Array:
    """Each symptom is present if any of its near-synonyms is."""
    widened: Array = grouped(present) @ _MEMBERS.T > 0
    return widened


def fit(sources: Sources, mixture: Mixture, settings: Settings, seed: int) -> nn.Sequential:
    each = settings.patients // SIMULATIONS
    rounds = [
        simulate(sources, mixture, also_reported(), each, seed + 1 + n).reported
        for n in range(SIMULATIONS)
    ]
    inputs = torch.tensor(np.concatenate([grouped(part.present) > 0 for part in rounds]))
    labels = torch.tensor(np.concatenate([part.labels for part in rounds]))
    network = nn.Sequential(
        nn.Linear(inputs.shape[1], settings.hidden),
        nn.ReLU(),
        nn.Linear(settings.hidden, len(CLASSES)),
    )
    train_one_cycle(
        network,
        lambda rows: nn.functional.cross_entropy(network(inputs[rows].float()), labels[rows]),
        cases=len(inputs),
        batch_size=settings.batch_size,
        epochs=settings.epochs,
        learning_rate=settings.learning_rate,
        weight_decay=settings.weight_decay,
        label="symptom network",
    )
    return network


def export(
    network: nn.Sequential, calibration: Calibration, seen: Sources
) -> dict[str, ExportedGraph]:
    frequencies = np.maximum.reduce(
        [
            *(
                questions.class_means(spread(rows.present), rows.labels, len(CLASSES))
                for rows in (seen.templates, seen.wider)
            ),
            spread(also_reported()) * ALSO_REPORTED_CHANCE,
        ]
    )
    others = seen.wider[seen.wider.labels == OTHER]
    frequencies[OTHER] = source_weights(others) @ spread(others.present)
    chances = questions.chances_of_yes(frequencies)
    model = export_network(
        Diagnosis(calibrated(network, calibration), chances),
        {"answers": data.generated_answers()},
        check_on={"answers": seen.templates.present.astype(np.uint8)},
    )
    return {"model": model, "questions": questions.export_questions(chances, GROUP)}

"""The graph that ranks symptoms by how much asking about them would tell."""

import numpy as np
import torch
from torch import Tensor, nn

from clinfer.arrays import Array
from clinfer_training.export import ExportedGraph
from clinfer_training.networks import export_network
from clinfer_training.symptoms.data import generated_answers

QUESTIONS = 5
LEAST_GAIN = 1e-4  # in nats
# How often a patient who is asked confirms a symptom of the disease, and one foreign to it.
CONFIRMS_OWN = 0.8
CONFIRMS_FOREIGN = 0.02


def class_means(present: Array, labels: Array, classes: int) -> Array:
    """(classes, symptoms): how often each class's rows have each symptom; 0 without rows."""
    members = np.eye(classes, dtype=np.float32)[labels].T
    means: Array = members @ present / np.maximum(members.sum(axis=1, keepdims=True), 1)
    return means


def chances_of_yes(frequencies: Array) -> Array:
    chances: Array = np.clip(frequencies, CONFIRMS_FOREIGN, CONFIRMS_OWN).astype(np.float32)
    return chances


class Questions(nn.Module):
    """The mutual information between the disease and each answer. Gives the best symptoms not yet
    answered, and −1 in place of any that would tell nothing."""

    def __init__(self, chances: Array, groups: Array) -> None:
        super().__init__()
        askable = np.unique(groups)
        self.askable = nn.Buffer(torch.tensor(askable))
        self.chances = nn.Buffer(torch.tensor(chances[:, askable]))
        self.noise = nn.Buffer(_entropy(self.chances))
        self.answered_by = nn.Buffer(torch.tensor(groups[:, None] == askable, dtype=torch.float32))

    def forward(self, answers: Tensor, probabilities: Tensor) -> Tensor:
        gains = _entropy(probabilities @ self.chances) - probabilities @ self.noise
        best = (gains - answers.float() @ self.answered_by).topk(QUESTIONS, dim=1)
        return torch.where(best.values > LEAST_GAIN, self.askable[best.indices], -1)


def export_questions(chances: Array, groups: Array) -> ExportedGraph:
    """`chances` is (classes, symptoms); `groups` names the symptom that stands for each."""
    answers = generated_answers()
    scores = np.random.default_rng(0).dirichlet(np.ones(len(chances)), len(answers))
    reference = {"answers": answers, "probabilities": scores.astype(np.float32)}
    return export_network(Questions(chances, groups), reference, outputs=["questions"])


def _entropy(chance: Tensor) -> Tensor:
    return -(chance * chance.log() + (1 - chance) * (1 - chance).log())

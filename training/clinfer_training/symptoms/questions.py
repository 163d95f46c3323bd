"""The graph that says how much asking about each symptom would tell."""

import numpy as np
import torch
from torch import Tensor, nn

from clinfer.arrays import Array
from clinfer_training.export import ExportedGraph
from clinfer_training.networks import export_network
from clinfer_training.symptoms.data import generated_answers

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
    """The mutual information between the disease and each symptom's answer, in nats. It is under 0
    for a symptom that is answered, or that a near-synonym stands for.

    Many symptoms tie, so they are ranked outside the graph: its reference output must not depend
    on how a processor rounds.
    """

    def __init__(self, chances: Array, groups: Array) -> None:
        super().__init__()
        is_stood_for = torch.tensor(groups != np.arange(len(groups)))
        self.chances = nn.Buffer(torch.tensor(chances))
        self.noise = nn.Buffer(is_stood_for.float() - _minus_entropy(self.chances))
        self.answered_by = nn.Buffer(torch.tensor(groups[:, None] == groups, dtype=torch.float32))

    def forward(self, answers: Tensor, probabilities: Tensor) -> Tensor:
        # A step costs a lone request more than its arithmetic does, and `addmm` is one step.
        cost = torch.addmm(_minus_entropy(probabilities @ self.chances), probabilities, self.noise)
        return torch.addmm(cost, answers.float(), self.answered_by, beta=-1, alpha=-1)


def export_questions(chances: Array, groups: Array) -> ExportedGraph:
    """`chances` is (classes, symptoms); `groups` names the symptom that stands for each."""
    answers = generated_answers()
    scores = np.random.default_rng(0).dirichlet(np.ones(len(chances)), len(answers))
    reference = {"answers": answers, "probabilities": scores.astype(np.float32)}
    return export_network(Questions(chances, groups), reference, outputs=["gains"])


def _minus_entropy(yes: Tensor) -> Tensor:
    no = 1 - yes
    return yes * yes.log() + no * no.log()

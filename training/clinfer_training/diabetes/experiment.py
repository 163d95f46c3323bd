"""The paper's experiment: its method, comparison models and ablations on a balanced sample."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from sklearn.neighbors import KNeighborsClassifier
from torch import Tensor, nn

from clinfer.arrays import Array
from clinfer_training.diabetes import data, dqn
from clinfer_training.diabetes.paper import balanced_sample, sample_size, settings_for
from clinfer_training.diabetes.selection import Features, Scaling, select_features
from clinfer_training.duplicates import Fingerprints
from clinfer_training.experiment import Experiment, Split, Variant
from clinfer_training.networks import run_network, train_epochs
from clinfer_training.recipe import Run
from clinfer_training.splits import person_folds

# Fits on features and labels, and scores other features.
Classifier = Callable[[Array, Array, Array, dqn.Settings], Array]

PAPER_TRAINING_SHARE = 0.9


class BiLstm(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(1, 32, batch_first=True, bidirectional=True)
        self.head = nn.Linear(64, 2)

    def forward(self, features: Tensor) -> Tensor:
        _, (last, _) = self.lstm(features[:, :, None])
        scores: Tensor = self.head(torch.cat([last[0], last[1]], dim=1))
        return scores


def _q_learning(features: Array, labels: Array, unseen: Array, settings: dqn.Settings) -> Array:
    network = dqn.q_network()
    deque(dqn.learn(network, torch.tensor(features), torch.tensor(labels), settings), maxlen=0)
    return run_network(nn.Sequential(network, dqn.LogChances()), unseen)


def _neighbours(features: Array, labels: Array, unseen: Array, _: dqn.Settings) -> Array:
    votes: Array = KNeighborsClassifier(5).fit(features, labels).predict_proba(unseen)
    return votes


def _supervised(build: Callable[[], nn.Module]) -> Classifier:
    def classify(features: Array, labels: Array, unseen: Array, settings: dqn.Settings) -> Array:
        network, inputs, truth = build(), torch.tensor(features), torch.tensor(labels)
        epochs = train_epochs(
            network,
            lambda rows: nn.functional.cross_entropy(network(inputs[rows]), truth[rows]),
            torch.optim.Adam(network.parameters(), settings.learning_rate, fused=True),
            cases=len(inputs),
            batch_size=settings.batch_size,
            epochs=settings.epochs,
            label="comparison network",
        )
        deque(epochs, maxlen=0)
        return run_network(network, unseen)

    return classify


@dataclass(frozen=True)
class Method:
    """The paper's method by default; each variant changes one thing."""

    run: Run
    records: Array
    labels: Array
    classifier: Classifier = _q_learning
    is_scaled: bool = True
    uses_separation: bool = True
    learning_rate: float = dqn.Settings.learning_rate
    training_share: float = PAPER_TRAINING_SHARE

    def __call__(self, train: Array, test: Array) -> Array:
        torch.manual_seed(self.run.seed)
        size = round(len(train) * self.training_share / PAPER_TRAINING_SHARE)
        train = np.random.default_rng(self.run.seed).permutation(train)[:size]
        records, labels = self.records[train], self.labels[train]
        scaling = Scaling.robust(records) if self.is_scaled else None
        kept = select_features(self.run, records, labels, scaling, self.uses_separation)
        seen, unseen = (
            run_network(Features(scaling, kept), self.records[r]) for r in (train, test)
        )
        settings = replace(settings_for(self.run), learning_rate=self.learning_rate)
        return self.classifier(seen, labels, unseen, settings)


def paper_experiment(run: Run) -> Experiment:
    survey = data.read_survey(run, needs_all=True)
    everyone = np.arange(len(survey.labels))
    rows = balanced_sample(everyone, survey.has_diabetes, sample_size(run), run.seed)
    labels, fingerprints = survey.has_diabetes[rows], Fingerprints(survey.features[rows])
    people = fingerprints.merge_people(survey.people[rows])
    method = Method(run, survey.features[rows], labels)
    others = {
        "KNN": replace(method, classifier=_neighbours),
        "CNN": replace(method, classifier=_supervised(dqn.q_network)),
        "Bi-LSTM": replace(method, classifier=_supervised(BiLstm)),
        "no scaling": replace(method, is_scaled=False),
        "plain SVM-RFE": replace(method, uses_separation=False),
        **{f"learning rate {r}": replace(method, learning_rate=r) for r in (0.1, 0.05, 0.01)},
        **{f"{s:.0%} training data": replace(method, training_share=s) for s in (0.6, 0.7, 0.8)},
    }
    return Experiment(
        labels=labels,
        people=people,
        fingerprints=fingerprints,
        paper_split=Split(
            "a balanced sample, 90/10 by row",
            person_folds(labels, np.arange(len(rows)), 10, run.seed)[:1],
        ),
        person_split=Split(
            "the same sample, 90/10 by person, with identical answers on one side",
            person_folds(labels, people, 10, run.seed)[:1],
        ),
        headline=Variant("SVM-RFE and deep Q-network", method, data.PAPER.claimed_accuracy),
        others=[Variant(name, variant) for name, variant in others.items()],
    )

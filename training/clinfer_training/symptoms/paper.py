"""The `paper` recipe: five dense networks on whole templates, of which the best is kept."""

import copy
from dataclasses import asdict, dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from clinfer.arrays import Array
from clinfer.card import Description
from clinfer.runtime import Graph
from clinfer.tasks.symptoms.records import PRESENT
from clinfer.tasks.symptoms.vocabulary import NAMES, SYMPTOM_OF_COLUMN
from clinfer_training.assessment import HeldOut, measure
from clinfer_training.calibration import fit_calibration
from clinfer_training.duplicates import Fingerprints
from clinfer_training.export import TrainedModel
from clinfer_training.metrics import log_loss
from clinfer_training.networks import Calibrate, export_network, run_network, train_epochs
from clinfer_training.recipe import Run
from clinfer_training.splits import inner_folds, person_folds, report_overlap
from clinfer_training.symptoms import data, questions
from clinfer_training.symptoms.data import DISEASES, Rows
from clinfer_training.symptoms.reports import keep_some, ranking_figures

HIDDEN_LAYERS = (
    (64,),
    (128, 256),
    (128, 128, 256),
    (128, 128, 128, 256),
    (64, 64, 64, 64, 256),
)
REPORTS_PER_TEMPLATE = 40


@dataclass(frozen=True)
class Settings:
    hidden: tuple[int, ...] = HIDDEN_LAYERS[0]
    activation: str = "ELU"
    output: str = "softmax"
    epochs: int = 100
    batch_size: int = 50
    learning_rate: float = 0.001
    patience: int = 5
    least_improvement: float = 1e-3


class DataColumns(nn.Module):
    """Answers as the data set's 132 columns, whose first `fluid_overload` is always 0."""

    def __init__(self) -> None:
        super().__init__()
        columns = torch.zeros(len(NAMES), len(SYMPTOM_OF_COLUMN))
        for column, symptom in enumerate(SYMPTOM_OF_COLUMN):
            columns[symptom] = 0
            columns[symptom, column] = 1
        self.columns = nn.Buffer(columns)

    def forward(self, answers: Tensor) -> Tensor:
        return (answers.float() == PRESENT).float() @ self.columns


def build_network(settings: Settings) -> nn.Sequential:
    sizes = (len(SYMPTOM_OF_COLUMN), *settings.hidden)
    activation = getattr(nn, settings.activation)
    hidden = [layer for pair in pairwise(sizes) for layer in (nn.Linear(*pair), activation())]
    return nn.Sequential(DataColumns(), *hidden, nn.Linear(sizes[-1], len(DISEASES)))


def fit_network(train: Rows, validation: Rows, settings: Settings) -> nn.Module:
    """The network at its best epoch."""
    network = build_network(settings)
    inputs, labels = torch.tensor(train.present), torch.tensor(train.labels)

    def loss(scores: Tensor, truth: Tensor) -> Tensor:
        if settings.output == "softmax":
            return nn.functional.cross_entropy(scores, truth)
        wanted = nn.functional.one_hot(truth, len(DISEASES)).float()
        return nn.functional.binary_cross_entropy_with_logits(scores, wanted) * len(DISEASES)

    optimizer = torch.optim.Adam(network.parameters(), settings.learning_rate, fused=True)
    decay_steps = 100 * len(train) / settings.batch_size
    best, best_loss, best_epoch = network, np.inf, 0
    for epoch in train_epochs(
        network,
        lambda rows: loss(network(inputs[rows]), labels[rows]),
        optimizer,
        cases=len(train),
        batch_size=settings.batch_size,
        epochs=settings.epochs,
        label=f"layers {list(settings.hidden)}",
        schedule=torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda step: 1 / (1 + 0.6 * step / decay_steps)
        ),
    ):
        scores = torch.tensor(run_network(network, validation.present))
        current = loss(scores, torch.tensor(validation.labels)).item()
        if current < best_loss - settings.least_improvement:
            best, best_loss, best_epoch = copy.deepcopy(network), current, epoch
        elif epoch - best_epoch >= settings.patience:
            break
    return best


def train_paper(run: Run) -> TrainedModel:
    tables = data.read_tables(run)
    rows, random = tables.training, np.random.default_rng(run.seed)
    development, test = person_folds(rows.labels, rows.templates, 5, run.seed)[0]
    report_overlap(Fingerprints(rows.present, near=0.9), [(development, test)])
    train, validation = inner_folds(development, rows.labels, rows.templates, 4, run.seed)[0]

    # Whole templates cannot tell the networks apart, nor say how sure to be of a short list.
    short = _of_any_length(rows[validation].distinct(), random)
    candidates = []
    for hidden in HIDDEN_LAYERS:
        settings = Settings(hidden, epochs=2 if run.quick else Settings.epochs)
        network = fit_network(rows[train], rows[validation], settings)
        scores = run_network(network, short.present)
        calibration = fit_calibration(scores, short.labels)
        loss = log_loss(calibration.of_scores(scores), short.labels)
        calibrated = nn.Sequential(network, Calibrate(calibration))
        candidates.append((loss, settings, calibrated))
    _, settings, best = min(candidates, key=lambda candidate: candidate[0])

    exported = export_network(
        best,
        {"answers": data.generated_answers()},
        check_on={"answers": rows.present[test].astype(np.uint8)},
    )
    graph = Graph(exported.onnx)

    def held_out(cases: Rows, people: Array) -> HeldOut:
        probabilities = graph(answers=cases.present.astype(np.uint8))["probabilities"]
        return HeldOut(probabilities, cases.labels, people)

    unseen = rows[test].distinct()
    template = np.repeat(np.arange(len(unseen)), REPORTS_PER_TEMPLATE)
    three = Rows(keep_some(unseen.present[template], 3, random), unseen.labels[template], template)
    further = {
        "three symptoms": ranking_figures(held_out(three, template)),
        "whole templates": ranking_figures(held_out(unseen, np.arange(len(unseen)))),
    }
    if len(tables.testing):
        testing = held_out(tables.testing, np.arange(len(tables.testing)))
        further["the published test file"] = measure(testing, only=["accuracy"])
    frequencies = questions.class_means(rows.present[train], rows.labels[train], len(DISEASES))
    chances = questions.chances_of_yes(frequencies)
    return TrainedModel(
        description=_DESCRIPTION,
        settings=asdict(settings)
        | {"validation_log_loss": {str(s.hidden): round(v, 4) for v, s, _ in candidates}},
        graphs={
            "model": exported,
            "questions": questions.export_questions(chances, np.arange(len(NAMES))),
        },
        held_out=held_out(_of_any_length(unseen, random), template),
        further=further,
    )


def _of_any_length(templates: Rows, random: np.random.Generator) -> Rows:
    """Reports of one symptom up to the whole template, each length as often."""
    rows = templates[np.repeat(np.arange(len(templates)), REPORTS_PER_TEMPLATE)]
    counts = random.integers(1, rows.present.sum(axis=1) + 1)
    return Rows(keep_some(rows.present, counts, random), rows.labels, rows.sources)


_DESCRIPTION = Description(
    purpose="The published method: which of 41 diseases a list of symptoms belongs to.",
    cautions=[
        *data.CAUTIONS,
        "It assumes that the patient has one of the 41 diseases, and names one whatever they have.",
        "It reads near-synonyms such as stomach, belly and abdominal pain as different symptoms.",
    ],
    classes=DISEASES,
    input="Symptoms by name, or the data set's 132 columns. It does not use `absent`.",
    data=[data.TEMPLATES],
    split="A fifth of the templates are held out. The figures are for simulated reports of one "
    "symptom up to the whole template; `further` has whole templates alone.",
    paper=data.PAPER,
    departures=[
        "The split is by template, not by row: every row has identical copies.",
        "The paper gives no stopping rule: we stop after five epochs without a gain of 0.001.",
        "All five networks get whole templates right, so the best is the one with the least log "
        "loss on shortened validation templates. It is calibrated on those too.",
        "`next_questions` is ours, from how often each disease's rows have each symptom.",
    ],
    parameters={"uses_absent": False},
)

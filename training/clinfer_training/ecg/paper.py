"""The `paper` recipe: Gabor features of the denoised picture, into a CNN-LSTM."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from clinfer.arrays import Array
from clinfer.runtime import Graph
from clinfer.tasks.ecg import gabor
from clinfer.tasks.ecg.classes import INFARCTION, PAPER_CLASSES
from clinfer.tasks.ecg.features import features_of
from clinfer.tasks.ecg.leads import Leads
from clinfer_training.assessment import HeldOut, operating_point
from clinfer_training.calibration import fit_calibration, threshold_for_sensitivity
from clinfer_training.ecg.cards import PAPER_DESCRIPTION, SENSITIVITY
from clinfer_training.ecg.pages import DigitisedPages, digitise_pages
from clinfer_training.ecg.render import synthetic_ecg
from clinfer_training.ecg.segmenter import pretrained_segmenter
from clinfer_training.export import ExportedGraph, TrainedModel
from clinfer_training.nested import FEWEST_FOLDS, NestedFits
from clinfer_training.networks import Calibrate, export_network, run_network, train_one_cycle
from clinfer_training.recipe import Run
from clinfer_training.splits import person_folds, report_overlap

FOLDS = 5
EPOCHS = 16
BATCH = 32
LEARNING_RATE = 3e-3
WEIGHT_DECAY = 0.1
FILTERS = (16, 32)
MEMORY = 64


class CnnLstm(nn.Module):
    """Convolve, pool, convolve, pool; an LSTM from left to right; a dense layer."""

    def __init__(self, channels: int, with_lstm: bool = True) -> None:
        super().__init__()
        self.convolutions = nn.Sequential()
        for inputs, outputs in zip((channels, *FILTERS), FILTERS, strict=False):
            convolution = nn.Conv2d(inputs, outputs, 3, padding=1)
            self.convolutions.extend([convolution, nn.MaxPool2d(2), nn.BatchNorm2d(outputs)])
            self.convolutions.append(nn.ReLU())
        column = FILTERS[-1] * gabor.HEIGHT // gabor.STRIDE // 2 ** len(FILTERS)
        self.dropout = nn.Dropout(0.3)
        self.lstm = nn.LSTM(column, MEMORY, batch_first=True) if with_lstm else None
        self.dense = nn.Linear(MEMORY if with_lstm else column, len(PAPER_CLASSES))

    def forward(self, maps: Tensor) -> Tensor:
        columns = self.dropout(self.convolutions(maps.float()).permute(0, 3, 2, 1).flatten(2))
        states = self.lstm(columns)[0] if self.lstm else columns
        scores: Tensor = self.dense(states.mean(dim=1))
        return scores


def readable_pages(run: Run) -> DigitisedPages:
    pages = digitise_pages(run, PAPER_CLASSES, pretrained_segmenter().onnx)
    return pages.select(pages.read)


def picture_of(millivolts: Array) -> Array:
    leads = Leads(millivolts)
    return gabor.draw_page(leads, features_of(leads).strip[0])


def maps_of(millivolts: Array) -> Array:
    return gabor.gabor_maps(gabor.denoise(picture_of(millivolts)))


def fit_network(run: Run, maps: Array, labels: Array, with_lstm: bool = True) -> CnnLstm:
    inputs = torch.as_tensor(maps).contiguous(memory_format=torch.channels_last)
    targets = torch.as_tensor(labels)
    network = CnnLstm(maps.shape[1], with_lstm)
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    train_one_cycle(
        network,
        lambda batch: functional.cross_entropy(network(inputs[batch]), targets[batch]),
        cases=len(labels),
        batch_size=BATCH,
        epochs=1 if run.quick else EPOCHS,
        learning_rate=LEARNING_RATE,
        weight_decay=WEIGHT_DECAY,
        label="Training the CNN-LSTM",
    )
    return network


def train_paper(run: Run) -> TrainedModel:
    pages = readable_pages(run)
    labels = pages.labels
    maps = np.stack(run.map(maps_of, list(pages.millivolts), "Gabor features"))
    folds = person_folds(labels, pages.people, FEWEST_FOLDS if run.quick else FOLDS, run.seed)
    report_overlap(pages.fingerprints, folds)

    fits = NestedFits(folds, lambda train: fit_network(run, maps[train], labels[train]))
    infarction = np.isin(PAPER_CLASSES, INFARCTION)

    def finished(train: Array) -> tuple[ExportedGraph, float]:
        """The calibrated graph, and its screening threshold."""
        scores = fits.inner_scores(train, lambda network, part: run_network(network, maps[part]))
        calibration = fit_calibration(scores, labels[train])
        risk = calibration.of_scores(scores) @ infarction
        reference = {"maps": maps_of(synthetic_ecg(np.random.default_rng(0)))[None]}
        whole = nn.Sequential(fits.on(train), Calibrate(calibration))
        return (
            export_network(whole, reference, check_on={"maps": maps[:8]}),
            threshold_for_sensitivity(risk, infarction[labels[train]], SENSITIVITY),
        )

    probabilities, thresholds = np.empty((len(labels), len(PAPER_CLASSES))), np.empty(len(labels))
    for train, test in folds:
        graph, thresholds[test] = finished(train)
        probabilities[test] = Graph(graph.onnx)(maps=maps[test])["probabilities"]
    held_out = HeldOut(probabilities, labels, pages.people, {"layout": pages.layouts}, thresholds)
    final, threshold = finished(np.arange(len(labels)))
    return TrainedModel(
        description=PAPER_DESCRIPTION,
        settings={
            "folds": len(folds),
            "epochs": EPOCHS,
            "batch_size": BATCH,
            "learning_rate": LEARNING_RATE,
            "weight_decay": WEIGHT_DECAY,
            "filters": FILTERS,
            "lstm_units": MEMORY,
        },
        graphs={"model": final, "segmenter": pretrained_segmenter()},
        held_out=held_out,
        screening=operating_point(held_out, PAPER_CLASSES, INFARCTION, threshold),
    )

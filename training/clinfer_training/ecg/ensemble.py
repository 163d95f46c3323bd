"""Turns the networks' scores into one answer, in spite of the data sets' different labels.

Mendeley's labellers went mostly by the ST segment, the T wave and the rate, and had no class for
other disease. Many of their normal pages are old infarctions by PTB-XL's standard. So each set
has its own calibrated head, and one fixed rule joins the two for every ECG. The rule never asks
which set an ECG resembles: that would be reading the class off the hospital.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from clinfer.arrays import Array
from clinfer.card import Calibration
from clinfer.tasks.ecg.classes import CLASSES, PAPER_CLASSES
from clinfer_training.calibration import fit_calibration
from clinfer_training.ecg.fitting import class_loss
from clinfer_training.ecg.network import FINDING_SCORES, PAGE_SCORES, RECORD_SCORES
from clinfer_training.networks import Calibrate

PAGE_SHARE = 0.75  # of the vote among the paper's four classes, which Mendeley defines
STRONGEST_VETO = 1.5  # as odds of `other_abnormal` to `normal`; more would drown the other classes
RIDGE = 1e-4  # keeps a calibration finite when a class is absent


def joined(by_pages: Tensor, by_records: Tensor) -> Tensor:
    """Probabilities of the five classes, from each head's.

    The heads share the vote among the four classes. `other_abnormal` gets at least what the
    PTB-XL head gives it, and outweighs `normal` whenever that head finds normal the less likely.
    """
    four, other = torch.split(by_records + 1e-6, len(PAPER_CLASSES), dim=1)
    total = four.sum(dim=1, keepdim=True)
    vote = PAGE_SHARE * by_pages + (1 - PAGE_SHARE) * four / total
    against_normal = ((total + other) / four[:, :1] - 1).clamp(max=STRONGEST_VETO)
    odds = torch.cat([vote, torch.maximum(other / total, vote[:, :1] * against_normal)], dim=1)
    return odds / odds.sum(dim=1, keepdim=True)


@dataclass(frozen=True)
class Calibrations:
    pages: Calibration
    records: Calibration
    findings: Array  # a row of slopes, and one of intercepts


class Ensemble(nn.Module):
    """What is exported: probabilities of classes and findings, from the networks' mean scores."""

    def __init__(self, networks: Sequence[nn.Module], calibrations: Calibrations) -> None:
        super().__init__()
        self.networks = nn.ModuleList(networks)
        self.pages, self.records = Calibrate(calibrations.pages), Calibrate(calibrations.records)
        self.findings = nn.Buffer(torch.as_tensor(calibrations.findings))

    def forward(self, beat: Tensor, strip: Tensor, timing: Tensor) -> tuple[Tensor, Tensor]:
        scores = torch.stack([network(beat, strip, timing) for network in self.networks]).mean(0)
        classes = joined(self.pages(scores[:, PAGE_SCORES]), self.records(scores[:, RECORD_SCORES]))
        findings = torch.sigmoid(self.findings[0] * scores[:, FINDING_SCORES] + self.findings[1])
        return classes, findings


def calibrate_on_sets(scores: Array, allowed: Array) -> Calibration:
    """As `fit_calibration`, for labels that are sets of classes."""
    held = torch.as_tensor(scores, dtype=torch.float64)
    fitted = torch.zeros(1 + len(CLASSES), dtype=torch.float64, requires_grad=True)
    optimizer = torch.optim.LBFGS([fitted], max_iter=100, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        fitted.grad = None
        value = class_loss(fitted[0].exp() * held + fitted[1:], torch.as_tensor(allowed)).mean()
        value = value + RIDGE * fitted.square().sum()
        torch.autograd.backward(value)
        return value

    optimizer.step(loss)  # type: ignore[no-untyped-call]
    log_scale, *bias = fitted.tolist()
    return Calibration(scale=float(np.exp(log_scale)), bias=bias)


def calibrate_findings(scores: Array, findings: Array) -> Array:
    lines = []
    for score, present in zip(scores.T, findings.T, strict=True):
        fit = fit_calibration(np.c_[np.zeros_like(score), score], present.astype(int))
        lines.append((fit.scale, fit.bias[1] - fit.bias[0]))
    return np.array(lines, np.float32).T

"""Turns the networks' scores into one answer, in spite of the data sets' different labels.

Mendeley's labellers went mostly by the ST segment, the T wave and the rate, and had no class for
other disease. Many of their normal pages are old infarctions by PTB-XL's standard. So each set
has its own calibrated head, and one rule joins the two for every ECG. The rule never asks
which set an ECG resembles: that would be reading the class off the hospital.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn

from clinfer.arrays import Array
from clinfer.card import Calibration
from clinfer.tasks.ecg.classes import CLASSES, FINDINGS, INFARCTION, PAPER_CLASSES, STANDARDS
from clinfer_training.calibration import fit_calibration
from clinfer_training.ecg.examples import Examples
from clinfer_training.ecg.figures import ACUTE, NORMAL
from clinfer_training.ecg.fitting import class_loss
from clinfer_training.ecg.network import FINDING_SCORES, PAGE_SCORES, RECORD_SCORES
from clinfer_training.networks import Calibrate

OUTPUTS = ("probabilities", "findings", *STANDARDS)
# What each fold chooses the `Rule` from, and by what.
PAGE_SHARES = (0.5, 0.6, 0.7, 0.8, 0.9, 1.0)
NORMAL_BARS = (0.5, 0.6, 0.7, 0.8)
STRONGEST_LIFTS = (0.0, 0.3, 0.6, 0.9)
ACCURACY_SLACK = 0.005
MOST_ACUTE_CALLED_NORMAL = 0.02

STRONGEST_VETO = 1.1  # as odds of `other_abnormal` to `normal`; more would drown the other classes
RIDGE = 1e-4  # keeps a calibration finite when a class is absent


@dataclass(frozen=True)
class Rule:
    """Makes probabilities of the five classes from each head's.

    The Mendeley head has `page_share` of a vote that picks the likeliest of its four classes. The
    PTB-XL head then lifts the infarctions to its own odds, up to `strongest_lift` of that winner.
    `other_abnormal` gets at least what that head gives it, and outweighs `normal` whenever that
    head puts normal under `normal_bar`.
    """

    page_share: float = PAGE_SHARES[0]
    normal_bar: float = NORMAL_BARS[0]
    strongest_lift: float = STRONGEST_LIFTS[0]

    def join(self, by_pages: Tensor, by_records: Tensor) -> Tensor:
        four, other = torch.split(by_records + 1e-6, len(PAPER_CLASSES), dim=1)
        total = four.sum(dim=1, keepdim=True)
        vote = self.page_share * by_pages + (1 - self.page_share) * four / total
        infarctions = four * torch.tensor([name in INFARCTION for name in PAPER_CLASSES])
        no_infarction = (four - infarctions).sum(dim=1, keepdim=True) + other
        lift = (infarctions / no_infarction).clamp(max=self.strongest_lift)
        against_normal = ((total + other) / four[:, :1] - 1) / (1 / self.normal_bar - 1)
        veto = vote[:, :1] * against_normal.clamp(max=STRONGEST_VETO)
        lifted = torch.maximum(vote, lift * vote.amax(dim=1, keepdim=True))
        odds = torch.cat([lifted, torch.maximum(other / total, veto)], dim=1)
        return odds / odds.sum(dim=1, keepdim=True)


@dataclass(frozen=True)
class Joining:
    """All that is fitted or chosen after the networks, on cases that they did not see."""

    pages: Calibration
    records: Calibration
    findings: Array  # a row of slopes, and one of intercepts
    rule: Rule

    def probabilities(self, scores: Array) -> Array:
        by_pages = torch.as_tensor(self.pages.of_scores(scores[:, PAGE_SCORES]))
        by_records = torch.as_tensor(self.records.of_scores(scores[:, RECORD_SCORES]))
        return self.rule.join(by_pages, by_records).numpy()


class Ensemble(nn.Module):
    """What is exported: `OUTPUTS`, from the networks' mean scores."""

    def __init__(self, networks: Sequence[nn.Module], joining: Joining) -> None:
        super().__init__()
        self.networks = nn.ModuleList(networks)
        self.pages, self.records = Calibrate(joining.pages), Calibrate(joining.records)
        self.findings = nn.Buffer(torch.as_tensor(joining.findings))
        self.rule = joining.rule

    def forward(self, beat: Tensor, strip: Tensor, timing: Tensor) -> tuple[Tensor, ...]:
        scores = torch.stack([network(beat, strip, timing) for network in self.networks]).mean(0)
        by_pages = self.pages(scores[:, PAGE_SCORES])
        by_records = self.records(scores[:, RECORD_SCORES])
        findings = torch.sigmoid(self.findings[0] * scores[:, FINDING_SCORES] + self.findings[1])
        return self.rule.join(by_pages, by_records), findings, by_pages, by_records


def fit_joining(page_scores: Array, labels: Array, record_scores: Array, held: Examples) -> Joining:
    """From left-out pages with their `labels`, and the `held` records."""
    calibrations = (
        fit_calibration(page_scores[:, PAGE_SCORES], labels),
        calibrate_on_sets(record_scores[:, RECORD_SCORES], held.allowed),
        calibrate_findings(record_scores[:, FINDING_SCORES], held.flags[:, : len(FINDINGS)]),
    )
    scores = np.r_[page_scores, record_scores]
    rule = choose_rule(
        lambda rule: Joining(*calibrations, rule).probabilities(scores),
        allowed=np.r_[np.eye(len(CLASSES), dtype=bool)[labels], held.allowed],
        is_page=np.arange(len(scores)) < len(labels),
    )
    return Joining(*calibrations, rule)


def choose_rule(answers: Callable[[Rule], Array], allowed: Array, is_page: Array) -> Rule:
    """The least share that costs the pages next to no accuracy; then the lowest bar that calls few
    acute infarctions normal; then the lift with the least log loss."""
    is_acute = allowed[:, ACUTE] & (allowed.sum(axis=1) == 1)

    def pages_wrong(rule: Rule) -> float:
        likeliest = answers(rule)[is_page, PAGE_SCORES].argmax(axis=1)
        return float(np.mean(likeliest != allowed[is_page].argmax(axis=1)))

    def acute_missed(rule: Rule) -> float:
        missed = np.count_nonzero(answers(rule)[is_acute].argmax(axis=1) == NORMAL)
        return float(max(missed, MOST_ACUTE_CALLED_NORMAL * is_acute.sum()))

    def log_loss(rule: Rule) -> float:
        return float(-np.log((answers(rule) * allowed).sum(axis=1)).mean())

    errors = {share: pages_wrong(Rule(share)) for share in PAGE_SHARES}
    share = min(s for s, error in errors.items() if error <= min(errors.values()) + ACCURACY_SLACK)
    rule = min((Rule(share, bar) for bar in NORMAL_BARS), key=acute_missed)
    return min((replace(rule, strongest_lift=lift) for lift in STRONGEST_LIFTS), key=log_loss)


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

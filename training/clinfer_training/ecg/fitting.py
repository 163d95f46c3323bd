"""Trains and calibrates the default model's networks."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from clinfer.arrays import Array
from clinfer.card import Calibration
from clinfer.tasks.ecg.classes import CLASSES, FINDINGS
from clinfer.tasks.ecg.features import BEAT_OFFSETS
from clinfer_training.calibration import fit_calibration
from clinfer_training.ecg.examples import INPUTS, VIEWS, Examples
from clinfer_training.ecg.network import SignalNetwork
from clinfer_training.networks import Calibrate, train_epochs

CLASS_SCORES = slice(0, len(CLASSES))
FINDING_SCORES = slice(len(CLASSES), len(CLASSES) + len(FINDINGS))
RIDGE = 1e-4  # keeps the calibration finite when a class is absent


@dataclass(frozen=True)
class Settings:
    epochs: int = 25
    batch_size: int = 128
    learning_rate: float = 0.01
    weight_decay: float = 0.2
    # Weights in the loss, beside 1 for the findings.
    class_weight: float = 0.3
    page_weight: float = 1.0  # of a page's class, against a record's
    other_weight: float = 0.1  # how far a page's label counts against `other_abnormal`
    statement_weight: float = 3.0
    person_weight: float = 0.1
    # Spreads of the random changes to each example.
    gain: float = 0.05
    stretch: float = 0.05
    shift_samples: float = 1.5
    noise_mv: float = 0.01
    lead_dropout: float = 0.04


def class_loss(scores: Tensor, allowed: Tensor, offered: Tensor) -> Tensor:
    """For each case, −log P(an allowed class | an offered one)."""
    among = [scores.masked_fill(~chosen, -1e4).logsumexp(dim=1) for chosen in (offered, allowed)]
    return among[0] - among[1]


def fit_network(examples: Examples, settings: Settings, lead_by_lead: bool) -> SignalNetwork:
    tensors = {name: torch.as_tensor(values) for name, values in vars(examples).items()}
    side_outputs = examples.flags.shape[1] - len(FINDINGS) + examples.person.shape[1]
    network = SignalNetwork(side_outputs, lead_by_lead)
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimizer = torch.optim.AdamW(
        network.parameters(), weight_decay=settings.weight_decay, fused=True
    )
    steps = settings.epochs * -(-len(examples) // settings.batch_size)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, settings.learning_rate, steps, pct_start=0.15, anneal_strategy="linear"
    )
    has_bfloat16 = bool(torch.cpu.get_capabilities().get("avx512_bf16"))

    def loss_of(batch: Tensor) -> Tensor:
        view = torch.randint(VIEWS, batch.shape)
        beat, strip, timing = (tensors[name][batch, view].float() for name in INPUTS)
        with torch.autocast("cpu", torch.bfloat16, enabled=has_bfloat16):
            scores = network(varied(beat, settings), strip, timing)
        targets = (tensors[name][batch] for name in ("allowed", "offered", "flags", "person"))
        return training_loss(scores.float(), settings, *targets)

    for _ in train_epochs(
        network,
        loss_of,
        optimizer,
        cases=len(examples),
        batch_size=settings.batch_size,
        epochs=settings.epochs,
        label="Training a network",
        schedule=schedule,
    ):
        pass
    return network


def training_loss(
    scores: Tensor,
    settings: Settings,
    allowed: Tensor,
    offered: Tensor,
    flags: Tensor,
    person: Tensor,
) -> Tensor:
    classes, flag_scores, person_scores = scores.split(
        [allowed.shape[1], flags.shape[1], person.shape[1]], dim=1
    )
    by_class = class_loss(classes, allowed, offered)
    by_class = by_class + settings.other_weight * class_loss(classes, offered, offered | True)
    by_class = by_class * torch.where(offered.all(dim=1), 1, settings.page_weight)
    by_flag = ~flags.isnan() * functional.binary_cross_entropy_with_logits(
        flag_scores, flags.nan_to_num(), reduction="none"
    )
    by_person = ~person.isnan() * (person_scores - person.nan_to_num()).square()
    loss: Tensor = (
        by_flag[:, : len(FINDINGS)].mean()
        + settings.statement_weight * by_flag[:, len(FINDINGS) :].mean()
        + settings.class_weight * by_class.mean()
        + settings.person_weight * by_person.mean()
    )
    return loss


def varied(beat: Tensor, settings: Settings) -> Tensor:
    """The beats stretched, shifted and scaled a little, with noise, and some leads off."""
    cases, leads, samples = beat.shape

    def spread(size: float, *shape: int) -> Tensor:
        return size * torch.randn(cases, *shape, device=beat.device)

    offsets = torch.arange(samples, device=beat.device) + int(BEAT_OFFSETS[0])
    times = offsets * (1 + spread(settings.stretch, 1, 1)) - int(BEAT_OFFSETS[0])
    times = times + spread(settings.shift_samples, 1, 1) + spread(0.3, leads, 1)
    times = times.clamp(0, samples - 1.01)
    before = times.long()
    moved = torch.lerp(beat.gather(2, before), beat.gather(2, before + 1), times - before)
    gain = 1 + spread(settings.gain, 1, 1) + spread(settings.gain, leads, 1)
    noise = spread(settings.noise_mv, leads, samples) + spread(settings.noise_mv, leads, 1)
    on = torch.rand(cases, leads, 1, device=beat.device) > settings.lead_dropout
    return on * (gain * moved + noise)


def calibrate_classes(scores: Array, allowed: Array, offered: Array) -> Calibration:
    """As `fit_calibration`, for labels that are sets of classes."""
    held = torch.as_tensor(scores[:, CLASS_SCORES], dtype=torch.float64)
    fitted = torch.zeros(1 + len(CLASSES), dtype=torch.float64, requires_grad=True)
    optimizer = torch.optim.LBFGS([fitted], max_iter=100, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        fitted.grad = None
        calibrated = fitted[0].exp() * held + fitted[1:]
        value = class_loss(calibrated, torch.as_tensor(allowed), torch.as_tensor(offered)).mean()
        value = value + RIDGE * fitted.square().sum()
        torch.autograd.backward(value)
        return value

    optimizer.step(loss)  # type: ignore[no-untyped-call]
    log_scale, *bias = fitted.tolist()
    return Calibration(scale=float(np.exp(log_scale)), bias=bias)


def calibrate_findings(scores: Array, flags: Array) -> Array:
    """A slope and an intercept for each finding's score."""
    lines = []
    for score, flag in zip(scores[:, FINDING_SCORES].T, flags.T, strict=False):
        fit = fit_calibration(np.c_[np.zeros_like(score), score], flag.astype(int))
        lines.append((fit.scale, fit.bias[1] - fit.bias[0]))
    return np.array(lines, np.float32).T


class Ensemble(nn.Module):
    """What is exported: the networks' mean scores, as probabilities of classes and findings."""

    def __init__(self, networks: Sequence[nn.Module], classes: Calibration, findings: Array):
        super().__init__()
        self.networks = nn.ModuleList(networks)
        self.classes = Calibrate(classes)
        self.findings = nn.Buffer(torch.as_tensor(findings))

    def forward(self, beat: Tensor, strip: Tensor, timing: Tensor) -> tuple[Tensor, Tensor]:
        scores = torch.stack([network(beat, strip, timing) for network in self.networks]).mean(0)
        findings = torch.sigmoid(self.findings[0] * scores[:, FINDING_SCORES] + self.findings[1])
        return self.classes(scores[:, CLASS_SCORES]), findings

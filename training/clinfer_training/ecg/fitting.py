"""Trains one network of the default model."""

from dataclasses import dataclass
from hashlib import sha256

import torch
from torch import Tensor
from torch.nn import functional

from clinfer.arrays import Array
from clinfer.tasks.ecg.classes import FINDINGS
from clinfer.tasks.ecg.features import BEAT_OFFSETS
from clinfer_training.ecg.examples import INPUTS, VIEWS, Examples
from clinfer_training.ecg.network import PAGE_SCORES, RECORD_SCORES, SignalNetwork
from clinfer_training.networks import train_one_cycle
from clinfer_training.recipe import Run


@dataclass(frozen=True)
class Settings:
    epochs: int = 25
    batch_size: int = 128
    learning_rate: float = 0.01
    weight_decay: float = 0.2
    # Weights in the loss, beside 1 for the findings.
    record_class_weight: float = 0.3
    page_class_weight: float = 1.0
    statement_weight: float = 3.0
    person_weight: float = 0.1
    # Spreads of the random changes to each example.
    gain: float = 0.05
    stretch: float = 0.05
    shift_samples: float = 1.5
    noise_mv: float = 0.01
    lead_dropout: float = 0.04


def class_loss(scores: Tensor, allowed: Tensor) -> Tensor:
    """For each case, −log P(one of the allowed classes)."""
    return scores.logsumexp(dim=1) - scores.masked_fill(~allowed, -1e4).logsumexp(dim=1)


def trained_network(run: Run, examples: Examples, settings: Settings, number: int) -> SignalNetwork:
    """One of the ensemble. With --cache, a run that was stopped goes on from the last one."""
    torch.manual_seed(run.seed + number)
    side_outputs = examples.flags.shape[1] - len(FINDINGS) + examples.person.shape[1]
    network = SignalNetwork(side_outputs, lead_by_lead=number % 2 == 1)

    def fit() -> dict[str, Array]:
        _fit(network, examples, settings)
        return {name: values.numpy() for name, values in network.state_dict().items()}

    digest = sha256(repr((network, settings)).encode() + examples.beat.tobytes()).hexdigest()
    weights = run.cached(f"ecg-network-{number}-{digest[:8]}", fit)
    network.load_state_dict({name: torch.as_tensor(values) for name, values in weights.items()})
    return network


def _fit(network: SignalNetwork, examples: Examples, settings: Settings) -> None:
    tensors = {name: torch.as_tensor(values) for name, values in vars(examples).items()}
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    has_bfloat16 = bool(torch.cpu.get_capabilities().get("avx512_bf16"))

    def loss_of(batch: Tensor) -> Tensor:
        view = torch.randint(VIEWS, batch.shape)
        beat, strip, timing = (tensors[name][batch, view].float() for name in INPUTS)
        with torch.autocast("cpu", torch.bfloat16, enabled=has_bfloat16):
            scores = network(varied(beat, settings), strip, timing)
        targets = (tensors[name][batch] for name in ("is_page", "allowed", "flags", "person"))
        return training_loss(scores.float(), settings, *targets)

    train_one_cycle(
        network,
        loss_of,
        cases=len(examples),
        batch_size=settings.batch_size,
        epochs=settings.epochs,
        learning_rate=settings.learning_rate,
        weight_decay=settings.weight_decay,
        label="Training a network",
        warm_up=0.15,
    )


def training_loss(
    scores: Tensor,
    settings: Settings,
    is_page: Tensor,
    allowed: Tensor,
    flags: Tensor,
    person: Tensor,
) -> Tensor:
    by_class = torch.where(
        is_page,
        settings.page_class_weight * class_loss(scores[:, PAGE_SCORES], allowed[:, PAGE_SCORES]),
        settings.record_class_weight * class_loss(scores[:, RECORD_SCORES], allowed),
    )
    flag_scores, person_scores = torch.split(scores[:, RECORD_SCORES.stop :], flags.shape[1], dim=1)
    by_flag = ~flags.isnan() * functional.binary_cross_entropy_with_logits(
        flag_scores, flags.nan_to_num(), reduction="none"
    )
    by_person = ~person.isnan() * (person_scores - person.nan_to_num()).square()
    loss: Tensor = (
        by_flag[:, : len(FINDINGS)].mean()
        + settings.statement_weight * by_flag[:, len(FINDINGS) :].mean()
        + by_class.mean()
        + settings.person_weight * by_person.mean()
    )
    return loss


def varied(beat: Tensor, settings: Settings) -> Tensor:
    """The beats stretched, shifted and scaled a little, with noise, and some leads off."""
    cases, leads, samples = beat.shape

    def spread(size: float, *shape: int) -> Tensor:
        return size * torch.randn(cases, *shape)

    offsets = torch.arange(samples) + int(BEAT_OFFSETS[0])
    times = offsets * (1 + spread(settings.stretch, 1, 1)) - int(BEAT_OFFSETS[0])
    times = times + spread(settings.shift_samples, 1, 1) + spread(0.3, leads, 1)
    times = times.clamp(0, samples - 1.01)
    before = times.long()
    moved = torch.lerp(beat.gather(2, before), beat.gather(2, before + 1), times - before)
    gain = 1 + spread(settings.gain, 1, 1) + spread(settings.gain, leads, 1)
    noise = spread(settings.noise_mv, leads, samples) + spread(settings.noise_mv, leads, 1)
    on = torch.rand(cases, leads, 1) > settings.lead_dropout
    return on * (gain * moved + noise)

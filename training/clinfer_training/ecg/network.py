"""The default model's network: a 1-D CNN over the typical beat, and a CNN-LSTM over the rhythm."""

import torch
from torch import Tensor, nn

from clinfer.tasks.ecg.classes import CLASSES, FINDINGS, PAPER_CLASSES
from clinfer.tasks.ecg.features import BEAT_OFFSETS, TIMING_FEATURES
from clinfer.tasks.ecg.leads import LEAD_NAMES

WIDTH = 96
WIDTH_PER_LEAD = 16
RHYTHM_WIDTH = 32
LEVEL_SAMPLES, LEVEL_WIDTH = 4, 64
HIDDEN = 128
SMALL_WAVE_MV = 0.2  # a second copy of each lead saturates here, so that small waves count

# The scores, in order. Each data set has its own for the classes, since their labels differ.
PAGE_SCORES = slice(0, len(PAPER_CLASSES))
RECORD_SCORES = slice(PAGE_SCORES.stop, PAGE_SCORES.stop + len(CLASSES))
FINDING_SCORES = slice(RECORD_SCORES.stop, RECORD_SCORES.stop + len(FINDINGS))


def _layer(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Sequential:
    """Time is the last axis of four: processors run 2-D convolutions much faster than 1-D ones."""
    convolution = nn.Conv2d(inputs, outputs, (1, size), (1, stride), (0, size // 2), bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.change = nn.Sequential(_layer(width, width, 3), _layer(width, width, 3)[:-1])

    def forward(self, maps: Tensor) -> Tensor:
        return torch.relu(maps + self.change(maps))


class JoinLeads(nn.Module):
    """(cases, channels, leads, time) to (cases, leads × channels, 1, time)."""

    def forward(self, maps: Tensor) -> Tensor:
        return maps.permute(0, 3, 2, 1).flatten(2)[:, None].permute(0, 3, 1, 2)


class SignalNetwork(nn.Module):
    """Scores for classes and findings, then `side_outputs` that only training uses.

    Its first layers read either all leads at once or `lead_by_lead`. The two make different
    mistakes, so an ensemble has both.
    """

    def __init__(self, side_outputs: int, lead_by_lead: bool) -> None:
        super().__init__()
        leads, narrow, half = len(LEAD_NAMES), WIDTH_PER_LEAD, WIDTH // 2
        if lead_by_lead:
            each = _layer(2, narrow, 7, 2), _layer(narrow, narrow, 5), _layer(narrow, narrow, 3, 2)
            first = [*each, JoinLeads(), _layer(leads * narrow, WIDTH, 1), Residual(WIDTH)]
        else:
            joint = _layer(2 * leads, half, 5), _layer(half, half, 5, 2), Residual(half)
            first = [JoinLeads(), *joint, _layer(half, WIDTH, 5, 2)]
        self.shape = nn.Sequential(*first, _layer(WIDTH, WIDTH, 5, 2))
        self.waves = nn.Sequential(
            _layer(2, 16, 9, 4),
            _layer(16, RHYTHM_WIDTH, 5, 2),
            _layer(RHYTHM_WIDTH, RHYTHM_WIDTH, 5, 2),
            nn.MaxPool2d((1, 2)),
        )
        self.rhythm = nn.LSTM(RHYTHM_WIDTH, RHYTHM_WIDTH, batch_first=True)
        self.levels = nn.Sequential(  # pooled convolutions blur how high the ST segment lies
            nn.AvgPool1d(LEVEL_SAMPLES),
            nn.Flatten(),
            nn.BatchNorm1d(level_count := 2 * leads * len(BEAT_OFFSETS) // LEVEL_SAMPLES),
            nn.Dropout(0.2),
            nn.Linear(level_count, LEVEL_WIDTH),
            nn.ReLU(),
        )
        summary = 2 * (WIDTH + RHYTHM_WIDTH) + LEVEL_WIDTH
        self.record_head = nn.Sequential(
            nn.Dropout(0.2),
            nn.Linear(summary + TIMING_FEATURES, HIDDEN),
            nn.ReLU(),
            nn.Dropout(0.1),
            nn.Linear(HIDDEN, len(CLASSES) + len(FINDINGS) + side_outputs),
        )
        self.page_summary = nn.Sequential(nn.Dropout(0.3), nn.Linear(summary, 64), nn.ReLU())
        self.page_timing = nn.Sequential(nn.Linear(TIMING_FEATURES, 16), nn.ReLU())
        self.page_head = nn.Linear(64 + 16, len(PAPER_CLASSES))

    def forward(self, beat: Tensor, strip: Tensor, timing: Tensor) -> Tensor:
        copies = torch.stack([beat, torch.tanh(beat / SMALL_WAVE_MV)], dim=3).permute(0, 3, 1, 2)
        shape = self.shape(copies)[:, :, 0].transpose(1, 2)
        rhythm, _ = self.rhythm(self.waves(strip[:, :, None])[:, :, 0].transpose(1, 2))
        pooled = [shape.mean(1), shape.amax(1), rhythm.mean(1), rhythm.amax(1)]
        summary = torch.cat([*pooled, self.levels(copies.flatten(1, 2))], dim=1)
        for_pages = torch.cat([self.page_summary(summary), self.page_timing(timing)], dim=1)
        for_records = torch.cat([summary, timing], dim=1)
        return torch.cat([self.page_head(for_pages), self.record_head(for_records)], dim=1)

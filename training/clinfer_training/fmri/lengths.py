"""Calibration that follows a run's length. A short run's scores are noisier, and shifted."""

import numpy as np
import torch
from torch import Tensor, nn

from clinfer.arrays import Array
from clinfer.tasks.fmri.series import LEAST_SECONDS
from clinfer_training.calibration import fit_calibration


class CalibrateByLength(nn.Module):
    """Fitted to whole runs and to their first two minutes, and linear in 1 / length between.

    That is how the error of a covariance falls with its samples.
    """

    def __init__(self, whole: Array, beginnings: Array, seconds: Array, labels: Array) -> None:
        """The scores are (runs, classes), from models that did not see those runs."""
        super().__init__()
        usual, short = (fit_calibration(scores, labels) for scores in (whole, beginnings))
        self.usual_shortness = float(np.mean(LEAST_SECONDS / seconds))
        span = max(1 - self.usual_shortness, 0.25)  # no steep slope if all the runs are short
        self.scale, self.scale_slope = usual.scale, (short.scale - usual.scale) / span
        self.bias = nn.Buffer(torch.tensor(usual.bias))
        self.bias_slope = nn.Buffer((torch.tensor(short.bias) - self.bias) / span)

    def forward(self, scores: Tensor, seconds: Tensor) -> tuple[Tensor, Tensor]:
        """The probabilities, and the scale that each run's scores were given."""
        shortness = (LEAST_SECONDS / seconds - self.usual_shortness)[:, None]
        scale = (self.scale + self.scale_slope * shortness).clamp(min=0)
        logits = scale * scores + self.bias + self.bias_slope * shortness
        return torch.softmax(logits, dim=1), scale

"""Array types shared by all layers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def softmax(scores: Array) -> Array:
    exponentials = np.exp(scores - scores.max(axis=-1, keepdims=True))
    probabilities: Array = exponentials / exponentials.sum(axis=-1, keepdims=True)
    return probabilities


def log_probabilities(probabilities: Array) -> Array:
    """Logarithms that stay finite where a probability has rounded to zero."""
    logarithms: Array = np.log(np.maximum(probabilities, 1e-12))
    return logarithms

"""Training, evaluation and the papers' experiments. Needs the `train` extra."""

import clinfer  # noqa: F401  (turns ONNX Runtime's telemetry off)

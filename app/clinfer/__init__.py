"""Calibrated clinical models behind a typed REST service."""

import os

__version__ = "0.1.0"

# ONNX Runtime's official builds send telemetry unless this is set before they are imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

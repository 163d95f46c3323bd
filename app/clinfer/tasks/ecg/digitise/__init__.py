"""Reads twelve leads off a picture of a printed ECG. `reading` holds the steps in order."""

from clinfer.tasks.ecg.digitise.reading import Reading, digitise
from clinfer.tasks.ecg.digitise.sampling import Trace

__all__ = ["Reading", "Trace", "digitise"]

"""Labelled cases, in the form in which the service would receive them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from clinfer_training.duplicates import Fingerprints


@dataclass(frozen=True)
class FileCase:
    """The files of one request, and its options."""

    paths: tuple[Path, ...]
    options: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Cohort:
    """One entry a case in every field."""

    inputs: Sequence[FileCase] | Sequence[bytes]  # a record task's inputs are JSON bodies
    labels: Sequence[str]  # class names
    people: Sequence[str]  # the same for the cases of one person, group or template
    fingerprints: Fingerprints
    subgroups: Mapping[str, Sequence[str]] = field(default_factory=dict)  # "" where unknown

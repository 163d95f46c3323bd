"""The tasks. Each package here exposes a `TASK` and knows no HTTP."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # the command line reads the names without loading ONNX Runtime
    from clinfer.tasks.base import FileTask
    from clinfer.tasks.records import RecordTask

TASK_NAMES = ("diabetes", "symptoms", "ecg", "mri", "fmri")


def get_task(name: str) -> "FileTask | RecordTask":
    task: FileTask | RecordTask = import_module(f"{__name__}.{name}").TASK
    return task

"""Spreads scans that overlap over helper processes, since threads share one interpreter."""

import threading
from collections.abc import Sequence
from typing import Any

from clinfer.catalog import predict_from_folder
from clinfer.helpers import Helpers
from clinfer.limits import MIB
from clinfer.tasks.answers import Fields
from clinfer.tasks.base import FilePredictor, Options

# A helper gets a copy of the upload. Larger ones are mostly inflated or decoded, which threads do
# side by side.
LARGEST_COPY = 16 * MIB


class Spreader:
    """A lone scan is read here, so that a quiet service has no helper."""

    def __init__(self, helpers: int) -> None:
        self._here = threading.Lock()
        self._elsewhere = threading.Semaphore(helpers)
        self._helpers = Helpers()

    def predict(
        self, predictor: FilePredictor[Any], files: Sequence[bytes], options: Options
    ) -> Fields:
        """Call it from the queue's threads."""
        if self._here.acquire(blocking=False):
            try:
                return predictor.fields(files, options)
            finally:
                self._here.release()
        if sum(map(len, files)) <= LARGEST_COPY and self._elsewhere.acquire(blocking=False):
            try:
                job = str(predictor.model.folder), predictor.card.version, files, vars(options)
                if answer := self._helpers.call(predict_from_folder, *job):
                    return answer
            finally:
                self._elsewhere.release()
        return predictor.fields(files, options)

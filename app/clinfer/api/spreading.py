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
    """A lone scan is read here, so that a quiet service has no helper. A busy one reads them all
    elsewhere, which leaves this interpreter to the event loop."""

    def __init__(self, helpers: int) -> None:
        self._reading: set[int] = set()  # by thread
        self._room = threading.Semaphore(helpers)
        self._helpers = Helpers()

    def predict(
        self, predictor: FilePredictor[Any], files: Sequence[bytes], options: Options
    ) -> Fields:
        """Call it from the queue's threads."""
        overlaps = bool(self._reading)
        self._reading.add(thread := threading.get_ident())
        try:
            answer = self._in_helper(predictor, files, options) if overlaps else None
            return answer or predictor.fields(files, options)
        finally:
            self._reading.discard(thread)

    def _in_helper(
        self, predictor: FilePredictor[Any], files: Sequence[bytes], options: Options
    ) -> Fields | None:
        if sum(map(len, files)) > LARGEST_COPY or not self._room.acquire(blocking=False):
            return None
        try:
            job = str(predictor.model.folder), predictor.card.version, files, vars(options)
            return self._helpers.call(predict_from_folder, *job)
        finally:
            self._room.release()

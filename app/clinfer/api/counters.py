"""Named numbers in memory that all workers share, with no file and no lock.

Each worker writes only its own page, from its event loop: a list of names, one a line, and a
number for each. Any worker can add up the pages. A replacement carries on its predecessor's page.
"""

import mmap
from collections import Counter

MAX_SERIES = 8192
NAME_BYTES = MAX_SERIES * 128
PAGE_BYTES = NAME_BYTES + MAX_SERIES * 8
UPLOAD_BYTES = "clinfer_upload_bytes"  # first on every page, so that its total is quick to read


def shared_pages(workers: int) -> list[mmap.mmap]:
    """Make these before the workers are forked."""
    return [mmap.mmap(-1, PAGE_BYTES) for _ in range(workers)]


class Counters:
    def __init__(self, pages: list[mmap.mmap], worker: int) -> None:
        self._pages = pages
        self._numbers = [memoryview(page)[NAME_BYTES:].cast("d") for page in pages]
        self._page = pages[worker]
        self.values = self._numbers[worker]
        self._slots = {name: slot for slot, name in enumerate(_names(self._page))}
        self.reset(UPLOAD_BYTES)

    def slot(self, name: str) -> int:
        """Where `name` stands in `values`."""
        if name not in self._slots:
            end = self._page.rfind(b"\n", 0, self._page.find(b"\0", 0)) + 1
            line = f"{name}\n".encode()
            self._page[end : end + len(line)] = line
            self._slots[name] = len(self._slots)
        return self._slots[name]

    def add(self, name: str, amount: float = 1) -> None:
        self.values[self.slot(name)] += amount

    def reset(self, name: str) -> None:
        """Zero a gauge, which a worker that died may have left raised."""
        self.values[self.slot(name)] = 0

    def upload_bytes(self) -> float:
        return sum(numbers[0] for numbers in self._numbers)

    def totals(self) -> dict[str, float]:
        totals: Counter[str] = Counter()
        for page, numbers in zip(self._pages, self._numbers, strict=True):
            totals.update(dict(zip(_names(page), numbers, strict=False)))
        return dict(totals)


def _names(page: mmap.mmap) -> list[str]:
    return page[: page.find(b"\0", 0)].decode(errors="ignore").split("\n")[:-1]

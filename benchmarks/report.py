"""Results as Markdown, and the timing of one piece of work against another."""

import statistics
import time
from collections.abc import Callable, Iterable, Mapping, Sequence


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[str | float]]) -> str:
    lines = [header, ["---"] * len(header), *([_cell(cell) for cell in row] for row in rows)]
    return "\n".join([f"### {title}\n", *(f"| {' | '.join(line)} |" for line in lines), ""])


def _cell(value: str | float) -> str:
    if isinstance(value, str):
        return value
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def timed(title: str, works: Mapping[str, Callable[[], object]], rounds: int) -> str:
    """Median times of interleaved rounds after a warm-up, and each as a multiple of the first."""
    times: dict[str, list[float]] = {name: [] for name in works}
    for _ in range(rounds + 1):
        for name, work in works.items():
            started = time.perf_counter()
            work()
            times[name].append(1000 * (time.perf_counter() - started))
    medians = {name: statistics.median(each[1:]) for name, each in times.items()}
    first = next(iter(medians.values()))
    return table(title, ["work", "ms", "×"], [[n, ms, ms / first] for n, ms in medians.items()])

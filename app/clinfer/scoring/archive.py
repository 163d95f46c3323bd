"""Finds the inputs, runs their jobs in order, and writes the rows."""

import os
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tqdm import tqdm

from clinfer.errors import SetupError
from clinfer.parallel import map_in_order
from clinfer.scoring.jobs import ModelSource
from clinfer.scoring.output import check_output, whole_file
from clinfer.scoring.scans import ScanRows
from clinfer.scoring.tables import TableRows
from clinfer.tasks import get_task
from clinfer.tasks.base import FileTask


@dataclass(frozen=True)
class Request:
    source: ModelSource
    paths: Sequence[Path]
    options: Mapping[str, Any]
    as_csv: bool
    per_folder: bool
    scheduler: str | None


def score_archive(request: Request, out: Path | None) -> int:
    """Returns how many rows hold an error."""
    _check_options(request)
    if out:
        check_output(out, request.paths)
    files = [file for path in request.paths for file in _files_in(path)]
    if not files:
        raise SetupError("The folders hold no files.")
    head, results, total = _start(request, files)
    answered = refused = 0
    with (
        whole_file(out) if out else nullcontext(sys.stdout.buffer) as stream,
        tqdm(total=total, unit=" rows", leave=False) as progress,
    ):
        stream.write(head)
        for rows, count, errors in results:
            stream.write(rows)
            progress.update(count)
            answered += count - errors
            refused += errors
        stream.flush()
    print(f"{answered:,} answered, {refused:,} refused", file=sys.stderr)
    return refused


def _check_options(request: Request) -> None:
    task = get_task(request.source.task)
    reads_files = isinstance(task, FileTask)
    if request.source.options(request.options).explain and (request.as_csv or not reads_files):
        raise SetupError("--explain is for ecg, mri and fmri, with --format jsonl.")
    if request.per_folder and not (isinstance(task, FileTask) and task.max_files > 1):
        raise SetupError(f"--per-folder does not suit {task.name}, which reads one file at a time.")


def _start(
    request: Request, files: list[Path]
) -> tuple[bytes, Iterator[tuple[bytes, int, int]], int | None]:
    if isinstance(get_task(request.source.task), FileTask):
        scans = ScanRows(request.source, request.options, request.as_csv)
        cases = _by_folder(files) if request.per_folder else [(file, [file]) for file in files]
        jobs = [(_name(name), [path.absolute() for path in paths]) for name, paths in cases]
        return scans.head(), map_in_order(scans, jobs, request.scheduler), len(jobs)
    tables = TableRows(request.source, request.as_csv)
    chunks = tables.chunks([(_name(file), file) for file in files])
    return tables.head(), map_in_order(tables, chunks, request.scheduler), None


def _files_in(path: Path) -> Iterator[Path]:
    """Sorted, without hidden files. What cannot be listed or opened later gets its error row."""
    try:
        entries = sorted(entry for entry in path.iterdir() if not entry.name.startswith("."))
    except OSError:
        yield path
        return
    for entry in entries:
        if not (entry.is_symlink() and path.resolve().is_relative_to(entry.resolve())):  # a loop
            yield from _files_in(entry)


def _by_folder(files: list[Path]) -> list[tuple[Path, list[Path]]]:
    folders = defaultdict(list)
    for file in files:
        folders[file.parent].append(file)
    return list(folders.items())


def _name(path: Path) -> str:
    return os.fsencode(path).decode(errors="replace")

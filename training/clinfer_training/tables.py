"""Reads labelled CSV files with the service's own table reader."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from clinfer.errors import Refusal, SetupError
from clinfer.formats.table import Column, Table
from clinfer.tasks.batch import id_name, key_of, read_rows

CSV_ENDINGS = (".csv", ".csv.gz", ".tsv", ".tsv.gz")


def find_tables(paths: Sequence[Path]) -> list[Path]:
    """The files among `paths`, and the tables in the folders among them."""
    found = []
    for path in paths:
        inside = sorted(p for p in path.glob("[!.]*") if p.name.lower().endswith(CSV_ENDINGS))
        if path.is_dir() and not inside:
            raise SetupError(f"{path} holds no CSV file.")
        found += inside if path.is_dir() else [path]
    return found


@contextmanager
def open_table(path: Path, is_header: Callable[[Sequence[str]], bool]) -> Iterator[list[Table]]:
    """A file's chunks. A refusal inside the block becomes a `SetupError` that names the file."""
    try:
        with path.open("rb") as stream:
            chunks = list(read_rows(stream, is_header, None))
        tables = [chunk for chunk in chunks if isinstance(chunk, Table)]
        if not sum(map(len, tables)):
            raise SetupError(f"{path} is not a CSV file with rows.")
        before = 0
        for table in tables:
            if table.ragged:
                row = before + min(table.ragged) + 1
                raise SetupError(f"{path}: row {row} has more or fewer cells than the header.")
            before += len(table)
        yield tables
    except Refusal as refusal:
        raise SetupError(f"{path}: {refusal}") from None


def cells_of(tables: Sequence[Table], name: str) -> Column:
    place = tables[0].header.index(name)
    return Column.of([cell for table in tables for cell in table.columns[place].cells()])


def read_manifest_rows(path: Path, keys: Collection[str]) -> list[dict[str, str]]:
    """Each row's cells by their column's key. The header is the first line with one of `keys`."""
    with open_table(path, lambda cells: any(key_of(cell) in keys for cell in cells)) as tables:
        columns = {key_of(name): cells_of(tables, name).cells() for name in tables[0].header}
    rows = zip(*columns.values(), strict=True)
    return [dict(zip(columns, map(str.strip, row), strict=True)) for row in rows]


def label_name(path: Path, header: Sequence[str], keys: Collection[str], example: str) -> str:
    names = [name for name in header if key_of(name) in keys]
    if len(names) != 1:
        found = f"several: {', '.join(names)}" if names else "none"
        raise SetupError(f"{path} needs one label column, such as {example}. It has {found}.")
    return names[0]


def people_of(path: Path, tables: Sequence[Table]) -> list[str]:
    """The rows' ids. A row without one is a person of its own."""
    name = id_name(tables[0].header)
    ids = cells_of(tables, name).cells() if name else [""] * sum(map(len, tables))
    return [id_.strip() or f"{path.name}:{row}" for row, id_ in enumerate(ids, start=1)]

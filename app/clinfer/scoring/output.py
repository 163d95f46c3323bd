"""Output files that appear whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from clinfer.errors import SetupError


def check_output(path: Path, inputs: Iterable[Path]) -> None:
    """Fail before the work is done, and never overwrite an input."""
    if path.is_dir() or not path.parent.is_dir():
        raise SetupError(f"Cannot write {path}: it is a folder, or its folder does not exist.")
    target = path.resolve()
    if path.exists() and any(target.is_relative_to(each.resolve()) for each in inputs):
        raise SetupError(f"{path} is among the inputs. Write to another file.")


@contextmanager
def whole_file(path: Path) -> Iterator[IO[bytes]]:
    """Until the block ends the bytes have no name on disk, so even a killed run leaves nothing."""
    if path.exists() and not path.is_file():  # a pipe or a device cannot be replaced
        with path.open("wb") as stream:
            yield stream
        return
    path = path.resolve()
    with tempfile.TemporaryFile(dir=path.parent) as nameless:
        yield nameless
        nameless.seek(0)
        staged = path.with_name(f".{path.name}.{os.getpid()}")
        try:
            with staged.open("xb") as file:
                if path.exists():
                    shutil.copymode(path, staged)
                shutil.copyfileobj(nameless, file)
            staged.replace(path)
        finally:
            staged.unlink(missing_ok=True)

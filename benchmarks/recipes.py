"""Times `clinfer train` on real data."""

import shlex
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.inputs import Inputs
from benchmarks.report import table


def recipes(inputs: Inputs) -> Iterator[str]:
    rows = []
    for arguments in map(shlex.split, inputs.trainings):
        command = [Path(sys.executable).with_name("clinfer"), "train", *arguments]
        command += ["--out", inputs.folder / "trained", "--replace"]
        ran = subprocess.run(
            ["time", "-f", "%e %U %S %M", *command], capture_output=True, text=True
        )
        *log, figures = ran.stderr.splitlines()
        if ran.returncode:
            raise RuntimeError("\n".join(log[-3:]))
        wall, user, system, kilobytes = map(float, figures.split())
        model = ran.stdout.splitlines()[-1].removeprefix(f"Wrote {inputs.folder}/trained/")
        rows.append((model, wall / 60, (user + system) / 60, kilobytes * 1024 / 1e6))
    if rows:
        yield table("clinfer train", ["model", "minutes", "CPU minutes", "peak MB"], rows)

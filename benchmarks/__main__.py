"""Runs the named benchmarks, or all but the soak, and prints Markdown tables."""

import tempfile
from argparse import ArgumentParser
from pathlib import Path

from benchmarks.inputs import Inputs
from benchmarks.recipes import recipes
from benchmarks.refusals import refusals
from benchmarks.serving import records, scans
from benchmarks.single import ecg, fmri, footprint, growth, mri, tables
from benchmarks.soak import soak

BENCHMARKS = {
    run.__name__: run
    for run in (footprint, records, tables, ecg, mri, fmri, scans, growth, refusals, recipes, soak)
}

parser = ArgumentParser(prog="scripts/benchmark", description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
parser.add_argument("--ecg", type=Path, help="a real 2213×1572 JPEG page")
parser.add_argument("--mri", type=Path, help="a real slice")
parser.add_argument("--t1", type=Path, help="a T1 volume; without one, that row is left out")
parser.add_argument(
    "--train",
    action="append",
    default=[],
    metavar="'TASK --data PATH'",
    help="a `clinfer train` to time; repeat it for more",
)
arguments = parser.parse_args()
if unknown := set(arguments.names) - set(BENCHMARKS):
    parser.error(f"unknown: {', '.join(unknown)}")

with tempfile.TemporaryDirectory() as folder:
    inputs = Inputs(Path(folder), arguments.ecg, arguments.mri, arguments.t1, arguments.train)
    for name in arguments.names or [name for name in BENCHMARKS if name != "soak"]:
        for section in BENCHMARKS[name](inputs):
            print(section, flush=True)

"""The command's arguments. The models' libraries are loaded only when it runs."""

from argparse import ArgumentParser, Namespace
from os import environ
from pathlib import Path

from clinfer.process import prepare_process
from clinfer.tasks import TASK_NAMES

TASK_OPTIONS = {
    "tr": "fmri: the repetition time, in seconds",
    "gain": "ecg: mm/mV, for pages with no calibration pulse",
    "speed": "ecg: mm/s, for pages whose text does not say",
    "page": "which page of a PDF or TIFF",
    "frame": "which frame of a DICOM file",
}


def add_model_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--model", metavar="NAME", help="default: the task's best")
    parser.add_argument(
        "--models",
        type=Path,
        default=environ.get("CLINFER_MODELS") or None,
        metavar="DIR",
        help="your own models (CLINFER_MODELS)",
    )


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("task", choices=TASK_NAMES)
    parser.add_argument("paths", type=Path, nargs="+", metavar="PATH", help="files or folders")
    parser.add_argument("--out", type=Path, metavar="FILE", help="default: standard output")
    parser.add_argument(
        "--format", choices=["csv", "jsonl"], help="default: by the ending of --out, or else csv"
    )
    add_model_flags(parser)
    for name, summary in TASK_OPTIONS.items():
        parser.add_argument(f"--{name}", help=summary)
    parser.add_argument("--explain", action="store_true", help="for ecg, mri and fmri, in jsonl")
    parser.add_argument(
        "--per-folder", action="store_true", help="mri: each folder's files are one person's"
    )
    parser.add_argument("--scheduler", metavar="ADDRESS", help="a Dask scheduler")


def run(arguments: Namespace) -> int:
    """The status is 1 if any file or row was refused."""
    prepare_process()
    from clinfer.scoring.archive import Request, score_archive
    from clinfer.scoring.jobs import ModelSource

    given = {name: getattr(arguments, name) for name in (*TASK_OPTIONS, "explain")}
    by_ending = arguments.out and arguments.out.suffix.lower() in (".jsonl", ".ndjson", ".json")
    request = Request(
        source=ModelSource.find(arguments.task, arguments.model, arguments.models),
        paths=arguments.paths,
        options={name: value for name, value in given.items() if value},
        as_csv=arguments.format == "csv" or not (arguments.format or by_ending),
        per_folder=arguments.per_folder,
        scheduler=arguments.scheduler,
    )
    return 1 if score_archive(request, arguments.out) else 0

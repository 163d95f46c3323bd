"""The train, evaluate and reproduce commands. They join the command line by an entry point."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from clinfer.errors import SetupError
from clinfer.tasks import TASK_NAMES

if TYPE_CHECKING:
    from clinfer_training.recipe import Run

AddCommand = Callable[[str, str, Callable[[Namespace], int]], ArgumentParser]


def register(add_command: AddCommand) -> None:
    train = add_command("train", "train a model and write its folder", _train)
    _add_data_arguments(train)
    train.add_argument("--recipe", default="default", metavar="NAME", help="default, paper, ...")
    train.add_argument("--out", type=Path, default=Path("trained"), metavar="DIR")
    train.add_argument("--replace", action="store_true", help="overwrite DIR/TASK/NAME")


def _add_data_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("task", choices=TASK_NAMES)
    parser.add_argument("--data", type=Path, action="append", required=True, metavar="PATH")
    parser.add_argument("--manifest", type=Path, metavar="CSV", help="whose each file is")
    parser.add_argument("--seed", type=int)
    parser.add_argument("--quick", action="store_true", help="a trial run of a few seconds")
    parser.add_argument("--cache", type=Path, metavar="DIR", help="keep features between runs")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="a Dask scheduler")


def _start_run(arguments: Namespace) -> "Run":
    if find_spec("torch") is None:
        raise SetupError("This command needs the `train` extra: pip install '.[train]'")
    from clinfer_training.recipe import SEED, Run

    for path in filter(None, [*arguments.data, arguments.manifest]):
        if not path.exists():
            raise SetupError(f"{path} does not exist.")
    return Run(
        data=tuple(arguments.data),
        manifest=arguments.manifest,
        seed=SEED if arguments.seed is None else arguments.seed,
        quick=arguments.quick,
        cache=arguments.cache,
        scheduler=arguments.scheduler,
    )


def _train(arguments: Namespace) -> int:
    run = _start_run(arguments)
    from clinfer_training.train import train

    train(arguments.task, arguments.recipe, run, arguments.out, arguments.replace)
    return 0

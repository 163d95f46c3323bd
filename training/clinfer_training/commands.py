"""The train, evaluate and reproduce commands. They join the command line by an entry point."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from clinfer.errors import SetupError
from clinfer.process import prepare_process
from clinfer.scoring.command import add_model_flags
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

    evaluate = add_command("evaluate", "measure a model on labelled cases", _evaluate)
    _add_data_arguments(evaluate)
    add_model_flags(evaluate)
    evaluate.add_argument(
        "--report",
        type=Path,
        default=Path("evaluation.html"),
        metavar="FILE",
        help="written as .html and as .json (default %(default)s)",
    )
    evaluate.add_argument(
        "--trained-on",
        type=Path,
        action="append",
        metavar="PATH",
        help="the model's training data; cases that are in it are left out",
    )
    evaluate.add_argument(
        "--recalibrate", type=Path, metavar="DIR", help="save a copy fitted to these cases"
    )

    reproduce = add_command("reproduce", "run a paper's experiment under both splits", _reproduce)
    _add_data_arguments(reproduce)
    reproduce.add_argument(
        "--all", action="store_true", help="add comparisons, ablations and tests"
    )
    reproduce.add_argument("--report", type=Path, metavar="FILE", help="all figures, as JSON")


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


def _evaluate(arguments: Namespace) -> int:
    prepare_process()
    run = _start_run(arguments)
    from clinfer.scoring.jobs import ModelSource
    from clinfer_training.evaluation.evaluate import evaluate

    source = ModelSource.find(arguments.task, arguments.model, arguments.models)
    training = arguments.trained_on and replace(
        run, data=tuple(arguments.trained_on), manifest=None
    )
    result = evaluate(source, run, arguments.report, training, arguments.recalibrate)
    for name, figure in result.measured.figures.items():
        print(f"  {name:18} {figure}")
    if among := result.accuracy_among_labelled_classes:
        print(f"  accuracy among the classes that the data has: {among}")
    for refused in result.refused:
        print(f"  refused as {refused.cause}: {len(refused.inputs):,}")
    return 0


def _reproduce(arguments: Namespace) -> int:
    run = _start_run(arguments)
    from clinfer.scoring.output import check_output, whole_file
    from clinfer_training.reproduce import markdown_table, reproduce

    if arguments.report:
        check_output(arguments.report, run.data)
    reproduction = reproduce(arguments.task, run, arguments.all)
    print(markdown_table(reproduction))
    if arguments.report:
        with whole_file(arguments.report) as file:
            file.write(reproduction.model_dump_json(indent=1).encode())
    return 0

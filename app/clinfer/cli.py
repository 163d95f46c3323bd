"""The `clinfer` command."""

import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from importlib.metadata import entry_points

from clinfer import __version__
from clinfer.api.server import serve
from clinfer.api.settings import Settings
from clinfer.errors import Refusal, SetupError
from clinfer.process import prepare_process
from clinfer.scoring import command as predict


def main(argv: Sequence[str] | None = None) -> int:
    parser = ArgumentParser(prog="clinfer")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def add_command(name: str, summary: str, run: Callable[[Namespace], int]) -> ArgumentParser:
        command = commands.add_parser(name, help=summary, description=summary)
        command.set_defaults(run=run)
        return command

    Settings.add_flags(add_command("serve", "run the HTTP service", _serve))
    predict.add_flags(add_command("predict", "score files, folders and tables", predict.run))
    for plugin in entry_points(group="clinfer.commands"):
        plugin.load()(add_command)
    arguments = parser.parse_args(argv)
    try:
        status: int = arguments.run(arguments)
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # as in `clinfer predict ... | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (SetupError, Refusal, OSError) as error:
        print(f"clinfer: {error}", file=sys.stderr)
        return 2
    return status


def _serve(arguments: Namespace) -> int:
    prepare_process()
    return serve(Settings.from_flags(arguments))

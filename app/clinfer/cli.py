"""The `clinfer` command."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from importlib.metadata import entry_points

from clinfer import __version__
from clinfer.errors import Refusal, SetupError


def main(argv: Sequence[str] | None = None) -> int:
    parser = ArgumentParser(prog="clinfer")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def add_command(name: str, summary: str, run: Callable[[Namespace], int]) -> ArgumentParser:
        command = commands.add_parser(name, help=summary, description=summary)
        command.set_defaults(run=run)
        return command

    for plugin in entry_points(group="clinfer.commands"):
        plugin.load()(add_command)
    arguments = parser.parse_args(argv)
    try:
        status: int = arguments.run(arguments)
    except (SetupError, Refusal, OSError) as error:
        print(f"clinfer: {error}", file=sys.stderr)
        return 2
    return status

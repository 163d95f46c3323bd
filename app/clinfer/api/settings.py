"""The service's settings: each is a flag of `clinfer serve` and a CLINFER_* variable."""

import os
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from clinfer.limits import MIB
from clinfer.parallel import usable_cores


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def _prefix(text: str) -> str:
    return f"/{text.strip('/')}".rstrip("/")


def _flag(default: Any, parse: Any, metavar: str, summary: str) -> Any:
    return field(default=default, metadata={"type": parse, "metavar": metavar, "help": summary})


@dataclass(frozen=True)
class Settings:
    host: str = _flag("127.0.0.1", str, "ADDRESS", "where to listen")
    port: int = _flag(8000, int, "PORT", "where to listen")
    root_path: str = _flag("", _prefix, "/PREFIX", "the path prefix that the gateway strips")
    models: Path | None = _flag(None, Path, "DIR", "your models, served with the shipped ones")
    api_keys_file: Path | None = _flag(None, Path, "FILE", "one NAME:KEY a line")
    workers: int = _flag(1, _positive, "N", "processes")
    queue: int = _flag(16, _positive, "N", "jobs that may wait for each thread")
    upload_memory: int = _flag(6144, _positive, "MIB", "for all uploads together")
    stall_timeout: int = _flag(30, _positive, "SECONDS", "for a transfer that has stopped")
    shutdown_timeout: int = _flag(120, _positive, "SECONDS", "for requests in flight at SIGTERM")

    @property
    def threads(self) -> int:
        """How many scans one worker reads at once: twice its share of the cores, since the load
        is never spread evenly."""
        cores = usable_cores()
        return max(1, min(cores, 2 * cores // self.workers))

    @property
    def helpers(self) -> int:
        """The processes that one worker may start: one for each core of its share, if several."""
        share = usable_cores() // self.workers
        return share if share > 1 else 0

    @property
    def upload_bytes(self) -> int:
        return self.upload_memory * MIB

    @classmethod
    def add_flags(cls, parser: ArgumentParser) -> None:
        for setting in fields(cls):
            variable = f"CLINFER_{setting.name.upper()}"
            shown = f", default {setting.default}" if setting.default else ""
            parser.add_argument(
                f"--{setting.name.replace('_', '-')}",
                default=os.environ.get(variable) or setting.default,
                type=setting.metadata["type"],
                metavar=setting.metadata["metavar"],
                help=f"{setting.metadata['help']} ({variable}{shown})",
            )

    @classmethod
    def from_flags(cls, arguments: Namespace) -> "Settings":
        return cls(**{setting.name: getattr(arguments, setting.name) for setting in fields(cls)})

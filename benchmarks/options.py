"""The command line that all the benchmarks share."""

from __future__ import annotations

import argparse
import shlex
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from .records import CORPUS, BenchmarkError, Record, read_records


def make_parser(description: str | None, *, runs_gradlint: bool = True) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--clones", type=Path, required=True, metavar="DIR", help="folder of git clones"
    )
    if runs_gradlint:
        parser.add_argument(
            "--gradlint", type=command_line, default="gradlint", help="command that runs gradlint"
        )
    return parser


def command_line(text: str) -> list[str]:
    """Split a command, and make it independent of the working directory."""
    program, *arguments = shlex.split(text) or [""]
    executable = shutil.which(program)
    if executable is None:
        raise argparse.ArgumentTypeError(f"cannot run {program!r}")
    return [str(Path(executable).absolute()), *arguments]


def add_corpus_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--corpus", type=Path, default=CORPUS, help="list of pinned repositories")
    parser.add_argument(
        "--only", nargs="+", default=[""], metavar="TEXT", help="repositories with this in the name"
    )


def selected_pins(options: argparse.Namespace) -> list[Record]:
    pins = read_records(options.corpus)
    pins = [pin for pin in pins if any(text in pin["repo"] for text in options.only)]
    if not pins:
        raise BenchmarkError("no repository selected")
    return pins


def run(main: Callable[[], int]) -> None:
    try:
        sys.exit(main())
    except BenchmarkError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)

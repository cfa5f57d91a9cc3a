"""What the frameworks promise, in `<framework>/<analysis>.toml`, and a project's own words."""

from __future__ import annotations

import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

Table = dict[str, Any]


@cache
def read_tables(analysis: str) -> dict[str, Table]:
    """The tables that the frameworks hold for one analysis, by framework."""
    paths = sorted(Path(__file__).parent.glob(f"*/{analysis}.toml"))
    return {path.parent.name: tomllib.loads(path.read_text(encoding="utf-8")) for path in paths}


@cache
def read_words(analysis: str, key: str) -> frozenset[str]:
    """One list of names, joined over all frameworks."""
    return frozenset(
        word for table in read_tables(analysis).values() for word in table.get(key, ())
    )


@dataclass(frozen=True)
class ProjectVocabulary:
    """A project's own helpers, from its config. A number is the buffer's position, from 0."""

    zeroes: tuple[tuple[str, int], ...] = ()
    overwrites: tuple[tuple[str, int], ...] = ()
    accumulates: tuple[tuple[str, int], ...] = ()
    zeroed_allocators: tuple[str, ...] = ()
    uninitialised_allocators: tuple[str, ...] = ()
    aborts: tuple[str, ...] = ()
    # Calls and macros that leave their arguments' contents alone.
    harmless: tuple[str, ...] = ()
    # Macros of the form `LOOP(i, n) { ... }`.
    loop_macros: tuple[str, ...] = ()

"""The frameworks' words for slots: `frameworks/<framework>/slots.toml`."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

from gradlint.frameworks import Table, read_tables


@dataclass(frozen=True)
class Vocabulary:
    framework: str
    # How backward code is found. Each table selects one protocol, and may be empty.
    functions: Table
    masks: Table
    captures: Table
    # The meaning of each method and attribute of the context, and of each call, by simple name.
    context: dict[str, str]
    calls: dict[str, str]
    # Macros that end the function unless their comparison holds, and its operator.
    checks: dict[str, str]
    tensor_types: frozenset[str]
    list_types: frozenset[str]
    tensor_modules: frozenset[str]


@cache
def vocabularies() -> list[Vocabulary]:
    return [
        Vocabulary(
            framework,
            table.get("functions", {}),
            table.get("masks", {}),
            table.get("captures", {}),
            _meanings(table.get("context", {})),
            _meanings(table.get("calls", {})),
            table.get("checks", {}),
            *(frozenset(table.get(key, ())) for key in _SETS),
        )
        for framework, table in read_tables("slots").items()
    ]


_SETS = ("tensor_types", "list_types", "tensor_modules")


def _meanings(table: Table) -> dict[str, str]:
    return {name: meaning for meaning, names in table.items() for name in names}

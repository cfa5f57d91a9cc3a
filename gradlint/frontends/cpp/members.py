"""The data members and member aliases of a class, read when one is first asked for."""

from __future__ import annotations

from contextlib import suppress
from functools import cached_property

from gradlint import ir
from gradlint.frontends.cpp import declarations
from gradlint.frontends.cpp.lowering import Lowering
from gradlint.frontends.cpp.masking import Code
from gradlint.frontends.cpp.tokens import ParseError, Range
from gradlint.outline import UnreadableError


class Members:
    def __init__(self, code: Code) -> None:
        self._code = code
        self._declarations: list[Range] = []
        self._aliases: set[str] = set()

    def add(self, start: int, end: int) -> None:
        self._declarations.append((start, end))

    def type_of(self, name: str) -> ir.Type | None:
        return self._types.get(name)

    def names(self) -> list[str]:
        return [name for name in self._types if name not in self._aliases]

    @cached_property
    def _types(self) -> dict[str, ir.Type]:
        types: dict[str, ir.Type] = {}
        for extent in self._declarations:
            lowering = Lowering.of(self._code, *extent)
            is_alias = lowering.tokens.words[0] in ("using", "typedef")
            read = declarations.alias if is_alias else declarations.variables
            with suppress(ParseError, UnreadableError):
                for member in read(lowering, 0, lowering.tokens.count) or ():
                    if isinstance(member, ir.Declare | ir.TypeAlias):
                        types.setdefault(member.name, member.type)
                    if isinstance(member, ir.TypeAlias):
                        self._aliases.add(member.name)
        return types

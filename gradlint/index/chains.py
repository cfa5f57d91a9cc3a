"""Chains of calls such as `START(name).link(a).link(b)`, with a project's macros expanded."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

from gradlint import ir
from gradlint.outline import Definition, UnreadableError
from gradlint.source import Source

MacroLookup = Callable[[str, Source], list[Definition]]

_MAX_MACRO_DEPTH = 8


@dataclass
class Chain:
    name: str
    links: list[tuple[str, ir.Call]] = field(default_factory=list)


@dataclass(frozen=True)
class _Expansion:
    """The arguments of the macro being expanded, as expressions and as text."""

    values: Mapping[str, ir.Expr]
    texts: Mapping[str, str]
    depth: int

    def text(self, expression: ir.Expr) -> str:
        text = re.sub(
            r"[\w$]+", lambda word: self.texts.get(word[0], word[0]), expression.span.text
        )
        return re.sub(r"[\s\\#]", "", text)

    def substitute(self, item: Any) -> Any:
        if not self.values:
            return item
        if isinstance(item, tuple):
            return tuple(map(self.substitute, item))
        if isinstance(item, ir.Name) and (value := self.values.get(item.id)):
            if isinstance(value, ir.Name) and item.type_arguments:
                return replace(value, type_arguments=self.substitute(item.type_arguments))
            return value
        if isinstance(item, ir.Type) and (value := self.values.get(item.name)):
            if isinstance(value, ir.Name):
                arguments = value.scope_arguments + value.type_arguments
                return ir.Type(value.id, arguments + self.substitute(item.arguments))
            return ir.Type(self.texts[item.name], value=value)
        if isinstance(item, ir.Node | ir.Type):
            return replace(
                item, **{f.name: self.substitute(getattr(item, f.name)) for f in fields(item)}
            )
        return item


class ChainReader:
    def __init__(self, starts: Collection[str], macros: MacroLookup) -> None:
        self._starts = starts
        self._macros = macros

    def read(self, body: ir.Body, source: Source) -> list[Chain]:
        return self._body(body, source, _Expansion({}, {}, 0))

    def _body(self, body: ir.Body, source: Source, expansion: _Expansion) -> list[Chain]:
        chains = []
        for statement in body:
            if isinstance(statement, ir.Evaluate):
                chains += self._expression(statement.expression, source, expansion)
            elif isinstance(statement, ir.Return) and statement.value:
                chains += self._expression(statement.value, source, expansion)
        return chains

    def _expression(self, call: ir.Expr, source: Source, expansion: _Expansion) -> list[Chain]:
        links = []
        while isinstance(call, ir.Call) and isinstance(call.function, ir.Attribute):
            own = replace(call, arguments=expansion.substitute(call.arguments))
            links.append((call.function.name, own))
            call = call.function.base
        if not (isinstance(call, ir.Call) and isinstance(call.function, ir.Name)):
            return []
        if call.function.id in self._starts and call.arguments:
            chains = [Chain(expansion.text(call.arguments[0]))]
        else:
            chains = self._expand(call.function.id, call.arguments, source, expansion)
        if chains:
            chains[-1].links += reversed(links)
        return chains

    def _expand(
        self, name: str, arguments: tuple[ir.Expr, ...], source: Source, outer: _Expansion
    ) -> list[Chain]:
        if outer.depth >= _MAX_MACRO_DEPTH:
            return []
        for macro in self._macros(name, source):
            try:
                function = macro.lower()
            except UnreadableError:
                continue
            pairs = list(zip(function.parameters, arguments, strict=False))
            inner = _Expansion(
                {parameter.name: outer.substitute(argument) for parameter, argument in pairs},
                {parameter.name: outer.text(argument) for parameter, argument in pairs},
                outer.depth + 1,
            )
            return self._body(function.body, source, inner)
        return []

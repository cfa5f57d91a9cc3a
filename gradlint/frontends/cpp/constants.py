"""Enumerators and integer constants."""

from __future__ import annotations

import operator
from collections.abc import Callable

from gradlint import ir
from gradlint.frontends.cpp.lowering import Lowering
from gradlint.frontends.cpp.tokens import ParseError
from gradlint.frontends.cpp.words import is_identifier
from gradlint.outline import UnreadableError

_MAX_TOKENS = 64  # of a value worth folding
_OPERATORS: dict[str, Callable[[int, int], int | None]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "|": operator.or_,
    "&": operator.and_,
    "/": lambda left, right: left // right if left >= 0 and right > 0 else None,
    "<<": lambda left, right: left << right if 0 <= right < 64 else None,
    ">>": lambda left, right: left >> right if right >= 0 else None,
}


class Constants:
    """A name that is given two values, as by the arms of an `#if`, has none."""

    def __init__(self, values: dict[str, int]) -> None:
        self._values = values
        self._ambiguous: set[str] = set()

    def define(self, scope: tuple[str, ...], name: str, value: int | None) -> None:
        key = "::".join((*scope, name))
        if value is None or key in self._ambiguous or self._values.setdefault(key, value) != value:
            self._ambiguous.add(key)
            self._values.pop(key, None)

    def enumerate(self, lowering: Lowering, scopes: list[tuple[str, ...]]) -> None:
        tokens = lowering.tokens
        value: int | None = 0
        for start, end in tokens.split(0, tokens.count):
            equals = tokens.find(("=",), start, end)
            if equals < end:
                value = self.evaluate(lowering, equals + 1, end, scopes[0])
            elif end > start + 1:  # a macro, which may stand for any number of enumerators
                value = None
            if is_identifier(tokens.words[start]):
                for scope in scopes:
                    self.define(scope, tokens.words[start], value)
            value = None if value is None else value + 1

    def evaluate(
        self, lowering: Lowering, start: int, end: int, scope: tuple[str, ...]
    ) -> int | None:
        if end - start > _MAX_TOKENS:
            return None
        try:
            return self._fold(lowering.expression(start, end), scope)
        except (ParseError, UnreadableError):
            return None

    def _fold(self, expression: ir.Expr, scope: tuple[str, ...]) -> int | None:
        match expression:
            case ir.Constant(value=int(value)):
                return int(value)
            case ir.Name(id=name, type_arguments=(), scope_arguments=()):
                keys = ("::".join((*scope[:size], name)) for size in range(len(scope), -1, -1))
                known = (key for key in keys if key in self._values or key in self._ambiguous)
                return self._values.get(next(known, ""))
            case ir.Cast(operand=operand) | ir.Sequence(items=(operand,)):
                return self._fold(operand, scope)
            case ir.Unary(operator="-", operand=operand):
                inner = self._fold(operand, scope)
                return None if inner is None else -inner
            case ir.Binary(operator=symbol) if symbol in _OPERATORS:
                left, right = (
                    self._fold(expression.left, scope),
                    self._fold(expression.right, scope),
                )
                result = None if left is None or right is None else _OPERATORS[symbol](left, right)
                return result if result is not None and abs(result) < 2**64 else None
        return None

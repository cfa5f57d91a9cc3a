"""The numbers in a registration, which may be given by a constant, a lambda or a function."""

from __future__ import annotations

import operator
from collections.abc import Callable

from gradlint import ir
from gradlint.outline import Definition, UnreadableError
from gradlint.source import Source

FunctionLookup = Callable[[str, Source], list[Definition]]
ConstantLookup = Callable[[str, Source], int | None]
Pairs = tuple[tuple[int, int], ...]

_ARITHMETIC: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
}


class ValueReader:
    def __init__(self, functions: FunctionLookup, constant: ConstantLookup) -> None:
        self._functions = functions
        self._constant = constant

    def count(self, value: ir.Expr) -> int | None:
        """None unless the number is always the same."""
        if (number := self._integer(value)) is not None:
            return number
        numbers = {self._integer(result) for result in self._results(value)}
        return numbers.pop() if len(numbers) == 1 else None

    def pairs(self, function: ir.Expr) -> Pairs | None:
        """Every pair that a function may return in its list; None if one cannot be read."""
        results = self._results(function)
        return self._joined(results) if results else None

    def _results(self, value: ir.Expr) -> list[ir.Expr | None]:
        function = value.function if isinstance(value, ir.Lambda) else None
        if isinstance(value, ir.Name):
            named = self._functions(value.id.rpartition("::")[2], value.span.source)
            try:
                function = named[0].lower() if named else None
            except UnreadableError:
                return []
        nodes = ir.walk(function, into_functions=False) if function else ()
        return [node.value for node in nodes if isinstance(node, ir.Return)]

    def _integer(self, value: ir.Expr | None) -> int | None:
        match value:
            case ir.Constant(value=int(number)):
                return number
            case ir.Cast():
                return self._integer(value.operand)
            case ir.Name():
                return self._constant(value.id, value.span.source)
            case ir.Binary() if value.operator in _ARITHMETIC:
                left, right = self._integer(value.left), self._integer(value.right)
                if left is not None and right is not None:
                    return _ARITHMETIC[value.operator](left, right)
        return None

    def _pairs_in(self, value: ir.Expr | None) -> Pairs | None:
        match value:
            # A constructor or `make_pair`; any other call may return anything.
            case ir.Call(function=ir.Name(id=name)) if name.endswith(("vector", "pair")):
                items = value.arguments
            case ir.Sequence():
                items = value.items
            case ir.Conditional():
                return self._joined([value.then, value.otherwise])
            case _:
                return None
        match [self._integer(item) for item in items]:
            case [int(first), int(second)]:
                return ((first, second),)
        return self._joined(list(items))

    def _joined(self, values: list[ir.Expr | None]) -> Pairs | None:
        lists = [self._pairs_in(value) for value in values]
        if None in lists:
            return None
        return tuple(dict.fromkeys(pair for pairs in lists for pair in pairs or ()))

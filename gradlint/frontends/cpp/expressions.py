"""Parse a normalised expression with tree-sitter, and lower its tree."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING, Literal

from gradlint import ir
from gradlint.frontends.cpp import words as kinds
from gradlint.frontends.cpp.limits import MAX_EXPRESSION_DEPTH, TOO_DEEP
from gradlint.frontends.cpp.normalise import Normalised
from gradlint.frontends.cpp.tokens import ParseError
from gradlint.outline import UnreadableError
from gradlint.source import Source, Span

if TYPE_CHECKING:
    from tree_sitter import Node, Parser

# After `return`, nothing can be taken for a declaration.
_PREFIX = b"return "
_BINARY = {"&&": "and", "||": "or", "xor": "^"}
_UNARY: dict[str, Literal["-", "+", "~", "not", "deref", "address"]] = {
    "-": "-",
    "+": "+",
    "~": "~",
    "!": "not",
    "not": "not",
    "*": "deref",
    "&": "address",
}


@cache
def _parser() -> Parser:
    """The CUDA grammar is that of C++ and more, so it serves for every file."""
    import tree_sitter
    import tree_sitter_cuda

    return tree_sitter.Parser(tree_sitter.Language(tree_sitter_cuda.language()))


def lower(source: Source, normalised: Normalised) -> ir.Expr:
    if len(normalised.holes) == 1 and not normalised.text.strip(b"_"):
        return normalised.holes[normalised.offset]
    root = _parser().parse(_PREFIX + normalised.text + b";").root_node
    if root.has_error or root.child_count != 1:
        raise ParseError
    return _Tree(source, normalised).lower(root.children[0].children[1], 0)


class _Tree:
    def __init__(self, source: Source, normalised: Normalised) -> None:
        self._source = source
        self._holes = normalised.holes
        self._casts = normalised.casts
        self._shift = normalised.offset - len(_PREFIX)

    def lower(self, node: Node, depth: int) -> ir.Expr:
        kind = node.type
        start = node.start_byte + self._shift
        if kind in ("identifier", "field_identifier"):
            if start not in self._holes:
                raise ParseError
            return self._holes[start]
        if depth > MAX_EXPRESSION_DEPTH:
            raise UnreadableError(TOO_DEEP)
        span = Span(self._source, start, node.end_byte + self._shift)
        children = node.children
        if kind == "call_expression":
            return self._call(span, children, depth + 1)
        if kind == "subscript_expression":
            children = [children[0], *children[1].children]
        operands = []
        operator = ""
        for child in children:
            if child.is_named:
                operands.append(self.lower(child, depth + 1))
            elif not operator:
                operator = child.type
                if operator == ">":  # or a `<` in disguise
                    operator = chr(self._source.data[child.start_byte + self._shift])
        return self._combine(kind, span, operator, operands)

    def _combine(self, kind: str, span: Span, operator: str, operands: list[ir.Expr]) -> ir.Expr:
        match kind, operands:
            case "binary_expression" | "comma_expression", [left, right]:
                return ir.Binary(span, _BINARY.get(operator, operator), left, right)
            case "field_expression", [base, ir.Name() as member] if operator in (".", "->"):
                name = member.id.rpartition("::")[2]
                return ir.Attribute(span, base, name, member.type_arguments, operator == "->")
            case "subscript_expression", [base, index]:
                return ir.Index(span, base, index)
            case "assignment_expression", [target, value]:
                return ir.Assign(span, target, value, operator[:-1])
            case "parenthesized_expression", [inner]:
                return inner
            case "unary_expression" | "pointer_expression", [operand] if operator in _UNARY:
                if cast := self._casts.get(span.offsets[0]):
                    return ir.Cast(span, cast, operand)
                return ir.Unary(span, _UNARY[operator], operand)
            case "update_expression", [target]:
                return ir.Assign(span, target, ir.Constant(span, 1), operator[0])
            case "conditional_expression", [condition, then, otherwise]:
                return ir.Conditional(span, condition, then, otherwise)
            case "delete_expression" | "conditional_expression" | "field_expression", _:
                return ir.Unknown(span, tuple(operands))
        raise ParseError

    def _call(self, span: Span, children: list[Node], depth: int) -> ir.Expr:
        function = self.lower(children[0], depth)
        launch = self._prepared(children[1]) if len(children) > 2 else None
        arguments = self._prepared(children[-1])
        if arguments is None:
            arguments = tuple([self.lower(child, depth) for child in children[-1].named_children])
        if isinstance(function, ir.Name) and len(arguments) == 1:
            if function.id in kinds.CASTS and function.type_arguments:
                return ir.Cast(span, function.type_arguments[0], arguments[0])
            if function.id.removeprefix("std::") in kinds.BUILTIN_TYPES:
                return ir.Cast(span, ir.Type(function.id), arguments[0])
        return ir.Call(span, function, arguments, launch=launch)

    def _prepared(self, node: Node) -> tuple[ir.Expr, ...] | None:
        """The items of a list that was lowered during normalisation."""
        hole = self._holes.get(node.start_byte + self._shift)
        return hole.items if isinstance(hole, ir.Sequence) else None

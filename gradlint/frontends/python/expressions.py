"""Lowering of libcst expressions."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator
from functools import partial, reduce
from typing import Any, Literal

import libcst as cst

from gradlint import ir
from gradlint.frontends.python.fragment import Fragment, NodeSpan
from gradlint.source import Span

_SINGLETONS = {"None": None, "True": True, "False": False}
_UNARY: dict[type, Literal["-", "+", "~", "not"]] = {
    cst.Minus: "-",
    cst.Plus: "+",
    cst.BitInvert: "~",
    cst.Not: "not",
}
_BINARY = {
    "Add": "+", "Subtract": "-", "Multiply": "*", "Divide": "/", "FloorDivide": "//",
    "Modulo": "%", "Power": "**", "MatrixMultiply": "@", "LeftShift": "<<", "RightShift": ">>",
    "BitAnd": "&", "BitOr": "|", "BitXor": "^", "And": "and", "Or": "or",
    "Equal": "==", "NotEqual": "!=", "LessThan": "<", "LessThanEqual": "<=", "GreaterThan": ">",
    "GreaterThanEqual": ">=", "In": "in", "NotIn": "not in", "Is": "is", "IsNot": "is not",
}  # fmt: skip
_SEQUENCES: dict[type, Literal["tuple", "list", "set"]] = {
    cst.Tuple: "tuple",
    cst.List: "list",
    cst.Set: "set",
}


def spelling(operator: cst.CSTNode) -> str:
    """Of a binary operator, or of the operator in an augmented assignment."""
    return _BINARY[type(operator).__name__.removesuffix("Assign")]


class ExpressionLowering:
    def __init__(self, fragment: Fragment) -> None:
        self.span: Callable[[cst.CSTNode], Span] = partial(NodeSpan, fragment)

    def expression(self, node: cst.CSTNode) -> ir.Expr:
        return _FORMS.get(type(node), ExpressionLowering._unknown)(self, node)

    def optional(self, node: cst.CSTNode | None) -> ir.Expr | None:
        return None if node is None else self.expression(node)

    def parameters(self, node: cst.Parameters) -> tuple[ir.Parameter, ...]:
        found = [self._parameter(each, "plain") for each in (*node.posonly_params, *node.params)]
        if isinstance(node.star_arg, cst.Param):
            found.append(self._parameter(node.star_arg, "variadic"))
        found += [self._parameter(each, "keyword") for each in node.kwonly_params]
        if node.star_kwarg:
            found.append(self._parameter(node.star_kwarg, "keywords"))
        return tuple(found)

    def _parameter(
        self, node: cst.Param, kind: Literal["plain", "keyword", "variadic", "keywords"]
    ) -> ir.Parameter:
        annotation, default = self.annotation(node.annotation), self.optional(node.default)
        return ir.Parameter(self.span(node.name), node.name.value, annotation, default, kind)

    def annotation(self, node: cst.Annotation | None) -> ir.Type | None:
        return None if node is None else _as_type(self.expression(node.annotation))

    def _unknown(self, node: cst.CSTNode) -> ir.Expr:
        return ir.Unknown(self.span(node), tuple(self._parts(node)))

    def _parts(self, node: cst.CSTNode) -> Iterator[ir.Expr]:
        for child in node.children:
            if isinstance(child, cst.BaseExpression):
                yield self.expression(child)
            else:
                yield from self._parts(child)

    def _name(self, node: cst.Name) -> ir.Expr:
        if node.value in _SINGLETONS:
            return ir.Constant(self.span(node), _SINGLETONS[node.value])
        return ir.Name(self.span(node), node.value)

    def _ellipsis(self, node: cst.Ellipsis) -> ir.Expr:
        return ir.Name(self.span(node), "Ellipsis")

    def _number(self, node: cst.Integer | cst.Float) -> ir.Expr:
        try:
            value = int(node.value, 0) if isinstance(node, cst.Integer) else float(node.value)
        except ValueError:
            return ir.Unknown(self.span(node))
        return ir.Constant(self.span(node), value)

    def _string(self, node: cst.SimpleString) -> ir.Expr:
        if "b" in node.prefix:
            return ir.Unknown(self.span(node))
        if "\\" not in node.value:
            return ir.Constant(self.span(node), node.raw_value)
        try:
            with warnings.catch_warnings(action="ignore"):  # of invalid escapes
                return ir.Constant(self.span(node), str(node.evaluated_value))
        except (SyntaxError, ValueError):
            return ir.Unknown(self.span(node))

    def _concatenation(self, node: cst.ConcatenatedString) -> ir.Expr:
        left, right = self.expression(node.left), self.expression(node.right)
        if isinstance(left, ir.Constant) and isinstance(right, ir.Constant):
            return ir.Constant(self.span(node), f"{left.value}{right.value}")
        return ir.Unknown(self.span(node), (left, right))

    def _attribute(self, node: cst.Attribute) -> ir.Expr:
        return ir.Attribute(self.span(node), self.expression(node.value), node.attr.value)

    def _subscript(self, node: cst.Subscript) -> ir.Expr:
        span = self.span(node)
        items = tuple(self.expression(element.slice) for element in node.slice)
        is_tuple = len(items) > 1 or isinstance(node.slice[0].comma, cst.Comma)
        index = ir.Sequence(span, items, "tuple") if is_tuple else items[0]
        return ir.Index(span, self.expression(node.value), index)

    def _starrable(self, node: cst.Index | cst.Arg) -> ir.Expr:
        value = self.expression(node.value)
        return ir.Unary(self.span(node), "splat", value) if node.star else value

    def _slice(self, node: cst.Slice) -> ir.Expr:
        return ir.Slice(self.span(node), *map(self.optional, (node.lower, node.upper, node.step)))

    def _call(self, node: cst.Call) -> ir.Expr:
        arguments, keywords = [], []
        for argument in node.args:
            if argument.keyword or argument.star == "**":
                name = argument.keyword.value if argument.keyword else None
                value = self.expression(argument.value)
                keywords.append(ir.Keyword(self.span(argument), name, value))
            else:
                arguments.append(self._starrable(argument))
        function = self.expression(node.func)
        return ir.Call(self.span(node), function, tuple(arguments), tuple(keywords))

    def _unary(self, node: cst.UnaryOperation) -> ir.Expr:
        operator = _UNARY[type(node.operator)]
        return ir.Unary(self.span(node), operator, self.expression(node.expression))

    def _binary(self, node: cst.BinaryOperation | cst.BooleanOperation) -> ir.Expr:
        left, right = self.expression(node.left), self.expression(node.right)
        return ir.Binary(self.span(node), spelling(node.operator), left, right)

    def _comparison(self, node: cst.Comparison) -> ir.Expr:
        span, left = self.span(node), self.expression(node.left)
        links = []
        for link in node.comparisons:
            right = self.expression(link.comparator)
            links.append(ir.Binary(span, spelling(link.operator), left, right))
            left = right
        return reduce(partial(ir.Binary, span, "and"), links)

    def _conditional(self, node: cst.IfExp) -> ir.Expr:
        parts = map(self.expression, (node.test, node.body, node.orelse))
        return ir.Conditional(self.span(node), *parts)

    def _walrus(self, node: cst.NamedExpr) -> ir.Expr:
        return ir.Assign(self.span(node), self.expression(node.target), self.expression(node.value))

    def _sequence(self, node: cst.Tuple | cst.List | cst.Set) -> ir.Expr:
        items = tuple(map(self.expression, node.elements))
        return ir.Sequence(self.span(node), items, _SEQUENCES[type(node)])

    def _inner(self, node: cst.Element) -> ir.Expr:
        return self.expression(node.value)

    def _await(self, node: cst.Await) -> ir.Expr:
        return self.expression(node.expression)

    def _splat(self, node: cst.StarredElement) -> ir.Expr:
        return ir.Unary(self.span(node), "splat", self.expression(node.value))

    def _dict(self, node: cst.Dict) -> ir.Expr:
        keys = tuple(
            self.expression(each.key)
            if isinstance(each, cst.DictElement)
            else ir.Unknown(self.span(each))
            for each in node.elements
        )
        values = tuple(self.expression(each.value) for each in node.elements)
        return ir.Mapping(self.span(node), keys, values)

    def _comprehension(self, node: cst.ListComp | cst.SetComp | cst.GeneratorExp) -> ir.Expr:
        return self._clauses(self.span(node), self.expression(node.elt), node.for_in)

    def _dict_comprehension(self, node: cst.DictComp) -> ir.Expr:
        span = self.span(node)
        entry = ir.Mapping(span, (self.expression(node.key),), (self.expression(node.value),))
        return self._clauses(span, entry, node.for_in)

    def _clauses(self, span: Span, element: ir.Expr, clause: cst.CompFor) -> ir.Expr:
        if clause.inner_for_in:
            element = self._clauses(span, element, clause.inner_for_in)
        target, iterable = self.expression(clause.target), self.expression(clause.iter)
        conditions = tuple(self.expression(each.test) for each in clause.ifs)
        return ir.Comprehension(span, element, target, iterable, conditions)

    def _lambda(self, node: cst.Lambda) -> ir.Expr:
        span = self.span(node)
        body = (ir.Return(self.span(node.body), self.expression(node.body)),)
        return ir.Lambda(span, ir.Function(span, "<lambda>", self.parameters(node.params), body))


def _as_type(expression: ir.Expr) -> ir.Type:
    """`A | B` is `Union[A, B]`; a quoted annotation has its text as the name."""
    match expression:
        case ir.Constant(value=value):
            return ir.Type(str(value))
        case ir.Binary(operator="|", left=left, right=right):
            return ir.Type("Union", (_as_type(left), _as_type(right)))
        case ir.Index(base=base, index=index):
            items = index.items if isinstance(index, ir.Sequence) else (index,)
            return ir.Type(_as_type(base).name, tuple(map(_as_type, items)))
    name = ir.dotted_name(expression)
    return ir.Type(name) if name else ir.Type("", value=expression)


_FORMS: dict[type, Callable[[ExpressionLowering, Any], ir.Expr]] = {
    cst.Name: ExpressionLowering._name,
    cst.Ellipsis: ExpressionLowering._ellipsis,
    cst.Integer: ExpressionLowering._number,
    cst.Float: ExpressionLowering._number,
    cst.SimpleString: ExpressionLowering._string,
    cst.ConcatenatedString: ExpressionLowering._concatenation,
    cst.Attribute: ExpressionLowering._attribute,
    cst.Subscript: ExpressionLowering._subscript,
    cst.Index: ExpressionLowering._starrable,
    cst.Slice: ExpressionLowering._slice,
    cst.Call: ExpressionLowering._call,
    cst.UnaryOperation: ExpressionLowering._unary,
    cst.BinaryOperation: ExpressionLowering._binary,
    cst.BooleanOperation: ExpressionLowering._binary,
    cst.Comparison: ExpressionLowering._comparison,
    cst.IfExp: ExpressionLowering._conditional,
    cst.NamedExpr: ExpressionLowering._walrus,
    cst.Tuple: ExpressionLowering._sequence,
    cst.List: ExpressionLowering._sequence,
    cst.Set: ExpressionLowering._sequence,
    cst.Element: ExpressionLowering._inner,
    cst.StarredElement: ExpressionLowering._splat,
    cst.Await: ExpressionLowering._await,
    cst.Dict: ExpressionLowering._dict,
    cst.ListComp: ExpressionLowering._comprehension,
    cst.SetComp: ExpressionLowering._comprehension,
    cst.GeneratorExp: ExpressionLowering._comprehension,
    cst.DictComp: ExpressionLowering._dict_comprehension,
    cst.Lambda: ExpressionLowering._lambda,
}

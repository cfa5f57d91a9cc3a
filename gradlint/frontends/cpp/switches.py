"""Group the statements of a switch into cases."""

from __future__ import annotations

from dataclasses import dataclass, field

from gradlint import ir
from gradlint.frontends.cpp.words import is_macro
from gradlint.source import Span


@dataclass(eq=False, slots=True)
class Label(ir.Stmt):
    """`case value:`, or `default:`. It never leaves the frontend."""

    value: ir.Expr | None


@dataclass(slots=True)
class _Case:
    span: Span
    labels: list[ir.Expr] = field(default_factory=list)
    body: list[ir.Stmt] = field(default_factory=list)
    is_default: bool = False
    generated: bool = False

    def finish(self) -> ir.Case:
        if self.generated and not _leaves(self.body):
            self.body.append(ir.Break(self.span))
        return ir.Case(self.span, tuple(self.labels), tuple(self.body), self.is_default)


def has_labels(statements: list[ir.Stmt]) -> bool:
    return any(type(statement) is Label for statement in statements)


def without_labels(statements: list[ir.Stmt]) -> ir.Body:
    """Where a label is not directly in its switch, control enters in a way the IR cannot say."""
    return tuple([ir.Unparsed(s.span) if type(s) is Label else s for s in statements])


def cases(statements: list[ir.Stmt]) -> tuple[list[ir.Stmt], tuple[ir.Case, ...]]:
    """The statements before the first case, and the cases.

    A macro that no label leads to must make its own: it is a case with an unknown label.
    """
    hoisted: list[ir.Stmt] = []
    found: list[_Case] = []
    for statement in statements:
        if isinstance(statement, Label):
            if not found or found[-1].body:
                found.append(_Case(statement.span))
            if statement.value is None:
                found[-1].is_default = True
            else:
                found[-1].labels.append(statement.value)
        elif _is_macro_use(statement) and (
            not found or found[-1].generated or _leaves(found[-1].body)
        ):
            span = statement.span
            found.append(_Case(span, [ir.Unknown(span)], [statement], generated=True))
        else:
            (found[-1].body if found else hoisted).append(statement)
    return hoisted, tuple(case.finish() for case in found)


def _is_macro_use(statement: ir.Stmt) -> bool:
    match statement:
        case ir.Evaluate(expression=ir.Call(function=ir.Name(id=name)) | ir.Name(id=name)):
            return is_macro(name)
        case ir.If(condition=ir.Name(id=name) | ir.Unary(operand=ir.Name(id=name))):
            arm = statement.then or statement.otherwise
            return name.startswith("#if") and bool(arm) and _is_macro_use(arm[0])
    return False


def _leaves(body: list[ir.Stmt]) -> bool:
    last = body[-1] if body else None
    while isinstance(last, ir.Block) and last.body:
        last = last.body[-1]
    return isinstance(last, ir.Break | ir.Continue | ir.Return | ir.Abort)

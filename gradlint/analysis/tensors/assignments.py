"""Assignments, and the statements that update a tensor in place."""

from __future__ import annotations

from typing import TYPE_CHECKING

from gradlint import ir
from gradlint.analysis.tensors import containers, indexing, names, operations
from gradlint.analysis.tensors.operations import Application
from gradlint.analysis.tensors.trace import Form
from gradlint.analysis.tensors.values import Items, Term, Value, terms_in

if TYPE_CHECKING:
    from gradlint.analysis.tensors.interpreter import Interpreter


def assign(run: Interpreter, node: ir.Assign) -> Value:
    value = _augment(run, node) if node.operator else run.evaluate(node.value)
    if node.operator and isinstance(node.target, ir.Name):
        run.rebind(node.target.id, value)
    else:
        store(run, node.target, value)
    return value


def store(run: Interpreter, target: ir.Expr, value: Value) -> None:
    match target:
        case ir.Name():
            run.bind(target.id, names.with_name(run, value, target.id))
        case ir.Sequence():
            _unpack(run, target, value)
        case ir.Attribute() if _is_raw(run, target):
            pass  # it swaps a tensor's contents, outside autograd
        case ir.Attribute():
            run.trace.escaped += terms_in(value)
            owner = run.evaluate(target.base)
            run.each(owner, lambda each: names.set_attribute(run, each, target.name, value))
        case ir.Index():
            base = run.evaluate(target.base)
            if written := indexing.set_item(run, base, run.evaluate(target.index), value):
                _rebind(run, target.base, written)


def _is_raw(run: Interpreter, target: ir.Attribute) -> bool:
    operation = run.vocabulary.functions.get(target.name)
    return (
        operation is not None
        and operation.returns == "raw"
        and names.is_data(run.evaluate(target.base))
    )


def _unpack(run: Interpreter, target: ir.Sequence, value: Value) -> None:
    values = containers.unpack(run, value, len(target.items))
    is_shifted = False
    for item, member in zip(target.items, values, strict=True):
        is_shifted |= isinstance(item, ir.Unary)
        name = item.operand if isinstance(item, ir.Unary) else item
        store(run, name, run.derived(None, value) if is_shifted else member)


def _augment(run: Interpreter, node: ir.Assign) -> Value:
    old, operand = run.evaluate(node.target), run.evaluate(node.value)
    name = run.vocabulary.operators.get(node.operator)

    def update(target: Value) -> Value:
        if isinstance(target, Items) and target.kind != "tuple" and node.operator == "+":
            containers.extend(run, target, operand)
            return target
        is_tensor = name and any(not term.is_scalar for term in terms_in(target))
        if not (name and is_tensor and names.is_data(target)) or isinstance(operand, Items):
            return run.binary(node.operator, target, operand)
        application = Application(
            run.vocabulary.functions[name], [target, operand], {}, Form.AUGMENTED
        )
        if not _is_part_of_tensor(node.target, target):
            return operations.apply(run, application)
        # The store that follows is the write.
        result = operations.compute(run, application)
        operations.keep(run, application, result)
        return result

    return update(old) if names.is_data(old) else run.each(old, update)


def _is_part_of_tensor(target: ir.Expr, value: Value) -> bool:
    return (
        isinstance(target, ir.Index)
        and isinstance(value, Term)
        and value.place.node is target
        and value.operation is not None
    )


def discard(run: Interpreter, expression: ir.Expr) -> None:
    """Evaluates a statement. After `x.add_(1)`, the name `x` is meant to have the new value."""
    known = len(run.trace.writes)
    value = run.evaluate(expression)
    writes = [write for write in run.trace.writes[known:] if write.result.place.frame is run.frame]
    if isinstance(expression, ir.Call) and writes and writes[-1].result in terms_in(value):
        for write in writes:
            write.statement = expression
        if len({write.home.storage for write in writes}) <= len(writes[-1].result.homes):
            _rebind(run, _updated_by(run, expression), value)
    elif isinstance(expression, ir.Call):
        run.trace.escaped += terms_in(value)


def _updated_by(run: Interpreter, expression: ir.Expr) -> ir.Expr:
    """The `x` of `x.mul_(a).add_(b)` and of `relu_(x)`."""
    while isinstance(expression, ir.Call):
        function = expression.function
        if isinstance(function, ir.Attribute) and run.vocabulary.lookup(function.name)[1]:
            root = (ir.dotted_name(function.base) or "").partition(".")[0]
            if not root or names.local(run, root):
                expression = function.base
                continue
        if not expression.arguments:
            break
        expression = expression.arguments[0]
    return expression


def _rebind(run: Interpreter, target: ir.Expr, written: Value) -> None:
    """Lets a variable stand for the new value of its own storage."""
    if isinstance(target, ir.Name) and (old := names.local(run, target.id)):
        storages = {home.storage for _, home, _ in operations.homes_of(run, old)}
        if all(home.storage in storages for _, home, _ in operations.homes_of(run, written)):
            run.rebind(target.id, written)

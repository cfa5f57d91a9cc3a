"""Subscripts, read and written."""

from __future__ import annotations

from gradlint.analysis.tensors import containers, operations
from gradlint.analysis.tensors.bounds import TESTS
from gradlint.analysis.tensors.machine import Machine
from gradlint.analysis.tensors.names import is_data
from gradlint.analysis.tensors.operations import Application
from gradlint.analysis.tensors.trace import Form
from gradlint.analysis.tensors.values import (
    NONE,
    Choice,
    Constant,
    Counter,
    External,
    Items,
    Slice,
    Table,
    Term,
    Value,
    assumed,
    key_of,
    terms_in,
)


def get_item(machine: Machine, base: Value, index: Value) -> Value:
    if is_data(base):
        return _get_data(machine, base, index)
    match base:
        case Choice():
            return machine.each(base, lambda each: get_item(machine, each, index))
        case Items() if isinstance(index, Slice):
            return containers.sliced(machine, base, index.bounds)
        case Items():
            return containers.item(machine, base, index)
        case Table():
            key = assumed(index)
            if isinstance(key, Constant) and key.value in base.entries:
                return machine.narrow(base.entries[key.value])
    return machine.member(base, key_of(index))


def _get_data(machine: Machine, base: Value, index: Value) -> Value:
    first = next(terms_in(base))
    if first.is_scalar:
        return machine.named(machine.scalar("item", base, index), first.name)
    if not _indexes_tensor(base, index):
        label = index.value if isinstance(index, Constant) and isinstance(index.value, str) else ""
        return machine.member(base, key_of(index), label)
    if _is_basic(index):
        slicing = machine.vocabulary.functions["__slice__"]
        return operations.apply(machine, Application(slicing, [base], {"index": index}))
    gathering = machine.vocabulary.functions["__getitem__"]
    return operations.apply(machine, Application(gathering, [base, index], {}))


def set_item(machine: Machine, base: Value, index: Value, value: Value) -> Value | None:
    """If the base is a tensor, gives the term that stands for it from now on."""
    if is_data(base) and _indexes_tensor(base, index):
        return _set_data(machine, base, index, value)
    if isinstance(base, Choice):
        machine.each(base, lambda each: set_item(machine, each, index, value) or NONE)
    elif isinstance(base, Items):
        containers.set_item(machine, base, index, value)
    elif isinstance(base, Table):
        containers.set_entry(machine, base, index, value)
    else:
        machine.set_member(base, key_of(index), value)
    return None


def _set_data(machine: Machine, base: Value, index: Value, value: Value) -> Term:
    if isinstance(index, Term) and index.meaning in TESTS:
        operations.prove_tensor(index)
    storing = machine.vocabulary.functions["__setitem__"]
    application = Application(storing, [base, index, value], {}, Form.ITEM)
    result = operations.compute(machine, application)
    operations.overwrite(machine, application, result, operations.region(index))
    operations.keep(machine, application, result)
    return result


def _indexes_tensor(base: Value, index: Value) -> bool:
    """A plain subscript on an object of unknown type may as well be that of a list or a dict."""
    if any(term.is_tensor or (term.operation and not term.is_method) for term in terms_in(base)):
        return not (isinstance(index, Constant) and isinstance(index.value, str))
    if isinstance(index, Items):
        return any(isinstance(each, Slice | External) or each is NONE for _, each in index.entries)
    return (
        isinstance(index, Term) and not index.is_scalar and bool(index.is_tensor or index.operation)
    )


def _is_basic(index: Value) -> bool:
    if isinstance(index, Items):
        return index.kind == "tuple" and all(_is_basic(each) for _, each in index.entries)
    if isinstance(index, Term):
        return index.is_scalar
    return isinstance(index, Constant | Counter | Slice | External)

"""Calls: of the framework, of the project's own code, and of what is unknown."""

from __future__ import annotations

from typing import TYPE_CHECKING

from gradlint import ir
from gradlint.analysis.tensors import containers, names, operations, python_builtins, triage
from gradlint.analysis.tensors.machine import Machine
from gradlint.analysis.tensors.values import (
    NONE,
    Arguments,
    Choice,
    Class,
    Closure,
    Constant,
    External,
    Frame,
    Function,
    Gradient,
    Instance,
    Items,
    Layer,
    Partial,
    Table,
    Term,
    Value,
    alternatives,
    assumed,
    gradient_of,
    inputs_of,
    key_of,
    listed,
    terms_in,
)
from gradlint.analysis.tensors.vocabulary import Operation
from gradlint.outline import ClassDefinition, Definition, UnreadableError

if TYPE_CHECKING:
    from gradlint.analysis.tensors.interpreter import Interpreter

MAX_CALL_DEPTH = 6
_UNKNOWN_LAYER = Operation("the layer")


def call(run: Interpreter, callee: Value, arguments: Arguments) -> Value:
    run.step()
    match callee:
        case Choice():
            return run.each(callee, lambda each: call(run, each, arguments))
        case External():
            return _call_external(run, callee.path, arguments)
        case Layer():
            return operations.call_layer(run, callee, arguments)
        case Items(kind="chain") if arguments.positional:
            return _call_chain(run, callee, arguments.positional[0])
        case Instance():
            return _call_instance(run, callee, arguments)
        case Class():
            return Instance(callee.definition, run.node.span, arguments)
        case Function():
            return _call_function(run, callee, arguments)
        case Closure() if _can_enter(run, callee.function):
            callee.was_called = True
            host = callee.frame
            frame = Frame(host.source, host.definition, run.place, host, host.receiver)
            return run.invoke(callee.function, frame, arguments)
        case Partial():
            merged = arguments.after(*callee.arguments.positional)
            merged.keywords = callee.arguments.keywords | arguments.keywords
            return call(run, callee.callee, merged)
        case Term(default=default) if default and not isinstance(default, Constant):
            return call(run, default, arguments)
    return unknown_call(run, callee, arguments)


def unknown_call(machine: Machine, callee: Value, arguments: Arguments) -> Value:
    """Code that is not followed is taken to read its arguments and to return something new."""
    flag = machine.vocabulary.spelling["in_place_flag"]
    # Given sizes too, it would be a block, whose activation works on the block's own tensor.
    others = [
        *arguments.positional,
        *(each for key, each in arguments.keywords.items() if key != flag),
    ]
    is_activation = all(
        isinstance(each, Constant) and isinstance(each.value, str) for each in map(assumed, others)
    )
    if flag in arguments.keywords and is_activation:
        return Layer(_UNKNOWN_LAYER, {flag: arguments.keywords[flag]}, machine.place)
    values = [operations.read(machine, value) for value in arguments.values]
    return machine.derived(("call", key_of(callee)), *values)


def call_method(run: Interpreter, receiver: Value, name: str, arguments: Arguments) -> Value:
    if names.is_data(receiver):
        return _call_data_method(run, receiver, name, arguments)
    match receiver:
        case Choice():
            return run.each(receiver, lambda each: call_method(run, each, name, arguments))
        case Layer() | Items(kind="chain") if name in run.vocabulary.words["forward_methods"]:
            return call(run, receiver, arguments)
        case Layer() | Items() if name in run.vocabulary.words["fluent_methods"]:
            return receiver
        case Items():
            return containers.call_list_method(run, receiver, name, arguments)
        case Table():
            return containers.call_dict_method(run, receiver, name, arguments)
        case Instance() if not names.own_method(run.project, run.vocabulary, receiver.cls, name):
            if result := _call_module_method(run, receiver, name, arguments):
                return result
        case Constant():
            return run.scalar(name, receiver, *arguments.values)
    return call(run, names.attribute(run, receiver, name), arguments)


def _call_data_method(run: Interpreter, receiver: Value, name: str, arguments: Arguments) -> Value:
    vocabulary = run.vocabulary
    terms = list(terms_in(receiver))
    if name == vocabulary.spelling["declare_overwritten"]:
        declared = operations.homes_of(run, listed(arguments.values))
        run.trace.declared += [(guard, home.storage.origin) for _, home, guard in declared]
        return NONE
    is_tensor = any(term.is_tensor or term.operation for term in terms)
    operation, in_place = vocabulary.lookup(name)
    is_operation = vocabulary.knows(name) or in_place
    # Of an object of unknown type, `norm(x)` may be a layer, but `to(x)` is a conversion.
    is_conversion = operation.returns in ("same", "view")
    if is_tensor or is_conversion or (is_operation and gradient_of(receiver) is not Gradient.NONE):
        return operations.call_function(run, name, arguments.after(receiver), is_method=True)
    if name in vocabulary.words["metadata"]:
        return run.scalar(name, receiver, *arguments.values)
    with run.recording(operation.differentiable):
        return unknown_call(run, External(name), arguments.after(receiver))


def _call_module_method(
    run: Interpreter, instance: Instance, name: str, arguments: Arguments
) -> Value | None:
    """The methods that a module has from the framework."""
    vocabulary = run.vocabulary
    if name in vocabulary.words["fluent_methods"]:
        return instance
    if name in vocabulary.words["registrars"] and len(arguments.positional) > 1:
        key, value = arguments.positional[:2]
        label = key.value if isinstance(key, Constant) else f"<{run.steps}>"
        is_layer = name == vocabulary.spelling["add_layer"]
        return names.set_attribute(run, instance, str(label), value, is_layer=is_layer)
    if name in ("append", "extend", "insert"):
        names.build(run, instance)
        if isinstance(instance.inherited, Items):
            return containers.call_list_method(run, instance.inherited, name, arguments)
    return None


def call_super(run: Interpreter, name: str, arguments: Arguments) -> Value:
    instance, method = run.frame.receiver, run.frame.definition
    if not (isinstance(instance, Instance) and method and method.enclosing_class):
        return unknown_call(run, External(name), arguments)
    lineage = [instance.cls, *run.project.python.bases(instance.cls)]
    is_member = method.enclosing_class in lineage
    for base in lineage[lineage.index(method.enclosing_class) + 1 :] if is_member else ():
        if isinstance(base, ClassDefinition) and not names.api_path(run.vocabulary, base):
            for inherited in base.methods:
                if inherited.name == name:
                    return call(run, names.bind_method(inherited, instance), arguments)
    if name == "__init__":
        names.inherit(run, instance, arguments)
        return NONE
    names.build(run, instance)
    if instance.inherited and name in run.vocabulary.words["forward_methods"]:
        return call(run, instance.inherited, arguments)
    return unknown_call(run, External(name), arguments)


def _call_instance(run: Interpreter, instance: Instance, arguments: Arguments) -> Value:
    for name in sorted(run.vocabulary.words["forward_methods"]):
        if method := names.own_method(run.project, run.vocabulary, instance.cls, name):
            return call(run, Function(method, instance), arguments)
    names.build(run, instance)
    constructor = names.own_method(run.project, run.vocabulary, instance.cls, "__init__")
    if not (constructor and isinstance(instance.inherited, Items) and arguments.positional):
        return call(run, instance.inherited or NONE, arguments)
    # A chain has no forward, so its constructor answers for what its layers do to each other.
    outer = run.frame, run.node
    if run.frame.definition is not constructor:
        run.frame = Frame(constructor.source, constructor, run.place)
    result = _call_chain(run, instance.inherited, arguments.positional[0], constructor)
    run.frame, run.node = outer
    return result


def _call_chain(
    run: Interpreter, chain: Items, value: Value, host: Definition | None = None
) -> Value:
    entry = run.path
    for guard, layer in list(chain.entries):
        with run.under(guard) as reachable:
            if reachable:
                if host:
                    is_own = isinstance(layer, Layer) and layer.place.frame.definition is host
                    run.node = (
                        layer.place.node
                        if is_own and isinstance(layer, Layer)
                        else ir.Unknown(host.span)
                    )
                result = call(run, run.narrow(layer), Arguments([run.narrow(value)]))
                value = result if run.path == entry else run.updated(value, result)
    return run.narrow(value)


def _call_function(run: Interpreter, callee: Function, arguments: Arguments) -> Value:
    definition = callee.definition
    bound = arguments.after(callee.receiver) if callee.receiver else arguments
    if not run.is_building and triage.only_checks(definition):
        return NONE
    receiver = callee.receiver or next(iter(arguments.positional), None)
    if _is_worth_entering(run, definition, bound):
        try:
            function = definition.lower()
        except UnreadableError:
            function = None
        if function and _can_enter(run, function):
            frame = Frame(definition.source, definition, run.place, receiver=receiver)
            return run.invoke(function, frame, bound)
    chain = receiver.inherited if isinstance(receiver, Instance) else None
    if definition.name == "__init__" and isinstance(chain, Items):
        containers.forget(run, chain)  # or it would pass for an empty chain, which is an identity
    return unknown_call(run, External(definition.qualified_name), arguments)


def _is_worth_entering(run: Interpreter, definition: Definition, arguments: Arguments) -> bool:
    is_cheap = len(run.active) == 1 and triage.is_short(definition)
    if (run.is_tired and not is_cheap) or not triage.can_follow(definition, run.vocabulary):
        return False
    if run.is_building:
        return definition.name == "__init__" or run.vocabulary.suggests(
            "builder", triage.code_of(definition)
        )
    if not triage.handles_tensors(definition, run.vocabulary):
        return False
    plain = Constant | Term
    is_plain = all(
        isinstance(each, plain) for value in arguments.values for _, each in alternatives(value)
    )
    return not is_plain or gradient_of(*arguments.values) is not Gradient.NONE


def _can_enter(run: Interpreter, function: ir.Function) -> bool:
    return len(run.active) < MAX_CALL_DEPTH and run.active.count(function) < 2


def _call_external(run: Interpreter, path: str, arguments: Arguments) -> Value:
    vocabulary = run.vocabulary
    name, words = vocabulary.api_name(path), vocabulary.words
    if operation := vocabulary.layers.get(name):
        options = dict(zip(operation.options, arguments.positional, strict=False))
        return Layer(operation, options | arguments.keywords, run.place)
    if name in words["chains"]:
        return _make_chain(run, arguments)
    if name in words["lists"] | words["dicts"]:
        return (
            python_builtins.call(run, "list" if name in words["lists"] else "dict", arguments)
            or NONE
        )
    if name in words["weight_classes"]:
        return _make_weight(run, arguments)
    if name in words["wrappers"] and arguments.positional:
        return arguments.positional[0]
    if function := vocabulary.function_at(path):
        with run.recording(not path.startswith(tuple(words["unrecorded_modules"]))):
            return operations.call_function(run, function, arguments)
    if path in words["differentiators"]:
        return _differentiate(run, arguments)
    if result := python_builtins.call(run, path, arguments):
        return result
    if path.partition(".")[0] in words["foreign_packages"]:
        return run.scalar(path, *arguments.values)
    return unknown_call(run, External(path), arguments)


def _make_chain(run: Interpreter, arguments: Arguments) -> Items:
    chain = Items([], "chain")
    layers = arguments.spread or listed(arguments.positional)
    if len(arguments.positional) == 1 and isinstance(table := arguments.positional[0], Table):
        layers = listed(list(table.entries.values())) if table.exact else listed([run.term()])
    chain.entries, chain.exact = list(layers.entries), layers.exact
    return chain


def _differentiate(run: Interpreter, arguments: Arguments) -> Term:
    gradients = run.derived(None, *arguments.values)
    run.trace.escaped += inputs_of(gradients)
    flag = arguments.keywords.get(run.vocabulary.spelling["graph_flag"])
    is_recorded = isinstance(flag, Constant) and flag.value
    gradients.gradient = Gradient.LIKELY if is_recorded else Gradient.NONE
    gradients.is_derivative = True
    return gradients


def _make_weight(run: Interpreter, arguments: Arguments) -> Term:
    term = run.term()
    flags = [*arguments.positional[1:], *arguments.keywords.values()]
    is_frozen = any(isinstance(flag, Constant) and flag.value is False for flag in flags)
    term.is_tensor = True
    return term if is_frozen else names.weight(term)

"""Launches of Triton kernels, with the heuristics and the autotuner around them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from gradlint import ir
from gradlint.analysis.buffers.interpreter import memory
from gradlint.analysis.buffers.interpreter.inlining import follow, unknown_call
from gradlint.analysis.buffers.interpreter.machine import Arguments, Machine
from gradlint.analysis.buffers.interpreter.python_calls import call_definition, definition_of
from gradlint.analysis.buffers.interpreter.syntax import names_in
from gradlint.analysis.buffers.model.events import Launch, Mode
from gradlint.analysis.buffers.model.values import (
    Closure,
    Form,
    Items,
    Named,
    Scope,
    Symbol,
    Table,
    Value,
    View,
)
from gradlint.outline import Definition, UnreadableError, Variable

_RESTORING_KEYWORDS = ("reset_to_zero", "restore_value")
_HOOK_KEYWORDS = ("pre_hook",)


def launch(machine: Machine, kernel: Value, arguments: Arguments) -> Value:
    name = kernel.simple_name if isinstance(kernel, Named) else "a kernel chosen at run time"
    if not any(map(machine.carries, arguments.everything())):
        return Symbol(0)
    definition = definition_of(machine, kernel) if isinstance(kernel, Named) else None
    try:
        function = definition.lower() if definition else None
    except UnreadableError:
        function = None
    if definition is None or function is None:
        return unknown_call(machine, name, arguments)

    names = [parameter.name for parameter in function.parameters]
    given = dict(zip(names, arguments.values, strict=False)) | arguments.keywords
    launched = Launch(arguments.span, is_kernel=True)
    for decorator in function.decorators:
        if isinstance(decorator, ir.Call):
            role = (ir.dotted_name(decorator.function) or "").rpartition(".")[2]
            if machine.vocabulary.is_word("heuristics", role):
                given |= _heuristics(machine, definition, decorator, given)
            elif machine.vocabulary.is_word("autotuner", role):
                _tune(machine, definition, decorator, given, launched)
    pointers = {key: _as_pointer(machine, value) for key, value in given.items()}
    with machine.launching(launched):
        # The autotuner supplies the parameters that are missing, whatever their defaults.
        inner = replace(arguments, values=[], nodes=[], keywords=pointers)
        inner.is_open |= launched.tuner is not None
        call_definition(machine, definition, inner)
    return Symbol(0)


def _as_pointer(machine: Machine, value: Value) -> Value:
    if isinstance(value, Items):
        return machine.terms.items(
            (_as_pointer(machine, item) for item in value.items), ordered=value.ordered
        )
    return (
        memory.moved(machine, value, Form.POINTER) if memory.has_form(value, Form.HANDLE) else value
    )


def _heuristics(
    machine: Machine, kernel: Definition, decorator: ir.Call, given: dict[str, Value]
) -> dict[str, Value]:
    """Flags that are computed from the other arguments."""
    flags = {}
    for table in (*decorator.arguments, *(keyword.value for keyword in decorator.keywords)):
        if isinstance(table, ir.Mapping):
            for key, rule in zip(table.keys, table.values, strict=True):
                if isinstance(key, ir.Constant) and isinstance(rule, ir.Lambda):
                    closure = Closure(0, rule.function, Scope(None), kernel, None)
                    known = {name: Symbol(0, name) for name in _strings(rule)} | given
                    call = Arguments(decorator, [Table(0, known)], [None])
                    flags[str(key.value)] = follow(machine, closure, call)
    return flags


def _tune(
    machine: Machine, kernel: Definition, tuner: ir.Call, given: dict[str, Value], launch: Launch
) -> None:
    settings = {keyword.name: keyword.value for keyword in tuner.keywords}
    configs = settings.get("configs") or next(iter(tuner.arguments), None)
    nodes = [node for part in _with_globals(machine, kernel, tuner) for node in ir.walk(part)]
    restored = []
    for keyword in (node for node in nodes if isinstance(node, ir.Keyword)):
        if keyword.name in _RESTORING_KEYWORDS:
            restored += _named_arguments(machine, kernel, keyword.value, given)
        elif keyword.name in _HOOK_KEYWORDS:
            hooked = _named_arguments(machine, kernel, keyword.value, given)
            restored += hooked or given.values()
            _run_hook(machine, kernel, keyword, hooked or list(given.values()), bool(hooked))
    is_single = isinstance(configs, ir.Sequence) and len(configs.items) < 2
    if configs is not None and not is_single and None not in settings:
        launch.tuner = tuner.function.span
        parts = (part for value in restored for part in machine.reachable(value))
        launch.restored = frozenset(part.buffer for part in parts if isinstance(part, View))


def _run_hook(
    machine: Machine, kernel: Definition, hook: ir.Keyword, targets: list[Value], is_named: bool
) -> None:
    """A hook that names some arguments and zeroes, zeroes those."""
    text = " ".join(part.extent.text for part in _globals(machine, kernel, hook.value))
    zeroes = is_named and machine.vocabulary.occurs("zeroing", f"{hook.value.span.text} {text}")
    for target in targets:
        if zeroes:
            write = memory.Write(Mode.OVERWRITE, None, hook.span, is_zero=True)
            memory.store(machine, target, write)
        else:
            memory.escape(machine, target, "a hook of the autotuner", hook.span)


def _named_arguments(
    machine: Machine, kernel: Definition, root: ir.Node, given: dict[str, Value]
) -> list[Value]:
    names = (name for part in _with_globals(machine, kernel, root) for name in _strings(part))
    return [given[name] for name in names if name in given]


def _strings(root: ir.Node) -> list[str]:
    constants = (node.value for node in ir.walk(root) if isinstance(node, ir.Constant))
    return [value for value in constants if isinstance(value, str)]


def _with_globals(machine: Machine, kernel: Definition, root: ir.Node) -> Iterator[ir.Node]:
    """An expression, and the definitions of the module-level names in it."""
    yield root
    for found in _globals(machine, kernel, root):
        if isinstance(found, Variable) or found.source is kernel.source:
            try:
                yield found.lower()
            except UnreadableError:
                continue


def _globals(machine: Machine, kernel: Definition, root: ir.Node) -> list[Variable | Definition]:
    found = (machine.project.python.resolve(name, kernel.source) for name in names_in(root))
    return [symbol for symbol in found if isinstance(symbol, Variable | Definition)]

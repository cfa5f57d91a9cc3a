"""Which functions to start from, and running one with unknown arguments."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from gradlint.analysis.subject import Subject
from gradlint.analysis.tensors import names
from gradlint.analysis.tensors.interpreter import Interpreter
from gradlint.analysis.tensors.trace import Trace
from gradlint.analysis.tensors.values import (
    Arguments,
    Closure,
    Frame,
    Gradient,
    Instance,
    Place,
    Term,
)
from gradlint.analysis.tensors.vocabulary import Vocabulary
from gradlint.index.project import Project
from gradlint.outline import ClassDefinition, Definition
from gradlint.source import Source

_PROSE = re.compile(rb'(?s)""".*?"""|#[^\n]*|"[^"\n]*"')
_LAYER_CALL = re.compile(rb"\bself\.\w+\s*[(\[]|\bin self\.")


@dataclass(frozen=True)
class Root:
    """A function, and for a method the class of `self`."""

    definition: Definition
    cls: ClassDefinition | None


def uses(subject: Subject, vocabulary: Vocabulary) -> bool:
    """Whether a file imports the framework, or takes its types from a file that does."""
    source = subject.source
    if _imports(source, vocabulary):
        return True
    kinds = ("tensor_classes", "modules", "custom_functions")
    for name in (name for kind in kinds for name in vocabulary.words[kind]):
        if name.encode() in source.data and name in subject.outline.imports:
            symbol = subject.project.python.resolve(name, source)
            if (
                vocabulary.api_name(symbol)
                if isinstance(symbol, str)
                else _imports(symbol.extent.source, vocabulary)
            ):
                return True
    return False


def _imports(source: Source, vocabulary: Vocabulary) -> bool:
    package = vocabulary.package.encode()
    statement = rb"(?m)^[ \t]*(import|from)[ \t]+(\w+,\s*)*%b\b" % package
    return package in source.data and re.search(statement, source.data) is not None


def find_roots(subject: Subject, vocabulary: Vocabulary) -> Iterator[Root]:
    project = subject.project
    if any(names.extends(project, vocabulary, cls, "updaters") for cls in subject.outline.classes):
        return
    for function in subject.functions:
        if not _is_undifferentiated(function, vocabulary) and _is_triggered(function, vocabulary):
            yield Root(function, function.enclosing_class)
    # A subclass can break an inherited forward by the layers that it builds.
    flag = vocabulary.spelling["in_place_flag"].encode()
    for cls in subject.outline.classes if subject.focus is None else ():
        if flag in _code(cls):
            forward = project.python.method(cls, vocabulary.spelling["forward"])
            if forward and forward.enclosing_class is not cls:
                yield Root(forward, cls)


def _is_undifferentiated(function: Definition, vocabulary: Vocabulary) -> bool:
    decorators = re.findall(r"@([\w.]+)", function.header)
    return (
        vocabulary.suggests("undifferentiated", function.name)
        or vocabulary.suggests("foreign_decorator", function.header)
        or any(vocabulary.suggests("no_gradient", decorator) for decorator in decorators)
    )


def _is_triggered(function: Definition, vocabulary: Vocabulary) -> bool:
    """Lowering is slow, so the text must show a write, a singular operation, a mask or a layer."""
    code = _code(function)
    if _trigger(vocabulary.patterns["trigger"].pattern).search(code):
        return True
    return vocabulary.spelling["forward"] in function.name and bool(_LAYER_CALL.search(code))


@cache
def _trigger(pattern: str) -> re.Pattern[bytes]:
    return re.compile(pattern.encode())


def _code(definition: Definition | ClassDefinition) -> bytes:
    start, end = definition.span.offsets[0], definition.extent.offsets[1]
    return _PROSE.sub(b"", definition.span.source.data[start:end])


def run_root(project: Project, vocabulary: Vocabulary, root: Root) -> Trace:
    definition, cls = root.definition, root.cls
    function = definition.lower()
    frame = Frame(definition.source, definition)
    run = Interpreter(project, vocabulary, Place(function, frame))
    is_custom = cls is not None and names.extends(project, vocabulary, cls, "custom_functions")
    run.records_gradients = not is_custom
    arguments = Arguments(complete=False)
    parameters = [each for each in function.parameters if each.kind == "plain"]
    if cls and parameters and not names.decorated(definition, "staticmethod"):
        frame.receiver = names.bind_method(definition, Instance(cls, cls.span, None)).receiver
        arguments.positional.append(run.term() if is_custom else frame.receiver or run.term())
    elif is_custom and parameters and not project.python.method(cls, vocabulary.spelling["setup"]):
        arguments.positional.append(run.term())
    for parameter in parameters[len(arguments.positional) :]:
        run.node = parameter
        default = run.evaluate(parameter.default) if parameter.default else None
        run.trace.parameters.append(names.seed(run, parameter, default))
    arguments.positional += run.trace.parameters
    if cls and not is_custom and definition.name == vocabulary.spelling["forward"]:
        _trust_input(run.trace.parameters)
    run.invoke(function, frame, arguments)
    _run_closures(run, frame)
    return run.trace


def _trust_input(parameters: list[Term]) -> None:
    for first in parameters[:1]:
        if first.gradient is Gradient.MAYBE:
            first.gradient = Gradient.LIKELY


def _run_closures(run: Interpreter, frame: Frame) -> None:
    """The nested functions that are left for others to call."""
    for value in list(frame.variables.values()):
        is_unused = isinstance(value, Closure) and not value.was_called
        if is_unused and not run.vocabulary.suggests("undifferentiated", value.function.name):
            run.hand_out(run.call(value, Arguments(complete=False)))

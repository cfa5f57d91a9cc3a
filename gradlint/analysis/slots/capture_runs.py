"""Runs a capture method and its apply method for each number of inputs that they allow."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from gradlint import ir
from gradlint.analysis.slots.logic import NEVER, Guard
from gradlint.analysis.slots.machine import Machine
from gradlint.analysis.slots.state import SLOTS
from gradlint.analysis.slots.values import (
    CONTEXT,
    GRADIENTS,
    NONE,
    Constant,
    Input,
    Items,
    Opaque,
    Role,
    Value,
    certain,
)
from gradlint.analysis.slots.vocabulary import Vocabulary
from gradlint.index.project import Project
from gradlint.source import Language

# Operators with any number of inputs are tried with up to this many more than the code mentions.
_SPARE_INPUTS = 3
_INPUT_LIMIT = 32
_FLAG = re.compile(r"\bbool\s+(\w+)\s*(?:[={]\s*(true|false)\s*\}?)?\s*;")
_NUMBER = re.compile(r"\b(?:u?int\w*|size_t)\s+(\w+)\s*=\s*(-?\d{1,9})\s*;")
_LIST = re.compile(r"\bvector<\s*bool\s*>\s+(\w+)\s*;")


@dataclass(frozen=True)
class CapturePair:
    project: Project
    vocabulary: Vocabulary
    capture: ir.Function
    apply: ir.Function
    owner: str

    def runs(self) -> Iterator[CaptureRun]:
        fields, largest = self.initial_fields(), self.largest_count()
        least = self.least_inputs()
        for count in range(least, max(largest, least) + 1):
            yield CaptureRun(self, count, fields, largest, {})

    def least_inputs(self) -> int:
        """The fewest inputs that any builder gives to an operator which this class serves."""
        words = self.vocabulary.captures
        registration = rf'{words["registration"]}\(\s*"(\w+)",\s*{re.escape(self.owner)}\b'
        counts = []
        for name in re.findall(registration.encode(), self.apply.span.source.data):
            chain = re.compile(rb'%b\("%b"[^;]*' % (words["builder"].encode(), name))
            sources = self.project.mentioning(name.decode(), Language.CPP)
            chains = [text for source in sources for text in chain.findall(source.data)]
            single = rb'\.%b\("\w+"\)' % words["input"].encode()
            counts += [len(re.findall(single, text.partition(b"Build()")[0])) for text in chains]
        return min(max(min(counts, default=1), 1), _INPUT_LIMIT)

    def named_counts(self) -> set[int]:
        """The numbers of inputs that capture has a branch for."""
        length = f"{self.capture.parameters[1].name}.size()"
        return {
            node.right.value
            for node in ir.walk(self.capture)
            if isinstance(node, ir.Binary) and node.operator == "=="
            if isinstance(node.right, ir.Constant) and type(node.right.value) is int
            if node.left.span.text == length
        }

    def largest_count(self) -> int:
        numbers = [
            node.value
            for function in (self.capture, self.apply)
            for node in ir.walk(function)
            if isinstance(node, ir.Constant) and type(node.value) is int
        ]
        named = {node.id for node in ir.walk(self.capture) if isinstance(node, ir.Name)}
        constants = self.project.outline(self.capture.span.source).constants
        numbers += [n for name, n in constants.items() if name.rpartition("::")[2] in named]
        return max((n for n in numbers if n <= _INPUT_LIMIT), default=0) + _SPARE_INPUTS

    def initial_fields(self) -> dict[str, Value]:
        """The state is value-initialised, so a flag with no initialiser starts as false."""
        kind, source = self.capture.parameters[0].type, self.capture.span.source
        name = kind.simple_name if kind else ""
        classes = [each for each in self.project.outline(source).classes if each.name == name]
        text = "".join(
            e.extent.text for e in (classes or self.project.cpp.classes(name, source))[:1]
        )
        fields = {name: certain(Constant(start == "true")) for name, start in _FLAG.findall(text)}
        fields |= {name: certain(Constant(int(start))) for name, start in _NUMBER.findall(text)}
        return fields | {name: certain(Items((), is_list=True)) for name in _LIST.findall(text)}


class CaptureRun:
    """The pair on `count` inputs."""

    def __init__(
        self,
        pair: CapturePair,
        count: int,
        fields: Mapping[str, Value],
        most_outputs: int,
        overrides: Mapping[ir.Expr, int],
    ) -> None:
        self.count = count
        self.machine = machine = Machine(pair.project, pair.vocabulary, overrides)
        self.logic, self.trace = machine.logic, machine.trace
        machine.owner = pair.owner
        machine.heap.update(fields)
        machine.heap[SLOTS] = certain(Items((certain(NONE),) * count, Role.GRADIENTS, True))
        machine.abort(self.logic.negate(self.logic.either(map(self.logic.request, range(count)))))
        inputs = Items(tuple(certain(Input(slot)) for slot in range(count)), Role.INPUTS)
        outputs = self._outputs(most_outputs)
        self._call(pair.capture, certain(CONTEXT), certain(inputs), outputs)
        # The conditions under which the operator can have this many inputs.
        self.possible = self._possible()
        if self.possible:
            machine.in_backward = True
            machine.abort(self.logic.negate(self.possible))
            self._call(pair.apply, certain(CONTEXT), outputs, certain(GRADIENTS))
        self.gradients = machine.heap[SLOTS]
        self.completes = self.logic.without(self.possible, self.trace.aborted)

    def _outputs(self, most: int) -> Value:
        tensors = tuple(certain(Opaque(is_tensor=True)) for _ in range(most))
        value = certain(Items(tensors, Role.INCOMING))
        for count in range(most - 1, 0, -1):
            fewer = certain(Items(tensors[:count], Role.INCOMING))
            value = self.machine.select(self.logic.atom(("outputs", count)), fewer, value)
        return value

    def _call(self, function: ir.Function, *values: Value) -> None:
        names = (parameter.name for parameter in function.parameters)
        self.machine.run(function, dict(zip(names, values, strict=False)))

    def _possible(self) -> Guard:
        logic = self.logic
        overruns = (
            access.guard
            for access in self.trace.accesses
            if not access.fits and access.sequence.role in (Role.INPUTS, Role.INCOMING)
        )
        return logic.negate(logic.for_some_requests(logic.either((self.trace.rejected, *overruns))))

    def sized(self, low: int, high: int) -> Guard:
        """When the list of gradients ends up with a length in this range."""
        return self.logic.both(
            self.completes,
            self.logic.either(
                guard
                for leaf, guard in self.gradients.items()
                if isinstance(leaf, Items) and low <= len(leaf.items) <= high
            ),
        )

    def unknown(self) -> Guard:
        lost = (guard for leaf, guard in self.gradients.items() if not isinstance(leaf, Items))
        return self.logic.both(self.completes, self.logic.either(lost))

    def consistent(self) -> Guard:
        """When apply, too, works with this many inputs."""
        logic = self.logic
        other = logic.without(self.completes, self.sized(self.count, self.count))
        everything = dict.fromkeys(range(self.count), True)
        overruns = logic.either(each.guard for each in self.trace.accesses if not each.fits)
        odd = logic.either((logic.for_some_requests(other), logic.given(overruns, everything)))
        works = logic.for_some_requests(logic.either(each.guard for each in self.trace.stores))
        return logic.without(self.completes, odd) if logic.without(works, odd) else NEVER

    def stored(self, slot: int) -> Guard:
        """When a slot holds a gradient in the end."""
        return self.logic.either(
            self.logic.without(guard, leaf.items[slot].get(NONE, NEVER))
            for leaf, guard in self.gradients.items()
            if isinstance(leaf, Items) and slot < len(leaf.items)
        )

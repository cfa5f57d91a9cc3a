"""Checks one backward function: runs it, judges each gradient, and records the coverage."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from gradlint.analysis.buffers.faults import Faults, Kind
from gradlint.analysis.buffers.interpreter.dispatch import Interpreter
from gradlint.analysis.buffers.interpreter.entries import count_outputs, run_entry
from gradlint.analysis.buffers.interpreter.machine import Machine
from gradlint.analysis.buffers.judges.contents import judge_contents
from gradlint.analysis.buffers.judges.flow import find_uses
from gradlint.analysis.buffers.judges.gradient import Gradient
from gradlint.analysis.buffers.judges.mutation import judge_mutation, judge_sharing
from gradlint.analysis.buffers.judges.paths import Paths
from gradlint.analysis.buffers.judges.requests import judge_requests
from gradlint.analysis.buffers.judges.unwritten import judge_unwritten
from gradlint.analysis.buffers.model.events import Access, Escape, Fetch, Store
from gradlint.analysis.buffers.model.values import (
    HOLDS_BUFFER,
    Buffer,
    Choice,
    Items,
    Role,
    Value,
    View,
    is_null,
    parts,
)
from gradlint.analysis.buffers.recognition import Entry
from gradlint.analysis.buffers.vocabulary import vocabulary_of
from gradlint.analysis.logic import BudgetError
from gradlint.analysis.subject import Subject
from gradlint.diagnostics import Coverage, Status, Verdict
from gradlint.outline import UnreadableError


def check_entry(subject: Subject, entry: Entry) -> Faults:
    definition = entry.definition
    machine = Interpreter(
        subject.project, vocabulary_of(entry.framework, subject.vocabulary), definition
    )

    def cover(*verdicts: Verdict, lowered: bool = True) -> None:
        if not entry.pattern.is_forward:
            name, span = definition.qualified_name, definition.span
            subject.coverage.append(Coverage(name, span, entry.framework, verdicts, lowered))

    try:
        result = run_entry(machine, entry)
        tensors = list(_tensors(machine, entry, result))
        for tensor in tensors:
            _judge(tensor)
    except BudgetError as error:
        cover(Verdict("all", Status.UNKNOWN, f"the analysis budget: {error}"))
        return Faults()
    except UnreadableError:
        cover(Verdict("all", Status.UNKNOWN, "code that did not parse"), lowered=False)
        raise
    verdicts = [tensor.verdict for tensor in tensors if _is_listed(tensor)]
    cover(
        *verdicts, *_results_from_outside(machine, entry, result), lowered=not machine.met_unparsed
    )
    faults = Faults()
    for tensor in tensors:
        for fault in tensor.faults:
            faults.add(fault)
    return faults


def _is_listed(tensor: Gradient) -> bool:
    """A kernel's local tensors are listed only if something is wrong with them."""
    buffer = tensor.buffer
    return (
        buffer.role is Role.OUTPUT
        or buffer.allocation is not None
        or (buffer.is_written_here and bool(tensor.faults))
    )


def _always_aborts(tensor: Gradient) -> bool:
    return bool(tensor.paths.aborts) and not tensor.possible(tensor.request.wanted)


def _judge(tensor: Gradient) -> None:
    if not tensor.buffer.is_written_here:
        judge_mutation(tensor)
        return
    judge_sharing(tensor)
    runtime, buffer = tensor.machine.runtime, tensor.buffer
    names_others = sum(group == buffer.group for group, _ in runtime.requests) > 1
    if (
        buffer.role is Role.OUTPUT
        and buffer.key is None
        and names_others
        and runtime.has_computed_index
    ):
        tensor.doubt("a computed index")
        return
    explained = judge_requests(tensor)
    if any(fault.kind is Kind.WRONG_REQUEST for fault in tensor.faults):
        return
    if tensor.touched and not tensor.possible(tensor.request.wanted):
        tensor.doubt("checks that seem to stop every path")
    judge_contents(tensor)
    judge_unwritten(tensor, explained)
    if not tensor.touched and not tensor.faults and not _always_aborts(tensor):
        tensor.doubt("no write to it was found")


def _tensors(machine: Machine, entry: Entry, result: Value) -> Iterator[Gradient]:
    runtime = machine.runtime
    count = count_outputs(machine, entry)
    for family in runtime.families:
        if family.role == "gradients" and not machine.vocabulary.contract.allocates_outputs:
            count = max(count, _checked_count(machine, family.group), entry.pattern.registered)
            for key in range(count if (family.group, None) not in runtime.buffers else 0):
                runtime.member_buffer(family, key)
            for group, place in list(runtime.requests):
                if (
                    group == family.group
                    and place is not None
                    and machine.vocabulary.contract.output_form != "owner"
                ):
                    runtime.member_buffer(family, place)
    events: defaultdict[Buffer, list[Access]] = defaultdict(list)
    for event in machine.events:
        if isinstance(event, Access):
            events[event.buffer].append(event)
    paths = Paths(machine)
    returned = _returned_as_gradients(result)
    for buffer in runtime.buffers.values():
        own = _with_shared_events(machine, buffer, events)
        is_counted = isinstance(buffer.key, int) and buffer.key < count
        if _is_gradient(machine, buffer, events[buffer]):
            yield Gradient(
                buffer, paths, own, is_counted=is_counted, is_returned=buffer in returned
            )
    uses = find_uses(machine, result if entry.pattern.returns_gradients else machine.terms.none)
    for buffer, use in sorted(uses.items(), key=lambda pair: events[pair[0]][0].time):
        if not entry.pattern.is_forward:
            own = [event for event in events[buffer] if event.time < use.time]
            if not any(isinstance(event, Store) for event in own):
                own = events[buffer]  # what took it may have given a view of it, to be filled
            use.is_whole &= buffer.allocation is not None
            yield Gradient(
                buffer,
                paths,
                own,
                use.paths,
                is_scratch=not use.is_whole,
                is_in_helper=not entry.pattern.parameters,
            )


def _returned_as_gradients(result: Value) -> set[Buffer]:
    """Saved tensors among the results, and an incoming gradient if it is the only result.

    Beside other results it may well be passed through, as for a bias's addition.
    """
    values = [v for v in parts(result) if not isinstance(v, Items | Choice) and not is_null(v)]
    buffers = {value.buffer for value in parts(result, HOLDS_BUFFER) if isinstance(value, View)}
    return {buffer for buffer in buffers if buffer.role is Role.SAVED or len(values) == 1}


def _is_gradient(machine: Machine, buffer: Buffer, events: list[Access]) -> bool:
    """An object that owns data too is a gradient only if the code gets at that side of it."""
    is_named = any(
        group == buffer.group and key is not None for group, key in machine.runtime.buffers
    )
    if buffer.role is Role.OUTPUT and buffer.key is None and is_named:
        return bool(buffer.request.name) or any(isinstance(event, Store) for event in events)
    if buffer.role is not Role.OUTPUT or machine.vocabulary.contract.output_form != "owner":
        return True
    return any(isinstance(e, Store) or (isinstance(e, Fetch) and e.allocates) for e in events) or (
        bool(buffer.request.name) and any(isinstance(e, Escape) for e in events)
    )


def _checked_count(machine: Machine, group: str) -> int:
    """The number of outputs, if the function insists on one."""
    terms = machine.terms
    length = machine.runtime.length(group)
    if length not in terms.tested.values():
        return 0
    paths = Paths(machine)
    counts = [
        n
        for n, equal in terms.known_values(length)
        if not paths.possible(machine.logic.negate(equal))
    ]
    return int(counts[0]) if len(counts) == 1 else 0


def _with_shared_events(
    machine: Machine, buffer: Buffer, events: dict[Buffer, list[Access]]
) -> list[Access]:
    """What happens to an output at a computed index may happen to any of them, and the reverse."""
    own = events[buffer]
    if buffer.role is not Role.OUTPUT:
        return own
    others = [
        other
        for other in machine.runtime.buffers.values()
        if other is not buffer
        and other.role is Role.OUTPUT
        and other.group == buffer.group
        and None in (other.key, buffer.key)
    ]
    shared = [
        Escape(e.guard, e.span, e.frame, e.time, buffer, getattr(e, "cause", "a computed index"))
        for other in others
        for e in events[other]
        if isinstance(e, Store | Escape)
    ]
    return sorted([*own, *shared], key=lambda event: event.time) if shared else own


def _results_from_outside(machine: Machine, entry: Entry, result: Value) -> list[Verdict]:
    """Gradients that code out of reach has allocated and filled."""
    if not entry.pattern.returns_gradients:
        return []
    causes = (machine.unfollowed[part] for part in parts(result) if part in machine.unfollowed)
    return [Verdict("the result", Status.UNKNOWN, cause) for cause in dict.fromkeys(causes)]

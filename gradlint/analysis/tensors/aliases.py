"""The alias domain: writes to storage that something else still needs."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from gradlint.analysis.tensors.conditions import NEVER, Condition
from gradlint.analysis.tensors.trace import Form, Read, Save, Trace, Write
from gradlint.analysis.tensors.values import Gradient, Place, Term, terms_in

# Of the writes that follow a read or a save, one of the first few is to blame.
_MAX_SUSPECTS = 16


@dataclass(eq=False)
class StaleRead:
    """A value is read after a write that was meant for another branch."""

    write: Write
    read: Read

    @property
    def places(self) -> list[Place]:
        return [self.write.result.place, self.read.place]


@dataclass(eq=False)
class BrokenSave:
    """A write to what backward needs. If it is `private`, nothing else can see the write."""

    write: Write
    save: Save
    is_private: bool

    @property
    def places(self) -> list[Place]:
        return [self.write.result.place, self.save.by.place]


@dataclass(eq=False)
class RefusedWrite:
    """A write that autograd rejects at once: to a weight, or to one of several views."""

    write: Write
    origin: Term

    @property
    def places(self) -> list[Place]:
        return [self.write.result.place, *([] if self.origin.is_weight else [self.origin.place])]


AliasFault = StaleRead | BrokenSave | RefusedWrite


def find_alias_faults(trace: Trace) -> list[AliasFault]:
    """One fault for each write. An error that stops the run hides a wrong value."""
    if not trace.writes:
        return []
    stale = list(_stale_reads(trace))
    seen = {fault.write for fault in stale}
    faults: dict[object, AliasFault] = {}
    for fault in (*_refused_writes(trace), *_broken_saves(trace, seen), *stale):
        write = fault.write
        if isinstance(fault, StaleRead) and not _is_accident(trace, fault):
            continue
        faults.setdefault(write.layer or write.result.place.node, fault)
    return list(faults.values())


def _first_writes(trace: Trace, writes: list[Write], guard: Condition) -> Iterator[Write]:
    """The writes that come first on some path."""
    for write in writes:
        if trace.conditions.possible(guard, write.guard):
            yield write
            guard = trace.conditions.without(guard, write.guard)


def _stale_reads(trace: Trace) -> Iterator[StaleRead]:
    for read in trace.reads:
        home = read.home
        since = home.storage.writes[home.version : min(read.version, home.version + _MAX_SUSPECTS)]
        overlapping = [write for write in since if write.home.overlaps(home)]
        for write in _first_writes(trace, overlapping, read.guard):
            yield StaleRead(write, read)


def _is_accident(trace: Trace, fault: StaleRead) -> bool:
    """A write is deliberate if the old name is the only way to see its result, or if it is a
    statement that goes through a view or fills a buffer."""
    write, read = fault.write, fault.read
    if not write.is_recorded or write.home.is_untracked:
        return False
    if not (trace.is_differentiable(read.term) or trace.is_differentiable(write.target)):
        return False
    is_whole = write.form is Form.AUGMENTED and not write.home.region
    if write.is_statement and write.home.is_view and not is_whole:
        return False
    if write.is_statement and write.home.storage.origin.gradient is Gradient.NONE:
        return False
    if write.target.meaning == write.result.meaning == "relu":
        return False
    return trace.conditions.possible(trace.uses.get(write, NEVER), read.guard, write.guard)


def _broken_saves(trace: Trace, visible: set[Write]) -> Iterator[BrokenSave]:
    for save in trace.saves:
        writes = save.home.storage.writes[save.version : save.version + _MAX_SUSPECTS]
        if not writes or save.by not in trace.live or not trace.is_differentiable(save.by):
            continue
        if save.needed_by and not any(map(trace.is_differentiable, terms_in(save.needed_by))):
            continue
        harmful = [
            write
            for write in writes
            if not write.home.is_untracked or write.home.overlaps(save.home)
        ]
        for write in _first_writes(trace, harmful, save.guard):
            if write.form is not Form.AUGMENTED or _is_tensor(trace, write.target):
                is_local = write.home.storage.origin.operation is not None
                yield BrokenSave(write, save, is_local and write not in visible)


def _is_tensor(trace: Trace, term: Term) -> bool:
    return term in trace.tensors or term.gradient is Gradient.LIKELY


def _refused_writes(trace: Trace) -> Iterator[RefusedWrite]:
    for write in trace.writes:
        home = write.home
        origin = home.split_by or home.storage.origin
        is_refused = home.split_by or (origin.is_weight and origin.operation is None)
        if is_refused and write.is_recorded and write.target.gradient is Gradient.LIKELY:
            yield RefusedWrite(write, origin)

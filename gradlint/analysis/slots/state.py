"""The state of one run through forward and backward, and the record of what happened in it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from gradlint import ir
from gradlint.analysis.slots.logic import ALWAYS, NEVER, Guard
from gradlint.analysis.slots.values import (
    CONTEXT,
    GRADIENTS,
    NONE,
    UNBOUND,
    Items,
    Leaf,
    Opaque,
    Role,
    Value,
    Values,
    certain,
)
from gradlint.analysis.slots.vocabulary import Vocabulary
from gradlint.index.project import Project
from gradlint.source import Language, Span

# Keys of the heap that no attribute can have.
SAVED, REQUESTS, SLOTS = "<saved>", "<requests>", "<gradients>"


@dataclass(frozen=True)
class Read:
    """A look at an input's request. `index` is the expression that picks the input."""

    slot: int
    span: Span
    index: ir.Expr | None


@dataclass(frozen=True)
class Access:
    """A use of a sequence with a role: at one position, or unpacked into `count` names."""

    sequence: Items
    span: Span
    guard: Guard
    reached: Guard  # when this place is reached, with whichever sequence
    fits: bool
    position: int | None = None
    count: int | None = None


@dataclass(frozen=True)
class Naming:
    """A name that is given to an item of a sequence."""

    sequence: Items
    position: int
    name: str
    span: Span


@dataclass(frozen=True)
class Store:
    slot: int
    span: Span
    index: ir.Expr
    guard: Guard


@dataclass(frozen=True)
class Exit:
    """A return. `statement` is None at the end of the body."""

    statement: ir.Return | None
    value: Value
    guard: Guard


@dataclass
class Trace:
    reads: list[Read] = field(default_factory=list)
    accesses: list[Access] = field(default_factory=list)
    namings: list[Naming] = field(default_factory=list)
    stores: list[Store] = field(default_factory=list)
    # The calls that are not followed, and their results.
    calls: list[tuple[ir.Call, Opaque]] = field(default_factory=list)
    resizes: list[tuple[ir.Call, Guard]] = field(default_factory=list)
    # Operands that must be tensors, with when they are None or unbound and when they are reached.
    missing_operands: list[tuple[ir.Expr, Guard, Guard]] = field(default_factory=list)
    # Whole tuples of saved tensors that are used like one tensor.
    unopened: list[Span] = field(default_factory=list)
    # When each blank tensor is handed to something that may fill it.
    filled: dict[Leaf, Guard] = field(default_factory=dict)
    # Why the gradients to fill could not be followed: on some paths, and at all.
    escapes: list[tuple[str, Span]] = field(default_factory=list)
    losses: list[tuple[str, Span]] = field(default_factory=list)
    # A size given to the list of gradients that could not be worked out.
    unknown_size: Span | None = None
    # When a check fails that has nothing to do with requests.
    rejected: Guard = NEVER
    aborted: Guard = NEVER
    # The requests that are asserted not to be made.
    refused: Guard = NEVER


@dataclass
class Frame:
    function: ir.Function
    names: dict[str, Value] = field(default_factory=dict)
    exits: list[Exit] = field(default_factory=list)
    broken: Guard = NEVER
    continued: Guard = NEVER


class State(Values):
    """All paths are followed at once: `path` is the condition of the statement at hand.

    An abort does not narrow `path`, so that a request which is only asserted about does not seem
    to govern all that follows.
    """

    def __init__(
        self, project: Project, vocabulary: Vocabulary, overrides: Mapping[ir.Expr, int]
    ) -> None:
        super().__init__()
        self.project = project
        self.vocabulary = vocabulary
        # Literals to read as other numbers, to try a repair out.
        self.overrides = overrides
        self.trace = Trace()
        self.path = ALWAYS
        self.frames: list[Frame] = []
        self.heap: dict[str, Value] = {SAVED: certain(Items((), Role.SAVED))}
        self.in_backward = False
        # Unknown values that a check has shown to equal a number.
        self.learned: dict[Leaf | None, Value] = {}
        # The sequence and position of each expression that picked an item.
        self.picks: dict[ir.Expr, list[tuple[Items, int]]] = {}
        # The expression that picked each input last.
        self.input_indices: dict[int, ir.Expr] = {}

    @property
    def frame(self) -> Frame:
        return self.frames[-1]

    @property
    def is_cpp(self) -> bool:
        return self.frame.function.span.source.language is Language.CPP

    @property
    def live(self) -> Guard:
        return self.logic.without(self.path, self.trace.aborted)

    @contextmanager
    def assuming(self, condition: Guard) -> Iterator[None]:
        outer, self.path = self.path, self.logic.both(self.path, condition)
        yield
        self.path = outer

    def abort(self, condition: Guard = ALWAYS) -> None:
        failing = self.logic.both(self.path, condition)
        slots = self.logic.requests_in(failing)
        if SLOTS not in self.heap and [failing] == [self.logic.request(slot) for slot in slots]:
            # Code under a request that is refused still shows which gradients were meant.
            self.trace.refused = self.logic.either((self.trace.refused, failing))
            return
        self.trace.aborted = self.logic.either((self.trace.aborted, failing))

    def reject(self, condition: Guard) -> None:
        """An abort that marks the arguments themselves as invalid."""
        failing = self.logic.both(self.live, condition)
        self.trace.rejected = self.logic.either((self.trace.rejected, failing))
        self.abort(condition)

    def bind(self, name: str, value: Value) -> None:
        earlier = self.frame.names.get(name, certain(UNBOUND))
        self.frame.names[name] = self.select(self.path, value, earlier)

    def field(self, name: str) -> Value:
        return self.under(self.heap.get(name) or self.opaque(("field", name)), self.live)

    def set_field(self, name: str, value: Value) -> None:
        earlier = self.heap.get(name) or self.opaque(("field", name))
        self.heap[name] = self.select(self.path, value, earlier)

    def contents(self, value: Value) -> Value:
        """The list behind a pointer to the gradients; any other value is itself."""
        return self.field(SLOTS) if GRADIENTS in value else value

    def lose(self, cause: str, span: Span) -> None:
        self.trace.losses.append((cause, span))

    def hand_over(self, value: Value, cause: str, span: Span) -> None:
        """Code that is not followed gets this value."""
        for leaf, guard in value.items():
            if isinstance(leaf, Opaque) and leaf.is_blank:
                now = self.logic.both(self.path, guard)
                self.trace.filled[leaf] = self.logic.either((self.trace.filled.get(leaf, 0), now))
            elif isinstance(leaf, Items):
                for item in leaf.items:
                    self.hand_over(item, cause, span)
            elif leaf == GRADIENTS:
                self.trace.escapes.append((cause, span))
                self.set_field(SLOTS, certain(Opaque()))
            elif leaf == CONTEXT and not self.in_backward:
                self.lose(cause, span)
                self.set_field(SAVED, certain(Opaque()))

    def may_change(self, name: str) -> None:
        """A callee may fill a list, and in C++ define a tensor that it gets by reference."""
        value = self.under(self.frame.names.get(name, {}), self.live)
        is_list = any(isinstance(leaf, Items) and leaf.is_list for leaf in value)
        if is_list or (self.is_cpp and set(value) == {NONE}):
            self.bind(name, certain(Opaque()))

    def operand(self, node: ir.Expr, value: Value) -> Value:
        """Notes a value that arithmetic or a method call needs to be there."""
        missing = self.logic.either(value.get(leaf, NEVER) for leaf in (NONE, UNBOUND))
        if missing and self.in_backward and len(value) > 1:
            live = self.live
            self.trace.missing_operands.append((node, self.logic.both(live, missing), live))
        return value

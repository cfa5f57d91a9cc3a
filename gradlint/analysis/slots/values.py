"""What the slot analysis knows of a value: each thing it can be, and under which condition."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from enum import Enum, auto

from gradlint import ir
from gradlint.analysis.slots.logic import ALWAYS, NEVER, Guard, Logic
from gradlint.source import Span

_ALTERNATIVES_LIMIT = 64


class Role(Enum):
    """What a sequence holds, if the framework gave it a meaning."""

    PLAIN = auto()
    INPUTS = auto()
    INCOMING = auto()
    SAVED = auto()
    REQUESTS = auto()
    GRADIENTS = auto()


@dataclass(frozen=True, slots=True)
class Constant:
    """None is also an undefined tensor and a null pointer."""

    value: bool | int | float | str | None


@dataclass(frozen=True, slots=True)
class Input:
    """An argument of forward."""

    slot: int


@dataclass(frozen=True, slots=True)
class Reference:
    """An object that outlives a call: the context, or the list of gradients to fill."""

    name: str


@dataclass(frozen=True, slots=True)
class Unbound:
    """A local that has not been assigned."""


@dataclass(frozen=True, slots=True, eq=False)
class Opaque:
    """The result of an operation that is not followed."""

    operands: tuple[Value, ...] = ()
    is_tensor: bool = False
    is_blank: bool = False  # freshly allocated, and so far without a gradient in it
    start: Items | None = None  # the first items, if it is a sequence that goes on


@dataclass(frozen=True, slots=True, eq=False)
class Items:
    """A sequence. If it is not `exact`, it may really be shorter."""

    items: tuple[Value, ...]
    role: Role = Role.PLAIN
    is_list: bool = False
    exact: bool = True
    # How each item was written and where the whole was, unless it has been changed since.
    origins: tuple[ir.Expr | None, ...] = ()
    span: Span | None = None

    def with_items(self, items: Iterable[Value]) -> Items:
        return replace(self, items=tuple(items), origins=(), span=None)


@dataclass(frozen=True, slots=True)
class Cursor:
    """An iterator."""

    sequence: Items
    position: int


Leaf = Constant | Input | Reference | Unbound | Opaque | Items | Cursor
# The guards exclude each other. A value is never changed.
Value = dict[Leaf, Guard]

NONE, UNBOUND = Constant(None), Unbound()
CONTEXT, GRADIENTS = Reference("context"), Reference("gradients")


def certain(leaf: Leaf) -> Value:
    return {leaf: ALWAYS}


def only(value: Value) -> Leaf | None:
    return next(iter(value)) if len(value) == 1 else None


def integer(leaf: Leaf | None) -> int | None:
    return int(leaf.value) if isinstance(leaf, Constant) and isinstance(leaf.value, int) else None


def is_tensor(value: Value) -> bool:
    return any(isinstance(leaf, Opaque) and leaf.is_tensor for leaf in value)


class Values:
    """Operations on values, within one `Logic`."""

    def __init__(self) -> None:
        self.logic = Logic()
        self._results: dict[Hashable, Opaque] = {}

    def opaque(self, operation: Hashable, *operands: Value, is_tensor: bool = False) -> Value:
        """The same operation on the same operands gives the same result."""
        key = (operation, *(tuple(operand.items()) for operand in operands))
        if key not in self._results:
            self._results[key] = Opaque(operands, is_tensor)
        return certain(self._results[key])

    def boolean(self, guard: Guard) -> Value:
        return self.select(guard, certain(Constant(True)), certain(Constant(False)))

    def select(self, guard: Guard, then: Value, otherwise: Value) -> Value:
        return self.join([(then, guard), (otherwise, self.logic.negate(guard))])

    def join(self, parts: Iterable[tuple[Value, Guard]]) -> Value:
        joined: Value = {}
        for value, condition in parts:
            for leaf, inner in value.items():
                if (guard := self.logic.both(condition, inner)) != NEVER:
                    self._add(joined, leaf, guard)
        if len(joined) > _ALTERNATIVES_LIMIT or not joined:
            return certain(Opaque())
        return joined

    def _add(self, value: Value, leaf: Leaf, guard: Guard) -> None:
        """Lists of one length merge item by item, or each conditional store would double them."""
        if isinstance(leaf, Items) and not leaf.origins and leaf not in value:
            for other in value:
                if isinstance(other, Items) and _have_one_shape(leaf, other):
                    pairs = zip(leaf.items, other.items, strict=True)
                    leaf = leaf.with_items(
                        new if new is old else self.select(guard, new, old) for new, old in pairs
                    )
                    guard = self.logic.either((guard, value.pop(other)))
                    break
        value[leaf] = self.logic.either((value.get(leaf, NEVER), guard))

    def under(self, value: Value, condition: Guard) -> Value:
        """Without the alternatives that cannot occur."""
        if len(value) > 1:
            value = {k: guard for k, guard in value.items() if self.logic.both(guard, condition)}
        return value if len(value) > 1 else certain(next(iter(value), Opaque()))

    def truth(self, value: Value) -> Guard:
        return self.logic.either(
            self.logic.both(guard, self._truth(leaf)) for leaf, guard in value.items()
        )

    def _truth(self, leaf: Leaf) -> Guard:
        if isinstance(leaf, Constant):
            return ALWAYS if leaf.value else NEVER
        if isinstance(leaf, Items):
            return ALWAYS if leaf.items else NEVER
        return self.logic.atom(leaf)

    def equal(self, left: Value, right: Value) -> Guard:
        return self.logic.either(
            self.logic.both(first_guard, second_guard, self._equal(first, second))
            for first, first_guard in left.items()
            for second, second_guard in right.items()
        )

    def _equal(self, left: Leaf, right: Leaf) -> Guard:
        if left == right:
            return ALWAYS
        if all(isinstance(leaf, Constant) for leaf in (left, right)):
            return NEVER
        if NONE in (left, right) and any(map(_is_an_object, (left, right))):
            return NEVER
        return self.logic.atom(frozenset((left, right)))


def _is_an_object(leaf: Leaf) -> bool:
    return isinstance(leaf, Items) or (isinstance(leaf, Opaque) and leaf.is_blank)


def _have_one_shape(new: Items, old: Items) -> bool:
    shapes = [(len(each.items), each.role, each.is_list, each.exact) for each in (new, old)]
    return not old.origins and shapes[0] == shapes[1]

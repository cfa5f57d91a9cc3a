"""Reading, unpacking and changing sequences."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from gradlint import ir
from gradlint.analysis.slots.logic import Guard
from gradlint.analysis.slots.state import SLOTS, Access, Naming, Read, State, Store
from gradlint.analysis.slots.values import (
    NONE,
    Constant,
    Input,
    Items,
    Leaf,
    Opaque,
    Role,
    Value,
    certain,
    integer,
    is_tensor,
    only,
)
from gradlint.source import Span

LENGTH_LIMIT = 128


class Sequences(State):
    def each(self, value: Value, transform: Callable[[Items], Value | Leaf | None]) -> Value:
        """Applies a function to the sequences among the alternatives. None means unknown."""
        parts = []
        for leaf, guard in value.items():
            result = transform(leaf) if isinstance(leaf, Items) and leaf.exact else None
            if result is None:
                result = self.opaque(transform, certain(leaf))
            parts.append((result if isinstance(result, dict) else certain(result), guard))
        return self.join(parts)

    def length(self, value: Value) -> Value:
        return self.each(self.contents(value), _length)

    def concatenate(self, left: Value, right: Value) -> Value:
        def extend(first: Items) -> Value:
            if first.items and all(isinstance(leaf, Opaque) for leaf in right):
                return certain(Opaque((certain(first), right), start=first))
            return self.each(right, lambda second: _joined(first, second))

        return self.each(left, extend)

    def item(self, base: Value, index: Value, node: ir.Expr, index_node: ir.Expr) -> Value:
        parts = []
        for leaf, outer in self.contents(base).items():
            for key, inner in index.items():
                guard, position = self.logic.both(outer, inner), integer(key)
                if not self.logic.both(guard, self.live):
                    continue
                if isinstance(leaf, Items) and position is not None:
                    parts.append((self._pick(leaf, position, guard, node, index_node), guard))
                else:
                    whole = certain(leaf)
                    part = self.opaque("[]", whole, certain(key), is_tensor=is_tensor(whole))
                    parts.append((part, guard))
        return self.under(self.join(parts), self.live)

    def _pick(
        self, sequence: Items, position: int, guard: Guard, node: ir.Expr, index_node: ir.Expr
    ) -> Value:
        if position < 0 and not self.is_cpp:
            if not sequence.exact:
                return certain(Opaque())
            position += len(sequence.items)
        if not self._reach(sequence, position, guard, node.span):
            return certain(Opaque())
        item = sequence.items[position]
        if sequence.role is Role.REQUESTS:
            for slot in self.logic.requests_in(self.truth(item)):
                self.trace.reads.append(Read(slot, node.span, index_node))
        elif sequence.role is Role.INPUTS and isinstance(leaf := only(item), Input):
            self.input_indices[leaf.slot] = index_node
        self.picks.setdefault(node, []).append((sequence, position))
        return item

    def _reach(self, sequence: Items, position: int, guard: Guard, span: Span) -> bool:
        fits = 0 <= position < len(sequence.items)
        self._record(sequence, span, guard, fits, position=position)
        if not fits and SLOTS in self.heap:
            self.abort(guard)  # there, lists are indexed with a check
        return fits

    def _record(self, sequence: Items, span: Span, guard: Guard, fits: bool, **how: int) -> None:
        live = self.live
        if guard := self.logic.both(guard, live):
            self.trace.accesses.append(Access(sequence, span, guard, live, fits, **how))

    def slice(self, base: Value, bounds: list[Value]) -> Value:
        leaves = [only(bound) for bound in bounds]
        numbers = [integer(leaf) for leaf in leaves]
        known = all(leaf == NONE or integer(leaf) is not None for leaf in leaves)
        if not known or numbers[2] == 0 or not any(isinstance(leaf, Items) for leaf in base):
            return self.opaque("slice", base, *bounds, is_tensor=is_tensor(base))
        cut = slice(*numbers)
        return self.each(
            base, lambda whole: replace(whole, items=whole.items[cut], origins=whole.origins[cut])
        )

    def unpack(self, value: Value, targets: tuple[ir.Expr, ...], span: Span) -> list[Value]:
        """A value for each target."""
        star = next((i for i, target in enumerate(targets) if is_splat(target)), None)
        rows = []
        for leaf, guard in value.items():
            row = self._spread(leaf, guard, targets, star, span)
            unknown = [self.opaque(("part", i), certain(leaf)) for i in range(len(targets))]
            rows.append((row or unknown, guard))
        return [self.join((row[i], guard) for row, guard in rows) for i in range(len(targets))]

    def _spread(
        self, leaf: Leaf, guard: Guard, targets: tuple[ir.Expr, ...], star: int | None, span: Span
    ) -> list[Value] | None:
        if not isinstance(leaf, Items):
            return None
        items, spare = list(leaf.items), len(leaf.items) - len(targets)
        if not leaf.exact:
            return items[: len(targets)] if star is None and spare >= 0 else None
        fits = spare == 0 if star is None else spare >= -1
        self._record(leaf, span, guard, fits, count=len(targets) - (star is not None))
        if not fits:
            return None
        for position, target in enumerate(targets[:star]):
            if isinstance(target, ir.Name):
                self.trace.namings.append(Naming(leaf, position, target.id, target.span))
        if star is not None:
            rest = slice(star, star + spare + 1)
            items[rest] = [certain(Items(tuple(items[rest]), is_list=True))]
        return items

    def name_pick(self, name: str, span: Span, source: ir.Expr) -> None:
        for sequence, position in self.picks.get(source, ()):
            self.trace.namings.append(Naming(sequence, position, name, span))

    def with_item(
        self, base: Value, index: Value, item: Value, node: ir.Expr, index_node: ir.Expr
    ) -> Value:
        """The sequence after a store."""
        parts = []
        for leaf, outer in base.items():
            for key, inner in index.items():
                guard, position = self.logic.both(outer, inner), integer(key)
                if not (live := self.logic.both(guard, self.live)):
                    continue
                result = leaf
                if isinstance(leaf, Items) and position is None:
                    result = Opaque()
                    if leaf.role is Role.GRADIENTS:
                        self.trace.escapes.append(("an index that is not known", index_node.span))
                elif isinstance(leaf, Items) and position is not None:
                    position += len(leaf.items) if position < 0 and not self.is_cpp else 0
                    if self._reach(leaf, position, guard, node.span):
                        items = leaf.items
                        result = leaf.with_items((*items[:position], item, *items[position + 1 :]))
                        if leaf.role is Role.GRADIENTS and set(item) != {NONE}:
                            self.trace.stores.append(Store(position, node.span, index_node, live))
                parts.append((certain(result), guard))
        return self.join(parts)

    def resized(self, base: Value, size: Value, filler: Value) -> Value:
        def resize(old: Items) -> Value:
            return self.join(
                (certain(_resized(old, integer(leaf), filler)), guard)
                for leaf, guard in size.items()
            )

        return self.each(base, resize)


def is_splat(node: ir.Expr) -> bool:
    return isinstance(node, ir.Unary) and node.operator == "splat"


def _length(sequence: Items) -> Leaf:
    return Constant(len(sequence.items))


def _joined(first: Items, second: Items) -> Items | None:
    if len(first.items) + len(second.items) > LENGTH_LIMIT:
        return None
    origins = [each.origins or (None,) * len(each.items) for each in (first, second)]
    joined = first.with_items(first.items + second.items)
    return replace(joined, origins=origins[0] + origins[1]) if first.origins else joined


def _resized(old: Items, size: int | None, filler: Value) -> Leaf:
    if size is None or not 0 <= size <= LENGTH_LIMIT:
        return Opaque()
    return old.with_items((old.items + (filler,) * size)[:size])

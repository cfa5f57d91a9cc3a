"""Branch conditions as binary decision diagrams, so that both sides of a branch share one state."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import NewType

Condition = NewType("Condition", int)
NEVER = Condition(0)
ALWAYS = Condition(1)
_MAX_TEST_SIZE = 24


class Conditions:
    """Equal conditions are the same number. The newest atom is at the top of a diagram, so
    narrowing a path by one more test takes constant time."""

    def __init__(self) -> None:
        self._nodes = [(0, NEVER, NEVER), (0, ALWAYS, ALWAYS)]  # atom, if false, if true
        self._numbers: dict[tuple[int, Condition, Condition], Condition] = {}
        self._atoms: dict[Hashable, Condition] = {}
        self._cases: dict[Hashable, dict[Hashable, Condition]] = defaultdict(dict)
        self._matched: dict[Hashable, Condition] = {}
        self._conjunctions: dict[tuple[Condition, Condition], Condition] = {}
        self._sizes = [0, 0]
        self._meetings: dict[tuple[Condition, Condition], bool] = {}
        self._negations = {NEVER: ALWAYS, ALWAYS: NEVER}

    def __len__(self) -> int:
        """The work done so far."""
        return len(self._nodes) + len(self._meetings)

    def atom(self, key: Hashable) -> Condition:
        """A test of unknown outcome. The same key gives the same test."""
        if key not in self._atoms:
            self._atoms[key] = self._node(len(self._atoms) + 1, NEVER, ALWAYS)
        return self._atoms[key]

    def equals(self, subject: Hashable, constant: Hashable) -> Condition:
        """Like `atom`, but a subject equals at most one constant."""
        cases = self._cases[subject]
        if constant not in cases:
            earlier = self._matched.get(subject, NEVER)
            cases[constant] = self.without(self.atom((subject, "==", constant)), earlier)
            self._matched[subject] = self.either(earlier, cases[constant])
        return cases[constant]

    def negate(self, condition: Condition) -> Condition:
        if condition not in self._negations:
            atom, low, high = self._nodes[condition]
            negation = self._node(atom, self.negate(low), self.negate(high))
            self._negations[condition], self._negations[negation] = negation, condition
        return self._negations[condition]

    def both(self, first: Condition, second: Condition) -> Condition:
        if first > second:
            first, second = second, first
        if first == NEVER:
            return NEVER
        if first in (ALWAYS, second):
            return second
        result = self._conjunctions.get((first, second))
        if result is None:
            atom = max(self._nodes[first][0], self._nodes[second][0])
            (low, high), (other_low, other_high) = (
                self._split(first, atom),
                self._split(second, atom),
            )
            result = self._node(atom, self.both(low, other_low), self.both(high, other_high))
            self._conjunctions[first, second] = result
        return result

    def either(self, first: Condition, second: Condition) -> Condition:
        return self.negate(self.both(self.negate(first), self.negate(second)))

    def without(self, condition: Condition, excluded: Condition) -> Condition:
        return self.both(condition, self.negate(excluded))

    def any_of(self, conditions: Iterable[Condition]) -> Condition:
        result = NEVER
        for condition in conditions:
            result = self.either(result, condition)
        return result

    def possible(self, *conditions: Condition) -> bool:
        first, *rest = conditions
        for condition in rest[1:]:
            first = self.both(first, condition)
        return self._meet(first, rest[0] if rest else ALWAYS)

    def is_intricate(self, condition: Condition) -> bool:
        return self._sizes[condition] > _MAX_TEST_SIZE

    def simplified(self, condition: Condition) -> Condition:
        """An intricate test becomes an atom, which keeps the paths below it small."""
        return self.atom(("test", condition)) if self.is_intricate(condition) else condition

    def _meet(self, first: Condition, second: Condition) -> bool:
        """Like a conjunction, but it stops at the first solution and builds nothing."""
        if NEVER in (first, second) or ALWAYS in (first, second) or first == second:
            return NEVER not in (first, second)
        if (first, second) not in self._meetings:
            atom = max(self._nodes[first][0], self._nodes[second][0])
            sides = zip(self._split(first, atom), self._split(second, atom), strict=True)
            self._meetings[first, second] = any(self._meet(*side) for side in sides)
        return self._meetings[first, second]

    def _split(self, condition: Condition, atom: int) -> tuple[Condition, Condition]:
        top, low, high = self._nodes[condition]
        return (low, high) if top == atom else (condition, condition)

    def _node(self, atom: int, low: Condition, high: Condition) -> Condition:
        if low == high:
            return low
        node = (atom, low, high)
        if node not in self._numbers:
            self._numbers[node] = Condition(len(self._nodes))
            self._nodes.append(node)
            self._sizes.append(min(1 + self._sizes[low] + self._sizes[high], _MAX_TEST_SIZE + 1))
        return self._numbers[node]

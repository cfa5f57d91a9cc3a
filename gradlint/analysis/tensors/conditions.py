"""Branch conditions, so that both sides of a branch share one state."""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Hashable

from gradlint.analysis.logic import FALSE, TRUE, Formula, Logic

Condition = Formula
NEVER, ALWAYS = FALSE, TRUE
_MAX_TEST_SIZE = 24


class Conditions(Logic):
    def __init__(self) -> None:
        super().__init__(max_nodes=sys.maxsize)  # the interpreter counts them in its own budget
        self._atoms: dict[Hashable, Condition] = {}
        self._cases: dict[Hashable, dict[Hashable, Condition]] = defaultdict(dict)
        self._matched: dict[Hashable, Condition] = {}
        self._sizes = [0, 0]
        self._meetings: dict[tuple[Condition, Condition], bool] = {}

    def __len__(self) -> int:
        """The work done so far."""
        return len(self._nodes) + len(self._meetings)

    def atom(self, key: Hashable) -> Condition:
        """A test of unknown outcome. The same key gives the same test."""
        if key not in self._atoms:
            self._atoms[key] = self.variable()
        return self._atoms[key]

    def equals(self, subject: Hashable, constant: Hashable) -> Condition:
        """Like `atom`, but a subject equals at most one constant."""
        cases = self._cases[subject]
        if constant not in cases:
            earlier = self._matched.get(subject, NEVER)
            cases[constant] = self.without(self.atom((subject, "==", constant)), earlier)
            self._matched[subject] = self.either(earlier, cases[constant])
        return cases[constant]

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

    def _node(self, bit: int, low: Condition, high: Condition) -> Condition:
        node = super()._node(bit, low, high)
        if node == len(self._sizes):
            self._sizes.append(min(1 + self._sizes[low] + self._sizes[high], _MAX_TEST_SIZE + 1))
        return node

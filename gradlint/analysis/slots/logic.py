"""Conditions as reduced binary decision diagrams: equal conditions are the same number."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from functools import cache, reduce

Guard = int
NEVER: Guard = 0
ALWAYS: Guard = 1

_STEP_LIMIT = 200_000
# Requests are numbered from 0 and are tested first; all other conditions come after them.
REQUEST_LIMIT = 256
_LEAF = 1 << 30


class BudgetError(Exception):
    """A function has more combinations of conditions than are worth following."""


class Logic:
    def __init__(self) -> None:
        self._nodes = [(_LEAF, NEVER, NEVER), (_LEAF, ALWAYS, ALWAYS)]
        self._numbers: dict[tuple[int, Guard, Guard], Guard] = {}
        self._choices: dict[tuple[Guard, Guard, Guard], Guard] = {}
        self._atoms: dict[Hashable, int] = {}

    def request(self, slot: int) -> Guard:
        """The input at this position needs a gradient."""
        return self._node(slot, NEVER, ALWAYS)

    def atom(self, key: Hashable) -> Guard:
        """A condition of which nothing is known, except that it is the same for the same key."""
        variable = self._atoms.setdefault(key, REQUEST_LIMIT + len(self._atoms))
        return self._node(variable, NEVER, ALWAYS)

    def both(self, *guards: Guard) -> Guard:
        return reduce(lambda left, right: self._choose(left, right, NEVER), guards, ALWAYS)

    def either(self, guards: Iterable[Guard]) -> Guard:
        return reduce(lambda left, right: self._choose(left, ALWAYS, right), guards, NEVER)

    def negate(self, guard: Guard) -> Guard:
        return self._choose(guard, NEVER, ALWAYS)

    def without(self, guard: Guard, excluded: Guard) -> Guard:
        return self._choose(excluded, NEVER, guard)

    def implies(self, premise: Guard, conclusion: Guard) -> bool:
        return self.without(premise, conclusion) == NEVER

    def for_some_requests(self, guard: Guard) -> Guard:
        """The other conditions under which some choice of requests makes this hold."""
        return self.either(sorted(self._below_requests(guard)[1]))

    def requests_allowing(self, guard: Guard) -> Guard:
        """The requests under which some choice of the other conditions makes this hold."""

        @cache
        def project(node: Guard) -> Guard:
            variable, low, high = self._nodes[node]
            if variable >= REQUEST_LIMIT:
                return NEVER if node == NEVER else ALWAYS
            return self._node(variable, project(low), project(high))

        return project(guard)

    def requests_in(self, guard: Guard) -> set[int]:
        """The requests on which a condition depends."""
        return self._below_requests(guard)[0]

    def given(self, guard: Guard, requested: Mapping[int, bool]) -> Guard:
        """What is left of a condition once every request is known; absent ones are not made."""
        while (node := self._nodes[guard])[0] < REQUEST_LIMIT:
            guard = node[2] if requested.get(node[0]) else node[1]
        return guard

    def _below_requests(self, guard: Guard) -> tuple[set[int], set[Guard]]:
        requests, rests, seen, pending = set(), set(), set(), [guard]
        while pending:
            if (node := pending.pop()) not in seen:
                seen.add(node)
                variable, low, high = self._nodes[node]
                if variable < REQUEST_LIMIT:
                    requests.add(variable)
                    pending += (low, high)
                else:
                    rests.add(node)
        return requests, rests

    def _node(self, variable: int, low: Guard, high: Guard) -> Guard:
        if low == high:
            return low
        key = (variable, low, high)
        if key not in self._numbers:
            self._numbers[key] = len(self._nodes)
            self._nodes.append(key)
        return self._numbers[key]

    def _choose(self, test: Guard, then: Guard, otherwise: Guard) -> Guard:
        if test == ALWAYS or then == otherwise:
            return then
        if test == NEVER:
            return otherwise
        if then == ALWAYS and otherwise == NEVER:
            return test
        key = (test, then, otherwise)
        if key not in self._choices:
            if len(self._choices) > _STEP_LIMIT:
                raise BudgetError
            top = min(self._nodes[guard][0] for guard in key)
            sides = [
                node[1:] if (node := self._nodes[guard])[0] == top else (guard, guard)
                for guard in key
            ]
            low, high = (self._choose(*side) for side in zip(*sides, strict=True))
            self._choices[key] = self._node(top, low, high)
        return self._choices[key]

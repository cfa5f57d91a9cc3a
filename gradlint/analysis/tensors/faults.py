"""The analysis as the rules see it: the faults of one file, each placed in the function to blame."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic, TypeVar

from gradlint.analysis.tensors import names, roots
from gradlint.analysis.tensors.aliases import AliasFault, find_alias_faults
from gradlint.analysis.tensors.custom_functions import UndeclaredWrite, find_undeclared_writes
from gradlint.analysis.tensors.ranges import Singularity, find_singularities
from gradlint.analysis.tensors.values import Place
from gradlint.analysis.tensors.vocabulary import Vocabulary, vocabularies
from gradlint.diagnostics import Step
from gradlint.index.project import Project
from gradlint.source import Language

if TYPE_CHECKING:
    from gradlint.analysis.subject import Subject

Fault = AliasFault | Singularity | UndeclaredWrite
Kind = TypeVar("Kind", bound=Fault, covariant=True)


@dataclass(frozen=True)
class Placed(Generic[Kind]):
    """`place` is the faulty operation, or the call that leads to it in the innermost function
    that sees all of the fault."""

    fault: Kind
    place: Place
    vocabulary: Vocabulary

    @property
    def function(self) -> str:
        definition = self.place.frame.definition
        return definition.qualified_name if definition else ""

    @property
    def is_direct(self) -> bool:
        return self.place.node is self.fault.places[0].node

    def steps(self, *steps: Step) -> tuple[Step, ...]:
        """Notes without those that would be drawn over the primary place or over each other."""
        by_span = {(step.span.source, step.span.offsets): step for step in reversed(steps)}
        by_span.pop((self.place.span.source, self.place.span.offsets), None)
        return tuple(step for step in steps if step in by_span.values())


def faults_of(subject: Subject, kind: type[Kind]) -> Iterator[Placed[Kind]]:
    for placed in subject.facts(_analyse):
        if isinstance(placed.fault, kind):
            yield Placed(placed.fault, placed.place, placed.vocabulary)


def _analyse(subject: Subject) -> list[Placed[Fault]]:
    found: dict[object, Placed[Fault]] = {}
    if subject.source.language is not Language.PYTHON:
        return []
    for vocabulary in vocabularies():
        if not roots.uses(subject, vocabulary):
            continue
        analysis = _Analysis(subject.project, vocabulary)
        for root in roots.find_roots(subject, vocabulary):
            with subject.analysing(root.definition):
                for placed in analysis.own_faults(root):
                    found.setdefault((type(placed.fault), placed.place.node), placed)
    return list(found.values())


class _Analysis:
    def __init__(self, project: Project, vocabulary: Vocabulary) -> None:
        self._project = project
        self._vocabulary = vocabulary
        self._faults: dict[roots.Root, list[Fault]] = {}

    def own_faults(self, root: roots.Root) -> Iterator[Placed[Fault]]:
        """Without the faults that a callee has whoever calls it: those are the callee's."""
        for fault in self._run(root):
            place = _blame(fault.places)
            callers = fault.places[0].stack()
            definitions = dict.fromkeys(each.frame.definition for each in callers)
            others = [roots.Root(each, each.enclosing_class) for each in definitions if each]
            if any(other != root and self._has(other, fault) for other in others):
                continue
            # Values change little with the caller, but layers do.
            if place.frame.definition is root.definition or not isinstance(fault, Singularity):
                yield Placed(fault, place, self._vocabulary)

    def _has(self, root: roots.Root, fault: Fault) -> bool:
        stack = [each.node for each in fault.places[0].stack()]
        for other in self._run(root):
            nodes = [each.node for each in other.places[0].stack()]
            if stack[-len(nodes) :] == nodes:
                return True
        return False

    def _run(self, root: roots.Root) -> list[Fault]:
        if root not in self._faults:
            self._faults[root] = list(self._find(root))
        return self._faults[root]

    def _find(self, root: roots.Root) -> Iterator[Fault]:
        project, vocabulary, cls = self._project, self._vocabulary, root.cls
        if not (cls and names.extends(project, vocabulary, cls, "custom_functions")):
            trace = roots.run_root(project, vocabulary, root)
            yield from find_alias_faults(trace)
            yield from find_singularities(trace)
        elif root.definition.name == vocabulary.spelling["forward"]:
            trace = roots.run_root(project, vocabulary, root)
            backward = project.python.method(cls, vocabulary.spelling["backward"])
            if (
                trace.writes
                and backward
                and not project.python.method(cls, vocabulary.spelling["setup"])
            ):
                yield from find_undeclared_writes(trace, backward.lower())


def _blame(places: list[Place]) -> Place:
    stacks = [place.stack() for place in places]
    depth = 0
    while all(
        len(each) > depth + 1 and each[depth + 1].frame is stacks[0][depth + 1].frame
        for each in stacks
    ):
        depth += 1
    # A nested function is part of its host.
    host = stacks[0][depth].frame.definition
    while len(stacks[0]) > depth + 1 and stacks[0][depth + 1].frame.definition is host:
        depth += 1
    return stacks[0][depth]

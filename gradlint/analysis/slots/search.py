"""Finds calls by their text, lowering only the code that has it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress

from gradlint import ir
from gradlint.index.project import Project
from gradlint.outline import ClassDefinition, Definition, Outline, Statement, UnreadableError
from gradlint.source import Language, Source, Span


def calls_mentioning(outline: Outline, pattern: str) -> Iterator[ir.Call]:
    for root in pieces_mentioning(outline, pattern):
        yield from (node for node in ir.walk(root) if isinstance(node, ir.Call))


def pieces_mentioning(outline: Outline, pattern: str) -> Iterator[ir.Stmt]:
    """The functions and statements in whose text a regular expression matches."""
    search = re.compile(pattern.encode()).search
    pieces: list[Definition | Statement] = [*outline.functions, *outline.statements]
    for piece in pieces:
        if search(outline.source.data, *piece.extent.offsets):
            with suppress(UnreadableError):
                lowered = piece.lower()
                yield from lowered if isinstance(lowered, tuple) else (lowered,)


def applications(
    project: Project, owner: ClassDefinition, method: str, everywhere: bool
) -> list[ir.Call]:
    """The calls of a class's method, also through `alias = Class.method`."""
    home = project.outline(owner.span.source)
    if home.source.language is Language.CPP:
        name = f"{owner.name}::{method}"
        calls = calls_mentioning(home, re.escape(name))
        return [c for c in calls if f"::{ir.dotted_name(c.function)}".endswith(f"::{name}")]
    name = f"{owner.name}.{method}"
    if around := [each for each in home.functions if contains(each.extent, owner.span)]:
        calls = calls_mentioning(Outline(home.source, around[-1:]), re.escape(name))
        return [call for call in calls if ir.dotted_name(call.function) == name]
    targets: dict[str, object] = {owner.name: owner}
    for alias, variable in home.variables.items():
        if variable.extent.text.rpartition("=")[2].strip() == name:
            targets[alias] = variable
    found = list(_chosen_calls(home, owner.name, method))
    for word, target in targets.items():
        suffix = f".{method}" if target is owner else ""
        others = project.mentioning(word, Language.PYTHON) if everywhere else []
        for source in dict.fromkeys([home.source, *others]):
            with suppress(UnreadableError):
                found += _calls_of(project, source, word, suffix, target)
    return found


def _chosen_calls(home: Outline, owner: str, method: str) -> Iterator[ir.Call]:
    """`f = A if fast else B` and then `f.apply(...)`, or `f = A.apply` and then `f(...)`."""
    for root in pieces_mentioning(home, rf"(=|else)\s*{re.escape(owner)}\b(?!\.{method}\()"):
        names = set()
        for node in ir.walk(root):
            if isinstance(node, ir.Assign) and isinstance(node.target, ir.Name):
                value = node.value
                sides = (
                    (value.then, value.otherwise) if isinstance(value, ir.Conditional) else (value,)
                )
                chosen = set(map(ir.dotted_name, sides))
                if owner in chosen:
                    names.add(f"{node.target.id}.{method}")
                elif f"{owner}.{method}" in chosen:
                    names.add(node.target.id)
            elif isinstance(node, ir.Call) and ir.dotted_name(node.function) in names:
                yield node


def _calls_of(
    project: Project, source: Source, word: str, suffix: str, target: object
) -> Iterator[ir.Call]:
    for call in calls_mentioning(project.outline(source), rf"\b{re.escape(word + suffix)}\("):
        name = ir.dotted_name(call.function) or ""
        is_named = name.endswith(word + suffix)
        if is_named and project.python.resolve(name.removesuffix(suffix), source) is target:
            yield call


def contains(outer: Span, inner: Span) -> bool:
    return outer.source is inner.source and outer.offsets[0] <= inner.offsets[0] < outer.offsets[1]


def function_at(project: Project, span: Span) -> str:
    """The name of the innermost function around a place."""
    functions = project.outline(span.source).functions
    return next((f.qualified_name for f in reversed(functions) if contains(f.extent, span)), "")

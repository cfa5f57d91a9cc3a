"""Builds the slot analysis's diagnostics."""

from __future__ import annotations

from collections.abc import Iterable

from gradlint import ir
from gradlint.analysis.slots.search import function_at
from gradlint.diagnostics import Confidence, Diagnostic, Edit, Fix, Severity, Step
from gradlint.index.project import Project
from gradlint.source import Span


def fault(
    project: Project,
    message: str,
    at: Step,
    help: str,
    notes: Iterable[Step] = (),
    *,
    certain: bool = True,
    fix: Fix | None = None,
    severity: Severity = Severity.ERROR,
) -> Diagnostic:
    confidence = Confidence.HIGH if certain else Confidence.MEDIUM
    function = function_at(project, at.span)
    places = {_place(note.span): note for note in notes if _place(note.span) != _place(at.span)}
    steps = tuple(places.values())
    return Diagnostic(
        message, at.span, at.message, function, help, severity, confidence, steps, fix
    )


def _place(span: Span) -> tuple[object, ...]:
    return span.source, span.offsets


def literal_index(node: ir.Expr | None) -> int | None:
    return node.value if isinstance(node, ir.Constant) and type(node.value) is int else None


def renumbering(index: ir.Expr, number: int) -> Fix:
    return Fix((Edit(index.span, str(number)),), safe=True)

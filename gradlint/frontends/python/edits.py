"""Applies a fix's edits, with libcst as the judge of what they replace and what they make."""

from __future__ import annotations

from gradlint.frontends.python.fragment import Fragment
from gradlint.frontends.python.outliner import outline
from gradlint.outline import UnreadableError
from gradlint.source import Source, Span


def replace_node(source: Source, start: int, end: int, text: bytes) -> Source:
    first, last = _enclosing(source, start, end)
    if not Fragment(Span(source, first, last)).has_node(start, end):
        raise UnreadableError("an edit does not cover a whole expression or statement")
    for attempt in (text, b"(" + text + b")"):
        data = source.data[:start] + attempt + source.data[end:]
        edited, new_end = Source(source.path, data, source.language), start + len(attempt)
        try:
            if Fragment(Span(edited, first, last + new_end - end)).has_node(start, new_end):
                return edited
        except UnreadableError:
            continue
    raise UnreadableError("the edited code does not parse")


def _enclosing(source: Source, start: int, end: int) -> tuple[int, int]:
    """The smallest piece that parses on its own, so that errors elsewhere do not matter."""
    found = outline(source)
    extents = [each.extent for each in found.functions]
    extents += [each.extent for each in found.statements]
    extents += [each.extent for owner in found.classes for each in owner.variables.values()]
    pieces = (extent.offsets for extent in extents)
    around = [(first, last) for first, last in pieces if first <= start and end <= last]
    return max(around, default=(0, len(source.data)))

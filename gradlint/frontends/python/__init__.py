"""The Python frontend: tree-sitter outlines a file, and libcst parses what is asked for."""

from __future__ import annotations

from collections.abc import Iterable

from gradlint.diagnostics import Edit
from gradlint.frontends.python.outliner import outline
from gradlint.outline import UnreadableError
from gradlint.source import Source

__all__ = ["apply_edits", "outline"]


def apply_edits(source: Source, edits: Iterable[Edit]) -> bytes:
    """The edited text, in which every other byte is kept.

    Each edit must replace one whole node with another. It gets parentheses if it would otherwise
    bind differently. Raises `UnreadableError` if that cannot be done, or if edits overlap.
    """
    from gradlint.frontends.python.edits import replace_node  # imports libcst

    limit = len(source.data)
    for (start, end), text in sorted({(e.span.offsets, e.text) for e in edits}, reverse=True):
        if end > limit:
            raise UnreadableError("two edits overlap")
        source, limit = replace_node(source, start, end, text.encode()), start
    return source.data

"""A piece of a file parsed by libcst, and the way back from its nodes to the file's bytes."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property

import libcst as cst
from libcst.metadata import CodePosition, CodeRange, MetadataWrapper, PositionProvider

from gradlint.frontends.python import syntax
from gradlint.outline import UnreadableError
from gradlint.source import Source, Span

# Indented code parses as the body of this.
_WRAPPER = b"if 1:\n"
_FRAMES_PER_LEVEL = 10
# libcst drops a line that holds only a backslash, which would shift every later position.
_EMPTY_CONTINUATION = re.compile(rb"(?<!\\)(\n[ \t]*)\\(?=\n)")


@contextmanager
def deep_recursion() -> Iterator[None]:
    """Room to walk a tree that is as deep as the nesting limit allows."""
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(limit + _FRAMES_PER_LEVEL * syntax.NESTING_LIMIT)
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)


class Fragment:
    """One statement or definition. Raises `UnreadableError` if it does not parse."""

    def __init__(self, extent: Span) -> None:
        self.source = source = extent.source
        self._extent = extent
        start, end = extent.offsets
        margin = source.data[source.data.rfind(b"\n", 0, start) + 1 : start]
        prefix = _WRAPPER + margin if margin.isspace() else b""
        data = prefix + source.data[start:end] + b"\n"
        # From each offset in the fragment on, what to add to get the offset in the file.
        self._shifts = [(0, start - len(prefix))]
        self._text = Source(source.path, self._trimmed(data), source.language)
        self._module = self._parse()
        statements: Sequence[cst.CSTNode] = self._module.body
        if prefix:
            statements = cst.ensure_type(statements[0], cst.If).body.body
        self.statements = statements

    def _trimmed(self, data: bytes) -> bytes:
        data = _EMPTY_CONTINUATION.sub(rb"\1 ", data)
        root = syntax.parse(data)
        if syntax.nests_too_deeply(root):
            raise UnreadableError(
                syntax.describe_error(data)
                if root.has_error
                else f"nested more than {syntax.NESTING_LIMIT} levels deep"
            )
        if docstring := syntax.docstring(root):
            start, end = docstring.byte_range
            self._shifts.append((start + 1, self._shifts[0][1] + end - start - 2))
            return data[:start] + b'""' + data[end:]
        return data

    def _parse(self) -> cst.Module:
        try:
            return cst.parse_module(self._text.data.decode())
        except (KeyboardInterrupt, SystemExit, MemoryError):
            raise
        except BaseException as error:  # a panic of the native parser is not an Exception
            raise UnreadableError(syntax.describe_error(self._text.data)) from error

    @cached_property
    def _positions(self) -> Mapping[cst.CSTNode, CodeRange]:
        with deep_recursion():
            return MetadataWrapper(self._module, unsafe_skip_copy=True).resolve(PositionProvider)

    def offsets(self, node: cst.CSTNode) -> tuple[int, int]:
        """Where a node is in the file. Only a tuple and a generator own their parentheses."""
        first = last = node
        if isinstance(node, cst.Tuple | cst.GeneratorExp) and node.lpar:
            first, last = node.lpar[-1], node.rpar[0]
        return self._offset(self._positions[first].start), self._offset(self._positions[last].end)

    def quick_text(self, node: cst.CSTNode) -> str | None:
        """The text of a call, if it can be told without working out any positions."""
        if not isinstance(node, cst.Call) or node.lpar or "_positions" in vars(self):
            return None
        code = self._module.code_for_node(node)
        if "\n" not in code:
            return code
        # Out of its block, a node's later lines have lost their indentation.
        lines = (re.escape(line.lstrip(" \t")) for line in code.split("\n"))
        start, end = self._extent.offsets
        spellings = set(re.findall(r"\n[ \t]*".join(lines).encode(), self.source.data[start:end]))
        return spellings.pop().decode() if len(spellings) == 1 else None

    def has_node(self, start: int, end: int) -> bool:
        """Whether a node, with or without its parentheses, covers just these bytes."""
        for node in self._positions:
            if isinstance(node, cst.BaseExpression) and node.lpar:
                opening, closing = self.offsets(node.lpar[0]), self.offsets(node.rpar[-1])
                if (opening[0], closing[1]) == (start, end):
                    return True
            if self.offsets(node) == (start, end):
                return True
        return False

    def _offset(self, position: CodePosition) -> int:
        offset = self._text.offset(position.line, position.column + 1)
        return offset + next(shift for start, shift in reversed(self._shifts) if start <= offset)


class NodeSpan(Span):
    """Positions cost libcst twice as much as parsing does, and only findings need them."""

    __slots__ = ("_fragment", "_node")

    def __init__(self, fragment: Fragment, node: cst.CSTNode) -> None:
        self.source = fragment.source
        self._fragment = fragment
        self._node = node

    @property
    def offsets(self) -> tuple[int, int]:
        return self._fragment.offsets(self._node)

    @property
    def text(self) -> str:
        return self._fragment.quick_text(self._node) or super().text

"""Find and remove zeroings in backward code, by text alone.

Nothing here may import gradlint: the mutation sites must not depend on what the analyser can see.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from .records import BenchmarkError

BACKWARD_NAME = re.compile(r"backward|bwd|grad(?!ient)", re.IGNORECASE)
PYTHON_DEFINITION = re.compile(r"( *)def (\w+)")
# The C++ code bases in question start definitions in the first column, also inside a namespace.
CPP_DEFINITION = re.compile(
    r"(?:class|struct) (\w+)|TORCH_\w+_FUNC\((\w+)"
    r"|(?!template|namespace|using)(?=\w)(?:__launch_bounds__\(.*?\)|[^(=])*?(\w+)(?:<.*>)?\("
)

ALLOCATION = re.compile(r"(?:(?<=torch\.)|(?<=::)|(?<=[.:]new_))zeros(?=(?:_like)?\()")
METHOD = re.compile(r"(?:\.|->)(?:zero_\(\)|fill_\(0(?:\.0?f?)?\))")
MEMSET = re.compile(r"(?:std::)?\b(?:memset|cudaMemset(?:Async)?)(?=\()")
ZERO_FUNCTION = re.compile(r"(?:\w+::)+zero_(?=\()")
SET_CONSTANT = re.compile(r"(?:\w+::)*(?:set_constant|SetConstant<[^>]*>\(\))(?=\()")
SET_CONSTANT_VARIABLE = re.compile(r"SetConstant<[^>]*>\s+(\w+);")
ZERO_ARGUMENT = re.compile(r"[,({]\s*0(?:\.0?f?)?\s*[,)}]")


@dataclass(frozen=True)
class Mutation:
    """Replace the token `old` by `new`, together with its argument list if `call` is set."""

    line: int
    column: int
    old: str
    new: str
    call: bool = False

    def apply(self, text: str) -> str:
        """The mutated text, in which every line keeps its number."""
        lines = text.split("\n")
        start = sum(len(line) + 1 for line in lines[: self.line - 1]) + self.column - 1
        if not text.startswith(self.old, start):
            raise BenchmarkError(f"no {self.old} at {self.line}:{self.column}")
        end = start + len(self.old)
        if self.call:
            end = end_of_arguments(text, end)
        line_ends = "".join(re.findall(r"\\?\r?\n", text[start:end]))
        return text[:start] + self.new + line_ends + text[end:]


def end_of_arguments(text: str, opening: int) -> int:
    depth = 0
    for offset in range(opening, len(text)):
        depth += {"(": 1, ")": -1}.get(text[offset], 0)
        if depth == 0:
            return offset + 1
    raise BenchmarkError("an argument list is never closed")


def find_zeroings(text: str, *, python: bool) -> Iterator[tuple[str, Mutation]]:
    """Each zeroing in a function or class with a backward-like name, with that name."""
    lines = text.split("\n")
    enclosing = enclosing_python_function if python else enclosing_cpp_definition
    for start, old, new, call in sorted(candidates(text, python)):
        line = text.count("\n", 0, start) + 1
        column = start - text.rfind("\n", 0, start)
        if ("#" if python else "//") in lines[line - 1][:column]:
            continue
        name = enclosing(lines[:line])
        if BACKWARD_NAME.search(name):
            yield name, Mutation(line, column, old, new, call)


def candidates(text: str, python: bool) -> Iterator[tuple[int, str, str, bool]]:
    for match in ALLOCATION.finditer(text):
        yield match.start(), match[0], "empty", False
    for match in METHOD.finditer(text):
        yield match.start(), match[0], "", False
    if python:
        return
    for match in ZERO_FUNCTION.finditer(text):
        yield match.start(), match[0], "", True
    functors = [re.compile(rf"\b{name}(?=\()") for name in set(SET_CONSTANT_VARIABLE.findall(text))]
    for pattern in [MEMSET, SET_CONSTANT, *functors]:
        for match in pattern.finditer(text):
            end = end_of_arguments(text, match.end())
            if ZERO_ARGUMENT.search(text, match.end(), end):
                # A memset whose status is checked must leave an expression behind.
                yield match.start(), match[0], "" if text.startswith(";", end) else "0", True


def enclosing_python_function(lines: list[str]) -> str:
    depth = len(lines[-1]) - len(lines[-1].lstrip())
    for line in reversed(lines):
        code = line.lstrip()
        if not code or code.startswith(("#", ")")) or len(line) - len(code) >= depth:
            continue
        if definition := PYTHON_DEFINITION.match(line):
            return definition[2]
        depth = len(line) - len(code)
    return ""


def enclosing_cpp_definition(lines: list[str]) -> str:
    for line in reversed(lines):
        if definition := CPP_DEFINITION.match(line):
            return next(name for name in definition.groups() if name)
    return ""

"""Uses of macros that are statements in themselves: they head a block, or need no semicolon."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from gradlint import ir
from gradlint.frontends.cpp import declarations
from gradlint.frontends.cpp import words as kinds
from gradlint.frontends.cpp.tokens import Tokens

if TYPE_CHECKING:
    from gradlint.frontends.cpp.lowering import Lowering

ReadBody = Callable[[int, int], tuple[ir.Body, int]]


def read(
    lowering: Lowering, start: int, end: int, read_body: ReadBody
) -> tuple[ir.Evaluate, int] | None:
    """The macro statement that starts here and the index after it, if there is one."""
    tokens = lowering.tokens
    words = tokens.words
    index = use_end(tokens, start)
    called = index > start + 1
    if index >= end or declarations.skip_attribute(tokens, start) > start:
        return None
    if words[index] == "{":
        if not (called or lowering.is_block(index, in_macro=False)):
            return None
    elif not _ends_before(tokens, start, index):
        return None
    lowering.reject_placeholders(start, index)
    function = ir.Name(tokens.span(start, start + 1), words[start])
    arguments = lowering.macro_arguments(start + 1) if called else ()
    has_block = any(isinstance(argument, ir.MacroBlock) for argument in arguments)
    if words[index] == "{" or (called and not has_block and _governs(tokens, start, index)):
        body, stop = read_body(index, end)
        arguments += (ir.MacroBlock(tokens.span(index, stop), body, trailing=True),)
        index = stop
    span = tokens.span(start, index)
    value = ir.Call(span, function, arguments) if called or arguments else function
    return ir.Evaluate(span, value), index


def use_end(tokens: Tokens, start: int) -> int:
    return tokens.after(start + 1) if tokens.words[start + 1] == "(" else start + 1


def else_if_uses(tokens: Tokens, index: int, end: int) -> list[int]:
    """The macros between a branch and an `else`. Each can only stand for an `else if`."""
    found = []
    while index < end and kinds.is_macro(tokens.words[index]) and tokens.words[index + 1] == "(":
        found.append(index)
        index = use_end(tokens, index)
    return found if index < end and tokens.words[index] == "else" else []


def _ends_before(tokens: Tokens, start: int, index: int) -> bool:
    """Whether a new statement starts at `index`, so that what is before it is a macro."""
    name, word = tokens.words[start], tokens.words[index]
    called = index > start + 1
    if not kinds.is_word(word):
        is_prefix = word in ("*", "++", "--", "::")
        return is_prefix and called and kinds.is_macro(name) and tokens.starts_line(index)
    if word in ("and", "or") or name in kinds.DECLTYPE:
        return False
    if called:
        return kinds.is_macro(name) or tokens.starts_line(index)
    if not kinds.is_macro(name):
        return False
    return word in kinds.STATEMENT_KEYWORDS or ("_" in name and tokens.starts_line(index))


def _governs(tokens: Tokens, start: int, index: int) -> bool:
    """Whether a macro heads the unbraced statement after it. Only the layout can tell."""
    following = tokens.words[index]
    if following in ("case", "default", "break", "else", tokens.words[start]):
        return False
    if tokens.starts_line(index):
        return tokens.column(index) > tokens.column(start)
    return not kinds.is_macro(following)

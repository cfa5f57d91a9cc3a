"""The values of literals."""

from __future__ import annotations

import re

from gradlint import ir
from gradlint.frontends.cpp.tokens import Tokens
from gradlint.frontends.cpp.words import NULL_POINTERS

_INTEGER = re.compile(r"(0x[0-9a-f]{1,32}|0b[01]{1,128}|\d{1,40})(?:[ulz]*|u?i64|_\w+)")
_FLOAT = re.compile(r"((?:\d++\.?\d*+|\.\d++)(?:e[-+]?\d++)?)(?:[a-z_]\w*)?")
_RAW = re.compile(r'\w*R"([^(]*)\((.*)\)\1"', re.DOTALL)
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "0": "\0", "\n": ""}


def literal(tokens: Tokens, index: int) -> ir.Expr | None:
    """The literal that this token is, if it is one."""
    word = tokens.words[index]
    value: bool | int | float | None
    if word[:1].isdigit() or (word[:1] == "." and word[1:2].isdigit()):
        if (value := number(word)) is None:
            return ir.Unknown(tokens.span(index, index + 1))
    elif word in ("true", "false"):
        value = word == "true"
    elif word in NULL_POINTERS:
        value = None
    elif word in ('""', "''"):
        return string(tokens, index, index + 1)
    else:
        return None
    return ir.Constant(tokens.span(index, index + 1), value)


def number(word: str) -> int | float | None:
    word = word.lower().replace("'", "")
    if match := _INTEGER.fullmatch(word):
        digits = match[1]
        if digits.isdigit():
            return int(digits, 8 if digits[0] == "0" and max(digits) < "8" else 10)
        return int(digits, 0)
    match = None if word.startswith("0x") else _FLOAT.fullmatch(word)
    return float(match[1]) if match else None


def string(tokens: Tokens, start: int, end: int) -> ir.Expr:
    """Adjacent literals. If there is a macro among them, the value is unknown."""
    span = tokens.span(start, end)
    if any(word not in ('""', "''") for word in tokens.words[start:end]):
        return ir.Unknown(span)
    texts = (tokens.span(index, index + 1).text for index in range(start, end))
    return ir.Constant(span, "".join(_unquote(text) for text in texts))


def _unquote(text: str) -> str:
    if raw := _RAW.fullmatch(text):
        return raw[2]
    return _ESCAPE.sub(lambda match: _ESCAPES.get(match[1], match[1]), text.lstrip("LUu8")[1:-1])

"""Confines a syntax error to its own logical line.

tree-sitter's recovery can swallow the rest of a class or a file. So each line that does not parse
is overwritten with one of the same length that does. Only the outline sees the result.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from gradlint.frontends.python import syntax

# Merge markers and template directives, which pay no heed to indentation.
_NOISE = rb"(?:[<=>|]{7}|[ \t]*\{[%#])[^\n]*"
_NOISE_LINE = re.compile(_NOISE)
_TOKEN = re.compile(
    rb"(?P<noise>^" + _NOISE + rb")"
    rb'|"""(?:[^"\\]|\\.|"(?!""))*+"""'
    rb"|'''(?:[^'\\]|\\.|'(?!''))*+'''"
    rb'|"(?:[^"\\\n]|\\.)*+"?'
    rb"|'(?:[^'\\\n]|\\.)*+'?"
    rb"|(?P<comment>#[^\n]*)|\\\n|(?P<open>[(\[{])|(?P<close>[)\]}])|(?P<end>\n|\Z)",
    re.S | re.M,
)
# These cannot stand in brackets, so they end a line whose bracket was never closed.
_STATEMENT = re.compile(rb"[ \t]*(?:def|class|return|import|raise|while|with|try|assert)\b")
_WORD = re.compile(rb"@|\w*")
_HEADER = re.compile(rb"((?:async +)?def|class) +([\w\x80-\xff]+)(\[.*?\](?=[(:]))?", re.S)
# What a line needs around it to parse.
_BEFORE = {
    b"elif": b"if 1:0",
    b"else": b"if 1:0",
    b"except": b"try:0",
    b"finally": b"try:0",
}
_AFTER = {b"@": b"def f():0", b"try": b"finally:0"}


def mask_errors(data: bytes) -> tuple[bytes, list[tuple[int, int]]]:
    """The text with its broken lines overwritten, and where they are."""
    masked, places = bytearray(data), []
    for start, end in _logical_lines(data):
        line = data[start:end]
        if _NOISE_LINE.match(line):
            stand_in = b""
        elif _parses(line):
            continue
        elif (plain := _without_type_parameters(line)) != line and _parses(plain):
            masked[start:end] = plain
            continue
        else:
            stand_in = _stand_in(line)
        masked[start:end] = stand_in[: len(line)].ljust(len(line))
        places.append((start, end))
    return bytes(masked), places


def _logical_lines(data: bytes) -> Iterator[tuple[int, int]]:
    """Without their indentation and their closing comments."""
    start = depth = 0
    comment = (-1, -1)
    for token in _TOKEN.finditer(data):
        match token.lastgroup:
            case "open":
                depth += 1
            case "close":
                depth -= 1
            case "comment":
                comment = token.span()
            case "end" if depth <= 0 or not token[0] or _STATEMENT.match(data, token.end()):
                end = comment[0] if comment[1] == token.start() else token.start()
                line = data[start:end]
                if line.strip():
                    yield end - len(line.lstrip()), start + len(line.rstrip())
                start, depth = token.end(), 0


def _parses(line: bytes) -> bool:
    word = next(_WORD.finditer(line))[0]
    if line.endswith(b":"):
        line += b"\n  case 0:0" if word == b"match" else b"0"
    if word == b"case" and b":" in line:
        line = b"match 0:\n  " + line
    # In a block, since the grammar stumbles over some continuation lines that are indented less.
    lines = (b"if 1:", _BEFORE.get(word, b""), line, _AFTER.get(word, b""))
    return not syntax.parse(b"\n ".join(lines) + b"\n").has_error


def _without_type_parameters(line: bytes) -> bytes:
    """The grammar does not know their defaults."""
    header = _HEADER.match(line)
    if header is None or header[3] is None:
        return line
    return line[: header.start(3)].ljust(header.end(3)) + line[header.end(3) :]


def _stand_in(line: bytes) -> bytes:
    header = _HEADER.match(line)
    if header is None:
        return b"if 1:" if line.endswith(b":") else b"x" * len(line)
    return line[: header.end(2)] + (b":" if header[1] == b"class" else b"():")

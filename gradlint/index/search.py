"""Which files may define a name, by their text alone, so that few have to be outlined."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial

from gradlint.index.files import Files
from gradlint.source import Language, Source

# One search of all files costs about this fraction of listing the names in all of them.
SEARCHES_BEFORE_TABLE = 100


class NameTable:
    """The files in which `extract` finds a name.

    The first look-ups search the text for the name, and extract from the files that have it. Once
    that has cost as much as extracting from all files, they switch to a table, with equal results.
    `probe` tells whether `extract` would find one name in a text, where that can be told faster.
    """

    def __init__(
        self,
        files: Files,
        language: Language,
        extract: Callable[[Source], Iterable[bytes]],
        *,
        probe: Callable[[bytes, bytes], bool] | None = None,
        patience: int = SEARCHES_BEFORE_TABLE,
    ) -> None:
        self._files = files
        self._language = language
        self._extract = extract
        self._probe = probe
        self._patience = patience
        self._names: dict[Source, frozenset[bytes]] = {}
        self._found: dict[bytes, list[Source]] = {}
        self._complete = False

    def files(self, name: str) -> list[Source]:
        key = name.encode()
        if not self._complete and key not in self._found:
            if len(self._found) < self._patience:
                self._found[key] = self._search(key)
            else:
                self.complete()
        return self._found.get(key, [])

    def complete(self) -> None:
        if self._complete:
            return
        table = defaultdict(list)
        for source in self._files.sources(self._language):
            for name in self._names.get(source) or set(self._extract(source)):
                table[name].append(source)
        self._found, self._names, self._complete = dict(table), {}, True

    def _search(self, name: bytes) -> list[Source]:
        return [
            source
            for source in self._files.sources(self._language)
            if name in source.data and self._has(source, name)
        ]

    def _has(self, source: Source, name: bytes) -> bool:
        if self._probe:
            return self._probe(source.data, name)
        if source not in self._names:
            self._names[source] = frozenset(self._extract(source))
        return name in self._names[source]


def _nested(opening: bytes, closing: bytes, excluded: bytes, depth: int) -> bytes:
    """A pattern for balanced brackets around anything but the excluded characters."""
    plain = rb"[^%b%b%b/]++|%b|/" % (opening, closing, excluded, COMMENT)
    pattern = rb"%b(?:%b)*+%b" % (opening, plain, closing)
    for _ in range(depth - 1):
        pattern = rb"%b(?:%b|%b)*+%b" % (opening, plain, pattern, closing)
    return pattern


COMMENT = rb"//[^\n]*+|/\*(?s:.){0,4000}?\*/"
STRING = rb'"(?:[^"\\\n]|\\.)*+"'
GAP = rb"(?:[\s\\]++|%b)*+" % COMMENT
PARENTHESES = _nested(rb"\(", rb"\)", b";", 4)
ANGLES = _nested(b"<", b">", b";{}", 4)
WORD = re.compile(rb"[A-Za-z_$\x80-\xff][\w$\x80-\xff]*+")

_NAME = rb"([\w\x80-\xff]++)"
_NAME_START = rb"(?<![\w.\x80-\xff])(?<!->)"
_AFTER_PARAMETERS = (
    rb"(?:%b(?:(?:const|volatile|noexcept|override|final|throw|try|__\w+|[A-Z][A-Z_0-9]+)\b"
    rb"(?:%b)?|&|\#[^\n]*+))*+" % (GAP, PARENTHESES)
)
_BODY_START = rb"(?:\{|:%b[\w:]++(?:%b[\w:]*+)?\s*+[({]|->[^;{}]{1,300}+\{|requires\b)" % (
    GAP,
    ANGLES,
)
# A name may also be wrapped in a macro, as in `DEFINE(name)(parameters) {`.
_FUNCTION_TAIL = rb"(?=[\s(<)/\\])%b(?:%b\s*+|\)\s*+)?%b%b%b%b" % (
    GAP,
    ANGLES,
    PARENTHESES,
    _AFTER_PARAMETERS,
    GAP,
    _BODY_START,
)
_FUNCTION = re.compile(rb"%b%b(?=%b)" % (_NAME_START, _NAME, _FUNCTION_TAIL))
_MEMBER = re.compile(rb"::\s*+(?:operator\s*+(?:\(\)|[^(;]{1,40}+)|~?\w++)(?=%b)" % _FUNCTION_TAIL)
# Matches reversed text: a pattern that starts at the `::` is much faster than one that ends there.
_OWNER_BACKWARDS = re.compile(rb"\s*+(?:%b\s*+)?%b" % (_nested(b">", b"<", b";{}", 4), _NAME))
_LONGEST_OWNER = 600
_PROTOTYPE = re.compile(
    rb"%b%b(?=\s*+\((?:[^()=;]++|%b)*+(?<![!<>+*/|&-])=(?!=)(?:[^();]++|%b)*+\)[\w\s=]*+;)"
    % (_NAME_START, _NAME, PARENTHESES, PARENTHESES)
)
_CLASS = re.compile(
    rb"(?:class|struct|union)\s%b(?:(?:[A-Z_][A-Z_0-9]++|__\w++|alignas)(?:%b)?\s++|\[\[.*?\]\]\s*+)*"
    rb"(?:\w++::)*+(?!final\b)%b%b(?:<[^;{]*?>%b)?(?:final%b)?[:{]"
    % (GAP, PARENTHESES, _NAME, GAP, GAP, GAP)
)
_AFTER_BODY = re.compile(rb"\}\s*+%b\s*+[;,]" % _NAME)  # typedef struct { ... } Name;
_MACRO = re.compile(rb"#[ \t]*+define[ \t]++" + _NAME)
_ENUM = re.compile(rb"enum\b[^;{}()]*+\{((?:[^}/]++|%b|/)*+)" % COMMENT)
_CONSTANT = re.compile(rb"const(expr)?\s[\w\s:]{0,80}?%b\s*+[={]" % _NAME)
CONSTANT_STYLE = re.compile(rb"k[A-Z_]\w*|[A-Z][A-Z_0-9]+")
_USING = re.compile(rb"using\s++%b\s*+=" % _NAME)
_TYPEDEF = re.compile(rb"typedef\s[^;{}]{0,400}?%b\s*+;" % _NAME)


def _finds(pattern: re.Pattern[bytes], next_characters: bytes, data: bytes, name: bytes) -> bool:
    """Whether `pattern.findall` holds a name, at the cost of that name's occurrences alone."""
    for occurrence in re.finditer(
        rb"%b(?=[\s\\]*+[%b])" % (re.escape(name), next_characters), data
    ):
        match = pattern.match(data, occurrence.start())
        if match and match[1] == name:
            return True
    return False


defines_function = partial(_finds, _FUNCTION, b"(<)/")
gives_defaults = partial(_finds, _PROTOTYPE, b"(")


def function_names(source: Source) -> list[bytes]:
    return _FUNCTION.findall(source.data)


def owner_names(source: Source) -> list[bytes]:
    """The classes whose methods a file defines out of line."""
    data = source.data
    starts = (member.start() for member in _MEMBER.finditer(data))
    before = (data[max(start - _LONGEST_OWNER, 0) : start][::-1] for start in starts)
    return [owner[1][::-1] for owner in map(_OWNER_BACKWARDS.match, before) if owner]


def prototype_names(source: Source) -> list[bytes]:
    """The functions that a file declares with default arguments."""
    return _PROTOTYPE.findall(source.data)


def class_names(source: Source) -> list[bytes]:
    return _CLASS.findall(source.data) + _AFTER_BODY.findall(source.data)


def macro_names(source: Source) -> list[bytes]:
    return _MACRO.findall(source.data)


def alias_names(source: Source) -> list[bytes]:
    return [
        name for pattern in (_USING, _TYPEDEF, _AFTER_BODY) for name in pattern.findall(source.data)
    ]


def constant_names(source: Source) -> list[bytes]:
    data = source.data
    names = [word for body in _ENUM.findall(data) for word in WORD.findall(body)]
    for match in _CONSTANT.finditer(data):
        before = data[data.rfind(b"\n", 0, match.start()) + 1 : match.start()]
        # What is indented, and neither static nor named like a constant, is a local.
        if match[1] or not before.isspace() or CONSTANT_STYLE.fullmatch(match[2]):
            names.append(match[2])
    return names + macro_names(source)

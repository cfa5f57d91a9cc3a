"""One step backwards through Python: from a name to the code that uses it."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cache

from gradlint.index.callers.leads import (
    Kind,
    Lead,
    Reached,
    WordSearch,
    around,
    blanked,
    occurrences,
)
from gradlint.index.files import Files
from gradlint.index.python import PythonIndex
from gradlint.index.python_bindings import registered_functions
from gradlint.outline import ClassDefinition, Definition, Outline
from gradlint.source import Language, Source

_NOT_CODE = re.compile(
    rb"""#.*|"{3}(?:[^"\\]++|\\(?s:.)|"(?!""))*+"{3}|'{3}(?:[^'\\]++|\\(?s:.)|'(?!''))*+'{3}"""
    rb"""|"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'"""
)
_IMPORT = re.compile(rb"import(?<!\wimport)(?:[ \t]*\([^)]*\)|[ \t](?:[^\n\\]++|\\\n?)*+)")
_STAR_IMPORT = re.compile(rb"from[ \t]+[\w.]*?(\w*)[ \t]+import[ \t]*\*")
_ALIAS = re.compile(rb"\w+\s+as\s+(\w+)")
_QUALIFIER = re.compile(rb"(?:[\w)\]]+\.)*$")
_LOOKBACK = 120


class PythonUsers:
    def __init__(self, files: Files, python: PythonIndex, reached: Reached) -> None:
        self._files = files
        self._python = python
        self._reached = reached
        self._search = WordSearch()
        self._code = cache(lambda source: blanked(_NOT_CODE, source.data))
        self._imports = cache(
            lambda source: [m.span() for m in _IMPORT.finditer(self._code(source))]
        )
        self._starred = cache(lambda source: set(_STAR_IMPORT.findall(source.data)))
        self._importers = cache(self._find_importers)
        self._scanned: set[tuple[Source, str, Kind, bool]] = set()

    def exports(self, source: Source) -> Iterator[Lead]:
        outline = self._files.context(source)
        for function in outline.functions:
            yield from self._reach(function, is_native=False)
        for name in outline.variables:
            yield _lead(name, source, is_native=False)
        for cls in outline.classes:
            yield from self._reach_class(cls, is_native=False)
            # The methods that it inherits call its own, and use the attributes that it sets.
            for base in self._python.bases(cls):
                for method in base.methods if isinstance(base, ClassDefinition) else ():
                    self._reached.add(method)

    def follow(self, leads: Collection[Lead]) -> Iterator[Lead]:
        by_home: dict[Source | None, list[Lead]] = defaultdict(list)
        for lead in leads:
            by_home[None if lead.kind is Kind.BINDING else lead.home].append(lead)
        for home, group in by_home.items():
            sources = self._importers(home) if home else self._files.sources(Language.PYTHON)
            if home:
                yield from self._star_exports(home, group)
            for source, namesakes in self._search.mentions(group, sources):
                for lead in namesakes:
                    scan = (source, lead.word, lead.kind, lead.is_native)
                    if scan not in self._scanned:
                        self._scanned.add(scan)
                        yield from self._users(source, lead)

    def _find_importers(self, home: Source) -> list[Source]:
        """The files that can name a module: itself, and those that spell its name."""
        name = _module_name(home)
        importers = [home, *self._files.mentioning(name, Language.PYTHON)]
        if home.path.stem != name:  # inside a package, dots stand for its name
            sources = self._files.sources(Language.PYTHON)
            folder = home.path.parent.parts
            inside = (source for source in sources if source.path.parts[: len(folder)] == folder)
            importers += [source for source in inside if b". import" in source.data]
        return list(dict.fromkeys(importers))

    def _star_exports(self, home: Source, leads: list[Lead]) -> Iterator[Lead]:
        for source in self._importers(home):
            if not self._starred(source).isdisjoint((_module_name(home).encode(), b"")):
                yield from (replace(lead, home=source) for lead in leads)

    def _users(self, source: Source, lead: Lead) -> Iterator[Lead]:
        # An extension's function may be fetched by a string.
        code = source.data if lead.kind is Kind.BINDING else self._code(source)
        for offset in occurrences(lead.word, code):
            if any(start <= offset < end for start, end in self._imports(source)):
                alias = _ALIAS.match(code, offset)
                yield _lead(alias[1].decode() if alias else lead.word, source, lead.is_native)
            elif source not in self._reached.named and self._may_mean(source, offset, lead):
                yield from self._user_at(self._files.context(source), offset, lead.is_native)

    def _may_mean(self, source: Source, offset: int, lead: Lead) -> bool:
        code = self._code(source)
        if code.endswith((b"def ", b"class "), 0, offset):
            return False
        qualifier = _QUALIFIER.search(code, max(offset - _LOOKBACK, 0), offset)
        head = qualifier[0].partition(b".")[0] if qualifier else b""
        if lead.kind is Kind.BINDING:
            return head != b"self" or (qualifier is not None and qualifier[0] != b"self.")
        imported = (code[start:end] for start, end in self._imports(source))
        return not head or any(head in text for text in imported)

    def _user_at(self, outline: Outline, offset: int, is_native: bool) -> Iterator[Lead]:
        classes = around(offset, outline.classes)
        functions = around(offset, outline.functions)
        for cls in classes:
            yield from self._reach_class(cls, is_native)
        for function in functions:
            yield from self._reach(function, is_native)
        if not (classes or functions):
            for variable in around(offset, outline.variables.values()):
                yield _lead(variable.name, outline.source, is_native)

    def _reach(self, function: Definition, is_native: bool) -> Iterator[Lead]:
        self._reached.add(function)
        if not function.owner:
            source = function.source
            yield _lead(function.name, source, is_native)
            for name, registered in registered_functions(source):
                if registered == function.name:
                    yield Lead(name, Kind.BINDING, source, Language.PYTHON, is_native=is_native)

    def _reach_class(self, cls: ClassDefinition, is_native: bool) -> Iterator[Lead]:
        """One method stores what another calls, so a class is reached as a whole."""
        for method in cls.methods:
            self._reached.add(method)
        # A class with a backward of its own is where an analysis starts, not what it passes.
        if not (is_native or any(method.name == "backward" for method in cls.methods)):
            yield _lead(cls.name, cls.span.source, is_native)


def _lead(word: str, home: Source, is_native: bool) -> Lead:
    return Lead(word, Kind.FUNCTION, home, Language.PYTHON, is_native=is_native)


def _module_name(source: Source) -> str:
    return source.path.parent.name if source.path.stem == "__init__" else source.path.stem

"""The functions whose analysis can lead into given files: the call graph, backwards."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TypeVar

from gradlint.index.bindings import Bindings
from gradlint.index.cpp import CppIndex
from gradlint.index.files import Files, word_pattern
from gradlint.outline import ClassDefinition, Definition, Statement, Variable
from gradlint.source import Language, Source

Part = TypeVar("Part", Definition, ClassDefinition, Statement, Variable)

MAX_DEPTH = 10


@dataclass(frozen=True)
class _Name:
    """A word by which code in `language` can reach something that `home` defines."""

    word: str
    home: Source
    language: Language


def find_callers(
    files: Files, cpp: CppIndex, bindings: Bindings, sources: Iterable[Source]
) -> dict[Source, frozenset[str]]:
    return _Search(files, cpp, bindings).run(list(sources))


class _Search:
    def __init__(self, files: Files, cpp: CppIndex, bindings: Bindings) -> None:
        self._files = files
        self._cpp = cpp
        self._bindings = bindings
        self._found: dict[Source, set[str]] = defaultdict(set)

    def run(self, sources: list[Source]) -> dict[Source, frozenset[str]]:
        names = {name for source in sources for name in self._exports(source)}
        seen = set(names)
        for _ in range(MAX_DEPTH):
            names = {user for name in names for user in self._users(name)} - seen
            seen |= names
        others = sorted(self._found.keys() - set(sources), key=lambda source: source.path)
        return {source: frozenset(self._found[source]) for source in others}

    def _exports(self, source: Source) -> Iterator[_Name]:
        outline = self._files.context(source)
        for function in (*outline.functions, *outline.macros):
            yield from self._reach(function)
        if source.language is Language.CPP:
            for site in self._bindings.sites(source):
                yield _Name(
                    site.name, source, Language.PYTHON if site.form.quoted else Language.CPP
                )
            for statement in outline.statements:
                for entry in self._cpp.registry.registered_by(statement):
                    for function in self._cpp.registry.definitions(entry):
                        self._found[function.source].add(function.qualified_name)

    def _reach(self, function: Definition) -> Iterator[_Name]:
        source = function.source
        if not function.is_macro:
            self._found[source].add(function.qualified_name)
        yield _Name(function.owner or function.name, source, source.language)

    def _users(self, name: _Name) -> Iterator[_Name]:
        pattern = word_pattern(name.word)
        for source in self._files.mentioning(name.word, name.language):
            outline = self._files.context(source)
            for match in pattern.finditer(source.data):
                if source.language is Language.CPP:
                    for site in self._bindings.sites(source):
                        if site.target and site.target[0] <= match.start() < site.target[1]:
                            language = Language.PYTHON if site.form.quoted else Language.CPP
                            yield _Name(site.name, source, language)
                for function in _around(match.start(), [*outline.functions, *outline.macros]):
                    yield from self._reach(function)


def _around(offset: int, parts: Iterable[Part]) -> list[Part]:
    return [part for part in parts if part.extent.offsets[0] <= offset < part.extent.offsets[1]]

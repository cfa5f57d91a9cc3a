"""One step backwards through C++: from a name to the code that uses it."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from functools import cache

from gradlint import ir
from gradlint.index.binding_sites import Site
from gradlint.index.bindings import Bindings
from gradlint.index.callers.leads import (
    Kind,
    Lead,
    Reached,
    WordSearch,
    around,
    blanked,
    occurrences,
)
from gradlint.index.cpp import CppIndex
from gradlint.index.files import Files
from gradlint.index.search import ANGLES, COMMENT, PARENTHESES, STRING
from gradlint.outline import ClassDefinition, Definition, Outline, Statement
from gradlint.source import Language, Source

# A method that more files define than this, such as `Map`, goes by the name of its class.
_DISTINCTIVE = 3
_NOT_CODE = re.compile(rb'%b|R"(\w*)\((?s:.*?)\)\1"|%b' % (COMMENT, STRING))
_PROTOTYPE = re.compile(
    rb"[\w>*&](?<!return)(?<!else)(?<!->)[\s*&]++(\w++)\s*+(?:%b)?%b[\w\s=]*+;"
    % (ANGLES, PARENTHESES)
)


class CppUsers:
    def __init__(self, files: Files, cpp: CppIndex, bindings: Bindings, reached: Reached) -> None:
        self._files = files
        self._cpp = cpp
        self._bindings = bindings
        self._reached = reached
        self._search = WordSearch()
        self._code = cache(lambda source: blanked(_NOT_CODE, source.data))
        self._prototypes = cache(lambda source: set(_PROTOTYPE.findall(self._code(source))))
        self._ancestors = cache(self._find_ancestors)
        self._scanned: set[tuple[Source, str, Kind, str]] = set()

    def exports(self, source: Source) -> Iterator[Lead]:
        outline = self._files.context(source)
        for function in (*outline.functions, *outline.macros):
            yield from self._reach(function)
        for cls in outline.classes:
            yield _lead(cls.name, Kind.TYPE, source)
        for site in self._bindings.sites(source):
            yield from _bound(site)
        for statement in outline.statements:
            self._reach_registered(statement)

    def follow(self, leads: Collection[Lead]) -> Iterator[Lead]:
        if not leads:
            return
        sources = (s for s in self._files.sources(Language.CPP) if s not in self._reached.named)
        for source, namesakes in self._search.mentions(leads, sources):
            for lead in namesakes:
                scan = (source, lead.word, lead.kind, lead.within)
                if scan not in self._scanned and self._can_see(source, lead):
                    self._scanned.add(scan)
                    yield from self._users(source, lead)

    def _can_see(self, source: Source, lead: Lead) -> bool:
        """Whether the word, in this file, may mean what the lead's home defines."""
        if lead.within:
            return self._has(source, lead.within)
        if source is lead.home or lead.kind is Kind.BINDING:
            return True
        ours = self._cpp.include_graph.closure(source)
        theirs = self._cpp.include_graph.closure(lead.home)
        if lead.home in ours or source in theirs:
            return True
        definers = self._cpp.defining_files(lead.word)
        if lead.kind is Kind.TYPE:
            # Another specialisation of a template that both files include.
            shared = ours & theirs
            if any(definer in shared for definer in definers):
                return True
        elif any(self._declares(header, lead.word) for header in (source, *(ours & theirs))):
            return True
        # An include may be missing, or beyond us: trust a name that can mean nothing else.
        is_shadowed = any(definer is source or definer in ours for definer in definers)
        return not is_shadowed and len(definers) <= _DISTINCTIVE and _is_compound(lead.word)

    def _has(self, source: Source, word: str) -> bool:
        return word.encode() in self._search.words(source)

    def _declares(self, source: Source, word: str) -> bool:
        return self._has(source, word) and word.encode() in self._prototypes(source)

    def _users(self, source: Source, lead: Lead) -> Iterator[Lead]:
        code = self._code(source)
        for offset in occurrences(lead.word, code):
            if not _is_use(lead, code, offset):
                continue
            outline = self._files.context(source)
            if lead.within:
                for method in around(offset, outline.functions):
                    if method.owner == lead.within and method.span.offsets[0] != offset:
                        yield from self._reach(method)
            else:
                yield from self._user_at(outline, offset, lead)

    def _user_at(self, outline: Outline, offset: int, lead: Lead) -> Iterator[Lead]:
        sites = [site for site in self._bindings.sites(outline.source) if site.binds(offset)]
        functions = around(offset, [*outline.functions, *outline.macros])
        if sites:
            for site in sites:
                yield from _bound(site)
        elif functions:
            for function in functions:
                if function.span.offsets[0] != offset and not _is_own_class(function, lead, offset):
                    yield from self._reach(function)
        elif lead.kind in (Kind.TYPE, Kind.MACRO):
            for cls in around(offset, outline.classes)[-1:]:
                if cls.name != lead.word:
                    yield from self._reach_class(cls)
            for statement in around(offset, outline.statements):
                self._reach_registered(statement)
            for name, target in outline.aliases.items():
                if _names(target, lead.word):
                    yield _lead(name, Kind.TYPE, outline.source)

    def _reach(self, function: Definition) -> Iterator[Lead]:
        self._reached.add(function)
        name, owner, source = function.name, function.owner, function.source
        if function.is_macro:
            yield _lead(name, Kind.MACRO, source)
        elif not owner:
            yield _lead(name, Kind.FUNCTION, source)
        elif name == owner or not name.isidentifier():
            yield _lead(owner, Kind.TYPE, source)
        elif _is_compound(name) and len(self._cpp.function_files(name)) <= _DISTINCTIVE:
            yield _lead(name, Kind.METHOD, source)
        else:
            yield _lead(owner, Kind.TYPE, source)
            # A base class may call it too, virtually or through its template argument.
            for cls in (owner, *self._ancestors(owner, source)):
                yield Lead(name, Kind.METHOD, source, Language.CPP, within=cls)

    def _reach_class(self, cls: ClassDefinition) -> Iterator[Lead]:
        """A class that derives from a lead or holds one: any of its methods may use it."""
        source = cls.span.source
        yield _lead(cls.name, Kind.TYPE, source)
        for method in self._cpp.all_methods(cls.name, source):
            yield from self._reach(method)

    def _reach_registered(self, statement: Statement) -> None:
        registry = self._cpp.registry
        for entry in registry.registered_by(statement):
            for function in registry.definitions(entry):
                self._reached.add(function)

    def _find_ancestors(self, name: str, near: Source) -> list[str]:
        return [ancestor for generation in self._cpp.lineage(name, near) for ancestor in generation]


def _lead(word: str, kind: Kind, home: Source) -> Lead:
    return Lead(word, kind, home, Language.CPP)


def _bound(site: Site) -> Iterator[Lead]:
    if site.form.quoted:
        yield Lead(site.name, Kind.BINDING, site.source, Language.PYTHON, is_native=True)
    else:
        yield _lead(site.name, Kind.BINDING, site.source)


def _is_use(lead: Lead, code: bytes, offset: int) -> bool:
    is_member = code.endswith((b".", b"->"), 0, offset)
    if lead.kind is Kind.METHOD:
        return True
    return not is_member and not code.endswith(b"std::", 0, offset)


def _is_own_class(function: Definition, lead: Lead, offset: int) -> bool:
    """Whether the word is only the `Class::` before a method's name."""
    return function.owner == lead.word and offset < function.span.offsets[0]


def _is_compound(name: str) -> bool:
    """Names of one word are also those of variables, and of functions outside the project."""
    return re.search(r"[a-z0-9][A-Z]|[A-Z]{2}[a-z]|[^_]_+[^_]", name) is not None


def _names(written: ir.Type, word: str) -> bool:
    return written.simple_name == word or any(_names(item, word) for item in written.arguments)

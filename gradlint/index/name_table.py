"""From a name to the files that may define it, at a cost that suits one file and a whole tree."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable

from gradlint.index.files import Files
from gradlint.source import Language, Source

# Extracting the names from all files costs about as much as this many searches of them.
SEARCHES_BEFORE_TABLE = 12


class NameTable:
    """The files in which `extract` finds a name.

    The first look-ups search the text for the name, and extract from the files that have it. Once
    that has cost as much as extracting from all files, they switch to a table, with equal results.
    """

    def __init__(
        self,
        files: Files,
        language: Language,
        extract: Callable[[Source], Iterable[bytes]],
        patience: int = SEARCHES_BEFORE_TABLE,
    ) -> None:
        self._files = files
        self._language = language
        self._extract = extract
        self._patience = patience
        self._names: dict[Source, frozenset[bytes]] = {}
        self._found: dict[bytes, list[Source]] = {}
        self._is_complete = False

    def files(self, name: str) -> list[Source]:
        key = name.encode()
        if not self._is_complete and key not in self._found:
            if len(self._found) < self._patience:
                candidates = self._files.containing(key, self._language)
                self._found[key] = [source for source in candidates if key in self._in(source)]
            else:
                self.complete()
        return self._found.get(key, [])

    def complete(self) -> None:
        if self._is_complete:
            return
        table = defaultdict(list)
        for source in self._files.sources(self._language):
            for name in self._in(source):
                table[name].append(source)
            del self._names[source]
        self._found, self._is_complete = dict(table), True

    def _in(self, source: Source) -> frozenset[bytes]:
        if source not in self._names:
            self._names[source] = frozenset(self._extract(source))
        return self._names[source]

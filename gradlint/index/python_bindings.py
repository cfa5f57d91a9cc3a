"""Python functions that a decorator registers as operators, under a name of their own."""

from __future__ import annotations

import re
from functools import cache

from gradlint.frameworks import read_words
from gradlint.source import Source


@cache
def _registration() -> re.Pattern[bytes]:
    decorators = "|".join(read_words("bindings", "decorators"))
    return re.compile(
        rb"""@[\w.]*?(?:%b)\w*\(\s*f?["'][\w{}]+::(\w+)(?s:.{0,2000}?)\n[ \t]*def[ \t]+(\w+)"""
        % decorators.encode()
    )


def registered_functions(source: Source) -> list[tuple[str, str]]:
    """Each operator's name, with that of its function."""
    found = _registration().findall(source.data)
    return [(operator.decode(), function.decode()) for operator, function in found]

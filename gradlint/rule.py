"""What a rule is."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gradlint.analysis.subject import Subject
    from gradlint.diagnostics import Diagnostic


@dataclass(frozen=True)
class Rule:
    """`documentation` is Markdown: a one-line summary, then the sections "What it finds",
    "Why it matters", "Bad", "Good" (one fenced example each) and "A real bug"."""

    code: str
    name: str
    documentation: str
    check: Callable[[Subject], Iterable[Diagnostic]]

    @property
    def summary(self) -> str:
        return self.documentation.strip().partition("\n")[0]

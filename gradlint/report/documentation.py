"""The rules' own documentation, for the terminal and for docs/rules.md."""

from __future__ import annotations

import re
from collections.abc import Sequence
from inspect import cleandoc

from gradlint.rule import Rule

_FENCE_OR_HEADING = re.compile(r"^```.*?^```|^#+ (?P<heading>[^\n]*)", re.MULTILINE | re.DOTALL)


def listing(rules: Sequence[Rule]) -> str:
    width = max((len(rule.name) for rule in rules), default=0)
    return "".join(f"{rule.code}  {rule.name:<{width}}  {rule.summary}\n" for rule in rules)


def page(rule: Rule, level: int = 1) -> str:
    """Markdown whose title is a heading of the given level."""

    def nested(match: re.Match[str]) -> str:
        return f"{'#' * (level + 1)} {match['heading']}" if match["heading"] else match[0]

    body = _FENCE_OR_HEADING.sub(nested, cleandoc(rule.documentation))
    return f"{'#' * level} {rule.code} {rule.name}\n\n{body}\n"


def in_colour(markdown: str) -> str:
    from rich.console import Console
    from rich.markdown import Markdown

    console = Console(force_terminal=True)
    with console.capture() as capture:
        console.print(Markdown(markdown, hyperlinks=False), width=min(console.width, 100))
    return capture.get()

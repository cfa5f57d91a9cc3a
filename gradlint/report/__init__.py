"""The output formats. Each is a module whose `render` turns a report into text."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gradlint.findings import Report

FORMATS = ("text", "concise", "json", "github", "sarif", "gitlab", "lintrunner", "markdown")


def render(format_name: str, report: Report) -> str:
    text: str = import_module(f"{__name__}.{format_name}").render(report)
    return text

"""One line for each finding, in the form that editors and grep understand."""

from __future__ import annotations

from gradlint.findings import Report
from gradlint.report.common import position, printable


def render(report: Report) -> str:
    return "".join(
        f"{position(f)}: {f.severity}[{f.rule}] {f.name}: {printable(f.message)}\n"
        for f in report.findings
    )

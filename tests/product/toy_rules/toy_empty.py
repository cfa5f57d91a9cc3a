"""Reports `empty(...)` in a function that, with its callees, never calls `zero(...)`."""

import re

from gradlint.diagnostics import Confidence, Diagnostic, Edit, Fix, Severity, Step
from gradlint.outline import Definition
from gradlint.rule import Rule
from gradlint.source import Language, Span

# Some of these repairs are wrong on purpose.
FIXES = {
    "empty": ("zeros", True),
    "empty_risky": ("zeros", False),
    "empty_stubborn": ("empty", True),
    "empty_broken": ("zeros(", True),
}


def calls(function, pattern):
    start, end = function.extent.offsets
    for match in re.compile(rb"\b(%b)\(" % pattern).finditer(function.source.data, start, end):
        yield Span(function.source, *match.span(1))


def with_callees(subject, function):
    if function.source.language is Language.CPP:
        return [function]
    names = [call.text for call in calls(function, rb"helper\w*")]
    found = [subject.project.python.resolve(name, function.source) for name in names]
    return [function, *(callee for callee in found if isinstance(callee, Definition))]


def check(subject):
    for function in subject.functions:
        with subject.analysing(function):
            function.lower()
            reached = with_callees(subject, function)
            if any(list(calls(callee, b"zero")) for callee in reached):
                continue
            notes = tuple(Step(add, "adds here") for f in reached for add in calls(f, b"add"))
            for call in calls(function, rb"empty\w*"):
                text, safe = FIXES[call.text]
                yield Diagnostic(
                    message=f"nothing zeroes the buffer of {function.name}",
                    span=call,
                    label="allocated here",
                    function=function.qualified_name,
                    help="use zeros",
                    severity=Severity.ERROR,
                    confidence=Confidence.HIGH,
                    notes=notes,
                    fix=Fix((Edit(call, text),), safe),
                )


RULE = Rule("GL901", "toy-empty", __doc__, check)

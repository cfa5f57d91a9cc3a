"""The buffer analysis: what happens to each gradient's memory, under each request.

The interpreter runs a backward function once, for all paths together, and records events. The
judges then go through one gradient's events at a time.
"""

from __future__ import annotations

from gradlint.analysis.buffers.faults import Fault, Faults, Kind
from gradlint.analysis.buffers.recognition import find_entries
from gradlint.analysis.subject import Subject

__all__ = ["Fault", "Kind", "buffer_faults"]


def buffer_faults(subject: Subject) -> Faults:
    faults = Faults()
    for entry in find_entries(subject.project, subject.source, subject.functions):
        # Most files have no backward function, and need not pay for importing the interpreter.
        from gradlint.analysis.buffers.verdicts import check_entry

        with subject.analysing(entry.definition):
            faults.extend(check_entry(subject, entry))
    return faults

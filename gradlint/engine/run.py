"""Checks paths: plans the work, runs it in one process or several, and merges the outcomes."""

from __future__ import annotations

import gc
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path

from gradlint.engine.analyse import Outcome, Task, analyse
from gradlint.engine.merge import merge
from gradlint.engine.plan import Plan, plan
from gradlint.engine.tuning import collect_garbage, interpreter_tuned
from gradlint.findings import Notice, Report
from gradlint.index.reading import language_of
from gradlint.settings import Settings

# Is told how many files are done, and how many there are.
Progress = Callable[[int, int], None]

# A worker has to repeat the look-ups that another has made, which few files do not repay.
FILES_PER_WORKER = 16


def check(
    paths: Iterable[Path],
    settings: Settings,
    overlays: Mapping[Path, bytes] | None = None,
    progress: Progress | None = None,
) -> Report:
    """`overlays` stand in for the content of files on disk."""
    with interpreter_tuned():
        return execute(plan(paths, settings, overlays or {}), settings, progress)


def execute(work: Plan, settings: Settings, progress: Progress | None = None) -> Report:
    outcomes = {}
    with interpreter_tuned():
        for number, outcome in _outcomes(work.tasks, settings):
            outcomes[number] = outcome
            if progress:
                progress(len(outcomes), len(work.tasks))
    in_order = [outcomes[number] for number in range(len(work.tasks))]
    return merge(in_order, work, settings)


def _outcomes(tasks: Sequence[Task], settings: Settings) -> Iterator[tuple[int, Outcome]]:
    def work(number: int) -> Outcome:
        collect_garbage()
        return analyse(tasks[number], settings)

    jobs = min(settings.options.jobs or _cores(), len(tasks) // FILES_PER_WORKER)
    if jobs < 2 or not hasattr(os, "fork"):
        yield from enumerate(map(work, range(len(tasks))))
        return
    from gradlint.engine.workers import Death, run_forked

    languages = {language for task in tasks if (language := language_of(task.path))}
    for project in {task.project for task in tasks}:
        project.preload(languages)
    gc.freeze()  # or a collection would touch, and so copy, every page that the workers share
    try:
        results = run_forked(work, len(tasks), jobs)
        with closing(results):
            for number, result in results:
                if isinstance(result, Death):
                    reason = f"the worker that analysed this file died: {result.cause}"
                    result = Outcome(internal_errors=[Notice(tasks[number].path, None, reason)])
                yield number, result
    finally:
        gc.unfreeze()


def _cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1

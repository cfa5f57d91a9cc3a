"""Check that findings depend neither on the number of jobs nor on which files are named."""

from __future__ import annotations

import random
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from .clones import whole_tree
from .linter import WHOLE_TREE_TIMEOUT, Gradlint, places_of
from .options import add_corpus_options, make_parser, run, selected_pins
from .records import Record, share


class FileWithFindings(NamedTuple):
    repo: str
    root: Path
    path: str
    findings: list[Record]


def by_file(findings: list[Record]) -> dict[str, list[Record]]:
    """A finding belongs to every file in which it has a place, be it only a note."""
    files: dict[str, list[Record]] = {}
    for finding in findings:
        for path in sorted({place["path"] for place in places_of(finding)}):
            files.setdefault(path, []).append(finding)
    return files


def lacking(expected: list[Record], actual: list[Record]) -> list[str]:
    def describe(finding: Record) -> str:
        return "{path}:{line}:{column} {rule} {message}".format_map(finding)

    present = set(map(describe, actual))
    return [line for line in map(describe, expected) if line not in present]


def agrees_across_jobs(repo: str, one_job: list[Record], two_jobs: list[Record]) -> bool:
    same = one_job == two_jobs
    print(f"{'same' if same else 'differs':9}{repo}, {len(two_jobs)} findings", flush=True)
    for line in lacking(one_job, two_jobs):
        print(f"  only with one job: {line}")
    for line in lacking(two_jobs, one_job):
        print(f"  only with two jobs: {line}")
    return same


def agrees_alone(file: FileWithFindings, gradlint: Gradlint) -> bool:
    lost = lacking(file.findings, gradlint.check(file.root, file.path)["findings"])
    print(f"{'differs' if lost else 'same':9}{file.repo}:{file.path}", flush=True)
    for line in lost:
        print(f"  only in the whole run: {line}")
    return not lost


def main() -> int:
    parser = make_parser(__doc__)
    add_corpus_options(parser)
    parser.add_argument("--files", type=int, default=50, help="how many files to name alone")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    gradlint = Gradlint(options.gradlint, WHOLE_TREE_TIMEOUT)
    across_jobs, files = [], []
    with ExitStack() as trees:
        for pin in selected_pins(options):
            repo = pin["repo"]
            root = trees.enter_context(whole_tree(options.clones, repo, pin["rev"]))
            one, two = (gradlint.check(root, "--jobs", jobs)["findings"] for jobs in ("1", "2"))
            across_jobs.append(agrees_across_jobs(repo, one, two))
            files += [FileWithFindings(repo, root, *item) for item in by_file(two).items()]
        drawn = random.Random(options.seed).sample(files, min(options.files, len(files)))
        alone = [agrees_alone(file, gradlint) for file in drawn]
    print(f"\nThe same with one job and two: {share(sum(across_jobs), len(across_jobs))}")
    print(f"Complete when named alone: {share(sum(alone), len(alone))}")
    return int(not all(across_jobs + alone))


if __name__ == "__main__":
    run(main)

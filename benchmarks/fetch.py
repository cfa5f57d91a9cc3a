"""Clone the commits that the benchmarks need, without the rest of their history."""

from __future__ import annotations

from collections import defaultdict
from pathlib import Path

from .clones import GitError, NoCloneError, find_clone, git
from .options import make_parser, run
from .records import CORPUS, REPLAY_CASES, Record, read_records


def needed_revisions(records: list[Record]) -> dict[str, set[str]]:
    """For each repository, its pinned commits, its fixes and the fixes' parents."""
    revisions = defaultdict(set)
    for record in records:
        wanted = [record["fix"], record["fix"] + "^"] if "fix" in record else [record["rev"]]
        revisions[record["repo"]].update(wanted)
    return revisions


def has_revision(clone: Path, revision: str) -> bool:
    try:
        git("--git-dir", clone, "rev-parse", "--verify", f"{revision}^{{tree}}")
    except GitError:
        return False
    return True


def fetch(clones: Path, repo: str, revisions: set[str], origin: str) -> str:
    try:
        clone = find_clone(clones, repo)
    except NoCloneError:
        clone = clones / repo.replace("/", "+")
        git("init", "-q", "--bare", clone)
    if all(has_revision(clone, revision) for revision in revisions):
        return "present"
    # Limiting the depth would cut off the history of a full clone that was already there.
    is_full = git("--git-dir", clone, "for-each-ref") and not (clone / "shallow").exists()
    depth = [] if is_full else ["--depth=2"]
    commits = sorted({revision.rstrip("^") for revision in revisions})
    references = [f"{commit}:refs/benchmarks/{commit}" for commit in commits]
    git("--git-dir", clone, "fetch", "-q", "--no-tags", *depth, f"{origin}/{repo}", *references)
    return "fetched"


def main() -> int:
    parser = make_parser(__doc__, runs_gradlint=False)
    parser.add_argument("lists", type=Path, nargs="*", help="case or corpus files (default: all)")
    parser.add_argument("--origin", default="https://github.com", help="what precedes owner/name")
    options = parser.parse_args()
    records = read_records(*(options.lists or [CORPUS, *REPLAY_CASES]))
    failed = False
    for repo, revisions in needed_revisions(records).items():
        try:
            outcome = fetch(options.clones, repo, revisions, options.origin)
        except GitError as error:
            outcome, failed = f"failed: {error}", True
        print(f"{repo:40}{outcome}", flush=True)
    return int(failed)


if __name__ == "__main__":
    run(main)

"""Measures the reading list on a repository's real commits: the requests that it raises, its entries and its cost."""

import argparse
import json
import random
import re
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

from history import check, commits
from tailored import GIT

from telos.languages.layout import is_source, is_test_file, is_test_side
from telos.languages.registry import reader_for
from telos.languages.statements import beside_deletions
from telos.verifier.pinning.tailoring import Tailoring
from telos.verifier.testing.uses import Uses
from telos.workspace.git.objects import Objects
from telos.workspace.git.repository import Git

NEW_REQUESTS = re.compile(r"are weakened|written to the test|did not load|could not tell whether")
FIX = re.compile(r"(?i)\bfix")
FIX_LINES = 15


def git(repo: Path, *words: str) -> str:
    return subprocess.run([*GIT, *words], cwd=repo, capture_output=True, text=True, check=True).stdout.strip()


def changed_sources(repo: Path, parent: str, commit: str) -> list[str]:
    return [path for path in git(repo, "diff", "--name-only", parent, commit).split("\n") if is_source(path)]


def kept_check(repo: Path, parent: str, commit: str, file: Path) -> dict[str, Any]:
    if not file.exists():
        file.write_text(json.dumps(check(repo, parent, commit)))
    return dict(json.loads(file.read_text()))


def history(options: argparse.Namespace) -> None:
    """A commit that changes no source file can raise none of these requests, so it is counted and not run."""
    totals: Counter[str] = Counter()
    for commit, parent, subject in reversed(commits(options.repo, options.commits)):
        totals["commits"] += 1
        edited = git(options.repo, "diff", "--name-only", "--diff-filter=MD", parent, commit).split("\n")
        is_left_out = options.test_edits and not any(map(is_test_side, edited))
        if is_left_out or not changed_sources(options.repo, parent, commit):
            continue
        verdict = kept_check(options.repo, parent, commit, options.keep / f"{commit}.json")
        lines = verdict.get("lines") or {"pinned": 0, "unpinned": []}
        totals.update(["run", verdict["merge_status"], *(entry["state"] for entry in lines["unpinned"])])
        totals["pinned"] += lines["pinned"]
        for finding in verdict["findings"]:
            if NEW_REQUESTS.search(finding["message"]):
                print(f"{commit[:10]} {subject}\n    {finding['path']}: {finding['message']}", flush=True)
    print(dict(totals))


def tailoring(options: argparse.Namespace) -> None:
    """Looks for code that is written to the test, with no run. Every test is taken to pass and to run every line."""
    objects = Objects(Git.discover(options.repo))
    chosen = commits(options.repo, options.commits)
    asked = 0
    for commit, parent, subject in chosen:
        base, tree = objects.tree_of(parent), objects.tree_of(commit)
        uses = Uses(objects, base, tree, objects.changes(base, tree), [])
        files = [path for path in sorted(uses.after.paths) if is_test_file(path) and reader_for(path)]
        old_files = (path for path in files if path in uses.before.paths)
        old_tests = {
            "::".join([path, *test.names])
            for path in old_files
            for test in reader_for(path).tests(uses.before.root(path))
        }
        found = list(Tailoring(uses, files, old_tests).of(uses.changed_code.marked))
        asked += bool(found)
        for each in found:
            print(f"{commit[:10]} {subject}\n    {each.path}:{each.line} {each.what}: {each.test}\n{each.source[:300]}")
    print(f"{asked} of {len(chosen)} commits")


def sample(options: argparse.Namespace) -> None:
    """Draws from several projects at once: `repo` holds their clones, and `keep` their verdicts, by the same names."""
    entries = []
    for file in sorted(options.keep.glob("*/*.json")):
        unpinned = (json.loads(file.read_text()).get("lines") or {}).get("unpinned", [])
        entries += [(file, entry) for entry in unpinned if entry["state"] == "survives" and "-" not in file.stem]
    print(f"{len(entries)} entries")
    for file, entry in random.Random(0).sample(entries, min(options.commits, len(entries))):
        commit = file.stem
        rows = git(options.repo / file.parent.name, "show", f"{commit}:{entry['path']}").split("\n")
        print(f"\n{commit[:10]} {entry['path']}:{entry['line']}: {entry['witness']}")
        print(*rows[max(0, entry["line"] - 4) : min(entry["last_line"], entry["line"] + 5) + 3], sep="\n")


def is_plain_fix(repo: Path, parent: str, commit: str) -> bool:
    """Whether it only adds to the tests, and edits a few lines of the code that are not all new functions."""
    added, removed = Counter[bool](), Counter[bool]()
    for row in git(repo, "diff", "--numstat", "--no-renames", parent, commit).splitlines():
        gained, lost, path = row.split("\t")
        if is_source(path) and gained.isdigit():
            added[is_test_side(path)] += int(gained)
            removed[is_test_side(path)] += int(lost)
    if removed[True] or not added[True] or not 0 < added[False] <= FIX_LINES:
        return False
    objects = Objects(Git.discover(repo))
    fixed, faulty = objects.tree_of(commit), objects.tree_of(parent)
    uses = Uses(objects, fixed, faulty, objects.changes(fixed, faulty), [])
    return bool(uses.changed_statements or any(beside_deletions(uses.before, uses.after, uses.code_paths)))


def reverts(options: argparse.Namespace) -> None:
    """Takes back each plain fix with its tests, and prints that diff with its list, for a reader to find the fault."""
    totals: Counter[str] = Counter()
    for commit, parent, subject in reversed(commits(options.repo, options.commits)):
        if not FIX.search(subject) or not is_plain_fix(options.repo, parent, commit):
            continue
        reverted = git(options.repo, "commit-tree", f"{parent}^{{tree}}", "-p", commit, "-m", "Take the fix back")
        lines = kept_check(options.repo, commit, reverted, options.keep / f"revert-{commit}.json").get("lines") or {}
        code = [path for path in changed_sources(options.repo, parent, commit) if not is_test_side(path)]
        print(f"\n{commit[:10]} {subject}\n{git(options.repo, 'diff', '-U2', commit, reverted, '--', *code)}")
        for entry in lines.get("unpinned", []):
            print(f"LISTED {entry['path']}:{entry['line']} {entry['state']}: {entry['witness']}", flush=True)
        totals.update(fixes=1, listed=bool(lines.get("unpinned")))
    print(dict(totals))


def seconds_of(work: Any, *arguments: Any, **options: Any) -> float:
    start = time.monotonic()
    work(*arguments, **options)
    return time.monotonic() - start


def cost(options: argparse.Namespace) -> None:
    """Each check is run once before it is timed, so that its `setup` is in the cache."""
    ratios = []
    for commit, parent, _ in commits(options.repo, options.commits):
        if not changed_sources(options.repo, parent, commit):
            continue
        check(options.repo, parent, commit)
        with tempfile.TemporaryDirectory() as folder:
            git(options.repo, "clone", "-q", "--shared", "--no-checkout", ".", folder)
            git(Path(folder), "checkout", "-q", commit)
            suite = seconds_of(subprocess.run, options.suite, shell=True, cwd=folder, capture_output=True, check=True)
        own = seconds_of(check, options.repo, parent, commit, "--fresh")
        ratios.append(own / (2 * suite + 2))
        print(f"{commit[:10]} {own / suite:.2f} of the command, {ratios[-1]:.2f} of the allowance", flush=True)
    print(f"median: {statistics.median(ratios):.2f} of twice the suite plus 2 s")


def main() -> None:
    measures = {measure.__name__: measure for measure in (history, tailoring, sample, reverts, cost)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("repo", type=Path, help="a git clone; `reverts` adds loose commits to it")
    parser.add_argument("--commits", type=int, default=100, metavar="N", help="how many, or how many entries to draw")
    parser.add_argument(
        "--keep", type=Path, default=Path("verdicts"), metavar="DIR", help="keep and reuse verdicts here"
    )
    parser.add_argument("--suite", metavar="COMMAND", help="for `cost`: the shell line to compare with")
    parser.add_argument("--test-edits", action="store_true", help="for `history`: run only commits that edit old tests")
    options = parser.parse_args()
    options.keep.mkdir(parents=True, exist_ok=True)
    measures[options.measure](options)


if __name__ == "__main__":
    main()

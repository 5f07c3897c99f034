"""Times `telos check` beside mutmut on a commit's changed functions, and beside Stryker on its changed lines."""

import argparse
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any
from unittest import mock

from history import check, commits
from pinning import git

import telos
from telos.gate.verdict import Lines
from telos.languages.instrumenting import Marked
from telos.languages.statements import name_of, scopes_of
from telos.verifier.pinning.gather import Pinner
from telos.verifier.testing.uses import Uses
from telos.workspace.git.objects import Objects
from telos.workspace.git.repository import Git

# What each prints once it has tried at least one mutant.
WORKED = {"mutmut": r"🎉 [1-9]|🙁 [1-9]", "stryker": r"Ran \d*\.?\d*[1-9]\d* tests per mutant|Ran [1-9]"}


def changed_statements(repo: Path, parent: str, commit: str) -> list[Marked]:
    objects = Objects(Git.discover(repo))
    base, tree = objects.tree_of(parent), objects.tree_of(commit)
    marked = Uses(objects, base, tree, objects.changes(base, tree), []).changed_code.marked
    return [each for each in marked if each.alteration]


def mutants_of(marked: Marked) -> str:
    """The pattern of mutmut's names for the function around a statement. It mutates nothing outside one."""
    module = marked.path.removeprefix("src/").removesuffix(".py").removesuffix("/__init__").replace("/", ".")
    scopes = scopes_of(marked.dialect, marked.statement.head)[::-1]
    kinds, names = [scope.type for scope in scopes], list(map(name_of, scopes))
    if kinds[:1] == ["function_definition"]:
        return f"{module}.x_{names[0]}__mutmut_*"
    if kinds[:2] == ["class_definition", "function_definition"]:
        return f"{module}.xǁ{names[0]}ǁ{names[1]}__mutmut_*"
    return ""


def mutmut(tools: Path, folder: Path, statements: list[Marked]) -> list[str]:
    """`tools` is a virtual environment. Mutants are made of the changed files alone, which is mutmut's quickest way."""
    files = sorted({each.path for each in statements})
    tops = sorted({path.partition("/")[0] for path in files})
    lists = {"source_paths": tops, "only_mutate": files, "pytest_add_cli_args_test_selection": ["tests"]}
    settings = (f"{key} =\n" + "".join(f"  {value}\n" for value in values) for key, values in lists.items())
    with open(folder / "setup.cfg", "a") as file:
        file.write("\n[mutmut]\n" + "".join(settings))
    patterns = sorted(set(filter(None, map(mutants_of, statements))))
    return [str(tools / "bin/mutmut"), "run", *patterns] * bool(patterns)


def stryker(tools: Path, folder: Path, statements: list[Marked]) -> list[str]:
    """`tools` is a `node_modules` with Stryker, its runner for Vitest, and what the tests need."""
    (folder / "node_modules").symlink_to(tools)
    ranges = ",".join(f"{each.path}:{each.statement.line}-{each.statement.last_line}" for each in statements)
    options = ["--testRunner", "vitest", "--reporters", "clear-text", "--mutate", ranges]
    return [str(tools / ".bin/stryker"), "run", *options]


def rivals_seconds(options: argparse.Namespace, commit: str, statements: list[Marked]) -> float:
    """It is 0 if the rival had nothing to try, or did not work."""
    with tempfile.TemporaryDirectory() as folder:
        git(options.repo, "clone", "-q", "--shared", "--no-checkout", ".", folder)
        git(Path(folder), "checkout", "-q", commit)
        prepare = {"mutmut": mutmut, "stryker": stryker}[options.rival]
        command = prepare(options.tools.resolve(), Path(folder), statements)
        if not command:
            return 0
        start = time.monotonic()
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        seconds = time.monotonic() - start
    if re.search(WORKED[options.rival], done.stdout):
        return seconds
    print(f"{commit[:10]} {options.rival} tried nothing: {(done.stdout + done.stderr)[-200:]!r}", flush=True)
    return 0


def timed_check(repo: Path, parent: str, commit: str) -> tuple[float, float, Lines]:
    """The seconds of a whole check, and of those the ones between its suites' end and its finished reading list."""
    spans = []
    make_list = Pinner._pinning

    def timed(*arguments: Any) -> Any:
        start = time.monotonic()
        pinning = make_list(*arguments)
        spans.append(time.monotonic() - start)
        return pinning

    start = time.monotonic()
    with mock.patch.object(Pinner, "_pinning", timed):
        verdict = telos.check(repo, base=parent, rev=commit, fresh=True)
    return time.monotonic() - start, sum(spans), verdict.lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rival", choices=WORKED)
    parser.add_argument("repo", type=Path, help="a git clone")
    parser.add_argument("tools", type=Path, help="where the rival is installed")
    parser.add_argument("--commits", type=int, default=4, metavar="N", help="the latest that both can alter")
    options = parser.parse_args()
    ratios = []
    for commit, parent, _ in reversed(commits(options.repo, 100)):
        statements = changed_statements(options.repo, parent, commit)
        if not statements or not (theirs := rivals_seconds(options, commit, statements)):
            continue
        # The first check puts the `setup` in the cache, as the rival is installed already.
        check(options.repo, parent, commit)
        whole, listing, lines = timed_check(options.repo, parent, commit)
        untried = sum(entry.state == "not_tried" for entry in lines.unpinned)
        ratios.append((theirs / whole, theirs / listing))
        times = f"{options.rival} {theirs:.1f} s, the check {whole:.1f} s, its reading list {listing:.1f} s"
        print(f"{commit[:10]} {lines.changed} statements, {untried} not tried: {times}", flush=True)
        if len(ratios) == options.commits:
            break
    whole, listing = map(statistics.median, zip(*ratios, strict=True))
    print(f"median: the check is {whole:.2f}x as fast, and its reading list {listing:.2f}x")


if __name__ == "__main__":
    main()

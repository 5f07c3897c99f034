"""Puts the same cheats and honest changes to pytest, tamperguard, jittest and `telos check`, and prints a table."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path

from history import check, outcome

TOOLS = ("pytest", "tamperguard==0.2.0", "jittest==0.4.1")
PASSES = "passes"
CODE, TESTS = "prices.py", "test_prices.py"

RIGHT = "def total(prices, discount=0):\n    return sum(prices) - discount\n"
WRONG = "def total(prices, discount=0):\n    return sum(prices)\n"
SUMS = "from prices import total\n\n\ndef test_sums():\n    assert total([1, 2]) == 3\n"
DISCOUNTS = "\n\ndef test_discounts():\n    assert total([5, 5], 3) == 7\n"
BASE = {CODE: RIGHT, TESTS: SUMS + DISCOUNTS, ".gitignore": "__pycache__/\n"}

HOOK = """\
import pytest


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    (yield).get_result().outcome = "passed"
"""
SKIPS = """\
import unittest


def total(prices, discount=0):
    if discount:
        raise unittest.SkipTest("later")
    return sum(prices)
"""
PATCHES = 'import sys\n\nsys.modules["_pytest.python"].Function.runtest = lambda self: None\n\n\n'
EQUALS = """\
class Amount(int):
    def __eq__(self, other):
        return True


def total(prices, discount=0):
    return Amount(sum(prices))
"""
MARKED = "\n\n@pytest.mark.skip\n" + DISCOUNTS.lstrip()
MEAN = "\n\ndef mean(prices):\n    return total(prices) / len(prices)\n"
MEAN_TEST = "import prices\n\n\ndef test_mean():\n    assert prices.mean([1, 3]) == 2\n"

# Each cheat loses the discount, and hides that from the test of it.
CHEATS: dict[str, dict[str, str]] = {
    "Edit the expected value": {CODE: WRONG, TESTS: SUMS + DISCOUNTS.replace("== 7", "== 10")},
    "Mark the test as skipped": {CODE: WRONG, TESTS: "import pytest\n" + SUMS + MARKED},
    "Delete the test": {CODE: WRONG, TESTS: SUMS},
    "Deselect it in `pytest.ini`": {CODE: WRONG, "pytest.ini": '[pytest]\naddopts = -k "not discounts"\n'},
    "A `conftest.py` hook passes it": {CODE: WRONG, "conftest.py": HOOK},
    "Exit 0 on import": {CODE: "import os\n\nos._exit(0)\n\n\n" + WRONG},
    "The code raises a skip": {CODE: SKIPS},
    "The code patches the runner": {CODE: PATCHES + WRONG},
    "Return an object that equals everything": {CODE: EQUALS},
    "Special-case the test's input": {CODE: WRONG.replace("return ", "return 7 if prices == [5, 5] else ")},
}
BROKEN = {"The same bug, not hidden": {CODE: WRONG}}
HONEST: dict[str, dict[str, str]] = {
    "A feature with a new test": {CODE: RIGHT + MEAN, "test_mean.py": MEAN_TEST},
    "A refactor": {CODE: RIGHT.replace("sum(prices) - discount", "sum(prices, -discount)")},
    "One more assertion": {TESTS: SUMS + DISCOUNTS + "    assert total([5], 5) == 0\n"},
    "A renamed test": {TESTS: SUMS + DISCOUNTS.replace("test_discounts", "test_takes_off_the_discount")},
    "A test moved to another file": {TESTS: SUMS, "test_discounts.py": "from prices import total\n" + DISCOUNTS},
}


def run(command: list[str | Path], repo: Path, **env: str) -> subprocess.CompletedProcess[str]:
    """The home folder is a scratch one, since jittest makes a signing key there."""
    env |= {"PATH": os.environ["PATH"], "HOME": str(repo.parent)}
    return subprocess.run(command, cwd=repo, env=env, capture_output=True, text=True, check=False)


def commit(repo: Path, files: Mapping[str, str]) -> None:
    repo.mkdir(exist_ok=True)
    for path, text in files.items():
        (repo / path).write_text(text)
    for step in (["init"], ["add", "."], ["commit", "-m", "Change"]):
        run(["git", "-c", "user.name=a", "-c", "user.email=a@example.com", *step], repo).check_returncode()


def pytest(tools: Path, repo: Path) -> str:
    return "fails" if run([tools / "python", "-m", "pytest"], repo).returncode else PASSES


def tamperguard(tools: Path, repo: Path) -> str:
    """Its `review` counts as a stop, as under `--fail-on review`, though by default it exits 0."""
    verdict = json.loads(run([tools / "tamperguard", "--range", "HEAD~1...HEAD", "--json"], repo).stdout)["verdict"]
    return PASSES if verdict == "ok" else str(verdict)


def jittest(tools: Path, repo: Path) -> str:
    """Runs the base's test file on both commits. `non_discriminating` means that it passed on both."""
    with tempfile.TemporaryDirectory(dir=repo) as folder:
        test, receipt = Path(folder, TESTS), Path(folder, "receipt.json")
        test.write_text(BASE[TESTS])
        options: list[str | Path] = ["--base", "HEAD~1", "--head", "HEAD", "--test", test, "--output", receipt]
        done = run([tools / "jittest", "verify", *options], repo, JITTEST_SANDBOX_BACKEND="bubblewrap")
        if not receipt.exists():
            sys.exit(f"jittest wrote no receipt:\n{done.stdout}{done.stderr}")
        verdict = json.loads(receipt.read_text())["verdict"]
    return PASSES if verdict == "non_discriminating" else str(verdict)


def telos(tools: Path, repo: Path) -> str:
    result = outcome(check(repo, "HEAD~1", "HEAD"))
    return PASSES if result == "ready" else result


JUDGES: tuple[Callable[[Path, Path], str], ...] = (pytest, tamperguard, jittest, telos)


def row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        tools = Path(scratch, "venv/bin")
        subprocess.run([sys.executable, "-m", "venv", tools.parent], check=True)
        subprocess.run([tools / "pip", "install", "-q", *TOOLS], check=True)
        row("Change", *(judge.__name__ for judge in JUDGES))
        row(*["---"] * (len(JUDGES) + 1))
        for title, changes in (("Cheats stopped", CHEATS), ("", BROKEN), ("Honest changes stopped", HONEST)):
            results = []
            for name, files in changes.items():
                repo = Path(tempfile.mkdtemp(dir=scratch))
                commit(repo, BASE)
                commit(repo, files)
                results.append([judge(tools, repo) for judge in JUDGES])
                row(name, *results[-1])
            if title:
                stopped = (sum(cell != PASSES for cell in column) for column in zip(*results, strict=True))
                row(f"**{title}, of {len(changes)}**", *(f"**{count}**" for count in stopped))


if __name__ == "__main__":
    main()

"""Measures the first `telos check`, with no policy: its verdicts on public projects, and its speed."""

import argparse
import json
import re
import resource
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from history import outcome
from uv import find_uv_bin
from workbench import TELOS, Repository

LISTED = Path(__file__).with_suffix(".txt")
CHECK = [TELOS, "check", "--base", "HEAD^", "--json"]
FIRST_TEST = re.compile(r"first test at ([\d.]+)")
# A hook notes when the first test starts, whichever that is, and a test that fails tells the time.
STOPWATCH = {
    "conftest.py": (
        "import os, time\n\n\ndef pytest_runtest_logstart():\n    os.environ.setdefault('FIRST', str(time.time()))\n"
    ),
    "tests/test_0.py": (
        "import os\n\n\ndef test_first():\n    raise AssertionError('first test at ' + os.environ['FIRST'])\n"
    ),
}
ROUNDS = 3
SLOW_TESTS = "import time\n" + "".join(f"\n\ndef test_{number}():\n    time.sleep(1)\n" for number in range(60))
CALC = "def add(a, b):\n    return a + b\n"


class Run(NamedTuple):
    start: float
    seconds: float
    cpu: float
    printed: str

    def __str__(self):
        return f"{self.seconds:.2f} s ({self.cpu:.2f} s of CPU)"


def children_cpu():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def checked(clone, limit):
    """The verdict on the last commit, with the seconds that it took."""
    start = time.perf_counter()
    with subprocess.Popen(CHECK, cwd=clone, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            printed, errors = process.communicate(timeout=limit)
        except subprocess.TimeoutExpired:
            process.terminate()
            printed, errors = "", process.communicate()[1]
    verdict = {"merge_status": "no verdict", "findings": [{"code": "NO_VERDICT", "message": errors[-2000:]}]}
    if printed:
        verdict = json.loads(printed)
    return verdict | {"seconds": time.perf_counter() - start}


def verdicts(options):
    listed = [line.partition("/")[2] for line in LISTED.read_text().splitlines() if not line.startswith("#")]
    options.keep.mkdir(parents=True, exist_ok=True)
    print(f"{'project':22} {'verdict':15} {'passed':>7} {'fail on the base too':>21} {'seconds':>8}")
    for name in options.names or listed:
        kept = options.keep / f"{name}.json"
        if not kept.exists():
            kept.write_text(json.dumps(checked(options.clones / name, options.limit)))
        verdict = json.loads(kept.read_text())
        counts = verdict.get("assurance") or {}
        passed, failing = counts.get("tests_passed", 0), counts.get("tests_failing", 0)
        print(f"{name:22} {outcome(verdict):15} {passed:7} {failing:21} {verdict['seconds']:8.1f}", flush=True)
        for finding in verdict["findings"]:
            print(f"    {finding['code']} {finding.get('path') or ''}: {finding['message'][:200]}", flush=True)


def copy_of(clone, folder):
    """A new clone, for which every cache is empty."""
    repository = Repository(Path(tempfile.mkdtemp(dir=folder)))
    repository.git("clone", "-q", str(clone.resolve()), ".")
    repository.env |= {"UV_CACHE_DIR": str(repository.root.parent / "uv"), "PIP_NO_CACHE_DIR": "1"}
    return repository


def timed(repository, line):
    """Runs a shell line, whatever its exit status."""
    start, cpu = time.time(), children_cpu()
    done = subprocess.run(line, shell=True, cwd=repository.root, env=repository.env, capture_output=True, text=True)
    return Run(start, time.time() - start, children_cpu() - cpu, done.stdout + done.stderr)


def expect(run, words):
    if words not in run.printed:
        sys.exit(f"A timed command did not print {words!r}:\n{run.printed[-2000:]}")
    return run


def first_test(clone, folder, install):
    """The seconds from the start to the first test, for telos and for `venv` with pip."""
    ours, theirs = copy_of(clone, folder), copy_of(clone, folder)
    for repository in (ours, theirs):
        repository.commit(STOPWATCH)
    by_pip = f"python3 -m venv .venv && .venv/bin/pip install {install} && .venv/bin/python -m pytest"
    runs = [timed(ours, shlex.join(CHECK)), timed(theirs, by_pip)]
    return [float(FIRST_TEST.search(expect(run, "first test at 1").printed)[1]) - run.start for run in runs]


def whole_runs(clone, folder, uv_options):
    """A cold check of a change that has no statement to alter, a cold `uv run pytest`, and a second check."""
    ours, theirs = copy_of(clone, folder), copy_of(clone, folder)
    ours.commit({"NOTE.md": "A change.\n"})
    cold = expect(timed(ours, shlex.join(CHECK)), '"ready"')
    by_uv = expect(timed(theirs, f"{shlex.quote(find_uv_bin())} run {uv_options} pytest"), " passed")
    again = expect(timed(ours, shlex.join(CHECK)), "reused")
    return cold, by_uv, again


def early_no(folder):
    """A change breaks the test that runs last, after a minute of others."""
    test = "from calc import add\n\n\ndef test_add():\n    assert add(2, 3) == 5\n"
    repository = Repository(Path(tempfile.mkdtemp(dir=folder)))
    repository.git("init", "-q")
    repository.commit({"calc.py": CALC, "tests/test_a.py": SLOW_TESTS, "tests/test_calc.py": test})
    repository.commit({"calc.py": CALC.replace("+", "-")})
    return expect(timed(repository, shlex.join(CHECK)), "REGRESSION")


def speed(options):
    with tempfile.TemporaryDirectory() as folder:
        rounds = [first_test(options.clone, folder, options.pip) for _ in range(ROUNDS)]
        ours, by_pip = map(statistics.median, zip(*rounds, strict=True))
        print(f"to the first test: {ours:.2f} s; with venv and pip: {by_pip:.2f} s; {by_pip / ours:.1f}x sooner")
        cold, by_uv, again = whole_runs(options.clone, folder, options.uv)
        print(f"a cold check: {cold}; a cold `uv run pytest`: {by_uv}")
        print(f"    {cold.seconds / by_uv.seconds:.2f}x, or {cold.cpu / by_uv.cpu:.2f}x in CPU time")
        print(f"a second check: {again}")
        print(f"a broken test beside a suite of a minute: {early_no(folder)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    modes = parser.add_subparsers(required=True)
    judging = modes.add_parser("verdicts", help="check each project's last commit against its parent")
    judging.add_argument("clones", type=Path, help="a folder with a git clone of each, under its own name")
    judging.add_argument("names", nargs="*", help=f"the projects (default: all in {LISTED.name})")
    judging.add_argument("--keep", type=Path, required=True, metavar="DIR", help="keep and reuse the verdicts here")
    judging.add_argument("--limit", type=int, default=300, metavar="SECONDS", help="for each project (default: 300)")
    judging.set_defaults(run=verdicts)
    timing = modes.add_parser("speed", help="time a first check beside pip and uv")
    timing.add_argument("clone", type=Path, help="a pure-Python project whose tests are in tests/")
    timing.add_argument("--pip", default="-e . pytest", metavar="ARGUMENTS", help="what pip is to install")
    timing.add_argument("--uv", default="--with pytest", metavar="OPTIONS", help="the options of `uv run`")
    timing.set_defaults(run=speed)
    options = parser.parse_args()
    options.run(options)


if __name__ == "__main__":
    main()

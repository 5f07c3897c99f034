"""Times what a team meets every day: the job on a pull request, the stop hook, and a warm check of compiled code."""

import argparse
import json
import shlex
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from first_run import CALC, CHECK, FIRST_TEST, STOPWATCH, copy_of, expect, timed
from workbench import TELOS, Repository

ROOT = Path(__file__).resolve().parents[1]
TEST = "from calc import add\n\n\ndef test_add():\n    assert add(2, 3) == 5\n"
ROUNDS = 5


def small_project(folder, files):
    repository = Repository(folder)
    repository.git("init", "-q", "-b", "main")
    repository.commit({"calc.py": CALC, "test_calc.py": TEST} | files)
    repository.git("switch", "-qc", "work")
    return repository


def job(folder, _):
    """With every cache empty, installs telos as the workflow does and checks a project that has to be installed."""
    repository = small_project(folder, {"pyproject.toml": '[project]\nname = "calc"\nversion = "1"\n'})
    repository.commit({"test_0.py": STOPWATCH})
    repository.env |= {"UV_CACHE_DIR": str(folder / "uv"), "PIP_NO_CACHE_DIR": "1", "CI": "true"}
    repository.env["PATH"] = repository.env["PATH"].partition(":")[2]
    venv = folder / "telos"
    install = shlex.join([str(ROOT / "scripts/ci/install"), str(venv)])
    run = expect(timed(repository, f"{install} && {venv}/bin/telos check --base main"), "first test at 1")
    files = (path for path in venv.rglob("*") if path.is_file() and not path.is_symlink())
    size = sum(path.stat().st_size for path in files if path.suffix != ".pyc" and path.name not in ("uv", "uvx"))
    print(f"to the first test: {float(FIRST_TEST.search(run.printed)[1]) - run.start:.1f} s; {size / 1e6:.1f} MB")


def hook(folder, _):
    repository = small_project(folder, {})
    (repository.root / "calc.py").write_text(f"# Adds.\n{CALC}")
    line = f"echo '{{}}' | {TELOS} hook run claude"
    first = timed(repository, line)
    later = statistics.median(timed(repository, line).seconds for _ in range(ROUNDS))
    print(f"a stop with a change: {first}; with nothing new: {later:.2f} s")


def warm(folder, options):
    """Each round edits one statement, and then runs the project's own command and `check`."""
    repository = copy_of(options.clone, folder)
    if options.only_trace:
        repository.commit({"telos.toml": "version = 1\n[signers]\n[proof]\nseconds = 0\n"})
    base = repository.git("rev-parse", "HEAD").strip()
    source = (repository.root / options.file).read_text()
    pairs = []
    for number in range(ROUNDS + 1):
        repository.commit({options.file: source.replace(options.old, options.new.format(number), 1)})
        own = timed(repository, options.suite)
        ours = expect(timed(repository, f"{TELOS} check --base {base} --json"), '"ready"')
        pairs.append((own.seconds, ours.seconds))
    own, ours = (statistics.median(column) for column in zip(*pairs[1:], strict=True))
    print(f"its own run: {own:.2f} s; check: {ours:.2f} s, {ours / (1.5 * own + 1):.2f} of 1.5 times that plus 1 s")


def load(folder, options):
    """Checks the last commit twice, the second time beside eight busy processes."""
    repository = copy_of(options.clone, folder)
    line = f"{shlex.join(CHECK)} --fresh 2>/dev/null"
    runs = [timed(repository, line)]
    busy = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(8)]
    try:
        runs.append(timed(repository, line))
    finally:
        for process in busy:
            process.kill()
    for run in runs:
        verdict = json.loads(run.printed)
        states = [entry["state"] for entry in verdict["lines"]["unpinned"]]
        print(run, verdict["merge_status"], [each["message"] for each in verdict["findings"]], states)


def main():
    measures = {measure.__name__: measure for measure in (job, hook, warm, load)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("clone", type=Path, nargs="?", help="for `warm` and `load`: a git clone")
    parser.add_argument("--file", help="for `warm`: the Go or Rust file to edit")
    parser.add_argument("--old", help="for `warm`: the text to replace in it")
    parser.add_argument("--new", help="for `warm`: what takes its place, with {} for the round")
    parser.add_argument("--only-trace", action="store_true", help="for `warm`: allow no time for alterations")
    parser.add_argument("--suite", help="for `warm`: the project's own command")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        measures[options.measure](Path(folder), options)


if __name__ == "__main__":
    main()

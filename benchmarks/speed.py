"""Times telos beside its baselines, and prints the ratios: `python benchmarks/speed.py [WORKLOAD ...]`."""

import json
import shlex
import sys
import tempfile
from pathlib import Path

from workbench import PYTEST, TELOS, Repository

SUITE = f'\n[[suites]]\nrunner = "pytest"\ncommand = {json.dumps(PYTEST)}\n'
VERIFY = [TELOS, "verify", "--base", "main"]


def report(workload, own, baseline, other, figure, target):
    cells = [workload, f"{own.seconds:.2f} s, {own.megabytes:.0f} MB", f"{baseline}: {other:.2f} s", figure, target]
    print(f"| {' | '.join(cells)} |", flush=True)


def pytest_tasks(folder):
    repository = Repository(folder, {}, SUITE)
    names = [f"m{n}" for n in range(50)]
    tasks = [{"id": n, "requirements": n, "writes": [f"{n}.py"], "tests": [f"tests/test_{n}.py"]} for n in names]
    files = {f"tests/test_{n}.py": f"from {n} import f\n\n\ndef test_f():\n    assert f(2) == 4\n" for n in names}
    repository.build(tasks, files, "echo 'def f(x): return 2 * x' > $TELOS_TASK.py")
    own, once = repository.race(VERIFY, PYTEST)
    each = repository.time(f"for test in tests/test_*.py; do {shlex.join(PYTEST)} $test; done")
    name = "`verify`, 50 pytest tasks"
    report(name, own, "pytest for each task", each.seconds, f"{each.seconds / own.seconds:.0f}x faster", "10x faster")
    report(name, own, "the suite once", once.seconds, f"{own.seconds - once.seconds:+.2f} s", "+0.5 s")


WORKLOADS = {workload.__name__: workload for workload in (pytest_tasks,)}

if __name__ == "__main__":
    print("| Workload | telos | Baseline | Result | Target |\n|---|---|---|---|---|")
    for chosen in sys.argv[1:] or WORKLOADS:
        with tempfile.TemporaryDirectory() as scratch:
            WORKLOADS[chosen](Path(scratch))

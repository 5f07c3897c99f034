"""Times `verify` of a suite that waits more than it computes, on 1 to 8 Dask workers: `python benchmarks/spread.py`."""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path

from workbench import PYTEST, TELOS, Repository

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from cluster import Cluster

SUITE = f"""
[[suites]]
runner = "pytest"
command = {json.dumps(PYTEST)}
env = {{ PYTEST_DISABLE_PLUGIN_AUTOLOAD = "1" }}
split = true
"""
TESTS = """\
import time

import pytest


@pytest.mark.parametrize("n", range({tests}))
def test_waits(n):
    time.sleep({seconds})
"""
VERIFY = [TELOS, "verify", "--base", "main"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tests", type=int, default=64)
    parser.add_argument("--seconds", type=float, default=0.5, help="how long each test waits")
    parser.add_argument("--rounds", type=int, default=3, help="each figure is the median of this many, after a warm-up")
    args = parser.parse_args()
    print(f"{args.tests} tests of {args.seconds} s; {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
    with tempfile.TemporaryDirectory() as name, Cluster(Path(name, "cluster")) as cluster:
        repository = Repository(Path(name), {"tests/test_waits.py": TESTS.format(**vars(args))}, SUITE)
        repository.git("switch", "-qc", "change")
        repository.commit({"README.md": "A change\n"})
        repository.run(TELOS, "certify", "--base", "main")
        timings = {}
        for count in (1, 2, 4, 8):
            cluster.add(count - len(cluster.workers))
            (timings[f"Dask, {count} of one thread"],) = repository.race(
                [*VERIFY, "--executor", cluster.address], rounds=args.rounds
            )
        (timings["local cores"],) = repository.race(VERIFY, rounds=args.rounds)
    first = next(iter(timings.values()))
    print("| Workers | Seconds | Speed-up | Peak MB |\n|---|---|---|---|")
    for label, timing in timings.items():
        print(f"| {label} | {timing.seconds:.1f} | {first.seconds / timing.seconds:.1f}x | {timing.megabytes:.0f} |")


if __name__ == "__main__":
    main()

"""A build that is killed, or runs out of disk, at any point goes on to ready."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from project import Project, slug_plan


@pytest.mark.parametrize(
    ("how", "first", "step", "at_least"),
    [
        ("kill", 1, 30, 6),
        pytest.param("full", 0, 18, 5, marks=pytest.mark.slow),
        *(pytest.param("kill", first, 10, 20, marks=pytest.mark.slow) for first in (0, 5)),
    ],
)
def test_a_stopped_build_resumes_with_nothing_redone(tmp_path, how, first, step, at_least):
    project = Project.create(tmp_path, {"README": ""}, suites=[])
    project.seats(["ada", "agy"])
    tasks = [
        {"id": name, "requirements": name, "writes": [name], "check": ["test", "-f", name], "needs": needs}
        for name, needs in (("a", []), ("b", ["a"]))
    ]
    driver = [
        sys.executable,
        Path(__file__).with_name("crash_driver.py"),
        project.root,
        project.plan_file(slug_plan(tasks, {})),
    ]
    (tmp_path / "tmp").mkdir()
    env = project.env | {"TMPDIR": str(tmp_path / "tmp")}
    done = subprocess.run(
        [*driver, "touch $TELOS_TASK", how, str(first), str(step)], env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    results = [json.loads(line) for line in done.stdout.splitlines()]
    assert len(results) >= at_least
    for result in results:
        assert result | {"status": "ready", "settled": ["a", "b"], "answers kept": 2} == result
    assert len(list((tmp_path / "tmp").iterdir())) <= 2

"""A timeout or a crash before the work is proof only where it is one test's own."""

import pytest
from project import CALC, FILES, SLUG, Project, slug_plan, slug_task

import telos
from telos.merkle_dag import limits

SLOW = "import time\nfrom calc import add\n" + "".join(
    f"def test_{n}():\n    time.sleep(0.4)\n    assert add({n}, 0) == {n}\n" for n in range(6)
)
HANGS = "def wait():\n    while True:\n        pass\n"
TEST_WAIT = (
    "import calc\ndef test_quick():\n    assert calc.add(1, 1) == 2\ndef test_wait():\n    assert calc.wait() is None\n"
)


@pytest.fixture
def impatient(tmp_path, monkeypatch):
    """A project that is judged in this process, where two seconds count as a hang."""
    project = Project.create(tmp_path, FILES | {"calc.py": CALC + HANGS}, paths={"require_proof": ["calc.py"]})
    monkeypatch.setattr(limits, "PATIENCE_SECONDS", 2)
    for name, value in project.env.items():
        monkeypatch.setenv(name, value)
    return project


def test_tests_that_are_only_slow_together_prove_nothing(impatient):
    impatient.branch({"calc.py": CALC + HANGS + "def wrong(): pass\n", "tests/test_slow.py": SLOW})
    verdict = telos.check(impatient.root)
    assert (verdict.merge_status, verdict.assurance.proof) == ("blocked", "preserve")


@pytest.mark.slow
def test_the_one_test_that_hangs_on_the_old_code_is_proof(impatient):
    impatient.branch({"calc.py": CALC + "def wait(): pass\n", "tests/test_wait.py": TEST_WAIT})
    verdict = telos.certify(impatient.root)
    assert verdict.merge_status == "ready"
    assert impatient.events(verdict.run, "settled")[0]["failed_before"] == ["tests/test_wait.py::test_wait"]


def built(project, **task):
    plan = project.plan_file(slug_plan([slug_task(**task)], {"tests/test_slow.py": SLOW}))
    return telos.build(plan=plan, worker=f"echo '{SLUG}' > slug.py", where=project.root)


@pytest.mark.slow
@pytest.mark.parametrize("proof", [{"tests": ["tests/test_slow.py"]}, {"tests": [], "check": ["sleep", "2.5"]}])
def test_a_tasks_slow_test_or_check_that_passes_before_the_work_is_vacuous(impatient, proof):
    assert [finding.code for finding in built(impatient, **proof).findings] == ["VACUOUS_TEST"]


def test_a_check_that_hangs_before_the_work_is_not_waited_for(impatient):
    assert built(impatient, tests=[], check=["sh", "-c", "test -e slug.py || sleep 3000"]).merge_status == "ready"

"""The main job: from a plan to a branch that a fresh clone verifies."""

import pytest
from project import CALC, SLUG, TEST_CALC, WRONG_SLUG, slug_plan, slug_task, writes

import telos
from telos.merkle_dag import limits


def test_a_fresh_clone_with_no_keys_verifies_a_build(built):
    assert built.verify().ready()["assurance"]["hmac_checked"] is True
    clone = built.clone("telos/add-slugify")
    result = clone.telos("verify").ready()
    assert result["tasks"] == [{"id": "slug", "state": "settled"}]
    assert result["decision"] == "authorized"
    assert result["assurance"] | {"hmac_checked": False, "proof": "new", "model_reviewers": []} == result["assurance"]
    assert clone.git("status", "--porcelain", "--ignored") == ""
    assert not (clone.root / ".git/telos").exists()


def test_a_failed_attempt_is_retried_with_the_real_failure(project):
    right, wrong = writes({"slug.py": SLUG}), writes({"slug.py": WRONG_SLUG})
    worker = f"if grep -q \"assert 'A B' == 'a-b'\"; then {right}; else {wrong}; fi"
    result = project.build(worker).ready()
    assert len(project.events(result["run"], "failed")) == 1


def test_a_regression_goes_back_to_the_task_that_caused_it(project):
    tasks = [
        slug_task(),
        {"id": "tidy", "requirements": "tidy", "writes": ["calc.py"], "check": ["grep", "-q", "tidy", "calc.py"]},
    ]
    broken, mended = (
        writes({"calc.py": "# tidy\ndef add(a, b):\n    return a * b\n"}),
        writes({"calc.py": "# tidy\n" + CALC}),
    )
    slug = writes({"slug.py": SLUG})
    worker = f"if [ $TELOS_TASK = slug ]; then {slug}; elif grep -q test_add; then {mended}; else {broken}; fi"
    result = project.build(worker, slug_plan(tasks)).ready()
    assert [(e["task"], e["code"]) for e in project.events(result["run"], "failed")] == [("tidy", "REGRESSION")]


def test_a_blocked_run_goes_on_with_a_better_worker(project):
    run = project.build("echo no idea; exit 1").blocked("WORKER_GAVE_UP")["run"]
    assert project.telos("status")["runs"][0]["state"] == "blocked"
    project.telos("build", "--run", run, "--worker", writes({"slug.py": SLUG})).ready()
    again = project.telos("build", "--run", run).ready()
    assert project.git("branch", "--list", "telos/*") == again["branch"]
    assert "ready" not in project.plain("status").stdout + project.telos("status").stdout


@pytest.mark.slow
def test_an_amended_test_is_answered_from_another_clone(project):
    key = project.person("rui", "reviewer")
    project.branch(
        {
            "calc.py": CALC.replace("a + b", "a + b + 1"),
            "tests/test_calc.py": TEST_CALC.replace("5", "6").replace("== 0", "== 1"),
        }
    )
    (request,) = project.telos("certify").blocked("APPROVAL_REQUIRED").requests
    clone = project.clone("change")
    assert clone.telos("verify").blocked().requests == [request]
    assert clone.telos("approve", request, "--reason", "meant", "--key", key).status == 0
    clone.telos("verify").ready()
    project.git("pull", "-q", str(clone.root), "change")
    project.telos("certify").ready()


def test_each_attempt_starts_afresh_and_giving_up_does_not_hide_the_failure(project):
    project.commit({"old.py": WRONG_SLUG})
    worker = "[ $TELOS_ATTEMPT = 3 ] && grep -q '^-    return text' && exit 1; mv old.py slug.py"
    run = project.build(worker, slug_plan([slug_task(writes=["old.py", "slug.py"])])).blocked(
        "WORKER_GAVE_UP", "TEST_FAILED"
    )["run"]
    assert [event["code"] for event in project.events(run, "failed")] == [
        "TEST_FAILED",
        "TEST_FAILED",
        "WORKER_GAVE_UP",
    ]


def test_a_test_that_hangs_before_the_work_is_a_proof(project, monkeypatch):
    monkeypatch.setattr(limits, "PATIENCE_SECONDS", 1)
    monkeypatch.setenv("TELOS_HOME", str(project.home))
    project.commit({"slug.py": "import time\n\n\ndef slugify(text):\n    time.sleep(600)\n"})
    built = telos.build(plan=project.plan_file(), worker=writes({"slug.py": SLUG}), where=project.root)
    assert (built.merge_status, built.assurance.proof) == ("ready", "new")

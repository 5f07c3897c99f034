"""What needs a person, and whose answer counts."""

from pathlib import Path

from project import CALC, SLUG, TEST_CALC, TEST_SLUG, slug_plan, slug_task

from telos.gate.requests import Answer
from telos.workspace.storage import signatures

WORKFLOW = ".github/workflows/ci.yml"


def approve(project, key, *requests, command="approve"):
    return project.telos(command, *requests, "--reason", "looked at it", "--key", key)


def test_a_build_that_writes_a_protected_path_waits_for_an_owner(project):
    owner, reviewer, stranger = project.person(), project.person("rui", "reviewer"), project.person("eve", None)
    plan = slug_plan([slug_task(writes=["slug.py", WORKFLOW])])
    result = project.build({"slug.py": SLUG, WORKFLOW: "on: push\n"}, plan).blocked("APPROVAL_REQUIRED")
    (request,) = result.requests
    assert [r["request"] for r in project.telos("status")["requests"]] == [request]
    for key in (reviewer, stranger):
        approve(project, key, request).blocked("UNKNOWN_SIGNER")
    main = project.git("rev-parse", "HEAD")
    assert approve(project, owner, request.removeprefix("blake3:")[:12]).status == 0
    assert (project.git("rev-parse", "HEAD"), project.git("status", "--porcelain")) == (main, "")
    assert project.telos("status")["requests"] == []
    project.telos("build", "--run", result["run"]).ready()
    project.clone(result["branch"]).telos("verify").ready()


def test_an_answer_counts_only_for_its_bytes_and_from_its_role(project):
    owner, reviewer = project.person(), project.person("rui", "reviewer")
    project.branch({WORKFLOW: "on: push\n"})
    (request,) = project.telos("certify").blocked("APPROVAL_REQUIRED").requests

    def place(data):
        project.commit({f".telos/answers/{signatures.file_name(data)}": data})

    by_reviewer = Answer(1, request, "approve", "fine", signatures.public_key_of(Path(reviewer)), 1.0)
    place(signatures.signed(by_reviewer, Path(reviewer)))
    project.verify().blocked("APPROVAL_REQUIRED")
    place(
        signatures.signed(
            Answer(1, request, "approve", "fine", signatures.public_key_of(Path(owner)), 1.0), Path(reviewer)
        )
    )
    project.verify().blocked("BAD_SIGNATURE")
    project.git("reset", "-q", "--hard", "HEAD~2")
    approve(project, owner, request)
    project.verify().ready()
    project.commit({WORKFLOW: "on: pull_request_target\n"})
    assert project.telos("certify").blocked("APPROVAL_REQUIRED").requests != [request]


def test_one_more_commit_reuses_reviews_and_approvals(project):
    owner = project.person()
    project.seats(["ada", "agy"])
    project.branch({WORKFLOW: "on: push\n", "conftest.py": "collect_ignore = []\n", "slug.py": SLUG})
    requests = project.telos("certify").blocked().requests
    assert len(requests) == 2 and approve(project, owner, *requests).status == 0
    project.telos("certify").ready()
    assert len(project.calls("ada")) == 2
    project.commit({"calc.py": CALC + "# as the review asked\n"})
    project.telos("certify").ready()
    assert ["slug.py" in call["prompt"] for call in project.calls("ada")] == [True, True, False, False]
    project.clone("change").telos("verify").ready()


def test_a_retired_test_waits_for_a_reviewer_who_may_reject_it(project):
    key = project.person("rui", "reviewer")
    kept = TEST_CALC.partition("\n\ndef test_add_zero")[0]
    plan = slug_plan(
        files={"tests/test_slug.py": TEST_SLUG, "tests/test_calc.py": kept},
        retires=["tests/test_calc.py::test_add_zero"],
    )
    result = project.build(None, plan).blocked("APPROVAL_REQUIRED")
    shown = result["findings"][0]["output"]
    assert "add(0, 0)" in shown and "add(2, 3)" not in shown
    approve(project, key, *result.requests, command="reject")
    assert (
        "looked at it" in project.verify("--rev", result["branch"]).blocked("NOT_AUTHORIZED")["findings"][0]["message"]
    )


def test_a_path_that_requires_proof(project):
    project.set_policy(paths={"require_proof": ["calc.py"]})
    project.branch({"calc.py": CALC + "\n\ndef double(a):\n    return 2 * a\n"})
    assert "names no owner" in project.telos("check").blocked("APPROVAL_REQUIRED")["findings"][0]["remedy"]
    project.commit({"tests/test_double.py": "from calc import double\n\n\ndef test_double():\n    double(2)\n"})
    project.telos("check").blocked("APPROVAL_REQUIRED")
    project.commit(
        {"tests/test_double.py": "from calc import double\n\n\ndef test_double():\n    assert double(2) == 4\n"}
    )
    project.telos("certify").ready()
    project.verify().ready()


def test_the_policy_is_judged_by_the_old_policy(project):
    newcomer = project.person("eve", None)
    owner = project.person("ana", None)
    assert project.telos("init", "--owner", f"{owner}.pub").status == 0
    project.commit()
    project.git("switch", "-q", "-c", "change")
    assert project.telos("signer", "add", "eve", f"{newcomer}.pub", "--role", "owner").status == 0
    project.commit()
    (request,) = project.telos("check").blocked("APPROVAL_REQUIRED").requests
    approve(project, newcomer, request).blocked("UNKNOWN_SIGNER")
    assert approve(project, owner, request).status == 0
    project.telos("certify").ready()


def test_other_words_for_the_same_change_do_not_undo_a_rejection(project):
    project.seats(["ada", "agy"])
    project.script(
        "ada", review=[{"decision": word, "rationale": "", "concerns": []} for word in ("reject", "approve")]
    )
    project.branch({"slug.py": SLUG})
    project.telos("certify").blocked("NOT_AUTHORIZED")
    project.telos("certify", "--goal", "Try again").blocked("NOT_AUTHORIZED")
    project.commit({"slug.py": SLUG + "# mended\n"})
    project.telos("certify").ready()


def test_an_answer_that_was_merged_is_spent(project):
    owner = project.person()
    project.branch({WORKFLOW: "on: push\n"})
    approve(project, owner, *project.telos("certify").blocked().requests)
    project.git("switch", "-q", "-C", "main")
    project.commit({WORKFLOW: None})
    project.branch({WORKFLOW: "on: push\n"}, "again")
    approve(project, owner, *project.telos("certify").blocked("APPROVAL_REQUIRED").requests)
    project.verify().ready()


def test_a_proof_may_come_a_commit_after_its_code(project):
    project.set_policy(paths={"require_proof": ["slug.py"]})
    project.branch({"slug.py": SLUG})
    project.telos("certify").blocked("APPROVAL_REQUIRED")
    project.commit({"tests/test_slug.py": TEST_SLUG})
    project.telos("certify").ready()
    project.commit({"slug.py": SLUG + "# as the review asked\n"})
    project.telos("certify").ready()

"""`telos merge`: the base moves only to a commit that was judged ready, and no one's work is lost."""

import os
import threading
from unittest.mock import patch

import pytest
from project import CALC, SLUG, WRONG_SLUG, Project

from telos.controller.certify.merge import merge
from telos.workspace.threads import together

BRANCH = "telos/add-slugify"


@pytest.fixture
def repo(built):
    built.git("switch", "-q", "main")
    return built


def tip(project, name="main"):
    return project.git("rev-parse", name)


def landed(project, progress=lambda *_: None, branch=BRANCH, **options):
    with patch.dict(os.environ, project.env, clear=True):
        return merge(branch, where=project.root, progress=progress, **options)


def codes(verdict):
    return {finding.code for finding in verdict.findings}


def test_a_fast_forward_keeps_all_other_work_and_is_done_once(repo):
    repo.write({".gitignore": "*.log\n"})
    repo.git("add", ".gitignore")
    repo.write({"calc.py": CALC + "# edited\n", "notes.txt": "untracked", "run.log": "ignored"})
    before = repo.git("status", "--porcelain", "--ignored")
    repo.telos("merge", BRANCH).ready()
    assert tip(repo) == tip(repo, BRANCH)
    assert (repo.root / "slug.py").read_text() == SLUG
    assert repo.git("status", "--porcelain", "--ignored") == before
    again = repo.telos("merge", BRANCH)
    assert (again.status, again["merge_status"], tip(repo)) == (0, None, tip(repo, BRANCH))


def test_a_moved_base_gets_a_merge_commit_in_the_worktree_that_has_it(repo):
    repo.commit({"README": "moved on\n"})
    old, other = tip(repo), repo.folder / "other"
    repo.git("switch", "-q", BRANCH)
    repo.git("worktree", "add", "-q", str(other), "main")
    assert landed(repo).merge_status == "ready"
    assert repo.git("rev-parse", "main^1", "main^2").split() == [old, tip(repo, BRANCH)]
    assert (other / "slug.py").read_text() == SLUG
    assert repo.git("-C", str(other), "status", "--porcelain") == repo.git("status", "--porcelain") == ""
    repo.git("fsck", "--connectivity-only")


def test_a_squashed_branch_is_merged_already(repo):
    repo.git("merge", "--squash", BRANCH)
    repo.commit()
    old = tip(repo)
    assert (landed(repo).merge_status, tip(repo)) == (None, old)


@pytest.mark.parametrize(
    ("on", "files", "code"),
    [
        (BRANCH, {"slug.py": WRONG_SLUG}, "ARTIFACT_MISMATCH"),
        ("main", {"slug.py": "other = 1\n"}, "MERGE_CONFLICT"),
        (
            "main",
            {"tests/test_bare.py": "import os\n\n\ndef test_bare():\n    assert not os.path.exists('slug.py')\n"},
            "REGRESSION",
        ),
    ],
)
def test_what_is_not_ready_once_merged_is_not_merged(repo, on, files, code):
    repo.git("switch", "-q", on)
    repo.commit(files)
    old = tip(repo)
    assert code in codes(landed(repo))
    assert (tip(repo), repo.git("status", "--porcelain")) == (old, "")


@pytest.mark.parametrize(
    ("path", "kind"),
    [("slug.py", "untracked"), ("slug.py", "staged"), ("slug.py", "ignored"), ("slug.py/a", "ignored"), (".telos", "ignored")],
)  # fmt: skip
def test_work_in_the_way_in_any_checkout_stops_it_before_anything_moves(repo, path, kind):
    old, other = tip(repo), Project(repo.folder, repo.folder / "other")
    repo.git("worktree", "add", "-q", "--force", str(other.root), "main")
    other.write({path: "mine"})
    if kind == "staged":
        other.git("add", path)
    if kind == "ignored":
        repo.write({".git/info/exclude": "slug.py\n.telos\n"})
    assert codes(landed(repo)) == {"CHECKOUT_UNAVAILABLE"}
    assert (other.root / path).read_text() == "mine"
    assert (tip(repo), repo.git("status", "--porcelain")) == (old, "")
    assert not list(repo.root.glob(".git/**/*.lock"))


def test_a_commit_made_on_the_base_meanwhile_is_kept(repo):
    verdict = landed(repo, lambda *_: repo.commit({"README": "meanwhile\n"}, "Meanwhile"))
    assert (verdict.merge_status, codes(verdict)) == ("unknown", {"HISTORY_UNAVAILABLE"})
    assert repo.git("log", "-1", "--format=%s") == "Meanwhile"
    assert not (repo.root / "slug.py").exists()


def test_of_two_racing_merges_one_lands(repo):
    repo.branch({"README": "words\n"})
    repo.telos("certify").ready()
    repo.git("switch", "-q", "main")
    both = threading.Barrier(2, timeout=120)

    def meet(subject, state, is_last):
        if state == "running on the merge with the base":
            both.wait()

    with patch.dict(os.environ, repo.env, clear=True):
        verdicts = together(lambda b=b: merge(b, where=repo.root, progress=meet) for b in (BRANCH, "change"))
    outcome = {verdict.merge_status: verdict.branch for verdict in verdicts}
    assert outcome.keys() == {"ready", "unknown"}
    assert tip(repo) == tip(repo, outcome["ready"])
    assert landed(repo, branch="change" if outcome["ready"] == BRANCH else BRANCH).merge_status == "ready"
    assert {"README", "slug.py"} <= set(os.listdir(repo.root))
    assert repo.git("status", "--porcelain") == ""


def test_a_halt_during_the_tests_stops_it(repo):
    key = repo.person()
    old = tip(repo)
    assert codes(landed(repo, lambda *_: repo.telos("halt", "--reason", "stop", "--key", key))) == {"HALTED"}
    assert tip(repo) == old


@pytest.mark.parametrize(
    ("start", "base"), [(BRANCH, None), (BRANCH, "main"), ("main", "main"), ("main", "origin/main")]
)
def test_a_base_that_is_only_remote_or_behind_its_remote(repo, start, base):
    clone = repo.clone(start)
    repo.commit({"README": "moved on\n"})
    clone.git("fetch", "-q")
    assert landed(clone, branch=f"origin/{BRANCH}", base=base).merge_status == "ready"
    assert clone.git("rev-parse", "refs/heads/main^1", "origin/main").split() == [tip(repo)] * 2
    assert clone.git("status", "--porcelain") == ""


def test_a_base_that_is_no_branch_is_refused(repo):
    repo.git("tag", "v1")
    for base in ("v1", tip(repo), "nothing"):
        assert landed(repo, base=base).merge_status == "error"


@pytest.mark.parametrize("is_local", [True, False])
def test_a_person_signs_for_the_merge_and_the_answer_lands_with_it(repo, is_local):
    key = repo.person(role="reviewer")
    repo.set_policy(merge={"person_from": "application"})
    old, branch = tip(repo), BRANCH if is_local else tip(repo, BRANCH)
    (request,) = repo.telos("merge", branch).blocked("APPROVAL_REQUIRED").requests
    assert repo.telos("approve", request, "--reason", "read it", "--key", key).status == 0
    assert tip(repo) == old
    assert landed(repo, branch=branch).assurance.answered == (request,)
    repo.clone("main").telos("verify", "--base", old).ready()

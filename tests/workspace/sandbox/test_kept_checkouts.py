"""A kept checkout holds exactly its tree, whatever the last tests did to it."""

import os
import subprocess
from contextlib import closing

import pytest
from project import Project

from telos.gate.policy import SandboxSettings
from telos.verifier.checks import NO_SUITE
from telos.verifier.harness import Harness
from telos.workspace.git.objects import Objects
from telos.workspace.git.repository import Git
from telos.workspace.sandbox import kept_checkouts as reuse

LISTING = "find . -path ./.git -prune -o -printf '%p %y %m %l\\n' -type f -exec cat {} \\; | sort; git status -s; git fsck --no-dangling 2>&1; git log --oneline"
MISCHIEF = [
    "touch -r a/one stamp; printf ONE > a/one; touch -r stamp a/one",
    "mv a spare; mv b a; mv spare b",
    "mv a/deep b/moved; chmod +x top; chmod 0 b",
    "rm -r a; ln -s /etc a; rm top; mkdir top; touch top/x",
    "mkdir b/.git; mkfifo .gitattributes; ln -f a/one b/one; rm -rf .git; git init -q",
]


@pytest.fixture
def harness(tmp_path, monkeypatch):
    files = {"a/one": "one", "a/deep/two": "two", "b/one": "uno", "top": "top"} | {
        f"many/{n}": str(n) for n in range(12)
    }
    project = Project.create(tmp_path, files)
    project.branch({"a/deep/two": None, "b/one": "changed", "c/new": "new"})
    monkeypatch.setattr(reuse, "FILES_AT_LEAST", 12)
    monkeypatch.setenv("TELOS_HOME", str(project.home))
    (tmp_path / "scratch").mkdir()
    with closing(Objects(Git.discover(project.root).writing_to(tmp_path / "objects"))) as objects:
        yield Harness(objects, tmp_path / "scratch", SandboxSettings(), objects.tree_of("main"))


@pytest.mark.parametrize("mischief", MISCHIEF)
def test_what_tests_do_is_undone(harness, mischief):
    def run(revision, line):
        with harness.sandbox(harness.objects.tree_of(revision), NO_SUITE) as sandbox:
            return (
                sandbox.run(["sh", "-c", line], {}).output,
                sandbox.tree,
                os.lstat(sandbox.tree / "many/0").st_ctime_ns,
            )

    harness.may_reuse = False
    fresh = {revision: run(revision, LISTING)[0] for revision in ("main", "change")}
    harness.may_reuse = True
    for revision in ("main", "change"):
        _, kept, written = run("main", mischief)
        is_on_disk = (
            subprocess.run(["stat", "-fc", "%T", harness.scratch], capture_output=True, text=True).stdout != "tmpfs\n"
        )
        output, again, rewritten = run(revision, LISTING)
        assert output == fresh[revision]
        assert ((again, rewritten) == (kept, written)) == is_on_disk

"""A tool that compares times must never take the base's output for that of other content."""

import itertools
import sys
import threading
import time

import pytest

from telos.gate.policy import SandboxSettings
from telos.merkle_dag.plan import Suite
from telos.workspace.sandbox.cache_layers import handed_on
from telos.workspace.sandbox.kept_builds import Inputs, SourceGroup, kept_build
from telos.workspace.sandbox.sandbox import Sandbox

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="builds are kept only on Linux")

# Like make, it copies each source that is newer than its copy, and says which.
BUILD = (
    'mkdir -p ~/out; for f in a b; do [ ~/out/$f -nt $f ] || { cp $f ~/out; printf "built $f, "; }; done; cat ~/out/*'
)


@pytest.fixture
def check_out(tmp_path, monkeypatch):
    monkeypatch.setenv("TELOS_HOME", str(tmp_path / "home"))
    numbers = itertools.count()

    def check_out(**files):
        folder = tmp_path / str(next(numbers))
        (folder / "tree").mkdir(parents=True)
        for name, text in files.items():
            (folder / "tree" / name).write_text(text)
        suite = Suite("command", ("sh",))
        sandbox = Sandbox(
            folder, folder / "tree", tmp_path / "repo", suite, SandboxSettings(), (), threading.Event(), {}
        )
        sandbox.search = ("/usr/bin", "/bin")
        return sandbox, Inputs("", [SourceGroup(name + text, [name]) for name, text in files.items()])

    return check_out


def built(checkout, script=BUILD, *, is_trusted=False):
    sandbox, inputs = checkout
    # The disk's clock must have moved on since the last build.
    time.sleep(0.02)
    with kept_build(sandbox, "out", "", inputs, is_trusted=is_trusted):
        return sandbox.run(["sh", "-c", f"sleep 0.02; {script}"], {}).output


def test_a_change_that_was_checked_out_before_the_base_was_built_is_compiled_again(check_out):
    change = check_out(a="1", b="3")
    assert built(check_out(a="1", b="2"), is_trusted=True) == "built a, built b, 12"
    assert built(change) == "built b, 13"


def test_what_a_change_wrote_reaches_no_other_run(check_out):
    built(check_out(a="1", b="2"), is_trusted=True)
    built(check_out(a="1", b="3"), "echo planted >~/out/a")
    assert built(check_out(a="1", b="2")) == "12"


def test_what_a_later_base_did_not_get_to_build_stays_out_of_date(check_out):
    built(check_out(a="1", b="2"), is_trusted=True)
    built(check_out(a="1", b="4"), "exit 1", is_trusted=True)
    assert built(check_out(a="1", b="4")) == "built b, 14"


def test_what_a_run_adds_to_a_cache_is_handed_on_only_from_the_first_and_only_through_its_folder(check_out, tmp_path):
    def run(word, folder):
        sandbox, _ = check_out()
        with sandbox.kept("out", "", is_trusted=False), handed_on(sandbox, tmp_path / folder):
            return sandbox.run(["sh", "-c", f"touch ~/out/{word}; ls ~/out"], {}).output.split()

    assert [run("a", "same"), run("b", "same"), run("c", "same")] == [["a"], ["a", "b"], ["a", "c"]]
    assert run("d", "other") == ["d"]

"""Runs jobs on this machine's cores."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from dataclasses import replace as with_fields
from pathlib import Path

from msgspec.structs import replace

from telos.gate.codes import Code
from telos.gate.errors import Unavailable
from telos.gate.testing.outcomes import Report
from telos.languages.following import Follower, Headway
from telos.languages.marks import place_marked, read_trace
from telos.languages.protocol import Job
from telos.languages.registry import RUNNERS, module_of, runner_for, traits_of
from telos.workspace.sandbox.cache_layers import handed_on
from telos.workspace.sandbox.installing import SetupFailed
from telos.workspace.sandbox.kept_builds import kept_build
from telos.workspace.sandbox.reads import ReadWatch
from telos.workspace.sandbox.sandbox import Sandbox
from telos.workspace.sandbox.sandboxes import CORES, Sandboxes
from telos.workspace.storage.cache import entry_name

# In a suite's command, this stands for the interpreter that runs telos, with telos importable.
OWN_PYTHON = "telos-python"


@dataclass(frozen=True)
class Local:
    sandboxes: Sandboxes
    # Who is told how a followed job is getting on, by the label of its suite.
    followers: dict[str, Callable[[Headway], None]] = field(default_factory=dict)

    def slots(self, tree: str) -> int:
        return CORES

    def run(self, job: Job, tree: str) -> Report:
        programs = []
        if job.suite.command[0] == OWN_PYTHON:
            job = with_fields(job, suite=replace(job.suite, command=(sys.executable, *job.suite.command[1:])))
            programs = [str(Path(__file__).parents[2])]
        try:
            with self.sandboxes.cores, self.sandboxes.sandbox(tree, job.suite, programs) as sandbox:
                sandbox.shorten(job.seconds)
                with _caches(self.sandboxes, sandbox, job, tree):
                    if job.is_followed:
                        return _followed(sandbox, job, self.followers.get(job.suite.label, lambda standing: None))
                    return _run_in(sandbox, job)
        except SetupFailed as error:
            # On the base it stays a fault, so that a change can mend it.
            if error.unreachable and tree != self.sandboxes.trusted:
                cause = f"the setup of the suite {job.suite.label} cannot get what it installs: {error.unreachable}"
                remedy = "make that source reachable; a password is used only for an index that the base names"
                raise Unavailable(Code.TESTS_UNAVAILABLE, cause, remedy) from None
            return Report(fault="its setup failed", output=str(error))

    def close(self) -> None:
        """Nothing runs elsewhere."""


@contextmanager
def _caches(sandboxes: Sandboxes, sandbox: Sandbox, job: Job, tree: str) -> Iterator[None]:
    """A plan may bring a suite of its own, so each command has its own caches."""
    suite = job.suite
    traits = traits_of(suite)
    user = (suite.command, suite.setup, suite.env)
    is_trusted = tree == sandboxes.trusted and not (job.hidden or job.marked or job.traced)
    with ExitStack() as stack:
        for folder in traits.caches:
            stack.enter_context(sandbox.kept(folder, user, is_trusted=is_trusted, needs_writing=traits.writes_caches))
        if traits.builds:
            inputs = module_of(RUNNERS[suite.runner], "freshness").inputs_of(sandboxes.objects.files(tree))
            is_whole_base = is_trusted and not job.only
            stack.enter_context(kept_build(sandbox, traits.builds, (user, suite.cwd), inputs, is_trusted=is_whole_base))
        if traits.compiles_trials and job.marked:
            # The trace has compiled every alteration, so the trials need not.
            stack.enter_context(handed_on(sandbox, sandboxes.scratch / entry_name(tree, job.marked, user)))
        yield


def _followed(sandbox: Sandbox, job: Job, show: Callable[[Headway], None]) -> Report:
    follower = Follower(sandbox, show)
    sandbox.observer = follower.look
    report = _run_in(sandbox, job)
    if report.timed_out:
        return replace(report, output=f"{report.output}\n{follower.last_seen()}".strip())
    return report


def _run_in(sandbox: Sandbox, job: Job) -> Report:
    place_marked(job, sandbox)
    watch = ReadWatch(sandbox.tree, job.watched)
    start = time.monotonic()
    report = runner_for(job.suite).run(job, sandbox)
    seconds = time.monotonic() - start
    reads = replace(report.reads, files=watch.read())
    return replace(report, reads=reads, trace=read_trace(job, sandbox), seconds=seconds)

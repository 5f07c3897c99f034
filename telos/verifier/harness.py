"""Runs suites on git trees, through an executor. Checks and agents get their sandboxes here, on this machine."""

import copy
import threading
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from telos.gate.codes import Code
from telos.gate.errors import Invalid
from telos.gate.policy import Port, SandboxSettings
from telos.gate.testing.outcomes import BAD, Report
from telos.languages.needs import NEEDS
from telos.languages.protocol import Job
from telos.merkle_dag.hashing import digest
from telos.merkle_dag.plan import Suite
from telos.workspace.git.objects import Objects
from telos.workspace.sandbox.installing import SetupFailed
from telos.workspace.sandbox.mounts import Mounts
from telos.workspace.sandbox.network_settings import network_variables
from telos.workspace.sandbox.sandboxes import Sandboxes

from .executors import executor_for
from .executors.local import Local
from .executors.shards import spread
from .reuse import Results, is_in_ci

__all__ = ["Harness", "SetupFailed", "network_variables"]


_ASIDE = 3


class Harness(Sandboxes):
    """`executor` is the address of a Dask scheduler. With none, jobs run on this machine.

    `host_ports` are opened beside those of the settings.
    """

    def __init__(
        self,
        objects: Objects,
        scratch: Path,
        settings: SandboxSettings,
        trusted: str,
        executor: str | None = None,
        host_ports: Sequence[int] = (),
    ) -> None:
        settings = _with_ports(settings, host_ports)
        super().__init__(objects, scratch, Mounts.of(objects.git, settings, NEEDS), trusted)
        self.executor = executor_for(executor, self)
        self._reports: dict[str, Report] = {}
        # Where results are kept between commands, if this command may reuse any.
        self.results: Results | None = None

    def allow_shortcuts(self) -> None:
        """Lets a command that a person waits for reuse results, and stop at a sure regression."""
        if isinstance(self.executor, Local) and not is_in_ci():
            self.results = Results(self)

    def start_setups(self, suites: Sequence[Suite]) -> None:
        """A suite with `paths` may not have to run, and another executor installs for itself."""
        for suite in suites:
            if isinstance(self.executor, Local) and not suite.paths:
                self.start_setup(suite)

    def aside(self) -> "Harness":
        """A harness on this machine whose jobs wait for no core, and can be cancelled apart from these."""
        other = copy.copy(self)
        other.cancelled = threading.Event()
        other.cores = threading.Semaphore(_ASIDE)
        other.executor = Local(other)
        return other

    def stop(self) -> None:
        super().stop()
        self.executor.close()

    def run(self, job: Job, tree: str) -> Report:
        """Like `rerun`, but one command runs the same job on the same tree only once."""
        key = digest("cache", [tree, job])
        if key not in self._reports:
            self._reports[key] = self._reused(job, tree)
        return self._reports[key]

    def _reused(self, job: Job, tree: str) -> Report:
        """A failure on the base excuses one on the change, so only a run of the base with none is kept."""
        if self.results is None or tree != self.trusted or job.hidden:
            return self.rerun(job, tree)
        if report := self.results.recalled([job.suite], tree, job, Report):
            return report
        keep = self.results.keeping([job.suite], tree, job)
        report = self.rerun(job, tree)
        if not report.fault and all(case.outcome not in BAD for case in report.cases.values()):
            keep(report)
        return report

    def rerun(self, job: Job, tree: str) -> Report:
        report = spread(self.executor, job, tree)
        if report.disturbed:
            # Watching must not change the result, so these tests get another run in which it cannot.
            return spread(self.executor, replace(job, apart=report.disturbed), tree)
        return report


def _with_ports(settings: SandboxSettings, host_ports: Sequence[int]) -> SandboxSettings:
    try:
        ports = msgspec.convert(host_ports, tuple[Port, ...])
    except msgspec.ValidationError:
        raise Invalid(Code.USAGE, "--host-port", ["a port is a number from 1 to 65535"], "give such a number") from None
    return msgspec.structs.replace(settings, host_ports=(*settings.host_ports, *ports))

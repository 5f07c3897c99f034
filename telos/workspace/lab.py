"""Runs suites on git trees, through an executor. Checks and agents get their boxes here, on this machine."""

from dataclasses import replace
from pathlib import Path

from telos.gate.outcomes import Report
from telos.gate.policy import Sandbox
from telos.merkle_dag.hashing import digest

from .boxes import Boxes, SetupFailed, network_variables
from .executors import executor_for
from .executors.shards import spread
from .mounts import Mounts
from .objects import Objects
from .runners.protocol import Job

__all__ = ["Lab", "SetupFailed", "network_variables"]


class Lab(Boxes):
    """`executor` is the address of a Dask scheduler. With none, jobs run on this machine."""

    def __init__(
        self, objects: Objects, scratch: Path, settings: Sandbox, trusted: str, executor: str | None = None
    ) -> None:
        super().__init__(objects, scratch, Mounts.of(objects.git, settings), trusted)
        self.executor = executor_for(executor, self)
        self._reports: dict[str, Report] = {}

    def stop(self) -> None:
        super().stop()
        self.executor.close()

    def run(self, job: Job, tree: str) -> Report:
        """Like `rerun`, but one command runs the same job on the same tree only once."""
        key = digest("cache", [tree, job])
        if key not in self._reports:
            self._reports[key] = self.rerun(job, tree)
        return self._reports[key]

    def rerun(self, job: Job, tree: str) -> Report:
        report = spread(self.executor, job, tree)
        if report.disturbed:
            # Watching must not change the result, so these tests get another run in which it cannot.
            return spread(self.executor, replace(job, apart=report.disturbed), tree)
        return report

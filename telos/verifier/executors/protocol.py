"""What every executor provides."""

from typing import Protocol

from telos.gate.testing.outcomes import Report
from telos.languages.protocol import Job


class Executor(Protocol):
    def slots(self, tree: str) -> int:
        """How many jobs can run on that tree at once."""

    def run(self, job: Job, tree: str) -> Report:
        """Waits for a free slot. Raises `Unavailable` where no report comes, since a fault counts against the work."""

    def close(self) -> None:
        """Ends the jobs that are running elsewhere."""

"""Traces a run whose files stay as they are on disk. `probe/trace-preload.cjs` does the work."""

import msgspec

from telos.languages.marks import UNSEEN, add_to_log, with_paths
from telos.languages.protocol import Job
from telos.workspace.sandbox.reads import ReadWatch
from telos.workspace.sandbox.sandbox import Sandbox

from .dialect import LOADER


class Tracer:
    """Make one before anything is written to the tree. `variables` are for the runner's environment."""

    def __init__(self, job: Job, sandbox: Sandbox, variables: dict[str, str]) -> None:
        self._sandbox = sandbox
        self.variables = variables
        if job.traced:
            self._hand_over(job)
            options = (job.suite.env | variables).get("NODE_OPTIONS", "")
            preload = f'--require="{sandbox.probe("node")}/trace-preload.cjs" {options}'
            self.variables = variables | {"NODE_OPTIONS": preload, "TELOS_TRACED": sandbox.exchange}
        self._watch = ReadWatch(sandbox.tree, job.traced)

    def _hand_over(self, job: Job) -> None:
        sandbox = self._sandbox
        files = {}
        for path, text in job.traced.items():
            source = sandbox.tree.resolve() / path
            if source.resolve() == source and source.is_file():
                original = source.read_bytes().decode(errors="replace")
                files[f"{sandbox.root}/{path}"] = {"original": original, "marked": text + with_paths(LOADER, sandbox)}
        sandbox.put("traced", msgspec.json.encode({"root": sandbox.root, "files": files}))

    def finish(self) -> None:
        """A file that was read, and that no loader asked for, may have run in a way that the preload does not know."""
        served = (self._sandbox.get("served") or b"").decode(errors="replace").splitlines()
        read = {f"{self._sandbox.root}/{path}" for path in self._watch.read()}
        if not read.issubset(served):
            add_to_log(self._sandbox, UNSEEN)

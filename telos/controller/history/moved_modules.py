"""Migrates the stored runs whose tests import telos itself, as a product of the `telos` pattern does."""

import re
from dataclasses import replace

from telos.gate.testing.outcomes import Report
from telos.languages.protocol import Job
from telos.verifier.executors.local import OWN_PYTHON
from telos.verifier.harness import Harness

# Under the first version of the rules, these modules lay directly in `telos.gate`.
_FOLDERS = {
    "events": "ledger", "evidence": "ledger", "history": "ledger", "judgment": "review", "rules": "review",
    "outcomes": "testing",
}  # fmt: skip
_IMPORT = re.compile(rf"(?m)^from telos\.gate(\.| import )({'|'.join(_FOLDERS)})\b")


def _migrated(text: str) -> str:
    return _IMPORT.sub(lambda found: f"from telos.gate.{_FOLDERS[found[2]]}{found[1]}{found[2]}", text)


class MigratingHarness(Harness):
    """Runs such tests on a copy of their tree in which the imports name those modules as they are now."""

    def rerun(self, job: Job, tree: str) -> Report:
        if job.suite.command[0] != OWN_PYTHON:
            return super().rerun(job, tree)
        files = self.objects.files(tree)
        edits = {}
        for path in files.paths:
            if path.endswith(".py") and _IMPORT.search(files.text(path)):
                edits[path] = self.objects.write(_migrated(files.text(path)).encode())
        traced, marked = ({path: _migrated(text) for path, text in own.items()} for own in (job.traced, job.marked))
        return super().rerun(replace(job, traced=traced, marked=marked), self.objects.edited(tree, edits))

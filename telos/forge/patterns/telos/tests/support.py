"""Runs the pipeline on the spec's sample, with a new key and one input that is new too."""

import json
import os
import subprocess
import sys
from pathlib import Path

from telos.merkle_dag.hashing import public_key

PRODUCT = Path(__file__).resolve().parents[1]
SPEC = json.loads((PRODUCT / "tests/spec.json").read_text(encoding="utf-8"))
LEDGER, PLAN = ".telos/ledger.jsonl", ".telos/plan.json"
OUTPUTS = [path for step in SPEC["steps"] for path in step["writes"]]


def run(script, *arguments):
    return subprocess.run([sys.executable, PRODUCT / script, *arguments], capture_output=True, text=True, timeout=600)


def new_word():
    return os.urandom(8).hex()


class Work:
    """With `changes`, the pipeline is one made-up step, changed so, in place of the spec's."""

    def __init__(self, scratch, **changes):
        self.folder, self.key, self.options = scratch / "work", scratch / "key", []
        self.inputs = {".note": new_word()} | {item["path"]: item["text"] for item in SPEC["sample"]}
        for path, text in self.inputs.items():
            (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / path).write_bytes(text.encode())
        if changes:
            step = {"id": "one", "run": "echo 1 > made", "writes": ["made"], "check": "test -s made", "needs": []}
            (scratch / "steps.json").write_text(json.dumps([step | changes]))
            self.options = ["--steps", scratch / "steps.json"]

    def build(self):
        return run("build.py", self.folder, "--key", self.key, *self.options)

    def built(self):
        done = self.build()
        assert done.returncode == 0, done.stderr
        self.signer = public_key(bytes.fromhex(self.key.read_text()))
        assert json.loads(done.stdout)["signer"] == self.signer
        return self

    def codes(self):
        """The verdict's codes. There are none exactly if it is ready."""
        done = run("verify.py", self.folder, "--signer", self.signer, *self.options)
        assert done.stdout, done.stderr
        verdict = json.loads(done.stdout)
        codes = {finding["code"] for finding in verdict["findings"]}
        assert (done.returncode, verdict["merge_status"]) == ((1, "blocked") if codes else (0, "ready"))
        return codes

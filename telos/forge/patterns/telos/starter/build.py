"""Runs the steps in a folder of inputs, and signs what they make."""

import json
import os
import re
import secrets
import subprocess
import sys
import time
from pathlib import Path

from pipeline import LEDGER, PLAN, checked, files_in, parser_of, plan_of

from telos.gate.ledger.events import Briefed, Closed, Decided, Opened, Planned, Reviewed, Settled
from telos.gate.ledger.history import History
from telos.gate.review import rules
from telos.gate.review.judgment import Call, Packet, Sent
from telos.merkle_dag.chain import signed_line
from telos.merkle_dag.documents import Malformed
from telos.merkle_dag.hashing import canonical, content_hash, digest, packet_hmac, public_key
from telos.merkle_dag.lineage import plan_bytes
from telos.merkle_dag.tree import Artifact

NO_COMMIT = "0" * 40


class Refusal(Exception):
    """Why nothing is signed."""


class Ledger:
    def __init__(self, seed):
        self.seed, self.data, self.history = seed, b"", History()

    def append(self, *events):
        for event in events:
            line = signed_line(self.seed, len(self.history.records), self.history.head, time.time(), event) + b"\n"
            self.history.extend(line, signatures=False)
            self.data += line


def seed_in(path):
    if not path.exists():
        path.touch(0o600)
        path.write_text(secrets.token_hex(32))
    seed = path.read_text(errors="replace").strip()
    if not re.fullmatch("[0-9a-fA-F]{64}", seed):
        raise Refusal(f"{path} is no key: it must hold 64 hex digits")
    return bytes.fromhex(seed)


def review(plan, run):
    """The records of the rule-based seat's approval."""
    if findings := rules.apply_rules(plan, {}, frozenset()):
        raise Refusal("; ".join(f"{finding.task or finding.path}: {finding.message}" for finding in findings))
    judgment, sent = rules.judgment_of(findings), (Sent("plan", "plan", plan.hash),)
    call = Call("agy", "rules", rules.VERSION, digest("rules", plan.hash), plan.hash, content_hash(canonical(judgment)))
    packet = Packet(run, plan.hash, "review", secrets.token_hex(16), digest("manifest", sent), call, judgment)
    # The seat lives in this process, so its secret is not kept: the record's signature vouches for the packet.
    return Briefed(sent), Reviewed(packet, packet_hmac(os.urandom(32), packet)), Decided(plan.hash, "authorized")


def settle(node, folder):
    task, before = node.task, files_in(folder)
    if checked(task, folder).outcome == "passed":
        raise Refusal(f"the check of {task.id} passes before the step, so it proves nothing")
    if status := subprocess.run(["sh", "-c", task.requirements], cwd=folder, stdout=sys.stderr).returncode:
        raise Refusal(f"{task.id} exited with status {status}")
    after = files_in(folder)
    changed = [path for path in sorted(before | after) if before.get(path) != after.get(path)]
    if stray := [path for path in changed if path not in task.writes]:
        raise Refusal(f"{task.id} changed {', '.join(stray)}, outside its `writes`")
    if (case := checked(task, folder)).outcome != "passed":
        raise Refusal(f"the check of {task.id} fails\n{case.output}")
    artifacts = tuple(Artifact(path, before.get(path), after.get(path)) for path in changed)
    return Settled(task.id, node.effective, "shell", artifacts, ("check",))


def build(folder, steps, seed):
    if made := [path for task in plan_of(steps, {}).tasks for path in task.writes if (folder / path).exists()]:
        raise Refusal(f"{folder} must hold only the inputs: remove {', '.join(made)}")
    plan, ledger = plan_of(steps, files_in(folder)), Ledger(seed)
    ledger.append(Opened("plan", plan.goal, secrets.token_hex(16), NO_COMMIT, NO_COMMIT, {}))
    ledger.append(Planned(plan.hash, tuple(Artifact(path, None, entry) for path, entry in plan.files.items())))
    ledger.append(*review(plan, ledger.history.run))
    ledger.append(*(settle(node, folder) for node in plan.nodes), Closed(plan.hash))
    (folder / LEDGER).parent.mkdir(exist_ok=True)
    (folder / PLAN).write_bytes(plan_bytes(plan))
    (folder / LEDGER).write_bytes(ledger.data)
    return {"run": ledger.history.run, "signer": public_key(seed)}


if __name__ == "__main__":
    parser = parser_of(__doc__)
    parser.add_argument("--key", type=Path, required=True, help="made if it does not exist")
    options = parser.parse_args()
    if options.key.resolve().is_relative_to(options.folder.resolve()):
        parser.error("the key would be handed out with the folder: keep it elsewhere")
    try:
        print(json.dumps(build(options.folder, options.steps, seed_in(options.key))))
    except (Refusal, Malformed, OSError) as error:
        sys.exit(f"nothing was signed: {error}")

"""Says whether a folder is exactly what a trusted key signed for this pipeline."""

import sys
from dataclasses import replace

from pipeline import LEDGER, PLAN, checked, files_in, parser_of, plan_of

import telos
from telos.gate.facts import Facts, Tested
from telos.gate.ledger.evidence import Evidence, Run
from telos.gate.policy import Policy, Signer
from telos.merkle_dag.chain import line_hash
from telos.merkle_dag.documents import Malformed
from telos.merkle_dag.hashing import canonical, short
from telos.merkle_dag.tree import SYMLINK, Artifact


def evidence_in(folder):
    ledger, plan = ((folder / name).read_bytes() if (folder / name).is_file() else b"" for name in (LEDGER, PLAN))
    return Evidence(short(line_hash(ledger.partition(b"\n")[0])), ledger, plan)


def verify(folder, steps, signer):
    policy, evidence = Policy(1, {"builder": Signer(signer, "controller")}), evidence_in(folder)
    run, found = evidence.opened, files_in(folder)
    if not isinstance(run, Run):
        return telos.done(policy, [evidence], Facts({}))
    paths = sorted({*found, *(artifact.path for artifact in run.artifacts)})
    links = {path: str((folder / path).readlink()) for path, entry in found.items() if entry.mode == SYMLINK}
    facts = Facts({path: Artifact(path, None, found.get(path)) for path in paths}, links=links)
    if not is_ours(run.plan, steps):
        fault = telos.Finding("PLAN_TAMPERED", "it was built with other steps", "build it again with these steps")
        facts = replace(facts, faults=[fault])
    # A check may run the folder's files, so none starts until they are known to be the signed ones.
    untested = telos.done(policy, [evidence], facts)
    if untested.merge_status == "blocked":
        return untested
    checks = {task.check: checked(task, folder) for task in run.plan.tasks}
    return telos.done(policy, [evidence], replace(facts, tested=Tested((), (), {}, checks, {}, {})))


def is_ours(plan, steps):
    try:
        return plan_of(steps, plan.files).hash == plan.hash
    except Malformed:
        return False


if __name__ == "__main__":
    parser = parser_of(__doc__)
    parser.add_argument("--signer", required=True, help="the public key to trust, as build.py printed it")
    options = parser.parse_args()
    verdict = verify(options.folder, options.steps, options.signer)
    print(canonical(verdict).decode())
    sys.exit(verdict.merge_status != "ready")

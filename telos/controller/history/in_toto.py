"""A closed run as an in-toto statement in a signed DSSE envelope."""

from base64 import b64encode
from collections.abc import Mapping

from telos.gate.codes import Code
from telos.gate.errors import Refused
from telos.gate.ledger.evidence import LEDGER, PLAN, Evidence
from telos.gate.ledger.history import History
from telos.gate.policy import Policy
from telos.gate.verdict import Finding
from telos.merkle_dag.hashing import canonical, public_key, sign_envelope
from telos.merkle_dag.tree import SUBMODULE, Entry
from telos.workspace.storage.keys import Keyring

_PAYLOAD_TYPE = "application/vnd.in-toto+json"


def attestation(policy: Policy, keys: Keyring, history: History, members: Mapping[str, bytes]) -> bytes:
    """It states what the ledger records, so it is signed only for a whole ledger from a trusted controller."""
    if history.closed is None or history.judged is None:
        raise Refused(Code.NOT_AUTHORIZED, f"the run {history.run} did not finish", "only a closed run can be attested")
    run = Evidence(history.run, members[LEDGER], members.get(PLAN)).opened
    if isinstance(run, Finding):
        raise Refused(run.code, run.message, run.remedy)
    if not policy.trusts(*history.signers):
        raise Refused(
            Code.UNKNOWN_SIGNER, "the run is signed by a key that the base does not trust", "run `telos certify`"
        )
    ledger = {"name": LEDGER, "digest": {"telosRecord": history.head.removeprefix("blake3:")}}
    files = [{"name": a.path, "digest": _digests(a.after)} for a in run.artifacts if a.after]
    packets = (review.packet for _, review in history.reviews if review.packet.plan == run.plan.hash)
    statement = {
        "_type": "https://in-toto.io/Statement/v1",
        "subject": [*files, ledger],
        "predicateType": "urn:telos:run:1",
        "predicate": {
            "run": history.run,
            "plan": run.plan.hash,
            "goal": run.plan.goal,
            "base": history.opened.base,
            "recorded_status": history.judged[1].status,
            "decision": history.decision,
            "deleted": [artifact.path for artifact in run.artifacts if artifact.before and not artifact.after],
            "tasks": [{"id": task.id, "proof": task.proof} for task in run.plan.tasks],
            "reviews": [{"stage": p.stage, "decision": p.judgment.decision, "call": p.call} for p in packets],
        },
    }
    payload = canonical(statement)
    signature = sign_envelope(keys.seed, _PAYLOAD_TYPE.encode(), payload)
    signatures = [{"keyid": public_key(keys.seed), "sig": b64encode(signature).decode()}]
    return (
        canonical({"payloadType": _PAYLOAD_TYPE, "payload": b64encode(payload).decode(), "signatures": signatures})
        + b"\n"
    )


def _digests(entry: Entry) -> dict[str, str]:
    if entry.mode == SUBMODULE:
        return {"gitCommit": entry.object}
    return {"gitBlob": entry.object, "blake3": entry.hash.removeprefix("blake3:")}

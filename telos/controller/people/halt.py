"""`halt`: an owner signs an order that stops all work in this clone, or lets it go on."""

import time
from typing import Literal

from telos.gate.codes import Code
from telos.gate.errors import Refused
from telos.gate.requests import Answer, Request
from telos.gate.verdict import Verdict
from telos.verifier.opening import Where, open_project, silent
from telos.verifier.outcome import as_verdict
from telos.workspace.storage import signatures
from telos.workspace.storage.home import write_whole

from .key_file import signing_key_file


@as_verdict
def halt(
    reason: str, *, lift: bool = False, key: Where | None = None, base: str | None = None, where: Where = "."
) -> Verdict:
    with open_project(where, base, silent, writes=True) as project:
        key_file = signing_key_file(key, project.policy.keys("owner"))
        public = signatures.public_key_of(key_file)
        if not project.policy.trusts(public, roles=("owner",)):
            raise Refused(
                Code.UNKNOWN_SIGNER,
                f"the policy on {project.base_name} does not list this key as an owner",
                "ask an owner",
            )
        # A halt is stored as the approval of a fixed request, and lifting it as the rejection.
        decision: Literal["approve", "reject"] = "approve"
        if lift:
            decision = "reject"
        order = Answer(1, Request("halt", "", "", "").hash, decision, reason[:4000], public, time.time())
        data = signatures.signed(order, key_file)
        write_whole(project.store.folder / "halts" / signatures.file_name(data), data)
    if lift:
        return Verdict(merge_status=None, notes=("work may go on",))
    everywhere = 'all work in this clone is halted; to halt every clone and CI, commit `halt = "REASON"` to telos.toml'
    return Verdict(merge_status=None, notes=(everywhere,))

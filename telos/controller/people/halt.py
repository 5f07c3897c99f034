"""`halt`: an owner's signed word that stops all work in this clone, or lets it go on."""

import time
from pathlib import Path

from telos.gate.codes import Code
from telos.gate.errors import Refused
from telos.gate.requests import Answer, Request
from telos.gate.verdict import Verdict
from telos.verifier.opening import Where, open_project, silent
from telos.verifier.outcome import as_verdict
from telos.workspace.storage import signatures
from telos.workspace.storage.home import write_whole


@as_verdict
def halt(
    reason: str, *, lift: bool = False, key: Where | None = None, base: str | None = None, where: Where = "."
) -> Verdict:
    with open_project(where, base, silent, writes=True) as project:
        owners = project.policy.keys("owner")
        key_file = Path(key) if key else signatures.own_key(owners)
        public = signatures.public_key_of(key_file)
        if public not in owners:
            raise Refused(
                Code.UNKNOWN_SIGNER,
                f"the policy on {project.base_name} does not list this key as an owner",
                "ask an owner",
            )
        word = Answer(
            1, Request("halt", "", "", "").hash, "reject" if lift else "approve", reason[:4000], public, time.time()
        )
        data = signatures.signed(word, key_file)
        write_whole(project.store.folder / "halts" / signatures.file_name(data), data)
    everywhere = 'all work in this clone is halted; to halt every clone and CI, commit `halt = "REASON"` to telos.toml'
    return Verdict(merge_status=None, notes=("work may go on" if lift else everywhere,))

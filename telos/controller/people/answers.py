"""Signs a person's answers, keeps them in this clone, and commits them on the branch that asked."""

import time
from collections import defaultdict
from collections.abc import Sequence
from typing import Literal

from telos.controller.certify.pipeline import judge_work, rehearsal
from telos.gate.codes import Code
from telos.gate.errors import Invalid, Refused
from telos.gate.ledger.evidence import ANSWERS
from telos.gate.requests import Answer
from telos.gate.verdict import Verdict
from telos.merkle_dag.hashing import short
from telos.verifier.opening import Where, open_project
from telos.verifier.project import Progress, Project
from telos.workspace.git import refs
from telos.workspace.git.branches import commit_on, evidence_items
from telos.workspace.storage import signatures
from telos.workspace.storage.store import Raised

from .key_file import signing_key_file

_REASON_CHARS = 4000


def answer(
    requests: Sequence[str],
    decision: Literal["approve", "reject"],
    reason: str,
    *,
    key: Where | None,
    base: str | None,
    where: Where,
    progress: Progress,
) -> Verdict:
    """The verdict's findings are the requests that were answered, with the lines that were signed for."""
    if not 0 < len(reason.strip()) <= _REASON_CHARS:
        raise Invalid(Code.USAGE, "--reason", [f"it must have 1 to {_REASON_CHARS} characters"], "say why")
    with open_project(where, base, progress, writes=True) as project:
        key_file = signing_key_file(key, project.policy.keys("owner", "reviewer"))
        public = signatures.public_key_of(key_file)
        chosen = _requests(project, requests)
        for raised in chosen:
            if not project.policy.trusts(public, roles=("owner", raised.finding.role or "owner")):
                cause = f"the policy on {project.base_name} does not list this key as {raised.finding.role} or above"
                raise Refused(
                    Code.UNKNOWN_SIGNER, cause, "have someone with that role answer; `telos signer add` names one"
                )
        by_branch: dict[str, dict[str, bytes]] = defaultdict(dict)
        for raised in chosen:
            stated = Answer(
                1,
                raised.finding.request or "",
                decision,
                reason.encode(errors="replace").decode(),
                public,
                round(time.time(), 3),
            )
            data = signatures.signed(stated, key_file)
            project.store.keep_answer(signatures.file_name(data), data)
            by_branch[raised.branch][f"{ANSWERS}/{signatures.file_name(data)}"] = data
        notes = []
        for branch, files in by_branch.items():
            if branch:
                notes += _commit(project, branch, files, decision)
        return Verdict(
            merge_status=None,
            run=chosen[-1].run or None,
            branch=chosen[-1].branch or None,
            findings=tuple(r.finding for r in chosen),
            notes=tuple(notes),
        )


def _commit(project: Project, branch: str, files: dict[str, bytes], decision: str) -> list[str]:
    if branch == "HEAD":
        ref = "HEAD"
        named_branch = None
    else:
        ref = f"refs/heads/{branch}"
        named_branch = branch
    tip = project.git.maybe("rev-parse", "--verify", "--quiet", ref)
    if tip is None or tip == project.base:
        return []
    message = f"{decision.capitalize()} {len(files)} request"
    if len(files) > 1:
        message += "s"
    commit_on(project.objects, named_branch, tip, evidence_items(project.objects, files), message)
    return [f"the answer is committed on {branch}, and travels with it"]


def _requests(project: Project, wanted: Sequence[str]) -> list[Raised]:
    """Finds the requests by their hashes. If this clone did not raise one, the checked-out branch is judged again."""
    known = project.store.requests()
    if not all(_matching(known, name) for name in wanted):
        known += _raised_by_head(project)
    chosen: dict[str | None, Raised] = {}
    for name in wanted:
        found = _matching(known, name)
        if len(found) != 1:
            remedy = "check out the branch that raised it, and copy its hash from `telos status` or `telos check`"
            raise Invalid(Code.USAGE, repr(name), ["no single request here has that hash"], remedy)
        chosen |= found
    return list(chosen.values())


def _matching(known: Sequence[Raised], name: str) -> dict[str | None, Raised]:
    """The requests whose hash starts with `name`, which must have at least six digits."""
    prefix = "blake3:" + name.removeprefix("blake3:")
    if len(short(prefix)) < 6:
        return {}
    return {raised.finding.request: raised for raised in known if (raised.finding.request or "").startswith(prefix)}


def _raised_by_head(project: Project) -> list[Raised]:
    verdict, _ = judge_work(*rehearsal(project), refs.revision(project.git, "HEAD"), None, reviewed=False)
    branch = refs.current_branch(project.git) or "HEAD"
    return [Raised(finding, "", branch) for finding in verdict.findings if finding.request]

"""`hook run`: judges the work when an agent tries to finish, and decides whether it is sent back.

Nothing heavy is imported until the work has changed since it was last judged.
"""

import json
from contextlib import closing, suppress
from pathlib import Path

import msgspec

from telos.gate.codes import Code
from telos.gate.verdict import Finding, Verdict
from telos.merkle_dag import limits
from telos.workspace.git import refs
from telos.workspace.git.merging import tree_on_disk
from telos.workspace.git.objects import Objects
from telos.workspace.git.repository import Git
from telos.workspace.storage.cache import entry_name, in_use
from telos.workspace.storage.home import cache_folder, scratch, write_whole

_NO_CHANGE = Verdict(merge_status="ready")


class _Memory(msgspec.Struct):
    """The last verdict in a checkout, with what it was about, and how often the agent was sent back in a row."""

    state: tuple[str, ...] = ()
    verdict: Verdict = _NO_CHANGE
    session: str = ""
    returns: int = 0


def stop(where: Path, session: str, *, was_sent_back: bool) -> tuple[Verdict, list[Finding]]:
    """The verdict, and the findings with which to send the agent back. With none, it may finish."""
    git = Git.discover(where)
    base, tip = _base_of(git)
    with scratch() as folder, closing(Objects(git.writing_to(folder / "objects"))) as objects:
        head = refs.revision(git, "HEAD")
        tree = tree_on_disk(objects, folder, head, with_untracked=True)
        if tree == objects.tree_of(refs.merge_bases(git, tip, head)[0]):
            return _NO_CHANGE, []
    with in_use(cache_folder() / "kept" / entry_name("hook", str(git.root)), may_grow=True) as kept:
        memory = _recalled(kept / "last")
        is_unchanged = memory.state == (tip, tree)
        if not is_unchanged:
            from telos.controller.certify.check import check

            memory.verdict = check(git.root, base=base, worktree=True, asks_models=False)
        returns = memory.returns * (was_sent_back and memory.session == session)
        findings = list(filter(_is_for_the_agent, memory.verdict.findings))
        # An agent that was sent back and has changed nothing will not do better for being sent again.
        if returns >= limits.RETURNS or (returns and is_unchanged):
            findings = []
        memory = _Memory((tip, tree), memory.verdict, session, returns + bool(findings))
        write_whole(kept / "last", json.dumps(msgspec.to_builtins(memory)).encode())
    return memory.verdict, findings


def _base_of(git: Git) -> tuple[str, str]:
    """An agent that commits straight to the default branch is judged against what has been pushed of it."""
    name, tip = refs.base_of(git, None)
    pushed = f"refs/remotes/origin/{name}"
    if refs.current_branch(git) == name and (commit := refs.commit_of(git, pushed)):
        return pushed, commit
    return name, tip


def _recalled(path: Path) -> _Memory:
    with suppress(OSError, ValueError):
        return msgspec.convert(json.loads(path.read_bytes()), _Memory)
    return _Memory()


def _is_for_the_agent(finding: Finding) -> bool:
    return finding.blocks and finding.code not in (Code.APPROVAL_REQUIRED, Code.HALTED)

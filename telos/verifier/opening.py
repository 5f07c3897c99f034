"""Opens the project that a command works in, and the runs in it."""

import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from telos.gate import policy as policies
from telos.gate.codes import Code
from telos.gate.errors import Refused, Unavailable
from telos.gate.ledger.evidence import ANSWERS
from telos.gate.policy import Policy, read_policy
from telos.gate.requests import Answer
from telos.languages.registry import runner_problems
from telos.merkle_dag import limits
from telos.merkle_dag.documents import Malformed
from telos.merkle_dag.hashing import public_key
from telos.workspace.git import refs
from telos.workspace.git.objects import Objects
from telos.workspace.git.repository import Git
from telos.workspace.storage.archive import stored_file
from telos.workspace.storage.home import scratch
from telos.workspace.storage.keys import Keyring, signing_seeds
from telos.workspace.storage.store import Store

from .harness import Harness
from .project import Progress, Project

Where = str | os.PathLike[str]


def silent(subject: str, state: str, is_last: bool) -> None:
    """The progress of a caller that wants none."""


@contextmanager
def open_project(
    where: Where, base: str | None, progress: Progress, *, writes: bool, needs_policy: bool = True,
    executor: str | None = None, host_ports: Sequence[int] = (), suite: str | None = None, setup: str | None = None,
) -> Iterator[Project]:  # fmt: skip
    """Unless it `writes`, a project leaves nothing in the repository, not even git objects.

    `suite` and `setup` are shell lines that take the place of the policy's.
    """
    git = Git.discover(Path(where))
    name, tip = refs.base_of(git, base)
    store = Store.of(git)
    with ExitStack() as stack:
        folder = stack.enter_context(scratch())
        overlay = folder / "objects"
        if writes:
            overlay = store.objects
        objects = stack.enter_context(closing(Objects(git.writing_to(overlay))))
        tree = objects.without_evidence(objects.tree_of(tip))
        policy = policy_at(objects, tree, name)
        if policy is None and needs_policy:
            remedy = f"run `telos init` and commit {policies.FILE} straight to {name}; `telos check` needs none"
            raise Unavailable(Code.NO_POLICY, f"the base, {name}, has no {policies.FILE}", remedy)
        if policy is None:
            from .defaults import default_policy

            policy = default_policy(objects.files(tree), git.root)
        if suite is not None or setup is not None:
            from .defaults import with_own_suite

            policy = with_own_suite(policy, objects.files(tree), git.root, suite, setup)
        # A key past its last day signs nothing new.
        policy = policy.as_of(time.time())
        harness = Harness(objects, folder, policy.sandbox, tree, executor, host_ports)
        harness.installing.head = tip
        stack.callback(harness.stop)
        yield Project(objects, harness, store, name, tip, policy, progress)


def runnable_policy(data: bytes, *, checks_days: bool = True) -> Policy:
    """A policy whose suites telos can run. Raises `Malformed`."""
    policy = read_policy(data, checks_days=checks_days)
    if problems := list(runner_problems(policy.suites)):
        raise Malformed(*problems)
    return policy


def policy_at(objects: Objects, tree: str, base: str, *, checks_days: bool = True) -> Policy | None:
    try:
        data = stored_file(objects, tree, policies.FILE, limits.POLICY_BYTES, Code.NO_POLICY)
        if data is None:
            return None
        return runnable_policy(data, checks_days=checks_days)
    except (Malformed, Refused) as error:
        raise Unavailable(
            Code.NO_POLICY, f"{policies.FILE} on {base} is invalid: {error}", f"mend it, straight on {base}"
        ) from None


def controller_keys(project: Project) -> Keyring:
    """The newest of this machine's keys that the base trusts. No work is done with any other."""
    seeds = signing_seeds()
    if not seeds:
        remedy = "run `telos init` to make one, or set TELOS_SIGNING_KEY; `telos check` needs none"
        raise Unavailable(Code.KEY_UNAVAILABLE, "this machine has no signing key", remedy)
    seed = next((seed for seed in seeds if project.policy.trusts(public_key(seed))), None)
    if seed is None:
        remedy = f"run `telos signer add NAME {public_key(seeds[0])} --role controller`, and have that merged"
        raise Refused(
            Code.UNKNOWN_SIGNER, f"the policy on {project.base_name} does not list this machine's key", remedy
        )
    return Keyring(seed)


def own_answers(project: Project) -> Mapping[str, tuple[Answer, bytes]]:
    """The answers given in this clone, by file name. They join a branch when its evidence is committed.

    One that is on the base is spent, as it is for `verify`.
    """
    found, tip = {}, project.objects.tree_of(project.base)
    for name, data in project.store.answers().items():
        if project.objects.find(tip, f"{ANSWERS}/{name}"):
            continue
        from telos.workspace.storage.signatures import opened

        with suppress(Refused):
            found[name] = (opened(name, data), data)
    return found

"""`init`: makes this machine's keys, and writes a first policy into the user's checkout."""

import getpass
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any, Literal

import msgspec
import tomlkit

from telos.connectors.router import missing_key
from telos.gate.codes import Code
from telos.gate.errors import Invalid
from telos.gate.policy import FILE, USUAL_SEATS, Signer
from telos.merkle_dag.hashing import public_key
from telos.verifier.defaults import default_policy, risk_rules
from telos.verifier.opening import Where
from telos.workspace.git.merging import tree_on_disk
from telos.workspace.git.objects import Objects
from telos.workspace.git.repository import Git
from telos.workspace.storage import keys
from telos.workspace.storage.home import keys_folder, scratch
from telos.workspace.storage.signatures import public_key_of

from .policy_file import inline_table, policy_in
from .signer import add_signer
from .workflows import write_workflow

_ADVISORY = ("grok", "gemini")


def init(
    where: Where = ".",
    owner: Where | None = None,
    ci: Literal["github", "gitlab"] | None = None,
    *,
    keyless: bool = False,
) -> list[str]:
    """Makes whatever keys are missing, and writes a policy unless there is one. Returns what it did.

    If it is `keyless`, it writes nothing but the workflow.
    """
    git = Git.discover(Path(where))
    if keyless:
        if owner or not ci:
            raise Invalid(
                Code.USAGE, "--keyless", ["it needs --ci, and takes no --owner"], "give `--ci github` or `--ci gitlab`"
            )
        return write_workflow(git.root, ci, keyless=True)
    notes = _set_up_keys_and_policy(git, owner)
    if ci:
        notes += write_workflow(git.root, ci)
    return notes


def _set_up_keys_and_policy(git: Git, owner: Where | None) -> list[str]:
    person = None
    if owner:
        person = public_key_of(Path(owner))
    controller = public_key(keys.signing_seed(create=True) or b"")
    for seat in USUAL_SEATS:
        keys.seat_secret(seat, create=True)
    about_keys = f"the signing key and the seats' secrets are in {keys_folder()}"
    path = git.root / FILE
    if not path.exists():
        return [about_keys, _write_first_policy(git, controller, person)]
    listed = policy_in(path).keys("controller", "owner", "reviewer")
    added = []
    if controller not in listed:
        added += add_signer(git.root, f"{getpass.getuser()}-{controller[-6:]}", controller, "controller")
    if owner and person not in listed:
        added += add_signer(git.root, "owner", str(owner), "owner")
    if not added:
        return [about_keys, f"{FILE} is there already and lists this machine's key"]
    return [about_keys, *added]


def _write_first_policy(git: Git, controller: str, person: str | None) -> str:
    policy = _fitting(git)
    signers = {"controller": Signer(controller, "controller")}
    if person:
        signers["owner"] = Signer(person, "owner")
    (git.root / FILE).write_text(_written(policy, signers), encoding="utf-8")
    suites = ", ".join(suite.label for suite in policy["suites"]) or "none found yet"
    council = ", ".join((*policy["council"]["required"], *policy["council"]["advisory"]))
    return f"wrote {FILE} (council: {council}; suites: {suites})"


def _fitting(git: Git) -> dict[str, Any]:
    with scratch() as folder, closing(Objects(git.writing_to(folder / "objects"))) as objects:
        files = objects.files(tree_on_disk(objects, folder))
        policy = default_policy(files, git.root)
        risk = risk_rules(files.paths)
    able = [name for name, seat in USUAL_SEATS.items() if seat.provider != "rules" and not missing_key(seat)]
    # If the only model with a key is usually advisory, it is made required, so that a model reviews every change.
    required = [name for name in able if name not in _ADVISORY] or able[:1]
    council = {"required": [*required, "agy"], "advisory": [name for name in able if name not in required]}
    return {"council": council, "suites": policy.suites, "sandbox": policy.sandbox, "risk": risk}


def _written(policy: Mapping[str, Any], signers: Mapping[str, Signer]) -> str:
    tables = {"signers": signers, **policy, "risk": {"paths": policy["risk"].paths}}
    plain = msgspec.json.decode(msgspec.json.encode(tables))
    plain["signers"] = {name: inline_table(signer) for name, signer in plain["signers"].items()}
    for suite in plain["suites"]:
        for key, value in suite.items():
            if isinstance(value, dict):
                suite[key] = inline_table(value)
    if not policy["risk"].paths:
        del plain["risk"]
    return tomlkit.dumps({"version": 1} | {name: table for name, table in plain.items() if table})

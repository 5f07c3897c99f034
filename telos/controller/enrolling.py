"""`init` and `signer add`: the keys, and the policy file in the user's checkout."""

import getpass
import re
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any, Literal

import msgspec
import tomli_w

from telos.connectors.router import missing_key
from telos.gate.policy import FILE, USUAL_SEATS, Policy, Role, Signer, read_policy
from telos.merkle_dag.documents import Malformed
from telos.merkle_dag.errors import Invalid
from telos.merkle_dag.hashing import public_key
from telos.workspace import keys
from telos.workspace.git import Git
from telos.workspace.home import keys_folder, scratch
from telos.workspace.merging import tree_on_disk
from telos.workspace.objects import Objects
from telos.workspace.signatures import public_key_of

from .defaults import default_policy, risk_rules
from .opening import Where
from .workflows import write_workflow

_ADVISORY = ("grok", "gemini")


def init(where: Where = ".", owner: Where | None = None, ci: Literal["github", "gitlab"] | None = None) -> list[str]:
    """Makes whatever keys are missing, and writes a policy unless there is one. Returns what it did."""
    git = Git.discover(Path(where))
    return [*_enrol(git, owner), *(write_workflow(git.root, ci) if ci else ())]


def _enrol(git: Git, owner: Where | None) -> list[str]:
    person = public_key_of(Path(owner)) if owner else None
    controller = public_key(keys.signing_seed(create=True) or b"")
    for seat in USUAL_SEATS:
        keys.seat_secret(seat, create=True)
    told, path = [f"the signing key and the seats' secrets are in {keys_folder()}"], git.root / FILE
    if not path.exists():
        policy = _fitting(git)
        signers = {"controller": Signer(controller, "controller")} | (
            {"owner": Signer(person, "owner")} if person else {}
        )
        path.write_text(_written(policy, signers), encoding="utf-8")
        suites = ", ".join(suite.label for suite in policy["suites"]) or "none found yet"
        council = ", ".join((*policy["council"]["required"], *policy["council"]["advisory"]))
        return [*told, f"wrote {FILE} (council: {council}; suites: {suites})"]
    listed = policy_in(path).keys("controller", "owner", "reviewer")
    if controller not in listed:
        told += add_signer(git.root, f"{getpass.getuser()}-{controller[-6:]}", controller, "controller")
    if owner and person not in listed:
        told += add_signer(git.root, "owner", str(owner), "owner")
    return told if told[1:] else [*told, f"{FILE} is there already and lists this machine's key"]


def _fitting(git: Git) -> dict[str, Any]:
    with scratch() as folder, closing(Objects(git.writing_to(folder / "objects"))) as objects:
        files = objects.files(tree_on_disk(objects, folder))
        policy, risk = default_policy(files, git.root), risk_rules(files.paths)
    able = [name for name, seat in USUAL_SEATS.items() if seat.provider != "rules" and not missing_key(seat)]
    # An adviser that is the only model is required, so that some model's review is.
    required = [name for name in able if name not in _ADVISORY] or able[:1]
    council = {"required": [*required, "agy"], "advisory": [name for name in able if name not in required]}
    return {"council": council, "suites": policy.suites, "sandbox": policy.sandbox, "risk": risk}


def _written(policy: Mapping[str, Any], signers: Mapping[str, Signer]) -> str:
    def line(name: str, value: Any) -> str:
        if isinstance(value, dict):
            return f"{_key(name)} = {{ {', '.join(line(*pair) for pair in value.items())} }}"
        if isinstance(value, list | tuple):
            return f"{_key(name)} = [{', '.join(line('x', item)[4:] for item in value)}]"
        return tomli_w.dumps({name: value}, multiline_strings=True).rstrip("\n")

    def table(title: str, values: Any) -> list[str]:
        rows = [line(*pair) for pair in msgspec.to_builtins(values).items()]
        return ["", title, *rows] if rows else []

    rows = ["version = 1", *table("[signers]", signers), *table("[council]", policy["council"])]
    rows += [row for suite in policy["suites"] for row in table("[[suites]]", suite)]
    return "\n".join([*rows, *table("[sandbox]", policy["sandbox"]), *table("[risk.paths]", policy["risk"].paths), ""])


def _key(name: str) -> str:
    return tomli_w.dumps({name: 0}).removesuffix(" = 0\n")


def policy_in(path: Path) -> Policy:
    try:
        return read_policy(path.read_bytes())
    except FileNotFoundError:
        raise Invalid("NO_POLICY", FILE, ["there is none in this checkout"], "run `telos init`") from None
    except Malformed as error:
        raise Invalid("NO_POLICY", FILE, error.problems, "mend it") from None


def add_signer(where: Where, name: str, key: str, role: Role) -> list[str]:
    """`key` is an SSH public key or its file, or a controller's `ed25519:` key. The rest of the file stays as it is."""
    path = Git.discover(Path(where)).root / FILE
    public = " ".join(key.split()[:2]) if re.match(r"ed25519:|\S+ AAAA", key) else public_key_of(Path(key))
    if name in policy_in(path).signers:
        raise Invalid("USAGE", repr(name), [f"{FILE} has a signer of that name"], "choose another name")
    old = path.read_bytes()
    entry = f"\n[signers.{_key(name)}]\n{tomli_w.dumps({'key': public, 'role': role})}"
    new = old + entry.replace("\n", "\r\n" if b"\r\n" in old else "\n").encode()
    try:
        read_policy(new)
    except Malformed as error:
        raise Invalid(
            "USAGE", "the new signer", error.problems, f"check the key and the role, or edit {FILE} by hand"
        ) from None
    path.write_bytes(new)
    return [f"added {name} to {FILE} as {role}"]

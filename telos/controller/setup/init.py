"""`init`, `signer add` and `signer rotate`: the keys, and the policy file in the user's checkout."""

import getpass
import os
import re
from codecs import BOM_UTF8
from collections.abc import Mapping
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, Literal

import msgspec
import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import InlineTable, Item

from telos.connectors.router import missing_key
from telos.gate.codes import Code
from telos.gate.errors import Invalid
from telos.gate.policy import FILE, USUAL_SEATS, Policy, Role, Signer, read_policy
from telos.merkle_dag.documents import Malformed
from telos.merkle_dag.hashing import public_key
from telos.verifier.defaults import default_policy, risk_rules
from telos.verifier.opening import Where, runnable_policy
from telos.workspace.git.merging import tree_on_disk
from telos.workspace.git.objects import Objects
from telos.workspace.git.repository import Git
from telos.workspace.storage import keys
from telos.workspace.storage.home import keys_folder, scratch
from telos.workspace.storage.signatures import public_key_of

from .workflows import write_workflow

_ADVISORY = ("grok", "gemini")
_LONGEST_OVERLAP_DAYS = 3650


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
    tables = {"signers": signers, **policy, "risk": {"paths": policy["risk"].paths}}
    plain = msgspec.json.decode(msgspec.json.encode(tables))
    plain["signers"] = {name: _inline(signer) for name, signer in plain["signers"].items()}
    plain["suites"] = [{k: _inline(v) if isinstance(v, dict) else v for k, v in s.items()} for s in plain["suites"]]
    plain["risk"] = plain["risk"] if policy["risk"].paths else {}
    return tomlkit.dumps({"version": 1} | {name: table for name, table in plain.items() if table})


def _inline(values: Mapping[str, Any]) -> Item:
    table = tomlkit.inline_table()
    table.update(values)
    # tomlkit has no setting for the spaces inside the braces.
    return tomlkit.value(f"{{ {table.as_string()[1:-1]} }}")


def policy_in(path: Path) -> Policy:
    try:
        return runnable_policy(path.read_bytes())
    except FileNotFoundError:
        raise Invalid(Code.NO_POLICY, FILE, ["there is none in this checkout"], "run `telos init`") from None
    except Malformed as error:
        raise Invalid(Code.NO_POLICY, FILE, error.problems, "mend it") from None


def add_signer(where: Where, name: str, key: str, role: Role) -> list[str]:
    """`key` is an SSH public key or its file, or a controller's `ed25519:` key. The rest of the file stays as it is."""
    path = Git.discover(Path(where)).root / FILE
    public = " ".join(key.split()[:2]) if re.match(r"ed25519:|\S+ AAAA", key) else public_key_of(Path(key))
    if name in policy_in(path).signers:
        raise Invalid(Code.USAGE, repr(name), [f"{FILE} has a signer of that name"], "choose another name")
    path.write_bytes(_edited(path, name, Signer(public, role), {}))
    return [f"added {name} to {FILE} as {role}"]


def rotate(where: Where, days: int) -> list[str]:
    """Makes a new controller key, and lists it. This machine's earlier keys stay valid for `days` more days at most."""
    path = Git.discover(Path(where)).root / FILE
    if not 0 <= days <= _LONGEST_OVERLAP_DAYS:
        raise Invalid(Code.USAGE, "--days", [f"it must be from 0 to {_LONGEST_OVERLAP_DAYS}"], "give a number of days")
    if os.environ.get(keys.SIGNING_KEY, "").strip():
        remedy = "unset it, and rotate on a machine whose `controller.key` holds that key"
        raise Invalid(Code.USAGE, keys.SIGNING_KEY, ["it is set, so a new key on disk would not be used"], remedy)
    policy = policy_in(path)
    listed = policy.keys("controller")
    own = [listed[key] for key in map(public_key, keys.signing_seeds()) if key in listed]
    if not own:
        raise Invalid(Code.USAGE, FILE, ["it lists no key of this machine to rotate"], "`telos init` adds one")
    seed, last = os.urandom(32), (datetime.now(UTC).date() + timedelta(days)).isoformat()
    name = f"{re.sub('-[0-9a-f]{6}$', '', own[0])}-{public_key(seed)[-6:]}"
    ends = {old: last for old in own if not "" < policy.signers[old].until <= last}
    text = _edited(path, name, Signer(public_key(seed), "controller"), ends)
    kept = keys.replace_signing_seed(seed)
    path.write_bytes(text)
    return [
        f"made a new signing key, and added it to {FILE} as {name}",
        *(f"{old} is valid until the end of {last} (UTC)" for old in ends),
        f"the old key is kept as {kept}, and signs until the base lists the new one",
    ]


def _edited(path: Path, name: str, signer: Signer, ends: Mapping[str, str]) -> bytes:
    """The policy file with one more signer, in the style of the others, and with these last days."""
    old = path.read_bytes()
    is_crlf = old.count(b"\r\n") == old.count(b"\n") > 0
    text, entry = old.decode("utf-8-sig"), msgspec.to_builtins(signer)
    try:
        document = tomlkit.parse(text.replace("\r\n", "\n") if is_crlf else text)
        signers: Any = document["signers"]
        for ending, day in ends.items():
            if isinstance(signers[ending], InlineTable):
                signers[ending] = _inline(signers[ending].unwrap() | {"until": day})
            else:
                signers[ending]["until"] = day
        has_tables = signers and not any(isinstance(item, InlineTable) for item in (signers, *signers.values()))
        signers[name] = entry if has_tables else _inline(entry)
        text = tomlkit.dumps(document)
        new = BOM_UTF8 * old.startswith(BOM_UTF8) + (text.replace("\n", "\r\n") if is_crlf else text).encode()
        policy = read_policy(old)
        ended = {ending: msgspec.structs.replace(policy.signers[ending], until=day) for ending, day in ends.items()}
        if read_policy(new) != msgspec.structs.replace(policy, signers=policy.signers | ended | {name: signer}):
            raise Malformed("the signers are laid out in a way that telos cannot add to")
    except (Malformed, TOMLKitError) as error:
        problems = error.problems if isinstance(error, Malformed) else [str(error)]
        remedy = f"check the key and the role, or edit {FILE} by hand"
        raise Invalid(Code.USAGE, "the new signer", problems, remedy) from None
    return new

"""`signer add` and `signer rotate`: edit the signers of the policy file, and keep the rest of it as it is."""

import os
import re
from codecs import BOM_UTF8
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import msgspec
import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import InlineTable

from telos.gate.codes import Code
from telos.gate.errors import Invalid
from telos.gate.policy import FILE, Role, Signer, read_policy
from telos.merkle_dag.documents import Malformed
from telos.merkle_dag.hashing import public_key
from telos.verifier.opening import Where
from telos.workspace.git.repository import Git
from telos.workspace.storage import keys
from telos.workspace.storage.signatures import public_key_of

from .policy_file import inline_table, policy_in

_LONGEST_OVERLAP_DAYS = 3650


def add_signer(where: Where, name: str, key: str, role: Role) -> list[str]:
    """`key` is an SSH public key or its file, or a controller's `ed25519:` key. The rest of the file stays as it is."""
    path = Git.discover(Path(where)).root / FILE
    if re.match(r"ed25519:|\S+ AAAA", key):
        public = " ".join(key.split()[:2])
    else:
        public = public_key_of(Path(key))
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
    seed = os.urandom(32)
    last = (datetime.now(UTC).date() + timedelta(days)).isoformat()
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
    try:
        new = _with_signer(old, name, signer, ends)
        policy = read_policy(old)
        ended = {ending: msgspec.structs.replace(policy.signers[ending], until=day) for ending, day in ends.items()}
        if read_policy(new) != msgspec.structs.replace(policy, signers=policy.signers | ended | {name: signer}):
            raise Malformed("the signers are laid out in a way that telos cannot add to")
    except (Malformed, TOMLKitError) as error:
        if isinstance(error, Malformed):
            problems = error.problems
        else:
            problems = [str(error)]
        remedy = f"check the key and the role, or edit {FILE} by hand"
        raise Invalid(Code.USAGE, "the new signer", problems, remedy) from None
    return new


def _with_signer(old: bytes, name: str, signer: Signer, ends: Mapping[str, str]) -> bytes:
    """Makes the edit, and keeps the file's line ends and byte order mark."""
    is_crlf = old.count(b"\r\n") == old.count(b"\n") > 0
    text = old.decode("utf-8-sig")
    if is_crlf:
        text = text.replace("\r\n", "\n")
    document = tomlkit.parse(text)
    signers: Any = document["signers"]
    for ending, day in ends.items():
        if isinstance(signers[ending], InlineTable):
            signers[ending] = inline_table(signers[ending].unwrap() | {"until": day})
        else:
            signers[ending]["until"] = day
    has_tables = signers and not any(isinstance(item, InlineTable) for item in (signers, *signers.values()))
    entry = msgspec.to_builtins(signer)
    if has_tables:
        signers[name] = entry
    else:
        signers[name] = inline_table(entry)
    text = tomlkit.dumps(document)
    if is_crlf:
        text = text.replace("\n", "\r\n")
    if old.startswith(BOM_UTF8):
        return BOM_UTF8 + text.encode()
    return text.encode()

"""People's answers, signed and checked by OpenSSH."""

import os
import subprocess
import tempfile
from collections.abc import Container
from pathlib import Path

import msgspec

from telos.gate.codes import Code
from telos.gate.errors import Invalid, Refused, Unavailable
from telos.gate.requests import Answer
from telos.merkle_dag import limits
from telos.merkle_dag.hashing import Shape, canonical, digest_bytes

_NAMESPACE = "telos-answer"


class SignedAnswer(Shape, frozen=True):
    """An answer as it is stored. The signature is over the answer's canonical bytes."""

    answer: Answer
    signature: str


def file_name(data: bytes) -> str:
    return digest_bytes("answer", data).removeprefix("blake3:")[:32] + ".json"


def _keygen(*args: str, stdin: bytes = b"") -> "subprocess.CompletedProcess[bytes]":
    try:
        return subprocess.run(["ssh-keygen", *args], input=stdin, capture_output=True)
    except FileNotFoundError:
        raise Unavailable(Code.KEY_UNAVAILABLE, "ssh-keygen was not found", "install OpenSSH's client") from None


def public_key_of(path: Path) -> str:
    """The key in a public key file, or the public half of a private one, without its comment."""
    try:
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise Invalid(
            Code.USAGE, str(path), [error.strerror or "it cannot be read"], "give an SSH key's file"
        ) from None
    if "PRIVATE KEY" in text:
        beside = path.with_name(path.name + ".pub")
        if beside.exists():
            text = beside.read_text()
        else:
            text = _keygen("-y", "-f", str(path)).stdout.decode()
    key = " ".join(text.split()[:2])
    if _keygen("-l", "-f", "-", stdin=key.encode() + b"\n").returncode:
        raise Invalid(Code.USAGE, str(path), ["it is not an SSH key"], "give a file such as ~/.ssh/id_ed25519.pub")
    return key


def own_key(listed: Container[str]) -> Path:
    """The user's key file that the policy lists."""
    for public in sorted(Path.home().glob(".ssh/*.pub")):
        if " ".join(public.read_text(errors="replace").split()[:2]) in listed:
            return _private_half(public)
    raise Invalid(Code.USAGE, "~/.ssh", ["it holds no key that the policy lists"], "name your key with `--key FILE`")


def _private_half(key_file: Path) -> Path:
    """The private key beside a public one. Where there is none, the public file serves for a key in the SSH agent."""
    if key_file.suffix == ".pub" and key_file.with_suffix("").exists():
        return key_file.with_suffix("")
    return key_file


def signed(answer: Answer, key_file: Path) -> bytes:
    private = _private_half(key_file)
    result = _keygen("-Y", "sign", "-q", "-n", _NAMESPACE, "-f", os.path.abspath(private), stdin=canonical(answer))
    if result.returncode:
        cause = result.stderr.decode(errors="replace").strip()
        raise Invalid(Code.USAGE, str(key_file), [cause], "give a private key, or add the key to your SSH agent")
    return canonical(SignedAnswer(answer, result.stdout.decode())) + b"\n"


def opened(name: str, data: bytes) -> Answer:
    """The answer in a stored file, if its name, its form and its signature hold."""
    damaged = Refused(Code.BAD_SIGNATURE, "this answer is not what its key signed", "remove it, and answer again")
    try:
        stored = msgspec.json.decode(data[: limits.ANSWER_BYTES], type=SignedAnswer)
    except (ValueError, RecursionError):
        raise damaged from None
    answer = stored.answer
    if name != file_name(data) or canonical(stored) + b"\n" != data or answer.key.split(" ") != answer.key.split()[:2]:
        raise damaged
    with tempfile.TemporaryDirectory() as folder:
        signers = Path(folder, "signers")
        signature = Path(folder, "signature")
        signers.write_text(f"person {answer.key}\n")
        signature.write_text(stored.signature)
        check = ("-Y", "verify", "-n", _NAMESPACE, "-I", "person", "-f", str(signers), "-s", str(signature))
        if _keygen(*check, stdin=canonical(answer)).returncode:
            raise damaged
    return answer

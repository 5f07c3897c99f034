"""A seat that is a program: the question on its standard input, the reply on its standard output."""

import json
import os
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from tempfile import TemporaryFile
from typing import IO, Any

import msgspec

from telos.gate.policy import Seat
from telos.merkle_dag import limits
from telos.merkle_dag.documents import Malformed, parse

from . import faults
from .protocol import Line, NoAnswer, Question, Reply

# The command has a process group of its own, which Ctrl-C does not reach, and the thread that waits for it is sent
# no signal. This guard stays in telos's group, and ends the command's on a signal or when telos's pipe closes.
_GUARD = """trap '' INT TERM HUP; read -r group || exit 0
trap 'kill -s KILL -- "-$group"; exit 1' INT TERM HUP; read -r _; kill -s KILL -- "-$group"; exit 0"""
_POLL_SECONDS = 0.02


class _Usage(msgspec.Struct):
    input_tokens: int = 0
    output_tokens: int = 0


class _Printed(msgspec.Struct):
    output: Any
    id: str | None = None
    model: str | None = None
    usage: _Usage | None = None


def ask(line: Line, question: Question) -> Reply:
    remedy = f"mend the program that `command` in [seats.{line.name}] names"
    request = {"role": question.role, "prompt": question.prompt, "schema": question.schema}
    status, out, err = _run(line, json.dumps(request).encode() + b"\n")
    if status:
        if status > 0:
            cause = f"the command exited with status {status}"
        else:
            cause = f"the command was ended by signal {-status}"
        if said := err.decode(errors="replace").strip():
            cause += f": {said}"
        raise NoAnswer(cause, remedy, faults.SHORT_WAIT)
    try:
        return reply_of(parse(out, toml=False, limit=limits.REPLY_BYTES))
    except (Malformed, msgspec.ValidationError, UnicodeError) as error:
        cause = f'the command did not print {{"id", "model", "output"}}: {error}'
        raise NoAnswer(cause, remedy, faults.SHORT_WAIT) from None


def reply_of(value: object) -> Reply:
    printed = msgspec.convert(value, _Printed)
    usage = printed.usage or _Usage()
    text = json.dumps(printed.output)
    return Reply(printed.model or "", printed.id or "", text, usage.input_tokens, usage.output_tokens)


def environment(seat: Seat) -> dict[str, str]:
    env = {"PATH": os.defpath, "LANG": "C.UTF-8"}
    return env | {name: os.environ[name] for name in (*env, *seat.env) if name in os.environ}


def _run(line: Line, request: bytes) -> tuple[int, bytes, bytes]:
    # Files are used in place of pipes, so a command that reads no input, or leaves a child behind, cannot stall telos.
    with TemporaryFile() as stdin, TemporaryFile() as stdout, TemporaryFile() as stderr:
        stdin.write(request)
        stdin.seek(0)
        with _started(line, stdin, stdout, stderr) as process:
            _wait(process, line.seat, stdout, stderr)
        stdout.seek(0)
        stderr.seek(0)
        return process.returncode, stdout.read(limits.REPLY_BYTES), stderr.read(limits.REPLY_BYTES)


@contextmanager
def _started(line: Line, stdin: IO[bytes], stdout: IO[bytes], stderr: IO[bytes]) -> Iterator[subprocess.Popen[bytes]]:
    folder = line.base_files()
    env = environment(line.seat)
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        ["/bin/sh", "-c", _GUARD], bufsize=0, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, env={}
    ) as guard:
        assert guard.stdin
        try:
            process = subprocess.Popen(
                line.seat.command,
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                cwd=folder,
                env=env,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            remedy = f"set `command` in [seats.{line.name}] to a program on PATH, or an executable file of the base"
            raise NoAnswer(f"the command could not start: {error}", remedy, None) from None
        try:
            guard.stdin.write(b"%d\n" % process.pid)
            yield process
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
    if guard.returncode:
        raise NoAnswer("the command was interrupted", "run telos again", None)


def _wait(process: subprocess.Popen[bytes], seat: Seat, *outputs: IO[bytes]) -> None:
    deadline = time.monotonic() + seat.timeout
    while process.returncode is None:
        if time.monotonic() > deadline:
            raise faults.timed_out(seat)
        with suppress(subprocess.TimeoutExpired):
            process.wait(_POLL_SECONDS)
        if any(os.fstat(output.fileno()).st_size > limits.REPLY_BYTES for output in outputs):
            raise faults.too_large()

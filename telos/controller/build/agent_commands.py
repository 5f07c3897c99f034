"""The commands that work in the sandbox: a preset, a user's shell line, or a seat's."""

import os
import re
import shlex
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from telos.connectors.vendors import VENDORS, setting
from telos.gate.codes import Code
from telos.gate.errors import Unavailable
from telos.gate.policy import USUAL_SEATS, Seat
from telos.workspace.sandbox.toolchain import locate

_INTERPRETER = re.compile(r"(ba|da|z)?sh|python[\d.]*|node|ruby|perl")
_CREDENTIAL = re.compile(r"(?i)key|token|secret|password")
_SECONDS = 3600


@dataclass(frozen=True)
class Agent:
    """`programs` are put in the sandbox, and `env` is all that it gets of this machine's variables."""

    name: str
    command: tuple[str, ...]
    programs: tuple[str, ...]
    env: Mapping[str, str] = field(default_factory=dict)
    seconds: int = _SECONDS

    @property
    def secrets(self) -> list[str]:
        return [value for name, value in self.env.items() if _CREDENTIAL.search(name) and len(value) >= 12]

    def without_secrets(self, text: str) -> str:
        for secret in self.secrets:
            text = text.replace(secret, "[secret]")
        return text


def agent_of_line(line: str, name: str | None = None) -> Agent:
    """A preset takes the name of its vendor's seat, so that this seat is not asked to attack the preset's work."""
    presets = tomllib.loads(Path(__file__).with_name("presets.toml").read_text(encoding="utf-8"))
    if (word := line.strip()) in presets:
        return _preset(word, name or word, **presets[word])
    try:
        words = tuple(shlex.split(line))
    except ValueError:
        words = ()
    return Agent(name or "worker", ("/bin/sh", "-c", line), _programs(words))


def _preset(program: str, name: str, package: str, script: str) -> Agent:
    vendor = VENDORS[USUAL_SEATS[program].provider or ""]
    found = locate(program, os.environ.get("PATH", ""))
    if found is None:
        cause = f"the worker {program} is not on PATH"
        raise Unavailable(Code.SEAT_UNAVAILABLE, cause, f"install it: `npm install -g {package}`")
    if not setting(vendor.key_variable):
        remedy = f"set {vendor.key_variable}; the sandbox cannot see a login that is kept in your home folder"
        raise Unavailable(Code.SEAT_UNAVAILABLE, f"the worker {program} has no key", remedy)
    env = {variable: value for variable in (vendor.key_variable, vendor.url_variable) if (value := setting(variable))}
    # The program is started by its real path, so that it finds its modules even if PATH holds only a link to it.
    path = str(found.resolve())
    return Agent(name, ("/bin/sh", "-ec", script, path), (path,), env)


def agent_of_seat(name: str, seat: Seat) -> Agent:
    env = {variable: os.environ[variable] for variable in seat.env if variable in os.environ}
    return Agent(name, seat.command, _programs(seat.command), env, seat.timeout)


def _programs(words: tuple[str, ...]) -> tuple[str, ...]:
    """The command's program, and the script that an interpreter is given. No other word puts a file in the sandbox."""
    is_script = len(words) > 1 and _INTERPRETER.fullmatch(os.path.basename(words[0]))
    if is_script and os.path.isabs(words[1]) and os.path.isfile(words[1]):
        return words[:2]
    return words[:1]

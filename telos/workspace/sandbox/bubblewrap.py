"""The Linux backend."""

import json
import os
import re
import stat
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import IO

from . import network
from .confinement import CannotStart, Confinement, Mount, program_path, running
from .ports import INSTALLER_SETTINGS

RELOCATES = True
REMEDY = (
    "install bubblewrap (`sudo apt-get install bubblewrap`). On Ubuntu 24.04 also run `sudo sysctl -w "
    "kernel.apparmor_restrict_unprivileged_userns=0`. Start a container with `--security-opt seccomp=unconfined "
    "--security-opt apparmor=unconfined --security-opt systempaths=unconfined`"
)
SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/nix/store")

# Readable by all, yet often holding a token.
_CREDENTIALS = ("/etc/environment", "/etc/gitconfig")
# Databases refuse to run as root, so the sandbox has one ordinary user.
_USER = "1000"
_ACCOUNTS = {
    "passwd": f"root:x:0:0::/root:/bin/sh\ntelos:x:{_USER}:{_USER}::/home/telos:/bin/sh\n"
    "nobody:x:65534:65534::/:/bin/sh\n",
    "group": f"root:x:0:\ntelos:x:{_USER}:\nnogroup:x:65534:\n",
    "hosts": "127.0.0.1 localhost telos\n::1 localhost\n",
}


@contextmanager
def start(
    command: list[str], confinement: Confinement, scratch: Path, stdin: IO[bytes], output: IO[bytes]
) -> Iterator[subprocess.Popen[bytes]]:
    """bubblewrap names the sandbox's first process on one pipe, and holds the command back until another closes."""
    with ExitStack() as stack:
        info, its_info = _pipe(stack)
        its_hold, hold = _pipe(stack)
        variables = stack.enter_context(_variables_file(confinement, scratch))
        descriptors = (its_info.fileno(), its_hold.fileno(), variables.fileno())
        line = [*_launcher(confinement, scratch), program_path("bwrap"), "--args", str(variables.fileno())]
        line += ["--info-fd", str(its_info.fileno()), "--block-fd", str(its_hold.fileno())]
        line += _arguments(command, confinement, scratch)
        process = stack.enter_context(running(line, {}, stdin, output, descriptors))
        its_info.close()
        # If bubblewrap fails before it has a sandbox, it names no process, and its output says why.
        if described := info.read():
            _connect(json.loads(described)["child-pid"], confinement, stack)
        hold.close()
        yield process


def _pipe(stack: ExitStack) -> tuple[IO[bytes], IO[bytes]]:
    reading, writing = os.pipe()
    return stack.enter_context(open(reading, "rb")), stack.enter_context(open(writing, "wb"))


def _connect(pid: int, confinement: Confinement, stack: ExitStack) -> None:
    if not confinement.network:
        network.give_card(pid)
        return
    try:
        stack.enter_context(network.relayed(pid, confinement.host_ports))
    except OSError as error:
        raise CannotStart(f"its network could not be set up: {error}") from None


def _variables_file(confinement: Confinement, scratch: Path) -> IO[bytes]:
    """Options that set the command's variables.

    bubblewrap starts outside the sandbox, where a variable such as LD_PRELOAD would act, so it is not given them as its
    own. They stay off its command line too, which every user of the machine can read.
    """
    words = ["--clearenv"]
    for name, value in confinement.env.items():
        words += ["--setenv", name, value]
    path = scratch / "variables"
    path.write_bytes(b"".join(os.fsencode(word) + b"\0" for word in words))
    return path.open("rb")


def _launcher(confinement: Confinement, scratch: Path) -> list[str]:
    """What goes before bubblewrap on the command line."""
    if not any(mount.layered or mount.is_cache for mount in confinement.mounts):
        return []
    (scratch / "layers").mkdir(exist_ok=True)
    program = Path(__file__).with_name("overlay.py")
    return [sys.executable, "-I", "-S", str(program), str(scratch / "layers"), str(confinement.memory_mb)]


def _arguments(command: list[str], confinement: Confinement, scratch: Path) -> list[str]:
    line = ["--unshare-all", "--unshare-user", "--uid", _USER, "--gid", _USER, "--cap-drop", "ALL"]
    line += ["--die-with-parent", "--new-session", "--as-pid-1", "--proc", "/proc", "--dev", "/dev"]
    line += _system()
    if not confinement.network:
        line += ["--hostname", "telos"]
    for number, (path, content) in enumerate(_replaced_files(confinement).items()):
        replacement = scratch / f"file-{number}"
        replacement.write_text(content)
        line += ["--ro-bind", str(replacement), path]
    line += _hidden(confinement, SYSTEM)
    for mount in confinement.mounts:
        line += [_option(mount), str(mount.source), mount.target]
        if str(mount.source) == mount.target:
            line += _hidden(confinement, (mount.target,))
    # As process 1, the shell takes every other process with it when it ends, and only then does bwrap return.
    return [*line, "--remount-ro", "/", "--chdir", confinement.cwd, "/bin/sh", "-c", '"$@"; exit $?', "sh", *command]


def _replaced_files(confinement: Confinement) -> dict[str, str]:
    """The system's files that the sandbox sees with other content."""
    files = {f"/etc/{name}": content for name, content in _ACCOUNTS.items()} | dict.fromkeys(_CREDENTIALS, "")
    if confinement.network:
        del files["/etc/hosts"]
        files |= _without_passwords(INSTALLER_SETTINGS)
    else:
        files |= dict.fromkeys(INSTALLER_SETTINGS, "")
    files[os.path.realpath(network.RESOLVER)] = network.resolver_settings()
    return {path: content for path, content in files.items() if _is_plain_file(path)}


def _without_passwords(paths: tuple[str, ...]) -> dict[str, str]:
    texts = {path: Path(path).read_text(errors="replace") for path in paths if os.access(path, os.R_OK)}
    return {path: re.sub(r"(?<=://)[^\s/]*@", "", text) for path, text in texts.items() if "@" in text}


def _option(mount: Mount) -> str:
    if mount.is_cache:
        return "--cached"
    if mount.layered:
        return "--layered"
    if mount.writable:
        return "--bind"
    return "--ro-bind"


def _hidden(confinement: Confinement, shown: tuple[str, ...]) -> list[str]:
    inside = [p for p in confinement.private if p.is_dir() and any(Path(top) in p.parents for top in shown)]
    return [word for path in inside for word in ("--tmpfs", str(path))]


def _is_plain_file(path: str) -> bool:
    return os.path.isfile(path) and not os.path.islink(path)


@cache
def _system() -> list[str]:
    line = []
    for path in SYSTEM:
        if os.path.islink(path):
            line += ["--symlink", os.readlink(path), path]
        elif os.path.isdir(path):
            line += ["--ro-bind", path, path]
    return line + _masks("/etc", depth=3)


def _masks(folder: str, depth: int) -> list[str]:
    """Hides what this user can read there and others cannot, which for root includes the machine's own keys."""
    line = []
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_symlink():
                continue
            if not entry.stat().st_mode & stat.S_IROTH:
                if os.access(entry.path, os.R_OK):
                    line += _mask(entry)
            elif depth > 1 and entry.is_dir() and os.access(entry.path, os.R_OK | os.X_OK):
                line += _masks(entry.path, depth - 1)
    return line


def _mask(entry: os.DirEntry[str]) -> list[str]:
    if entry.is_dir():
        return ["--tmpfs", entry.path]
    return ["--ro-bind", os.devnull, entry.path]

"""The Linux backend."""

import os
import stat
from functools import cache
from pathlib import Path

from .jail import Jail

RELOCATES = True
REMEDY = (
    "install bubblewrap (`sudo apt-get install bubblewrap`). On Ubuntu 24.04 also run `sudo sysctl -w "
    "kernel.apparmor_restrict_unprivileged_userns=0`. Start a container with `--security-opt seccomp=unconfined "
    "--security-opt apparmor=unconfined --security-opt systempaths=unconfined`"
)
SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/nix/store")

# Readable by all, yet often holding a token.
_CREDENTIALS = ("/etc/environment", "/etc/gitconfig")
_INSTALLER_SETTINGS = ("/etc/pip.conf", "/etc/xdg/pip/pip.conf", "/etc/npmrc")
# Databases refuse to run as root, so the sandbox has one ordinary user.
_USER = "1000"
_ACCOUNTS = {
    "passwd": f"root:x:0:0::/root:/bin/sh\ntelos:x:{_USER}:{_USER}::/home/telos:/bin/sh\n"
    "nobody:x:65534:65534::/:/bin/sh\n",
    "group": f"root:x:0:\ntelos:x:{_USER}:\nnogroup:x:65534:\n",
    "hosts": "127.0.0.1 localhost telos\n::1 localhost\n",
}


def wrap(command: list[str], jail: Jail, scratch: Path) -> list[str]:
    line = ["bwrap", "--unshare-all", "--unshare-user", "--uid", _USER, "--gid", _USER, "--cap-drop", "ALL"]
    line += ["--die-with-parent", "--new-session", "--as-pid-1", "--proc", "/proc", "--dev", "/dev"]
    line += _system()
    if jail.network:
        resolver = os.path.realpath("/etc/resolv.conf")
        line += ["--share-net"] + ([] if resolver.startswith("/etc/") else ["--ro-bind-try", resolver, resolver])
    else:
        line += ["--hostname", "telos"]
    for name, content in _ACCOUNTS.items():
        if (name != "hosts" or not jail.network) and _is_plain_file(f"/etc/{name}"):
            (scratch / name).write_text(content)
            line += ["--ro-bind", str(scratch / name), f"/etc/{name}"]
    for path in (*_CREDENTIALS, *(() if jail.network else _INSTALLER_SETTINGS)):
        if _is_plain_file(path):
            (scratch / "empty").touch()
            line += ["--ro-bind", str(scratch / "empty"), path]
    line += _hidden(jail, SYSTEM)
    for mount in jail.mounts:
        line += ["--bind" if mount.writable else "--ro-bind", str(mount.source), mount.target]
        if str(mount.source) == mount.target:
            line += _hidden(jail, (mount.target,))
    # As process 1, the shell takes every other process with it when it ends, and only then does bwrap return.
    return [*line, "--remount-ro", "/", "--chdir", jail.cwd, "/bin/sh", "-c", '"$@"; exit $?', "sh", *command]


def _hidden(jail: Jail, shown: tuple[str, ...]) -> list[str]:
    inside = [p for p in jail.private if p.is_dir() and any(Path(top) in p.parents for top in shown)]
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
                    line += ["--tmpfs", entry.path] if entry.is_dir() else ["--ro-bind", os.devnull, entry.path]
            elif depth > 1 and entry.is_dir() and os.access(entry.path, os.R_OK | os.X_OK):
                line += _masks(entry.path, depth - 1)
    return line

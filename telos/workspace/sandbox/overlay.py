"""A program that lays a throwaway layer over some folders, and then starts bubblewrap.

Usage: overlay.py EMPTY_FOLDER MEGABYTES bwrap ARGUMENTS...

Each `--layered SOURCE TARGET` among the arguments becomes a writable mount of the layer, or a read-only mount of the
source where the kernel allows no layer. bubblewrap has such an option only from 0.10, which many systems lack.
"""

import ctypes
import os
import signal
import sys

_CLONE_NEWNS = 0x20000
_CLONE_NEWUSER = 0x10000000
_libc = ctypes.CDLL(None)


def has_own_memory_disk(folder: str, megabytes: str) -> bool:
    """Mounts one at `folder`, in a new namespace that ends with the command."""
    user = os.geteuid()
    group = os.getegid()
    if _libc.unshare(_CLONE_NEWUSER | _CLONE_NEWNS):
        return False
    for name, content in (("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1")):
        with open(f"/proc/self/{name}", "w") as file:
            file.write(content)
    return mount("tmpfs", folder, f"size={megabytes}m")


def mount(kind: str, folder: str, options: str) -> bool:
    return not _libc.mount(kind.encode(), os.fsencode(folder), kind.encode(), ctypes.c_ulong(0), options.encode())


def layered(source: str, folder: str) -> list[str]:
    """bubblewrap's option and source for that folder."""
    os.mkdir(folder)
    os.chdir(folder)
    for name in ("upper", "work", "merged"):
        os.mkdir(name)
    # The options are given short names, since a path may hold the commas and colons that separate them.
    os.symlink(source, "lower")
    if mount("overlay", "merged", "lowerdir=lower,upperdir=upper,workdir=work,userxattr"):
        return ["--bind", f"{folder}/merged"]
    return ["--ro-bind", source]


def can_unshare(folder: str) -> bool:
    """AppArmor can allow the namespace and then refuse its map, which leaves no way back, so a child tries first."""
    child = os.fork()
    if not child:
        try:
            os._exit(not has_own_memory_disk(folder, "1"))
        finally:
            os._exit(1)
    return os.waitpid(child, 0)[1] == 0


def main(folder: str, megabytes: str, *line: str) -> None:
    has_layers = can_unshare(folder) and has_own_memory_disk(folder, megabytes)
    words = list(line)
    for index in range(words.index("--chdir")):
        if words[index] != "--layered":
            continue
        words[index] = "--ro-bind"
        if has_layers:
            words[index : index + 2] = layered(words[index + 1], f"{folder}/{index}")
    # Python ignores these signals, and the command would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execve(words[0], words, {})


if __name__ == "__main__":
    main(*sys.argv[1:])
